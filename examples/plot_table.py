"""
A model of a table
==================

Wine's columns range from tenths to thousands, and need no scaler. The model draws new
rows in the same units. The crosses are the real ones.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

from skcrbm import ClassificationRBM
from skcrbm.plot import FilterDisplay, SampleDisplay

X, y = load_wine(return_X_y=True, as_frame=True)
rbm = ClassificationRBM(24, alpha=1, visible_units="gaussian", random_state=0).fit(X, y)

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
FilterDisplay.from_estimator(rbm, ax=left)
features = "flavanoids", "proline"
right.scatter(*(X[name] for name in features), marker="x", c="0.7", s=14)
SampleDisplay.from_estimator(
    rbm, n_samples=180, features=features, random_state=0, ax=right
)
plt.show()
