"""No value is overruled: a far one may be a typo, or the very thing to find."""

import warnings

import numpy as np
import pandas as pd
import pytest
from cases import PREDICTORS, each_estimator, everyone, plain
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import skcrbm
from skcrbm._encoding.far_values import compress, expand, learn_map

CLASSIFIERS = {
    "rbm": skcrbm.ClassificationRBM(32),
    "binned": skcrbm.ClassificationRBM(32, n_bins="auto"),
    "network": skcrbm.PretrainedMLPClassifier(32),
    "search": skcrbm.ClassificationRBMCV(alphas=[0], cv=2),
    "belief": skcrbm.DeepBeliefClassifier((32, 16)),
    "per_class": skcrbm.PerClassRBMClassifier(skcrbm.GaussianRBMTransformer(16)),
}
REGRESSORS = {
    "rbm": skcrbm.RegressionRBM(),
    "network": skcrbm.PretrainedMLPRegressor(),
    "search": skcrbm.RegressionRBMCV(alphas=[0], cv=3),
}


def seeded(template):
    return clone(template).set_params(random_state=0)


@given(
    seed=st.integers(0, 10**6),
    far=st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=15),
    scale=st.sampled_from([1e-9, 1, 1e9]),
)
def test_the_map_keeps_the_order_and_the_ordinary_values(seed, far, scale):
    ordinary = scale * np.random.default_rng(seed).normal(3, 1, 200)
    values = np.sort(np.r_[ordinary, far])
    if (knots := learn_map(values)) is None:
        assert np.ptp(values) < 60 * scale
        return
    mapped = compress(values, knots)
    assert_array_equal(compress(ordinary, knots), ordinary)
    assert (np.diff(mapped) >= 0).all()
    assert np.ptp(mapped) < 60 * scale
    assert_array_equal(mapped > ordinary.max(), values > ordinary.max())
    assert_array_equal(mapped < ordinary.min(), values < ordinary.min())
    assert_allclose(expand(mapped[[0, -1]], knots), values[[0, -1]])


@everyone
@pytest.mark.parametrize("seed", range(2))
def test_a_far_value_gets_units_that_no_ordinary_one_has(template, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(50, 5, (300, 2))
    X[:6, 0] = rng.choice([-1, 1]) * rng.uniform(3e3, 9e3, 6)
    X[6, 0] = 1e12
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = clone(template).fit(X, np.arange(300) % 2)
    own = [name.startswith("x0") for name in model.visible_names_]
    units = model.encode(X)[:, own]
    assert np.abs(units[:7, None] - units[7:]).sum(axis=2).min() > 0.5
    assert np.abs(units).max() < 200


@each_estimator
def test_sparse_rows_are_compressed_as_dense_ones(template, wine):
    X = wine[0] + 1.7e9 * (np.arange(13) == 12)
    X[0, 4], X[1, 12] = 1e12, 0
    dense = clone(template).fit(X, wine[1]).encode(X)
    rows = sparse.csr_array(X)
    assert_allclose(clone(template).fit(rows, wine[1]).encode(rows).toarray(), dense)
    assert np.argwhere(dense != X).tolist() == [[0, 4], [1, 12]]


@pytest.mark.parametrize("template", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_a_rare_class_is_found_and_a_typo_costs_nothing(template):
    rng = np.random.default_rng(0)
    X = rng.normal(170, 10, (30000, 2))
    y = np.where(rng.random(30000) < 0.012, 2, X[:, 0] > 170)
    X[y == 2, 1] = -rng.uniform(400, 800, np.sum(y == 2))
    X[0, 0], X[1, 1] = 1.7e9, -1e12
    predicted = seeded(template).fit(X[:1500], y[:1500]).predict(X[1500:])
    # The rare class's own RBM has under twenty rows from which to learn its spread.
    least = 0.85 if isinstance(template, skcrbm.PerClassRBMClassifier) else 0.9
    assert np.mean(predicted[y[1500:] == 2] == 2) > least
    assert np.mean(predicted == y[1500:]) > 0.95


@pytest.mark.parametrize("template", REGRESSORS.values(), ids=REGRESSORS)
def test_a_rare_group_of_large_targets_is_learned(template):
    rng = np.random.default_rng(1)
    rare = rng.random(3000) < 0.01
    X = pd.DataFrame(
        {"kind": np.where(rare, "ship", "car"), "x": rng.normal(size=3000)}
    )
    y = np.where(rare, rng.uniform(-9e5, -6e5, 3000), rng.normal(50, 9, 3000))
    predicted = seeded(template).fit(X, y).predict(X)
    assert predicted[rare].mean() == pytest.approx(y[rare].mean(), rel=0.15)


@pytest.mark.parametrize(
    "name", ["regressor", "regressor_search", "regression_network"]
)
def test_a_huge_target_is_named(name):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.where(np.arange(200) == 17, 1e9, X[:, 0])
    with pytest.warns(UserWarning, match=r"Row 17 of y, 1e\+09, holds"):
        assert clone(PREDICTORS[name]).fit(X, y).predict(X).mean() > 1e5


@pytest.mark.filterwarnings("error:Row")
def test_a_batch_of_a_stream_is_judged_with_the_rows_before_it():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = seeded(REGRESSORS["rbm"]).fit(X, X[:, 0])
    model.partial_fit(X[:10], np.where(np.arange(10) == 3, 2.0, 0.1 * X[:10, 0]))
    with pytest.warns(UserWarning, match=r"Row 1 of y, 1e\+09, holds"):
        model.partial_fit(X[:2], [0.0, 1e9])


@pytest.mark.filterwarnings("ignore:Row 0 of y")
@pytest.mark.parametrize("typo", [-1e4, 1e15])
def test_a_huge_target_leaves_the_other_rows_quantiles_alone(typo):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    y = 100 + 10 * X[:, 0] + rng.normal(size=1500)
    y[0] = typo
    model = seeded(REGRESSORS["rbm"]).fit(X[:1000], y[:1000])
    low, median, high = model.predict_quantiles(X[1000:], [0.1, 0.5, 0.9]).T
    assert np.std(median - y[1000:]) < 1.5
    assert np.max(high - low) < 15


@pytest.fixture(scope="module")
def payments():
    rng = np.random.default_rng(0)
    bank = np.arange(1500) < 20
    amount = np.where(bank, rng.uniform(5000, 9000, 1500), rng.uniform(10, 100, 1500))
    age = np.where(np.arange(1500) == 99, 1e9, rng.normal(40, 9, 1500))
    return pd.DataFrame({"bank": bank, "amount": amount, "age": age})


@pytest.mark.parametrize("n_bins", [None, "auto"])
def test_imputations_reach_a_rare_group_and_ignore_a_typo(payments, n_bins):
    imputer = skcrbm.RBMImputer(n_bins=n_bins, random_state=0).fit(payments)
    amounts = imputer.transform(payments.assign(amount=np.nan))[:, 1].astype(float)
    assert np.median(amounts[:20]) > 4000
    assert amounts[20:].max() < 200
    ages = imputer.transform(payments.assign(age=np.nan))[:, 2].astype(float)
    assert np.abs(ages - 40).max() < 20


def test_whatever_was_in_training_is_drawn_and_given(payments):
    model = skcrbm.TabularRBM(random_state=0).fit(payments)
    drawn = model.sample(100, given={"bank": True}, random_state=0)["amount"]
    assert drawn.median() > 4000
    assert not drawn.between(101, 4999).any()
    for row in 0, 99, 100:
        cells = payments.iloc[row].to_dict()
        assert model.sample(given=cells).iloc[0].to_dict() == cells


@pytest.mark.parametrize("seed", range(3))
def test_a_grosser_value_never_scores_better(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(50, 5, (400, 3))
    side = rng.choice([-1, 1])
    X[:2, 0] = 50 + side * np.array([100, 10 ** rng.uniform(3, 9)])
    detector = skcrbm.RBMOutlierDetector(random_state=0).fit(X)
    assert detector.score_samples(X).argsort()[:2].tolist() == [1, 0]
    assert (detector.predict(X)[:2] == -1).all()
    further = np.c_[50 + side * np.geomspace(25, 1e12, 300), np.full((300, 2), 50)]
    assert (np.diff(detector.score_samples(further)) < 0).all()


def test_a_density_is_normalised_in_the_users_units():
    x = np.random.default_rng(0).normal(size=(300, 1))
    x[:20] += 200
    rbm = plain(n_components=3).fit(x)
    grid = np.linspace(-3000, 3000, 300_001)[:, None]
    assert rbm.encode(x).max() < 50
    assert np.exp(rbm.log_likelihood(grid)).sum() * 0.02 == pytest.approx(1, abs=0.01)


def test_a_typo_late_in_a_stream_costs_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(170, 10, (3000, 2))
    y = X[:, 0] > 170
    X[1300, 0] = 1e9
    rbm = skcrbm.ClassificationRBM(32, random_state=0)
    for rows in np.split(np.arange(2000), 10):
        rbm.partial_fit(X[rows], y[rows], classes=[False, True])
    assert rbm.score(X[2000:], y[2000:]) > 0.95


@pytest.mark.parametrize("name", ["rbm", "network"])
def test_a_column_that_was_constant_has_no_effect(name, wine):
    X = np.column_stack([wine[0], np.zeros(178)])
    model = seeded(CLASSIFIERS[name]).fit(X, wine[1])
    later = X + 100 * (np.arange(14) == 13)
    assert_allclose(model.predict_proba(later), model.predict_proba(X), atol=1e-6)


def test_the_export_compresses_as_the_network_does(wine):
    X = wine[0].copy()
    X[0, 0] = 1e6
    network = seeded(CLASSIFIERS["network"]).fit(X, wine[1])
    assert_allclose(
        network.to_sklearn().predict_proba(X), network.predict_proba(X), atol=1e-9
    )


@pytest.mark.parametrize("share", [0.05, 0.2])
def test_a_common_level_is_no_outlier(share):
    cells = np.random.default_rng(0).random((600, 4)) < share
    X = pd.DataFrame(np.where(cells, "cash", "card"), columns=list("abcd"))
    assert (
        np.mean(skcrbm.RBMOutlierDetector(random_state=0).fit_predict(X) == -1) < 0.03
    )


@pytest.mark.parametrize("contamination", [0.01, 0.1, 0.3])
def test_rows_of_equal_score_are_outliers_together(contamination):
    X = np.r_[np.full(89, 3.0), np.full(11, -3.0)][:, None]
    detector = skcrbm.RBMOutlierDetector(contamination=contamination, random_state=0)
    assert_array_equal(detector.fit_predict(X) == -1, X[:, 0] < 0)
