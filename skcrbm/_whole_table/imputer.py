"""Fitting an imputer: an RBM, which is then fine-tuned to infer missing values."""

from copy import deepcopy
from dataclasses import dataclass, replace

from .._checks import Parameters
from .._encoding.reader import Reader
from .._kernels.random import Generator
from .._network.stacking import Frozen, LayerPlan, LayerResult, fit_layer
from .._rows.rows import Rows
from .._runtime.tasks import Observer, Task
from .._training.completion import CompletionSettings, CompletionTrainer
from .._training.monitor import History, Monitor
from .._training.records import Checkpoint
from .._tuning import auto
from .._tuning.committee import CommitteeResult
from .._tuning.plans import RBMPlan


@dataclass(frozen=True)
class ImputerResult:
    """The RBM, and any copy of it that is ``fine_tuned`` to infer missing values."""

    rbm: LayerResult
    fine_tuned: Checkpoint | None
    history: History


def fit_imputer(
    plan: LayerPlan,
    given: Parameters,
    rows: Rows,
    reader: Reader,
    seed: int,
    task: Task,
    observer: Observer,
) -> ImputerResult:
    """Train an RBM on the rows of this ``reader``, and fine-tune it."""
    absences = reader.encoding.absences if reader.encoding else None
    defaults = auto.COMPLETION if absences is None else auto.TABLE_COMPLETION
    shape = auto.DataShape.of(defaults, rows.statistics)
    usual = auto.max_iter(shape, len(rows), defaults.batch_size)
    own_inference = given.flag("sample_posterior") or isinstance(plan, Frozen)
    n_epochs = given.integer("max_iter", 0, 0 if own_inference else usual)
    if n_epochs and absences is not None and isinstance(plan, RBMPlan):
        plan = replace(plan, defaults=auto.TABLE_START)
    rbm = fit_layer(plan, rows, task.begin_fit(2))
    monitor = Monitor()

    def finish(tuned: Checkpoint | None) -> ImputerResult:
        return ImputerResult(rbm, tuned, deepcopy(monitor.history))

    with (
        task.running("fine-tuning", n_epochs) as run,
        monitor.reporting(run, n_epochs, observer, finish),
    ):
        if not n_epochs:
            return finish(None)
        assert not isinstance(rbm, CommitteeResult)
        host = rows.viewed_on_host()
        rng = Generator(seed)
        settings = CompletionSettings(
            batch_size=defaults.batch_size,
            learning_rate=defaults.fastest_rate,
            weight_decay=defaults.prior / len(rows),
            group_lasso=defaults.lasso / len(rows),
            most_hidden=defaults.most_dropout,
            mean_field_steps=defaults.mean_field_steps,
        )
        trainer = CompletionTrainer(
            settings,
            rbm.checkpoint,
            host,
            n_epochs,
            monitor,
            rng,
            absences,
            reader.derived.members,
        )
        return finish(trainer.finish())
