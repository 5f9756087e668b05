"""Never far behind a plain model, and no guessing about what rows mean."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, r2_score

from skcrbm import (
    ClassificationRBM,
    ClassificationRBMCV,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
    RegressionRBM,
    RegressionRBMCV,
    TabularRBM,
)

pytestmark = pytest.mark.filterwarnings("ignore:Column .* is ignored")
N_TRAIN, N = 1000, 4000


def catalogue(rng):
    item = rng.integers(40, size=N)
    X = {"item": item.astype(str), "list price": rng.uniform(1, 50, 40)[item]}
    return X, 8 * rng.normal(size=40)[item]


def twin_sensors(rng):
    level, drift = rng.normal(size=(2, N))
    return {"inner": level, "outer": level + 0.1 * drift}, 3 * drift


def many_weak_columns(rng):
    X = rng.normal(size=(N, 40))
    return pd.DataFrame(X).add_prefix("x"), X.sum(axis=1) / 5


def dummies_and_a_curve(rng):
    x = rng.uniform(-3, 3, N)
    towns = pd.get_dummies(rng.integers(280, size=N), prefix="town", dtype=float)
    return towns.assign(x=x), 3 * np.sin(2 * x)


def long_tail(rng):
    shop = np.where(rng.random(N) < 0.6, 4 + np.arange(N), rng.integers(4, size=N))
    return {"shop": np.char.add("s", shop.astype(str))}, 1.5 * (shop.clip(0, 4) - 3)


def loss(model, X, y, prior):
    if prior is None:
        return 100 * np.sqrt(1 - r2_score(y, model.predict(X)))
    return (
        100 * log_loss(y, model.predict_proba(X)) / log_loss(y, np.full(len(y), prior))
    )


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        *(
            (make, kind)
            for make in (
                catalogue,
                twin_sensors,
                many_weak_columns,
                dummies_and_a_curve,
                long_tail,
            )
            for kind in (PretrainedMLPClassifier, PretrainedMLPRegressor)
        ),
        (catalogue, RegressionRBMCV),
        (twin_sensors, ClassificationRBMCV),
    ],
)
def test_the_defaults_are_within_ten_points_of_a_plain_model(make, kind):
    rng = np.random.default_rng(0)
    X, signal = make(rng)
    X, y, prior = pd.DataFrame(X), signal + rng.logistic(size=N), None
    peers = (
        RidgeCV(np.logspace(-2, 3, 6)),
        HistGradientBoostingRegressor(max_iter=30, max_leaf_nodes=8),
    )
    if kind in (PretrainedMLPClassifier, ClassificationRBMCV):
        y = y > 0
        prior = y.mean()
        peers = (
            LogisticRegression(C=30, max_iter=500),
            HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=8),
        )
    plain = pd.get_dummies(X, dtype=float)
    plain = plain.loc[:, (plain[:N_TRAIN] != 0).sum() > 1].to_numpy()
    best = min(
        loss(
            peer.fit(plain[:N_TRAIN], y[:N_TRAIN]), plain[N_TRAIN:], y[N_TRAIN:], prior
        )
        for peer in peers
    )
    ours = kind(random_state=0).fit(X[:N_TRAIN], y[:N_TRAIN])
    assert loss(ours, X[N_TRAIN:], y[N_TRAIN:], prior) < best + 10


def test_a_smooth_relation_gets_no_cliff():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, (2000, 1))
    model = PretrainedMLPClassifier(random_state=0)
    model.fit(age, rng.random(2000) < expit(age[:, 0] / 10 - 5))
    risk = model.predict_proba(np.arange(20, 80, 0.1)[:, None])[:, 1]
    assert np.abs(np.diff(risk)).max() < 0.02


def test_a_rare_level_keeps_a_large_effect():
    rng = np.random.default_rng(0)
    rare = np.arange(2000) < 12
    X = pd.DataFrame(rng.normal(size=(2000, 4))).add_prefix("x")
    X["plan"] = np.where(rare, "gold", rng.choice(["basic", "plus"], 2000))
    model = RegressionRBM(random_state=0).fit(X, rng.normal(size=2000) - 6 * rare)
    assert model.predict(X[rare]).mean() < -4.5


def test_prices_in_packs_do_not_hide_overfitted_means():
    rng = np.random.default_rng(0)
    store, pack = rng.integers(150, size=6000), rng.integers(12, size=6000)
    X = pd.DataFrame({"store": store.astype(str), "pack": pack})
    rate = np.exp(rng.normal(0, 0.3, 150))[store]
    y = rng.poisson(rate).clip(0, 3) ** 2 * (10 + 0.3 * pack)
    model = PretrainedMLPRegressor(random_state=0).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.02


@pytest.mark.parametrize("whole", [False, True])
def test_survey_weights_are_no_counts(whole):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(5, size=(2400, 4)).astype(str)).add_prefix("q")
    y = rng.random(2400) < expit((X["q0"] == "0") - 0.3)
    weights = rng.uniform(500, 1500, 400)
    model = ClassificationRBM(random_state=0)
    model.fit(X[:400], y[:400], weights.round() if whole else weights)
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 0.7


def test_a_table_of_counts_is_told_where_one_column_follows_from_another():
    item, size = np.divmod(np.arange(60), 3)
    X = pd.DataFrame(
        {"item": item.astype(str), "price": item * 7 % 20 + 0.5, "size": size}
    )
    y = (item + size) % 2
    assert ClassificationRBM(random_state=0).fit(X, y, 20 + item).score(X, y) == 1


def test_shares_keep_their_rates_beside_a_huge_weight():
    X = pd.DataFrame({"kind": np.repeat(range(41), 2).astype(str)})
    weights = np.array([9e5, 1e5] + [30, 30] * 40) / 7
    model = ClassificationRBM(random_state=0).fit(X, [0, 1] * 41, weights)
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.1, abs=0.01)


def test_a_bootstrap_of_a_discrete_table_does_not_overfit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(150, size=4000).astype(str)})
    X["hour"] = rng.integers(12, size=4000)
    y = rng.random(4000) < expit(X["hour"] / 4 - 1.5)
    rows = rng.integers(1200, size=1200)
    once, copied = (
        log_loss(
            y[1200:],
            ClassificationRBM(random_state=0)
            .fit(X.iloc[own], y.iloc[own])
            .predict_proba(X[1200:]),
        )
        for own in (np.unique(rows), rows)
    )
    assert copied < once + 0.04


def test_a_model_of_a_whole_table_learns_counts():
    X = pd.DataFrame({"line": list("aabbcc"), "late": [True, False] * 3})
    model = TabularRBM(random_state=0).fit(X, sample_weight=[50, 950, 700, 300, 5, 5])
    assert model.conditional(X[:3:2], "late")[1][:, 1] == pytest.approx(
        [0.05, 0.7], abs=0.04
    )


def test_importances_see_every_day_of_the_week():
    rng = np.random.default_rng(0)
    on_sunday = np.arange(7000) % 7 == 6
    X = np.column_stack([on_sunday * rng.normal(size=7000), rng.normal(size=7000)])
    model = RegressionRBM(max_iter=3, random_state=0).fit(X, X @ [7, 1])
    assert 0.4 < model.feature_importances_[0] < 0.6


def test_groups_that_are_also_a_column_can_be_held_out():
    rng = np.random.default_rng(0)
    school = np.arange(300) // 10
    X = pd.DataFrame({"school": school.astype(str), "x": rng.normal(size=300)})
    model = ClassificationRBM(early_stopping=True, random_state=0)
    model.fit(X, X["x"] > 0, groups=school)
    assert np.count_nonzero(model.feature_mean_[:30] == 0) == 3
