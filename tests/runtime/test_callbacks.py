"""scikit-learn's callbacks."""

import os
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from cases import ONE_OF_EACH, each_estimator, each_path, hybrid, main_output, network
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

callback = pytest.importorskip("sklearn.callback", reason="needs scikit-learn 1.9")


# They are protocols in scikit-learn 1.9, and base classes from 1.10 on.
BASES = [getattr(callback, "AutoPropagatedCallbackMixin", None), callback.FitCallback]


class Recorder(*BASES if BASES[0] else []):
    """Keeps every snapshot, and asks to stop each run after ``limit`` iterations."""

    max_propagation_depth = None

    def __init__(self, limit=None):
        self.limit, self.events, self.snapshots = limit, [], []

    def setup(self, estimator, context):
        self.events.append(("setup", id(context)))

    def teardown(self, estimator, context):
        self.events.append(("teardown", id(context)))

    def on_fit_task_begin(self, estimator, context):
        self.events.append(("begin", context))

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append(("end", context))
        if context.task_name != "iteration":
            return False
        self.snapshots.append(fitted_estimator)
        return context.task_id + 1 == self.limit


@each_path
def test_tasks_nest_and_listening_changes_nothing(template, mixed):
    X, y = mixed
    recorder = Recorder()
    model = clone(template).set_callbacks(recorder).fit(X, y)
    assert_array_equal(main_output(model, X), main_output(clone(template).fit(X, y), X))
    (first, _), *tasks, (last, _) = recorder.events
    assert (first, last) == ("setup", "teardown")
    open_tasks = []
    for event, context in tasks:
        if event == "begin":
            assert context.parent is (open_tasks[-1] if open_tasks else None)
            open_tasks.append(context)
        else:
            assert open_tasks.pop() is context
    assert not open_tasks
    assert len(recorder.snapshots) >= 2


@pytest.mark.parametrize("name", ["gaussian", "hybrid", "network", "belief", "imputer"])
def test_a_snapshot_is_the_model_of_a_shorter_fit(name, mixed):
    X, y = np.where(np.eye(90, 6, -3), np.nan, mixed[0]), mixed[1]
    template, recorder = clone(ONE_OF_EACH[name]), Recorder()
    if hasattr(template, "early_stopping"):
        template.set_params(early_stopping=False)
    model = clone(template).set_callbacks(recorder).fit(X, y)
    first = next(s for s in recorder.snapshots if type(s) is type(model))
    first = pickle.loads(pickle.dumps(first.set_callbacks()))
    assert first.n_iter_ == len(first.loss_curve_) == 1
    expected = main_output(template.set_params(max_iter=1).fit(X, y), X)
    assert_allclose(main_output(first, X), expected, atol=1e-12)
    assert abs(main_output(model, X) - expected).max() > 1e-6


@pytest.mark.parametrize("solver", ["scg", "lbfgs", "adam"])
def test_a_callback_stops_each_run(mixed, solver):
    model = network(rbm=hybrid(max_iter=9), solver=solver, max_iter=9)
    model.set_callbacks(Recorder(limit=2)).fit(*mixed)
    assert model.n_iter_ == model.rbms_[0].n_iter_ == 2


def test_a_failure_tears_down_and_leaves_nothing_behind(mixed):
    recorder = Recorder()
    model = hybrid(learning_rate=1e30).set_callbacks(recorder)
    before = dict(vars(model))
    with pytest.raises(ValueError, match="diverged"):
        model.fit(*mixed)
    assert recorder.events[-1][0] == "teardown"
    assert vars(model) == before


def test_streams_and_frozen_layers_report_too(mixed):
    recorder = Recorder()
    rbm = hybrid().set_callbacks(recorder).partial_fit(*mixed, classes=[0, 1, 2])
    network(rbm=FrozenEstimator(rbm)).set_callbacks(recorder).fit(*mixed)
    kinds = Counter(type(snapshot).__name__ for snapshot in recorder.snapshots)
    assert kinds == {"ClassificationRBM": 1, "PretrainedMLPClassifier": 3}


def scoring_monitor(scoring):
    name = "scoring_train" if BASES[0] else "scoring"
    return callback.ScoringMonitor(**{name: scoring})


def iterations(monitor):
    log = monitor.get_logs()
    rows = log.train_scores if BASES[0] else log.data
    return [row for row in rows if row["task_name"] == "iteration"]


def test_the_scoring_monitor_gets_the_users_rows_and_weights(mixed):
    (X, y), monitor = mixed, scoring_monitor("neg_log_loss")
    rbm = hybrid(max_iter=3).set_callbacks(monitor).fit(X, y, sample_weight=y == 0)
    last = iterations(monitor)[-1]
    assert last["task_id"] == 2
    assert_allclose(last["neg_log_loss"], rbm.predict_log_proba(X[y == 0])[:, 0].mean())


def test_a_monitor_on_the_template_scores_pretraining(mixed):
    monitor = scoring_monitor("accuracy")
    network(rbm=hybrid(max_iter=4).set_callbacks(monitor)).fit(*mixed)
    assert [0 <= row["accuracy"] <= 1 for row in iterations(monitor)] == [True] * 4


def test_routing_does_not_refuse_weights_that_no_callback_wants(mixed):
    recorder = Recorder()
    with config_context(enable_metadata_routing=True):
        network().set_callbacks(recorder).fit(*mixed, sample_weight=1 + mixed[1])
    assert len(recorder.snapshots) == 2 + 3


@each_estimator
def test_the_progress_bar_reaches_every_rbm(template, mixed, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")
    model = clone(template)
    if hasattr(model, "n_jobs"):
        model.set_params(n_jobs=2)
    pipeline = make_pipeline(StandardScaler(), model)
    pipeline.set_callbacks(callback.ProgressBar(max_propagation_depth=None)).fit(*mixed)
    lines = capsys.readouterr().out.splitlines()
    assert all("100%" in line for line in lines)
    n_rbms = len(getattr(model, "rbms_", [model]))
    assert sum("RBMTransformer - fit" in s or "RBM - fit" in s for s in lines) == n_rbms


def test_a_search_passes_callbacks_on(mixed):
    recorder = Recorder()
    search = GridSearchCV(hybrid(), {"alpha": [0, 1]}, cv=2, error_score="raise")
    search.set_callbacks(recorder).fit(*mixed)
    assert len(recorder.snapshots) == (2 * 2 + 1) * 2


def test_an_unknown_scikit_learn_fits_without_callbacks():
    program = """
import sklearn, sklearn.callback, sklearn.pipeline
sklearn.__version__ = "1.99.0"
sklearn.callback.CallbackSupportMixin._init_callback_context = None
from skcrbm import ClassificationRBM
model = ClassificationRBM(2, max_iter=0)
model._skl_callbacks = ["a default callback"]
model.fit([[0], [1]], [0, 1])
assert not hasattr(model, "set_callbacks")
"""
    subprocess.run(
        [sys.executable, "-c", program],
        check=True,
        env=os.environ | {"SKCRBM_KERNELS": "numpy"},
    )
