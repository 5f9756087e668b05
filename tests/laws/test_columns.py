"""No column is lost in silence, and identifiers are neither stored nor handed out."""

import pickle
import warnings
from contextlib import contextmanager

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import (
    EVERYONE,
    everyone,
    hybrid,
    main_output,
    regressor,
    tabular,
    uneven_weights,
)
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skcrbm import RBMImputer, RegressionRBMCV

N = 240
Y = np.arange(N) % 2


def frame(seed=0, **columns):
    return pd.DataFrame({"x": np.random.default_rng(seed).normal(size=N), **columns})


def fitted(template, X):
    model = clone(template)
    if isinstance(model, RBMImputer):
        model.set_params(rbm=tabular())
    return model.fit(X, Y, uneven_weights(N))


@contextmanager
def silence():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@everyone
@pytest.mark.parametrize("seed", range(2))
def test_a_column_of_unrepeated_text_gets_one_warning(template, seed):
    rng = np.random.default_rng(seed)
    form = rng.choice(["{:,}", "${}.00", "{};7", "id {}"])
    X = frame(amount=list(map(form.format, rng.integers(1000, 9000, N))))
    with pytest.warns(
        UserWarning, match="'amount' of X (is ignored|looks like numbers).*to_numeric"
    ) as caught:
        model = fitted(template, X)
    assert len(caught) == 1
    assert any(repr(value) in str(caught[0].message) for value in X["amount"])
    with silence():
        assert_array_equal(model.encode(X.assign(amount=1.5)), model.encode(X))


@everyone
def test_a_level_matches_but_for_case_spaces_or_type(template):
    rng = np.random.default_rng(0)
    X = frame(
        word=rng.choice(["yes", "no"], N),
        digits=rng.choice(["1", "2", "3.5"], N),
        code=pd.Categorical(rng.choice([10, 20], N)),
        flag=rng.choice(["TRUE", "FALSE"], N),
        day=pd.Categorical(rng.choice(["2024-01-01", "2024-02-01"], N)),
    )
    other = X.assign(
        word=" " + X["word"].str.upper(),
        digits=X["digits"].astype(float),
        code=X["code"].astype(str),
        flag=X["flag"] == "TRUE",
        day=pd.to_datetime(X["day"].astype(str)),
    )
    with silence():
        model = fitted(template, X)
        assert_array_equal(model.encode(other), model.encode(X))


def test_a_value_that_could_mean_two_levels_is_unknown():
    model = hybrid().fit(pd.DataFrame({"c": ["US", "us", "1.1", "1.10"] * 60}), Y)
    units = model.encode(pd.DataFrame({"c": ["US", "us", "1.10", "Us", 1.1]}))
    assert units.max(axis=1).tolist() == [1, 1, 1, 0.25, 0.25]


@everyone
def test_a_mostly_unknown_column_gets_one_warning(template):
    X = frame(smoker=["yes", "no"] * (N // 2))
    model = fitted(template, X)
    for other in "oui", 1.0:
        with pytest.warns(
            UserWarning, match=f"'smoker'.*such as {other!r}.*'no'"
        ) as caught:
            main_output(model, X.assign(smoker=other))
        assert len(caught) == 1
    with silence():
        main_output(model, X.assign(smoker=["oui", *X["smoker"][1:]]))


@everyone
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ"])
def test_text_in_iso_8601_is_a_date(template, form):
    days = pd.Timestamp("2020") + pd.to_timedelta(np.arange(N) ** 2, "D")
    as_text = frame(day=days.strftime(form))
    with silence():
        expected = fitted(template, frame(day=days)).encode(as_text)
        assert_array_equal(fitted(template, as_text).encode(frame(day=days)), expected)


@pytest.mark.filterwarnings("ignore:Skipping features")
@everyone
@pytest.mark.parametrize("nothing", [None, np.nan])
def test_a_column_that_was_empty_takes_anything_as_missing(template, nothing):
    X = frame(note=nothing)
    model = clone(template).fit(X, Y)
    for later in "late", 1e6:
        assert_array_equal(model.encode(X.assign(note=later)), model.encode(X))
        main_output(model, X.assign(note=later))


@pytest.mark.parametrize(("rows_each", "least"), [(2, 0.5), (3, 0.65), (5, 0.8)])
def test_what_is_learned_of_a_level_grows_with_its_rows(rows_each, least):
    rng = np.random.default_rng(1)
    shop = np.repeat(np.arange(200), rows_each)
    X = pd.DataFrame({"shop": shop.astype(str)})
    y, later = rng.normal(size=200)[shop] + rng.normal(0, 0.3, (2, len(shop)))
    assert RegressionRBMCV(alphas=[0], random_state=0).fit(X, y).score(X, later) > least


def test_an_unknown_level_counts_as_a_rare_one_where_those_are_usual():
    X = pd.DataFrame({"plan": ["a", "b"] * 100 + [f"vip{k}" for k in range(40)]})
    model = regressor(max_iter=30).fit(X, np.arange(N) >= 200)
    assert model.visible_names_.tolist() == ["plan=a", "plan=b", "plan rare"]
    common, new = model.predict(pd.DataFrame({"plan": ["a", "a", "vip99"]}))[1:]
    assert common < 0.1 < 0.9 < new


SECRETS = [f"u{k}@secret.test" for k in range(1000)]
WITH_IDENTIFIERS = {
    "text": lambda: frame(who=SECRETS[:N]),
    "categorical": lambda: frame(who=pd.Categorical(SECRETS[:N], SECRETS)),
    "some twice": lambda: frame(who=SECRETS[: N - 20] + SECRETS[:20]),
    "enum": lambda: pl.from_pandas(frame(who=SECRETS[:N])).cast(
        {"who": pl.Enum(SECRETS)}
    ),
    "polars": lambda: pl.from_pandas(frame(who=SECRETS[:N])).cast(
        {"who": pl.Categorical}
    ),
    "dictionary": lambda: pa.table(frame(who=pd.Categorical(SECRETS[:N], SECRETS))),
}


def holds_secrets(model):
    return any(
        "@secret".encode(code) in pickle.dumps(model) for code in ("utf-8", "utf-32-le")
    )


@pytest.mark.filterwarnings("ignore:Column 'who' of X is ignored")
@everyone
def test_no_model_holds_or_draws_an_identifier(template):
    for kind, make in WITH_IDENTIFIERS.items():
        model = fitted(template, make())
        assert not holds_secrets(model), kind
        if hasattr(model, "sample"):
            drawn = model.sample(50, n_steps=2)
            who = nw.from_native(drawn[0] if type(drawn) is tuple else drawn)["who"]
            assert len(set(who.to_list()) - {None, *SECRETS}) == 50, kind


@pytest.mark.filterwarnings("ignore:Column 'who' of X is ignored")
@pytest.mark.parametrize("name", ["tabular", "regressor"])
@pytest.mark.parametrize("batch", [20, N])
def test_a_stream_holds_no_identifier(name, batch):
    X = WITH_IDENTIFIERS["categorical"]()
    model = clone(EVERYONE[name])
    for start in np.tile(np.arange(0, N, batch), 2):
        model.partial_fit(X[start : start + batch], Y[start : start + batch])
    assert not holds_secrets(model)


@everyone
def test_identifiers_beside_common_values_are_not_held(template):
    who = np.where(np.arange(N) % 3, "unknown", SECRETS[:N])
    X = frame(who=pd.Categorical(who, ["unknown", *SECRETS]))
    assert not holds_secrets(fitted(template, X))


@pytest.mark.filterwarnings("ignore:Column 'who' of X is ignored")
@pytest.mark.parametrize("who", [SECRETS[:N], pd.Categorical(7 * np.arange(N))])
def test_a_missing_identifier_is_filled_with_a_new_one(who):
    X = frame(who=who)
    X.loc[:9, "who"] = None
    filled = RBMImputer(tabular(), max_iter=1).fit_transform(X)["who"]
    assert filled.notna().all()
    assert filled.is_unique
    assert filled[10:].tolist() == X["who"][10:].tolist()


def test_a_level_that_occurred_once_is_held_only_if_its_dtype_declares_it():
    X = frame(job=["spy", *["cook", "clerk"] * (N // 2)][:N])
    model = tabular().fit(X)
    assert b"spy" not in pickle.dumps(model)
    assert set(model.sample(3000, n_steps=2)["job"]) == {"cook", "clerk"}
    model.fit(X.astype({"job": "category"}))
    assert model.sample(given={"job": " Spy"})["job"].item() == "spy"
    assert "spy" in set(model.sample(3000, n_steps=2, random_state=0)["job"])


@pytest.mark.parametrize("name", ["tabular", "regressor"])
def test_a_stream_forgets_identifiers_beside_a_common_value(name):
    X = frame(who=SECRETS[:N])
    model = clone(EVERYONE[name])
    for start in range(3):
        who = np.where(np.arange(N) % 3, "unknown", SECRETS[start * N :][:N])
        model.partial_fit(X.assign(who=who), Y)
    assert not holds_secrets(model)


@pytest.mark.filterwarnings("ignore:Column 'shop' of X is ignored")
def test_a_stream_of_small_batches_learns_many_levels():
    shops = np.random.default_rng(0).integers(150, size=(200, 8)).astype(str)
    model = regressor()
    for batch in shops:
        model.partial_fit(pd.DataFrame({"shop": batch}), Y[:8])
    assert len(model.visible_names_) > 140


@pytest.mark.filterwarnings("ignore:Column 'who' of X is ignored")
def test_new_identifiers_may_outgrow_the_dtype_of_the_old_ones():
    X = frame(who=pd.Categorical(np.arange(N, dtype=np.uint8)))
    who = tabular().fit(X).sample(50, n_steps=2)["who"]
    assert sorted(who) == list(range(N, N + 50))
