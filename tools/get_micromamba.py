"""Install micromamba into the given folder, for machines that have no conda client."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str) -> None:
    packages = await solve(
        ["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect()
    )
    await install(packages, os.path.abspath(prefix), show_progress=False)


asyncio.run(main(sys.argv[1]))
