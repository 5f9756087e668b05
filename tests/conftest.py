import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_digits, load_wine

from skcrbm._kernels import selection

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def _read_only(*arrays):
    for array in arrays:
        array.setflags(write=False)
    return arrays


@pytest.fixture(scope="session")
def wine():
    return _read_only(*load_wine(return_X_y=True))


@pytest.fixture(scope="session")
def digits():
    return _read_only(*load_digits(return_X_y=True))


@pytest.fixture(scope="session")
def mixed():
    """Binary, grey, count and far-off columns, most of them with many zeros."""
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    binary = rng.random((90, 3)) < 0.2 + 0.5 * np.eye(3)[y]
    grey = rng.random(90) * (rng.random(90) < 0.4)
    counts = rng.poisson(0.4 * (1 + y))
    far = 1e6 + y + rng.normal(size=90)
    return _read_only(np.column_stack([binary, grey, counts, far]), y)


@pytest.fixture(autouse=True)
def no_silent_fallback():
    """A compiled kernel that fails must fail its test, not just hand over."""
    yield
    assert "failed" not in selection.selected().description


@pytest.fixture(scope="module", params=["arrays", "compiled"])
def each_kernel_path(request):
    name = f"skcrbm._kernels.{request.param}"
    module = pytest.importorskip(name, exc_type=ImportError)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "_selection", selection.Selection(module, name))
        yield


@pytest.fixture(scope="session", params=["complete", "incomplete"])
def table(request, mixed):
    X, y = mixed
    if request.param == "incomplete":
        X = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    return _read_only(X, y)


@pytest.fixture(scope="session")
def loans():
    """A frame as users have it, a real target, and a class."""
    rng, n = np.random.default_rng(0), 1200
    job = rng.choice(["clerk", "cook", "nurse"], n, p=[0.5, 0.3, 0.2])
    income = np.round(rng.lognormal(10 + (job == "nurse"), 0.3), 2)
    debt = rng.exponential(9000, n) * (rng.random(n) < 0.4)
    age, undeclared = rng.integers(18, 70, n), rng.random(n) < 0.15
    risk = (job == "cook") + 2 * (age < 26) + undeclared + debt / 2e4
    risk += rng.normal(0, 0.3, n)
    X = pd.DataFrame(
        {
            "job": np.where(np.arange(n) % 50 == 7, None, job),
            "age": age,
            "income": np.where(undeclared, np.nan, income),
            "debt": debt,
            "owner": rng.random(n) < age / 80,
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(age * 9, "D"),
        }
    )
    return X, risk, (risk > 0.9).astype(int)
