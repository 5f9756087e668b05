"""The coordinates in which the weights of one-of-K groups are trained.

A category's weights are centred under its frequencies. A binned number's are a linear
term plus one ramp for each bin (Gorishniy et al. 2022), centred likewise: weight decay
then pulls towards a straight line, and one step moves all the knots on one side.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .. import _kernels as kernels
from .._devices import place, to_host
from .._typing import Array
from .layout import Layout


@dataclass(frozen=True)
class RowBasis:
    """The basis for weights with a row for each unit, as ``expand_groups`` takes it."""

    layout: Layout
    first: Array
    last: Array
    coefficients: Array

    @classmethod
    def of(cls, layout: Layout, mean: Array, dtype: DTypeLike) -> "RowBasis":
        first, last = np.tile(np.arange(len(mean)), (2, 1))
        share = np.zeros(len(mean))
        for _, part in layout.groups():
            first[part] = part.start
            last[part] = part.stop - 1
            seen = mean[part] if mean[part].any() else np.ones_like(mean[part])
            share[part] = seen / seen.sum()
        follows = layout.ordered & (first < np.arange(len(mean)))
        slope = follows * np.diff(layout.line, prepend=0)
        return cls(
            layout, first, last, np.array([follows, share, layout.ramp, slope], dtype)
        )

    def total_variance(self) -> float:
        """The total variance of the inputs in this basis. A lone unit counts as 1."""
        _, share, ramp, _ = self.coefficients
        on = self.shares_moved()
        total = (~self.layout.grouped).sum() + np.square(ramp) @ (on * (1 - on))
        for _, part in self.layout.groups():
            line = self.layout.line[part]
            total += share[part] @ np.square(line - share[part] @ line)
        return max(float(total), 1.0)

    def shares_moved(self) -> Array:
        """The share of the rows that each coordinate moves; a half for a line."""
        shares = self.coefficients[1].copy()
        for _, part in self.layout.groups():
            if self.layout.ordered[part.start]:
                shares[part] = shares[part][::-1].cumsum()[::-1]
                shares[part.start] = 0.5
        return shares.clip(0, 1)

    def centre(self, weights: Array, bias: Array) -> None:
        """In place, move each group's mean into the bias, which changes no output."""
        for group, part in self.layout.groups():
            mean = self.coefficients[1, part] @ weights[part]
            weights[group] -= mean
            bias += mean

    def coordinates(self, weights: Array, signs: Array | None = None) -> Array:
        """The shortest that expand to these centred weights, and have any ``signs``."""
        out = weights.astype(np.float64)
        for _, part in self.layout.groups():
            if not self.layout.ordered[part.start]:
                ramp = self.layout.ramp[part, None]
                precision = 1 / np.square(np.where(ramp > 0, ramp, 1))
                out[part] -= (precision * out[part]).sum(axis=0) / precision.sum()
                out[part] *= np.sqrt(precision)
                continue
            ramp, slope = self.coefficients[2:, part][:, 1:].astype(np.float64)
            steps = np.diff(out[part], axis=0) / ramp[:, None]
            slope = slope / ramp
            line = slope @ steps / (1 + slope @ slope)
            if signs is not None and (sign := signs[part.start]).any() and len(slope):
                steepest = (sign * steps / np.maximum(slope, 1e-12)[:, None]).min(
                    axis=0
                )
                line = sign * np.maximum(np.minimum(sign * line, steepest), 0)
            out[part] = np.vstack([line, steps - np.outer(slope, line)])
        return out


@dataclass(frozen=True)
class Basis:
    """The basis for a flat vector. Each block has its own, a start and a width."""

    blocks: list[tuple[RowBasis, int, int]]

    def expand(self, coordinates: Array, out: Array | None = None) -> Array:
        out = np.empty_like(coordinates) if out is None else out
        out[:] = coordinates
        for rows, start, width in self.blocks:
            source, target = (_block(v, rows, start, width) for v in (coordinates, out))
            kernels.expand_groups(
                source, rows.first, rows.last, rows.coefficients, target
            )
        return out

    def contract(self, gradient: Array) -> None:
        """Turn a vector's gradient into that of its coordinates, in place."""
        for rows, start, width in self.blocks:
            block = _block(gradient, rows, start, width)
            kernels.contract_groups(block, rows.first, rows.last, rows.coefficients)

    def coordinates(self, vector: Array, signs: Array | None = None) -> Array:
        out = to_host(vector).copy()
        for rows, start, width in to_host(self.blocks):
            block = _block(out, rows, start, width)
            own = None if signs is None else _block(to_host(signs), rows, start, width)
            block[:] = rows.coordinates(block, own)
        return place(out, vector)


def _block(vector: Array, rows: RowBasis, start: int, width: int) -> Array:
    return vector[start : start + len(rows.first) * width].reshape((-1, width))
