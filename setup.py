"""Builds the Cython kernels. PAIRSTAT_BOUNDSCHECK=1 turns their bounds checks on."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

checked = os.environ.get("PAIRSTAT_BOUNDSCHECK") == "1"
# Each kind of build has its own folder, so that neither reuses the other's C.
folder = "build/checked" if checked else "build/fast"
flags = [] if sys.platform == "win32" else ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
extensions = [
    Extension(f"pairstat._kernels.{source.stem}", [source.as_posix()], extra_compile_args=flags)
    for source in sorted(Path("pairstat/_kernels").glob("*.pyx"))
]
# Cython's support code is compiled once, not once for each kernel.
support = Extension("pairstat._kernels._support", [f"{folder}/_support.c"], extra_compile_args=flags[1:])
Path(folder).mkdir(parents=True, exist_ok=True)
directives = {
    "language_level": 3,
    "boundscheck": checked,
    "initializedcheck": checked,
    "wraparound": False,
    "cdivision": True,
}
setup(
    ext_modules=cythonize(
        [*extensions, support],
        compiler_directives=directives,
        build_dir=folder,
        shared_utility_qualified_name=support.name,
    ),
    options={"build": {"build_base": folder}, "build_ext": {"parallel": os.cpu_count()}},
)
