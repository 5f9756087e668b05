"""Finding odd rows, and the cells that make them so."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from .._constructors import ESTIMATOR
from .._frames.schema import as_frame_like
from .._frames.tables import check_table
from .._network.stacking import fit_layer
from .._runtime.tasks import Task
from .._tuning import auto
from .._tuning.plans import RBMPlan
from .._typing import Array, ColumnList, Seed, TableLike
from .._whole_table.cell_scores import ordinariness, threshold
from .arguments import Training
from .attributes import table_model
from .base import BaseModel, fitted_method
from .tabular_rbm import TabularRBM
from .templates import fitted_layers, table_plan


@dataclass(**ESTIMATOR)
class RBMOutlierDetector(OutlierMixin, BaseModel):
    """Find the rows whose cells do not fit together, in a table of any columns.

    A cell is odd if the rest of its row makes it less likely than it is in its column,
    if it is rare there, or if it lies beyond the column's range or tails. None of this
    depends on a column's units. The training rows may hold outliers themselves.

    Parameters
    ----------
    rbm : TabularRBM or None, default=None
        A template, which is cloned, or a fitted one in a ``FrozenEstimator``. Its
        "auto" ``weight_decay`` is 4 / n_samples, so that it does not learn the
        outliers.
    contamination : float in (0, 0.5] or "auto", default="auto"
        The share of the training rows to call outliers; rows of equal score go
        together. "auto" calls those that score far below the lowest tenth: by 1.5 times
        its distance to the upper quartile, and by at least one nat.
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        As in ``ClassificationRBM``. Columns that are listed here win over the
        template's.
    n_bins : int or "auto", default="auto"
        As in ``TabularRBM``.
    verbose : int, default=0
        Whether to show the losses and the time left: as a bar, or as lines in a log.
    random_state : int, RandomState instance or None, default=None
        Seeds the RBM, in place of the template's own.

    Attributes
    ----------
    rbm_ : TabularRBM
        The fitted model of the table.
    offset_ : float
        The score below which a row is an outlier.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcrbm import RBMOutlierDetector
    >>> X = pd.DataFrame({"pet": ["cat", "dog"] * 200, "kg": [4, 20, 5, 30] * 100})
    >>> X.loc[0, "kg"] = 30
    >>> int(RBMOutlierDetector(random_state=0).fit(X).score_samples(X).argmin())
    0
    """

    _default_template = TabularRBM
    _models_whole_table = True

    rbm: Any = None
    _: KW_ONLY
    contamination: float | str = "auto"
    categorical_features: ColumnList = "auto"
    n_bins: int | str | None = "auto"
    verbose: int = 0
    random_state: Seed = None

    def _train(self, training: Training, task: Task) -> None:
        share = self._given.real("contamination", 0, 0.5, closed="right", auto=0.0)
        rows = training.rows
        plan = table_plan(self, self.random_state, rows)
        if isinstance(plan, RBMPlan) and plan.given.is_auto("weight_decay"):
            plan = plan.with_parameters(weight_decay=auto.detector_decay(len(rows)))
        result = fit_layer(plan, rows, task.begin_fit(1))
        (self.rbm_,) = fitted_layers([plan], [result], self, training.arguments.X)
        row_scores = ordinariness(table_model(self.rbm_), training.table).sum(axis=1)[
            rows.index
        ]
        self.offset_ = threshold(row_scores, rows.weights, share)

    @fitted_method
    def score_cells(self, X: TableLike) -> Any:
        """Compute how ordinary each cell is, given the rest of its row.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        data frame or ndarray of shape (n_samples, n_features)
            In nats and at most 0, as a frame for a frame. A row's lowest is the cell to
            look at first.
        """
        return as_frame_like(
            X, ordinariness(table_model(self.rbm_), check_table(self, X))
        )

    def score_samples(self, X: TableLike) -> Array:
        """Compute how ordinary each row is: the sum of its ``score_cells``.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Lower is odder.
        """
        return np.asarray(self.score_cells(X)).sum(axis=1)

    def decision_function(self, X: TableLike) -> Array:
        """Compute ``score_samples`` less ``offset_``.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Negative for an outlier.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: TableLike) -> Array:
        """Say which rows are outliers.

        Parameters
        ----------
        X : {array-like, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 for an outlier, and else 1.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)
