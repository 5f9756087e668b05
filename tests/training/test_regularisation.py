"""Dropout, sparsity, averaging and the schedule."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_frequencies, state_numbers
from scipy import sparse

from skcrbm import BernoulliRBMTransformer, ClassificationRBM
from skcrbm._kernels.products import to_dense
from skcrbm._kernels.random import Generator
from skcrbm._rbm.dropout import InputDropout
from skcrbm._rbm.scaling import Scaling
from skcrbm._solvers.averaging import RunningAverage


@pytest.mark.usefixtures("each_kernel_path")
def test_dropout_is_independent_unbiased_and_spares_zeros():
    scaling = Scaling(np.array([1.0, 2.0, 3.0, 4.0]), np.full(4, 2.0))
    inputs = scaling.transform(np.array([[5.0, -2.0, 7.0, 0.0]]), np.float32)
    dropout, noise = InputDropout.at_rate(0.25, scaling, np.float32, None), Generator(0)
    draws = np.vstack([dropout(inputs, noise) for _ in range(5000)])
    assert_array_equal(draws[:, 3], -2)
    kept = draws[:, :3] != 0
    assert_allclose(draws[:, :3], kept * inputs[:, :3] / 0.75, rtol=1e-6)
    n_kept = np.array([bin(state).count("1") for state in range(8)])
    assert_frequencies(state_numbers(kept), 0.75**n_kept * 0.25 ** (3 - n_kept))


@pytest.mark.usefixtures("each_kernel_path")
def test_sparse_rows_get_the_dense_mask_and_gain_no_entry(mixed):
    X = mixed[0]
    scaling = Scaling(X.mean(axis=0), X.std(axis=0))
    dropout = InputDropout.at_rate(0.4, scaling, np.float64, None)
    dense = dropout(scaling.transform(X, np.float64), Generator(0))
    rows = dropout(scaling.transform(sparse.csr_array(X), np.float64), Generator(0))
    assert rows.values.nnz == np.count_nonzero(X)
    assert_allclose(to_dense(rows), dense, atol=1e-12)


@pytest.mark.parametrize("target", [0.05, 0.3])
@pytest.mark.parametrize(
    "rbm", [BernoulliRBMTransformer(32), ClassificationRBM(32, alpha=0.1)]
)
def test_every_unit_meets_the_sparsity_target(digits, rbm, target):
    X, y = digits[0][:600] > 8, digits[1][:600]
    rbm.set_params(sparsity_target=target, random_state=0).fit(X, y)
    assert_allclose(rbm.transform(X).mean(axis=0), target, atol=0.045)


def test_the_running_average_weighs_steps_by_their_fifth_powers():
    vectors, steps = np.random.default_rng(0).normal(size=(4, 3)), [1, 8, 16, 19]
    average = RunningAverage(np.full(3, 99.0), 0)
    for vector, step in zip(vectors, steps, strict=True):
        average.update(vector, step)
    weights = np.diff(np.r_[0, steps] ** 5)
    assert_allclose(average.vector, np.average(vectors, axis=0, weights=weights))


def test_averaging_leaves_the_path_alone_and_returns_its_average(mixed):
    rbm = ClassificationRBM(4, alpha=0.5, dtype="float64", random_state=0)
    path = [
        rbm.set_params(max_iter=n, average=False).fit(*mixed).label_components_
        for n in (1, 2, 3)
    ]
    expected = np.average(path, axis=0, weights=np.diff(np.arange(4) ** 5))
    assert_allclose(
        rbm.set_params(average=True).fit(*mixed).label_components_, expected
    )


def test_the_linear_schedule_falls_over_the_second_half(mixed):
    # Steps this small all see the same gradient, so that their lengths add up.
    rbm = ClassificationRBM.textbook(4, alpha=0, learning_rate=1e-7, momentum=0)
    rbm.set_params(random_state=0)
    start, constant, linear = (
        rbm.set_params(max_iter=n, learning_rate_schedule=kind).fit(*mixed).components_
        for n, kind in [(0, "constant"), (8, "constant"), (8, "linear")]
    )
    expected = (5 + 0.75 + 0.5 + 0.25) / 8 * (constant - start)
    assert_allclose(linear - start, expected, rtol=1e-2)
    with pytest.raises(ValueError, match="learning_rate_schedule"):
        rbm.partial_fit(*mixed)
