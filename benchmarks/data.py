"""The data sets, from a folder or else from scikit-learn's public fetchers."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import CountVectorizer

BUNDLED_TABLES = {
    "wine": datasets.load_wine,
    "digits": datasets.load_digits,
    "breast cancer": datasets.load_breast_cancer,
}
OPENML_TABLES = {
    "dna": "dna",
    "glass": "glass",
    "letter": "letter",
    "magic": "MagicTelescope",
    "mushroom": "mushroom",
    "pima": "diabetes",
    "satimage": "satimage",
    "sonar": "sonar",
    "spambase": "spambase",
}
_WIDTHS = dict(zip(OPENML_TABLES, [180, 9, 16, 10, 117, 8, 36, 60, 57], strict=True))
TABLES = [*BUNDLED_TABLES, *OPENML_TABLES]
_OPENML_IMAGES = {"mnist": "mnist_784", "fashion_mnist": "Fashion-MNIST"}


@dataclass(frozen=True)
class Split:
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    def first(self, n_rows: int, n_test_rows: int | None = None) -> "Split":
        rows, test_rows = slice(n_rows), slice(n_test_rows)
        return Split(
            self.X[rows], self.y[rows], self.X_test[test_rows], self.y_test[test_rows]
        )

    def some(self, n_rows: int, seed: int) -> "Split":
        """Training rows drawn at random."""
        rows = np.random.default_rng(seed).permutation(len(self.y))[:n_rows]
        return replace(self, X=self.X[rows], y=self.y[rows])

    def hold_out_a_sixth(self) -> "Split":
        """Training rows in place of the test rows."""
        order = np.random.default_rng(0).permutation(len(self.y))
        held, kept = np.split(order, [len(order) // 6])
        return Split(self.X[kept], self.y[kept], self.X[held], self.y[held])

    def binarised(self) -> "Split":
        X, X_test = ((part > 0.5).astype(np.float32) for part in (self.X, self.X_test))
        return replace(self, X=X, X_test=X_test)


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=existing_folder,
        help="a folder with the data sets; without it they are downloaded",
    )


def existing_folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def load_split(name: str, folder: Path | None) -> Split:
    """ "mnist", "fashion_mnist" or "newsgroups", as float32 values in [0, 1]."""
    if name == "newsgroups":
        return _newsgroups(folder)
    if folder is None:
        X, y = datasets.fetch_openml(
            _OPENML_IMAGES[name], version=1, return_X_y=True, as_frame=False
        )
        X, y = np.ascontiguousarray(X, np.float32) / 255, y.astype(int)
        return Split(X[:60000], y[:60000], X[60000:], y[60000:])
    with np.load(folder / f"{name}.npz") as file:
        X, X_test = (file[key] / np.float32(255) for key in ("X_train", "X_test"))
        return Split(X, file["y_train"], X_test, file["y_test"])


def _newsgroups(folder: Path | None) -> Split:
    if folder is None:
        train, test = (
            datasets.fetch_20newsgroups(subset=subset, remove=("headers",))
            for subset in ("train", "test")
        )
        words = CountVectorizer(token_pattern="[a-z]{2,}", max_features=5000)
        words.fit(train.data)
        X, X_test = (
            (words.transform(part.data) > 0).astype(np.float32)
            for part in (train, test)
        )
        return Split(X, train.target, X_test, test.target)
    with np.load(folder / "newsgroups.npz") as file:
        X, X_test = (
            sparse.csr_array(
                tuple(file[f"{key}_{part}"] for part in ("data", "indices", "indptr")),
                shape=tuple(file[f"{key}_shape"]),
                dtype=np.float32,
            )
            for key in ("X_train", "X_test")
        )
        return Split(X, file["y_train"], X_test, file["y_test"])


def load_table(name: str, folder: Path | None) -> tuple[Any, Any]:
    """Unscaled float64 columns, and class indices."""
    if name in BUNDLED_TABLES:
        return BUNDLED_TABLES[name](return_X_y=True)
    import pandas as pd

    if folder is None:
        table, y = datasets.fetch_openml(
            OPENML_TABLES[name], version=1, return_X_y=True, as_frame=True
        )
        table = table.loc[:, ~table.columns.str.fullmatch("ID:?")]
        for column in table.select_dtypes("category"):
            levels = table[column].cat.add_categories("(blank)").fillna("(blank)")
            table[column] = levels.cat.remove_unused_categories()
        table = pd.get_dummies(table, drop_first=name == "dna")
        if table.shape[1] != _WIDTHS[name]:
            raise ValueError(
                f"The download of {name} has {table.shape[1]} columns, and the "
                f"figures are for {_WIDTHS[name]}."
            )
        order = np.random.RandomState(0).permutation(len(y))
        table, y = table.iloc[order], y.iloc[order]
    else:
        table = pd.read_csv(folder / "tabular" / f"{name}.csv.gz")
        y = table.pop("target")
    X = np.ascontiguousarray(table.to_numpy(np.float64))
    return X, np.unique(y.to_numpy(), return_inverse=True)[1]
