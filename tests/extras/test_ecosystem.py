"""Other libraries that work on a fitted model."""

import numpy as np
import pytest
from cases import network, regressor
from matplotlib import pyplot

shap = pytest.importorskip("shap", reason="needs `make test-extras`")
mapie = pytest.importorskip("mapie.regression", reason="needs `make test-extras`")


def test_shap_draws_its_plots_of_a_table_with_text(loans):
    X, _, y = loans
    explanation = shap.Explanation(**network().fit(X, y).explain(X[:60]))
    for draw, part in (shap.plots.waterfall, 0), (shap.plots.beeswarm, slice(None)):
        figure = pyplot.figure()
        draw(explanation[part], show=False)
        labels = " ".join(text.get_text() for text in figure.axes[0].get_yticklabels())
        pyplot.close(figure)
        assert all(name in labels for name in X)


@pytest.mark.filterwarnings("ignore:Column 'job' of X mostly has values")
def test_mapie_conformalises_a_model_with_text_columns(loans):
    X, risk, _ = loans
    X = X.drop(columns="since")
    model = regressor(max_iter=20).fit(X[:400], risk[:400])
    conformal = mapie.SplitConformalRegressor(model, confidence_level=0.8, prefit=True)
    _, bounds = conformal.conformalize(X[400:800], risk[400:800]).predict_interval(
        X[800:]
    )
    low, high = bounds[:, :, 0].T
    assert 0.74 < np.mean((low <= risk[800:]) & (risk[800:] <= high)) < 0.86
