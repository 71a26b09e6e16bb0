"""Install micromamba from conda-forge into a folder, for machines with no conda tool."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def install_micromamba(prefix: str) -> None:
    records = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_micromamba(sys.argv[1]))
    os._exit(0)  # rattler's threads can crash an orderly interpreter shutdown.
