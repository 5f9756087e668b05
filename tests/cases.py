"""Small estimators, which between them take every path of training."""

import numpy as np
import pandas as pd
import pytest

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

SMALL = {"n_components": 6, "max_iter": 2, "batch_size": 32, "dtype": "float64"}
SEED = {"random_state": 0}

#: With these no search runs, so a few iterations of fine-tuning are really taken.
TYPED_TUNING = {"weight_decay": 0.001, "group_lasso": 0.001, "shrink": 1}


def hybrid(**settings):
    usual = {"alpha": 0.3, "n_bins": None, "group_lasso": 0.0}
    return ClassificationRBM(**usual | SMALL | SEED | settings)


def plain(**settings):
    return GaussianRBMTransformer(**{"gaussian": "auto"} | SMALL | SEED | settings)


def network(**settings):
    usual = {"rbm": hybrid(), "max_iter": 3} | TYPED_TUNING
    return PretrainedMLPClassifier(**usual | SEED | settings)


def regressor(**settings):
    return RegressionRBM(
        **{"alpha": 0.3, "n_bins": 4, "group_lasso": 0.01} | SMALL | SEED | settings
    )


def tabular(**settings):
    return TabularRBM(**{"n_bins": 4} | SMALL | SEED | settings)


def search(**settings):
    return ClassificationRBMCV(
        **{"rbm": hybrid(), "cv": 2, "n_bins": 4} | SEED | settings
    )


#: Those that give each number one unit, unless they are told otherwise.
ONE_OF_EACH = {
    "bernoulli": BernoulliRBMTransformer(**SMALL, **SEED),
    "gaussian": plain(),
    "hybrid": hybrid(),
    "network": network(),
    "stack": DeepBeliefTransformer(rbm=plain(), **SEED),
    "belief": DeepBeliefClassifier(rbm=hybrid(), max_iter=3, **TYPED_TUNING, **SEED),
    "per_class": PerClassRBMClassifier(plain(), **SEED),
    "imputer": RBMImputer(plain(), max_iter=2, add_indicator=True, **SEED),
}
#: Those that bin numbers by themselves, and take arrays on a device too.
PREDICTORS = {
    "search": search(),
    "regressor": regressor(),
    "regressor_search": RegressionRBMCV(regressor(), cv=2, **SEED),
    "regression_network": PretrainedMLPRegressor(
        rbm=regressor(), max_iter=3, **TYPED_TUNING, **SEED
    ),
}
WHOLE_TABLES = {
    "tabular": tabular(),
    "table_imputer": RBMImputer(tabular(), max_iter=2, **SEED),
    "detector": RBMOutlierDetector(tabular(), **SEED),
}
#: What users run. The others differ from it in most settings, in order to be quick.
DEFAULTS = {
    "default_classifier": PretrainedMLPClassifier(**SEED),
    "default_regressor": RegressionRBM(**SEED),
}
EVERYONE = ONE_OF_EACH | PREDICTORS | WHOLE_TABLES | DEFAULTS
EVERY_PATH = (
    ONE_OF_EACH
    | PREDICTORS
    | DEFAULTS
    | {
        "binned": hybrid(
            n_bins=4, categorical_features=[0], sampler="pcd", unlabeled=2
        ),
        "binned_adam": network(n_bins=4, solver="adam"),
        "binned_plain": plain(n_bins=4, early_stopping=True),
        "sgd": BernoulliRBMTransformer(**SMALL, solver="sgd", momentum=0, **SEED),
        "gaussian_hidden": plain(gaussian="hidden", sampler="pcd"),
        "stopping": plain(early_stopping=True),
        "discriminative": hybrid(alpha=0, class_weight="balanced", early_stopping=True),
        "persistent": hybrid(sampler="pcd", n_gibbs_steps=2, sparsity_target=0.1),
        "unlabelled": hybrid(unlabeled=2),
        "lbfgs": network(solver="lbfgs", freeze_hidden=True, group_lasso=0),
        "adam": network(hidden_layer_sizes=(5, 4), solver="adam"),
        "random_start": network(pretraining=None),
    }
)
ROW_METHODS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "transform",
    "score_samples",
    "free_energy",
    "reconstruction_error",
]

each_estimator = pytest.mark.parametrize(
    "template", ONE_OF_EACH.values(), ids=ONE_OF_EACH
)
everyone = pytest.mark.parametrize("template", EVERYONE.values(), ids=EVERYONE)
each_path = pytest.mark.parametrize("template", EVERY_PATH.values(), ids=EVERY_PATH)


def uneven_weights(n_rows):
    """As those of a survey, in thousands."""
    return np.random.default_rng(0).lognormal(7, 1, n_rows)


def titles(n_rows):
    """Job titles that never recur, in three scripts; and a target from their words."""
    rng = np.random.default_rng(0)
    grade, field = rng.integers(3, size=(2, n_rows))
    grades = np.array(["Junior", "sénior", "CHIEF"])[grade]
    fields = np.array(["cook", "Пилот", "看護師"])[field]
    pairs = zip(grades, fields, strict=True)
    title = [f"{a} {b}, unit {rng.integers(10**6)}" for a, b in pairs]
    X = pd.DataFrame({"title": title, "x": rng.normal(size=n_rows)})
    return X, grade + field / 2 + X["x"].to_numpy() / 10 + rng.normal(0, 0.2, n_rows)


def sales(n_days, zone=None):
    """Three rows a day, with a trend, a weekend, an evening and a price's effect."""
    rng = np.random.default_rng(0)
    when = pd.date_range("2022", periods=3 * n_days, freq="480min").tz_localize(zone)
    X = pd.DataFrame({"when": when, "price": rng.normal(size=len(when))})
    calendar = 20 * (when.day_of_week >= 5) + 10 * (when.hour == 16)
    y = 100 + np.arange(len(when)) / 60 + np.asarray(calendar) - 5 * X["price"]
    return X, y.to_numpy() + rng.normal(0, 2, len(when))


def invoices(n_rows):
    """A product, two columns in order, a slope and a level."""
    rng = np.random.default_rng(0)
    shop = rng.choice(["north", "south", "web"], n_rows)
    price = rng.lognormal(3 + (shop == "web") / 2, 0.4).round(2)
    quantity = rng.integers(1, 30, n_rows)
    ordered = rng.uniform(0, 100, n_rows).round(1)
    return pd.DataFrame(
        {
            "shop": shop,
            "price": price,
            "quantity": quantity,
            "total": (price * quantity).round(2),
            "ordered": ordered,
            "shipped": (ordered + rng.exponential(25, n_rows)).round(1),
            "weight": (quantity / 3 + rng.normal(20, 3, n_rows)).round(2),
        }
    )


def whole_table_outputs(model, rows):
    """A whole-table model's answers and seeded draws, as lists for each column."""
    X = pd.DataFrame(rows)
    incomplete = X.mask(np.eye(*X.shape, dtype=bool))
    if isinstance(model, RBMImputer):
        found = {"transform": model.transform(incomplete)}
    else:
        found = {"cells": model.score_cells(X), "rows": model.score_samples(X)}
    if isinstance(model, RBMOutlierDetector):
        found["decisions"] = model.decision_function(X)
    if isinstance(model, TabularRBM):
        given = {"shop": "web", "total": slice(100, 400)}
        found |= {
            "sample": model.sample(12, random_state=0),
            "given": model.sample(12, given=given, random_state=0),
            "best": model.impute(incomplete),
            "drawn": model.impute(incomplete, n_draws=1, random_state=0)[0],
            "conditional": model.conditional(X, "weight")[1],
        }
    return {name: pd.DataFrame(table).to_dict("list") for name, table in found.items()}


def outputs(model, X):
    """What every deterministic method of the model makes of X."""
    return {
        name: getattr(model, name)(X) for name in ROW_METHODS if hasattr(model, name)
    }


def main_output(model, X):
    names = "predict_proba", "score_cells", "predict", "transform"
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)
