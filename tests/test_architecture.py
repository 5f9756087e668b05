"""The shape of the package. ``make lint`` checks what each folder may import."""

import ast
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
from cases import each_path, main_output
from sklearn.base import clone

import skcrbm
from skcrbm import BernoulliRBMTransformer, ClassificationRBM, PretrainedMLPClassifier

FOLDER = Path(skcrbm.__file__).parent / "_estimators"
TRAINING = {"_network", "_tuning", "_training"}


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
        stored |= {"_scalings", "_associative", "_column_means", "_unseen", "_time"}
        stored |= {"_defaults", "_is_predictor", "_models_whole_table"}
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
        if TRAINING & set(Path(frame.f_code.co_filename).parts):
            visits.append(frame.f_code.co_name)
        elif frame.f_code.co_filename.startswith(str(FOLDER)):
            callers = (Path(f.filename).parts for f in traceback.extract_stack(frame))
            if any(TRAINING & set(parts) for parts in callers):
                climbs.append(frame.f_code.co_name)

    model = clone(template).fit(*mixed)  # Loads what loads lazily.
    sys.setprofile(watch)
    try:
        model.fit(*mixed)
    finally:
        sys.setprofile(None)
    assert visits
    assert climbs == []


@pytest.mark.parametrize(
    "kind", [BernoulliRBMTransformer, ClassificationRBM, PretrainedMLPClassifier]
)
def test_zeros_and_ones_run_no_code_for_dates_text_or_relations(kind):
    X = np.random.default_rng(0).random((80, 70)) < 0.5
    files = set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        main_output(kind(8, random_state=0).fit(X, X[:, 0]), X)
    finally:
        sys.setprofile(None)
    ours = {file for file in files if FOLDER.parent in file.parents}
    assert "reader" in {file.stem for file in ours}
    assert not {file.parent.name for file in ours} & {
        "_forecast",
        "_whole_table",
        "codings",
    }
    assert not {file.stem for file in ours} & {"calendar", "cells", "clocks", "words"}
