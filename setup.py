"""Builds the compiled modules. Everything else about the package is in pyproject.toml."""

import os
import shlex
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

SOURCE = Path("src")
GENERATED = Path("build/cython")
HEADERS = sorted(str(path) for path in SOURCE.rglob("*.h"))
# (compile flags, link flags), in order of preference. The second is for Apple's Clang with libomp.
OPENMP_FLAGS = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"])]
# The code needs GCC or Clang, so Windows builds use MinGW-w64, whose stack is not aligned for AVX.
WINDOWS = os.name == "nt"
PLATFORM_FLAGS = ["-DMS_WIN64", "-Wa,-muse-unaligned-vector-move"] if WINDOWS else []
# Unlike CFLAGS, these come after the flags below, so they can change the optimisation level.
LAST_FLAGS = shlex.split(os.environ.get("FASTSMO_CFLAGS", ""))


def extension(pyx: Path) -> Extension:
    vector_code = sorted(str(path) for path in SOURCE.glob("vector/*.c")) if pyx.stem == "_simd" else []
    # Compensated sums in the Cython modules need each product rounded; the vector code wants FMA.
    contraction = f"-ffp-contract={'fast' if vector_code else 'off'}"
    return Extension(
        f"fastsmo.{pyx.stem}",
        [str(pyx), *vector_code],
        include_dirs=[str(SOURCE)],
        depends=HEADERS if vector_code else [str(SOURCE / "threads.h"), str(SOURCE / "vector/vector.h")],
        libraries=["pthread"] if WINDOWS else [],  # for clock_gettime
        extra_compile_args=["-O3", "-g0", "-fno-math-errno", contraction, *PLATFORM_FLAGS, *LAST_FLAGS],
    )


class BuildWithOpenMP(build_ext):
    """Uses OpenMP if the compiler has it, unless FASTSMO_OPENMP=0."""

    def openmp_flags(self) -> tuple[list[str], list[str]]:
        for compile_flags, link_flags in OPENMP_FLAGS if os.environ.get("FASTSMO_OPENMP") != "0" else []:
            with tempfile.TemporaryDirectory() as folder:
                probe = Path(folder, "probe.c")
                probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n")
                try:
                    objects = self.compiler.compile([str(probe)], folder, extra_postargs=compile_flags)
                    self.compiler.link_shared_object(objects, "probe.so", folder, extra_postargs=link_flags)
                except (CompileError, LinkError):
                    continue
            return compile_flags, link_flags
        self.warn("building without OpenMP: fastsmo will use one thread")
        return [], []

    def build_extensions(self) -> None:
        runtime = next(module for module in self.extensions if module.name == "fastsmo._runtime")
        compile_flags, link_flags = self.openmp_flags()
        runtime.extra_compile_args += compile_flags
        runtime.extra_link_args += link_flags
        self.parallel: int | None = self.parallel or os.cpu_count()
        super().build_extensions()


def contracts_changed() -> bool:
    """Cython misses the .pxd that a module reaches only through its own, which lives in another folder."""
    newest = max(path.stat().st_mtime for path in Path("fastsmo").glob("*.pxd"))
    return any(path.stat().st_mtime < newest for path in GENERATED.rglob("*.c"))


setup(
    ext_modules=cythonize(
        [extension(pyx) for pyx in sorted(SOURCE.glob("*.pyx"))],
        build_dir=str(GENERATED),
        force=contracts_changed(),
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
    cmdclass={"build_ext": BuildWithOpenMP},
    options={"build_ext": {"compiler": "mingw32"}} if WINDOWS else {},
)
