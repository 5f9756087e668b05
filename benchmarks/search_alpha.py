"""Search alpha in parallel, then compare the models on rows that the search never saw.

The table of loans is generated, with text and missing values, and the others ship with
scikit-learn, so nothing is downloaded.
"""

import argparse
import time

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split

from skcrbm import ClassificationRBM, ClassificationRBMCV, PretrainedMLPClassifier

from .data import BUNDLED_TABLES, Split
from .report import print_table
from .scoring import fit_and_score
from .tables.frames import loans
from .tables.rivals import scaled

ALPHAS = [0, 0.01, 0.1, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tables",
        nargs="+",
        choices=["loans", *BUNDLED_TABLES],
        default=["digits", "loans"],
    )
    parser.add_argument("--jobs", type=int, default=2, help="the worker processes")
    options = parser.parse_args()
    for table in options.tables:
        search_table(table, options.jobs)


def search_table(table: str, n_jobs: int) -> None:
    if table == "loans":
        X, risk = loans(1500)
        y = np.where(risk > 1, "late", "on time")
        print(X.head(), end="\n\n")
    else:
        X, y = BUNDLED_TABLES[table](return_X_y=True, as_frame=True)
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.3, stratify=y, random_state=0
    )

    print(f"Searching alpha on {len(y)} rows of {table}, in 5 folds.")
    start = time.perf_counter()
    search = GridSearchCV(
        PretrainedMLPClassifier(random_state=0),
        {"alpha": ALPHAS},
        scoring=["accuracy", "neg_log_loss"],
        refit="neg_log_loss",
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        n_jobs=n_jobs,
    ).fit(X, y)
    print(f"That took {time.perf_counter() - start:.1f} s with n_jobs={n_jobs}.")
    accuracies = search.cv_results_["mean_test_accuracy"]
    scores = search.cv_results_["mean_test_neg_log_loss"]
    print_table(
        ["alpha", "Error %", "Log loss"],
        [
            [alpha, f"{100 * (1 - accuracy):.2f}", f"{-score:.3f}"]
            for alpha, accuracy, score in zip(ALPHAS, accuracies, scores, strict=True)
        ],
    )

    alpha = search.best_params_["alpha"]
    print(f"alpha={alpha} has the least log loss. On {len(y_test)} test rows:")
    network = search.best_estimator_
    models = {
        "ClassificationRBM": ClassificationRBM(alpha=alpha, random_state=0),
        "Unfolded network": clone(network).set_params(max_iter=0),
        "Fine-tuned network": network,
        "ClassificationRBMCV": ClassificationRBMCV(random_state=0),
        "One-hot + logistic regression": scaled(X, regression=False)[0],
    }
    rows = []
    for name, model in models.items():
        error, loss, seconds = fit_and_score(model, Split(X, y, X_test, y_test))
        rows.append([name, f"{error:.2f}", f"{loss:.3f}", f"{seconds:.2f}"])
    print_table(["Model", "Error %", "Log loss", "Fit, s"], rows)


if __name__ == "__main__":
    main()
