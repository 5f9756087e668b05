"""Weights as uneven as those of surveys and exposures."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from skcrbm import (
    ClassificationRBM,
    ClassificationRBMCV,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
)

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
    model.fit(X[:1000], Y[:1000], np.r_[1e6, np.ones(999)])
    assert model.score(X[1000:], Y[1000:]) > even - 0.1
    assert model.predict(X[:1]) == Y[0]
