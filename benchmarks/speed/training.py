"""Timings in one process. Each is that of a whole public call, checks included."""

import copy
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.preprocessing import minmax_scale, scale

from skcrbm import BernoulliRBMTransformer, ClassificationRBM, PretrainedMLPClassifier

from ..data import Split, load_split, load_table
from .rivals import (
    LearnergyRBM,
    TorchClassificationRBM,
    direct_pseudo_likelihood,
)
from .timing import Result, interleave, peak_bytes, slow_down, speed_up

EPOCH_ROWS = 19_200
PLAIN_SGD = {
    "solver": "sgd",
    "learning_rate": 0.1,
    "momentum": 0,
    "weight_decay": 0,
    "centering": False,
    "average": False,
    "random_state": 0,
}
DISCRIMINATIVE = {
    "alpha": 0,
    "n_bins": None,
    "linear_score": False,
    "group_lasso": 0,
    "input_dropout": 0,
    "average": False,
    "calibrate": False,
    "learning_rate": 0.003,
    "weight_decay": 0,
    "batch_size": 64,
    "random_state": 0,
}


def _pseudo_likelihood(X: Any) -> Callable[[Any], float]:
    return lambda rbm: float(direct_pseudo_likelihood(rbm, X).mean())


def _error(data: Split) -> Callable[[Any], float]:
    return lambda model: 100 * np.mean(model.predict(data.X_test) != data.y_test)


def _letter(folder: Path | None) -> Split:
    X, y = load_table("letter", folder)
    X = scale(X).astype(np.float32)
    return Split(X[:16000], y[:16000], X[16000:], y[16000:])


def pcd_epoch(folder: Path | None, repeats: int) -> Iterator[Result]:
    data = load_split("mnist", folder).first(EPOCH_ROWS, 500).binarised()
    quality = _pseudo_likelihood(data.X_test)
    for batch, units in (10, 256), (100, 500):
        ours = BernoulliRBMTransformer(
            units, sampler="pcd", batch_size=batch, max_iter=1, **PLAIN_SGD
        )
        theirs = BernoulliRBM(units, batch_size=batch, n_iter=1, random_state=0)
        times = interleave(
            repeats, partial(ours.fit, data.X), partial(theirs.fit, data.X)
        )
        work = f"PCD epoch, batch {batch}, {units} units: BernoulliRBM"
        yield speed_up(work, *times, "PLL", quality)


def cd_epoch(folder: Path | None, repeats: int) -> Iterator[Result]:
    data = load_split("mnist", folder).first(EPOCH_ROWS, 500).binarised()
    ours = BernoulliRBMTransformer(
        128, sampler="cd", batch_size=128, max_iter=1, **PLAIN_SGD
    )
    theirs = LearnergyRBM(128, learning_rate=0.1, batch_size=128)
    times = interleave(repeats, partial(ours.fit, data.X), partial(theirs.fit, data.X))
    work = "CD-1 epoch, batch 128, 128 units: learnergy"
    yield speed_up(work, *times, "PLL", _pseudo_likelihood(data.X_test))


def time_to_quality(folder: Path | None, repeats: int) -> Iterator[Result]:
    data = load_split("mnist", folder).first(10_000, 1000).binarised()
    quality = _pseudo_likelihood(data.X_test)
    theirs = BernoulliRBM(random_state=0)
    goal = quality(theirs.fit(data.X))
    ours = BernoulliRBMTransformer(256, max_iter=1, random_state=0)
    while quality(ours.fit(data.X)) < goal:
        if ours.max_iter == 20:
            raise RuntimeError(f"20 epochs do not reach BernoulliRBM's PLL of {goal}.")
        ours.max_iter += 1
    times = interleave(
        min(repeats, 2), partial(ours.fit, data.X), partial(theirs.fit, data.X)
    )
    yield speed_up("Time to the PLL of BernoulliRBM()", *times, "PLL", quality)


def discriminative_epoch(folder: Path | None, repeats: int) -> Iterator[Result]:
    mnist = load_split("mnist", folder).first(EPOCH_ROWS)
    for data, units in (mnist, 500), (_letter(folder), 256):
        n_inputs, n_classes = data.X.shape[1], data.y.max() + 1
        ours = ClassificationRBM(units, max_iter=1, **DISCRIMINATIVE)
        theirs = TorchClassificationRBM(units, ours.learning_rate, 64, n_epochs=1)
        times = interleave(
            repeats,
            partial(ours.fit, data.X, data.y),
            partial(theirs.fit, data.X, data.y),
        )
        work = f"Discriminative epoch, {n_inputs}-{units}-{n_classes}: PyTorch"
        yield speed_up(work, *times, "error %", _error(data))


def wine(folder: Path | None, repeats: int) -> Iterator[Result]:
    X, y = load_table("wine", folder)
    X = minmax_scale(X).astype(np.float32)
    ours = ClassificationRBM.textbook(
        learning_rate=0.1, momentum=0, init="normal", dtype="float32", random_state=0
    )
    theirs = BernoulliRBM(10, batch_size=len(X), n_iter=1000, random_state=0)
    times = interleave(repeats, partial(ours.fit, X, y), partial(theirs.fit, X))

    def reconstruction_error(rbm: Any) -> float:
        field = rbm.transform(X) @ rbm.components_ + rbm.intercept_visible_
        return 100 * float(np.sqrt(np.mean((1 / (1 + np.exp(-field)) - X) ** 2)))

    work = "Wine, hybrid, 1,000 epochs: BernoulliRBM"
    yield speed_up(work, *times, "reconstruction RMSE %", reconstruction_error)


def _gradient_calls(model: Any, where: str, data: Split) -> Callable[[], Any]:
    """Fit, and keep the very function that the model handed to L-BFGS."""
    with mock.patch(where, wraps=minimize) as spy, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(data.X, data.y)
    (function, start), extra = spy.call_args.args, spy.call_args.kwargs.get("args", ())
    # MLPClassifier's function writes to the model.
    fitted = copy.deepcopy(model)

    def ten_gradients() -> Any:
        for _ in range(10):
            function(start, *extra)
        return fitted

    return ten_gradients


def fine_tuning_gradient(folder: Path | None, repeats: int) -> Iterator[Result]:
    mnist = load_split("mnist", folder).first(10_000)
    for data in mnist, _letter(folder):
        # With L-BFGS, MLPClassifier computes in float64 whatever it is given.
        data = Split(data.X.astype(float), data.y, data.X_test, data.y_test)
        theirs = MLPClassifier(
            100, activation="logistic", solver="lbfgs", max_iter=30, random_state=0
        )
        runs = [_gradient_calls(theirs, "scipy.optimize.minimize", data)]
        for dtype in "float64", "float32":
            ours = PretrainedMLPClassifier(
                100,
                rbm=ClassificationRBM(dtype=dtype),
                n_bins=None,
                pretraining=None,
                solver="lbfgs",
                max_iter=30,
                weight_decay=theirs.alpha / len(data.y),
                group_lasso=0,
                shrink=1,
                linear_score=False,
                random_state=0,
            )
            runs.append(_gradient_calls(ours, "skcrbm._solvers.lbfgs.minimize", data))
        rival, double, single = interleave(repeats, *runs)
        work = f"10 gradients, {data.X.shape[1]}-100-{data.y.max() + 1}: MLPClassifier"
        yield speed_up(work, double, rival, "error %", _error(data))
        work = "The same, ours in its default float32"
        yield speed_up(work, single, rival, "error %", _error(data))


def sparse_input(folder: Path | None, repeats: int) -> Iterator[Result]:
    data = load_split("newsgroups", folder)
    model, dense = ClassificationRBM(max_iter=1, random_state=0), data.X.toarray()

    def with_dense_products() -> Any:
        with mock.patch("skcrbm._training.products.SPARSE_SHARE", 0):
            return clone(model).fit(dense, data.y)

    ours, *others = interleave(
        repeats,
        partial(model.fit, data.X, data.y),
        partial(clone(model).fit, dense, data.y),
        with_dense_products,
    )
    for name, other in zip(["dense input", "dense products"], others, strict=True):
        yield speed_up(
            f"20 Newsgroups epoch, defaults: {name}",
            ours,
            other,
            "error %",
            _error(data),
        )


def score_samples(folder: Path | None, repeats: int) -> Iterator[Result]:
    data = load_split("mnist", folder).first(10_000, 1000).binarised()
    rbm = BernoulliRBMTransformer(256, max_iter=2, random_state=0).fit(data.X)
    times = interleave(
        repeats,
        partial(rbm.score_samples, data.X_test),
        partial(direct_pseudo_likelihood, rbm, data.X_test),
    )
    yield speed_up("score_samples: direct softplus", *times, "PLL", np.mean)


def ten_times_the_rows(folder: Path | None, repeats: int) -> Iterator[Result]:
    data = load_split("mnist", folder)
    model = ClassificationRBM(128, alpha=0.1, batch_size=64, max_iter=1, random_state=0)

    def fit_and_predict(n_rows: int) -> Any:
        return model.fit(data.X[:n_rows], data.y[:n_rows]).predict(data.X[:n_rows])

    runs = [partial(fit_and_predict, n_rows) for n_rows in (60_000, 6000)]
    yield slow_down("Ten times the rows: time", *interleave(repeats, *runs))
    peaks = list(map(peak_bytes, runs))
    # A float32 copy would be 3,136 bytes.
    growth = (peaks[0] - peaks[1]) / 54_000
    detail = f"peak {peaks[0] / 1e6:.1f} MB against {peaks[1] / 1e6:.1f} MB"
    yield Result("The same: memory for each added row", growth, "B", detail)
