"""Threads change no result."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cases import each_path, outputs
from numpy.testing import assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from skcrbm import (
    ClassificationRBM,
    PretrainedMLPClassifier,
)


def test_thread_count_changes_no_bit_of_a_large_model_and_is_restored():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 800), np.float32), rng.integers(3, size=300)
    template = ClassificationRBM(500, alpha=0.5, batch_size=100, max_iter=2)
    network = PretrainedMLPClassifier(rbm=template, max_iter=3, random_state=0)
    results = []
    for n_threads in (1, 2, 3):
        with threadpool_limits(n_threads):
            before = threadpool_info()
            results.append(network.fit(X, y).predict_proba(X))
            assert threadpool_info() == before
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@each_path
def test_many_threads_predict_as_one_does_and_change_no_input(template, table):
    X, y, weights = table[0].copy(), table[1].copy(), 1.0 + table[1]
    model = clone(template).fit(X, y, weights)
    parts = [X[start:] for start in range(8)]
    expected = [outputs(model, part) for part in parts]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(outputs, [model] * 8, parts))
    np.testing.assert_equal(found, expected)
    for given, original in zip((X, y, weights), (*table, 1.0 + table[1]), strict=True):
        assert_array_equal(given, original)
