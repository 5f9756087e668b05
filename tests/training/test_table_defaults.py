"""What the defaults do for tables: bins, the group lasso, and the ordinal layer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.preprocessing import MinMaxScaler

from skcrbm import (
    ClassificationRBM,
    GaussianRBMTransformer,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
    RegressionRBM,
)


def test_auto_bins_a_table_and_leaves_redundant_columns(wine, digits):
    def n_bins(X, y, **options):
        return ClassificationRBM(2, max_iter=0, **options).fit(X, y).n_bins_

    X, y = wine
    assert n_bins(X, y) == n_bins(MinMaxScaler().fit_transform(X), y) == 8
    assert n_bins(np.tile(X, (6, 1)), np.tile(y, 6)) == 8
    assert n_bins(*digits) is None
    assert n_bins(np.tile(X, 20), y) is None
    assert n_bins(sparse.csr_array(X), y) is None
    assert n_bins(X, y, visible_units="gaussian") is None
    assert n_bins(*digits, n_bins=4) == 4
    many = np.random.default_rng(0).normal(size=(10_000, 1))
    assert n_bins(many, many[:, 0] > 0) == 50


def test_a_plain_template_keeps_its_kind_of_unit(wine):
    template = GaussianRBMTransformer(4, max_iter=1)
    network = PretrainedMLPClassifier(rbm=template, pretraining="unsupervised")
    assert set(network.fit(*wine).rbms_[0].visible_units_) == {"gaussian"}


def test_a_binned_column_is_inferred_where_training_had_no_missing_value():
    rng = np.random.default_rng(0)
    a = rng.normal(size=1200)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.3, 1200)})
    y = a > 0
    later = X[600:].assign(a=np.nan)
    for alpha in 0.1, 0:
        model = ClassificationRBM(32, alpha=alpha, random_state=0).fit(X[:600], y[:600])
        shares = model.encode(later)[:, model.visible_columns_ == 0]
        assert_allclose(shares.sum(axis=1), 1)
        position = shares @ np.arange(shares.shape[1])
        assert np.corrcoef(position, a[600:])[0, 1] > 0.8


def chequerboard(n_noise):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 2 + n_noise))
    return X, rng.random(3000) < expit(10 * X[:, 0] * X[:, 1])


def test_validation_chooses_the_group_lasso_for_noise_columns():
    X, y = chequerboard(10)
    auto, plain = (
        ClassificationRBM(64, group_lasso=lasso, random_state=0).fit(X[:800], y[:800])
        for lasso in ("auto", 0)
    )
    assert auto.group_lasso_ == 2 / 800
    with_lasso, without = (
        log_loss(y[800:], m.predict_proba(X[800:])) for m in (auto, plain)
    )
    assert with_lasso < without - 0.01
    norms = np.sqrt(
        np.bincount(auto.visible_columns_, np.square(auto.components_).sum(0))
    )
    assert norms[2:].max() < 0.2 * norms[:2].min()


def test_validation_rejects_the_group_lasso_where_every_column_counts():
    X = np.random.default_rng(0).integers(3, size=(600, 6))
    y = (X[:, :3] * X[:, 3:]).sum(axis=1) // 2 % 3
    assert ClassificationRBM(64, random_state=0).fit(X, y).group_lasso_ == 0


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3))
    y = np.exp(X[:, 0] + 0.5 * X[:, 1] + rng.normal(0, 0.1, 800))
    return X, y, RegressionRBM(calibrate=False, random_state=0).fit(X, y)


def test_the_ordinal_layer_follows_the_rbm_where_a_linear_output_cannot(skewed):
    X, y, rbm = skewed
    ordinal, linear = (
        PretrainedMLPRegressor(
            rbm=FrozenEstimator(rbm), n_ordinal_units=n, max_iter=0
        ).fit(X, y)
        for n in ("auto", 0)
    )
    assert (
        [w.shape[1] for w in ordinal.coefs_]
        == [64, ordinal.n_ordinal_units_, 1]
        == [64, 12, 1]
    )
    near, far = (
        np.abs(m.predict(X) - rbm.predict(X)).mean() for m in (ordinal, linear)
    )
    assert near < 0.4 * far
    units = ordinal.encode(X)
    for weights, bias in zip(ordinal.coefs_, ordinal.intercepts_, strict=True):
        output = units @ weights + bias
        units = expit(output)
    ends = np.array([y.min(), y.max()])
    ends += (y.mean() - ends) / (len(y) + 1)
    assert_allclose(ordinal.predict(X), output[:, 0].clip(*ends), atol=1e-9)


def test_typed_sizes_are_all_the_layers_unless_more_are_asked_for(skewed):
    X, y, _ = skewed
    quick = {"rbm": RegressionRBM(max_iter=1, group_lasso=0), "max_iter": 1}
    assert len(PretrainedMLPRegressor(5, **quick).fit(X, y).coefs_) == 2
    deep = PretrainedMLPRegressor((5, 4), n_ordinal_units=3, **quick).fit(X, y)
    assert [len(bias) for bias in deep.intercepts_] == [5, 4, 3, 1]
    assert PretrainedMLPRegressor(**quick).fit(X, y > 1).n_ordinal_units_ == 1
    with pytest.raises(ValueError, match="n_ordinal_units needs a RegressionRBM"):
        deep.set_params(pretraining=None).fit(X, y)
