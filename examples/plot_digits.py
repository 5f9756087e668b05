"""
What an RBM learns of digits
============================

With ``alpha=1`` a classification RBM models the images together with their labels. It
can then classify them, and draw new ones of any class.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skcrbm import ClassificationRBM
from skcrbm.plot import FilterDisplay, SampleDisplay

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X > 7, y, random_state=0)
rbm = ClassificationRBM(
    100, alpha=1, sampler="pcd", momentum=0, average=True, max_iter=300, random_state=0
)
print(f"Accuracy: {rbm.fit(X, y).score(X_test, y_test):.1%}")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 5.2), layout="constrained")
FilterDisplay.from_estimator(rbm, image_shape=(8, 8), ax=left)
SampleDisplay.from_estimator(rbm, image_shape=(8, 8), random_state=0, ax=right)
left.set_title("The strongest filters")
right.set_title("New digits")
plt.show()
