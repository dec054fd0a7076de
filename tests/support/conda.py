"""Installs packages from conda-forge: python -m tests.support.conda FOLDER PACKAGE..."""

import asyncio
import sys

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
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
