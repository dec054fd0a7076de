"""Installs packages from conda-forge: python -m tests.support.conda FOLDER PACKAGE..."""

import asyncio
import sys
from pathlib import Path

import rattler

from etl.sandbox.install import cache_folder


async def install(prefix, packages):
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=cache_folder() / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=False)


if __name__ == "__main__":
    # The folder's name is written into the packages, where a relative one would not be found.
    asyncio.run(install(Path(sys.argv[1]).resolve(), sys.argv[2:]))
