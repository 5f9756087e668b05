"""The estimators that choose their own settings."""

import joblib
import numpy as np
import pandas as pd
import pytest
from cases import hybrid, network, search
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import rel_entr, softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, PredefinedSplit

from skcrbm import (
    ClassificationRBM,
    ClassificationRBMCV,
    PretrainedMLPClassifier,
    RegressionRBM,
)
from skcrbm._tuning.candidates import apportioned
from skcrbm.plot import AlphaSearchDisplay


@pytest.fixture(scope="module")
def fitted(loans):
    return ClassificationRBMCV(random_state=0).fit(loans[0][:700], loans[2][:700])


def test_it_is_the_mean_of_its_fold_models_logits(fitted, loans):
    logits = [rbm.predict_log_proba(loans[0]) for rbm in fitted.estimators_]
    assert len(logits) == 5
    assert_allclose(fitted.predict_proba(loans[0]), softmax(np.mean(logits, 0), axis=1))
    assert fitted.estimators_[0].alpha_ == fitted.alpha_


def test_it_beats_a_linear_model_of_the_same_columns(fitted, loans):
    X, _, y = loans
    plain = (
        pd.get_dummies(X.drop(columns="since").assign(blank=X["income"].isna()))
        .fillna(0)
        .astype(float)
    )
    plain = (plain - plain.mean()) / plain.std()
    linear = LogisticRegression().fit(plain[:700], y[:700]).predict_proba(plain[700:])
    assert log_loss(y[700:], fitted.predict_proba(X[700:])) < 0.8 * log_loss(
        y[700:], linear
    )


def test_the_results_are_a_grid_searchs(fitted):
    results = pd.DataFrame(fitted.cv_results_)
    best = results.loc[results["rank_test_score"].idxmin()]
    assert (best["params"], best["mean_test_score"]) == (
        fitted.best_params_,
        fitted.best_score_,
    )
    for fold, rbm in enumerate(fitted.estimators_):
        (row,) = (
            number
            for number, candidate in enumerate(results["params"])
            if candidate.items() <= rbm.get_params().items()
        )
        assert results[f"split{fold}_test_score"][row] == -rbm.best_validation_loss_
    assert results.filter(like="split").notna().all(axis=None)
    assert AlphaSearchDisplay.from_search(fitted).alphas == [0, 0.01]


def test_it_unfolds_into_one_network(fitted, loans):
    X, _, y = loans
    unfolded = PretrainedMLPClassifier(rbm=FrozenEstimator(fitted), random_state=0).fit(
        X[:700], y[:700]
    )
    assert unfolded.coefs_[0].shape == (len(fitted.visible_names_), 5 * 64)
    both = (model.predict_proba(X[700:]) for model in (fitted, unfolded))
    assert rel_entr(*both).sum(axis=1).mean() < 0.003


def test_a_network_hands_its_settings_down(mixed):
    model = network(
        rbm=search(),
        hidden_layer_sizes=(5, 8),
        alpha=0.2,
        class_weight={0: 2},
        pretraining="labels_on_top",
    ).fit(*mixed)
    assert [weights.shape[1] for weights in model.coefs_] == [5, 8, 3]
    assert (model.rbms_[1].alpha_, model.rbms_[1].estimators_[0].class_weight) == (
        0.2,
        {0: 2},
    )
    with pytest.raises(ValueError, match="7 units, which the 2 fold models"):
        network(rbm=search(), hidden_layer_sizes=7).fit(*mixed)


def test_what_the_template_sets_is_not_searched(mixed):
    model = search(rbm=hybrid(input_dropout=0.2, weight_decay=0.1)).fit(*mixed)
    assert model.cv_results_["params"] == [{"alpha": 0.3}]
    assert model.estimators_[0].input_dropout_ == 0.2


def test_n_jobs_changes_no_bit(mixed):
    one, two = (search(alphas=[0, 1], cv=3, n_jobs=n).fit(*mixed) for n in (1, 2))
    assert_array_equal(one.predict_proba(mixed[0]), two.predict_proba(mixed[0]))


def test_it_runs_under_a_backend_that_yields_no_results(mixed):
    with joblib.parallel_backend("multiprocessing"):
        assert search(n_jobs=1).fit(*mixed).n_splits_ == 2


def test_a_class_of_one_row_trains_in_every_fold():
    X, y = np.eye(21), np.r_[np.arange(20) % 2, 2]
    model = search(cv=5, n_bins="auto").fit(sparse.csr_array(X), y)
    assert [rbm.feature_mean_[20] > 0 for rbm in model.estimators_] == [True] * 5


@pytest.mark.parametrize("cv", [3, PredefinedSplit(np.arange(90) // 30), KFold(3)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_groups_and_splitters_keep_rows_together(mixed, cv):
    groups = np.arange(90) // 30
    model = search(cv=cv).fit(np.eye(3)[groups], mixed[1], groups=groups)
    seen = np.array([rbm.feature_mean_ > 0 for rbm in model.estimators_])
    assert seen.sum(axis=0).tolist() == seen.sum(axis=1).tolist() == [2, 2, 2]


def test_weights_count_and_rows_without_any_are_left_out(mixed):
    X, y = mixed
    weights = np.where(np.arange(90) < 60, 1 + 30 * (y == 0), 0)
    model = search(rbm=hybrid(max_iter=20)).fit(X, y, weights)
    assert_array_equal(
        clone(model).fit(X[:60], y[:60], weights[:60]).predict_proba(X),
        model.predict_proba(X),
    )
    assert model.predict_proba(X)[:, 0].mean() > 0.7


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"alphas": []}, "alphas"),
        ({"alphas": [2]}, "alphas"),
        ({"cv": 1}, "cv"),
        ({"rbm": RegressionRBM()}, "rbm must be one unfitted ClassificationRBM"),
        ({"rbm": hybrid(early_stopping=False)}, "early_stopping"),
    ],
)
def test_bad_settings_are_named(mixed, settings, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        search(**settings).fit(*mixed)


def test_a_candidates_score_does_not_depend_on_its_rivals(mixed):
    rbm = ClassificationRBM(8, input_dropout=0, weight_decay=0.001, group_lasso=0)
    both, alone = (
        ClassificationRBMCV(rbm, alphas=alphas, random_state=0).fit(*mixed)
        for alphas in ([0, 0.5], [0.5])
    )
    assert both.cv_results_["mean_test_score"][1] == alone.best_score_


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([1.2, 1, 1.3], [1] * 5),
        ([1.001, 1, 1.3], [1, 0, 1, 0, 1]),
        ([0, 0], [0, 1, 0, 1, 0]),
    ],
)
def test_a_clear_winner_gets_every_fold_and_a_tie_shares_them(losses, expected):
    assert apportioned(np.array(losses), 0.02, 5) == expected


def test_verbose_names_the_candidate_its_alpha_and_the_fold(mixed, capsys):
    ClassificationRBMCV(ClassificationRBM(4, max_iter=1), cv=2, verbose=1).fit(*mixed)
    assert "candidate 5 of 5, alpha=0.01, fold 2 of 2" in capsys.readouterr().out
