"""Every estimator, over generated settings and data: finite output or a clear error."""

import os
import pickle
import re

import numpy as np
import pytest
from cases import ROW_METHODS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import skcrbm

# A longer search: SKCRBM_EXAMPLES=2000 make test ARGS="-k test_generated"
N_EXAMPLES = int(os.environ.get("SKCRBM_EXAMPLES", 15))
CLEAR_ERRORS = re.compile(
    "has no effect|has no meaning|only one class|no labelled row|too large"
    "|cannot hold out|rbm must be|rbm cannot have|has no row of positive"
    "|sparse X|cannot be None|cannot share evenly|is a category"
)
COLUMNS = [
    lambda rng, n: rng.random(n) < 0.3,
    lambda rng, n: rng.random(n),
    lambda rng, n: rng.poisson(0.5, n),
    lambda rng, n: np.full(n, rng.choice([0, 1, -3.3, 1e15])),
    lambda rng, n: rng.normal(size=n) * 10.0 ** rng.choice([-300, -30, 0, 30, 200]),
    lambda rng, n: 1.7e18 + 1e9 * rng.integers(99, size=n),
    lambda rng, n: rng.standard_cauchy(n) ** 3,
    lambda rng, n: rng.choice([np.nan, 0, 1, 2.5], n),
    lambda rng, n: np.full(n, np.nan),
]
CHOICES = {
    "n_components": [1, 3],
    "hidden_layer_sizes": [1, 3, (3, 2)],
    "alpha": [0, 0.01, 1],
    "sampler": ["cd", "pcd"],
    "n_gibbs_steps": [2],
    "learning_rate": [1e-9, 1, 1e9],
    "learning_rate_schedule": ["linear"],
    "average": [True, False],
    "momentum": [0, 0.999],
    "weight_decay": [0, 1e3],
    "input_dropout": [0, 0.99],
    "hidden_dropout": [0.9],
    "sparsity_target": [1e-9, 0.999],
    "batch_size": [1, 7, 10**9],
    "shuffle": [False],
    "centering": [False],
    "init": ["small", "uniform"],
    "early_stopping": [True, False],
    "validation_fraction": [0.01, 0.99],
    "dtype": ["float64"],
    "gaussian": ["hidden", "auto"],
    "visible_units": ["bernoulli", "gaussian"],
    "learn_variance": [True, False],
    "class_weight": ["balanced", {0: 1e6}],
    "unlabeled": [2],
    "pretraining": ["labels_throughout", "unsupervised", None],
    "bias_compensation": [False],
    "refit_output": [False],
    "freeze_hidden": [True],
    "n_bins": [None, 2, "auto"],
    "categorical_features": [[0]],
    "n_target_bins": [2, 50],
    "sample_posterior": [True],
    "contamination": [0.5],
    "cv": [2],
    "group_lasso": [0, 1e3],
    "max_time": [1e-9],
    "n_ordinal_units": [0],
    "add_indicator": [True],
    "keep_empty_features": [True],
}
PLAIN = ["BernoulliRBMTransformer", "GaussianRBMTransformer"]


@st.composite
def estimators(draw, name):
    model = getattr(skcrbm, name)(random_state=0)
    own = model.get_params()
    choices = {key: values for key, values in CHOICES.items() if key in own}
    if "solver" in own:
        choices["solver"] = ["lbfgs", "adam"] if "rbm" in own else ["sgd"]
    changed = draw(st.sets(st.sampled_from(sorted(choices)), max_size=5))
    chosen = {key: draw(st.sampled_from(choices[key])) for key in sorted(changed)}
    if "rbm" in own:
        kinds = PLAIN + ["TabularRBM"] * (name == "RBMImputer")
        if own.keys() & {"alpha", "alphas"}:
            kinds = ["RegressionRBM" if "Regress" in name else "ClassificationRBM"]
        kinds = ["TabularRBM"] if name == "RBMOutlierDetector" else kinds
        chosen["rbm"] = draw(st.sampled_from(kinds).flatmap(estimators))
    if "max_iter" in own:
        chosen["max_iter"] = draw(st.sampled_from([2, 5, 0]))
    if "cv" in own:
        chosen["rbm"].set_params(max_iter=chosen["rbm"].max_iter or 1)
    small = {"n_components": 4} if "n_components" in own else {}
    return model.set_params(**small | chosen)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n_rows = draw(st.sampled_from([30, 6, 3, 2, 1]))
    makers = draw(st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=5))
    X = np.column_stack([make(rng, n_rows) for make in makers]).astype(float)
    if draw(st.booleans()) and not (abs(X) > 1e38).any():
        X = X.astype(np.float32)
    weights = rng.choice([0, 1e-6, 1, 1e6], n_rows) if draw(st.booleans()) else None
    if weights is not None:
        weights[0] = 1
    X = sparse.csr_array(X) if draw(st.booleans()) else X
    return X, np.arange(n_rows) % 3, weights


def was_driven_apart(model, error):
    """Only a wild rate may diverge, or plain SGD, whose steps have no bound."""
    values = [
        value
        for name, value in model.get_params().items()
        if name.endswith(("learning_rate", "solver"))
    ]
    return "diverged" in str(error) and (1e9 in values or "sgd" in values)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [n for n in skcrbm.__all__ if n != "show_versions"])
@settings(max_examples=N_EXAMPLES)
@given(data=st.data(), table=tables())
def test_finite_output_or_a_clear_error(name, data, table):
    model = data.draw(estimators(name))
    if hasattr(model, "monotonic_cst") and data.draw(st.booleans()):
        model.set_params(monotonic_cst=[1] * table[0].shape[1])
        table = table[0], table[1] % 2, table[2]
    before = pickle.dumps(model)
    try:
        model.fit(*table)
    except (TypeError, ValueError) as error:
        if not (CLEAR_ERRORS.search(str(error)) or was_driven_apart(model, error)):
            raise
        assert pickle.dumps(model) == before
        return
    X, found = table[0], {}
    for method in filter(lambda name: hasattr(model, name), ROW_METHODS):
        try:
            found[method] = getattr(model, method)(X)
        except ValueError as error:
            # Rows of zero weight may lie far outside the model's range, and a squared
            # error outside that of float32.
            excused = table[2] is not None or method == "reconstruction_error"
            if not (excused and "too large" in str(error)):
                raise
    if hasattr(model, "explain"):
        found["importances"] = model.feature_importances_
    if hasattr(model, "sample"):
        drawn = model.sample(2, n_steps=3, random_state=0)
        drawn = drawn[0] if isinstance(drawn, tuple) else drawn
        had_blanks = np.isnan(X.toarray() if sparse.issparse(X) else X).any(axis=0)
        found["sample"] = np.where(had_blanks & np.isnan(drawn), 0, drawn)
    for method, values in found.items():
        assert np.isfinite(values.data if sparse.issparse(values) else values).all(), (
            method
        )
