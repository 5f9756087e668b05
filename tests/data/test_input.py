"""Input as people have it, and the errors for what cannot be used."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import MinMaxScaler

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    DeepBeliefTransformer,
    GaussianRBMTransformer,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
    RBMImputer,
)

TRANSFORMER = BernoulliRBMTransformer(6, max_iter=5, random_state=0)
GAUSSIAN = GaussianRBMTransformer(6, max_iter=5, random_state=0)
RBM = ClassificationRBM(6, n_bins=None, group_lasso=0, max_iter=5, random_state=0)
NETWORK = PretrainedMLPClassifier(rbm=RBM, max_iter=3, random_state=0)
BELIEF = DeepBeliefClassifier(rbm=RBM, max_iter=3, random_state=0)
STACK = DeepBeliefTransformer(rbm=GAUSSIAN, random_state=0)
PER_CLASS = PerClassRBMClassifier(GAUSSIAN, random_state=0)


def name_of(estimator):
    return type(estimator).__name__


@pytest.fixture(
    params=[TRANSFORMER, GAUSSIAN, RBM, NETWORK, BELIEF, STACK, PER_CLASS], ids=name_of
)
def estimator(request):
    return clone(request.param)


@pytest.fixture(params=[RBM, NETWORK, BELIEF, PER_CLASS], ids=name_of)
def classifier(request):
    return clone(request.param)


def stops_early(estimator):
    return hasattr(estimator, "early_stopping")


def output(fitted, X):
    return fitted.predict_proba(X) if is_classifier(fitted) else fitted.transform(X)


def test_units_are_chosen_by_column(mixed):
    X, y = mixed
    rounded = X + [1e-9, -1e-9, 0, 0, 0, 0]  # noqa: RUF005
    rbm = clone(RBM).fit(rounded, y)
    assert rbm.visible_units_.tolist() == 4 * ["bernoulli"] + 2 * ["gaussian"]
    assert_allclose(rbm.visible_variance_, [1, 1, 1, 1, *X[:, 4:].var(axis=0)])
    assert (rbm.feature_offset_ == 0).all()
    assert (rbm.feature_scale_ == 1).all()

    rbm.set_params(visible_units="gaussian").fit(X, y)
    assert (rbm.visible_units_ == "gaussian").all()

    rbm.set_params(visible_units="bernoulli").fit(X, y)
    assert (rbm.visible_units_ == "bernoulli").all()
    assert_allclose(rbm.feature_offset_, [0, 0, 0, 0, *X[:, 4:].min(axis=0)])
    assert_allclose(rbm.feature_scale_, [1, 1, 1, 1, *np.ptp(X[:, 4:], axis=0)])


def test_the_min_max_map_equals_a_scaler_in_front(wine):
    X = wine[0] * 10
    scaled = MinMaxScaler().fit_transform(X)
    rbm = clone(TRANSFORMER).set_params(dtype="float64")
    assert_allclose(clone(rbm).fit_transform(X), rbm.fit_transform(scaled), atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_huge_offset_loses_nothing(estimator, container):
    seconds = np.random.default_rng(0).integers(2, 100, (80, 2)).astype(float)
    y = seconds[:, 0] > 50
    expected = output(clone(estimator).fit(seconds, y), seconds)
    timestamps = container(seconds + 1.7e9)
    assert_allclose(
        output(estimator.fit(timestamps, y), timestamps), expected, atol=1e-3
    )
    # Float32 holds these exactly, but not their products with the weights.
    single = container((seconds + 2**23).astype(np.float32))
    result = output(estimator.fit(single, y), single)
    assert result.dtype == np.float32
    assert_allclose(result, expected, atol=1e-3)


def test_constant_columns_do_no_harm(estimator, wine):
    X = np.column_stack([wine[0], np.tile([0, 0.1, 1, -7.3, 1e9], (178, 1))])
    result = output(estimator.fit(X, wine[1]), X)
    assert_allclose(output(estimator, X * (1 + 1e-9)), result, atol=1e-6)


@pytest.mark.parametrize("stored", ["bytes", "sparse"])
def test_input_is_never_converted_whole(estimator, stored):
    rng = np.random.default_rng(0)
    X = rng.integers(50, size=(40_000, 500), dtype=np.uint8) == 0
    X = X.view(np.uint8) if stored == "bytes" else sparse.csr_array(X)
    y = rng.integers(2, size=40_000)
    limits = {"max_iter", "rbm__max_iter"} & estimator.get_params().keys()
    estimator.set_params(**dict.fromkeys(limits, 1))
    output(clone(estimator).fit(X[:99], y[:99]), X[:99])  # Loads what loads lazily.
    tracemalloc.start()
    try:
        output(estimator.fit(X, y), X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40_000 * 500 * 4 / 2


@pytest.mark.parametrize(
    "names",
    [["b", "c", "a"], [-1, 1, 7], [2.0, 0.0, 5.0], [True, False, True], [-1, 1, 1]],
)
@pytest.mark.parametrize("container", [np.array, list, pd.Categorical])
def test_any_labels(classifier, wine, names, container):
    X, y = wine
    labels = np.array(names)[y]
    classes, indices = np.unique(labels, return_inverse=True)
    expected = classes[clone(classifier).fit(X, indices).predict(X)]
    assert_array_equal(classifier.fit(X, container(labels)).predict(X), expected)


@pytest.mark.parametrize("template", [RBM, NETWORK, BELIEF], ids=name_of)
def test_a_class_with_one_row_stays_in_training(template):
    X, y = np.eye(21), np.r_[np.arange(20) % 2, 2]
    model = clone(template).set_params(early_stopping=True, validation_fraction=0.8)
    assert getattr(model.fit(X, y), "rbms_", [model])[0].feature_mean_[20] > 0


BAD_FOR_ALL = {
    "max_iter": [-1, 2.5, "many"],
    "weight_decay": [-1, np.nan, np.inf],
    "solver": ["newton", None, ["adam"]],
    "early_stopping": ["yes", 1],
    "validation_fraction": [0, 1],
    "n_iter_no_change": [0],
    "tol": [-1],
    "n_bins": [1, 2.5, "many", 10**9],
    "categorical_features": ["all", None, [6], ["a"], [True], [0.5]],
    "verbose": [-1, "loud"],
    "random_state": ["seed", -1],
}
BAD_FOR_RBMS = {
    "n_components": [0, 2.0, True],
    "sampler": ["gibbs"],
    "n_gibbs_steps": [0],
    "learning_rate": [0, np.nan, "fast"],
    "learning_rate_schedule": ["cosine", None],
    "average": [1, "yes"],
    "sparsity_target": [0, 1, "auto"],
    "sparsity_strength": [-1],
    "momentum": [-0.1, 1],
    "batch_size": [0, None],
    "shuffle": ["no"],
    "centering": [None],
    "init": ["zeros"],
    "warm_start": ["no"],
    "dtype": [int, "float16", "real", None],
}
BAD_FOR_CLASSIFIERS = {
    "alpha": [-0.1, 1.1, np.nan, "half", [0.1, 0.2]],
    "input_dropout": [-0.1, 1, "some"],
    "class_weight": ["even", [1, 2], {0: -1}, {"0": 2}, {0: 0, 1: 0, 2: 0}],
}
BAD_VARIANCES = {"learn_variance": [1, "yes"]}
BAD_FOR_STACKS = {
    "hidden_layer_sizes": [0, (), (4, 0), 2.5, "wide"],
    "rbm": [MinMaxScaler(), [], [MinMaxScaler(), RBM], "rbm"],
    "verbose": [-1],
    "random_state": ["seed"],
}
BAD_FOR_NETWORK = {
    "rbm": [MinMaxScaler(), TRANSFORMER],
    "hidden_dropout": [0.5],
    "pretraining": ["supervised"],
    "max_time": [0, "auto", np.nan],
    "bias_compensation": ["no"],
    "refit_output": ["no"],
    "freeze_hidden": ["no"],
}
BAD_PARAMETERS = [
    (estimator, name, value)
    for estimator, table in [
        (TRANSFORMER, BAD_FOR_ALL | BAD_FOR_RBMS),
        (
            RBM,
            BAD_FOR_ALL
            | BAD_FOR_RBMS
            | BAD_FOR_CLASSIFIERS
            | {"visible_units": [1], "group_lasso": [-1, "some"]},
        ),
        (NETWORK, BAD_FOR_ALL | BAD_FOR_CLASSIFIERS | BAD_FOR_STACKS | BAD_FOR_NETWORK),
        (BELIEF, BAD_FOR_ALL | BAD_FOR_CLASSIFIERS | BAD_FOR_STACKS),
        (STACK, BAD_FOR_STACKS),
        (RBM, {"unlabeled": [[-1]], "unlabeled_weight": [-1, "some"]}),
        (
            RBMImputer(GAUSSIAN),
            {
                "rbm": [MinMaxScaler(), [GAUSSIAN]],
                "missing_values": [["?", "-"], b"?", 1j],
                "max_iter": [-1],
                "add_indicator": [1],
                "keep_empty_features": [1],
            },
        ),
        (RBM, BAD_VARIANCES),
        (GAUSSIAN, BAD_VARIANCES | {"gaussian": ["both", None]}),
        (
            PER_CLASS,
            {
                "rbm": [MinMaxScaler(), [GAUSSIAN] * 3],
                "weight_decay": [-1],
                "class_weight": ["even"],
                "verbose": [-1],
            },
        ),
    ]
    for name, values in table.items()
    for value in values
]


@pytest.mark.parametrize(("template", "name", "value"), BAD_PARAMETERS)
def test_bad_parameters_are_named(mixed, template, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        clone(template).set_params(**{name: value}).fit(*mixed)


@pytest.mark.parametrize("pretraining", [None, "unsupervised"])
def test_alpha_without_a_classification_rbm_is_an_error(mixed, pretraining):
    with pytest.raises(ValueError, match="alpha has no effect"):
        PretrainedMLPClassifier(alpha=0.5, pretraining=pretraining).fit(*mixed)


def test_numpy_scalars_are_plain_parameters(mixed):
    plain = {"alpha": 0.3, "learning_rate": 0.01, "weight_decay": 0.1, "batch_size": 9}
    scalars = {name: np.array(value)[()] for name, value in plain.items()}
    fits = (
        clone(RBM).set_params(**p).fit(*mixed).components_ for p in (plain, scalars)
    )
    assert_array_equal(*fits)


@pytest.mark.parametrize(("value", "cause"), [(-np.inf, "infinity"), (1j, "complex")])
def test_bad_columns_are_named(estimator, mixed, value, cause):
    (X, y), error = mixed, TypeError if value == 1j else ValueError
    good = pd.DataFrame(X, columns=list("abcdef"))
    bad = good.assign(d=pd.Series([*X[:-1, 3], value], dtype=object))
    with pytest.raises(error, match=f"(?=.*{cause}).*olumn 'd'"):
        estimator.fit(bad, y)
    if stops_early(estimator):
        with pytest.raises(error, match=r"(?=.*X_val).*olumn 'd'"):
            estimator.fit(good, y, X_val=bad, y_val=y)
    with pytest.raises(error, match="olumn 'd'"):
        output(estimator.fit(good, y), bad)
    array = bad.to_numpy()
    for given in (
        [array] if value == 1j else [array, sparse.csc_array(array.astype(float))]
    ):
        with pytest.raises(error, match="olumn 3"):
            estimator.fit(given, y)


def test_values_too_large_to_square_are_named(estimator, mixed):
    with pytest.raises(ValueError, match="column 4"):
        estimator.fit(mixed[0] * [1, 1, 1, 1, 1e200, 1], mixed[1])


@pytest.mark.parametrize(
    "weights",
    [-np.ones(90), np.zeros(90), np.ones(89), np.full(90, np.nan), ["a"] * 90],
)
def test_bad_weights_are_named(estimator, mixed, weights):
    X, y = mixed
    with pytest.raises(ValueError, match="sample_weight"):
        estimator.fit(X, y, weights)
    if stops_early(estimator):
        with pytest.raises(ValueError, match="sample_weight_val"):
            estimator.fit(X, y, X_val=X, y_val=y, sample_weight_val=weights)


def test_bad_labels_are_named(classifier, mixed):
    X, y = mixed
    for arguments, cause in [
        ({"y": 0 * y}, "one class"),
        ({"y": y[1:]}, "y has 89 labels"),
        ({"y": y + 0.5}, "y must hold"),
        ({"y": np.array([None, *"ab"] * 30)}, "y has missing labels"),
        ({"y": np.array([1, *"ab"] * 30, object)}, "y must hold"),
    ]:
        with pytest.raises(ValueError, match=cause):
            classifier.fit(**{"X": X, "y": y} | arguments)


@pytest.mark.parametrize("template", [RBM, NETWORK, BELIEF], ids=name_of)
def test_bad_validation_sets_are_named(template, mixed):
    (X, y), classifier = mixed, clone(template)
    for arguments, cause in [
        ({"X_val": X}, "y_val"),
        ({"y_val": y}, "X_val"),
        ({"X_val": X[:, 1:], "y_val": y}, "X_val"),
        ({"X_val": X, "y_val": y + 1}, r"y_val has labels \[3\]"),
    ]:
        with pytest.raises(ValueError, match=cause):
            classifier.fit(**{"X": X, "y": y} | arguments)
    with pytest.raises(ValueError, match="early_stopping=False"):
        classifier.set_params(early_stopping=False).fit(X, y, X_val=X, y_val=y)
    with pytest.raises(ValueError, match="early_stopping"):
        classifier.set_params(early_stopping=True).fit(X[:3], y[:3])


def test_partial_fit_refuses_what_a_stream_cannot_do(mixed):
    X, y = mixed
    started = clone(RBM).partial_fit(X, y, classes=[2, 1, 0])
    for rbm, labels, classes, cause in [
        (clone(RBM), y, None, "classes must be passed"),
        (clone(RBM).set_params(early_stopping=True), y, y, "early_stopping"),
        (clone(RBM).set_params(class_weight="balanced"), y, y, "class_weight"),
        (started, y, [0, 1, 2, 3], "classes is"),
        (started, y + 1, None, r"labels \[3\]"),
    ]:
        with pytest.raises(ValueError, match=cause):
            rbm.partial_fit(X, labels, classes=classes)


def test_inverse_transform_names_the_width_it_needs(mixed):
    with pytest.raises(ValueError, match="n_components=6"):
        clone(TRANSFORMER).fit(mixed[0]).inverse_transform(np.zeros((2, 5)))


def test_a_failed_fit_keeps_the_fitted_model(estimator, mixed, wine):
    expected = output(estimator.fit(*mixed), mixed[0])
    with pytest.raises(ValueError, match="sample_weight"):
        estimator.fit(*wine, sample_weight=[1])
    assert_array_equal(output(estimator, mixed[0]), expected)
