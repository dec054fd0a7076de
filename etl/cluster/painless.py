"""The Painless files lie inside the package in a wheel, and beside it in a checkout."""

import functools
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "painless" if (_PACKAGE / "painless").is_dir() else _PACKAGE.parent / "painless"


@functools.cache
def painless_text(name: str) -> str:
    return (_FOLDER / f"{name}.painless").read_text(encoding="utf-8")
