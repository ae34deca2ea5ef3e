"""K[rows, ids] @ weights for dense float32 rows, in one Triton kernel: no kernel value goes to memory.

Only the search uses it. The certificate never relies on its result.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from fastsmo._kernels.kernels import Kernel

# A tile's shape. Its stages fit the 99 KiB of shared memory that the smallest Ampere and Ada cards have.
BLOCK_ROWS = 128
BLOCK_COLUMNS = 64
BLOCK_FEATURES = 32
# Unless told, the compiler fuses each multiply and add, and so rounds otherwise than the interpreter that tests it.
LAUNCH = {"num_warps": 8, "num_stages": 3, "enable_fp_fusion": False}
ENOUGH_PROGRAMS = 1024  # with fewer blocks of rows than this, the columns are shared out too


@triton.jit(do_not_specialize=["n_rows", "n_ids"])
def fused_sums(  # type: ignore[no-untyped-def]
    X,
    norms,
    rows,
    ids,
    weights,
    out,
    n_rows,
    n_ids,
    gamma,
    coef0,
    WIDTH: tl.constexpr,
    OVERLAP: tl.constexpr,
    LINK: tl.constexpr,
    DEGREE: tl.constexpr,
    DEGREE_BITS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    FEATURES: tl.constexpr,
):
    """out[share, row] gets the sum over one share of the columns. Places past the end read row 0, with weight 0."""
    places = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    own = tl.load(rows + places, mask=places < n_rows, other=0)  # int64, as the offsets must be
    a = tl.load(norms + own).to(tl.float32)[:, None]
    x_starts = X + own * WIDTH
    total = tl.zeros((ROWS,), tl.float64)

    for first in range(tl.program_id(1) * COLUMNS, n_ids, tl.num_programs(1) * COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        others = tl.load(ids + columns, mask=columns < n_ids, other=0)
        b = tl.load(norms + others).to(tl.float32)[None, :]
        z_starts = X + others * WIDTH
        s = tl.zeros((ROWS, COLUMNS), tl.float32)

        if OVERLAP == "product":
            for k in range(0, WIDTH, FEATURES):
                features = k + tl.arange(0, FEATURES)
                x = tl.load(x_starts[:, None] + features[None, :], mask=features[None, :] < WIDTH, other=0.0)
                z = tl.load(z_starts[None, :] + features[:, None], mask=features[:, None] < WIDTH, other=0.0)
                s = tl.dot(x, z, s, input_precision="tf32x3")  # tensor cores, at nearly float32's accuracy
        else:
            for k in range(WIDTH):
                x = tl.load(x_starts + k)[:, None]
                z = tl.load(z_starts + k)[None, :]
                if OVERLAP == "minimum":
                    s += tl.minimum(x, z)
                elif OVERLAP == "shared":
                    s += tl.maximum(tl.minimum(x, z), 0.0) - tl.minimum(tl.maximum(x, z), 0.0)
                else:
                    tl.static_assert(OVERLAP == "harmonic")
                    s += 2 * x * (z / tl.maximum(x + z, 1e-37))

        if LINK == "decay":
            values = tl.exp(gamma * tl.minimum(2 * s - a - b, 0.0))
        elif LINK == "power":
            base = gamma * s + coef0
            values = tl.full((ROWS, COLUMNS), 1.0, tl.float32)
            for bit in tl.static_range(DEGREE_BITS):
                if bit > 0:
                    base *= base
                if (DEGREE >> bit) & 1:
                    values *= base
        elif LINK == "tanh":
            values = 1 - 2 / (tl.exp(tl.minimum(2 * (gamma * s + coef0), 40.0)) + 1)
        elif LINK == "ratio":
            values = s / tl.maximum(a + b - s, 1e-37)
        elif LINK == "cosine":
            values = s / tl.maximum(tl.sqrt(a) * tl.sqrt(b), 1e-37)
        else:
            tl.static_assert(LINK == "identity")
            values = s

        scale = tl.load(weights + columns, mask=columns < n_ids, other=0.0).to(tl.float32)
        total += tl.sum(values * scale[None, :], axis=1).to(tl.float64)

    tl.store(out + tl.program_id(1) * n_rows + places, total, mask=places < n_rows)


def constants(kernel: Kernel, width: int) -> dict[str, Any]:
    """What the kernel is compiled for."""
    degree = kernel.degree if kernel.link == "power" else 0
    shape = {"WIDTH": width, "ROWS": BLOCK_ROWS, "COLUMNS": BLOCK_COLUMNS, "FEATURES": BLOCK_FEATURES}
    return {
        "OVERLAP": kernel.overlap,
        "LINK": kernel.link,
        "DEGREE": degree,
        "DEGREE_BITS": degree.bit_length(),
        **shape,
    }


def weighted_sums(kernel: Kernel, X: Tensor, norms: Tensor, rows: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    """X is float32; the norms, the weights and the result are float64. All are contiguous, on the current device."""
    blocks = triton.cdiv(len(rows), BLOCK_ROWS)
    shares = min(triton.cdiv(ENOUGH_PROGRAMS, blocks), triton.cdiv(len(ids), BLOCK_COLUMNS))
    out = weights.new_empty((shares, len(rows)))
    numbers = len(rows), len(ids), float(kernel.gamma), float(kernel.coef0)
    fused_sums[blocks, shares](X, norms, rows, ids, weights, out, *numbers, **constants(kernel, X.shape[1]), **LAUNCH)
    return out.sum(dim=0)
