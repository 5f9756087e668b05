"""What scikit-learn's users expect of constructors, and the textbook models."""

import inspect
import warnings

import numpy as np
import pytest
from cases import EVERYONE, hybrid
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.neural_network import BernoulliRBM
from sklearn.preprocessing import minmax_scale

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    ClassificationRBMCV,
    GaussianRBMTransformer,
    PretrainedMLPClassifier,
)

each_model = pytest.mark.parametrize("model", EVERYONE.values(), ids=EVERYONE)


def narrowed(model):
    class Narrow(type(model)):
        def __init__(self, random_state=0):
            fixed = model.get_params(deep=False) | {"random_state": random_state}
            super().__init__(**fixed)

    return Narrow()


@each_model
def test_a_subclass_may_have_fewer_parameters(model, mixed):
    narrow, whole = (clone(m).fit(*mixed) for m in (narrowed(model), model))
    assert narrow.get_params() == {"random_state": 0}
    method = next(
        n for n in ("predict_proba", "predict", "transform") if hasattr(whole, n)
    )
    assert_array_equal(*(getattr(m, method)(mixed[0]) for m in (narrow, whole)))


@pytest.mark.parametrize("kind", [PretrainedMLPClassifier, ClassificationRBMCV])
def test_such_a_subclass_may_be_a_template(kind, mixed):
    narrow, whole = (
        kind(rbm=rbm, random_state=0).fit(*mixed).predict_proba(mixed[0])
        for rbm in (narrowed(hybrid()), hybrid())
    )
    assert_array_equal(narrow, whole)


@each_model
def test_a_wrong_keyword_names_the_class(model):
    kind = type(model)
    hint = r" Use max_iter\." * ("max_iter" in inspect.signature(kind).parameters)
    with pytest.raises(TypeError, match=rf"^{kind.__name__} got .* 'n_iter'\.{hint}$"):
        kind(n_iter=3)


@pytest.mark.parametrize("name", [n for n, m in EVERYONE.items() if hasattr(m, "rbm")])
def test_a_nested_parameter_makes_the_default_template(name, mixed):
    model = clone(EVERYONE[name]).set_params(rbm=None)
    model.set_params(rbm__n_components=4, rbm__max_iter=1).fit(*mixed)
    inner = [getattr(model, n, None) for n in ("rbms_", "estimators_")]
    assert (inner[0] or inner[1] or [model.rbm_])[0].n_components_ == 4


def test_mostly_minus_ones_are_named_unless_they_are_one_of_two_classes(mixed):
    X, y = mixed
    marked = np.where(np.arange(len(y)) < 30, y, -1)
    with pytest.warns(UserWarning, match="unlabeled=-1"):
        hybrid().fit(X, marked)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        hybrid(unlabeled=-1).fit(X, marked)
        hybrid().fit(X, np.sign(marked + 0.5).astype(int))


@pytest.mark.parametrize(
    "kind", [BernoulliRBMTransformer, GaussianRBMTransformer, ClassificationRBM]
)
def test_a_textbook_rbm_leaves_only_its_columns_to_auto(kind, wine):
    rbm = kind.textbook(4, max_iter=3)
    assert [n for n, v in rbm.get_params().items() if v == "auto"] == [
        "categorical_features"
    ]
    assert rbm.fit(*wine).components_.shape == (4, 13)


def test_the_textbook_transformer_has_scikit_learns_settings():
    ours, theirs = BernoulliRBMTransformer.textbook(), BernoulliRBM()
    for name in "n_components", "learning_rate", "batch_size":
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.max_iter == theirs.n_iter


def test_the_textbook_network_only_copies_its_rbm_and_stops_on_validation(wine):
    X, y = minmax_scale(wine[0]), wine[1]
    tuned = PretrainedMLPClassifier.textbook(6, random_state=0).fit(X, y)
    unfolded = clone(tuned).set_params(max_iter=0).fit(X, y)
    assert_allclose(unfolded.coefs_[1], unfolded.rbms_[0].label_components_)
    assert tuned.alpha_ == 0.5
    assert 0 < tuned.best_iteration_ <= tuned.n_iter_ < 1000
    assert tuned.held_out_losses_[1] < tuned.held_out_losses_[0]
