"""What "auto" chooses, and that it is good."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, rel_entr
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
)
from skcrbm._checks import Parameters
from skcrbm._tuning.auto import CLASSIFIER, DataShape
from skcrbm._tuning.choice import _best_epochs
from skcrbm._tuning.settings import rbm_settings


@pytest.mark.parametrize(
    ("data", "scaler", "target"),
    [
        ("wine", None, 0.96),
        ("wine", StandardScaler(), 0.96),
        ("wine", MinMaxScaler(), 0.96),
        ("digits", None, 0.97),
    ],
)
def test_defaults_are_accurate(request, data, scaler, target):
    X, y = request.getfixturevalue(data)
    X, scores = scaler.fit_transform(X) if scaler else X, []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        network = PretrainedMLPClassifier(random_state=0).fit(X[train], y[train])
        scores.append([m.score(X[test], y[test]) for m in (network, *network.rbms_)])
    assert np.mean(scores, axis=0).min() >= target


@pytest.mark.parametrize(
    "model",
    [
        DeepBeliefClassifier(random_state=0),
        PerClassRBMClassifier(random_state=0),
        PretrainedMLPClassifier((100,) * 5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_rest_of_the_family_is_accurate(digits, model):
    X, X_test, y, y_test = train_test_split(*digits, stratify=digits[1], random_state=0)
    assert model.fit(X, y).score(X_test, y_test) >= 0.95


@pytest.mark.parametrize("kind", [ClassificationRBM, PretrainedMLPClassifier])
@pytest.mark.parametrize("signal", [0, 0.3])
def test_noise_is_not_learned_by_heart(kind, signal):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 15))
    y = rng.random(4000) < expit(2 * signal * X[:, 0] - 1)
    model = kind(random_state=0).fit(X[:1000], y[:1000])
    loss = log_loss(y[1000:], model.predict_proba(X[1000:]))
    assert loss < (1 if signal else 1.02) * log_loss(y[1000:], np.full(3000, y.mean()))


def test_a_plain_rbm_stops_before_it_learns_its_rows_by_heart():
    rng = np.random.default_rng(0)
    chances = rng.beta(1, 6, (3, 80))[rng.integers(3, size=900)]
    X = rng.random(chances.shape) < chances
    short = BernoulliRBMTransformer(random_state=0).fit(X[:400])
    long = clone(short).set_params(max_iter=100, learning_rate_schedule="linear")
    share = X[:400].mean(axis=0).clip(0.002)
    independent = np.log(np.where(X[400:], share, 1 - share)).sum(axis=1).mean()
    assert short.score(X[400:]) > independent > long.fit(X[:400]).score(X[400:])


@pytest.mark.parametrize("kind", [BernoulliRBMTransformer, ClassificationRBM])
def test_the_fitted_choices_spell_out_the_same_model(wine, kind):
    rbm = kind(random_state=0).fit(*wine)
    names = [name for name, value in rbm.get_params().items() if value == "auto"]
    names = set(names) - {"early_stopping", "visible_units", "categorical_features"}
    names.remove("n_iter_no_change")
    spelled_out = clone(rbm).set_params(**{n: getattr(rbm, f"{n}_") for n in names})
    assert_array_equal(spelled_out.fit(*wine).components_, rbm.components_)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((178, 13, 3), (64, 64, 100, 0, 0.0166, 0.219)),
        ((1000, 784, 10), (512, 128, 100, 0.003, 0.00214, 0.392)),
        ((60_000, 784, 10), (512, 128, 20, 0, 0.00214, 0.392)),
        ((11_269, 5000, 20), (128, 128, 23, 0, 0.00085, 0.6)),
        ((10**6, 10**7, 2), (64, 128, 20, 0, 0.000019, 0.6)),
    ],
)
def test_the_rules_as_the_manual_states_them(shape, expected):
    s = rbm_settings(
        Parameters(ClassificationRBM().get_params()),
        DataShape(CLASSIFIER, *shape),
        shape[0],
    )
    chosen = s.n_hidden, s.batch_size, s.n_epochs, s.objective.alpha
    assert_allclose([*chosen, s.learning_rate, s.input_dropout], expected, rtol=0.01)


@pytest.mark.parametrize(
    "options",
    [{"solver": "sgd"}, {"batch_size": 178}, {"shuffle": False}, {"warm_start": True}],
)
def test_no_parameter_switches_off_anothers_mechanism(wine, options):
    usual, rbm = (ClassificationRBM(max_iter=1, **o).fit(*wine) for o in ({}, options))
    for name in "input_dropout_", "average_", "linear_score_", "calibrate_", "n_bins_":
        assert getattr(rbm, name) == getattr(usual, name) > 0
    assert rbm.learning_rate_schedule_ == "constant"


def test_the_rules_count_a_streams_rows_but_not_its_repeats(wine):
    X, y = wine
    rbm = ClassificationRBM()
    for rows in slice(0, 50), slice(0, 50), slice(50, None):
        rbm.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_allclose(rbm.weight_decay_, 0.5 / (178 * 2))


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("options", [{}, {"alpha": 0.1, "visible_units": "gaussian"}])
def test_the_unit_of_measurement_does_not_matter(wine, options, factor):
    X, y = MinMaxScaler().fit_transform(wine[0]) * factor, wine[1]
    rbm = ClassificationRBM(random_state=0, **options).fit(X[::2], y[::2])
    assert rbm.score(X[1::2], y[1::2]) > 0.93


def test_unfolding_loses_next_to_nothing(digits):
    X, y = digits
    network = PretrainedMLPClassifier(max_iter=0, random_state=0).fit(X[::2], y[::2])
    both = (model.predict_proba(X[1::2]) for model in (*network.rbms_, network))
    assert rel_entr(*both).sum(axis=1).mean() < 0.003


@pytest.mark.parametrize(
    ("end", "expected"), [(1.0, 50), (0.97, 71), (0.94, 100), (0.5, 100)]
)
def test_untried_epochs_are_given_as_far_as_the_held_out_loss_still_fell(end, expected):
    losses = np.append(np.linspace(2, 1, 25), np.linspace(1, end, 25))
    objective = SimpleNamespace(alpha=0.0)
    settings = SimpleNamespace(
        n_epochs=100, n_classes=2, objective=objective, schedule="constant"
    )
    assert _best_epochs(losses, 50, settings, margin=0.03) == expected
