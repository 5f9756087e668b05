"""To and from scikit-learn's own models."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from cases import hybrid, network
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import BernoulliRBM, MLPClassifier

from skcrbm import BernoulliRBMTransformer

take_over = BernoulliRBMTransformer.from_sklearn


@pytest.mark.parametrize("names", [["b", "c", "a"], [7, -1, 7], [True, False, False]])
@pytest.mark.parametrize("sizes", [5, (5, 1, 4)])
def test_the_exported_network_has_the_same_probabilities(mixed, names, sizes):
    X, y = pd.DataFrame(mixed[0], columns=list("abcdef")), np.array(names)[mixed[1]]
    ours = network(hidden_layer_sizes=sizes).fit(X, y)
    stored = pickle.dumps(ours.to_sklearn())
    assert b"skcrbm" not in stored
    theirs = pickle.loads(stored)
    assert type(theirs) is MLPClassifier
    assert_allclose(theirs.predict_proba(X), ours.predict_proba(X), atol=1e-8)
    assert_array_equal(theirs.predict(X), ours.predict(X))
    assert_array_equal(theirs.feature_names_in_, X.columns)


def test_the_export_trains_on_and_shares_nothing(mixed):
    X, y = mixed[0][:, :5], mixed[1]
    ours = network(max_iter=0).fit(X, y)
    theirs, before = ours.to_sklearn(), ours.predict_proba(X)
    assert_allclose(theirs.predict_proba(sparse.csr_array(X)), before)
    assert 0 < abs(theirs.partial_fit(X, y).predict_proba(X) - before).max() < 0.05
    assert_array_equal(ours.predict_proba(X), before)
    with pytest.raises(NotFittedError):
        network().to_sklearn()


@pytest.fixture(scope="module")
def pixels(digits):
    return (digits[0][:600] > 8).astype(float)


@pytest.fixture(scope="module")
def theirs(pixels):
    return BernoulliRBM(12, learning_rate=0.03, n_iter=30, random_state=0).fit(pixels)


def test_a_bernoulli_rbm_is_taken_over_whole(theirs, pixels):
    ours = take_over(theirs)
    for name in "components_", "intercept_hidden_", "intercept_visible_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
        assert not np.shares_memory(getattr(ours, name), getattr(theirs, name))
    for X in pixels, 3 * pixels - 1, sparse.csr_array(pixels):
        assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-12)
    drive = pixels @ theirs.components_.T + theirs.intercept_hidden_
    energy = -pixels @ theirs.intercept_visible_ - np.logaddexp(0, drive).sum(axis=1)
    assert_allclose(ours.free_energy(pixels), energy)
    estimate, _ = ours.log_partition(method="ais", n_steps=1000)
    assert abs(estimate - ours.log_partition()[0]) < 0.2
    assert vars(ours).keys() == vars(clone(ours).fit(pixels)).keys()


def test_it_goes_on_from_where_it_was(theirs, pixels, digits):
    ours = take_over(theirs)
    still = deepcopy(ours).set_params(learning_rate=1e-12).partial_fit(pixels[:50])
    assert_allclose(still.free_energy(pixels), ours.free_energy(pixels), atol=1e-6)
    further = deepcopy(ours).set_params(warm_start=True).fit(pixels)
    assert further.score(pixels) > ours.score(pixels)
    stack = network(rbm=[FrozenEstimator(ours), hybrid()], max_iter=0)
    assert_array_equal(stack.fit(pixels, digits[1][:600]).coefs_[0].T, ours.components_)


def test_its_settings_train_as_scikit_learn_does(theirs, pixels):
    ours, further = take_over(theirs), deepcopy(theirs)
    for batch in np.split(np.tile(pixels, (30, 1)), 30 * 60):
        further.partial_fit(batch)
    start = ours.score(pixels)
    gain = ours.set_params(warm_start=True).fit(pixels).score(pixels) - start
    assert gain == pytest.approx(take_over(further).score(pixels) - start, rel=0.2)


def test_what_cannot_be_taken_over_is_refused(theirs):
    broken = deepcopy(theirs)
    broken.components_[0, 0] = np.nan
    for source, error, cause in [
        (BernoulliRBM(), NotFittedError, "not fitted"),
        (hybrid(), TypeError, "scikit-learn's BernoulliRBM"),
        (broken, ValueError, "not finite"),
    ]:
        with pytest.raises(error, match=cause):
            take_over(source)
