"""An adapter for each rival: its defaults, one thread, and what it needs of a frame."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .frames import text_columns, with_categories


def lightgbm(X: Any, regression: bool) -> tuple[Any, Any]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    # It refuses some characters in names.
    X = with_categories(X).set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)
    kind = LGBMRegressor if regression else LGBMClassifier
    return kind(n_jobs=1, verbose=-1, random_state=0), X


def catboost(X: Any, regression: bool) -> tuple[Any, Any]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text, kind = (
        text_columns(X),
        CatBoostRegressor if regression else CatBoostClassifier,
    )
    X = X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "(blank)"))
    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return kind(cat_features=text, random_seed=0, **options), X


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
