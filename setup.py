"""Builds the compiled modules. Everything else about the package is in pyproject.toml."""

import multiprocessing
import os
import shlex
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path("src")
# Cython finds a module's .pxd by the module's name, so the sources are copied here in the package's shape.
STAGE = Path("build/cython")
HEADERS = sorted(str(path) for path in SOURCE.rglob("*.h"))
CONTRACTS = [str(SOURCE / "vector/vector.h"), str(SOURCE / "runtime/threads.h")]
# The code needs GCC or Clang, so Windows builds use MinGW-w64, whose stack is not aligned for AVX.
WINDOWS = os.name == "nt"
PLATFORM_FLAGS = ["-DMS_WIN64", "-Wa,-muse-unaligned-vector-move"] if WINDOWS else []
# Unlike CFLAGS, these come after the flags below, so they can change the optimisation level.
LAST_FLAGS = shlex.split(os.environ.get("FASTSMO_CFLAGS", ""))
C_SOURCES = {"_simd": "vector/*.c", "_runtime": "runtime/*.c"}


def stage(path: Path) -> Path:
    copy = STAGE / ("fastsmo" if path.stem == "capi" else "fastsmo/_engine") / path.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    (copy.parent / "__init__.py").touch()
    if not copy.exists() or copy.read_bytes() != path.read_bytes():  # so that only what changed is rebuilt
        shutil.copyfile(path, copy)
    return copy


def extension(pyx: Path) -> Extension:
    c_sources = sorted(str(path) for path in SOURCE.glob(C_SOURCES[pyx.stem])) if pyx.stem in C_SOURCES else []
    # Compensated sums in the Cython modules need each product rounded; the vector code wants FMA.
    contraction = f"-ffp-contract={'fast' if pyx.stem == '_simd' else 'off'}"
    return Extension(
        ".".join(pyx.relative_to(STAGE).with_suffix("").parts),
        [str(pyx), *c_sources],
        include_dirs=[str(SOURCE)],
        depends=HEADERS if c_sources else CONTRACTS,
        libraries=["pthread"],
        extra_compile_args=["-O3", "-g0", "-fno-math-errno", contraction, *PLATFORM_FLAGS, *LAST_FLAGS],
    )


class ParallelBuild(build_ext):
    def build_extensions(self) -> None:
        self.parallel: int | None = self.parallel or os.cpu_count()
        super().build_extensions()


staged = [stage(path) for path in [*sorted(SOURCE.rglob("*.p[yx][xdi]")), Path("fastsmo/capi.pxd")]]
setup(
    ext_modules=cythonize(
        [extension(path) for path in staged if path.suffix == ".pyx"],
        include_path=[str(STAGE)],
        # Workers that are not forked would run this script again.
        nthreads=os.cpu_count() if multiprocessing.get_start_method() == "fork" else 0,
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": ParallelBuild},
    options={"build_ext": {"compiler": "mingw32"}} if WINDOWS else {},
)
