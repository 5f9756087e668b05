"""Filling in missing values."""

import warnings
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._checks import layer_seeds
from .._constructors import ESTIMATOR
from .._devices import on_device, place, to_host
from .._encoding.column_choice import ColumnChoice
from .._encoding.plain_numbers import PlainNumbers
from .._frames.imputed import (
    array_with_missing,
    filled_in,
    frame_with_missing,
    incomplete_columns,
    is_marker,
    missing_flags,
    rearranged,
    with_missing_for,
)
from .._frames.tables import Table, check_table
from .._inference.by_row import imputed
from .._kernels.random import Generator
from .._rows.inputs import dispatched
from .._rows.matrices import in_memory, output_dtype
from .._runtime.tasks import Observer, Task
from .._typing import Array, ColumnList, Matrix, Scalar, Seed, TableLike, VectorLike
from .._whole_table.drawing import imputations
from .._whole_table.imputer import ImputerResult, fit_imputer
from . import attributes
from .arguments import Training
from .attributes import read_model, read_reader, set_attributes, table_model
from .base import BaseModel, fitted_method
from .tabular_rbm import TabularRBM
from .templates import (
    fitted_layers,
    layer_plan,
    plain_template,
    single_rbm,
    table_plan,
    unfrozen,
)


@dataclass(**ESTIMATOR)
class RBMImputer(OneToOneFeatureMixin, TransformerMixin, BaseModel):
    """Fill in missing values from an RBM, given the rest of the row.

    A table with more than numbers, or one that is to be binned, gets a ``TabularRBM``.
    It comes back as the same kind of frame, with known levels and whole numbers.
    Numbers alone come back as an array, and get an RBM with one unit for each.

    The RBM's mean-field inference is unfolded into a network, and fine-tuned to infer
    observed values that are hidden from it. An observed value never changes, and no new
    one leaves its column's range.

    Parameters
    ----------
    rbm : estimator or None, default=None
        A template, which is cloned, or a fitted RBM in a ``FrozenEstimator``. None is
        ``TabularRBM()``, or for numbers ``GaussianRBMTransformer(gaussian="auto")``, or
        ``BernoulliRBMTransformer()`` where that would give no column a Gaussian unit.
    sample_posterior : bool, default=False
        Whether to draw each value, and not take its mean or its likeliest level. As in
        ``IterativeImputer``, every call draws anew, for multiple imputation. Without a
        template, dense numbers then get a ``TabularRBM`` too.
    max_iter : int or "auto", default="auto"
        Epochs of fine-tuning. 0 gives the RBM's own inference, as "auto" does for a
        frozen one; otherwise "auto" runs 4,000 updates, or 1,500 for a table. A
        ``TabularRBM`` that is fine-tuned gets a tenth of its own "auto" epochs. Draws
        come from the RBM itself.
    missing_values : number, str, np.nan, None or pandas.NA, default=np.nan
        What marks a missing value, beside NaN and None. Sparse input cannot use 0.
    add_indicator : bool, default=False
        Whether to append a ``MissingIndicator``'s columns: one for each column that had
        missing values in ``fit``.
    keep_empty_features : bool, default=False
        Whether a column without any observed value in ``fit`` is kept, and filled with
        0. Otherwise it is dropped, with a warning.
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        As in ``ClassificationRBM``. Columns that are listed here win over the
        template's.
    n_bins : int, "auto" or None, default="auto"
        As in ``TabularRBM``. None bins only a table that has more than numbers, and so
        does "auto" unless the template asks for bins.
    verbose : int, default=0
        Whether to show the losses and the time left: as a bar, or as lines in a log.
    random_state : int, RandomState instance or None, default=None
        Seeds fine-tuning, and the RBM in place of the template's own.

    Attributes
    ----------
    rbm_ : estimator
        The fitted RBM, before fine-tuning.
    n_iter_ : int
        Epochs of fine-tuning run.
    loss_curve_ : list of float
        Each one's mean loss on a hidden value: half the squared error in scaled units,
        or for a Bernoulli unit the log loss.
    indicator_ : MissingIndicator or None
        None without ``add_indicator``.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import RBMImputer
    >>> X = load_wine().data
    >>> X[::5, 0] = np.nan
    >>> filled = RBMImputer(random_state=0).fit_transform(X)
    >>> bool(11 < filled[0, 0] < 15), bool((filled[:, 1:] == X[:, 1:]).all())
    (True, True)
    """

    _default_n_bins = None
    _default_template = staticmethod(plain_template)

    rbm: Any = None
    _: KW_ONLY
    sample_posterior: bool = False
    max_iter: int | str = "auto"
    missing_values: Scalar | None = np.nan
    add_indicator: bool = False
    keep_empty_features: bool = False
    categorical_features: ColumnList = "auto"
    n_bins: int | str | None = "auto"
    verbose: int = 0
    random_state: Seed = None

    def _checked_table(self, X: Any, *, reset: bool) -> Table:
        return with_missing_for(check_table(self, X, reset=reset), self.missing_values)

    def _train(self, training: Training, task: Task) -> None:
        table = training.table
        rows = training.rows
        encoding = read_reader(self).encoding
        if encoding and not encoding.infers:
            raise TypeError(
                "A frozen rbm that encodes its columns must be a TabularRBM."
            )
        rbm_seed, seed = layer_seeds(self.random_state, 2)
        if self._column_choice(table).whole_table:
            plan = table_plan(self, rbm_seed, rows)
        else:
            plan = layer_plan(
                single_rbm(self, rows.statistics, rbm_seed, "To impute"), self
            )
        self._draws = {"state": Generator(seed).state}
        self._kept = self._kept_columns(table)
        adds_indicator = self._given.flag("add_indicator")
        self._indicated = incomplete_columns(table) if adds_indicator else None

        def fitted(result: ImputerResult) -> dict[str, Any]:
            (rbm,) = fitted_layers([plan], [result.rbm], self, training.arguments.X)
            tuned = result.fine_tuned
            return {
                "rbm_": rbm,
                "_unfolded": tuned
                and set_attributes(copy(rbm), attributes.of_checkpoint(tuned)),
                "n_iter_": len(result.history.losses),
                "loss_curve_": result.history.losses,
            }

        reader = read_reader(self)
        observer = Observer(self, fitted)
        result = fit_imputer(plan, self._given, rows, reader, seed, task, observer)
        set_attributes(self, fitted(result))

    @property
    def indicator_(self) -> Any:
        """A ``MissingIndicator``; None without ``add_indicator``."""
        from sklearn.impute import MissingIndicator  # It is slow to import.

        # Made on demand: a stored one would tie the model to one scikit-learn.
        check_is_fitted(self)
        if self._indicated is None:
            return None
        marker = self.missing_values if is_marker(self.missing_values) else np.nan
        dtype = object if isinstance(marker, str) else float
        row = np.full((1, self.n_features_in_), float(marker == 0), dtype)
        row[0, self._indicated] = marker
        indicator = MissingIndicator(missing_values=marker, error_on_new=False)
        return indicator.set_output(transform="default").fit(row)

    @fitted_method
    def transform(self, X: TableLike) -> Matrix:
        """Fill in the missing values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to complete.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            A copy, sparse if X is. Among numbers alone, a two-valued column gets the
            mean of its two values under their probabilities.
        """
        table = self._checked_table(X, reset=False)
        rng = None
        if self._given.flag("sample_posterior"):
            rng = Generator(0)
            rng.state = self._draws["state"]
        filled = self._filled(table, rng)
        if rng:
            self._draws["state"] = rng.state
        filled = self._as_requested(filled)
        kept = to_host(self._kept)
        if not self._indicated:
            return rearranged(filled, kept, None, [])
        names = self.get_feature_names_out()[len(kept) :]
        return rearranged(filled, kept, missing_flags(table, self._indicated), names)

    @fitted_method
    def inverse_transform(self, X: TableLike) -> Any:
        """Put the missing values back that ``add_indicator`` has recorded.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features_out)
            As from ``transform``.

        Returns
        -------
        {ndarray, data frame} of shape (n_samples, n_features)
            With ``missing_values`` where the indicator says so, and in any column that
            was dropped. A frame is returned where ``transform`` returns one.
        """
        if self._indicated is None:
            raise ValueError("inverse_transform needs a fit with add_indicator=True.")
        kept = to_host(self._kept).tolist()
        rows: Any = to_host(X)
        if (width := len(kept) + len(self._indicated),) != np.shape(rows)[1:]:
            raise ValueError(
                f"X has shape {np.shape(rows)}, but transform gives {width} columns."
            )
        marker = self.missing_values if is_marker(self.missing_values) else None
        schema = read_reader(self).schema
        if (
            self._returns_frames()
            and schema
            and nw.dependencies.is_into_dataframe(rows)
        ):
            return frame_with_missing(
                rows, [kind["name"] for kind in schema], kept, self._indicated, marker
            )
        restored = array_with_missing(
            rows, self.n_features_in_, kept, self._indicated, marker
        )
        return place(restored, dispatched(X))

    def get_feature_names_out(self, input_features: VectorLike | None = None) -> Array:
        """Name the columns that ``transform`` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input's columns; by default those seen in ``fit``.

        Returns
        -------
        ndarray of str
            The kept columns' names, and then the indicator's.
        """
        names = super().get_feature_names_out(input_features)
        kept = names[to_host(self._kept)]
        if self._indicated is None:
            return kept
        return np.hstack([kept, self.indicator_.get_feature_names_out(names)])

    def _filled(self, table: Table, rng: Generator | None) -> Any:
        """All columns, with the RBM's draws or else the best values."""
        reader = read_reader(self)
        tuned = None if rng else self._unfolded
        rbm = tuned or self.rbm_
        if not reader.encoding:
            model = read_model(rbm)
            X = table.numbers(np.flatnonzero(~model.observed).tolist())
            filled = in_memory(imputed(model, X, reader.compression, rng))
            return filled.astype(output_dtype(X), copy=False)
        whole = replace(table_model(rbm), fine_tuned=bool(tuned))
        masks, values = imputations(whole, table, rng)
        for j in to_host(self._kept):
            if reader.encoding.codings[j].is_empty:
                masks[j] = table.columns[j].missing
                values[j] = np.zeros(masks[j].sum(), int)
        filled = filled_in(table, reader.schema, masks, values)
        as_array = table.frame is not None and not self._returns_frames()
        return nw.from_native(filled).to_numpy() if as_array else filled

    def _as_requested(self, filled: Any) -> Any:
        """A frame in the library of ``set_output``, which converts only arrays well."""
        own = getattr(self, "_sklearn_output_config", {})
        library = own.get("transform", get_config()["transform_output"])
        if library == "default" or not nw.dependencies.is_into_dataframe(filled):
            return filled
        frame = nw.from_native(filled, eager_only=True)
        return frame.to_pandas() if library == "pandas" else frame.to_polars()

    def _returns_frames(self) -> bool:
        """Whether frames come back as frames. Numbers alone come back as an array."""
        reader = read_reader(self)
        encoding = reader.encoding
        if not (encoding and reader.schema):
            return False
        return any(
            coding.content != "number" or j in encoding.categories
            for j, coding in enumerate(encoding.codings[: self.n_features_in_])
        )

    def _column_choice(self, table: Table) -> ColumnChoice:
        """Ask for a model of the whole table, unless each column can stay a number."""
        choice = super()._column_choice(table)
        rbm = unfrozen(self.rbm)
        mixed = choice.listed(table).any() or any(
            c.content != "number" or c.has_categorical_dtype
            for c in table.separate or []
        )
        wanted = choice.n_bins is not None or (rbm is None and self.sample_posterior)
        in_table_form = not (sparse.issparse(table.matrix) or on_device(table.matrix))
        binned = wanted and (in_table_form or isinstance(choice.n_bins, int))
        if not (isinstance(rbm, TabularRBM) or mixed or binned):
            return ColumnChoice()
        return replace(choice, n_bins=choice.n_bins or "auto", whole_table=True)

    def _kept_columns(self, table: Table) -> Array:
        """The columns that had a value in ``fit``, and on request the others."""
        reader = read_reader(self)
        if reader.encoding:
            codings = reader.encoding.codings[: table.shape[1]]
            kept = np.array([not coding.is_empty for coding in codings])
        else:
            plain = reader.step(PlainNumbers)
            kept = ~np.isin(np.arange(table.shape[1]), plain.empty if plain else [])
        kept |= self._given.flag("keep_empty_features")
        if not kept.all():
            names = getattr(self, "feature_names_in_", np.arange(len(kept)))
            warnings.warn(
                f"Skipping features without any observed values: "
                f"{names[~kept].tolist()}. Set keep_empty_features=True to keep them.",
                UserWarning,
                stacklevel=6,
            )
        return np.flatnonzero(kept)
