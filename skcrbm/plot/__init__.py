"""Pictures of fitted models, in the manner of scikit-learn's Display classes.

Drawing needs matplotlib, which the extra ``plot`` installs.
"""

from ._alpha import AlphaSearchDisplay
from ._comparison import SyntheticDisplay
from ._filters import FilterDisplay
from ._loss_curve import LossCurveDisplay
from ._predictive import PredictiveDisplay
from ._samples import SampleDisplay

__all__ = [
    "AlphaSearchDisplay",
    "FilterDisplay",
    "LossCurveDisplay",
    "PredictiveDisplay",
    "SampleDisplay",
    "SyntheticDisplay",
]
