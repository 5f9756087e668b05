"""The settings of the textbook models, in which nothing is left to "auto"."""

from typing import Any

# No table has more rows than this, so a batch is all of them.
_FULL_BATCH = 10**9

_PLAIN_SGD: dict[str, Any] = {
    "solver": "sgd",
    "learning_rate_schedule": "constant",
    "average": False,
    "weight_decay": 0.0,
    "shuffle": False,
    "centering": False,
    "early_stopping": False,
    "n_iter_no_change": 10,
    "dtype": "float64",
}
#: scikit-learn's ``BernoulliRBM``, with its defaults.
BERNOULLI_RBM: dict[str, Any] = _PLAIN_SGD | {
    "sampler": "pcd",
    "learning_rate": 0.1,
    "momentum": 0.0,
    "batch_size": 10,
    "max_iter": 10,
    "init": "small",
}
#: Hinton (2010): unit variances, and a rate a hundredth of that for binary units.
GAUSSIAN_RBM: dict[str, Any] = BERNOULLI_RBM | {
    "sampler": "cd",
    "learning_rate": 0.001,
    "momentum": 0.9,
    "learn_variance": False,
}
#: Erhard (2017), chapter 5.
CLASSIFICATION_RBM: dict[str, Any] = _PLAIN_SGD | {
    "alpha": 0.5,
    "visible_units": "bernoulli",
    "learn_variance": False,
    "n_bins": None,
    "time_column": None,
    "learning_rate": 0.01,
    "momentum": 0.9,
    "batch_size": _FULL_BATCH,
    "max_iter": 1000,
    "init": "uniform",
    "group_lasso": 0.0,
    "input_dropout": 0.0,
    "linear_score": False,
    "calibrate": False,
}
#: Likewise. Its template is the textbook classification RBM.
NETWORK: dict[str, Any] = {
    "refit_output": False,
    "max_iter": 1000,
    "weight_decay": 0.0,
    "group_lasso": 0.0,
    "shrink": 1.0,
    "linear_score": False,
    "calibrate": False,
    "early_stopping": True,
    "time_column": None,
}
