"""Store models of a whole table that hold relations, orders and tilts.

Run it as ``write.py`` is run, for each format that changes what they hold.
"""

import pickle
from pathlib import Path

from cases import invoices, whole_table_outputs

from skcrbm import RBMImputer, RBMOutlierDetector, TabularRBM
from skcrbm._storage.format import FORMAT_VERSION

X = invoices(400)
rbm = TabularRBM(12, n_bins=6, max_iter=30, random_state=0)
models = {
    "tabular": rbm,
    "imputer": RBMImputer(rbm, max_iter=5, random_state=0),
    "drawing_imputer": RBMImputer(rbm, sample_posterior=True, random_state=0),
    "detector": RBMOutlierDetector(rbm, random_state=0),
}
# The models are stored before they answer, since an imputer's draws move its state.
stored = {name: pickle.dumps(model.fit(X), 4) for name, model in models.items()}
for name, model in models.items():
    assert {"derived", "orders"} < {step["kind"] for step in model._reader["steps"]}
    # A fine-tuned imputer draws nothing, so it has no tilts.
    tilts = getattr(model, "rbm_", model)._codes["tilts"]
    assert len(tilts["columns"]) or name == "imputer"
rows = X[:12].to_dict("list")
contents = {
    "rows": rows,
    "models": stored,
    "outputs": {n: whole_table_outputs(model, rows) for n, model in models.items()},
}
name = f"format_{FORMAT_VERSION}_whole_tables.pickle"
with (Path(__file__).parent / name).open("xb") as file:
    pickle.dump(contents, file, 4)
