"""Living in pipelines, searches and joblib."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from cases import PREDICTORS, TYPED_TUNING, WHOLE_TABLES, main_output
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    ClassificationRBMCV,
    DeepBeliefClassifier,
    DeepBeliefTransformer,
    GaussianRBMTransformer,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
    RBMImputer,
    RBMOutlierDetector,
    RegressionRBM,
    RegressionRBMCV,
    TabularRBM,
)

# Narrow and brief, to keep the suite short.
BRIEF = {"n_components": 16, "max_iter": 2}
LEARNING = {"n_components": 16, "max_iter": 12, "learning_rate": 0.05}
SUPERVISED = LEARNING | {"group_lasso": 0.001}
CHECKED = [
    BernoulliRBMTransformer(**BRIEF),
    ClassificationRBM(),
    PretrainedMLPClassifier(rbm=ClassificationRBM(**SUPERVISED)),
    GaussianRBMTransformer(**BRIEF),
    GaussianRBMTransformer(**BRIEF, gaussian="hidden"),
    DeepBeliefTransformer((16, 8), rbm=GaussianRBMTransformer(**BRIEF)),
    DeepBeliefClassifier(
        rbm=ClassificationRBM(**SUPERVISED), max_iter=20, **TYPED_TUNING
    ),
    PerClassRBMClassifier(GaussianRBMTransformer(**LEARNING, gaussian="auto")),
    RBMImputer(GaussianRBMTransformer(**BRIEF, gaussian="auto"), max_iter=2),
    ClassificationRBMCV(
        ClassificationRBM(**SUPERVISED, alpha=0, input_dropout=0, weight_decay=0), cv=2
    ),
    RegressionRBM(**SUPERVISED),
    RegressionRBMCV(
        RegressionRBM(**SUPERVISED, alpha=0, input_dropout=0, weight_decay=0), cv=2
    ),
    PretrainedMLPRegressor(
        rbm=RegressionRBM(**SUPERVISED), max_iter=20, **TYPED_TUNING
    ),
    TabularRBM(**BRIEF),
    # The checks want some outliers flagged, and their blobs have none that is far.
    RBMOutlierDetector(TabularRBM(**LEARNING), contamination=0.1),
]
STOPPING_EARLY = [
    BernoulliRBMTransformer(max_iter=2, random_state=0),
    ClassificationRBM(alpha=0.5, group_lasso=0, max_iter=2, random_state=0),
    PretrainedMLPClassifier(
        rbm=ClassificationRBM(group_lasso=0, max_iter=2), max_iter=5, random_state=0
    ),
    GaussianRBMTransformer(8, max_iter=2, random_state=0),
    DeepBeliefClassifier(
        rbm=ClassificationRBM(8, group_lasso=0, max_iter=2), max_iter=5, random_state=0
    ),
]
QUICK = [
    *STOPPING_EARLY,
    *PREDICTORS.values(),
    WHOLE_TABLES["tabular"],
    WHOLE_TABLES["detector"],
    RBMImputer(GaussianRBMTransformer(8, max_iter=2), max_iter=2, random_state=0),
    DeepBeliefTransformer(rbm=GaussianRBMTransformer(8, max_iter=2), random_state=0),
    PerClassRBMClassifier(GaussianRBMTransformer(8, max_iter=2), random_state=0),
]
each_estimator = pytest.mark.parametrize(
    "template", QUICK, ids=lambda e: type(e).__name__
)


def expected_failures(estimator):
    if isinstance(estimator, RBMImputer):
        return {}
    reason = "Repeated rows fall into other batches, and draw other noise."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason
        for kind in ("dense", "sparse")
    }


@parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_common_checks(estimator, check):
    check(estimator)


@each_estimator
def test_no_tag_excuses_a_check(template):
    tags = get_tags(template)
    assert not tags.non_deterministic
    assert not getattr(tags.classifier_tags or tags.regressor_tags, "poor_score", False)


@each_estimator
def test_column_names(template):
    check_dataframe_column_names_consistency(type(template).__name__, template)


@pytest.mark.parametrize(
    "kind",
    [
        BernoulliRBMTransformer,
        ClassificationRBM,
        GaussianRBMTransformer,
        DeepBeliefTransformer,
    ],
)
def test_feature_names_and_set_output(wine, kind):
    X = pd.DataFrame(wine[0], index=np.arange(178) + 5).add_prefix("x")
    rbm = kind(2).set_output(transform="pandas")
    names = [f"{kind.__name__.lower()}{i}" for i in range(2)]
    for frame in (rbm.fit_transform(X, wine[1]), rbm.transform(X)):
        assert list(frame.columns) == list(rbm.get_feature_names_out()) == names
        assert frame.index.equals(X.index)


@each_estimator
def test_a_global_pandas_output_does_not_reach_inner_models(wine, template):
    expected = main_output(clone(template).fit(*wine), wine[0])
    with sklearn.config_context(transform_output="pandas"):
        result = main_output(clone(template).fit(*wine), wine[0])
    assert_array_equal(result, expected)


@pytest.mark.parametrize("template", STOPPING_EARLY, ids=lambda e: type(e).__name__)
def test_a_pipeline_transforms_the_validation_set(wine, template):
    X, y = wine
    scaler = StandardScaler().fit(X[::2])
    model = clone(template).set_params(early_stopping=True)
    expected = clone(model).fit(
        scaler.transform(X[::2]), y[::2], X_val=scaler.transform(X[1::2]), y_val=y[1::2]
    )
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(X_val=True, y_val=True)
        steps = [("scaler", StandardScaler()), ("model", model)]
        pipeline = Pipeline(steps, transform_input=["X_val"])
        pipeline.fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2])
    assert model.validation_loss_curve_ == expected.validation_loss_curve_


def test_a_search_needs_no_labels(digits):
    rbm = BernoulliRBMTransformer(max_iter=10, random_state=0)
    search = GridSearchCV(rbm, {"n_components": [1, 32]}, cv=2).fit(digits[0] > 8)
    assert search.best_params_ == {"n_components": 32}


@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.parametrize("template", QUICK[:3], ids=lambda e: type(e).__name__)
def test_n_jobs_does_not_change_the_scores(digits, template, backend):
    labelled = hasattr(template, "alpha")
    grid = {"alpha": [0, 0.5]} if labelled else {"sampler": ["cd", "pcd"]}
    scoring = "neg_log_loss" if labelled else None
    X, y = digits[0].astype(np.float32), digits[1]
    scores = []
    for n_jobs in (1, 2):
        search = GridSearchCV(template, grid, scoring=scoring, cv=2, n_jobs=n_jobs)
        with joblib.parallel_backend(backend):
            scores.append(search.fit(X, y).cv_results_["mean_test_score"])
    assert np.isfinite(scores).all()
    assert_array_equal(*scores)
