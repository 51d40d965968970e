"""Builds the Cython kernels. PAIRSTAT_BOUNDSCHECK=1 turns their bounds checks on."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

checked = os.environ.get("PAIRSTAT_BOUNDSCHECK") == "1"
flags = [] if sys.platform == "win32" else ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
extensions = [
    Extension(f"pairstat._kernels.{source.stem}", [source.as_posix()], extra_compile_args=flags)
    for source in sorted(Path("pairstat/_kernels").glob("*.pyx"))
]
directives = {
    "language_level": 3,
    "boundscheck": checked,
    "initializedcheck": checked,
    "wraparound": False,
    "cdivision": True,
}
# Each kind of build has its own folder, so that neither reuses the other's C.
folder = "build/checked" if checked else "build/fast"
setup(
    ext_modules=cythonize(extensions, compiler_directives=directives, build_dir=folder),
    options={"build": {"build_base": folder}, "build_ext": {"parallel": os.cpu_count()}},
)
