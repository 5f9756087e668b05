"""The training options that every RBM shares."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import binary_states, free_energy
from scipy import sparse
from scipy.special import log_softmax, logit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from skcrbm import BernoulliRBMTransformer, ClassificationRBM
from skcrbm._rows import matrices
from skcrbm._rows import rows as rows_module
from skcrbm._rows.rows import Rows
from skcrbm._tuning.splits import hold_out


@pytest.fixture(params=[BernoulliRBMTransformer, ClassificationRBM])
def rbm(request):
    rbm = request.param(8, n_bins=None, batch_size=16, max_iter=3, random_state=0)
    if request.param is ClassificationRBM:
        rbm.set_params(group_lasso=0, linear_score=False)
    return rbm


def feed(rbm, X, y, **options):
    if isinstance(rbm, ClassificationRBM):
        options.setdefault("classes", [0, 1, 2])
    return rbm.partial_fit(X, y, **options)


def assert_same_model(first, second, rtol=1e-6):
    for name, value in vars(first).items():
        if name.startswith(("components_", "label_components_", "intercept_")):
            assert_allclose(getattr(second, name), value, rtol=rtol, atol=rtol / 100)


def validation_loss(rbm, X, y, weights=None):
    if isinstance(rbm, ClassificationRBM):
        return log_loss(y, rbm.predict_proba(X), sample_weight=weights)
    return -rbm.score(X, sample_weight=weights)


@pytest.mark.parametrize("sampler", ["cd", "pcd"])
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 1, "max_iter": 10, "learning_rate": 0.01},
        {"batch_size": 20, "max_iter": 60, "learning_rate": 0.02, "n_gibbs_steps": 3},
        # With momentum the weights outrun chains that take one step between modes.
        {
            "batch_size": 10**9,
            "learning_rate": 0.05,
            "solver": "sgd",
            "max_iter": 200,
            "n_gibbs_steps": 30,
        },
        {"batch_size": 20, "max_iter": 80, "learning_rate": 0.02, "centering": False},
    ],
)
def test_training_raises_the_exact_likelihood(sampler, options):
    rng = np.random.default_rng(0)
    patterns = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
    X = patterns[rng.integers(2, size=200)] ^ (rng.random((200, 6)) < 0.1)
    rbm = BernoulliRBMTransformer(4, sampler=sampler, random_state=0, **options).fit(X)
    log_p = log_softmax(-free_energy(rbm, binary_states(6)))
    # Independent columns would give -4.16, and the source itself gives -2.63.
    assert log_p[X @ 2 ** np.arange(6)[::-1]].mean() > -3.2


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize("sampler", ["cd", "pcd"])
def test_partial_fit_and_warm_start_equal_epochs_of_fit(rbm, mixed, sampler, solver):
    X, y = mixed
    weights = 1 + np.arange(len(y)) % 4
    rbm.set_params(sampler=sampler, solver=solver)
    whole = clone(rbm).fit(X, y, weights)
    stream, warm = clone(rbm), clone(rbm).set_params(warm_start=True, max_iter=1)
    for _ in range(3):
        stream = pickle.loads(pickle.dumps(feed(stream, X, y, sample_weight=weights)))
        warm.fit(X, y, weights)
    for resumed in (stream, warm):
        assert_same_model(whole, resumed)
        assert resumed.n_iter_ == 3
        assert_allclose(resumed.loss_curve_, whole.loss_curve_, rtol=1e-5)


def test_fit_without_warm_start_forgets(rbm, mixed, wine):
    assert_same_model(clone(rbm).fit(*mixed), rbm.fit(*wine).fit(*mixed), rtol=0)


def test_warm_start_takes_new_settings_but_no_new_size(rbm, mixed):
    rbm.set_params(warm_start=True).fit(*mixed)
    for sampler in ("cd", "pcd"):
        rbm.set_params(solver="sgd", dtype="float64", sampler=sampler, batch_size=40)
        rbm.fit(*mixed)
    assert rbm.n_iter_ == 9
    with pytest.raises(ValueError, match="n_components"):
        rbm.set_params(n_components=9).fit(*mixed)


@pytest.mark.parametrize("first", ["one row", "near twins", "one class", "zeros"])
@pytest.mark.parametrize("n_bins", [None, "auto"])
def test_a_poor_first_batch_does_not_ruin_the_stream(wine, first, n_bins):
    X, y = wine
    start = {
        "one row": X[:1],
        "near twins": X[0] + [[0], [1e-6]],
        "one class": X[:50],
        "zeros": np.zeros((3, 13)),
    }[first]
    rbm = ClassificationRBM(64, n_bins=n_bins, random_state=0)
    feed(rbm, start, y[: len(start)])
    rng = np.random.default_rng(0)
    for _ in range(80):
        batch = rng.choice(np.arange(0, len(y), 2), 20)
        rbm.partial_fit(X[batch], y[batch])
    assert rbm.score(X[1::2], y[1::2]) > 0.93
    assert (rbm.visible_units_ == "gaussian").sum() == (0 if n_bins else 12)


def test_visible_biases_follow_the_streams_means():
    X = (np.random.default_rng(0).random((500, 3)) < [0.1, 0.5, 0.8]).astype(float)
    rbm = BernoulliRBMTransformer(1, learning_rate=1e-9, random_state=0)
    rbm.partial_fit(X[:1]).partial_fit(X[1:])
    field = rbm.intercept_visible_ + rbm.components_[0] / 2
    assert_allclose(field, logit(X.mean(axis=0)), atol=1e-4)


def test_weights_count_between_calls_to_partial_fit():
    rbm = ClassificationRBM(2, solver="sgd", learning_rate=0.01, random_state=0)
    for _ in range(200):
        rbm.partial_fit([[0.0]], [0], classes=[0, 1], sample_weight=[1])
        rbm.partial_fit([[0.0]], [1], sample_weight=[4])
    assert_allclose(rbm.predict_proba([[0.0]]), [[0.2, 0.8]], atol=0.03)


def test_a_short_last_batch_does_not_bias_the_model():
    X = (np.random.default_rng(0).random((101, 50)) < 0.5).astype(float)
    rbm = BernoulliRBMTransformer(
        5, solver="sgd", learning_rate=0.1, momentum=0, batch_size=50, random_state=0
    )
    assert abs(rbm.set_params(max_iter=10).fit(X).intercept_visible_.mean()) < 0.1


def test_rows_of_zero_weight_count_nowhere(rbm, mixed):
    X, y = mixed
    padded = np.vstack([np.full((7, 6), -1e3), X]), np.r_[y[:7], y]
    weighted = clone(rbm).fit(*padded, np.r_[np.zeros(7), np.full(len(y), 8)])
    assert_same_model(rbm.fit(X, y), weighted)


def test_full_batch_weights_equal_repeated_rows(mixed):
    X, y = mixed
    counts = np.arange(len(y)) % 4
    rbm = ClassificationRBM(
        8, alpha=0, batch_size=1000, max_iter=20, dtype="float64", random_state=0
    )
    rbm.set_params(weight_decay=0.01, n_bins=None)  # "auto" would count the rows.
    # Dropout and the folds would treat each copy of a row on its own.
    rbm.set_params(input_dropout=0, linear_score=False, calibrate=False)
    repeated = clone(rbm).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_model(rbm.fit(X, y, counts), repeated)


def test_class_weights_are_sample_weights(wine):
    X, y = wine
    rbm = ClassificationRBM(8, max_iter=3, random_state=0)
    own = 1.0 + (y == 1)
    for class_weight, weights in [
        ({0: 3}, own * np.where(y == 0, 3, 1)),
        ("balanced", 1 / np.bincount(y)[y]),
    ]:
        by_class = clone(rbm).set_params(class_weight=class_weight).fit(X, y, own)
        assert_same_model(by_class, clone(rbm).fit(X, y, weights), rtol=1e-4)


@pytest.mark.parametrize("sampler", ["cd", "pcd"])
def test_sparse_input_gives_the_dense_model(rbm, mixed, sampler):
    X, y = mixed
    rbm.set_params(sampler=sampler, dtype="float64")
    assert_same_model(clone(rbm).fit(X, y), rbm.fit(sparse.coo_matrix(X), y))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_reading_in_blocks_changes_nothing(rbm, mixed, monkeypatch, container):
    X, y = container(mixed[0]), mixed[1]
    kept = clone(rbm.set_params(dtype="float64")).fit(X, y)
    monkeypatch.setattr(rows_module, "COPIED_VALUES", 50)
    monkeypatch.setattr(matrices, "_CHUNK_VALUES", 400)
    assert_same_model(kept, rbm.fit(X, y))


def test_shuffling_decides_whether_order_is_random(mixed):
    X, y = mixed
    rbm = ClassificationRBM(8, alpha=0, batch_size=30, max_iter=2, random_state=0)
    rbm.set_params(input_dropout=0, linear_score=False)
    within_batches = np.arange(90).reshape(3, 30)[:, ::-1].ravel()
    for shuffle in (False, True):
        first = rbm.set_params(shuffle=shuffle, dtype="float64").fit(X, y).components_
        second = rbm.fit(X[within_batches], y[within_batches]).components_
        assert np.allclose(first, second) != shuffle


def test_weight_decay_shrinks_the_weights(rbm, mixed):
    rbm.set_params(max_iter=40)
    free, decayed = (
        np.linalg.norm(rbm.set_params(weight_decay=decay).fit(*mixed).components_)
        for decay in (0, 1)
    )
    assert decayed < free / 2


def test_uniform_start_of_the_thesis(mixed):
    rbm = ClassificationRBM(
        20, n_bins=None, init="uniform", centering=False, max_iter=0
    )
    rbm.fit(mixed[0][:, :4], mixed[1])
    for values in (rbm.components_, rbm.label_components_, rbm.intercept_hidden_):
        assert 0 <= values.min() < 0.05 < values.max() <= 0.1


def test_early_stopping_returns_the_best_epoch(rbm, mixed):
    X, y = mixed
    weights = np.linspace(1, 3, 60)
    rbm.set_params(max_iter=500, learning_rate=0.03, n_iter_no_change=4)
    if isinstance(rbm, ClassificationRBM):
        rbm.set_params(calibrate=False)
    rbm.fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:], sample_weight_val=weights)
    curve = rbm.validation_loss_curve_
    assert len(curve) == len(rbm.loss_curve_) == rbm.n_iter_ == rbm.best_iteration_ + 4
    assert rbm.best_validation_loss_ == min(curve) == curve[rbm.best_iteration_ - 1]
    assert_allclose(
        validation_loss(rbm, X[30:], y[30:], weights), min(curve), rtol=1e-5
    )
    shorter = clone(rbm).set_params(max_iter=rbm.best_iteration_).fit(X[:30], y[:30])
    assert_same_model(rbm, shorter, rtol=0)
    assert shorter.validation_loss_curve_ is None


def test_tol_sets_what_counts_as_progress(rbm, mixed):
    rbm.set_params(early_stopping=True, max_iter=50, n_iter_no_change=2, tol=100)
    assert rbm.fit(*mixed).n_iter_ == 3


def test_warm_start_holds_out_the_same_rows_and_never_gets_worse(rbm, mixed):
    rbm.set_params(early_stopping=True, warm_start=True, random_state=None).fit(*mixed)
    mean, best = rbm.feature_mean_, rbm.best_validation_loss_
    rbm.set_params(learning_rate=10).fit(*mixed)
    assert_array_equal(rbm.feature_mean_, mean)
    assert rbm.best_validation_loss_ <= best * (1 + 1e-6)


def test_hold_out_is_stratified_and_spares_single_rows():
    labels = np.repeat([0, 1, 2, 3], [60, 30, 9, 1])
    rows = Rows.with_positive_weight(np.zeros((100, 1)), labels, np.ones(100))
    training, validation = hold_out(rows, 0.1, seed=0)
    assert np.bincount(validation.labels).tolist() == [6, 3, 1]
    assert sorted([*training.index, *validation.index]) == list(range(100))
    assert hold_out(rows, 0.99, seed=0)[0].labels.tolist() == [0, 1, 2, 3]


def test_training_curve_estimates_the_validation_measure(rbm, digits):
    X, y = digits[0] > 8, digits[1]
    if isinstance(rbm, ClassificationRBM):
        rbm.set_params(input_dropout=0, linear_score=False)
    rbm.set_params(n_components=32, max_iter=25, batch_size=64, average=False)
    rbm.set_params(learning_rate=0.003).fit(X, y)
    assert rbm.loss_curve_[-1] < 0.9 * rbm.loss_curve_[0]
    assert_allclose(rbm.loss_curve_[-1], validation_loss(rbm, X, y), rtol=0.15)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_divergence_is_an_error_that_leaves_no_trace(rbm, wine, solver, dtype):
    rbm.set_params(solver=solver, dtype=dtype, learning_rate=1e30)
    with pytest.raises(ValueError, match="learning_rate"):
        rbm.fit(*wine)
    with pytest.raises(NotFittedError):
        rbm.transform(wine[0])

    rbm.set_params(learning_rate=0.01).fit(*wine)
    before = pickle.dumps(rbm)
    with pytest.raises(ValueError, match="learning_rate"):
        feed(rbm.set_params(learning_rate=1e30), *wine)
    assert pickle.dumps(rbm.set_params(learning_rate=0.01)) == before
