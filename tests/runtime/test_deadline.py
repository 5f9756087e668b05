"""``max_time``, on a clock that only the epochs and iterations advance."""

import time
from types import SimpleNamespace

import pytest
from cases import hybrid, network, search
from sklearn.model_selection import TimeSeriesSplit

from skcrbm._runtime import deadline
from skcrbm._training import monitor
from skcrbm._tuning import committee


@pytest.fixture
def clock(monkeypatch):
    """Each iteration takes a second."""
    clock = SimpleNamespace(now=time.time())
    clock.start = clock.now
    end_iteration = monitor.Monitor.__call__

    def slowly(*arguments):
        clock.now += 1
        return end_iteration(*arguments)

    monkeypatch.setattr(monitor.Monitor, "__call__", slowly)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(time=lambda: clock.now))
    for module in monitor, committee:
        monkeypatch.setattr(module, "perf_counter", lambda: clock.now)
    return clock


SLOW = hybrid(max_iter=500, n_iter_no_change=500, group_lasso="auto")
MODELS = {
    "network": network(rbm=SLOW, max_iter=500, solver="adam"),
    "deep": network(
        rbm=SLOW, hidden_layer_sizes=(6, 5), n_iter_no_change=500, max_iter=500
    ),
    "search": search(rbm=SLOW, cv=5),
    "refitting search": search(rbm=SLOW, cv=TimeSeriesSplit(3)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_uses_most_of_its_time_and_no_more(clock, mixed, name):
    model = MODELS[name].set_params(max_time=60).fit(*mixed)
    assert 30 <= clock.now - clock.start <= 60
    assert model.score(*mixed) > 0.6


@pytest.mark.parametrize("make", [network, search])
def test_ample_time_changes_nothing_and_none_still_gives_a_model(mixed, make):
    free, ample, none = (
        make(max_time=seconds).fit(*mixed).predict_proba(mixed[0])
        for seconds in (None, 1e6, 1e-9)
    )
    assert (free == ample).all()
    assert none.sum(axis=1) == pytest.approx(1)
    assert (none != free).any()


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(3)])
def test_a_search_counts_up_to_its_true_total(mixed, capsys, cv):
    search(cv=cv, alphas=[0, 0.1], verbose=1).fit(*mixed)
    lines = capsys.readouterr().out.splitlines()
    counts = [line.split()[1] for line in lines]
    assert counts == [f"{k + 1}/{len(lines)}:" for k in range(len(lines))]
    assert lines[-1].endswith("0:00 left")
