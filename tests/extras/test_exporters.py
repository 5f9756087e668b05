"""No step of a predictor's reader lacks its exporter."""

import pytest

from skcrbm._encoding.plain_numbers import PlainNumbers
from skcrbm._encoding.reader import DERIVATIONS, STEPS

reading = pytest.importorskip("skcrbm._export.reading", exc_type=ImportError)
derived = pytest.importorskip("skcrbm._export.derived", exc_type=ImportError)


def test_each_step_and_each_derivation_has_an_exporter():
    assert set(reading.EXPORTERS) == {*STEPS, PlainNumbers}
    assert set(derived.DERIVATION_EXPORTERS) == set(DERIVATIONS)
