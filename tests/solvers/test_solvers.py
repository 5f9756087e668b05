import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import seeds
from scipy.optimize import rosen, rosen_der

from skcrbm._solvers.lbfgs import minimize_lbfgs
from skcrbm._solvers.scg import minimize_scg
from skcrbm._solvers.stochastic import SGD, Adam, Gradient
from skcrbm._training.monitor import Monitor

minimisers = pytest.mark.parametrize("minimize", [minimize_scg, minimize_lbfgs])


def never_stop(vector, loss, moved):
    return False


def rosenbrock(vector):
    return rosen(vector), rosen_der(vector)


def quadratic(size, seed, dtype=np.float64):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(size, size))
    hessian = (root @ root.T + np.eye(size)).astype(dtype)
    optimum = rng.normal(size=size).astype(dtype)

    def loss_gradient(vector):
        error = vector.astype(dtype) - optimum
        return float(error @ hessian @ error) / 2, (hessian @ error).astype(float)

    return loss_gradient, optimum


@given(st.integers(1, 8), seeds)
def test_scg_solves_a_quadratic_in_about_one_step_for_each_dimension(size, seed):
    loss_gradient, optimum = quadratic(size, seed)
    found = minimize_scg(loss_gradient, np.zeros(size), size + 1, never_stop)
    assert_allclose(found, optimum, atol=1e-4)


def test_scg_keeps_its_pace_in_float32():
    loss_gradient, optimum = quadratic(30, 0, np.float32)
    precision = float(np.finfo(np.float32).eps)
    found = minimize_scg(
        loss_gradient, np.full(30, 50.0), 60, never_stop, precision=precision
    )
    assert_allclose(found, optimum, atol=1e-3)


@minimisers
@pytest.mark.parametrize("start", [[-1.2, 1.0], [0.0, 3.0], [0.5] * 6])
def test_rosenbrock(minimize, start):
    found = minimize(rosenbrock, np.array(start), 1000, never_stop)
    assert_allclose(found, 1, atol=1e-4)


def test_scg_leaves_negative_curvature():
    def double_well(x):
        return float(((x**2 - 1) ** 2).sum()), 4 * x * (x**2 - 1)

    found = minimize_scg(double_well, np.array([0.1, -0.2]), 100, never_stop)
    assert_allclose(np.abs(found), 1, atol=1e-6)


def test_scg_backs_off_from_an_undefined_loss():
    def barrier(x):
        return (x[0] - np.log(x[0]) if x[0] > 0 else np.nan), 1 - 1 / x

    assert_allclose(minimize_scg(barrier, np.array([30.0]), 100, never_stop), 1, 1e-5)


def test_rejected_steps_are_iterations_but_not_checks():
    reports, checks = [], []
    monitor = Monitor()
    monitor.watch(lambda vector: checks.append(vector) or 0.0)

    def callback(vector, loss, moved):
        reports.append(moved)
        return monitor(vector, loss, moved)

    minimize_scg(rosenbrock, np.array([-1.2, 1.0]), 30, callback)
    assert len(monitor.history.losses) == len(monitor.history.validation_losses) == 30
    assert len(checks) == sum(reports) < 30
    assert (np.diff(monitor.history.losses) <= 0).all()


@minimisers
@pytest.mark.parametrize(("max_iter", "stop_at"), [(0, 9), (4, 9), (9, 3)])
def test_iterations_end_at_the_limit_or_on_request(minimize, max_iter, stop_at):
    losses = []

    def callback(vector, loss, moved):
        losses.append(loss)
        return len(losses) == stop_at

    minimize(rosenbrock, np.array([-1.2, 1.0]), max_iter, callback)
    assert len(losses) == min(max_iter, stop_at)


@pytest.mark.usefixtures("each_kernel_path")
@pytest.mark.parametrize("momentum", [0.0, 0.8])
@pytest.mark.parametrize("decay", [0.0, 0.3])
@pytest.mark.parametrize("kind", [SGD, Adam])
def test_stochastic_steps_follow_the_textbook(kind, decay, momentum):
    rng = np.random.default_rng(0)
    vector = rng.normal(size=5)
    expected, first, second = vector.copy(), 0, 0
    solver = kind(0.1, momentum, decay, 3, np.zeros((kind.n_moments, 5)), 0)
    for step, gradient in enumerate(rng.normal(size=(6, 5)), start=1):
        solver.step(vector, Gradient(0.0, gradient.copy()))
        gradient[:3] += decay * expected[:3]
        if kind is SGD:
            first = momentum * first - 0.1 * gradient
            expected += first
        else:
            first = momentum * first + (1 - momentum) * gradient
            second = 0.999 * second + 0.001 * gradient**2
            size = np.sqrt(second / (1 - 0.999**step)) + 1e-8
            expected -= 0.1 * first / (1 - momentum**step) / size
    assert_allclose(vector, expected, rtol=1e-12)


@pytest.mark.parametrize("kind", [SGD, Adam])
def test_what_gets_no_gradient_ends_at_zero_and_not_among_the_subnormals(kind):
    vector = np.ones(3, np.float32)
    solver = kind(0.1, 0.9, 0.0, 3, np.ones((kind.n_moments, 3), np.float32), 0)
    for _ in range(1500):
        solver.step(vector, Gradient(0.0, np.zeros_like(vector)))
    assert not solver.moments[0].any()
