"""What the monitor of an RBM's run looks at after each epoch."""

from collections.abc import Callable
from dataclasses import replace

from .._devices import place
from .._rbm.energy import RBM, fold_score
from .._rbm.parameters import Layer
from .._rbm.scaling import RBMScaling
from .._rows.rows import ScaledRows
from . import losses
from .monitor import Monitor
from .records import RBMSettings, TrainingSet


class FoldedRBM:
    """A copy of a model in training, with any linear score folded into its weights."""

    def __init__(self, rbm: RBM, score: Layer | None) -> None:
        self._source = rbm.parameters
        self.rbm = rbm
        if score:
            vector = rbm.parameters.vector
            dtype = vector.dtype
            score = Layer(score.weights.astype(dtype), score.bias.astype(dtype))
            self.rbm = replace(
                rbm,
                parameters=rbm.parameters.astype(dtype),
                folded_score=place(score, vector),
            )

    def updated(self) -> RBM:
        if self.rbm.folded_score:
            fold_score(self._source, self.rbm.folded_score, self.rbm.parameters)
        return self.rbm


def watch_validation(
    monitor: Monitor,
    model: FoldedRBM,
    scaling: RBMScaling,
    rows: ScaledRows,
    data: TrainingSet,
) -> None:
    validation = data.validation
    assert validation is not None
    rbm = model.rbm
    held_out = ScaledRows(validation, scaling, rows.dtype)
    log_scale = place(scaling.log_scale, validation.X)
    if grid := data.grid:
        monitor.watch(lambda _: losses.regression_loss(model.updated(), grid, held_out))
    else:
        monitor.watch(lambda _: losses.mean_loss(model.updated(), log_scale, held_out))
    if not monitor.tracks:
        if not rbm.parameters.has_labels:
            probe = losses.completion_probe(
                rbm, scaling, held_out, data.statistics.mean
            )
            monitor.watch(lambda _: probe())
        return
    monitor.track(
        {
            "reconstruction": losses.reconstruction_probe(rbm, held_out, scaling.scale),
            "free_energy_gap": losses.free_energy_gap_probe(
                rbm, log_scale, rows, held_out
            ),
        }
    )


def training_probe(
    settings: RBMSettings, rbm: RBM, rows: ScaledRows
) -> Callable[[], float] | None:
    """What a plain RBM's loss curve shows, since its batches have no loss."""
    if settings.n_classes:
        return None
    if settings.units.binary_visible and settings.units.binary_hidden:
        if rows.rows.layout:
            return losses.whole_pseudo_likelihood_probe(rbm, rows)
        return losses.pseudo_likelihood_probe(rbm, rows)
    return losses.reconstruction_probe(rbm, rows)
