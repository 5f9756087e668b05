"""What ``verbose`` shows."""

import io
import itertools
import re
from contextlib import redirect_stdout

import pytest
from cases import each_estimator, hybrid, network
from sklearn.base import clone

from skcrbm._runtime import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def shown(model, data, stream):
    with redirect_stdout(stream()) as screen:
        model.fit(*data)
    return screen.getvalue()


@pytest.fixture
def forty_seconds_an_epoch(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 40).__next__)


@each_estimator
def test_only_verbose_prints_and_it_changes_nothing_else(template, mixed):
    assert not shown(clone(template), mixed, Terminal)
    model = clone(template).set_params(verbose=True)
    lines = shown(model, mixed, io.StringIO).splitlines()
    inner = getattr(model, "rbms_", [model.rbm_] if hasattr(model, "rbm_") else [])
    lines = [line for line in lines if " left" in line]
    assert len(lines) == sum(getattr(part, "n_iter_", 0) for part in [model, *inner])


@pytest.mark.usefixtures("forty_seconds_an_epoch")
def test_a_log_gets_a_line_with_the_losses_and_the_time_left(mixed):
    rbm = hybrid(max_iter=3, early_stopping=True, verbose=1)
    lines = shown(rbm, mixed, io.StringIO).split("\n")[:-1]
    assert lines == [
        f"ClassificationRBM {i + 1}/3: alpha=0.3, loss {rbm.loss_curve_[i]:#.4g}, "
        f"val {rbm.validation_loss_curve_[i]:#.4g}, {left} left"
        for i, left in enumerate(["0:01:20", "0:00:40", "0:00:00"])
    ]
    rbm.set_params(warm_start=True, max_iter=200, n_iter_no_change=1, tol=9)
    assert re.fullmatch(
        r"\w+ 4/203: .*, 2:12:40 left\n", shown(rbm, mixed, io.StringIO)
    )


@pytest.mark.parametrize("stream", [Terminal, Notebook])
@pytest.mark.usefixtures("forty_seconds_an_epoch")
def test_a_screen_gets_one_bar_for_each_run(mixed, stream, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    pretraining, fine_tuning, rest = shown(
        network(verbose=1, early_stopping=True), mixed, stream
    ).split("\n")
    draws = pretraining.split("\r")[1:]
    bars = [re.search(r"\[([= ]+)\]", draw)[1] for draw in draws]
    assert [round(bar.count("=") / len(bar), 1) for bar in bars] == [0, 0.5, 1, 1]
    assert re.search(r"1/2: alpha=0.3, loss [\d.]+, \d:\d\d:\d\d left", draws[1])
    assert set(map(len, draws)) == {199}
    assert re.search(r"\rPretrainedMLPClassifier \[=+\] 3/3: .*val.*took", fine_tuning)
    assert not rest


def test_a_bar_never_wraps_and_a_failure_ends_its_line(mixed, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    with (
        redirect_stdout(Terminal()) as screen,
        pytest.raises(ValueError, match="diver"),
    ):
        hybrid(verbose=1, learning_rate=1e30).fit(*mixed)
    assert screen.getvalue().endswith("\n")
    assert max(map(len, screen.getvalue().splitlines())) == 29
