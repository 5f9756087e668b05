"""``explain`` and ``feature_importances_``."""

import numpy as np
import pytest
from cases import PREDICTORS, hybrid, network, regressor
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel

from skcrbm import (
    ClassificationRBM,
    DeepBeliefClassifier,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
)

MODELS = PREDICTORS | {
    "plain": hybrid(),
    "binned": hybrid(n_bins=4),
    "deep": network(hidden_layer_sizes=(5, 4), n_bins=4),
    "random_start": network(pretraining=None),
    "linear_output": PretrainedMLPRegressor(5, rbm=regressor(), max_iter=3),
    "belief": DeepBeliefClassifier(rbm=hybrid(), max_iter=3, random_state=0),
}


def prediction(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_shares_add_up_to_the_prediction(loans, name, n_classes):
    X, risk, _ = loans
    model = clone(MODELS[name]).set_params(random_state=0)
    y = risk if is_regressor(model) else np.digitize(risk, [0.9, 2][: n_classes - 1])
    model.fit(X[:300], y[:300])
    later = X[300:340].copy()
    later.loc[301, "job"] = "pilot"
    later.loc[302:305, "debt"] = np.nan
    later.loc[306, "income"] = 1e9
    expected = prediction(model, later)
    for background in None, X[:5]:
        found = model.explain(later, background=background)
        assert found.values.shape == (40, 6, *expected.shape[1:])
        assert_allclose(
            found.base_values + found.values.sum(axis=1), expected, atol=1e-7
        )
    assert_allclose(found.base_values[0], prediction(model, X[:5]).mean(axis=0))
    assert (found.feature_names, found.data[1, 0]) == (list(X), "pilot")
    assert_allclose(model.explain(X[:1], background=X[:1]).values, 0, atol=1e-12)


def test_one_layers_shares_are_the_integrated_gradients(wine):
    X, y = wine[0], wine[1] == 1
    rbm = hybrid(max_iter=20).fit(X, y)
    path = X.mean(axis=0) + np.arange(0.5, 2000)[:, None] / 2000 * (
        X[0] - X.mean(axis=0)
    )
    pre_activation = path @ rbm.components_.T + rbm.intercept_hidden_
    on = expit(pre_activation[:, :, None] + rbm.label_components_)
    gradient = np.diff(on)[:, :, 0].mean(axis=0) @ rbm.components_
    found = rbm.explain(X[:1], background=X.mean(axis=0)[None]).values[0]
    assert_allclose(found, gradient * (X[0] - X.mean(axis=0)), atol=1e-6)
    assert_allclose(rbm.explain(sparse.csr_array(X)).values, rbm.explain(X).values)


@pytest.mark.parametrize("name", ["binned", "deep", "search", "regression_network"])
def test_importances_are_the_weighted_mean_absolute_shares(loans, name):
    X, y = loans[0][:300], loans[2][:300]
    weights = np.linspace(1, 1.4, 300)
    model = clone(MODELS[name]).fit(X, y, weights)
    sizes = weights @ np.abs(model.explain(X).values)
    assert_allclose(model.feature_importances_, sizes / sizes.sum())


@pytest.mark.parametrize("n_rows", [300, 1500])
def test_the_base_value_is_the_mean_prediction_of_a_skewed_target(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    model = PretrainedMLPRegressor(random_state=0).fit(X, np.exp(X.sum(axis=1) / 2))
    found = model.explain(X)
    assert_allclose(found.base_values, model.predict(X).mean())
    assert_allclose(found.values.mean(axis=0), 0, atol=0.05)


def test_selectors_find_the_columns_that_count():
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = X[:, 1] * X[:, 4] > 0
    model = PretrainedMLPClassifier(
        32, rbm=ClassificationRBM(group_lasso=0), random_state=0
    )
    for selector in SelectFromModel(model), RFE(model, n_features_to_select=2, step=2):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 4]


def test_a_streams_importances_outlast_one_odd_row():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = X[:, 0] > 0
    rbm = hybrid(alpha=0, learning_rate=0.03).partial_fit(X, y, classes=[False, True])
    assert rbm.partial_fit([[0, 3, 3]], [True]).feature_importances_[0] > 0.5


def test_bad_input_is_named(loans):
    X, y = loans[0][:100], loans[2][:100]
    with pytest.raises(NotFittedError):
        hybrid().explain(X)
    model = hybrid().fit(X, y)
    with pytest.raises(ValueError, match=r"(?s)background is not valid.*age"):
        model.explain(X, background=X.drop(columns="age"))
    with pytest.raises(ValueError, match="background has 0 sample"):
        model.explain(X, background=X[:0])
