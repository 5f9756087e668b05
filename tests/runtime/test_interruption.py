"""Ctrl-C, sent as a real signal from within a chosen step."""

import itertools
import math
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import everyone, hybrid, main_output, network, outputs, plain
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skcrbm import ClassificationRBM, PerClassRBMClassifier, PretrainedMLPClassifier
from skcrbm._solvers.stochastic import Adam
from skcrbm._training.fine_tuning import NetworkObjective
from skcrbm._training.monitor import _ROWS_AFTER_INTERRUPTION as SHORT_TRAINING

FOREVER = 10**9


def epochs_for(n_wanted, n_rows):
    return math.ceil(n_wanted / n_rows)


def interrupted():
    return pytest.warns(UserWarning, match="Training was interrupted")


@pytest.fixture(autouse=True)
def pythons_handler():
    """A shell that starts the tests in the background has them ignore the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@pytest.fixture
def press(monkeypatch):
    def install(*calls, owner=Adam, method="step"):
        original, counter = getattr(owner, method), itertools.count(1)

        def pressing(*arguments):
            if next(counter) in calls:
                signal.raise_signal(signal.SIGINT)
            return original(*arguments)

        monkeypatch.setattr(owner, method, pressing)
        return counter

    return install


@everyone
def test_every_fit_ends_with_one_warning_and_a_whole_model(
    template, table, press, monkeypatch
):
    X, y = table
    endless = {"max_iter", "rbm__max_iter"} & template.get_params().keys()
    model = clone(template).set_params(**dict.fromkeys(endless, FOREVER))
    monkeypatch.setattr("skcrbm._training.monitor._ROWS_AFTER_INTERRUPTION", 200)
    press(2)
    with interrupted() as caught:
        model.fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    model = pickle.loads(pickle.dumps(model))
    assert all(np.isfinite(output).all() for output in outputs(model, X).values())


def test_the_run_in_progress_stops_after_its_step(mixed, press):
    expected = hybrid(max_iter=2).fit(*mixed)
    press(2 * math.ceil(len(mixed[0]) / expected.batch_size_))
    with interrupted():
        rbm = hybrid(max_iter=FOREVER).fit(*mixed)
    assert_array_equal(rbm.components_, expected.components_)
    assert rbm.loss_curve_ == expected.loss_curve_
    steps = press(1)
    with interrupted():
        rbm.fit(*mixed)
    assert (next(steps), rbm.n_iter_) == (2, 1)


@pytest.mark.parametrize("solver", ["scg", "lbfgs"])
def test_full_batch_fine_tuning_stops_too(wine, press, solver):
    n_gradients = 6  # The start takes one, and every iteration at least one more.
    press(n_gradients, owner=NetworkObjective, method="loss_gradient")
    with interrupted():
        model = network(solver=solver, max_iter=99, early_stopping=False).fit(*wine)
    assert 1 <= model.n_iter_ < n_gradients


@pytest.mark.parametrize(
    "model",
    [
        PretrainedMLPClassifier((64, 32), pretraining=kind, random_state=0)
        for kind in ("labels_on_top", "unsupervised")
    ],
)
def test_layers_still_to_come_get_a_short_training(digits, press, model):
    n_steps = 100
    press(n_steps)
    with interrupted():
        model = clone(model).fit(*digits)
    first, second = model.rbms_
    n_rows = math.floor((1 - model.validation_fraction) * len(digits[0]))
    assert first.n_iter_ == epochs_for(n_steps, math.ceil(n_rows / first.batch_size_))
    assert second.n_iter_ == epochs_for(SHORT_TRAINING, n_rows)
    assert model.score(*digits) > 0.5


def test_classes_still_to_come_hear_of_it_in_their_workers(mixed, press):
    model = PerClassRBMClassifier(plain(max_iter=FOREVER), n_jobs=2)
    press(1, owner=PerClassRBMClassifier, method="_weigh_classes")
    with interrupted():
        model.fit(*mixed)
    expected = [epochs_for(SHORT_TRAINING, count) for count in np.bincount(mixed[1])]
    assert [rbm.n_iter_ for rbm in model.rbms_] == expected


def test_a_second_press_or_one_in_a_stream_leaves_the_model_as_it_was(mixed, press):
    model, rbm = network().fit(*mixed), hybrid().fit(*mixed)
    before = pickle.dumps([model, rbm])
    press(1, 2)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(solver="adam").fit(*mixed)
    press(2)
    with pytest.raises(KeyboardInterrupt):
        rbm.partial_fit(*mixed)
    assert pickle.dumps([model.set_params(solver="scg"), rbm]) == before


def test_a_programs_own_handler_still_decides(mixed, press):
    heard = []
    previous = signal.signal(signal.SIGINT, lambda *_: heard.append(1))
    try:
        press(1)
        assert hybrid().fit(*mixed).n_iter_ == 2
    finally:
        signal.signal(signal.SIGINT, previous)
    assert heard


def test_a_fit_in_a_thread_sets_no_handler(mixed):
    with ThreadPoolExecutor(1) as pool:
        rbm = pool.submit(ClassificationRBM(4, max_iter=1).fit, *mixed).result()
    assert main_output(rbm, mixed[0]).shape == (90, 3)
