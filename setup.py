"""Builds the compiled modules. Everything else about the package is in pyproject.toml."""

import multiprocessing
import os
import shlex
import shutil
import sysconfig
import warnings
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

SOURCE = Path("src")
# Cython finds a module's .pxd by the module's name, so the sources are copied here in the package's shape.
STAGE = Path("build/cython")
HEADERS = sorted(str(path) for path in SOURCE.rglob("*.h"))
# The headers that the Cython modules include.
CONTRACTS = [
    path for path in HEADERS if Path(path).stem in ("vector", "scalar", "double_double", "extended", "threads")
]
# Cython's own support code, which would otherwise be most of every module, and most of the build's time.
SUPPORT = STAGE / "fastsmo/_engine/_cython.c"
# The platform that is built for. Windows builds use MinGW-w64, whose stack is not aligned for AVX.
WINDOWS = sysconfig.get_platform().startswith("win")
PLATFORM_FLAGS = ["-DMS_WIN64", "-Wa,-muse-unaligned-vector-move"] if WINDOWS else []
# Python does not look on PATH for MinGW's own DLLs.
LINK_FLAGS = ["-static"] if WINDOWS else []
NO_MINGW = (
    "fastsmo's vector code needs MinGW-w64's gcc, and there is no gcc on PATH. MSVC cannot compile it. "
    "Install MSYS2 (https://www.msys2.org), run `pacman -S mingw-w64-ucrt-x86_64-gcc` in it, "
    "add its ucrt64\\bin folder to PATH, and install fastsmo again."
)
# Unlike CFLAGS, these come after the flags below, so they can change the optimisation level.
LAST_FLAGS = shlex.split(os.environ.get("FASTSMO_CFLAGS", ""))
C_SOURCES = {"_simd": "vector/*.c", "_runtime": "runtime/*.c"}

# It says that a folder named fastsmo could take the installed package's place. In a checkout, they are the same.
warnings.filterwarnings("ignore", "Editable installation")


def stage(path: Path) -> Path:
    copy = STAGE / ("fastsmo" if path.stem == "capi" else "fastsmo/_engine") / path.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    (copy.parent / "__init__.py").touch()
    if not copy.exists() or copy.read_bytes() != path.read_bytes():  # so that only what changed is rebuilt
        shutil.copyfile(path, copy)
    return copy


def module_name(main: Path) -> str:
    return ".".join(main.relative_to(STAGE).with_suffix("").parts)


def extension(main: Path) -> Extension:
    c_sources = sorted(str(path) for path in SOURCE.glob(C_SOURCES[main.stem])) if main.stem in C_SOURCES else []
    # Double-double arithmetic in the Cython modules needs each product rounded; the vector code wants FMA.
    contraction = f"-ffp-contract={'fast' if main.stem == '_simd' else 'off'}"
    return Extension(
        module_name(main),
        [str(main), *c_sources],
        include_dirs=[str(SOURCE)],
        depends=HEADERS if c_sources else CONTRACTS,
        libraries=["pthread"],
        extra_compile_args=["-O3", "-g0", "-fno-math-errno", contraction, *PLATFORM_FLAGS, *LAST_FLAGS],
        extra_link_args=LINK_FLAGS,
    )


class Build(build_ext):
    def run(self) -> None:
        if os.name == "nt":
            if not shutil.which("gcc"):
                raise PlatformError(NO_MINGW)
            self.compiler = "mingw32"
        super().run()

    def build_extensions(self) -> None:
        self.parallel: int | None = self.parallel or os.cpu_count()
        self.extensions.sort(key=lambda module: -len(module.sources))  # the vector code takes longest
        super().build_extensions()


staged = [stage(path) for path in [*sorted(SOURCE.rglob("*.p[yx][xdi]")), Path("fastsmo/capi.pxd")]]
setup(
    ext_modules=cythonize(
        [extension(path) for path in staged if path.suffix == ".pyx"] + [extension(SUPPORT)],
        shared_utility_qualified_name=module_name(SUPPORT),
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
    cmdclass={"build_ext": Build},
)
