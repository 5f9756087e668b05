"""Training on PyTorch tensors: on a GPU if there is one, and else on the CPU."""

import argparse
from typing import Any

import numpy as np
import torch
from sklearn import config_context
from sklearn.datasets import load_digits

from skcrbm import ClassificationRBM

from .data import Split, add_data_option, load_split
from .literature import TASKS
from .report import print_table
from .speed.rivals import TorchClassificationRBM
from .speed.timing import interleave
from .speed.training import DISCRIMINATIVE


def race(models: dict[str, Any], data: Split, device: str, repeats: int) -> list[Any]:
    X, y, X_test = (
        torch.tensor(part, device=device) for part in (data.X, data.y, data.X_test)
    )

    def fit(model: Any) -> Any:
        model.fit(X, y)
        if X.device.type != "cpu":
            torch.accelerator.synchronize()
        return model

    runs = [lambda model=model: fit(model) for model in models.values()]
    rows = []
    for name, run in zip(models, interleave(repeats, *runs), strict=True):
        labels = torch.as_tensor(run.outcome.predict(X_test)).cpu().numpy()
        error = 100 * np.mean(labels != data.y_test)
        rows.append([name, f"{run.seconds:.3g}", f"{error:.2f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks.gpu", description=__doc__)
    add_data_option(parser)
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", default=default)
    parser.add_argument("--repeats", type=int, default=3, help="of the one epoch")
    parser.add_argument("--quick", action="store_true", help="a small trial on digits")
    options = parser.parse_args()
    task = TASKS["mnist-hybrid"]
    hybrid = ClassificationRBM(
        task.n_hidden, input_dropout=task.input_dropout, random_state=0, **task.rbm
    )
    if options.quick:
        X, y = load_digits(return_X_y=True)
        X = (X / 16).astype(np.float32)
        data = Split(X[::2], y[::2], X[1::2], y[1::2])
    else:
        data = load_split("mnist", options.data)
    ours = ClassificationRBM(500, max_iter=1, **DISCRIMINATIVE)
    theirs = TorchClassificationRBM(500, ours.learning_rate, ours.batch_size, 1)
    epoch = {"Discriminative epoch, 500 units": ours, "The same in autograd": theirs}
    whole = {f"Hybrid of {task.n_hidden:,} units, {hybrid.max_iter} epochs": hybrid}
    with config_context(array_api_dispatch=True):
        rows = race(epoch, data, options.device, options.repeats)
        rows += race(whole, data, options.device, 1)
    print_table([f"On {options.device}", "Seconds", "Error %"], rows)


if __name__ == "__main__":
    main()
