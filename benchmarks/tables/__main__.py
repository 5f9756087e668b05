"""Ours beside boosting and linear models, on raw frames, each on one thread.

Without --data it runs on one generated table. Times are the processor's.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..data import existing_folder
from ..report import plot_table, print_table
from ..scoring import add_jobs_option, run_all
from . import results
from .arena import compete
from .density import model_density
from .frames import names_in
from .generated import pool, relate
from .last_fifth import predict_from_text, predict_later
from .prediction import classify, predict_large, regress
from .whole import detect, find_wrong_units, impute, synthesise, time_draws


class Part(NamedTuple):
    groups: str
    measure: Callable[[str, str, Path | None], dict[str, float]]
    models: tuple[str, ...]


_OURS = "CV", "RBM", "Network"
_STRONG = "CatBoost", "Stopped", "RealMLP"
_LARGE = "large/adult large/diamonds"
PARTS = {
    "mixed": Part("mixed", classify, (*_OURS, *_STRONG, "LightGBM", "Logistic")),
    "numeric": Part("numeric", classify, (*_OURS, "Boosting")),
    "older": Part("older", classify, (*_OURS, "Boosting")),
    "regression": Part(
        "regression", regress, (*_OURS, *_STRONG, "LightGBM", "Boosting", "MLP")
    ),
    "arena": Part("arena", compete, (*_OURS, *_STRONG[:2])),
    "large": Part("large", predict_large, ("CV", "Network", "Unfolded", *_STRONG[:2])),
    "dated": Part("dated", predict_later, (*_OURS, "Calendar", "skrub")),
    "more-dated": Part("more/dated", predict_later, (*_OURS, "Calendar")),
    "text": Part("text", predict_from_text, (*_OURS, "skrub", "CatBoost")),
    "more-text": Part("more/text", predict_from_text, (*_OURS, "skrub")),
    "synthesis": Part(f"mixed {_LARGE}", synthesise, ("RBM", "Trees")),
    "more-synthesis": Part("arena more/large", synthesise, ("RBM", "Trees")),
    "imputation": Part(f"mixed {_LARGE}", impute, ("Imputer", "Tabular", "LightGBM")),
    "outliers": Part("mixed", detect, ("RBM", "Isolation", "LOF")),
    "units": Part("mixed large/diamonds", find_wrong_units, ("RBM", "LOF")),
    "relations": Part("20", relate, ("RBM", "Trees")),
    "pooling": Part("100", pool, ("Tabular", "Iterative")),
    "time": Part(_LARGE, time_draws, ("RBM", "Trees")),
    "density": Part(
        "density", model_density, ("Tabular", "Bernoulli", "Tuned", "Chow-Liu")
    ),
}
# The library whose version a model's figures are kept under.
_LIBRARIES = {
    **dict.fromkeys([*_OURS, "Unfolded", "Imputer", "Tabular"], "skcrbm"),
    **dict.fromkeys(["Bernoulli", "Tuned"], "skcrbm"),
    "CatBoost": "catboost",
    "LightGBM": "lightgbm",
    "Stopped": "lightgbm",
    "Calendar": "lightgbm",
    "RealMLP": "pytabkit",
    "skrub": "skrub",
}
# CatBoost takes longer on each of these than everything else together.
_SLOW = "mixed/soybean", "mixed/splice", "large/connect4", "large/diabetes130"


def measured(part: str, model: str, table: str, options: Any) -> dict[str, float]:
    def measure() -> dict[str, float]:
        if model == "CatBoost" and table in _SLOW and not options.slow:
            return {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return PARTS[part].measure(model, table, options.data)

    if options.data is None:
        return measure()
    content = results.checksum(*options.data.glob(f"{table}.*"))
    key = {"part": part, "model": model, "table": table, "content": content}
    library = _LIBRARIES.get(model, "scikit-learn")
    return results.kept(measure, options.results, library, key)


def report(part: str, options: argparse.Namespace) -> None:
    models = [name for name in PARTS[part].models if name in (options.models or [name])]
    # Without data, one generated table stands for all the groups.
    groups = PARTS[part].groups.split()[: None if options.data else 1]
    tables = [table for group in groups for table in names_in(group, options.data)]
    # Two folders may have a table of one name.
    labels = [table.removeprefix(f"{groups[0]}/") for table in tables]
    calls = [(part, model, table, options) for table in tables for model in models]
    index = pd.MultiIndex.from_product([labels, models])
    # A large fit starts a process of its own, and is timed with nothing beside it.
    n_jobs = 1 if part == "large" else options.jobs
    figures = pd.DataFrame(run_all(measured, calls, n_jobs), index)
    # A measure can apply to no table, as that of orders does where none is kept.
    for measure in figures.dropna(axis=1, how="all"):
        table = figures[measure].unstack()[models].dropna(axis=1, how="all")
        table = table.dropna(how="all")
        table.loc["Mean"] = table.mean(skipna=False)
        table = table.tail(1) if groups[0].isdigit() else table
        if options.plots and measure == figures.columns[0]:
            plot_table(table, measure, options.plots / f"{part}.png")
        form = "{:.3f}" if table.abs().max(axis=None) < 2 else "{:.2f}"
        cells = table.map(form.format).replace("nan", "")
        print_table([f"{part}: {measure}", *table], list(cells.itertuples()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=existing_folder, help="the folder of the tables")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        default=[part for part in PARTS if part != "large"],
    )
    parser.add_argument("--models", nargs="+", help="run these models alone")
    parser.add_argument(
        "--slow", action="store_true", help="run CatBoost where it is slowest"
    )
    parser.add_argument(
        "--results",
        type=Path,
        default=results.FOLDER,
        help="the folder of kept figures; an empty one measures everything anew",
    )
    parser.add_argument(
        "--plots", type=existing_folder, help="a folder for each part's first measure"
    )
    add_jobs_option(parser)
    options = parser.parse_args()
    for part in options.only:
        report(part, options)


if __name__ == "__main__":
    main()
