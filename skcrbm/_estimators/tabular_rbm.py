"""One model of a whole table."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._checks import check_integer, check_steps
from .._constructors import ESTIMATOR
from .._frames.imputed import filled_in
from .._frames.schema import as_frame_like, as_rows, opened_type
from .._frames.tables import check_table
from .._kernels.random import Generator, seeded
from .._runtime.memory import require_memory
from .._tuning import auto
from .._tuning.plans import RBMResult
from .._typing import Array, Seed, TableLike
from .._whole_table import cell_scores, drawing
from .._whole_table.drawing_aids import learn_aids
from .._whole_table.given import condition
from . import attributes
from .arguments import Training
from .attributes import read_reader, table_model
from .base import fitted_method
from .base_transformer import BaseRBMTransformer


@dataclass(**ESTIMATOR)
class TabularRBM(BaseRBMTransformer):
    """A model of all the columns of a table, for synthetic rows and imputations.

    Every column is a one-of-K group: a category's levels, or a number's bins, and
    absence where training had any. Frames go in, and the same kind of frame comes out.
    Draws keep slopes, totals, orders between columns, and a date's weekday and hour.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units. "auto" is three times the root of the rows, from 16
        to 128, and one for each 200 rows beyond that, up to 256.
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        As in ``ClassificationRBM``.
    n_bins : int or "auto", default="auto"
        About how many bins each numeric column is cut into. "auto" is the root of the
        rows, from 4 to 48, and fewer where there are more than 85 columns.
    group_lasso : float or "auto", default="auto"
        The penalty on the norm of the weights between one column and one hidden unit.
        It keeps each unit to a few columns, so that the model learns their relations
        and not single rows. Weights that set few rows apart count less, so that a rare
        group is still learned. A quarter of the hidden units are free of it, so that
        slopes keep their size. "auto" is 6 over the rows.
    max_iter : int or "auto", default="auto"
        Epochs. "auto" runs enough for 2,800 updates, but from 20 to 200.
    sampler : {"cd", "pcd"}, default="pcd"
        As in ``BernoulliRBMTransformer``, but a persistent chain starts anew at a
        training row after 16 updates, so that every cluster keeps its share of them.
    n_gibbs_steps : int, default=2
        Gibbs steps for each update.
    batch_size : int or "auto", default="auto"
        Rows, and chains, for each update. "auto" is 64, or 128 from 1,500 rows on.
    solver, learning_rate, learning_rate_schedule, average
        As in ``BernoulliRBMTransformer``, but the "auto" schedule is "linear", except
        with ``warm_start`` and in ``partial_fit``.
    momentum : float in [0, 1), default=0.0
        As there. With more, the weights overshoot while the chains catch up.
    weight_decay, sparsity_target, sparsity_strength
        As in ``BernoulliRBMTransformer``.
    shuffle, centering, init, warm_start, dtype, verbose, random_state
        Likewise.
    early_stopping, validation_fraction, n_iter_no_change, tol
        Likewise: early stopping watches the states' negative pseudo-log-likelihood.

    Attributes
    ----------
    visible_names_ : ndarray of shape (n_units,)
        The name of each state, and so of each column of ``components_``.
    visible_columns_ : ndarray of shape (n_units,)
        The column of X to which each belongs.
    group_lasso_ : float
        The penalty that was used.

    Notes
    -----
    The other attributes are those of ``BernoulliRBMTransformer``. The model holds each
    column's quantiles and recurring values: neither it nor its draws give
    any guarantee of privacy.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcrbm import TabularRBM
    >>> X = pd.DataFrame({"pet": ["cat", "dog"] * 200, "kg": [4, 20, 5, 30] * 100})
    >>> rbm = TabularRBM(random_state=0).fit(X)
    >>> dogs = rbm.sample(50, given={"pet": "dog"}, random_state=0)
    >>> float(dogs["kg"].median()) >= 20
    True
    >>> rbm.impute(pd.DataFrame({"pet": [None], "kg": [4]}))["pet"].tolist()
    ['cat']
    """

    _models_whole_table = True
    _defaults = auto.TABLE

    _: KW_ONLY
    n_bins: int | str | None = "auto"
    sampler: str = "pcd"
    n_gibbs_steps: int = 2
    momentum: float = 0.0
    group_lasso: float | str = "auto"

    @fitted_method
    def sample(  # type: ignore[override]
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        n_steps: int = drawing.SAMPLING_STEPS,
        random_state: Seed = None,
    ) -> Any:
        """Draw new rows, each from a Markov chain of its own.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        given : dict, default=None
            By the name or the index of a column: a value to hold fixed, a list of those
            that are allowed, or a ``slice(low, high)`` that includes both ends. None is
            a missing value, or an open end. What training has ruled out is refused.
        n_steps : int, default=20
            Gibbs steps. Each chain starts near a small group of similar training rows,
            so with very few it stays near those.
        random_state : int, RandomState instance or None, default=None
            Seeds this call alone.

        Returns
        -------
        data frame or ndarray of shape (n_samples, n_features)
            As ``fit`` got it: known levels, whole numbers where those were, nothing
            outside a column's range, and missing values at about their rate. Two common
            values that no training row has together are kept apart.
        """
        if not isinstance(given, Mapping | None):
            raise TypeError(
                f"given must be a dict of columns and values, got {given!r}."
            )
        model = table_model(self)
        count = check_integer(n_samples, "n_samples", 1)
        conditions = {}
        for name, value in (given or {}).items():
            column = self._place_of(name, "given")
            where = f"given[{self._column_name(column)!r}]"
            conditions[column] = condition(model.codings[column], value, where)
        columns = drawing.sample(
            model, conditions, count, check_steps(n_steps), seeded(random_state)
        )
        return as_rows(read_reader(self).schema, columns)

    @fitted_method
    def impute(
        self, X: TableLike, *, n_draws: int | None = None, random_state: Seed = None
    ) -> Any:
        """Fill in the missing values, and leave every other cell as it is.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows to complete.
        n_draws : int or None, default=None
            None gives one best table, with each number's mean and each category's
            likeliest level. A number gives that many tables of draws, for multiple
            imputation or for intervals.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.

        Returns
        -------
        data frame or ndarray, or a list of ``n_draws`` of them
            Of the kind of X. A column that was wholly missing in ``fit`` stays so.
        """
        model = table_model(self)
        table = check_table(self, X)
        schema = read_reader(self).schema

        def completed(rng: Generator | None) -> Any:
            return filled_in(table, schema, *drawing.imputations(model, table, rng))

        if n_draws is None:
            return completed(None)
        count = check_integer(n_draws, "n_draws", 1)
        rng = seeded(random_state)
        require_memory(
            8 * count * math.prod(table.shape), f"n_draws={count:,}", "Lower it"
        )
        return [completed(rng) for _ in range(count)]

    @fitted_method
    def conditional(self, X: TableLike, column: str | int) -> tuple[Array, Array]:
        """Compute one column's distribution, given the rest of each row.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows. What they have in ``column`` is ignored.
        column : str or int
            Its name or index.

        Returns
        -------
        states : ndarray of shape (n_states,)
            A category's levels, or the mean of each of a number's bins, where dates
            count in seconds. The last is NaN if the column had missing values.
        probabilities : ndarray of shape (n_samples, n_states)
            Exact, unless other cells of the row are unknown to the model.
        """
        table = check_table(self, X)
        place = self._place_of(column, "column")
        values, probabilities = cell_scores.conditional(table_model(self), table, place)
        schema = read_reader(self).schema
        if schema and schema[place]["categories"] is not None:
            cells = opened_type(schema[place]).cells(values)
            values = np.where(values == values, cells, values)
        return values, probabilities

    @fitted_method
    def score_cells(self, X: TableLike) -> Any:
        """Compute log p(cell | the rest of its row) for every cell.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        data frame or ndarray of shape (n_samples, n_features)
            In nats, as a frame for a frame. Levels, whole numbers and very frequent
            values have probabilities, and other numbers densities in their own units. A
            missing value scores its absence, or 0 in a column that had none.
        """
        table = check_table(self, X)
        scores = cell_scores.cell_scores(table_model(self), table)
        return as_frame_like(X, scores.astype(table.dtype))

    def score_samples(self, X: TableLike) -> Array:
        """Compute each row's pseudo-log-likelihood: the sum of its ``score_cells``.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            In nats; higher is better.
        """
        return np.asarray(self.score_cells(X)).sum(axis=1)

    def _attributes(self, training: Training, result: RBMResult) -> dict[str, Any]:
        earlier = training.earlier
        aids = learn_aids(
            result,
            training.rows,
            read_reader(self),
            None if earlier is None else table_model(earlier).aids,
            partial=training.arguments.partial,
            draws_rows=True,
        )
        return attributes.of_rbm(result) | attributes.of_drawing_aids(aids)

    def _rows_of(self, units: Array, rng: Generator | None) -> Any:
        model = table_model(self)
        return model.reader.rows(units, rng, model.consistency.reconcile)

    def _log_share_of_state(self, X: Any) -> Array | float:
        table = check_table(self, X)
        return cell_scores.log_row_shares(table_model(self), table).astype(table.dtype)

    def _column_name(self, place: int) -> Any:
        return getattr(self, "feature_names_in_", range(self.n_features_in_))[place]

    def _place_of(self, column: Any, argument: str) -> int:
        schema = read_reader(self).schema
        names = list(getattr(self, "feature_names_in_", []))
        names = [kind["name"] for kind in schema] if schema else names
        if column in names:
            return names.index(column)
        if isinstance(column, Integral) and int(column) in range(
            -self.n_features_in_, self.n_features_in_
        ):
            return int(column) % self.n_features_in_
        raise ValueError(f"{argument} has {column!r}, which is not one of the columns.")
