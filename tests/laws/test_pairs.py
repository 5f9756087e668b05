"""Features that each hold the laws also hold them together.

One frame has a date, text and missing values. Each way of coming by a model of it must
keep the forecast, the words, the filling and the totals.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from cases import titles
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import root_mean_squared_error

from skcrbm import PretrainedMLPRegressor, RegressionRBM

EARLY, PAST, ALL = 680, 700, 850


def frame():
    rng = np.random.default_rng(0)
    X, effect = titles(ALL)
    X.insert(0, "day", pd.date_range("2024", periods=ALL))
    X["twin"] = X["x"] + rng.normal(0, 0.1, ALL)
    y = (
        np.linspace(20, 50, ALL)
        + 3 * effect
        + 4 * X["x"]
        + 4 * (X["day"].dt.day_of_week > 4)
    )
    X.loc[5, "x"] = np.nan
    X.loc[::40, "title"] = None
    return X, y.to_numpy() + rng.normal(0, 0.5, ALL)


X, Y = frame()


class Subclass(RegressionRBM):
    def __init__(self, random_state=0):
        super().__init__(random_state=random_state)


def fitted(n_rows, **settings):
    return RegressionRBM(random_state=0, **settings).fit(X[:n_rows], Y[:n_rows])


def stored(model):
    return pickle.loads(pickle.dumps(model))


def streamed(model):
    return model.partial_fit(X[EARLY:PAST], Y[EARLY:PAST])


def on_frozen(model):
    network = PretrainedMLPRegressor(rbm=FrozenEstimator(model), random_state=0)
    return network.fit(X[:PAST], Y[:PAST])


WAYS = {
    "partial_fit": lambda: streamed(fitted(EARLY)),
    "warm_start": lambda: fitted(600, warm_start=True).fit(X[:PAST], Y[:PAST]),
    "frozen": lambda: on_frozen(fitted(600)),
    "subclass": lambda: Subclass().fit(X[:PAST], Y[:PAST]),
    "stored": lambda: stored(fitted(PAST)),
    "stored, then partial_fit": lambda: streamed(stored(fitted(EARLY))),
    "partial_fit, then frozen": lambda: stored(on_frozen(streamed(fitted(EARLY)))),
}


@pytest.fixture(scope="module", params=WAYS)
def model(request):
    return WAYS[request.param]()


def later_error(model, **changes):
    return root_mean_squared_error(Y[PAST:], model.predict(X[PAST:].assign(**changes)))


def test_the_trend_and_the_words_serve_later_rows(model):
    # Without the trend the error would be 3.2, and without the words 2.9.
    assert later_error(model) < 2


def test_a_missing_number_is_filled_from_its_twin(model):
    # At its mean it would add an error of 2 or more.
    assert later_error(model, x=np.nan) < later_error(model) + 0.4


def test_totals_balance(model):
    assert_allclose(model.predict(X[:PAST]).sum(), Y[:PAST].sum(), rtol=0.02)


def test_reasons_add_up_and_the_summary_names_the_clock(model):
    rows = X[PAST - 3 : PAST + 3].assign(twin=np.nan)
    found = model.explain(rows)
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(rows))
    assert model.summary().notes["time column"] == "'day'."
