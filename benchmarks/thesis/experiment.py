"""The thesis's models, and the trials that measure them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.datasets import load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import MinMaxScaler

from skcrbm import BernoulliRBMTransformer, ClassificationRBM, PretrainedMLPClassifier

N_TRAINING = 124
#: How many of the other 54 rows validate, for each test and validation share.
N_VALIDATION = {"20, 10": 18, "15, 15": 27, "10, 20": 36}
# The thesis's plain RBM is trained like its classification RBM.
_PLAIN_RBM = {
    name: value
    for name, value in ClassificationRBM.textbook().get_params().items()
    if name in BernoulliRBMTransformer().get_params()
}
UNSUPERVISED = {
    "p1N_1": {"pretraining": "unsupervised", "freeze_hidden": True},
    "p1N_2": {"pretraining": "unsupervised"},
}
UNFOLDED = {
    "p12N": {"bias_compensation": False},
    "p12bN": {"bias_compensation": True},
    "refit": {"bias_compensation": True, "refit_output": True},
}


@dataclass(frozen=True)
class Wine:
    """Wine in a random order: training rows, then validation rows, then test rows."""

    X: Any
    y: Any
    n_validation: int = N_VALIDATION["20, 10"]

    @classmethod
    def split(cls, seed: int, *, scaled: bool = True) -> "Wine":
        X, y = load_wine(return_X_y=True)
        order = np.random.default_rng(seed).permutation(len(y))
        X, y = X[order], y[order]
        scaler = MinMaxScaler().fit(X[:N_TRAINING])
        return cls(scaler.transform(X) if scaled else X, y)

    @property
    def training(self) -> tuple[Any, Any]:
        return self.X[:N_TRAINING], self.y[:N_TRAINING]

    @property
    def validation(self) -> tuple[Any, Any]:
        rows = slice(N_TRAINING, N_TRAINING + self.n_validation)
        return self.X[rows], self.y[rows]

    @property
    def test(self) -> tuple[Any, Any]:
        rows = slice(N_TRAINING + self.n_validation, None)
        return self.X[rows], self.y[rows]

    def error(self, model: Any) -> float:
        X, y = self.test
        return 100 * float(np.mean(model.predict(X) != y))


def network(data: Wine, seed: int, rbm: Any = None, **options: Any) -> Any:
    """A fitted network, from a fitted RBM or else from a random start."""
    if rbm is None:
        options |= {"pretraining": None}
    else:
        options |= {"rbm": FrozenEstimator(rbm)}
    model = PretrainedMLPClassifier.textbook(random_state=seed, **options)
    X_val, y_val = data.validation
    return model.fit(*data.training, X_val=X_val, y_val=y_val)


def stages(
    data: Wine, seed: int, alpha: float | None, epochs: Sequence[int], **options: Any
) -> Iterator[tuple[int, Any]]:
    """One RBM after each number of epochs; without ``alpha`` it has no labels."""
    options |= {"warm_start": True, "random_state": seed}
    if alpha is None:
        rbm = BernoulliRBMTransformer(**_PLAIN_RBM | options)
    else:
        rbm = ClassificationRBM.textbook(alpha=alpha, **options)
    for total, more in zip(epochs, np.diff([0, *epochs]), strict=True):
        yield total, rbm.set_params(max_iter=more).fit(*data.training)


def fresh_trial(
    seed: int, alphas: Sequence[float], epochs: Sequence[int]
) -> dict[tuple[Any, ...], float]:
    """Every figure of one split, by (model, measure, epochs, alpha)."""
    data, results = Wine.split(seed), {}
    shares = {name: replace(data, n_validation=n) for name, n in N_VALIDATION.items()}

    def measure(
        name: str, key: tuple[Any, ...], data: Wine, *rbm: Any, **options: Any
    ) -> None:
        before = network(data, seed, *rbm, max_iter=0, **options)
        after = network(data, seed, *rbm, **options)
        results[(name, "before", *key)] = data.error(before)
        results[(name, "after", *key)] = data.error(after)
        results[(name, "iterations", *key)] = after.n_iter_

    for share, part in shares.items():
        measure(f"r12N {share}", (None, None), part)
    for n_epochs, rbm in stages(data, seed, None, epochs):
        for name, options in UNSUPERVISED.items():
            measure(name, (n_epochs, None), data, rbm, **options)
    for alpha in alphas:
        for n_epochs, rbm in stages(data, seed, alpha, epochs):
            for share, part in shares.items():
                results[f"cRBM {share}", "before", n_epochs, alpha] = part.error(rbm)
            for name, options in UNFOLDED.items():
                measure(name, (n_epochs, alpha), data, rbm, **options)
    raw = Wine.split(seed, scaled=False)
    for alpha in 0, 0.5, 1:
        for n_epochs, rbm in stages(
            raw, seed, alpha, epochs[:1], visible_units="gaussian"
        ):
            results["Gaussian cRBM", "before", n_epochs, alpha] = raw.error(rbm)
            measure("Gaussian refit", (n_epochs, alpha), raw, rbm, **UNFOLDED["refit"])
    return results


def fixed_split_trial(split: int, seed: int, n_epochs: int) -> dict[str, Any]:
    """Each fine-tuned model's test answers, counted on from the right class."""
    data = Wine.split(split)
    ((_, plain),) = stages(data, seed, None, [n_epochs])
    ((_, hybrid),) = stages(data, seed, 0.5, [n_epochs])
    models = {"r12N": network(data, seed)}
    for rbm, variants in (plain, UNSUPERVISED), (hybrid, UNFOLDED):
        for name, options in variants.items():
            models[name] = network(data, seed, rbm, **options)
    X, y = data.test
    return {name: (model.predict(X) - y) % 3 for name, model in models.items()}
