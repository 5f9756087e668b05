"""What cannot fit in memory is refused before it is tried."""

import tracemalloc

import numpy as np
import pytest
from cases import hybrid, network, plain
from scipy import sparse
from sklearn.base import clone

from skcrbm import (
    BernoulliRBMTransformer,
    PerClassRBMClassifier,
)
from skcrbm._runtime import memory
from skcrbm._tuning import settings as rbm_settings

WIDE = sparse.csr_array(([1.0, 1.0], ([0, 1], [0, 1])), shape=(10**5, 10**5))


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (lambda X, y: hybrid(n_components=10**12).fit(X, y), "n_components"),
        (
            lambda X, y: network(hidden_layer_sizes=(4, 10**9)).fit(X, y),
            "1,000,000,000",
        ),
        (lambda X, y: network(hidden_layer_sizes=10**5).fit(X, y), "refit_output"),
        (lambda X, y: hybrid().fit(X, y).sample(10**12, y=0), "fewer rows"),
        (lambda X, y: hybrid().fit(X, y).anneal(10**12), "fewer rows"),
        (lambda X, y: plain().fit(X).sample(n_temperatures=10**12), "n_temperatures"),
        (lambda X, y: plain().fit(X).log_partition(n_runs=10**12), "n_runs"),
        (
            lambda X, y: PerClassRBMClassifier().fit(WIDE, np.arange(10**5) // 9),
            "11,112 classes",
        ),
        (
            lambda X, y: (
                BernoulliRBMTransformer(1, max_iter=0).fit(WIDE[:2]).gibbs(WIDE)
            ),
            r"shape \(100000, 100000\)",
        ),
    ],
)
def test_what_cannot_fit_in_memory_is_refused(mixed, monkeypatch, request_, cause):
    monkeypatch.setattr(memory, "memory_limit", lambda: 16e9)
    with pytest.raises(MemoryError, match=f"(?=.*{cause}).*limit.* is 16.0 GB"):
        request_(*mixed)


def test_the_limit_is_the_containers_if_that_is_lower(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_CONTAINER_LIMIT", tmp_path / "memory.max")
    read = memory.memory_limit.__wrapped__
    physical = read()
    for text, limit in ("max\n", physical), ("1000\n", 1000), (str(10**18), physical):
        (tmp_path / "memory.max").write_text(text)
        assert read() == limit


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha": 0, "solver": "sgd", "momentum": 0, "weight_decay": 0},
        {
            "dtype": "float32",
            "batch_size": 2000,
            "n_components": 100,
            "linear_score": False,
        },
    ],
)
def test_the_estimate_of_memory_is_a_near_lower_bound(settings, monkeypatch):
    X, y = np.random.default_rng(0).random((2000, 900)), np.arange(2000) % 2
    estimates = []
    monkeypatch.setattr(
        rbm_settings, "require_memory", lambda n, *_: estimates.append(n)
    )
    rbm = hybrid(**{"n_components": 1000, "max_iter": 1, "batch_size": 99} | settings)
    clone(rbm).fit(X[:9], y[:9])  # Loads what loads lazily.
    tracemalloc.start()
    try:
        rbm.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / 4 < estimates[-1] <= peak
