"""Ctrl-C reaches the caller, so that no half-trained model is taken for a whole one."""

import pickle
import signal

import pytest
from cases import everyone, hybrid, uneven_weights
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from skcrbm._training.monitor import Monitor


@pytest.fixture
def press(monkeypatch):
    """Send the signal after an epoch. A shell's background jobs would ignore it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)

    def pressing(*_):
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        signal.raise_signal(signal.SIGINT)

    yield lambda: monkeypatch.setattr(Monitor, "__call__", pressing)
    signal.signal(signal.SIGINT, previous)


@everyone
def test_an_interrupted_fit_raises_and_leaves_the_model_as_it_was(
    template, mixed, wine, press
):
    model = clone(template).fit(*mixed, uneven_weights(90))
    before = pickle.dumps(model)
    press()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*wine, uneven_weights(178))
    assert pickle.dumps(model) == before


def test_it_ends_a_cross_validation(mixed, press):
    press()
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(hybrid(), *mixed)
