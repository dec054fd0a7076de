"""Installs the Python that the quick tests also run on, from conda-forge, into the folder that is named."""

import asyncio
import sys

import rattler

from etl.sandbox.install import cache_folder

# The newest for which orjson and the HTCondor bindings have wheels.
NEWEST = "python 3.14.* *_cp314"


async def install(prefix):
    records = await rattler.solve(
        ["conda-forge"],
        [NEWEST, "pip"],
        gateway=rattler.Gateway(cache_dir=cache_folder() / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
