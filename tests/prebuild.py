"""The modules that tests launch. To test where there is no compiler, build them beforehand:

python tests/prebuild.py FOLDER
GPUBUILD_TEST_PREBUILT=FOLDER pytest -m gpu
"""

import sys
import tempfile
from pathlib import Path

import math_kernels
from support import KERNELS, cli, succeeded

_AMD = ["rocdl:gfx90a", "rocdl:gfx11-generic"]
# Each module's sources, and its targets. PTX runs on whichever GPU is at hand.
MODULES = {
    "defaults": ("portable/saxpy.mlir", ["nvvm", "rocdl", "spirv"]),
    "portable": ("portable/*", ["nvvm:sm_75", "nvvm:sm_90", "nvvm:sm_120", *_AMD, "spirv"]),
    "ptx": ("portable/*", ["nvvm:sm_75", "--format", "assembly"]),
    "native": ("native/*", ["nvvm", *_AMD]),
    "nvvm": ("nvvm/*", ["nvvm:sm_90"]),
}


def build(name, folder):
    sources, targets = MODULES[name]
    with tempfile.TemporaryDirectory() as scratch:
        files = sorted(KERNELS.glob(sources))
        if sources == "portable/*":
            files.append(Path(scratch, "math.mlir"))
            files[-1].write_text(math_kernels.source())
        succeeded(cli("compile", *files, "-o", folder / name, "-t", *targets))


if __name__ == "__main__":
    for module in MODULES:
        build(module, Path(sys.argv[1]))
