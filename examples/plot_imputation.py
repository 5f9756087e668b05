"""
Imputations with intervals
==========================

Some patients' LDL cholesterol is hidden. The imputer gives its best value for each, and
draws from its RBM show how sure it is.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

from skcrbm import RBMImputer

X = load_diabetes(as_frame=True, scaled=False).data.rename(columns={"s2": "ldl"})
X["sex"] = X["sex"].map({1: "first", 2: "second"})
hidden = np.arange(len(X)) % 8 == 0
incomplete = X.assign(ldl=X["ldl"].mask(hidden))

imputer = RBMImputer(random_state=0).fit(incomplete)
best = imputer.transform(incomplete)["ldl"][hidden]
draws = imputer.rbm_.impute(incomplete[hidden], n_draws=100, random_state=0)
low, high = np.quantile([table["ldl"] for table in draws], [0.1, 0.9], axis=0)

truth = X["ldl"][hidden]
plt.vlines(truth, low, high, color="0.7", label="80% of the draws")
plt.scatter(truth, best, s=12, zorder=2, label="imputed")
plt.axline((100, 100), slope=1, color="0.3", linewidth=1)
plt.gca().set(xlabel="True LDL", ylabel="Imputed LDL")
plt.legend()
plt.show()
