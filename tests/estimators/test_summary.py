"""``summary()`` shows every choice that ``fit`` made."""

import pickle
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import everyone, hybrid, invoices, plain, regressor, sales, titles
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skcrbm import ClassificationRBM, PretrainedMLPClassifier, RegressionRBM, TabularRBM


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@everyone
def test_each_column_and_each_auto_is_shown(template, loans):
    X, y = loans[0][:150], loans[2][:150]
    model = clone(template)
    if model.get_params().get("add_indicator"):  # That imputer takes numbers alone.
        X = X[["age", "income"]]
    with pytest.raises(NotFittedError):
        model.summary()
    summary = model.fit(X, y).summary()
    table = pd.DataFrame(summary.columns)
    assert table["column"].tolist() == X.columns.tolist()
    assert_array_equal(table["missing"], X.isna().sum())
    assert table["units"].sum() == len(model.visible_names_)
    assert ("importance" in table) == hasattr(model, "feature_importances_")
    automatic = {n for n, v in model.get_params(deep=False).items() if v == "auto"}
    assert automatic <= summary.choices.keys()
    for shown in str(summary), " ".join(Page(summary._repr_html_()).texts):
        assert all(name in shown for name in [*X, *automatic])
    assert pickle.loads(pickle.dumps(model)).summary() == summary


@pytest.mark.parametrize("kind", [ClassificationRBM, RegressionRBM])
def test_the_choices_can_be_typed(kind, loans):
    X, y = loans[0][:200], loans[1 + (kind is ClassificationRBM)][:200]
    model = kind(random_state=0).fit(X, y)
    choices = model.summary().choices
    del choices["visible_units"]  # It is chosen for each column.
    typed = clone(model).set_params(**choices).fit(X, y)
    assert_array_equal(typed.components_, model.components_)


def test_columns_say_how_they_were_read():
    X, y = sales(100, "CET")
    X = X.assign(title=titles(300)[0]["title"], nothing=np.nan)
    summary = regressor().fit(X, y + 9 * titles(300)[1]).summary()
    assert [column["read as"] for column in summary.columns] == [
        "binned date, CET, hour, weekday",
        "binned number",
        "text with no common value, words",
        "empty, and unused",
    ]
    assert summary.notes["time column"] == "'when'."
    assert "After 2022-04-10" in summary.notes["later rows"]


def test_repeats_and_weights_are_reported(wine):
    X, y = wine
    notes = hybrid().fit(np.tile(X, (2, 1)), np.tile(y, 2)).summary().notes
    assert notes["repeats"].startswith("178 rows")
    assert "equal inputs" in notes["inner folds"]
    assert "ratios" in hybrid().fit(X, y, 1 + y).summary().notes["weights"]
    counts = pd.DataFrame({"kind": list("aabb")}), [0, 1, 0, 1], [90, 10, 30, 70]
    assert "count" in hybrid().fit(*counts).summary().notes["weights"]


def test_a_network_shows_what_fine_tuning_did(wine):
    model = PretrainedMLPClassifier(alpha=0.5, random_state=0).fit(*wine)
    before, after = model.held_out_losses_
    assert (
        f"{before:.4g} before, and {after:.4g} after"
        in model.summary().notes["fine-tuning"]
    )


def test_a_whole_table_shows_its_rules():
    notes = TabularRBM(random_state=0).fit(invoices(600)).summary().notes
    assert all(name in notes["relations"] for name in ("price", "quantity", "total"))
    assert "'ordered' <= 'shipped'" in notes["orders"]


def test_names_stay_text():
    name = "<script>$a$ & \x1b[2J\n</script>"
    X = pd.DataFrame({name: list("ab") * 10, "x": range(20)})
    summary = plain().fit(X).summary()
    page = Page(summary._repr_html_())
    assert "script" not in page.tags
    assert repr(name)[1:-1] in page.texts
    assert "\x1b" not in str(summary)


def test_a_wide_table_is_cut_short_only_in_print():
    summary = plain().fit(np.eye(3, 5000)).summary()
    assert len(summary.columns) == 5000
    assert "4,800 more" in str(summary)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_model_of_an_earlier_format_has_one_too(version):
    path = Path(__file__).parents[1] / "stored" / f"format_{version}.pickle"
    for data in pickle.loads(path.read_bytes())["models"].values():
        model = pickle.loads(data)
        assert len(model.summary().columns) == model.n_features_in_
