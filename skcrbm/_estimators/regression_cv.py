"""The regression RBM that chooses its own settings."""

from .base_regressor import BaseDistributionRegressor
from .base_search import BaseSearch
from .regression_rbm import RegressionRBM


class RegressionRBMCV(BaseSearch, BaseDistributionRegressor):
    """Regression RBMs, one to a fold, with their settings chosen by held-out loss.

    It works as ``ClassificationRBMCV`` does. The held-out rows also calibrate the
    levels of its quantiles, draws and density, so that intervals cover what they say.

    Parameters
    ----------
    rbm : RegressionRBM or None, default=None
        A template for the fold models. Its ``input_dropout``, ``weight_decay`` and
        ``group_lasso`` are searched if they are "auto"; the rest is kept. "auto" gives
        each model 64 hidden units.
    alphas : sequence of float in [0, 1] or "auto", default="auto"
        The generative shares to try. "auto" is as in ``ClassificationRBMCV``.
        Unlike ``MLPRegressor``'s ``alpha`` it is no L2 penalty.
    cv : int, splitter or iterable of splits, default=5
        An int gives that many shuffled folds, stratified by ranges of y, which part no
        group. A splitter whose folds do not cover the rows evenly only chooses the
        settings, and every model then trains on all rows.
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        As in ``ClassificationRBM``. Columns that are listed here win over the
        template's.
    n_bins : int, "auto" or None, default="auto"
        As in ``ClassificationRBM``. "auto" gives way to a template's integer or None,
        and any other value wins over it. Sparse input is never binned.
    monotonic_cst : dict, array-like of shape (n_features,) or None, default=None
        As in ``RegressionRBM``. None leaves it to the template.
    time_column : str, int, "auto" or None, default="auto"
        As in ``ClassificationRBM``.
    max_time : float or None, default=None
        A budget in seconds, within which ``fit`` returns the best model that it has.
        Reading the table and one epoch of each fold model always run.
    n_jobs : int or None, default=None
        As in ``ClassificationRBMCV``.
    verbose : int, default=0
        Whether to show each fold model's held-out loss, and the time left.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds and every model, in place of the template's own.

    Attributes
    ----------
    estimators_ : list of RegressionRBM
        The fold models, which share their bins.
    target_edges_, target_supports_, target_knots_ : ndarray
        As in ``RegressionRBM``.

    Notes
    -----
    The other attributes are those of ``ClassificationRBMCV``. The score is the negative
    of ``RegressionRBM``'s held-out loss.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcrbm import RegressionRBMCV
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = RegressionRBMCV(random_state=0).fit(X[::2], y[::2])
    >>> low, high = model.predict_quantiles(X[1::2], [0.1, 0.9]).T
    >>> bool(0.7 < ((low <= y[1::2]) & (y[1::2] <= high)).mean() < 0.9)
    True
    """

    _default_template = RegressionRBM
