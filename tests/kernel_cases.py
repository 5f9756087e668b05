"""Random arguments for each kernel, and the comparison with its array version."""

import copy

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from skcrbm._kernels import arrays
from skcrbm._kernels.elementary import group_totals, spread
from skcrbm._kernels.steps import Lasso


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
        bounds, coefficients = self.bounds(), self.unit(4, self.m)
        first, last = (spread(ends, bounds) for ends in (bounds[:-1], bounds[1:] - 1))
        ordered = spread(self.choice(2, len(bounds) - 1), bounds)
        coefficients[0] = ordered * (first < np.arange(self.m))
        coefficients[1] /= group_totals(coefficients[1], bounds)
        coefficients[2] *= coefficients[0] + 1 - ordered
        coefficients[3] *= coefficients[0]
        return first, last, coefficients

    def csr(self):
        X = sparse.csr_array(
            self.big(self.n, self.c) * (self.unit(self.n, self.c) < 0.4)
        )
        return X.data, X.indices, X.indptr

    def factors(self):
        delta = self.unit(self.c, self.m + 3)
        return self.csr(), self.big(self.n), delta, delta[:, : self.m].sum(axis=0)

    def adam(self):
        weights, first = self.big(2, self.n, self.m)
        second = self.size**2 * (1 + self.unit(self.n, self.m))
        return weights, self.factors(), first, second, (0.1, 0.9, 0.99, 1e-3, 0.2)


ARGUMENTS = {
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
    "sgd_step": lambda d: (
        *d.big(3, d.m),
        *(0.1, float(d.choice([0, 0.9])), 0.2, d.m // 2),
    ),
    "adam_step": lambda d: (
        *d.big(3, d.m),
        d.size**2 * (1 + d.unit(d.m)),
        *(0.1, 0.9, 0.99, 1e-3, 0.2, d.m // 2),
    ),
    "add_lasso": lambda d: (
        d.big(d.n, d.m) * (np.arange(d.n) > 0).astype(d.dtype)[:, None],
        Lasso(
            bounds=np.union1d([0, 1, d.n], d.choice(d.n, 3)),
            variances=d.unit(d.n),
            strength=0.3,
            radius=float(d.choice([1e-7, 0.2])),
            per_unit=(per_unit := bool(d.choice(2))),
            width=d.m,
            n_exempt=per_unit * (d.m // 2),
            exempt_decays=d.unit(d.n),
        ),
        d.big(d.n, d.m),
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
    "add_sparse_projection": lambda d: (d.csr(), d.unit(d.c, d.m + 3), d.big(d.n, d.m)),
    "add_weighted_rows": lambda d: (d.csr(), d.unit(d.n), d.big(d.c)),
    "transposed": lambda d: (d.csr(), d.c),
    "compressed": lambda d: (
        np.where(d.unit(d.n, d.m) < 0.3, d.big(d.n, d.m), base := d.big(d.m)),
        *(base, d.unit(d.m)),
    ),
    "drop_entries": lambda d: (
        d.csr(),
        d.big(d.c),
        d.big(d.c),
        d.unit(d.n),
        d.unit(d.c),
        0.3,
    ),
    "lazy_adam_step": lambda d: (
        *d.adam(),
        rows := np.flatnonzero(d.choice(2, d.n)),
        d.choice([1, 2, 50], len(rows)),
        d.big(d.m),
    ),
}
USED_UP = {"sgd_step": 1, "adam_step": 1, "logistic_gradient": 1}
SUMS_OVER_UNITS = {
    "softplus_gains",
    "flip_gains",
    "posterior_gradient",
    "expand_groups",
    "contract_groups",
}


def assert_equals_reference(kernel, name, draw):
    dtype, size, shape = draw.dtype, draw.size, (draw.n, draw.m)
    outcomes = []
    drawn = ARGUMENTS[name](draw)
    for function in (kernel, getattr(arrays, name)):
        arguments = list(copy.deepcopy(drawn))
        result = function(*arguments)
        if name in USED_UP:
            del arguments[USED_UP[name]]
        written = [a for a in arguments if isinstance(a, np.ndarray)]
        results = (
            result if isinstance(result, tuple) else [0 if result is None else result]
        )
        outcomes.append(
            [*results, *written, *(arguments[0][:1] if name == "drop_entries" else [])]
        )
    n_terms = shape[0] + shape[1] * (name in SUMS_OVER_UNITS)
    rounding = 8 * np.finfo(dtype).eps
    for ours, reference in zip(*outcomes, strict=True):
        assert np.isfinite(ours).all()
        assert np.asarray(ours).dtype == np.asarray(reference).dtype
        assert_allclose(
            ours, reference, rtol=4 * rounding, atol=rounding * n_terms * max(size, 1)
        )
