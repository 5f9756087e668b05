"""The unsupervised RBM with one Gaussian layer."""

from typing import Any

from .base_transformer import BaseRBMTransformer


class GaussianRBMTransformer(BaseRBMTransformer):
    """DOC"""

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        gaussian: str = "visible",
        learn_variance: bool | str = "auto",
        min_variance: float = 0.01,
        sampler: str = "cd",
        n_gibbs_steps: int = 1,
        solver: str = "adam",
        learning_rate: float | str = "auto",
        learning_rate_schedule: str = "auto",
        average: bool | str = "auto",
        momentum: float = 0.9,
        weight_decay: float | str = "auto",
        sparsity_target: float | None = None,
        sparsity_strength: float = 10.0,
        batch_size: int | str = "auto",
        max_iter: int | str = "auto",
        shuffle: bool = True,
        centering: bool = True,
        init: str = "normal",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 0.0,
        warm_start: bool = False,
        dtype: Any = "float32",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.gaussian = gaussian
        self.learn_variance = learn_variance
        self.min_variance = min_variance
        self.sampler = sampler
        self.n_gibbs_steps = n_gibbs_steps
        self.solver = solver
        self.learning_rate = learning_rate
        self.learning_rate_schedule = learning_rate_schedule
        self.average = average
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.sparsity_target = sparsity_target
        self.sparsity_strength = sparsity_strength
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.centering = centering
        self.init = init
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.dtype = dtype
        self.verbose = verbose
        self.random_state = random_state
