"""
Synthetic rows
==============

One ``TabularRBM`` of the iris table, species and all, draws as many new rows. They keep
each column's shape, the clusters and their shares.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris

from skcrbm import TabularRBM
from skcrbm.plot import SyntheticDisplay

iris = load_iris(as_frame=True)
X = iris.data.assign(species=iris.target_names[iris.target])
rbm = TabularRBM(random_state=0).fit(X)
print(rbm.sample(3, given={"species": "setosa"}, random_state=0))

features = ["species", "petal length (cm)", "petal width (cm)"]
SyntheticDisplay.from_estimator(rbm, X, features=features, random_state=0)
plt.show()
