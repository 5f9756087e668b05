"""
Odd cells
=========

The flowers in rows 10 and 110 are given the wrong species. No cell of theirs is unusual
by itself, but they do not fit together. The picture shows the eight oddest rows, among
which are flowers that really are unusual.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris

from skcrbm import RBMOutlierDetector

iris = load_iris(as_frame=True)
X = iris.data.assign(species=iris.target_names[iris.target])
X.loc[[10, 110], "species"] = ["virginica", "setosa"]

scores = RBMOutlierDetector(random_state=0).fit(X).score_cells(X)
oddest = scores.sum(axis=1).nsmallest(8).index

_, ax = plt.subplots(layout="constrained")
plt.colorbar(ax.imshow(scores.loc[oddest], cmap="Reds_r", aspect="auto"), label="Score")
ax.set_xticks(range(5), X.columns, rotation=30)
ax.set_yticks(range(8), [f"row {row}" for row in oddest])
plt.show()
