"""Weights as uneven as those of surveys and exposures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.utils.class_weight import compute_sample_weight

from skcrbm import (
    ClassificationRBM,
    ClassificationRBMCV,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
)
from skcrbm._data.inputs import tame_weights

X, Y = make_classification(2000, 12, n_informative=6, n_classes=3, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        ClassificationRBM(32),
        PretrainedMLPClassifier(32),
        ClassificationRBMCV(alphas=[0], cv=2, n_bins=None),
        PerClassRBMClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_huge_weight_does_not_drown_the_other_rows(model):
    even = (
        model.set_params(random_state=0)
        .fit(X[:1000], Y[:1000])
        .score(X[1000:], Y[1000:])
    )
    with pytest.warns(
        UserWarning, match=r"sample_weight gives 1 row\(s\) 1e\+03 times"
    ):
        model.fit(X[:1000], Y[:1000], np.r_[1e6, np.ones(999)])
    # The row still has two thirds of the weight, and more within its class.
    assert model.score(X[1000:], Y[1000:]) > even - 0.15
    assert model.predict(X[:1]) == Y[0]


def test_wild_weights_keep_their_ratios():
    with pytest.warns(UserWarning, match="2 row"):
        tamed = tame_weights(np.r_[3e6, 1e6, 0, np.ones(400)])
    assert_allclose(tamed[:4], [600, 200, 0, 1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "weights",
    [
        np.random.default_rng(0).lognormal(0, 3, 1500),
        compute_sample_weight("balanced", np.r_[1, np.zeros(2999)]),
        np.array([1e6, 1, 1, 1]),
        1 / np.arange(1, 2000) ** 2,
    ],
)
def test_other_weights_stay_as_they_are(weights):
    assert_array_equal(tame_weights(weights), weights)
