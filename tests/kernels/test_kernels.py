"""Each compiled kernel against its array version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import ARGUMENTS, Draw, assert_equals_reference
from numpy.testing import assert_allclose, assert_array_equal
from oracle import seeds
from scipy.special import expit

from skcrbm._kernels import arrays

compiled = pytest.importorskip("skcrbm._kernels.compiled", exc_type=ImportError)


def test_every_kernel_is_compared():
    twins = {name for name in arrays.__all__ if hasattr(compiled, name)}
    assert set(ARGUMENTS) == set(arrays.__all__) == twins


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ARGUMENTS)
@given(
    seed=seeds,
    # On both sides of each type's factoring limit, and far beyond.
    size=st.sampled_from([0.01, 1, 8, 22, 23, 177, 178, 1e4]),
    shape=st.tuples(st.integers(1, 19), st.integers(1, 300), st.integers(1, 5)),
)
def test_compiled_equals_reference(name, dtype, seed, size, shape):
    assert_equals_reference(
        getattr(compiled, name), name, Draw(seed, dtype, size, *shape)
    )


@pytest.mark.parametrize("module", [arrays, compiled])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_logistic_function_is_precise_in_its_tail_and_keeps_nan(module, dtype):
    values = np.r_[np.linspace(-40, 40, 2001), np.nan].astype(dtype)
    result = values[None].copy()
    module.logistic_units(result, np.zeros_like(values))
    bound = (2 + np.abs(values[:-1])) * np.finfo(dtype).eps
    assert (abs(result[0, :-1] / expit(values[:-1].astype(float)) - 1) <= bound).all()
    assert np.isnan(result[0, -1])


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 22), (np.float64, 177)])
def test_runs_of_the_largest_factors_neither_overflow_nor_vanish(dtype, shift, sign):
    pre_activation = np.full((1, 5000), sign * 1e4, dtype)
    gains = compiled.softplus_gains(
        pre_activation, np.repeat(dtype([[shift], [-shift]]), 5000, 1)
    )
    expected = np.array([[1, -1]]) * 5000 * shift * (sign > 0)
    assert_allclose(gains, expected, rtol=1e-6, atol=1e-2)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2"])
def test_any_type_and_layout_of_input_is_read(dtype):
    X = np.asfortranarray(np.arange(12).reshape(4, 3) % 5).astype(dtype)[::2]
    X.setflags(write=False)
    out = np.empty((2, 3))
    compiled.standardise(X, np.ones(3), np.full(3, 2.0), out)
    assert_array_equal(out, (X.astype(float) - 1) / 2)
