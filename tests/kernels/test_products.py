"""Matrix products, whichever way their shape sends them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcrbm._kernels.products import matmul


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "shape", [(3, 4, 5), (10, 200, 300), (900, 90, 500), (90, 500, 900)]
)
def test_every_way_to_a_product_gives_it(shape, order):
    rng = np.random.default_rng(0)
    left, right = rng.random(shape[:2]), np.asarray(rng.random(shape[1:]), order=order)
    assert_allclose(matmul(left, right, np.empty(shape[::2])), left @ right)
