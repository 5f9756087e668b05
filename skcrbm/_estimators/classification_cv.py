"""The classification RBM that chooses its own settings."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._constructors import ESTIMATOR
from .._frames.labels import split_labels
from .._typing import Array, ClassWeight
from .base_classifier import BaseClassifier
from .base_search import BaseSearch, member_template
from .classification_rbm import ClassificationRBM


@dataclass(**ESTIMATOR)
class ClassificationRBMCV(BaseSearch, BaseClassifier):
    """Classification RBMs, one to a fold, with their settings chosen by log loss.

    Each model trains on all folds but one, and stops early on that one. Every setting
    runs to its end on as many folds as hold out 2,000 rows. A clear winner then gets
    all the folds, and settings that tie share them. The prediction is the mean of the
    fold models' logits, with class biases under which the probabilities sum to each
    class's count.

    Parameters
    ----------
    rbm : ClassificationRBM or None, default=None
        A template for the fold models. Its ``input_dropout``, ``weight_decay`` and
        ``group_lasso`` are searched if they are "auto"; the rest is kept. "auto" gives
        each model 64 hidden units, or 128 for more than four classes.
    alphas : sequence of float in [0, 1] or "auto", default="auto"
        The generative shares to try. "auto" is the template's ``alpha`` if that is set.
        Else it is 0, 0.01 and a single RBM's "auto". Unlike ``MLPClassifier``'s
        ``alpha`` it is no L2 penalty.
    cv : int, splitter or iterable of splits, default=5
        An int gives that many shuffled folds, stratified by class, which part no group.
        A splitter whose folds do not cover the rows and classes evenly only chooses the
        settings, and every model then trains on all rows.
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        As in ``ClassificationRBM``. Columns that are listed here win over the
        template's.
    n_bins : int, "auto" or None, default="auto"
        As in ``ClassificationRBM``. "auto" gives way to a template's integer or None,
        and any other value wins over it. Sparse input is never binned.
    class_weight : dict, "balanced" or None, default=None
        A weight for each label, in training and in the held-out losses.
    monotonic_cst : dict, array-like of shape (n_features,) or None, default=None
        As in ``ClassificationRBM``. None leaves it to the template.
    time_column : str, int, "auto" or None, default="auto"
        As in ``ClassificationRBM``.
    max_time : float or None, default=None
        A budget in seconds, within which ``fit`` returns the best model that it has.
        Reading the table and one epoch of each fold model always run.
    n_jobs : int or None, default=None
        How many fold models joblib fits at once. None shares them among as many
        threads as BLAS may use. It does not change the result.
    verbose : int, default=0
        Whether to show each fold model's held-out loss, and the time left.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds and every model, in place of the template's own.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimators_ : list of ClassificationRBM
        The fold models, the first of which has the best setting. Each takes the tables
        that this model takes.
    alpha_ : float
        The best setting's generative share.
    best_params_, best_score_, best_index_, n_splits_
        As in ``GridSearchCV``. ``best_params_`` can be passed to ``ClassificationRBM``.
        The score is the negative log loss. It flatters a little, since the same rows
        stopped the models.
    cv_results_ : dict
        In the layout of ``GridSearchCV``. The means are over the folds that all
        settings ran on. A run that was not made, or that ``max_time`` cut, has NaN.
    n_components_ : int
        The hidden units of all fold models together.
    visible_names_ : ndarray of shape (n_units,)
        The name of each column of ``encode(X)``.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's mean absolute share in ``explain``, over at most 1,000 training
        rows. They sum to 1.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcrbm import ClassificationRBMCV
    >>> X = pd.DataFrame({"job": ["clerk", "cook", None] * 40, "age": range(120)})
    >>> y = (X["job"] == "cook") & (X["age"] > 40)
    >>> ClassificationRBMCV(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    _default_template = ClassificationRBM

    _: KW_ONLY
    class_weight: ClassWeight = None

    def _split_labels(
        self, y: Any, n_rows: int | None, name: str
    ) -> tuple[Array, Array]:
        return split_labels(y, n_rows, name, member_template(self).unlabeled)
