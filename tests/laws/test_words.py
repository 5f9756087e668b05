"""Text is known by its words, and a long tail gives nobody away."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import hybrid, regressor, tabular, titles
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss

from skcrbm import (
    ClassificationRBMCV,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
    RBMImputer,
    RegressionRBM,
)

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:Column 'who' of X is ignored"
)
N = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def salaries():
    X, y = titles(N + 300)
    return PretrainedMLPRegressor(random_state=0).fit(X[:N], y[:N]), X[N:], y[N:]


def emails(numbers):
    return [f"u{number}@secret.test" for number in numbers]


def held(model, texts):
    stored = pickle.dumps(model)
    return {text for text in texts if text.encode() in stored}


def test_a_new_title_is_known_by_its_words(salaries):
    model, X, y = salaries
    assert model.score(X, y) > 0.85
    assert any(name.startswith("title words~") for name in model.visible_names_)


@pytest.mark.parametrize("first", ["\u4e00", "\U0001f600"], ids=["Chinese", "emoji"])
def test_one_character_can_be_a_word(first, rng):
    chosen = rng.integers(60, size=(N + 200, 5))
    X = pd.DataFrame({"note": ["".join(map(chr, ord(first) + own)) for own in chosen]})
    y = rng.normal(size=60)[chosen].sum(axis=1)
    model = RegressionRBM(random_state=0).fit(X[:N], y[:N])
    assert model.score(X[N:], y[N:]) > 0.7


def test_case_accents_and_outer_spaces_change_nothing(salaries):
    model, X, _ = salaries
    for spelling in "É", "E\u0301":
        other = "  " + X["title"].str.upper().str.replace("E", spelling) + "\t"
        assert_allclose(model.predict(X.assign(title=other)), model.predict(X))


def test_every_container_and_a_stored_copy_read_words_alike(salaries):
    model, X, _ = salaries
    X = X[:8].assign(title=[None, "", *X["title"][2:8]])
    expected = model.predict(X)
    assert_allclose([model.predict(X[k : k + 1])[0] for k in range(8)], expected)
    assert_allclose(model.predict(X.to_dict("records")), expected)
    assert_allclose(model.predict(pl.from_pandas(X)), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_a_text_gets_one_share(salaries):
    model, X, _ = salaries
    found = model.explain(X)
    assert found.values.shape == X.shape
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(X))
    assert model.feature_importances_[0] > 0.7


def test_no_stored_ngram_comes_from_fewer_than_five_values():
    X, y = titles(N)
    X.loc[:39, "title"] = [f"cook qzqz {k % 4}" for k in range(40)]
    X.loc[40:44, "title"] = [f"cook wxwx {k}" for k in range(5)]
    (words,) = regressor().fit(X, y)._reader["steps"][0]["derivations"]
    assert "wxwx" in words["ngrams"]
    assert "qzqz" not in words["ngrams"]


@pytest.mark.parametrize("make", [PretrainedMLPClassifier, ClassificationRBMCV])
def test_totals_balance_although_training_had_other_scores(make, rng):
    words = np.array([rng.bytes(3).hex() for _ in range(100)])
    chosen = rng.integers(100, size=(2 * N, 5))
    X = pd.DataFrame({"note": [" ".join(own) for own in words[chosen]]})
    y = rng.normal(size=100)[chosen].sum(axis=1) + rng.logistic(size=2 * N) > 3
    model = make(random_state=0).fit(X[:N], y[:N])
    assert_allclose(model.predict_proba(X[:N])[:, 1].sum(), y[:N].sum(), rtol=0.02)
    constant = log_loss(y[N:], np.full(N, y[N:].mean()))
    assert log_loss(y[N:], model.predict_proba(X[N:])) < 0.9 * constant


def test_a_generative_model_draws_valid_rows_and_goes_on_training():
    X, y = titles(N)
    X.loc[::2, "title"] = "nurse"
    model = hybrid(n_bins=4, warm_start=True).fit(X, y > 1).fit(X, y > 1)
    drawn, _ = model.partial_fit(X, y > 1).sample(100, n_steps=2)
    assert drawn.dtypes.equals(X.dtypes)
    assert set(drawn["title"]) & set(X["title"]) == {"nurse"}


def test_a_cell_is_read_up_to_a_stated_length():
    X, y = titles(N)
    X.loc[0, "title"] = "note " * 3000
    with pytest.warns(UserWarning, match="only the first 10,000") as caught:
        model = regressor().fit(X, y)
    assert len(caught) == 1
    long = [X["title"][0][:length] + " chief" for length in (9990, 10_000, 12_000)]
    read, cut, also_cut = model.predict(X[:3].assign(title=long, x=0.0))
    assert cut == pytest.approx(also_cut)
    assert cut != pytest.approx(read)


def test_random_identifiers_give_nothing_and_are_named(rng):
    X = pd.DataFrame({"x": rng.normal(size=N)})
    X["who"] = [rng.bytes(6).hex() for _ in range(N)]
    with pytest.warns(UserWarning, match="'who' of X is ignored, since"):
        model = regressor().fit(X, X["x"])
    assert [name for name in model.visible_names_ if "who" in name] == ["who rare"]


def test_amounts_as_text_are_named(rng):
    amounts = rng.integers(1000, 9000, N)
    X = pd.DataFrame({"price": [f"${amount:,}" for amount in amounts]})
    with pytest.warns(UserWarning, match="looks like numbers.*to_numeric"):
        regressor().fit(X, amounts)


@pytest.mark.parametrize("form", ["{}", "2024-01-{:02}"])
def test_one_stray_cell_is_named(form, rng):
    values = [form.format(number) for number in rng.integers(1, 29, N)]
    X = pd.DataFrame({"v": ["?", *values[1:]]})
    with pytest.warns(UserWarning, match=r"'v'.*because of '\?'.*coerce") as caught:
        regressor().fit(X, rng.normal(size=N))
    assert len(caught) == 1
    regressor(categorical_features=["v"]).fit(X, rng.normal(size=N))


@pytest.mark.parametrize("share", [0.3, 0.49, 0.51, 0.8])
def test_common_levels_and_the_pool_are_learned_beside_any_tail(share, rng):
    is_rare = np.arange(N) % 100 < 100 * share
    shop = rng.integers(3, size=N)
    X = pd.DataFrame({"who": np.where(is_rare, emails(range(N)), shop.astype(str))})
    y = np.where(is_rare, 4, shop) + rng.normal(0, 0.1, N)
    model = RegressionRBM(random_state=0).fit(X, y)
    found = [model.predict([{"who": who}])[0] for who in ("0", "1", "2", "new")]
    assert_allclose(found, [0, 1, 2, 4], atol=0.25)


@pytest.mark.parametrize("dtype", [str, "category"])
def test_no_uncommon_value_of_a_long_tail_is_drawn_or_imputed(dtype, rng):
    people = np.repeat(np.arange(150), np.tile([1, 1, 1, 2, 9], 30))
    who = pd.Series([*emails(people), *["nobody"] * 280], dtype=dtype)
    X = pd.DataFrame({"who": who, "x": rng.normal(size=len(who))})
    table = tabular(max_iter=20).fit(X)
    drawn = table.sample(2000, n_steps=5, random_state=0)["who"]
    assert abs((drawn == "nobody").mean() - 0.4) < 0.05
    imputer = RBMImputer(tabular(), max_iter=1, sample_posterior=True).fit(X)
    filled = imputer.transform(X.assign(who=None))["who"]
    labelled, _ = hybrid().fit(X, X["x"] > 0).sample(300, n_steps=2)
    for found in drawn, filled, labelled["who"]:
        assert set(found) & set(who) == {"nobody"}
    assert not held(table, emails(people))


@pytest.mark.parametrize("model", [hybrid(), hybrid(batch_size=10**6), tabular()])
@pytest.mark.parametrize("n_values", [2, 10**6], ids=["flag", "measurement"])
@pytest.mark.parametrize("copying", ["bootstrap", "join"])
def test_copies_of_a_row_do_not_make_its_text_a_level(model, n_values, copying, rng):
    X = pd.DataFrame({"who": emails(range(N)), "x": rng.integers(n_values, size=N)})
    rows = rng.integers(N, size=N) if copying == "bootstrap" else np.arange(3 * N) % N
    fitted = clone(model).fit(X.iloc[rows], rng.integers(2, size=N)[rows])
    assert not held(fitted, X["who"])


def test_a_usual_row_is_no_copy():
    wrote = np.arange(N) % 5 < 2
    X = pd.DataFrame({"note": np.where(wrote, emails(range(N)), "none")})
    model = tabular().fit(X.assign(cost=wrote * np.arange(N) / 7))
    assert "note=none" in model.visible_names_


def test_ordinary_new_values_raise_no_warning_but_a_misspelt_level_does(rng):
    who = np.where(np.arange(N) % 3, "none", emails(rng.permutation(N)))
    model = hybrid().fit(pd.DataFrame({"who": who}), np.arange(N) % 2)
    for count in 1, 50:
        model.predict(pd.DataFrame({"who": emails(range(N, N + count))}))
    with pytest.warns(UserWarning, match="such as 'nothing'"):
        model.predict(pd.DataFrame({"who": ["nothing"] * 50}))


@pytest.mark.parametrize("library", [pd, pl])
def test_long_codes_stay_apart(library, rng):
    shop = rng.integers(10, size=N)
    X = library.DataFrame({"shop": 10**17 + shop, "x": rng.normal(size=N)})
    model = regressor(categorical_features=["shop"]).fit(X, shop)
    assert sum("shop=" in name for name in model.visible_names_) == 10
    singly = np.vstack([model.encode(X[k : k + 1]) for k in range(20)])
    assert_array_equal(singly, model.encode(X[:20]))


def test_levels_that_differ_in_outer_spaces_are_one(rng):
    jobs = rng.choice([" cook", "cook ", "nurse"], N, p=[0.5, 0.2, 0.3])
    X = pd.DataFrame({"job": jobs})
    model = hybrid().fit(X, jobs == "nurse")
    assert model.visible_names_.tolist() == ["job= cook", "job=nurse"]
    assert_array_equal(model.encode(X)[:, 1], jobs == "nurse")
