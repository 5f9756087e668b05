"""
Searching alpha
===============

``alpha`` is the share of the objective that models the rows as well as their labels.
Useful values are small, so search on a logarithmic scale, and by log loss. The band is
one standard deviation over the folds.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split

from skcrbm import ClassificationRBM
from skcrbm.plot import AlphaSearchDisplay

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, train_size=300, random_state=0)
search = GridSearchCV(
    ClassificationRBM(random_state=0),
    {"alpha": [0, 0.003, 0.03, 0.3, 1]},
    scoring="neg_log_loss",
    n_jobs=2,
)
search.fit(X, y)
print(search.best_params_, f"{search.best_estimator_.score(X_test, y_test):.1%}")

AlphaSearchDisplay.from_search(search)
plt.show()
