"""The displays draw the model's own numbers."""

import sys

import numpy as np
import pandas as pd
import pytest
from cases import (
    ONE_OF_EACH,
    each_estimator,
    hybrid,
    network,
    plain,
    regressor,
    search,
    tabular,
)
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrbm.plot import (
    AlphaSearchDisplay,
    FilterDisplay,
    LossCurveDisplay,
    PredictiveDisplay,
    SampleDisplay,
    SyntheticDisplay,
)


def texts(labels):
    return [label.get_text() for label in labels]


def tile(image, row, column):
    return image.get_array()[3 * row :, 4 * column :][:2, :3].ravel()


def test_loss_curves_of_two_models_share_axes(mixed):
    rbm = hybrid().fit(*mixed)
    rbm.set_params(warm_start=True, early_stopping=True, max_iter=3).fit(*mixed)
    display = LossCurveDisplay.from_estimator(rbm, name="a", c="red", ls="-.")
    training, validation, kept = display.ax_.get_lines()
    assert_array_equal(training.get_data(), [[1, 2, 3, 4, 5], rbm.loss_curve_])
    assert_array_equal(validation.get_data(), [[3, 4, 5], rbm.validation_loss_curve_])
    assert kept.get_xdata()[0] == rbm.best_iteration_
    assert validation.get_color() == "red"
    pipeline = make_pipeline(StandardScaler(), hybrid()).fit(*mixed)
    LossCurveDisplay.from_estimator(pipeline, name="b", ax=display.ax_)
    legend = texts(display.ax_.get_legend().get_texts())
    assert legend == ["a, training", "a, validation", "a, weights kept", "b, training"]


def test_unlike_losses_get_an_axis_each(mixed):
    display = LossCurveDisplay.from_estimator(plain(early_stopping=True).fit(*mixed))
    assert [line.axes for line in display.lines_] == display.figure_.axes


@each_estimator
def test_filters_do_not_depend_on_a_columns_unit(template, mixed):
    (X, y), units = mixed, [1, 1, 1, 1, 1000, 1]
    models = [clone(template).fit(rows, y) for rows in (X, X * units)]
    if hasattr(template, "n_jobs"):
        with pytest.raises(ValueError, match="rbms_"):
            FilterDisplay.from_estimator(models[0])
        models = [model.rbms_[0] for model in models]
    first, second = (FilterDisplay.from_estimator(m, n_filters=4) for m in models)
    assert_allclose(first.im_.get_array(), second.filters.T, atol=1e-6)
    assert (np.diff(np.linalg.norm(first.filters, axis=1)) <= 0).all()


def test_filters_as_images_and_by_name(mixed):
    X = pd.DataFrame(mixed[0], columns=list("abcdef"))
    rbm = hybrid().fit(X, mixed[1])
    display = FilterDisplay.from_estimator(rbm)
    assert texts(display.ax_.get_yticklabels()) == list("abcdef")
    expected = rbm.components_ * mixed[0].std(axis=0)
    assert_allclose(np.sort(display.filters, axis=0), np.sort(expected, axis=0))
    image = FilterDisplay.from_estimator(rbm, image_shape=(2, 3)).im_
    assert_array_equal(tile(image, 1, 2), display.filters[5])
    assert image.norm(0) == 0.5


@pytest.mark.parametrize("name", ["hybrid", "belief", "per_class"])
def test_samples_stand_under_their_class(mixed, name):
    X, y = mixed[0], np.array(["x", "y", "z"])[mixed[1]]
    model, options = (
        clone(ONE_OF_EACH[name]).fit(X, y),
        {"n_steps": 2, "random_state": 0},
    )
    display = SampleDisplay.from_estimator(
        model, n_samples=5, image_shape=(2, 3), **options
    )
    rows, _ = model.sample(5, list("xyzxy"), means=True, **options)
    assert_allclose(tile(display.artists_[0], 1, 1), rows[4])
    assert display.artists_[0].get_array().mask[3:, 8:].all()
    assert texts(display.ax_.get_xticklabels()) == list("xyz")


def test_samples_of_a_table_are_scattered(mixed):
    X = pd.DataFrame(mixed[0], columns=list("abcdef"))
    for model, own in (hybrid(), np.s_[::3]), (plain(), np.s_[:]):
        display = SampleDisplay.from_estimator(
            model.fit(X, mixed[1]), features=("f", 4), n_steps=2
        )
        points = display.artists_[0].get_offsets()
        assert_array_equal(points, display.samples[own][["f", "e"]])
        assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("f", "e")


@pytest.mark.parametrize("alphas", [[0, 0.01, 1], [0, 1, "auto"]])
def test_each_alpha_gets_its_best_score(mixed, alphas):
    grid = {"rbm__alpha": alphas[::-1], "hidden_layer_sizes": [2, 5]}
    metrics = ["accuracy", "neg_log_loss"]
    search = GridSearchCV(network(), grid, scoring=metrics, refit=metrics[1], cv=2)
    display = AlphaSearchDisplay.from_search(search.fit(*mixed))
    scores = search.cv_results_["mean_test_neg_log_loss"].reshape(2, 3)
    assert display.alphas == alphas
    assert_array_equal(display.line_.get_ydata(), scores.max(axis=0)[::-1])
    assert display.ax_.get_ylabel() == "Negative log loss"
    display.figure_.canvas.draw()
    assert texts(display.ax_.get_xticklabels()) == list(map(str, alphas))
    with pytest.raises(ValueError, match=r"metric must be one of \['accuracy'"):
        AlphaSearchDisplay.from_search(search, metric="f1")
    assert FilterDisplay.from_estimator(search).filters.shape[1] == 6


def test_what_cannot_be_drawn_is_refused(mixed, monkeypatch):
    rbm, stack = hybrid().fit(*mixed), clone(ONE_OF_EACH["stack"]).fit(*mixed)
    search = GridSearchCV(rbm, {"max_iter": [1]}, cv=2).fit(*mixed)
    for draw, model, options, error, cause in [
        (FilterDisplay, hybrid(), {}, NotFittedError, "not fitted"),
        (FilterDisplay, StandardScaler().fit(mixed[0]), {}, TypeError, "skcrbm's"),
        (FilterDisplay, rbm, {"image_shape": (2, 2)}, ValueError, "6 pixels"),
        (LossCurveDisplay, stack, {}, ValueError, "rbms_"),
        (SampleDisplay, network().fit(*mixed), {}, TypeError, "cannot sample"),
        (SampleDisplay, rbm, {"features": ("q", 0)}, ValueError, "features must"),
    ]:
        with pytest.raises(error, match=cause):
            draw.from_estimator(model, **options)
    with pytest.raises(ValueError, match=r"param_name.*max_iter"):
        AlphaSearchDisplay.from_search(search)
    pyplot.close("all")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="extra 'plot'"):
        LossCurveDisplay.from_estimator(rbm)


def test_predictive_densities_are_the_models_own(loans):
    X, y, _ = loans
    rbm = regressor(calibrate=False).fit(X, y)
    display = PredictiveDisplay.from_estimator(rbm, X[:2], y[:2], names=["_$a", "$b^$"])
    values, edges, _ = display.stairs_[1].get_data()
    assert values @ np.diff(edges) == pytest.approx(1, abs=1e-5)
    assert_allclose(np.log(values[3]), rbm.log_density(X[1:2], rbm.target_knots_[3]))
    assert_array_equal(display.means, rbm.predict(X[:2]))
    display.figure_.canvas.draw()
    with pytest.raises(ValueError, match="at most 12"):
        PredictiveDisplay.from_estimator(rbm, X)


def test_a_predictive_density_is_not_drawn_across_a_gap(loans):
    X, y, _ = loans
    rbm = regressor(calibrate=False).fit(X, y + 1e3 * np.ptp(y) * (y > np.median(y)))
    values, edges, _ = (
        PredictiveDisplay.from_estimator(rbm, X[:1]).stairs_[0].get_data()
    )
    masses = values * np.diff(edges)
    assert masses.sum() == pytest.approx(1, abs=1e-5)
    assert masses[np.diff(edges).argmax()] < 1e-5


def test_a_frames_names_and_levels_stay_text(loans):
    bad = r"$\no{$"
    X = loans[0][:200].rename(columns={"age": bad}).replace({"job": {"cook": bad}})
    rbm = tabular().fit(X)
    grid = SyntheticDisplay.from_estimator(
        rbm, X, features=["job", bad, "since"], random_state=0
    )
    real, drawn = grid.axes_[1, 0].collections
    assert_array_equal(real.get_offsets()[:, 1], X[bad])
    assert_array_equal(drawn.get_offsets()[:, 1], rbm.sample(200, random_state=0)[bad])
    assert "clerk" in texts(grid.axes_[2, 0].get_xticklabels())
    for display in (
        grid,
        FilterDisplay.from_estimator(rbm),
        SampleDisplay.from_estimator(rbm, n_steps=2),
    ):
        display.figure_.canvas.draw()


def test_a_pipeline_shows_its_rbm_wherever_that_stands(wine):
    pipeline = make_pipeline(
        StandardScaler(), plain(), "passthrough", LogisticRegression()
    ).fit(*wine)
    expected = FilterDisplay.from_estimator(pipeline[1]).filters
    np.testing.assert_array_equal(
        FilterDisplay.from_estimator(pipeline).filters, expected
    )


@pytest.mark.parametrize("solver", ["scg", "adam"])
def test_a_networks_curves_start_from_what_pretraining_gave(wine, solver):
    (X, y), model = wine, network(solver=solver, weight_decay=0, group_lasso=0)
    start = clone(model).set_params(max_iter=0)
    model.fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2])
    start.fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2])
    for first, line in enumerate(LossCurveDisplay.from_estimator(model).lines_):
        loss = log_loss(y[first::2], start.predict_proba(X[first::2]))
        assert tuple(line.get_xydata()[0]) == pytest.approx((0, loss))
        assert line.get_xdata()[-1] == model.n_iter_


def test_a_search_display_marks_the_winner_and_compares_on_the_same_folds(
    mixed, monkeypatch
):
    monkeypatch.setattr("skcrbm._tuning.committee._ENOUGH_TO_COMPARE", 40)
    model = search(alphas=[0, 0.5], cv=4).fit(*mixed)
    display = AlphaSearchDisplay.from_search(model)
    results = model.cv_results_
    shared = (results["split0_test_score"] + results["split1_test_score"]) / 2
    assert display.star_.get_xdata() == [model.alpha_]
    assert display.star_.get_ydata() == pytest.approx([shared[model.best_index_]])
    assert display.star_.get_ydata() == display.line_.get_ydata().max()
    assert "2 folds" in display.ax_.get_legend().get_texts()[1].get_text()


def test_claims_show_their_amounts_and_give_their_zeros_in_the_legend():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    y = rng.lognormal(7, 1, 1500) * (rng.random(1500) < 0.2)
    display = PredictiveDisplay.from_estimator(regressor().fit(X, y), X[:1], y[:1])
    first, *marks = (text.get_text() for text in display.ax_.get_legend().get_texts())
    assert marks == ["mean", "true value"]
    assert first.endswith("% at 0)")
    assert int(first[-9:-7]) == pytest.approx(80, abs=8)
    assert display.densities[0] @ np.diff(display.edges) == pytest.approx(0.2, abs=0.08)
    assert display.ax_.get_xlim()[1] < y.max() / 2


def test_filters_of_many_units_are_named_by_their_columns(loans):
    model = search(n_bins=32).fit(loans[0], loans[2])
    labels = FilterDisplay.from_estimator(model).ax_.get_yticklabels()
    assert [label.get_text() for label in labels] == list(loans[0])


def test_synthetic_rows_show_the_related_columns_with_the_legend_aside():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 8))).add_prefix("x").assign(x0=1.0)
    X["x1"] = np.arange(300).astype(str)
    X.iloc[:, 4:] += 3 * rng.normal(size=(300, 1))
    display = SyntheticDisplay(X, X).plot()
    assert [ax.get_xlabel() for ax in display.axes_[-1]] == ["x4", "x5", "x6", "x7"]
    display.figure_.canvas.draw()
    assert display.ax_.get_legend().get_window_extent().x0 > display.ax_.bbox.x1
