"""This module installs OpenSearch and its JDK from conda-forge, once for each version."""

import asyncio
import fcntl
import os
import sys
from pathlib import Path

from etl.errors import MissingExtraError, OccupancyError, UsageError
from etl.log import log

DEFAULT_VERSION = "3.5"
# 2.19 needs the security manager, which JDK 24 removed.
_JDK_BY_VERSION = {"3.5": "openjdk >=21,<26", "2.19": "openjdk 21.*"}


def cache_folder() -> Path:
    if chosen := os.environ.get("OCCUPANCY_CACHE_DIR"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        # The engine runs as an unprivileged user, who cannot enter root's home.
        return Path("/var/cache/occupancy")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "occupancy"


def install(version: str = DEFAULT_VERSION) -> Path:
    """Install the engine if it is not there yet, and return the prefix that holds it."""
    if version not in _JDK_BY_VERSION:
        raise UsageError(f"OpenSearch {version} is not on offer.", f"Choose {' or '.join(_JDK_BY_VERSION)}.")
    prefix = cache_folder() / f"opensearch-{version}"
    finished = prefix / ".installed"
    if finished.exists():
        return prefix
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                asyncio.run(_download(version, prefix))
                for folder in ("plugins", "logs", "extensions"):
                    (prefix / "libexec/opensearch" / folder).mkdir(exist_ok=True)
                finished.touch()
    except OSError as error:
        raise OccupancyError(
            f"cannot install into {prefix}: {error.strerror}.", "Set OCCUPANCY_CACHE_DIR to another folder."
        ) from None
    finally:
        os.umask(umask)
    return prefix


async def _download(version: str, prefix: Path) -> None:
    try:
        import rattler
    except ImportError:
        raise MissingExtraError("A local engine", "demo") from None
    log.info("Installing OpenSearch %s from conda-forge into %s (about 360 MB, once).", version, prefix)
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"opensearch {version}.*", _JDK_BY_VERSION[version]],
            gateway=rattler.Gateway(cache_dir=prefix.parent / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        log.info("Fetching %d packages.", len(records))
        await rattler.install(
            records, prefix, cache_dir=prefix.parent / "packages", show_progress=sys.stderr.isatty()
        )
    except Exception as error:  # rattler's errors share no base class
        raise OccupancyError(
            f"cannot install OpenSearch {version} from conda-forge: {error}",
            "Check the network, or use a cluster that you already have, with --address.",
        ) from None
