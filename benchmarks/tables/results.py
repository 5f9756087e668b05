"""Figures that are kept, so that each version of a model runs on a table only once."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import skcrbm

#: The rivals' files in it are part of the project.
FOLDER = Path(__file__).parents[1] / "results"


def kept(
    measure: Callable[[], dict[str, float]],
    folder: Path,
    library: str,
    key: dict[str, str],
) -> dict[str, float]:
    """The figures stored under ``key`` for this version of a library, or new ones."""
    file = folder / f"{library}-{_version(library)}.jsonl"
    for line in file.read_text().splitlines() if file.exists() else []:
        if (record := json.loads(line))["key"] == key:
            return record["figures"]
    if not (figures := measure()):
        return figures
    folder.mkdir(parents=True, exist_ok=True)
    with file.open("a") as lines:
        lines.write(json.dumps({"key": key, "figures": figures}) + "\n")
    return figures


def checksum(*files: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]


@cache
def _version(library: str) -> str:
    """Ours changes between releases too, so it goes by its source."""
    if library != "skcrbm":
        return version(library)
    return checksum(*sorted(Path(skcrbm.__file__).parent.rglob("*.py")))
