"""Each compiled kernel against its array version."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import seeds
from scipy import sparse
from scipy.special import expit

from skcrbm._kernels import arrays
from skcrbm._kernels.elementary import group_totals, spread
from skcrbm._kernels.random import Generator

compiled = pytest.importorskip("skcrbm._kernels.compiled", exc_type=ImportError)


class Draw:
    """Random arguments for n rows, m units and c classes."""

    def __init__(self, seed, dtype, size, n, m, c):
        self.rng, self.dtype, self.size = np.random.default_rng(seed), dtype, size
        self.n, self.m, self.c = n, m, c

    def big(self, *shape):
        return (self.size * self.rng.uniform(-1, 1, shape)).astype(self.dtype)

    def unit(self, *shape):
        return self.rng.random(shape).astype(self.dtype)

    def noise(self):
        return self.unit(self.n, self.m) if self.rng.random() < 0.5 else None

    def labels(self):
        return self.rng.integers(self.c, size=self.n)

    def choice(self, values, shape=None):
        return self.rng.choice(values, shape)

    def bounds(self):
        return np.unique([0, *self.rng.integers(self.m, size=self.m // 3), self.m])

    def groups(self):
        bounds, recipe = self.bounds(), self.unit(4, self.m)
        first, last = (spread(ends, bounds) for ends in (bounds[:-1], bounds[1:] - 1))
        ordered = spread(self.choice(2, len(bounds) - 1), bounds)
        recipe[0] = ordered * (first < np.arange(self.m))
        recipe[1] /= group_totals(recipe[1], bounds)
        recipe[2] *= recipe[0] + 1 - ordered
        recipe[3] *= recipe[0]
        return first, last, recipe

    def csr(self):
        X = sparse.csr_array(
            self.big(self.n, self.c) * (self.unit(self.n, self.c) < 0.4)
        )
        return X.data, X.indices, X.indptr


ARGUMENTS = {
    "add_bias": lambda d: (d.big(d.n, d.m), d.big(d.m)),
    "logistic_units": lambda d: (d.big(d.n, d.m), d.big(d.m)),
    "hidden_units": lambda d: (
        d.big(d.n, d.m),
        d.big(d.choice([0, d.c]), d.m),
        d.labels(),
        d.noise(),
        d.big(d.n, d.m),
    ),
    "bernoulli_units": lambda d: (
        d.big(d.n, d.m),
        d.big(d.m),
        -d.unit(d.m),
        1 + d.unit(d.m),
        d.noise(),
    ),
    "group_units": lambda d: (
        *(d.big(d.n, d.m), d.big(d.m), -d.unit(d.m), bounds := d.bounds()),
        d.unit(d.n, len(bounds) - 1) if d.choice(2) else None,
    ),
    "expand_groups": lambda d: (d.big(d.m, d.n), *d.groups(), d.big(d.m, d.n)),
    "contract_groups": lambda d: (d.big(d.m, d.n), *d.groups()),
    "categorical": lambda d: (d.big(d.n, d.c), d.unit(d.n)),
    "softplus_gains": lambda d: (3 * d.big(d.n, d.m), d.big(d.c, d.m)),
    "flip_gains": lambda d: (
        3 * d.big(d.n, d.m),
        d.big(d.c, d.m),
        d.choice([0, 1, 1, 0.3, -0.5, 2.5], (d.n, d.c)).astype(d.dtype),
    ),
    "posterior_gradient": lambda d: (
        3 * d.big(d.n, d.m),
        d.big(d.c, d.m),
        d.big(d.c),
        d.labels(),
        d.unit(d.n),
        float(d.choice([0, 0.4, 1])),
        *(d.big(d.n, d.m), d.big(d.c, d.m), d.big(d.c)),
        *(d.unit(0), d.unit(0)),
    ),
    "softmax_gradient": lambda d: (
        d.big(d.n, d.c),
        d.labels(),
        d.unit(d.n),
        d.big(d.c),
    ),
    "logistic_gradient": lambda d: (d.big(d.n, d.m), d.unit(d.n, d.m), d.big(d.m)),
    "weigh_phase": lambda d: (
        d.unit(d.n, d.m),
        d.labels(),
        d.big(d.n),
        *(d.big(c := d.choice([0, d.c]), d.m), d.big(c)),
    ),
    "centre_signal": lambda d: (d.big(d.n, d.m), d.big(d.n), d.big(d.m)),
    "sgd_step": lambda d: (
        *d.big(3, d.m),
        *(0.1, float(d.choice([0, 0.9])), 0.2, d.m // 2),
    ),
    "adam_step": lambda d: (
        *d.big(3, d.m),
        d.size**2 * (1 + d.unit(d.m)),
        *(0.1, 0.9, 0.99, 1e-3, 0.2, d.m // 2),
    ),
    "standardise": lambda d: (
        d.big(d.n, d.m),
        *(1 + d.rng.random((2, d.m))),
        d.big(d.n, d.m),
    ),
    "drop_values": lambda d: (
        values := d.big(d.n, d.m),
        *(values[0], d.unit(d.n), d.unit(d.m), 0.3, d.big(d.n, d.m)),
    ),
    "column_moments": lambda d: (d.big(d.n, d.m), d.rng.dirichlet(np.ones(d.n))),
    "add_sparse_projection": lambda d: (d.csr(), d.unit(d.c, d.m), d.big(d.n, d.m)),
    "add_sparse_back_projection": lambda d: (
        d.csr(),
        d.unit(d.n, d.m),
        d.big(d.c, d.m),
    ),
    "uniform_draws": lambda d: (np.random.SFC64(d.n), np.zeros(2 * d.m, np.float32)),
}
USED_UP = {"sgd_step": 1, "adam_step": 1, "logistic_gradient": 1}
SUMS_OVER_UNITS = {
    "softplus_gains",
    "flip_gains",
    "posterior_gradient",
    "expand_groups",
    "contract_groups",
}


def test_every_kernel_is_compared():
    twins = {name for name in arrays.__all__ if hasattr(compiled, name)}
    assert set(ARGUMENTS) == set(arrays.__all__) == twins


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ARGUMENTS)
@given(
    seed=seeds,
    # On both sides of each type's factoring limit, and far beyond.
    size=st.sampled_from([0.01, 1, 8, 22, 23, 177, 178, 1e4]),
    shape=st.tuples(st.integers(1, 19), st.integers(1, 150), st.integers(1, 5)),
)
def test_compiled_equals_reference(name, dtype, seed, size, shape):
    outcomes = []
    drawn = ARGUMENTS[name](Draw(seed, dtype, size, *shape))
    for module in (compiled, arrays):
        arguments = list(copy.deepcopy(drawn))
        result = getattr(module, name)(*arguments)
        if name in USED_UP:
            del arguments[USED_UP[name]]
        written = [a for a in arguments if isinstance(a, np.ndarray)]
        outcomes.append([0 if result is None else result, *written])
    n_terms = shape[0] + shape[1] * (name in SUMS_OVER_UNITS)
    rounding = 8 * np.finfo(dtype).eps
    for ours, reference in zip(*outcomes, strict=True):
        assert np.isfinite(ours).all()
        assert np.asarray(ours).dtype == np.asarray(reference).dtype
        assert_allclose(
            ours, reference, rtol=4 * rounding, atol=rounding * n_terms * max(size, 1)
        )


@pytest.mark.parametrize("module", [arrays, compiled])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_logistic_function_is_precise_in_its_tail_and_keeps_nan(module, dtype):
    values = np.r_[np.linspace(-40, 40, 2001), np.nan].astype(dtype)
    result = values[None].copy()
    module.logistic_units(result, np.zeros_like(values))
    bound = (2 + np.abs(values[:-1])) * np.finfo(dtype).eps
    assert (abs(result[0, :-1] / expit(values[:-1].astype(float)) - 1) <= bound).all()
    assert np.isnan(result[0, -1])


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 22), (np.float64, 177)])
def test_runs_of_the_largest_factors_neither_overflow_nor_vanish(dtype, shift, sign):
    drive = np.full((1, 5000), sign * 1e4, dtype)
    gains = compiled.softplus_gains(
        drive, np.repeat(dtype([[shift], [-shift]]), 5000, 1)
    )
    expected = np.array([[1, -1]]) * 5000 * shift * (sign > 0)
    assert_allclose(gains, expected, rtol=1e-6, atol=1e-2)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2"])
def test_any_type_and_layout_of_input_is_read(dtype):
    X = np.asfortranarray(np.arange(12).reshape(4, 3) % 5).astype(dtype)[::2]
    X.setflags(write=False)
    out = np.empty((2, 3))
    compiled.standardise(X, np.ones(3), np.full(3, 2.0), out)
    assert_array_equal(out, (X.astype(float) - 1) / 2)


def test_bulk_draws_are_the_generators_own():
    expected = np.random.Generator(np.random.SFC64(7)).random(10_000, np.float32)
    noise, like = Generator(7), np.empty((50, 100), np.float32)
    assert_array_equal(np.ravel([noise.uniform(like), noise.uniform(like)]), expected)
