"""The unsupervised deep belief network."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from .._models.rbm import hidden_activation
from .._typing import Array
from .auto import DataShape
from .base import BaseRowEstimator, FloatTransformerMixin
from .base_transformer import BaseRBMTransformer
from .devices import follows_input
from .fitting import fit_inner, fitting
from .input_checks import (
    check_features,
    check_fitted_input,
    check_weights,
    output_dtype,
)
from .parameter_checks import check_verbose, layer_seeds
from .pretraining import stack_settings
from .rbm_sampling import sample_stack
from .templates import TemplateMixin, fitted_rbms, layer_rbms, layer_sizes, unfrozen


class DeepBeliefTransformer(
    ClassNamePrefixFeaturesOutMixin,
    FloatTransformerMixin,
    TemplateMixin,
    BaseRowEstimator,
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

    _example_template = "BernoulliRBMTransformer"

    def __init__(
        self,
        hidden_layer_sizes: Any = None,
        *,
        rbm: Any = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.rbm = rbm
        self.verbose = verbose
        self.random_state = random_state

    @fitting
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> "DeepBeliefTransformer":
        """Train the layers one after another, from the bottom up.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_verbose(self.verbose)
        X = check_features(self, X, reset=True)
        weights = check_weights(sample_weight, X.shape[0], "sample_weight")
        rows, sizes = self._rows(X, y, weights), layer_sizes(self, default_depth=2)
        rbms = layer_rbms(
            self,
            sizes,
            [BaseRBMTransformer] * len(sizes),
            layer_seeds(self.random_state, len(sizes)),
            self._column_statistics(rows),
            "In an unsupervised stack",
        )
        by_layer = stack_settings(rbms, DataShape(len(rows), X.shape[1], 0))
        self._task.begin_fit(len(rbms))
        for depth, (rbm, settings) in enumerate(zip(rbms, by_layer, strict=True)):
            if depth:
                X = unfrozen(rbms[depth - 1])._inputs_above(X, settings.dtype)
            fit_inner(self._task, rbm, X, None, weights)
        self.rbms_ = fitted_rbms(self, rbms)
        return self

    @follows_input
    def transform(self, X: Any) -> Array:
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
        X = check_fitted_input(self, X)
        for rbm in self.rbms_[:-1]:
            X = rbm._inputs_above(X, output_dtype(X))
        return self.rbms_[-1]._evaluate(hidden_activation, X)

    @follows_input
    def inverse_transform(self, X: Any) -> Array:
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
        check_is_fitted(self)
        for rbm in reversed(self.rbms_):
            X = rbm.inverse_transform(X)
        return X

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int = 1000,
        n_temperatures: int = 1,
        means: bool = False,
        random_state: Any = None,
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
        check_is_fitted(self)
        chain = {"n_steps": n_steps, "n_temperatures": n_temperatures}
        return sample_stack(self.rbms_, n_samples, None, means, random_state, **chain)

    @property
    def _n_features_out(self) -> int:
        return self.rbms_[-1]._n_hidden
