"""Picks the instruction set, once, at import."""

import os

cdef extern from "vector/vector.h":
    const InstructionSet *fastsmo_instruction_set(int rank)

# What FASTSMO_SIMD may say, and the instruction sets that each word allows.
ALLOWED = {
    "avx512": ("avx512", "avx2", "baseline"),
    "avx2": ("avx2", "baseline"),
    "baseline": ("baseline",),
    "sse2": ("baseline",),
    "neon": ("baseline",),
}


def available():
    """The names of the instruction sets that this CPU runs, best first."""
    names = []
    while fastsmo_instruction_set(len(names)):
        names.append(fastsmo_instruction_set(len(names)).name.decode())
    return names


cdef const InstructionSet *pick(str ceiling) except NULL:
    if ceiling not in ALLOWED:
        raise ValueError(f"FASTSMO_SIMD is {ceiling!r}; it must be avx512, avx2 or baseline.")
    return fastsmo_instruction_set([name in ALLOWED[ceiling] for name in available()].index(True))


cdef const InstructionSet *chosen = pick(os.environ.get("FASTSMO_SIMD", "").strip().lower() or "avx512")


cdef const InstructionSet *simd() noexcept nogil:
    return chosen


def in_use():
    """The name of the instruction set that this process uses."""
    return chosen.name.decode()
