"""The ways to a step that shape and density choose, against the plain way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from skcrbm import BernoulliRBMTransformer, ClassificationRBM
from skcrbm import _kernels as kernels
from skcrbm._kernels import selection
from skcrbm._training import products

SHORT = {"max_iter": 2, "batch_size": 10, "dtype": "float64", "random_state": 0}
needs_numba = pytest.mark.skipif(not selection.compiled(), reason="needs Numba")


@pytest.fixture(scope="module")
def pixels():
    rng, y = np.random.default_rng(0), np.arange(204) % 3
    return 1.0 * (
        rng.random((204, 130)) < 0.05 + 0.2 * (np.arange(130) % 3 == y[:, None])
    ), y


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a: calls.append(a) or original(*a))
    return calls


@needs_numba
@pytest.mark.parametrize(
    "model",
    [
        ClassificationRBM(70, alpha=0, **SHORT),
        ClassificationRBM(70, alpha=0, solver="sgd", **SHORT),
        ClassificationRBM(70, alpha=0.1, **SHORT),
        ClassificationRBM(70, alpha=0.1, sampler="pcd", n_gibbs_steps=2, **SHORT),
        ClassificationRBM(
            70, alpha=0.1, visible_units="gaussian", unlabeled=2, **SHORT
        ),
        BernoulliRBMTransformer(70, momentum=0, solver="sgd", **SHORT),
        BernoulliRBMTransformer(70, sampler="pcd", **SHORT),
    ],
)
def test_mostly_zero_rows_train_as_their_dense_products_would(
    model, pixels, monkeypatch
):
    calls = spy(monkeypatch, kernels, "compressed")
    found = clone(model).fit(*pixels).components_
    assert calls
    calls.clear()
    monkeypatch.setattr(products, "SPARSE_SHARE", 0)
    assert_allclose(found, clone(model).fit(*pixels).components_, atol=1e-8)
    assert not calls


@pytest.fixture(scope="module")
def words():
    """Twelve to a row; a third of them come from the words of its class."""
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    columns = rng.integers(3000, size=(900, 12))
    columns[:, :4] = 3 * rng.integers(40, size=(900, 4)) + y[:, None]
    parts = np.ones(columns.size), columns.ravel(), 12 * np.arange(901)
    return (sparse.csr_array(parts, shape=(900, 3000)) > 0).astype(float), y


@pytest.mark.usefixtures("each_kernel_path")
def test_wide_sparse_rows_move_their_own_weights_and_learn_as_well(words, monkeypatch):
    (X, y), calls = words, spy(monkeypatch, kernels, "lazy_adam_step")
    model = ClassificationRBM(
        16, max_iter=12, batch_size=32, group_lasso=0, random_state=0
    )
    lazy = clone(model).fit(X[:600], y[:600])
    # Each epoch ends by settling all columns. Compiled steps make no call of their own.
    n_moved = [len(call[5]) for call in calls]
    assert sum(n > 32 * 12 for n in n_moved) == 12
    assert len(n_moved) == 12 * (1 if selection.compiled() else 20)
    assert_allclose(
        clone(model).fit(X[:600].toarray(), y[:600]).components_,
        lazy.components_,
        atol=0.02,
    )
    unseen = X[:600].sum(axis=0) == 0
    assert abs(lazy.components_[:, unseen]).max() < abs(lazy.components_).mean() / 10
    monkeypatch.setattr(products, "_FEWEST_LAZY_COLUMNS", np.inf)
    full = model.fit(X[:600], y[:600])
    assert lazy.score(X[600:], y[600:]) > max(full.score(X[600:], y[600:]) - 0.02, 0.9)


def test_lazy_steps_continue_from_call_to_call(words):
    model = ClassificationRBM(
        8, max_iter=2, dtype="float64", linear_score=False, random_state=0
    )
    stream = clone(model).partial_fit(*words, classes=[0, 1, 2]).partial_fit(*words)
    assert_allclose(stream.components_, model.fit(*words).components_, atol=1e-8)
