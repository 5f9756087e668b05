"""An adapter for each rival: its defaults, one thread, and what it needs of a frame."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .frames import text_columns, with_categories

# skrub reads a column as text from this many values on.
_MANY_VALUES = 40
# CatBoost's dictionaries keep what occurs this often.
_LEAST_OCCURRENCES = 5


def lightgbm(X: Any, regression: bool) -> tuple[Any, Any]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    # It refuses some characters in names.
    X = with_categories(X).set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)
    kind = LGBMRegressor if regression else LGBMClassifier
    return kind(n_jobs=1, verbose=-1, random_state=0), X


def stopped_lightgbm(X: Any, regression: bool) -> tuple[Any, Any]:
    model, X = lightgbm(X, regression)
    return StoppedLightGBM(model, regression), X


def realmlp(X: Any, regression: bool) -> tuple[Any, Any]:
    """Its tuned defaults, for the log loss. It takes no missing numbers."""
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    text = text_columns(X)
    X = X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "(blank)"))
    filler = make_column_transformer(
        (SimpleImputer(add_indicator=True), list(X.select_dtypes("number"))),
        remainder="passthrough",
    ).set_output(transform="pandas")
    options = {"n_threads": 1, "device": "cpu", "random_state": 0}
    if regression:
        model = RealMLP_TD_Regressor(**options)
    else:
        model = RealMLP_TD_Classifier(
            use_ls=False, val_metric_name="cross_entropy", **options
        )
    return make_pipeline(filler, model), with_categories(X)


def catboost(X: Any, regression: bool) -> tuple[Any, Any]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text, kind = (
        text_columns(X),
        CatBoostRegressor if regression else CatBoostClassifier,
    )
    X = X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "(blank)"))
    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return kind(cat_features=text, random_seed=0, **options), X


def catboost_with_text(X: Any, regression: bool) -> tuple[Any, Any]:
    """A column of many values is a category, and a copy of it is a text feature.

    CatBoost refuses a text in which no pair of words recurs, so that gets no copy.
    """
    model, X = catboost(_with_dates_as_numbers(X), regression)
    many = [name for name in text_columns(X) if X[name].nunique() >= _MANY_VALUES]
    copies = {f"{name} text": X[name].astype(str) for name in many}
    copies = {name: own for name, own in copies.items() if _has_common_pair(own)}
    return model.set_params(text_features=list(copies) or None), X.assign(**copies)


def _has_common_pair(texts: Any) -> bool:
    training = texts[: len(texts) * 4 // 5]
    pairs = Counter(pair for text in training for pair in pairwise(text.split()))
    return max(pairs.values(), default=0) >= _LEAST_OCCURRENCES


def calendar_lightgbm(X: Any, regression: bool) -> tuple[Any, Any]:
    """Stopped LightGBM with the hour, the weekday and, with 1.5 years, the season."""
    dates = pd.to_datetime(X.iloc[:, 0]).dt
    parts = {"hour": dates.hour, "weekday": dates.day_of_week}
    if np.ptp(dates.date[: len(X) * 4 // 5]).days >= 1.5 * 365:
        parts["day of year"] = dates.day_of_year
    return stopped_lightgbm(_with_dates_as_numbers(X).assign(**parts), regression)


def skrub(X: Any, regression: bool) -> tuple[Any, Any]:
    from skrub import tabular_pipeline

    pipeline = tabular_pipeline("regressor" if regression else "classifier")
    seeds = [name for name in pipeline.get_params() if name.endswith("random_state")]
    return pipeline.set_params(**dict.fromkeys(seeds, 0)), X


def _with_dates_as_numbers(X: Any) -> Any:
    X = X.copy()
    for name in text_columns(X):
        if X[name].dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            dates = pd.to_datetime(X[name], utc=True)
            X[name] = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return X


def boosting(X: Any, regression: bool) -> tuple[Any, Any]:
    model = ensemble.HistGradientBoostingClassifier(random_state=0)
    return QuantileBoosting() if regression else model, with_categories(X)


def scaled(X: Any, regression: bool) -> tuple[Any, Any]:
    """Logistic regression, or an MLP with a scaled target, on one-hot columns."""
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text_columns(X)),
        remainder=SimpleImputer(add_indicator=True),
    )
    mlp = TransformedTargetRegressor(
        MLPRegressor(random_state=0), transformer=StandardScaler()
    )
    model = mlp if regression else LogisticRegression(max_iter=1000)
    return make_pipeline(encoder, StandardScaler(), model), X


class StoppedLightGBM:
    """LightGBM at a low rate, with as many trees as five folds find best."""

    def __init__(self, model: Any, regression: bool) -> None:
        self.model = model
        self.regression = regression

    def fit(self, X: Any, y: Any) -> "StoppedLightGBM":
        import lightgbm

        settings = {"learning_rate": 0.03, "num_leaves": 8 if len(y) < 10_000 else 31}
        objective: dict[str, Any] = {"objective": "regression"}
        if not self.regression:
            self.classes_, labels = np.unique(y, return_inverse=True)
            objective = {"objective": "multiclass", "num_class": len(self.classes_)}
            objective = {"objective": "binary"} if labels.max() == 1 else objective
        curves = lightgbm.cv(
            settings | objective | {"num_threads": 1, "verbose": -1, "seed": 0},
            lightgbm.Dataset(X, y if self.regression else labels),
            num_boost_round=3000,
            stratified=not self.regression,
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        n_trees = len(next(iter(curves.values())))
        self.model.set_params(n_estimators=n_trees, **settings).fit(X, y)
        return self

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)

    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(X)


class QuantileBoosting:
    """One model for each level."""

    levels = 0.1, 0.5, 0.9

    def fit(self, X: Any, y: Any) -> "QuantileBoosting":
        kind = ensemble.HistGradientBoostingRegressor
        self.models = {
            level: kind(loss="quantile", quantile=level, random_state=0).fit(X, y)
            for level in self.levels
        }
        return self

    def predict(self, X: Any) -> Any:
        return self.models[0.5].predict(X)

    def predict_quantiles(self, X: Any, levels: Any) -> Any:
        return np.column_stack([self.models[level].predict(X) for level in levels])
