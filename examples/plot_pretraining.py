"""
Fine-tuning with and without pretraining
========================================

A network that is unfolded from a classification RBM starts where a random one takes
many iterations to arrive. Early stopping keeps the weights of least validation loss.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from skcrbm import PretrainedMLPClassifier
from skcrbm.plot import LossCurveDisplay

X, y = load_digits(return_X_y=True)
_, ax = plt.subplots(layout="constrained")
for name, pretraining in ("Pretrained", "labels_throughout"), ("Random start", None):
    network = PretrainedMLPClassifier(
        64, pretraining=pretraining, early_stopping=True, random_state=0
    )
    LossCurveDisplay.from_estimator(network.fit(X, y), name=name, ax=ax)
ax.set_yscale("log")
plt.show()
