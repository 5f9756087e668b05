"""
A forecast and its band
=======================

The model gets two years of daily sales, as a date and a number. It finds the weekend
and the trend by itself, and its band is wider for the days that it has not seen.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skcrbm import RegressionRBM

rng = np.random.default_rng(0)
X = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=800)})
wandering = pd.Series(rng.normal(0, 25, len(X))).ewm(alpha=0.05).mean()
weekend = X["day"].dt.day_of_week >= 5
y = np.linspace(100, 160, len(X)) + 30 * weekend + wandering + rng.normal(0, 4, len(X))

model = RegressionRBM(random_state=0).fit(X[:730], y[:730])

X, y = X[660:], y[660:]
low, high = model.predict_quantiles(X, [0.1, 0.9]).T
_, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
ax.fill_between(X["day"], low, high, alpha=0.25, label="80% interval")
ax.plot(X["day"], model.predict(X), label="mean")
ax.plot(X["day"], y, ".", color="0.2", markersize=4, label="sales")
ax.axvline(X["day"][729], color="0.2", linestyle=":", label="end of training")
ax.legend(ncols=4, loc="upper left")
ax.set(ylabel="Sales", ylim=(120, 220))
plt.show()
