"""The unsupervised deep belief network."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._checks import layer_seeds
from .._constructors import ESTIMATOR
from .._inference.by_row import hidden_means, inputs_above
from .._network.stacking import fit_stack
from .._rows.matrices import output_dtype
from .._runtime.tasks import Task
from .._typing import Array, ColumnList, Seed, TableLike
from .arguments import Training
from .attributes import read_model
from .base import BaseModel, fitted_method
from .base_transformer import BaseRBMTransformer
from .inner_rbms import sample_stack
from .templates import (
    fitted_layers,
    layer_plan,
    layer_rbms,
    layer_sizes,
    plain_template,
)


@dataclass(**ESTIMATOR)
class DeepBeliefTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseModel
):
    """A stack of RBMs, each trained on the mean activations of the one below.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or None, default=None
        The units of each layer, bottom first. None gives two layers, or one for each
        RBM that ``rbm`` lists, with their own ``n_components``.
    rbm : estimator, list of estimators or None, default=None
        A ``BernoulliRBMTransformer`` or ``GaussianRBMTransformer`` to clone for each
        layer. Its Gaussian visible units go to the bottom layer alone, and Gaussian
        hidden ones to the top. None is binary throughout if X lies in [0, 1], and else
        has ``gaussian="auto"`` at the bottom. A list has one RBM for each layer, of
        which the lowest may be fitted ones in a ``FrozenEstimator``.
    categorical_features, n_bins
        As in ``ClassificationRBM``. "auto" leaves the choice to the template, and any
        other value wins over it. Without a template, numbers are not binned.
    verbose : int, default=0
        Whether to show the losses and the time left: as a bar, or as lines in a log.
    random_state : int, RandomState instance or None, default=None
        Seeds every layer, in place of the template's own.

    Attributes
    ----------
    rbms_ : list of estimators
        The fitted RBMs, bottom first.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skcrbm import DeepBeliefTransformer
    >>> X = load_digits().data
    >>> stack = DeepBeliefTransformer((32, 8), random_state=0).fit(X)
    >>> codes = stack.transform(X)
    >>> codes.shape, stack.inverse_transform(codes).shape
    ((1797, 8), (1797, 64))
    """

    _default_n_bins = None
    _default_template = staticmethod(plain_template)

    hidden_layer_sizes: int | Sequence[int] | None = None
    _: KW_ONLY
    rbm: Any = None
    categorical_features: ColumnList = "auto"
    n_bins: int | str | None = "auto"
    verbose: int = 0
    random_state: Seed = None

    def _train(self, training: Training, task: Task) -> None:
        sizes = layer_sizes(self, default_depth=2)
        rows = training.rows
        kinds = [BaseRBMTransformer] * len(sizes)
        seeds = layer_seeds(self.random_state, len(sizes))
        reason = "In an unsupervised stack"
        rbms = layer_rbms(self, sizes, kinds, seeds, rows.statistics, reason)
        layers = [layer_plan(rbm, self) for rbm in rbms]
        results = fit_stack(layers, rows, task)
        self.rbms_ = fitted_layers(layers, results, self, training.arguments.X)

    @fitted_method
    def transform(self, X: TableLike) -> Array:
        """Pass each layer's mean activations up to the next.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to transform.

        Returns
        -------
        ndarray of shape (n_samples, n_top_units)
            The mean activations of the top layer.
        """
        X = self._read(X)
        for rbm in self.rbms_[:-1]:
            X = inputs_above(read_model(rbm), X, output_dtype(X))
        return hidden_means(read_model(self.rbms_[-1]), X)

    @fitted_method
    def inverse_transform(self, X: TableLike) -> Array:
        """Pass each layer's expected input down to the one below.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_top_units)
            States or activations of the top layer, as from ``transform``.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Rows in the units of the training rows.
        """
        rows: Any = X
        for rbm in reversed(self.rbms_):
            rows = rbm.inverse_transform(rows)
        return rows

    @fitted_method
    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int = 1000,
        n_temperatures: int = 1,
        means: bool = False,
        random_state: Seed = None,
    ) -> Array:
        """Draw from the top RBM, and then down through the others.

        Parameters
        ----------
        n_samples, n_steps, n_temperatures, means, random_state
            As in ``BernoulliRBMTransformer.sample``.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The rows, in the units of the training rows.
        """
        chain = {"n_steps": n_steps, "n_temperatures": n_temperatures, "means": means}
        return sample_stack(self.rbms_, n_samples, None, random_state, **chain)

    @property
    def _n_features_out(self) -> int:
        return self.rbms_[-1].n_components_
