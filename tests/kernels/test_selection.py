"""Running with Numba, without it, and with a broken one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skcrbm
from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    PretrainedMLPClassifier,
)
from skcrbm._kernels import arrays, selection

PROGRAM = """
import sys, skcrbm
assert "numba" not in sys.modules
{before}
rbm = skcrbm.BernoulliRBMTransformer(2, max_iter=0).fit([[0.0], [1.0]])
assert 0 < rbm.transform([[1.0]]).min() < 1
skcrbm.show_versions()
"""


def kernels_of_a_new_process(folder, before="", **environment):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NUMBA_", "SKCRBM_"))
    }
    output = subprocess.check_output(
        [
            sys.executable,
            "-W",
            "error::RuntimeWarning",
            "-c",
            PROGRAM.format(before=before),
        ],
        cwd=folder,
        env=inherited | environment,
        text=True,
    )
    return output.splitlines()[1].removeprefix("kernels: ")


def test_without_numba(tmp_path):
    found = kernels_of_a_new_process(tmp_path, "sys.modules['numba'] = None")
    assert found == "numpy (Numba is not installed)"


def test_with_a_numba_that_fails_to_import(tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('needs an older NumPy')")
    found = kernels_of_a_new_process(tmp_path)
    assert found == "numpy (Numba failed: ImportError: needs an older NumPy)"


def test_from_an_install_where_no_cache_can_be_written(tmp_path):
    pytest.importorskip("numba")
    # Permissions do not stop root, but a file in a folder's place stops anyone.
    package = copy_of_the_package(tmp_path)
    blocked = package / "_kernels" / "compiled" / "__pycache__"
    blocked.touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    here = f"assert skcrbm.__file__.startswith({str(tmp_path.resolve())!r})"
    assert kernels_of_a_new_process(tmp_path, here, **nowhere) == "numba"
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_process_that_compiles_gives_the_model_of_later_ones(tmp_path):
    pytest.importorskip("numba")
    program = """
from sklearn.datasets import load_digits
from skcrbm import ClassificationRBM, PretrainedMLPClassifier
X, y = load_digits(return_X_y=True)
rbm = ClassificationRBM(alpha=0, max_iter=2)
model = PretrainedMLPClassifier(rbm=rbm, max_iter=5, random_state=0)
print(model.fit(X[:899].astype("float32"), y[:899]).coefs_[0].tolist())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", program]
    first = subprocess.check_output(command, env=environment)
    assert list(tmp_path.rglob("*.nbi"))
    assert subprocess.check_output(command, env=environment) == first


def copy_of_the_package(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(
        Path(skcrbm.__file__).parent, folder / "skcrbm", ignore=ignore
    )


def printed_by_a_kernel(folder, call, **environment):
    program = f"""
import numpy as np
from skcrbm._kernels import compiled
values = np.full((2, 2), -1000.0)
try:
    compiled.{call}
    print(values[0, 0])
except IndexError:
    print("out of bounds")
"""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    return subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=folder,
        env=inherited | environment,
        text=True,
    ).strip()


def test_an_upgrade_of_another_file_compiles_a_cached_kernel_anew(tmp_path):
    pytest.importorskip("numba")
    source = copy_of_the_package(tmp_path) / "_kernels" / "arrays.py"
    call = "logistic_units(values, np.zeros(2))"
    before = float(printed_by_a_kernel(tmp_path, call))
    assert list(tmp_path.rglob("*.nbi"))
    # The kernel clips its argument at a limit that this other file defines.
    with source.open("a") as file:
        file.write("factoring_limit = lambda dtype: 1.0\n")
    after = float(printed_by_a_kernel(tmp_path, call))
    assert before < 1e-100
    assert after == pytest.approx(1 / (1 + np.exp(2)))


def test_a_cached_kernel_does_not_escape_bounds_checking(tmp_path):
    pytest.importorskip("numba")
    copy_of_the_package(tmp_path)
    # The third bias goes beyond the first row, into the second row of the same array.
    call = "logistic_units(values[:1], np.full(3, 1000.0))"
    assert printed_by_a_kernel(tmp_path, call) == "0.5"
    assert printed_by_a_kernel(tmp_path, call, NUMBA_BOUNDSCHECK="1") == "out of bounds"


def test_the_switch(monkeypatch):
    monkeypatch.setattr(selection, "_selection", None)
    monkeypatch.setenv("SKCRBM_KERNELS", "fast")
    with pytest.raises(ValueError, match="SKCRBM_KERNELS"):
        selection.selected()
    monkeypatch.setenv("SKCRBM_KERNELS", "numpy")
    assert selection.selected().module is arrays


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_a_kernel_that_fails_to_compile_costs_no_fit(monkeypatch, caplog, mixed, alpha):
    def fail(*arguments):
        raise OSError("no space left for the cache")

    rbm = ClassificationRBM(4, alpha=alpha, max_iter=2, random_state=0)
    monkeypatch.setattr(selection, "_selection", selection.Selection(arrays, "numpy"))
    expected = rbm.fit(*mixed).predict_proba(mixed[0])
    broken = SimpleNamespace(**vars(arrays) | {"posterior_gradient": fail})
    broken.compile_trainer = fail
    broken.posterior_scratch = lambda label_weights: ()
    monkeypatch.setattr(selection, "_selection", selection.Selection(broken, "numba"))
    assert np.array_equal(rbm.fit(*mixed).predict_proba(mixed[0]), expected)
    assert selection.selected().module is arrays
    assert caplog.text.count("no space left") == 1


@pytest.mark.parametrize(
    "model",
    [
        BernoulliRBMTransformer(40, sampler="pcd", max_iter=2),
        ClassificationRBM(40, alpha=0.5, max_iter=2),
        ClassificationRBM(8, alpha=0.5, max_iter=2, sampler="pcd", dtype="float64"),
        PretrainedMLPClassifier(rbm=ClassificationRBM(8, max_iter=2), max_iter=2),
    ],
)
def test_a_seed_means_the_same_on_both_paths(monkeypatch, mixed, model):
    compiled = pytest.importorskip("skcrbm._kernels.compiled", exc_type=ImportError)
    outputs = []
    for module in (compiled, arrays):
        monkeypatch.setattr(selection, "_selection", selection.Selection(module, ""))
        model.set_params(random_state=0).fit(*mixed)
        method = getattr(model, "predict_proba", None) or model.transform
        outputs.append(method(mixed[0]))
        assert selection.selected().module is module
    assert_allclose(*outputs, atol=1e-3)
