"""The losses of training, iteration by iteration."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .. import GaussianRBMTransformer
from ._common import Array, Display, as_text, fitted_model


@dataclass(eq=False, repr=False)
class LossCurveDisplay(Display):
    """Learning curves: the training loss, and with early stopping the validation loss.

    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    loss_curve : array-like of shape (n_iter,)
        The training loss after each iteration.
    validation_loss_curve : array-like or None, default=None
        The validation loss after each of the last iterations.
    initial_loss, initial_validation_loss : float or None, default=None
        The losses at iteration 0, which for a network show what pretraining gave.
    best_iteration : int or None, default=None
        The iteration whose weights were kept, counted from 1.
    has_penalties : bool, default=False
        Whether the training curve includes penalties, as that of fine-tuning does.
    same_measure : bool, default=True
        Whether the two losses are alike. If not, each gets an axis.
    name : str or None, default=None
        For the legend, where several models share the axes.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The training curve, and then any validation curve.
    ax_ : matplotlib Axes
        The axes of the training curve.
    figure_ : matplotlib Figure
        The figure that holds them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import ClassificationRBM
    >>> from skcrbm.plot import LossCurveDisplay
    >>> rbm = ClassificationRBM(early_stopping=True, random_state=0)
    >>> display = LossCurveDisplay.from_estimator(rbm.fit(*load_wine(return_X_y=True)))
    >>> [line.get_label() for line in display.lines_]
    ['training', 'validation']
    """

    loss_curve: Any
    _: KW_ONLY
    validation_loss_curve: Any = None
    initial_loss: float | None = None
    initial_validation_loss: float | None = None
    best_iteration: int | None = None
    same_measure: bool = True
    has_penalties: bool = False
    name: str | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, name: str | None = None, ax: Any = None, **style: Any
    ) -> "LossCurveDisplay":
        """Draw the curves of a fitted model.

        Parameters
        ----------
        estimator : estimator
            A model, or a pipeline or search that has one. A network's curves are
            those of fine-tuning; for pretraining, pass one of its ``rbms_``.
        name : str or None, default=None
            For the legend.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.plot``.

        Returns
        -------
        LossCurveDisplay
            The drawn display.
        """
        model = fitted_model(estimator)
        if not getattr(model, "loss_curve_", None):
            inner = [
                n for n in ("rbms_", "estimators_", "rbm_") if getattr(model, n, None)
            ]
            hint = f": pass an RBM from its {inner[0]}" if inner else ""
            raise ValueError(
                f"This {type(model).__name__} has run no iteration of its own{hint}."
            )
        return cls(
            model.loss_curve_,
            validation_loss_curve=getattr(model, "validation_loss_curve_", None),
            initial_loss=getattr(model, "initial_loss_", None),
            initial_validation_loss=getattr(model, "initial_validation_loss_", None),
            best_iteration=getattr(model, "best_iteration_", None),
            same_measure=not isinstance(model, GaussianRBMTransformer),
            has_penalties=hasattr(model, "coefs_"),
            name=name,
        ).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> "LossCurveDisplay":
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.plot``.

        Returns
        -------
        self
            The display.
        """
        ax = self._take_axes(ax)
        prefix = f"{as_text(self.name)}, " if self.name else ""
        from matplotlib.cbook import normalize_kwargs

        iterations, losses = self._points(self.loss_curve, self.initial_loss)
        dots = {"marker": "."} if len(iterations) < 10 else {}
        name = "training, with penalties" if self.has_penalties else "training"
        training = dots | {"label": prefix + name} | style
        self.lines_ = ax.plot(iterations, losses, **training)
        ax.set(xlabel="Iteration", ylabel="Loss")
        ax.locator_params(axis="x", integer=True)
        top = ax
        if self.validation_loss_curve is not None and len(self.validation_loss_curve):
            if not self.same_measure:
                top = ax.twinx()
                ax.set_ylabel("Training loss")
                top.set_ylabel("Validation loss")
            watched = self._points(
                self.validation_loss_curve, self.initial_validation_loss
            )
            color = self.lines_[0].get_color()
            dashed = {"label": f"{prefix}validation", "linestyle": "--", "color": color}
            shared = normalize_kwargs(training, self.lines_[0]) | dashed
            self.lines_ += top.plot(*watched, **shared)
            if self.best_iteration is not None:
                label = f"{prefix}weights kept"
                top.axvline(
                    self.best_iteration, color=color, linestyle=":", label=label
                )
        lines = ax.get_lines() if top is ax else ax.get_lines() + top.get_lines()
        top.legend(handles=[line for line in lines if line.get_label()[0] != "_"])
        return self

    def _points(self, curve: Any, initial: float | None) -> tuple[Array, Array]:
        """Return iterations and losses; a shorter curve is aligned at the end."""
        losses = np.array([*([] if initial is None else [initial]), *curve])
        return np.arange(-len(losses), 0) + len(self.loss_curve) + 1, losses
