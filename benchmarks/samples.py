"""A picture of digits drawn by class, from a classification RBM and a deep stack."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from skcrbm import BernoulliRBMTransformer, ClassificationRBM, DeepBeliefClassifier

from .data import add_data_option, load_split
from .scoring import add_jobs_option, run_all

N_ROWS, PER_CLASS = 20_000, 6
SHARED = {"max_iter": 15, "batch_size": 200, "learning_rate_schedule": "linear"}
TOP = ClassificationRBM(
    500,
    alpha=1,
    sampler="pcd",
    n_gibbs_steps=3,
    momentum=0,
    learning_rate=0.004,
    average=True,
    sparsity_target=0.05,
    sparsity_strength=0,
    random_state=0,
    **SHARED,
)
MODELS = {
    "ClassificationRBM": TOP,
    "DeepBeliefClassifier": DeepBeliefClassifier(
        rbm=[BernoulliRBMTransformer(500, **SHARED), TOP],
        max_iter=0,
        early_stopping=False,
        random_state=0,
    ),
}


def sheet(model: Any, folder: Path | None) -> Any:
    """One column for each digit."""
    data = load_split("mnist", folder).binarised().first(N_ROWS)
    labels = np.tile(np.arange(10), PER_CLASS)
    X, _ = model.fit(data.X, data.y).sample(
        len(labels), labels, means=True, random_state=0
    )
    return X.reshape(PER_CLASS, 10, 28, 28).swapaxes(1, 2).reshape(PER_CLASS * 28, -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    add_jobs_option(parser)
    parser.add_argument("--plot", type=Path, default=Path("samples.png"))
    options = parser.parse_args()
    sheets = run_all(
        sheet, ((model, options.data) for model in MODELS.values()), options.jobs
    )
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    for axes, title, image in zip(figure.subplots(1, 2), MODELS, sheets, strict=True):
        axes.imshow(image, cmap="gray_r", vmin=0, vmax=1)
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(options.plot)


if __name__ == "__main__":
    main()
