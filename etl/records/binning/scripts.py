"""The Painless scripts are sent inline, or stored in the cluster."""

import functools
import hashlib

from etl.cluster.client import Cluster
from etl.cluster.painless import painless_text
from etl.documents import Json

# Painless has no imports, so a script's text is that of the files whose functions it calls, then its own.
_FILES = {
    "init": ("init",),
    "map": (
        "lifetimes",
        "expressions",
        "table",
        "peaks",
        "distributions",
        "limits",
        "identities",
        "unreadable",
        "map",
    ),
    "combine": ("table", "distributions", "limits", "combine"),
    "reduce": ("table", "peaks", "distributions", "identities", "unreadable", "reduce"),
}
NAMES = tuple(_FILES)


@functools.cache
def text(name: str) -> str:
    return "\n".join(map(painless_text, _FILES[name]))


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
