"""Other libraries' arrays. array-api-strict stands in for a GPU.

Its "device1" refuses what the standard does not promise, and any silent way to NumPy.
It gets the host's random numbers, so its results must be NumPy's.
"""

import os
import pickle
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from cases import (
    EVERY_PATH,
    ONE_OF_EACH,
    PREDICTORS,
    each_estimator,
    each_path,
    hybrid,
    main_output,
    network,
    outputs,
)
from kernel_cases import Draw, assert_equals_reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import estimator_checks_generator

from skcrbm import BernoulliRBMTransformer, ClassificationRBM, PretrainedMLPClassifier
from skcrbm._devices import DeviceArray, place, to_host, wrap
from skcrbm._devices.device import Device
from skcrbm._kernels import arrays
from skcrbm._kernels.random import Generator

strict = pytest.importorskip("array_api_strict", reason="needs `make test-extras`")
torch = pytest.importorskip("torch", reason="needs `make test-extras`")
if os.environ.get("SCIPY_ARRAY_API") != "1":
    pytest.skip("needs `make test-extras`", allow_module_level=True)

tensors = pytest.importorskip("skcrbm._kernels.tensors")
TorchDispatchMode = pytest.importorskip(
    "torch.utils._python_dispatch"
).TorchDispatchMode

TORCH_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ELSEWHERE = ["cupy", "dpnp", "xpu", "mps"] + ["cuda"] * (TORCH_DEVICE == "cpu")


def remote(values, device="device1"):
    return strict.asarray(np.array(values), device=strict.Device(device))


def tensor(values):
    return torch.tensor(np.array(values), device=TORCH_DEVICE)


def assert_same(found, expected, like):
    assert type(found) is type(like)
    assert found.device == like.device
    assert to_host(found).dtype == expected.dtype
    assert_allclose(to_host(found), expected, rtol=1e-5, atol=1e-6)


def in_float64(template):
    """The defaults train in float32, which each library rounds in its own way."""
    if template.get_params().get("dtype") == "float32":
        return clone(template).set_params(dtype="float64")
    if template is EVERY_PATH["default_classifier"]:
        return clone(template).set_params(rbm=ClassificationRBM(dtype="float64"))
    return template


@pytest.fixture(autouse=True)
def dispatch():
    with config_context(array_api_dispatch=True):
        yield


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    """Or tensors on the processor would be trained on by NumPy."""
    monkeypatch.setattr(wrap(torch.zeros(1)).device, "is_host", False)


@each_path
def test_tensors_on_the_processor_train_as_arrays_do(template, table, monkeypatch):
    monkeypatch.undo()
    template = in_float64(template)
    X, y = (torch.tensor(np.array(values)) for values in table)
    expected = main_output(clone(template).fit(*table), table[0])
    assert_same(main_output(clone(template).fit(X, y), X), expected, X)


@each_path
def test_a_device_gives_numpys_results(template, table):
    X, y = table
    template = in_float64(template)
    # Weights that list no row twice. A last batch of a few complete rows would draw
    # nothing for missing values in NumPy, where a device always draws.
    weights = 4 + np.arange(len(y)) % 3
    expected = clone(template).fit(X, y, weights)
    model = clone(template).fit(remote(X), remote(y), remote(weights))
    found = outputs(model, remote(X))
    for name, values in outputs(expected, X).items():
        assert_same(found[name], values, remote(X))
    if hasattr(model, "score"):
        assert model.score(remote(X), remote(y)) == pytest.approx(expected.score(X, y))
    if hasattr(model, "loss_curve_"):
        assert {type(loss) for loss in model.loss_curve_} == {float}
        assert_allclose(model.loss_curve_, expected.loss_curve_, rtol=1e-5)


@pytest.mark.parametrize("moved", [remote, tensor])
def test_a_device_fills_a_number_from_its_near_copy(moved):
    level, noise = np.random.default_rng(0).normal(size=(2, 100))
    X = np.column_stack([level, level + 0.1 * noise])
    model = ClassificationRBM(4, max_iter=2, dtype="float64", random_state=0)
    rows = X + np.array([np.nan, 0])
    expected = clone(model).fit(X, level > 0).encode(rows)
    found = model.fit(moved(X), 1 * (level > 0)).encode(moved(rows))
    assert_same(found, expected, moved(X))
    assert np.ptp(expected[:, 0]) > 0.5


GENERATIVE = {
    "sample": lambda m, X: m.sample(5, n_steps=4, random_state=0),
    "means": lambda m, X: m.sample(5, n_steps=4, means=True, random_state=0),
    "tempered": lambda m, X: m.sample(5, n_steps=4, n_temperatures=3, random_state=0),
    "anneal": lambda m, X: m.anneal(5, n_steps=4, random_state=0),
    "gibbs": lambda m, X: m.gibbs(X, random_state=0),
    "log_likelihood": lambda m, X: m.log_likelihood(X),
    "inverse_transform": lambda m, X: m.inverse_transform(m.transform(X)),
}


@pytest.mark.filterwarnings("ignore:X has values other")
@pytest.mark.parametrize(
    "name",
    [
        "bernoulli",
        "gaussian_hidden",
        "hybrid",
        "stack",
        "belief",
        "per_class",
        "binned",
    ],
)
def test_generative_methods_follow_the_model(name, mixed):
    X, y = mixed
    expected = clone(EVERY_PATH[name]).fit(X, y)
    model = clone(expected).fit(remote(X), y)
    for method, call in GENERATIVE.items():
        if hasattr(model, "sample" if method in ("means", "tempered") else method):
            found, values = call(model, remote(X)), call(expected, X)
            if not isinstance(values, tuple):
                found, values = [found], [values]
            for pair in zip(found, values, strict=True):
                assert_same(*pair, remote(X))
    if hasattr(model, "log_partition"):
        short = {"n_runs": 4, "n_steps": 10}
        for rows, method in (None, "ais"), (X, "reverse"):
            assert_allclose(
                model.log_partition(rows, method=method, **short),
                expected.log_partition(rows, method=method, **short),
                rtol=1e-5,
            )


@each_path
def test_tensors_train_and_predict_as_the_same_model_does_in_numpy(template, table):
    X, y = table
    model = clone(template).fit(tensor(X).requires_grad_(), tensor(y))
    found = outputs(model, tensor(X))
    for name, values in outputs(model.to_numpy(), X).items():
        assert_same(found[name], values, tensor(X))
    again = clone(template).fit(tensor(X), y)
    assert torch.equal(main_output(again, tensor(X)), main_output(model, tensor(X)))


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(*pair, id=f"{name}-{pair[1].func.__name__}")
        for name, template in (ONE_OF_EACH | PREDICTORS).items()
        for pair in estimator_checks_generator(template)
        if "array_api" in pair[1].func.__name__
        and not any(other in str(pair[1].keywords) for other in ELSEWHERE)
    ],
)
def test_scikit_learns_checks(estimator, check):
    with config_context(array_api_dispatch=False):
        check(estimator)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "bfloat16", "float32"])
def test_tensors_learn(digits, dtype):
    X, y = tensor(digits[0]).to(getattr(torch, dtype)), tensor(digits[1])
    rbm = ClassificationRBM(32, alpha=0.01, max_iter=10, random_state=0)
    model = PretrainedMLPClassifier(rbm=rbm, max_iter=5, random_state=0)
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    assert model.coefs_[0].device == model.rbms_[0].components_.device == X.device


@pytest.fixture
def traffic(monkeypatch):
    """Counts what crosses to or from the device, and sizes that depend on values."""
    counts = Counter()

    def count(owner, name):
        original = getattr(owner, name)

        def counted(*arguments, **options):
            counts[name] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    for name in "upload", "download":
        count(Device, name)
    for name in "__bool__", "__int__", "__float__", "__index__", "item", "tolist":
        count(torch.Tensor, name)
    count(torch, "nonzero")
    return counts


@pytest.mark.parametrize(
    "name",
    [
        "bernoulli",
        "sgd",
        "gaussian",
        "gaussian_hidden",
        "hybrid",
        "discriminative",
        "persistent",
        "unlabelled",
        "adam",
        "binned",
    ],
)
def test_a_training_step_does_not_wait_for_the_host(name, table, traffic):
    X, y = map(tensor, table)
    by_batch_size = []
    for batch_size in 40, 10:
        clone(EVERY_PATH[name]).set_params(batch_size=batch_size).fit(X, y)
        traffic.clear()
        clone(EVERY_PATH[name]).set_params(batch_size=batch_size).fit(X, y)
        by_batch_size.append(dict(traffic))
    assert by_batch_size[0]["upload"] > 0
    assert by_batch_size[0] == by_batch_size[1]


@pytest.mark.parametrize("name", ["bernoulli", "hybrid", "binned"])
@pytest.mark.parametrize(
    "run",
    [
        lambda m, n: m.sample(5, n_steps=n),
        lambda m, n: m.sample(5, 1 if hasattr(m, "classes_") else None, n_steps=n),
        lambda m, n: m.sample(5, n_steps=n, n_temperatures=3),
        lambda m, n: m.anneal(5, n_steps=n),
        lambda m, n: m.log_partition(method="ais", n_runs=5, n_steps=n),
    ],
)
def test_a_chain_does_not_wait_for_the_host(name, run, mixed, traffic):
    model, waits = clone(EVERY_PATH[name]).fit(*map(tensor, mixed)), []
    for n_steps in 4, 4, 12:
        traffic.clear()
        run(model, n_steps)
        waits.append(dict(traffic))
    assert waits[1]["upload"] > 0
    assert waits[1] == waits[2]


class Launches(TorchDispatchMode):
    """Counts the calls that compute, and so are launched on a GPU."""

    count = 0

    def __torch_dispatch__(self, function, _, arguments=(), options=None):
        self.count += not (function.is_view or "empty" in function.__name__)
        return function(*arguments, **options or {})


@pytest.mark.parametrize(
    ("model", "with_missing", "most"),
    [
        (ClassificationRBM(alpha=0, input_dropout=0), False, 40),
        (ClassificationRBM(alpha=0), False, 48),
        (ClassificationRBM(alpha=0.1, linear_score=False), False, 95),
        (ClassificationRBM(alpha=0.1), False, 110),
        (BernoulliRBMTransformer(), False, 40),
        (ClassificationRBM(alpha=0.1, linear_score=False), True, 250),
        (ClassificationRBM(alpha=0.1), True, 265),
    ],
)
def test_the_calls_of_a_step(model, with_missing, most):
    X = 1.0 * (np.random.default_rng(0).random((80, 6)) < 0.5)
    X[0, 0] = np.nan if with_missing else 0
    X, y, counts = tensor(X), np.arange(80) % 3, []
    if isinstance(model, ClassificationRBM):
        # "auto" would add the steps of the runs that choose it.
        model = clone(model).set_params(group_lasso=0)
    for size in 40, 40, 8:
        with Launches() as launches:
            clone(model).set_params(batch_size=size, max_iter=1, average=False).fit(
                X, y
            )
        counts.append(launches.count)
    assert 10 < (counts[2] - counts[1]) / 8 <= most


@pytest.mark.parametrize("name", sorted(set(arrays.__all__) & set(dir(tensors))))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [0.01, 1, 30, 1e4])
def test_pytorchs_kernels_equal_their_references(name, dtype, size):
    def on_tensors(*arguments):
        placed = place(list(map(list, zip(arguments))), wrap(tensor([0])))
        result = getattr(tensors, name)(*(item for (item,) in placed))
        for argument, (item,) in zip(arguments, to_host(placed), strict=True):
            if isinstance(argument, np.ndarray):
                argument[...] = item
        return float(result) if name == "posterior_gradient" else to_host(result)

    for seed in range(4):
        assert_equals_reference(on_tensors, name, Draw(seed, dtype, size, 7, 20, 3))


def test_autocast_changes_nothing(mixed):
    X, y = tensor(mixed[0]).float(), mixed[1]
    model = hybrid(dtype="float32")
    expected = (
        model.fit(X, y).predict_proba(X),
        model.sample(3, n_steps=2, random_state=0)[0],
    )
    with torch.autocast(TORCH_DEVICE):
        found = (
            model.fit(X, y).predict_proba(X),
            model.sample(3, n_steps=2, random_state=0)[0],
        )
        assert torch.is_autocast_enabled(TORCH_DEVICE)
    assert all(map(torch.equal, found, expected))


def test_work_happens_with_the_arrays_device_selected(mixed, monkeypatch):
    X, selected, seen = remote(mixed[0]), [], set()

    @contextmanager
    def selecting(device):
        selected.append(device)
        yield
        selected.pop()

    upload = Device.upload
    monkeypatch.setattr(Device, "selected", selecting)
    monkeypatch.setattr(
        Device, "upload", lambda d, a: seen.add(d in selected) or upload(d, a)
    )
    model = hybrid().fit(X, mixed[1])
    model.predict(X), model.sample(2, n_steps=2)
    assert seen == {True}


@pytest.mark.parametrize("name", ["hybrid", "adam", "bernoulli"])
def test_a_device_without_float64_keeps_a_columns_offset(name, mixed):
    X, y = mixed[0].astype(np.float32), mixed[1]
    template = clone(EVERY_PATH[name])
    template.set_params(**{n: "float32" for n in template.get_params() if "dtype" in n})
    narrow, expected = remote(X, "no_float64"), clone(template).fit(X, y)
    for model in expected, clone(template).fit(narrow, y):
        found = to_host(main_output(model, narrow))
        assert_allclose(found, main_output(model.to_numpy(), X), atol=1e-4)
    assert_allclose(found, main_output(expected, X), atol=0.02)


def test_a_tensor_of_labels_needs_no_further_library(mixed, monkeypatch):
    monkeypatch.setitem(sys.modules, "array_api_compat", None)
    monkeypatch.setattr("skcrbm._devices.device._devices", {})
    X, y = mixed
    with config_context(array_api_dispatch=False):
        model = hybrid().fit(X, tensor(y), tensor(1.0 + y))
        assert_array_equal(model.components_, hybrid().fit(X, y, 1.0 + y).components_)


@pytest.mark.parametrize(("solver", "travels"), [("scg", False), ("lbfgs", True)])
def test_which_full_batch_solver_moves_its_vector(mixed, traffic, solver, travels):
    downloads = []
    for max_iter in 2, 6:
        traffic.clear()
        network(solver=solver, max_iter=max_iter).fit(*map(tensor, mixed))
        downloads.append(traffic["download"])
    assert (downloads[1] > downloads[0]) == travels


def test_draws_come_from_the_device(traffic):
    like, noise = wrap(tensor(np.zeros(20_000, np.float32))), Generator(0)
    draws = noise.uniform(like), noise.normal(like), noise.permutation(50, like)
    assert not traffic["upload"]
    uniform, normal, order = to_host(draws)
    assert_allclose([uniform.mean(), uniform.var()], [1 / 2, 1 / 12], atol=0.01)
    assert_allclose([normal.mean(), normal.var()], [0, 1], atol=0.04)
    assert sorted(order) == list(range(50)) != list(order)


def test_a_stream_of_tensors_resumes_from_a_pickle(mixed):
    X, y = map(tensor, mixed)
    model = hybrid(sampler="pcd").partial_fit(X[:45], y[:45], tensor([0, 1, 2]))
    resumed = pickle.loads(pickle.dumps(model))
    for stream in model, resumed:
        stream.partial_fit(X[45:], y[45:])
    assert torch.equal(model.components_, resumed.components_)


def test_stored_models_open_without_pytorch(mixed, tmp_path):
    X, y = mixed
    models = [clone(template).fit(tensor(X), y) for template in ONE_OF_EACH.values()]
    stored = [(model, to_host(main_output(model, tensor(X)))) for model in models]
    (tmp_path / "models").write_bytes(pickle.dumps((stored, X)))
    program = """
import pickle, sys, numpy
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "array_api_compat"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
stored, X = pickle.load(open(sys.argv[1], "rb"))
for model, expected in stored:
    method = getattr(model, "predict_proba", None) or model.transform
    numpy.testing.assert_allclose(method(X), expected, rtol=1e-5, atol=1e-6)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "models"], check=True)


@each_estimator
def test_a_numpy_model_goes_to_any_device_and_no_other_does(template, mixed):
    X, y = mixed
    model = clone(template).fit(X, y)
    assert_same(main_output(model, remote(X)), main_output(model, X), remote(X))
    with pytest.raises(ValueError, match=r"same namespace.*device1.*to_numpy"):
        main_output(model.fit(remote(X), y), remote(X, "device2"))


@each_estimator
def test_a_device_without_float64(template, wine):
    X, y = wine[0].astype(np.float32), wine[1]
    dtypes = {name: "float32" for name in template.get_params() if "dtype" in name}
    template = clone(template).set_params(**dtypes)
    model = clone(template).fit(remote(X, "no_float64"), y)
    found = to_host(main_output(model, remote(X, "no_float64")))
    assert_allclose(found, main_output(clone(template).fit(X, y), X), atol=0.02)


def test_string_labels_and_validation_rows_from_elsewhere(mixed):
    X, y = mixed[0], np.array(["a", "b", "c"])[mixed[1]]
    expected = network().fit(X, y, X_val=X[:20], y_val=y[:20])
    model = network().fit(remote(X), y, X_val=X[:20], y_val=y[:20])
    assert_array_equal(model.predict(remote(X)), expected.predict(X))
    with pytest.raises(ValueError, match="X_val cannot be sparse"):
        model.fit(remote(X), y, X_val=sparse.csr_array(X), y_val=y)


def test_bad_tensors_are_refused_by_their_cause(mixed):
    X, y = map(tensor, mixed)
    with pytest.raises(TypeError, match="sparse tensor"):
        hybrid().fit(X.to_sparse(), y)
    with pytest.raises(ValueError, match="Complex"):
        hybrid().fit(X * 1j, y)
    X[3, 4] = torch.inf
    with pytest.raises(ValueError, match="Column 4 of X contains infinity"):
        hybrid().fit(X, y)


def test_searches_and_workers_take_tensors(mixed, monkeypatch):
    monkeypatch.undo()  # It would not reach the workers.
    X, y = map(tensor, mixed)
    search = GridSearchCV(hybrid(), {"alpha": [0, 1]}, cv=2, error_score="raise")
    assert search.fit(X, y).predict(X).device == X.device
    one, two = (clone(ONE_OF_EACH["per_class"]).set_params(n_jobs=n) for n in (1, 2))
    assert torch.allclose(one.fit(X, y).energy_coef_, two.fit(X, y).energy_coef_)


def test_assignment_by_index_is_numpys():
    expected = np.arange(24.0).reshape(4, 6)
    found = DeviceArray(remote(expected))
    for key in (
        np.s_[np.array([3, 0]), :][0],
        np.s_[:, np.array([5, 1, 2])],
        np.s_[2:99],
    ):
        for array in found, expected:
            array[key] = -2 * array[key]
        assert_array_equal(to_host(found), expected)
