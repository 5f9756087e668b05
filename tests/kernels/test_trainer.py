"""The compiled trainer against the reference in array operations, step by step."""

from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    GaussianRBMTransformer,
    RegressionRBM,
    TabularRBM,
)
from skcrbm._kernels import arrays, selection
from skcrbm._kernels.random import Generator
from skcrbm._rbm.gradient import Objective
from skcrbm._training.compiled.gate import ACCEPTED
from skcrbm._training.compiled.steps import CompiledSteps
from skcrbm._training.rbm_trainer import RBMTrainer
from skcrbm._training.records import RBMSettings
from skcrbm._training.trainer import Trainer

compiled = pytest.importorskip("skcrbm._kernels.compiled", exc_type=ImportError)

SHORT = {"max_iter": 2, "batch_size": 16, "dtype": "float64", "random_state": 0}
PLAIN_SGD = {"solver": "sgd", "momentum": 0, "weight_decay": 0}


def classifier(**settings):
    usual = {
        "n_bins": None,
        "group_lasso": 0.0,
        "input_dropout": 0.0,
        "calibrate": False,
    }
    return ClassificationRBM(5, **usual | {"linear_score": False} | SHORT | settings)


MODELS = {
    "discriminative": classifier(alpha=0, input_dropout=0.3, group_lasso=0.01),
    "binned": classifier(alpha=0, n_bins=4, input_dropout=0.3, linear_score=True),
    "hybrid": classifier(alpha=0.5, solver="sgd"),
    "share": classifier(alpha=0.1, input_dropout=0.2, linear_score=True),
    "unshuffled": classifier(alpha=0.1, shuffle=False, n_gibbs_steps=2),
    "full batch": classifier(alpha=0.5, batch_size=90, max_iter=4, **PLAIN_SGD),
    "generative": classifier(alpha=1, n_bins=4, sampler="pcd", group_lasso=0.01),
    "binned share": classifier(alpha=0.2, n_bins=4, linear_score=True),
    "unlabelled": classifier(alpha=0, unlabeled=2, linear_score=True),
    "persistent unlabelled": classifier(alpha=1, unlabeled=2, sampler="pcd"),
    "monotone": classifier(alpha=0.3, unlabeled=2, monotonic_cst=[1, -1, 0, 0, 0, 1]),
    "regression": RegressionRBM(5, alpha=0, group_lasso=0.01, calibrate=False, **SHORT),
    "hybrid regression": RegressionRBM(
        5, alpha=0.3, group_lasso=0, calibrate=False, **SHORT
    ),
    "bernoulli": BernoulliRBMTransformer(5, **SHORT),
    "direct": BernoulliRBMTransformer(70, sampler="pcd", **PLAIN_SGD, **SHORT),
    "gaussian": GaussianRBMTransformer(5, **SHORT),
    "mixed pcd": GaussianRBMTransformer(
        5,
        gaussian="auto",
        sampler="pcd",
        n_gibbs_steps=2,
        learn_variance=False,
        **SHORT,
    ),
    "table": TabularRBM(8, n_bins=4, **SHORT),
}


def steps_of(model, module, X, y, monkeypatch, one_by_one=True):
    """The parameters, average and loss after each step; and the reference's steps."""
    found, by_reference = [], []
    take_steps, reference = RBMTrainer.take_steps, Trainer.take_steps

    def recorded(trainer, block, rates, averages):
        size = 1 if one_by_one else len(block)
        losses = []
        for part in (slice(i, i + size) for i in range(0, len(block), size)):
            losses += take_steps(trainer, block[part], rates[part], averages[part])
            found.append(np.r_[trainer._moving, trainer.vector, losses[-1]])
        return losses

    def counted(trainer, block, *others):
        by_reference.extend([1] * len(block))
        return reference(trainer, block, *others)

    with monkeypatch.context() as patch:
        patch.setattr(selection, "_selection", selection.Selection(module, ""))
        patch.setattr(RBMTrainer, "take_steps", recorded)
        patch.setattr(Trainer, "take_steps", counted)
        model = clone(model).fit(X, y, 1.5 + np.arange(len(y)) % 3)
        assert selection.selected().module is module
    return np.array(found), len(by_reference)


@pytest.mark.parametrize("one_by_one", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", MODELS)
def test_it_takes_the_steps_of_the_reference(
    name, container, one_by_one, mixed, monkeypatch
):
    model = MODELS[name]
    X, y = mixed
    if model.n_bins != 4:
        X = container(X)
    elif container is not np.asarray:  # Only a wider model's batches are made sparse.
        model = clone(model).set_params(n_components=64)
    if isinstance(model, RegressionRBM):
        y = y + mixed[0][:, 3]
    ours, n_left = steps_of(model, compiled, X, y, monkeypatch, one_by_one)
    expected, n_steps = steps_of(model, arrays, X, y, monkeypatch, one_by_one)
    assert n_left == 0 < n_steps
    assert_allclose(ours, expected, atol=1e-7)


def test_wide_sparse_rows_take_the_lazy_steps_of_the_reference(monkeypatch):
    X = sparse.random(90, 3000, 0.003, "csr", random_state=0)
    lazy, original = [], CompiledSteps._lazy_state
    monkeypatch.setattr(
        CompiledSteps,
        "_lazy_state",
        lambda *arguments: lazy.append(original(*arguments)) or lazy[-1],
    )
    model, y = classifier(alpha=0, input_dropout=0.2), np.arange(90) % 3
    ours, n_left = steps_of(model, compiled, X, y, monkeypatch)
    assert n_left == 0
    assert None not in lazy
    assert_allclose(ours, steps_of(model, arrays, X, y, monkeypatch)[0], atol=1e-7)


def test_many_chains_and_rows_that_are_read_in_blocks(mixed, monkeypatch):
    monkeypatch.setattr("skcrbm._rows.rows.COPIED_VALUES", 60)
    monkeypatch.setattr("skcrbm._rows.matrices._CHUNK_VALUES", 1000)
    model = classifier(alpha=0.9, unlabeled=2, batch_size=25)
    ours, expected = (
        steps_of(model, module, *mixed, monkeypatch, False)[0]
        for module in (compiled, arrays)
    )
    assert len(ours) == 2 * 3
    assert_allclose(ours, expected, atol=1e-7)


def test_the_reference_takes_over_once_the_label_weights_are_large(mixed, monkeypatch):
    model = classifier(alpha=0.3, input_dropout=0.2, learning_rate=300.0)
    ours, n_left = steps_of(model, compiled, *mixed, monkeypatch, False)
    expected, n_steps = steps_of(model, arrays, *mixed, monkeypatch, False)
    assert 0 < n_left < n_steps
    assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        ClassificationRBM(),
        ClassificationRBM(alpha=0.01),
        ClassificationRBM(alpha=1, unlabeled=2),
        RegressionRBM(),
        BernoulliRBMTransformer(),
        GaussianRBMTransformer(),
        TabularRBM(),
    ],
)
def test_the_defaults_are_compiled(model, mixed, monkeypatch):
    model = clone(model).set_params(max_iter=2)
    found, n_left = steps_of(model, compiled, *mixed, monkeypatch, False)
    assert n_left == 0 < len(found)


@pytest.mark.parametrize("record", [RBMSettings, Objective])
def test_a_setting_that_the_gate_does_not_list_goes_to_the_reference(
    record, mixed, monkeypatch
):
    accepted = ACCEPTED[record]
    assert accepted.keys() == {field.name for field in fields(record)}
    monkeypatch.delitem(accepted, next(iter(accepted)))
    assert steps_of(classifier(alpha=0), compiled, *mixed, monkeypatch)[1] == 2 * 6


@pytest.mark.parametrize("count", [2**14, 2**14 + 1])
@pytest.mark.parametrize("n_before", [0, 1])
def test_many_draws_at_once_are_numpys_own(count, n_before):
    ours, numpys = Generator(0), np.random.Generator(np.random.SFC64(0))
    for size in n_before, count, 3:
        found = ours.uniform(np.empty(size, np.float32))
        assert_array_equal(found, numpys.random(size, np.float32))
