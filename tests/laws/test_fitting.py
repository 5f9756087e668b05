"""Totals balance, a parameter means one thing, weights count rows, every row trains."""

import numpy as np
import pandas as pd
import pytest
from cases import (
    EVERYONE,
    hybrid,
    main_output,
    network,
    regressor,
    search,
    uneven_weights,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)

import skcrbm
from skcrbm import (
    ClassificationRBM,
    ClassificationRBMCV,
    PretrainedMLPClassifier,
    RegressionRBM,
    RegressionRBMCV,
)

SUPERVISED = {
    name: model
    for name, model in EVERYONE.items()
    if is_classifier(model) or is_regressor(model)
}
CLASSIFIERS = {
    "rbm": ClassificationRBM(64, random_state=0),
    "network": PretrainedMLPClassifier(64, random_state=0),
    "search": ClassificationRBMCV(alphas=[0], cv=3, random_state=0),
}
REGRESSORS = {
    "rbm": RegressionRBM(random_state=0),
    "network": skcrbm.PretrainedMLPRegressor(random_state=0),
    "search": RegressionRBMCV(
        RegressionRBM(input_dropout=0), alphas=[0], random_state=0
    ),
}
each_supervised = pytest.mark.parametrize(
    "template", SUPERVISED.values(), ids=SUPERVISED
)
each_classifier = pytest.mark.parametrize(
    "template", CLASSIFIERS.values(), ids=CLASSIFIERS
)
with_quantiles = pytest.mark.parametrize("name", ["rbm", "search"])
NOISY = make_classification(1500, 20, n_informative=4, flip_y=0.4, random_state=0)


def noisy_loss(model, rows=slice(500), **options):
    X, y = NOISY
    fitted = clone(model).fit(X[rows], y[rows], **options)
    return log_loss(y[500:], fitted.predict_proba(X[500:]))


def coverage(model, X, y):
    low, high = model.predict_quantiles(X, [0.1, 0.9]).T
    return np.mean((low <= y) & (y <= high))


@each_supervised
@pytest.mark.parametrize("seed", range(3))
def test_totals_balance(template, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(900, 4))
    y = rng.random(900) < 0.03 * np.exp(0.6 * X[:, 0])
    weights = rng.lognormal(size=900) if seed else np.ones(900)
    model = clone(template)
    if is_regressor(model):
        y = y * rng.gamma(2, 1000, 900)
        predicted = model.fit(X, y, weights).predict(X)
    else:
        model.set_params(class_weight={True: 1 + seed})
        predicted = model.fit(X, y, weights).predict_proba(X)[:, 1]
        weights = weights * (1 + seed * y)
    assert weights @ predicted == pytest.approx(weights @ y, rel=0.02)


@with_quantiles
def test_intervals_cover_what_they_say_where_a_model_overfits(name):
    X, y = make_friedman1(4000, 15, noise=0.5, random_state=0)
    model = clone(REGRESSORS[name]).fit(X[:1000], y[:1000])
    assert 0.76 <= coverage(model, X[1000:], y[1000:]) <= 0.87


@pytest.mark.parametrize(
    "model",
    [
        ClassificationRBM(8),
        RegressionRBM(8),
        PretrainedMLPClassifier(8),
        skcrbm.PretrainedMLPRegressor(8),
        skcrbm.DeepBeliefClassifier(8),
    ],
    ids=lambda model: type(model).__name__,
)
def test_typing_the_value_of_any_auto_gives_the_same_model(model):
    # With no more rows than a batch has, "auto" takes half of them.
    n_rows = 50 if isinstance(model, ClassificationRBM) else 100
    X, y = NOISY[0][:n_rows, :4].copy(), NOISY[1][:n_rows]
    X[(y == 1) & (X[:, 0] > 0), 1] = X[::3, 2] = np.nan
    model = clone(model).set_params(random_state=0).fit(X, y)
    chosen = {
        name: getattr(model, f"{name}_")
        for name, value in model.get_params().items()
        if value == "auto" and np.isscalar(getattr(model, f"{name}_", None))
    }
    assert len(chosen) >= 4
    for name, value in chosen.items():
        typed = clone(model).set_params(**{name: value}).fit(X, y)
        assert_array_equal(main_output(typed, X), main_output(model, X), name)


@pytest.mark.parametrize("name", ["rbm", "network"])
@pytest.mark.parametrize("alphas", [(0, 1e-9), (0.499, 0.5)])
def test_results_are_continuous_in_alpha(name, alphas):
    X, y = NOISY
    later = np.where(np.arange(20) < 6, np.nan, X[500:])
    models = [
        clone(CLASSIFIERS[name]).set_params(alpha=a).fit(X[:500], y[:500])
        for a in alphas
    ]
    for rows in X[500:], later:
        first, second = (
            log_loss(y[500:], model.predict_proba(rows)) for model in models
        )
        assert first == pytest.approx(second, abs=0.025)


@pytest.mark.parametrize("solver", ["scg", "lbfgs", "adam"])
@pytest.mark.parametrize("alpha", [0, 0.1])
def test_more_iterations_are_never_much_worse(solver, alpha):
    model = clone(CLASSIFIERS["network"]).set_params(solver=solver, alpha=alpha)
    unfolded, tuned = (noisy_loss(model.set_params(max_iter=n)) for n in (0, 200))
    assert tuned < unfolded + 0.02
    assert noisy_loss(model.set_params(weight_decay=0, group_lasso=0)) > unfolded + 0.1


@pytest.mark.parametrize("in_training", [False, True])
def test_a_constant_text_column_changes_nothing_about_missing_numbers(in_training):
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.3, 2000)})
    y = a + rng.normal(0, 0.3, 2000) > 0
    X.loc[(rng.random(2000) < 0.2 * in_training) | (X.index >= 1000), "a"] = np.nan
    model = ClassificationRBM(alpha=0.03, n_bins=None, random_state=0)
    plain, mixed = (
        log_loss(
            y[1000:], model.fit(table[:1000], y[:1000]).predict_proba(table[1000:])
        )
        for table in (X, X.assign(site="here"))
    )
    assert plain == pytest.approx(mixed, abs=0.03)
    assert plain < 0.55


@pytest.mark.parametrize("patience", [9, 10, 11])
def test_a_templates_value_is_kept_whatever_it_is(mixed, patience):
    model = search(rbm=hybrid(n_iter_no_change=patience)).fit(*mixed)
    assert model.estimators_[0].n_iter_no_change == patience


@pytest.mark.parametrize("make", [network, search])
def test_none_is_a_value_too(mixed, make):
    for outer, inner in (None, 8), ("auto", None):
        assert (
            len(make(n_bins=outer, rbm=hybrid(n_bins=inner)).fit(*mixed).visible_names_)
            == 6
        )


@pytest.mark.parametrize(
    "template",
    [
        *CLASSIFIERS.values(),
        skcrbm.DeepBeliefClassifier((16, 16), random_state=0),
        REGRESSORS["rbm"],
        REGRESSORS["network"],
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("repeated", [False, True])
def test_a_table_of_counts_gives_its_rates(template, repeated):
    rates = np.array([0.1, 0.9, 0.5, 0.3, 0.02])
    X = pd.DataFrame({"city": list("AABBCCDDEE"), "country": list("xxxxyyyyzz")})
    y = np.arange(10) % 2
    counts = (
        (np.c_[1 - rates, rates] * [[900], [400], [800], [600], [300]])
        .ravel()
        .round()
        .astype(int)
    )
    rows = np.repeat(np.arange(10), counts)
    model = clone(template)
    model = model.fit(X.iloc[rows], y[rows]) if repeated else model.fit(X, y, counts)
    found = (
        model.predict(X[::2])
        if is_regressor(model)
        else model.predict_proba(X[::2])[:, 1]
    )
    errors = np.sqrt(rates * (1 - rates) / counts.reshape(-1, 2).sum(axis=1))
    # A deep network stops early on a tenth of the rows, so it is less exact.
    bound = 3 * errors if isinstance(model, skcrbm.DeepBeliefClassifier) else 0.04
    assert (abs(found - rates) < bound).all()


@each_supervised
def test_the_scale_of_the_weights_changes_nothing(template, mixed):
    X, y = mixed
    # A power of two changes no digit, so no rounding can grow in training.
    for weights in np.ones(90), uneven_weights(90):
        first, second = (clone(template).fit(X, y, weights * f) for f in (1, 2**20))
        assert_allclose(main_output(first, X), main_output(second, X), atol=1e-6)


@each_classifier
def test_copies_do_not_make_a_model_overconfident(template):
    once = noisy_loss(template)
    rng = np.random.default_rng(0)
    assert noisy_loss(template, np.tile(np.arange(500), 3)) < once + 0.01
    assert noisy_loss(template, np.r_[:500, rng.integers(500, size=2000)]) < once + 0.03
    assert (
        noisy_loss(template, sample_weight=rng.integers(1000, 3000, 500)) < once + 0.03
    )


def visits(seed):
    rng = np.random.default_rng(seed)
    patients = rng.normal(size=(500, 5))
    groups = np.repeat(np.arange(500), 8)
    X = np.c_[patients[groups], rng.normal(size=4000)]
    y = (patients[:, 0] + rng.normal(size=500))[groups] + rng.normal(0, 0.3, 4000)
    return X, y, groups


@with_quantiles
def test_groups_keep_intervals_honest(name):
    # One sample of 150 patients moves the coverage by up to 0.1.
    found = []
    for X, y, groups in map(visits, range(3)):
        model = clone(REGRESSORS[name]).fit(X[:1200], y[:1200], groups=groups[:1200])
        found.append(coverage(model, X[1200:], y[1200:]))
    assert np.mean(found) > 0.7


@pytest.mark.parametrize("make", [hybrid, regressor, network])
def test_no_hold_out_parts_a_group_that_is_routed_to_it(make):
    groups = np.arange(120) // 6
    model = make(early_stopping=True, validation_fraction=0.3, n_bins=None)
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            model.set_fit_request(groups=True),
            np.eye(120),
            np.arange(120) % 2,
            params={"groups": groups},
            cv=GroupKFold(2),
            return_estimator=True,
        )
    fitted = found["estimator"][0]
    seen = getattr(fitted, "rbms_", [fitted])[0].feature_mean_ > 0
    assert np.bincount(np.bincount(groups, seen).astype(int)).tolist() == [
        13,
        0,
        0,
        0,
        0,
        0,
        7,
    ]


@pytest.mark.parametrize("groups", [np.arange(5), [None, *range(89)]])
def test_bad_groups_are_named(mixed, groups):
    with pytest.raises(ValueError, match="groups"):
        hybrid().fit(*mixed, groups=groups)


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(5), ShuffleSplit(3, test_size=0.6, random_state=0)]
)
@pytest.mark.parametrize("name", ["search", "regressor_search"])
def test_under_an_uneven_splitter_every_row_trains_in_every_member(name, cv):
    model = (
        clone(EVERYONE[name])
        .set_params(cv=cv, n_bins=None)
        .fit(np.eye(60), np.arange(60) % 2)
    )
    assert len(model.estimators_) == cv.get_n_splits()
    for member in model.estimators_:
        assert_allclose(member.feature_mean_, 1 / 60)


def test_a_late_class_and_a_late_level_are_learned():
    rng = np.random.default_rng(0)
    new = (np.arange(900) >= 500) & (rng.random(900) < 0.3)
    X = pd.DataFrame({"x": rng.normal(size=900), "shop": np.where(new, "new", "old")})
    for model, y in (
        (CLASSIFIERS["search"], np.where(new, 2, X["x"] > 0)),
        (REGRESSORS["search"], X["x"] + 5 * new),
    ):
        fitted = clone(model).set_params(cv=TimeSeriesSplit(5)).fit(X[:600], y[:600])
        assert fitted.score(X[600:], y[600:]) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_hold_out_takes_no_levels_last_row(seed):
    X = pd.DataFrame({"shop": (np.arange(120) // 2).astype(str), "x": np.arange(120)})
    model = hybrid(early_stopping=True, validation_fraction=0.5, random_state=seed)
    assert (model.fit(X, np.arange(120) % 2).feature_mean_ > 0).all()


class ByYear:
    def get_n_splits(self, X=None, y=None, groups=None):
        return 3

    def split(self, X, y=None, groups=None):
        for year in range(3):
            yield np.flatnonzero(X["year"] != year), np.flatnonzero(X["year"] == year)


@pytest.mark.parametrize(("cv", "n_members"), [(ByYear(), 3), (LeaveOneOut(), 12)])
def test_a_splitter_sees_the_table_inside_a_network_too(cv, n_members):
    X = pd.DataFrame({"year": np.arange(12) % 3, "x": np.arange(12.0)})
    model = network(rbm=search(cv=cv)).fit(X, np.arange(12) % 2)
    assert model.coefs_[0].shape[1] == 6 * n_members


def test_the_results_of_a_search_are_all_measured(mixed):
    model = search(alphas=[0, 0.1, 1], cv=4, rbm=hybrid(max_iter=9)).fit(*mixed)
    results = pd.DataFrame(model.cv_results_)
    splits = results.filter(like="split")
    assert splits.notna().all(axis=None)
    assert_allclose(results["mean_test_score"], splits.mean(axis=1))
    assert results["rank_test_score"][model.best_index_] == 1
    assert ClassificationRBM(**model.best_params_).fit(*mixed).alpha_ == model.alpha_


def test_a_fold_model_has_the_held_out_loss_that_it_reports():
    X = np.random.default_rng(0).normal(size=(600, 1))
    y = X[:, 0] > 0.123
    cv = list(KFold(3).split(X))
    model = ClassificationRBMCV(
        hybrid(alpha=0, calibrate=False), cv=cv, random_state=0
    ).fit(X, y)
    for member, (_, held) in zip(model.estimators_, cv, strict=True):
        loss = log_loss(y[held], member.predict_proba(X[held]))
        assert loss == pytest.approx(member.best_validation_loss_)


@pytest.mark.parametrize("seed", range(4))
def test_a_lucky_first_epoch_does_not_end_the_training(seed):
    X = pd.DataFrame({"city": list("AABBCCDD")})
    counts = [900, 100, 100, 900, 500, 500, 700, 300]
    model = skcrbm.PretrainedMLPClassifier(random_state=seed).fit(X, [0, 1] * 4, counts)
    found = model.predict_proba(X[::2])[:, 1]
    assert found == pytest.approx([0.1, 0.9, 0.5, 0.3], abs=0.02)


def test_a_rare_outcome_in_a_table_of_large_counts_keeps_its_rate():
    X = pd.DataFrame({"kind": np.repeat(range(61), 2).astype(str)})
    model = ClassificationRBM(16, max_iter=10, group_lasso=0, random_state=0)
    model.fit(X, [0, 1] * 61, [10**6, 1000] + [200, 20] * 60)
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.001, rel=0.25)
