"""Both trainers against the plain algorithm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcrbm import ClassificationRBM
from skcrbm._rbm.plain import Weights, hybrid_step


def weights_of(rbm):
    return Weights(
        rbm.components_.T,
        rbm.label_components_.T,
        rbm.intercept_visible_,
        rbm.intercept_hidden_,
        rbm.intercept_label_,
    )


@pytest.mark.usefixtures("each_kernel_path")
@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_a_textbook_fit_takes_the_plain_steps(alpha):
    rng = np.random.default_rng(0)
    y = np.arange(30) % 3
    V = (rng.random((30, 6)) < 0.2 + 0.6 * np.eye(3)[y].repeat(2, axis=1)).astype(float)

    def fitted(n_steps):
        settings = {"momentum": 0, "learning_rate": 1, "random_state": 0}
        return ClassificationRBM.textbook(
            4, alpha=alpha, max_iter=n_steps, **settings
        ).fit(V, y)

    start = fitted(0)
    noise = np.random.Generator(np.random.SFC64())
    noise.bit_generator.state = start._training_state["noise_state"][0]
    model = weights_of(start)
    for _ in range(80):
        model = hybrid_step(model, V, np.eye(3)[y], alpha, 1, noise)
    assert np.abs(model.W - start.components_.T).max() > 0.1
    for expected, found in zip(model, weights_of(fitted(80)), strict=True):
        assert_allclose(found, expected, atol=1e-9)
