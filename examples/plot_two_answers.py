"""
Two right answers
=================

Half of these points lie on an upper curve and half on a lower one. The mean runs
between them, where no point is. The predictive distribution has a peak on each.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcrbm import RegressionRBM
from skcrbm.plot import PredictiveDisplay

rng = np.random.default_rng(0)
X = rng.uniform(0, 4, (2000, 1))
y = rng.choice([-1, 1], 2000) * np.sqrt(X[:, 0]) + rng.normal(0, 0.12, 2000)
rbm = RegressionRBM(random_state=0).fit(X, y)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
grid = np.linspace(0, 4, 200)[:, None]
left.scatter(X, y, s=3, c="0.8")
left.plot(grid, rbm.predict(grid), label="mean")
left.plot(grid, rbm.predict_quantiles(grid, [0.25, 0.75]), label=["25%", "75%"])
left.legend()
PredictiveDisplay.from_estimator(
    rbm, [[0.3], [3]], names=["x = 0.3", "x = 3"], ax=right
)
plt.show()
