"""A table as users load it is read as a clean one, or gets a warning with the cause."""

import pickle
import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest
from cases import hybrid, regressor, sales, tabular
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from skcrbm import ClassificationRBM, RBMImputer, RegressionRBM, TabularRBM


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def units(X, y):
    return regressor().fit(X, y).encode(X)


@pytest.mark.parametrize(
    "form", ["%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y"]
)
def test_text_that_spells_a_date_in_one_way_is_that_date(form, rng):
    X = pd.DataFrame({"day": pd.date_range("2024", periods=90)})
    y = rng.normal(size=90)
    text = X.assign(day=X["day"].dt.strftime(form))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        model = regressor().fit(text, y)
    assert_array_equal(model.encode(text), units(X, y))
    # The second of February and of March could be read either way on their own.
    assert_array_equal(model.encode(text[60:62]), units(X, y)[60:62])


def test_a_day_that_could_be_the_month_is_named(rng):
    days = [f"{a:02}/{b:02}/2024" for a, b in rng.integers(1, 13, (200, 2))]
    with pytest.warns(UserWarning, match="'day'.*more than one way"):
        regressor().fit(pd.DataFrame({"day": days}), rng.normal(size=200))


@pytest.mark.parametrize(
    "form",
    ["%d-%b-%y", "%d%b%y:%H:%M", "%b %d, %y", "%d. März %Y", "%Y年%m月%d日"],
)
def test_a_date_without_a_century_or_in_another_language_is_named(form, rng):
    X = pd.DataFrame({"day": pd.date_range("2024", periods=200).strftime(form)})
    with pytest.warns(UserWarning, match="'day' of X looks like dates"):
        regressor().fit(X, rng.normal(size=200))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d %B %Y"])
def test_the_stray_cell_among_dates_is_named(form, rng):
    days = [*pd.date_range("2024", periods=199).strftime(form), "unknown"]
    with pytest.warns(UserWarning, match="because of 'unknown'"):
        regressor().fit(pd.DataFrame({"day": days}), rng.normal(size=200))


@pytest.mark.parametrize("form", ["{} {} Road", "shop {}", "{}-{}"])
def test_addresses_and_codes_are_not_taken_for_numbers_or_dates(form, rng):
    names = ["Elm", "Mill", "Station"]
    texts = [form.format(k, names[k % 3]) for k in rng.integers(1, 30, 300)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        regressor().fit(pd.DataFrame({"place": texts}), rng.normal(size=300))


@pytest.mark.parametrize(
    "form", ["{}.5", "{},5", "{}.5 kg", "${}.5", "Rs. {}", "{} square feet"]
)
@pytest.mark.parametrize("n_values", [20, 5000])
def test_numbers_as_text_are_named_whether_or_not_they_recur(form, n_values, rng):
    X = pd.DataFrame({"size": list(map(form.format, rng.integers(n_values, size=300)))})
    with pytest.warns(UserWarning, match="'size'.*to_numeric"):
        regressor().fit(X, rng.normal(size=300))


@pytest.mark.parametrize("change", [str, "category", object])
def test_each_cell_has_its_own_wall_clock(change):
    X, y = sales(300, "CET")
    model = regressor().fit(X, y)
    hours = [name.startswith("when hour") for name in model.visible_names_]
    naive = sales(300)[0]
    assert_array_equal(model.encode(X)[:, hours], units(naive, y)[:, hours])
    assert_array_equal(model.encode(X.astype({"when": change})), model.encode(X))


def test_text_with_two_offsets_keeps_its_hour_in_any_batch():
    X, y = sales(300, "Europe/Paris")
    text = X.astype({"when": str})
    model = regressor().fit(text, y)
    hours = [name.startswith("when hour") for name in model.visible_names_]
    assert_array_equal(model.encode(text)[:, hours], units(X, y)[:, hours])
    assert_array_equal(model.encode(text[600:603]), model.encode(text)[600:603])


def test_a_serial_number_tells_nothing_and_a_phone_number_is_not_stored(rng):
    y = np.arange(600) >= 300
    notes = [f"ticket {100_000 + k} {rng.choice(['fan', 'lamp'])}" for k in range(600)]
    notes[:8] = [f"{note}, call 5558675309" for note in notes[:8]]
    X = pd.DataFrame({"note": notes, "x": y + rng.normal(size=600)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = ClassificationRBM(random_state=0).fit(X, y)
    assert model.feature_importances_[0] < 0.2
    assert b"8675" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("form", "n_rows"),
    [("C{}", 1200), ("S{:02}", 100), ("order {} of 2023", 1200), ("sample_{}", 160)],
)
def test_a_serial_number_that_grows_longer_tells_nothing(form, n_rows, rng):
    y = np.append(np.arange(n_rows) >= n_rows / 2, rng.random(2000) < 0.5)
    X = pd.DataFrame(
        {"id": map(form.format, range(len(y))), "x": 2 * y + rng.normal(size=len(y))}
    )
    with pytest.warns(UserWarning, match="'id' of X is ignored"):
        model = ClassificationRBM(random_state=0).fit(X[:n_rows], y[:n_rows])
    # No model can have more than 0.84.
    assert model.score(X[n_rows:], y[n_rows:]) > 0.8


def test_a_short_number_counts_beside_a_serial_number(rng):
    grades = rng.integers(1, 6, 900)
    X = pd.DataFrame(
        {"post": [f"grade {g} cook, no {k}" for k, g in enumerate(grades)]}
    )
    model = RegressionRBM(random_state=0).fit(X[:600], grades[:600])
    assert model.score(X[600:], grades[600:]) > 0.95


@pytest.mark.parametrize(
    ("words", "respelt"),
    [
        (["사과 주스", "포도 사탕"], lambda text: unicodedata.normalize("NFD", text)),
        (["ılık çay", "iri incir"], lambda text: text.replace("i", "İ").upper()),  # noqa: RUF001
    ],
)
def test_another_spelling_has_the_same_words(words, respelt, rng):
    y = rng.integers(2, size=300)
    tails = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in y]
    X = pd.DataFrame(
        {"text": [f"{words[k]} {tail}" for k, tail in zip(y, tails, strict=True)]}
    )
    model = ClassificationRBM(random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert_allclose(
        model.predict_proba(X.assign(text=X["text"].map(respelt))),
        model.predict_proba(X),
    )


def test_words_serve_many_classes_with_a_unit_for_each(rng):
    names = ["".join(rng.choice(list("abcdefghijkl"), 6)) for _ in range(4120)]
    y = np.arange(1500) % 120
    X = pd.DataFrame(
        {"text": [f"{names[k]} {names[120 + row]}" for row, k in enumerate(y)]}
    )
    model = ClassificationRBM(random_state=0).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.95
    assert len(model.visible_names_) <= 121


def test_products_that_really_recur_are_learned_but_not_stored(rng):
    product = rng.integers(300, size=3000)
    X = pd.DataFrame({"product": [f"sku-{k}" for k in product]})
    y = rng.integers(2, size=300)[product]
    model = ClassificationRBM(random_state=0).fit(X[:2500], y[:2500])
    assert model.score(X[2500:], y[2500:]) > 0.98
    assert b"sku-17" not in pickle.dumps(model)


@pytest.mark.parametrize("seed", range(3))
def test_a_bootstrap_of_people_gives_no_overconfidence(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"mail": [f"u{k}@x" for k in range(3400)], "x": rng.normal(size=3400)}
    )
    y = rng.random(3400) < expit(X["x"].to_numpy())
    rows = rng.integers(400, size=2000)
    model = ClassificationRBM(random_state=0).fit(X.iloc[rows], y[rows])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        assert log_loss(y[400:], model.predict_proba(X[400:])) < 0.65  # At best 0.60.


@pytest.mark.parametrize("n_missing", [0, 1, 10, 100])
def test_a_filled_row_is_near_and_its_interval_covers(n_missing, rng):
    x = rng.normal(size=2500)
    X = pd.DataFrame({"a": x, "b": x + rng.normal(0, 0.5, 2500)})
    y = 10 * x + rng.normal(size=2500)
    X.loc[: n_missing - 1, "a"] = np.nan
    model = RegressionRBM(random_state=0).fit(X[:1500], y[:1500])
    gaps = X[1500:].assign(a=np.nan)
    # The other column leaves an error of 4.6, and the mean one of 10.
    assert np.std(model.predict(gaps) - y[1500:]) < 6
    low, high = model.predict_quantiles(gaps, [0.1, 0.9]).T
    assert 0.68 < np.mean((low <= y[1500:]) & (y[1500:] <= high)) < 0.93


def test_two_levels_of_column_names_are_read(loans):
    X, y = loans[0][:100], loans[2][:100]
    nested = pd.concat({"client": X}, axis=1)
    assert_array_equal(
        hybrid().fit(nested, y).predict_proba(nested),
        hybrid().fit(X, y).predict_proba(X),
    )


def test_integer_names_in_another_order_are_refused(loans):
    X = loans[0][:100].set_axis(range(6), axis=1)
    model = hybrid().fit(X, loans[2][:100])
    with pytest.raises(ValueError, match="order"):
        model.predict(X[[0, 3, 2, 1, 4, 5]])


def orders(rng, n_rows):
    price = rng.choice([4.99, 12.345, 19.9, 54.25], n_rows)
    quantity = rng.integers(1, 20, n_rows)
    is_void = rng.random(n_rows) < 0.1
    discount = rng.choice([0, 1], n_rows) * rng.uniform(1, 4, n_rows).round(2)
    total = np.where(is_void, 0, price * quantity)
    columns = {"price": price, "quantity": quantity, "void": is_void, "total": total}
    return pd.DataFrame(columns | {"discount": discount, "net": total - discount})


def test_a_loose_relation_adds_no_price_to_a_list(rng):
    price = rng.choice([1.99, 4.49, 12.345, 7.0, 19.95], 1200)
    X = pd.DataFrame({"quantity": rng.integers(1, 9, 1200), "price": price})
    X["discount"] = (0.1 * price * X["quantity"]).round(2) * (rng.random(1200) < 0.3)
    X["total"] = price * X["quantity"] - X["discount"]
    drawn = TabularRBM(random_state=0).fit(X).sample(5000, random_state=0)
    assert set(drawn["price"]) == set(price)


def test_no_relation_changes_a_columns_shares_or_its_recurring_values(rng):
    X = orders(rng, 1500)
    drawn = TabularRBM(random_state=0).fit(X).sample(1500, random_state=0)
    assert_allclose(
        (drawn["discount"] == 0).mean(), (X["discount"] == 0).mean(), atol=0.07
    )
    assert drawn["price"].isin(X["price"]).all()


def test_no_relation_is_forced_on_rows_that_never_keep_it(rng):
    X = orders(rng, 1500).iloc[:, :4]
    void = X[X["void"]].assign(total=np.nan)
    filled = RBMImputer(TabularRBM(), random_state=0).fit(X).transform(void)[:, 3]
    assert np.median(filled) < 0.1 * (void["price"] * void["quantity"]).median()


def test_text_of_one_distinct_row_is_never_drawn(rng):
    X = pd.DataFrame(
        {"name": [f"person {k}" for k in range(150)], "x": rng.normal(size=150)}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        drawn = (
            tabular().fit(pd.concat([X] * 12)).sample(100, n_steps=2, random_state=0)
        )
    assert not drawn["name"].isin(X["name"]).any()
