"""The Painless scripts are sent inline, or stored in the cluster."""

import functools
import hashlib
from pathlib import Path

from etl.cluster.client import Cluster
from etl.documents import Json

# Painless has no imports, so a script's text is that of the files whose functions it calls, then its own.
_FILES = {
    "init": ("init",),
    "map": ("lifetimes", "expressions", "table", "peaks", "limits", "identities", "unreadable", "map"),
    "combine": ("table", "limits", "combine"),
    "reduce": ("table", "peaks", "identities", "unreadable", "reduce"),
}
NAMES = tuple(_FILES)

# Inside the package in a wheel, and beside it in a checkout.
_PACKAGE = Path(__file__).parents[2]
_FOLDER = _PACKAGE / "painless" if (_PACKAGE / "painless").is_dir() else _PACKAGE.parent / "painless"


@functools.cache
def text(name: str) -> str:
    return "\n".join((_FOLDER / f"{file}.painless").read_text(encoding="utf-8") for file in _FILES[name])


def stored_id(name: str) -> str:
    """Name a script by its hash, so that two versions of occupancy can share a cluster."""
    return f"occupancy-{name}-{hashlib.sha256(text(name).encode()).hexdigest()[:16]}"


def reference(name: str, is_stored: bool, params: Json | None = None) -> Json:
    script: Json = {"id": stored_id(name)} if is_stored else {"source": text(name)}
    return script | ({"params": params} if params else {})


def install(cluster: Cluster) -> list[str]:
    """Store the scripts, and return their ids."""
    for name in NAMES:
        script = {"script": {"lang": "painless", "source": text(name)}}
        cluster.request("PUT", f"/_scripts/{stored_id(name)}", script, doing=f"storing the {name} script")
    return [stored_id(name) for name in NAMES]
