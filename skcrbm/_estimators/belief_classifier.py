"""The associative deep belief network."""

from collections.abc import Sequence
from typing import Any

from .._training.rbm_records import RBMSettings
from .._training.rows import Rows
from .base_network import BaseNetworkClassifier
from .base_rbm import BaseRBM
from .base_transformer import BaseRBMTransformer
from .classification_rbm import ClassificationRBM
from .parameter_checks import layer_seeds
from .pretraining import Recipe
from .templates import layer_rbms, layer_sizes


class DeepBeliefClassifier(BaseNetworkClassifier):
    """DOC"""

    _associative = True

    def __init__(
        self,
        hidden_layer_sizes: Any = None,
        *,
        alpha: Any = None,
        rbm: Any = None,
        solver: str = "scg",
        max_iter: int | str = "auto",
        weight_decay: float | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        input_dropout: float | str = "auto",
        hidden_dropout: float | str = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 6,
        tol: float = 0.0,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.alpha = alpha
        self.rbm = rbm
        self.solver = solver
        self.max_iter = max_iter
        self.weight_decay = weight_decay
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.input_dropout = input_dropout
        self.hidden_dropout = hidden_dropout
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state

    def _recipe(self) -> Recipe:
        return Recipe()

    def _layer_rbms(self, rows: Rows, seed: int) -> list[Any]:
        sizes = layer_sizes(self, default_depth=2)
        kinds: list[type[BaseRBM]] = [BaseRBMTransformer] * (len(sizes) - 1)
        seeds = layer_seeds(self.random_state, len(sizes))
        reason = "In this layer of a deep belief network"
        rbms = layer_rbms(self, sizes, [*kinds, ClassificationRBM], seeds, rows, reason)
        self._hand_down(rbms, reason)
        return rbms

    def _polishing(
        self, rbms: Sequence[Any], by_layer: Sequence[RBMSettings]
    ) -> int | None:
        return 0 if len(rbms) == 1 else None
