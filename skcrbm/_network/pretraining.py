"""Training a network's RBMs on all its rows, and their twins on the rows of folds.

Fine-tuning is chosen on folds. A fold's network must not have learned the labels of its
held-out rows, so it gets its own RBMs from the lowest layer on that learns any.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from .._rbm.predictor import Predictor
from .._rows.rows import Rows
from .._runtime.deadline import Deadline
from .._runtime.tasks import Observer, Task
from .._training.monitor import Monitor
from .._tuning.linear_score import with_linear_score
from .._tuning.plans import Fold, FoldModel, RBMPlan
from .._tuning.single_run import Run, prepare_rows
from .._tuning.splits import first_folds, n_enough_folds
from .._typing import Array, Matrix
from .stacking import Frozen, LayerPlan, LayerResult, fit_layer, plan_of, results_of
from .start import Pretrain


@dataclass
class Pretraining:
    """Trains the ``layers`` as they are asked for, and keeps their ``results``."""

    layers: Sequence[LayerPlan]
    deadline: Deadline
    task: Task
    keeps_fold_models: bool
    #: The lowest layer's matrix as ``predict`` reads it, if training's differs.
    as_predicted: Matrix
    results: list[LayerResult] = field(default_factory=list)

    def __call__(self, depth: int, rows: Rows, signs: Array | None) -> Predictor:
        deadline = self.deadline.share(1 / (len(self.layers) - depth))
        layer = self.layers[depth].limited(
            deadline, signs, None if depth else self.as_predicted
        )
        if isinstance(layer, RBMPlan) and depth == self._first_with_labels:
            layer = replace(layer, keeps_fold_models=self.keeps_fold_models)
        self.results.append(fit_layer(layer, rows, self.task))
        return self.results[-1].committee

    def folds(self, rows: Rows, seed: int) -> list[tuple[Fold, Pretrain]]:
        """Folds of the ``rows``, each with the RBMs for its network.

        They are those of the lowest search that has seen labels, if there is one.
        """
        depth = self._first_with_labels
        result = self.results[depth] if depth < len(self.results) else None
        models = (
            [] if result is None or isinstance(result, Frozen) else result.fold_models
        )
        n_labelled = len(rows.labelled())
        # An RBM that holds out rows to stop early has searched on the others alone.
        if not models or len(models[0].fold.is_kept) != n_labelled:
            return [
                (fold, partial(self._twin, None)) for fold in first_folds(rows, seed)
            ]
        models = models[: n_enough_folds(models[0].fold)]
        return [(_of_matrix(m.fold, rows), partial(self._twin, m)) for m in models]

    @property
    def _first_with_labels(self) -> int:
        learn = (
            plan_of(layer).has_labels and not isinstance(layer, Frozen)
            for layer in self.layers
        )
        return [*learn, True].index(True)

    def _twin(
        self, first: FoldModel | None, depth: int, rows: Rows, signs: Array | None
    ) -> Predictor:
        """A layer's RBM for a fold's ``rows``, with the settings of the real one."""
        layer = self.results[depth]
        committee = layer.committee
        if depth < self._first_with_labels:
            return committee
        if first and depth == self._first_with_labels:
            return Predictor.of_rbms([first.checkpoint.model], committee.target_means)
        result = results_of(layer)[0]
        assert result.settings
        n_epochs = result.history.best_iteration or len(result.history.losses)
        settings = replace(result.settings, n_epochs=n_epochs)
        plan = replace(
            plan_of(self.layers[depth]),
            observer=Observer(None, vars),
            grid=None if isinstance(layer, Frozen) else layer.grid,
            signs=signs,
        )
        data = prepare_rows(
            plan, rows if plan.has_labels else rows.without_labels(), None
        )
        data = with_linear_score(data, settings, result.seeds[0])
        monitor = Monitor(tracks=False, deadline=self.deadline)
        twin = Run(plan, settings, data, monitor, result.seeds).train(Task(None))
        return Predictor.of_rbms([twin.checkpoint.model], committee.target_means)


def _of_matrix(fold: Fold, rows: Rows) -> Fold:
    """A fold of some layer's inputs, as one of the network's ``rows``."""
    if fold.kept.X is rows.X:
        return fold
    kept, held_out = (
        replace(own, X=rows.X, layout=rows.layout) for own in (fold.kept, fold.held_out)
    )
    return replace(fold, kept=kept, held_out=held_out)
