"""Installs PyTorch and the rest into the folder given.

They come from conda-forge, because PyPI's PyTorch for Linux brings gigabytes of CUDA with it.
"""

import asyncio
import sys

import rattler

# PyTorch has deprecated the quantized engines that we compare with; this release has all three.
PACKAGES = ["pytorch ==2.14.1 cpu_mkl*", "python 3.13.*", "transformers 5.9.*", "scikit-image"]


async def install(folder: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


asyncio.run(install(sys.argv[1]))
