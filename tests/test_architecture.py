"""The limits that keep estimators thin. ``make lint`` checks the order of imports."""

import ast
import inspect
import os
import sys
import traceback
from pathlib import Path

import pytest
from cases import each_path
from sklearn.base import clone

import skcrbm

FOLDER = Path(skcrbm.__file__).parent / "_estimators"
ESTIMATORS = [kind for kind in vars(skcrbm).values() if hasattr(kind, "fit")]


def test_there_is_a_file_for_each_estimator_and_at_most_eight_more():
    assert len(ESTIMATORS) == 14
    assert len(list(FOLDER.rglob("*.py"))) <= len(ESTIMATORS) + 8


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_has_at_most_five_classes_of_ours(kind):
    modules = [base.__module__ for base in inspect.getmro(kind)]
    assert (
        sum(m == "skcrbm" or m.startswith("skcrbm._estimators") for m in modules) <= 5
    )


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.py")), ids=lambda path: path.name
)
def test_no_estimator_touches_the_private_names_of_another(path):
    """Only the mapping between models and their stored attributes reads those."""
    private = [
        ast.unparse(node)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.startswith("__")
        and ast.unparse(node.value) not in ("self", "super()")
    ]
    if path.name == "attributes.py":
        stored = {"_reader", "_grid", "_codes", "_seeds", "_training_state", "_units"}
        stored |= {"_scalings", "_associative", "_column_means", "_unseen", "_task"}
        assert {name.rpartition(".")[2] for name in private} <= stored
    else:
        assert private == []
        assert "vars(" not in path.read_text()


@each_path
def test_fit_never_climbs_back_from_training_into_an_estimator(template, mixed):
    climbs, visits = [], []

    def watch(frame, event, _):
        if event != "call":
            return
        if f"{os.sep}_training{os.sep}" in frame.f_code.co_filename:
            visits.append(frame.f_code.co_name)
        elif frame.f_code.co_filename.startswith(str(FOLDER)):
            callers = (Path(f.filename).parts for f in traceback.extract_stack(frame))
            if any("_training" in parts for parts in callers):
                climbs.append(frame.f_code.co_name)

    model = clone(template).fit(*mixed)  # Loads what loads lazily.
    sys.setprofile(watch)
    try:
        model.fit(*mixed)
    finally:
        sys.setprofile(None)
    assert visits
    assert climbs == []
