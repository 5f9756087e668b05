"""To and from scikit-learn's own models."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from .._devices import to_host
from .._kernels.noise import Noise
from .._models.parameters import RBMParameters
from .._training.column_coding import choose_coding
from .._training.columns import ColumnStatistics
from .._training.rbm_records import Checkpoint
from .auto import DataShape
from .parameter_checks import draw_seeds
from .rbm_settings import rbm_settings

# What BernoulliRBM always does.
_SCIKIT_LEARNS_TRAINING = {
    "sampler": "pcd",
    "solver": "sgd",
    "momentum": 0.0,
    "shuffle": False,
    "centering": False,
    "init": "small",
}


def as_mlp_classifier(network: Any) -> Any:
    from sklearn.neural_network import MLPClassifier  # It is slow to import.

    check_is_fitted(network)
    coefs, intercepts = map(list, to_host((network.coefs_, network.intercepts_)))
    classes = network.classes_.copy()
    if len(classes) == 2:
        coefs[-1], intercepts[-1] = np.diff(coefs[-1]), np.diff(intercepts[-1])
    sizes = tuple(len(bias) for bias in intercepts[:-1])
    mlp = MLPClassifier(sizes, activation="logistic", random_state=0)
    # The public way to its private state is a step, whose weights are then replaced.
    mlp.partial_fit(np.zeros((1, network.n_features_in_)), classes[:1], classes=classes)
    for theirs, ours in zip(
        mlp.coefs_ + mlp.intercepts_, coefs + intercepts, strict=True
    ):
        theirs[:] = ours
    mlp.n_iter_, mlp.loss_curve_ = network.n_iter_, list(network.loss_curve_)
    mlp.loss_ = mlp.loss_curve_[-1] if mlp.loss_curve_ else np.nan
    mlp.best_loss_, mlp.t_ = min(mlp.loss_curve_, default=np.inf), 0
    _copy_columns(network, mlp)
    return mlp


def take_over_bernoulli_rbm(kind: type[Any], source: Any) -> Any:
    from sklearn.neural_network import BernoulliRBM

    if not isinstance(source, BernoulliRBM):
        raise TypeError(f"rbm must be scikit-learn's BernoulliRBM, got {source!r}.")
    check_is_fitted(source)
    n_hidden, n_visible = source.components_.shape
    rbm = kind(
        n_hidden,
        learning_rate=source.learning_rate,
        batch_size=source.batch_size,
        max_iter=source.n_iter,
        dtype=source.components_.dtype.name,
        verbose=source.verbose,
        random_state=source.random_state,
        **_SCIKIT_LEARNS_TRAINING,
    )
    _copy_columns(source, rbm)
    rbm._seeds = draw_seeds(rbm.random_state, 2)
    rbm._store(_checkpoint_of(source, rbm._seeds[1]))
    rbm._store_choices(rbm_settings(rbm, DataShape(1, n_visible, 0), 1))
    rbm._store_curves(rbm._monitor())
    return rbm


def _checkpoint_of(source: Any, seed: int) -> Checkpoint:
    """It keeps no statistics of its rows, so its chains stand in for their mean."""
    n_hidden, n_visible = source.components_.shape
    folded = RBMParameters(n_visible, n_hidden, 0, np.float64)
    folded.weights[:] = source.components_.T
    folded.hidden_bias[:] = source.intercept_hidden_
    folded.visible_bias[:] = source.intercept_visible_
    if not np.isfinite(folded.vector).all():
        raise ValueError("rbm has weights that are not finite: its training diverged.")
    mean = expit(source.h_samples_ @ folded.weights.T + folded.visible_bias).mean(0)
    statistics = ColumnStatistics(
        n_rows=0,
        total_weight=0.0,
        n_holes=0,
        observed=np.ones(n_visible),
        mean=mean,
        variance=mean * (1 - mean),
        minimum=np.zeros(n_visible),
        maximum=np.ones(n_visible),
    )
    return Checkpoint(
        folded,
        choose_coding(statistics, "bernoulli", centering=False, standardise=False),
        statistics,
        n_unlabelled=0,
        generative=True,
        moments=np.zeros((0, 0), source.components_.dtype),
        n_steps=0,
        lead=None,
        chains={},
        noise_state=Noise(seed).state,
    )


def _copy_columns(source: Any, target: Any) -> None:
    target.n_features_in_ = source.n_features_in_
    if hasattr(source, "feature_names_in_"):
        target.feature_names_in_ = source.feature_names_in_.copy()
