"""
Searching alpha
===============

``alpha`` is the share of the objective that models the rows as well as their labels.
Useful values are small, so search on a logarithmic scale, and by log loss. The band is
one standard deviation over the folds.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

from skcrbm import ClassificationRBM
from skcrbm.plot import AlphaSearchDisplay

X, y = load_digits(return_X_y=True)
search = GridSearchCV(
    ClassificationRBM(random_state=0),
    {"alpha": [0, 0.003, 0.03, 0.3, 1]},
    scoring="neg_log_loss",
    n_jobs=2,
)
search.fit(X[:300], y[:300])
print(search.best_params_, f"{search.best_estimator_.score(X[300:], y[300:]):.1%}")

AlphaSearchDisplay.from_search(search)
plt.show()
