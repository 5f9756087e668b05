"""The rivals, each behind ``fit`` and scikit-learn's attributes."""

import logging
from typing import Any

import numpy as np
import torch
from torch.nn import functional


class TorchClassificationRBM:
    """The discriminative RBM in plain autograd, with PyTorch's fused Adam.

    It trains where X is, and predicts NumPy labels.
    """

    def __init__(
        self, n_hidden: int, learning_rate: float, batch_size: int, n_epochs: int
    ) -> None:
        self.n_hidden, self.learning_rate = n_hidden, learning_rate
        self.batch_size, self.n_epochs = batch_size, n_epochs

    def fit(self, X: Any, y: Any) -> "TorchClassificationRBM":
        torch.manual_seed(0)
        X, y = torch.as_tensor(X), torch.as_tensor(y).long()
        n_classes = int(y.max()) + 1
        self.mean = X.mean(dim=0)
        X = X - self.mean
        self.hidden = torch.nn.Linear(X.shape[1], self.n_hidden, device=X.device)
        self.labels = torch.nn.Linear(self.n_hidden, n_classes, device=X.device)
        parameters = [*self.hidden.parameters(), *self.labels.parameters()]
        optimizer = torch.optim.Adam(parameters, self.learning_rate, fused=True)
        for _ in range(self.n_epochs):
            for batch in torch.randperm(len(y), device=X.device).split(self.batch_size):
                optimizer.zero_grad()
                functional.cross_entropy(self._logits(X[batch]), y[batch]).backward()
                optimizer.step()
        return self

    @torch.no_grad()
    def predict(self, X: Any) -> Any:
        chunks = (torch.as_tensor(X) - self.mean).split(256)
        labels = torch.cat([self._logits(chunk).argmax(dim=1) for chunk in chunks])
        return labels.cpu().numpy()

    def _logits(self, X: torch.Tensor) -> torch.Tensor:
        pre_activations = self.hidden(X)[:, None] + self.labels.weight
        return functional.softplus(pre_activations).sum(dim=2) + self.labels.bias


class LearnergyRBM:
    """learnergy's RBM, trained for one epoch."""

    def __init__(self, n_hidden: int, learning_rate: float, batch_size: int) -> None:
        self.n_hidden, self.learning_rate = n_hidden, learning_rate
        self.batch_size = batch_size

    def fit(self, X: Any) -> "LearnergyRBM":
        from learnergy.models.bernoulli import RBM

        logging.disable(logging.INFO)
        torch.manual_seed(0)
        rows = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.zeros(len(X)))
        rbm = RBM(X.shape[1], self.n_hidden, steps=1, learning_rate=self.learning_rate)
        rbm.fit(rows, batch_size=self.batch_size, epochs=1)
        self.components_ = rbm.W.detach().numpy().T
        self.intercept_visible_ = rbm.a.detach().numpy()
        self.intercept_hidden_ = rbm.b.detach().numpy()
        return self


def direct_pseudo_likelihood(rbm: Any, X: Any) -> Any:
    """One softplus for each row, pixel and unit, in NumPy's fastest stable form."""

    def softplus(values: Any) -> Any:
        return np.maximum(values, 0) + np.log(1 + np.exp(-np.abs(values)))

    weights = np.ascontiguousarray(rbm.components_.T, X.dtype)
    pre_activations = X @ weights + rbm.intercept_hidden_.astype(X.dtype)
    scores = np.empty(len(X), X.dtype)
    for i, (flip, pre_activation) in enumerate(
        zip(1 - 2 * X, pre_activations, strict=True)
    ):
        # A row's pixels in blocks that stay in the cache.
        flipped = [
            softplus(
                pre_activation + flip[j : j + 128, None] * weights[j : j + 128]
            ).sum(axis=1)
            for j in range(0, len(flip), 128)
        ]
        gains = np.concatenate(flipped) - softplus(pre_activation).sum()
        scores[i] = -softplus(gains + flip * rbm.intercept_visible_).sum()
    return scores
