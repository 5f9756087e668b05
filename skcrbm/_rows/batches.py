"""Which rows each step of an epoch takes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._devices import place
from .._kernels.elementary import slices
from .._kernels.random import Generator
from .._rbm.batch import Batch
from .._typing import Array
from .rows import ScaledRows


@dataclass(frozen=True)
class Block:
    """The batches of some steps, among ``rows`` in this ``order`` or else their own.

    A step's row of ``bounds`` has where its batch starts, where the unlabelled rows in
    it start, and where it stops.
    """

    rows: Batch
    order: Array | None
    bounds: Array

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, steps: slice) -> "Block":
        return replace(self, bounds=self.bounds[steps])

    def __iter__(self) -> Iterator[Batch]:
        rows = self.rows if self.order is None else self.rows[self.order]
        for start, middle, stop in self.bounds.tolist():
            batch = rows if stop - start == len(rows) else rows[start:stop]
            yield replace(batch, n_unlabelled=stop - middle) if middle < stop else batch


class Batches:
    """Batches of ``size`` rows, shuffled if there is a ``shuffler``.

    If the last ``n_unlabelled`` rows have no label, a batch has that many of each kind.
    An epoch then runs over the kind with more rows, and the other repeats meanwhile.
    Every step so has a whole batch of labelled rows, however rare they are.
    """

    def __init__(
        self,
        rows: ScaledRows,
        size: int,
        shuffler: Generator | None,
        n_unlabelled: int = 0,
    ) -> None:
        self.rows = rows
        self._size = size
        self._shuffler = shuffler
        self._counts = len(rows) - n_unlabelled, n_unlabelled
        #: The most labelled and unlabelled rows in a batch.
        self.sizes = [min(size, count) for count in self._counts]
        self.n_steps = math.ceil(max(self._counts) / size)
        self._taken = np.tile(self.sizes, (self.n_steps, 1))
        self._taken[-1, np.argmax(self._counts)] = (max(self._counts) - 1) % size + 1
        ends = np.append(0, self._taken.cumsum())
        self._bounds = np.column_stack([ends[:-1:2], ends[1::2], ends[2::2]])
        #: The labelled rows that an epoch takes, repeats included.
        self.n_labelled = int(self._taken[:, 0].sum())

    def blocks(self, n_epochs: int = 1) -> Iterator[Block]:
        """The steps of an epoch. Only a full batch can be had for several at once."""
        order = self._order()
        bounds = self._bounds if n_epochs == 1 else self._bounds.repeat(n_epochs, 0)
        if self.rows.kept is not None:
            yield Block(self.rows.kept, order, bounds)
            return
        n_at_once = self.rows.rows.block_length // sum(self.sizes)
        for steps in slices(len(bounds), n_at_once):
            part = slice(bounds[steps][0, 0], bounds[steps][-1, 2])
            rows = self.rows[part if order is None else order[part]]
            yield Block(rows, None, bounds[steps] - part.start)

    def _order(self) -> Array | None:
        X = self.rows.rows.X
        if self.n_steps == 1:
            return None
        if not all(self._counts):
            shuffler = self._shuffler
            return shuffler.permutation(len(self.rows), X) if shuffler else None
        kinds = np.repeat(np.tile([0, 1], self.n_steps), self._taken.ravel())
        order = np.empty(len(kinds), np.intp)
        for kind, count in enumerate(self._counts):
            places = self._passes(count, self._taken[:, kind].sum())
            order[kinds == kind] = kind * self._counts[0] + places
        return place(order, X)

    def _passes(self, count: int, length: int) -> Array:
        """``length`` places below ``count``, in as many passes as that takes."""
        if not self._shuffler or count <= self._size:
            return np.arange(length) % count
        passes = [self._shuffler.permutation(count) for _ in range(0, length, count)]
        return np.concatenate(passes)[:length]
