"""The main job, for ``make test-wheel`` to run on an installed wheel without extras."""

import pickle
import sys
from importlib.util import find_spec
from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import skcrbm


def main():
    folder = Path(skcrbm.__file__).parent
    assert folder.is_relative_to(sys.prefix), f"{folder} is not the installed package."
    assert (folder / "py.typed").exists()
    assert not any(map(find_spec, ["numba", "pandas", "matplotlib"]))

    X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
    features = skcrbm.GaussianRBMTransformer(32, random_state=0)
    network = skcrbm.PretrainedMLPClassifier(random_state=0)
    models = [
        make_pipeline(features, LogisticRegression()),
        skcrbm.ClassificationRBM(alpha=0.1, random_state=0),
        GridSearchCV(network, {"alpha": [0, 0.1]}, cv=2, n_jobs=2, error_score="raise"),
    ]
    for model in models:
        accuracy = pickle.loads(pickle.dumps(model.fit(X, y))).score(X_test, y_test)
        print(f"{type(model).__name__}: accuracy {accuracy:.2f}")
        assert accuracy > 0.9
    print(models[-1].best_estimator_.summary())


if __name__ == "__main__":
    main()
