"""fastsmo grid"""

import os
from argparse import Namespace
from importlib.util import find_spec
from itertools import product

import numpy as np

from fastsmo._checks.typing import Floats
from fastsmo._cli.common import require_safe_output, shows_progress
from fastsmo._cli.task import Task
from fastsmo._files.atomic import atomic_write
from fastsmo._files.libsvm_data import blaming, read_data
from fastsmo._training.progress import fit_counter

Cell = tuple[int, int]  # places among the exponents of C and of gamma


def run(options: Namespace) -> None:
    if options.log2c is None and options.log2g is None:
        raise ValueError("-log2c and -log2g cannot both be null.")
    if (options.cost and options.log2c) or (options.gamma and options.log2g):
        raise ValueError("use -log2c and -log2g in place of -c and -g. To fix one, give its range as null.")
    if options.svm_type > 2:
        raise ValueError("the grid goes by accuracy, so it needs -s 0, 1 or 2. For regression, use GridSearchCV.")
    out, png = _outputs(options)
    table = read_data(options.data)
    with blaming(options.data):
        rates = _rates(Task(options, table, 100), options)

    def exponents(cell: Cell) -> dict[str, float]:
        axes = zip(("log2c", "log2g"), (options.log2c, options.log2g), cell, strict=True)
        return {name: axis[place] for name, axis, place in axes if axis}

    # grid.py's choice: the first best in its order, but with the least C among equals at that gamma.
    cells = _coarse_to_fine(*rates.shape)
    column = max(cells, key=lambda cell: rates[cell])[1]
    ties = [cell for cell in cells if cell[1] == column and rates[cell] == rates.max()]
    best = min(ties, key=lambda cell: exponents(cell).get("log2c", 0))

    lines = [
        " ".join(f"{name}={value}" for name, value in (exponents(cell) | {"rate": float(rates[cell])}).items())
        for cell in cells
    ]
    if out:
        with atomic_write(out) as file:
            file.writelines(f"{line}\n".encode() for line in lines)
    if not options.quiet:
        print(*lines, sep="\n")
    print(*(2.0**value for value in exponents(best).values()), float(rates[best]))
    if png:  # last, so that no trouble with a picture can cost the answer
        _draw(png, options, rates, best)


def _outputs(options: Namespace) -> tuple[str | None, str | None]:
    name, can_draw = os.path.basename(options.data), find_spec("matplotlib") is not None
    if options.png not in (None, "null") and not can_draw:
        raise ImportError('-png needs matplotlib: pip install "fastsmo[plot]"')
    draws = can_draw and options.gnuplot != "null" and options.log2c and options.log2g
    paths = options.out or f"{name}.out", options.png or (f"{name}.png" if draws else "null")
    out, png = (None if path == "null" else path for path in paths)
    for path in filter(None, (out, png)):
        require_safe_output(path, options.data)
    return out, png


def _rates(task: Task, options: Namespace) -> Floats:
    """[C, gamma]: the cross-validated accuracy in per cent, to the six digits that svm-train prints."""
    Cs, by_C = np.unique(np.exp2(options.log2c) if options.log2c else task.C, return_inverse=True)
    gammas, by_gamma = np.unique(np.exp2(options.log2g) if options.log2g else task.kernel.gamma, return_inverse=True)
    if "gamma" not in task.kernel.parameters:
        gammas, by_gamma = gammas[:1], 0 * by_gamma
    fold_of = task.deal(options.folds)
    total = len(Cs) * len(gammas) * (int(fold_of.max()) + 1)
    with task.prepare(gammas[-1]) as data, fit_counter(total, shows_progress(options)) as count:
        # The largest gamma is the slowest, so it goes first.
        predictions = task.cross_predict(data, fold_of, Cs.tolist(), gammas[::-1].tolist(), count)[::-1]
    rates = 100 * np.count_nonzero(predictions == task.y, axis=2).T / len(task.y)
    return np.vectorize(lambda rate: float(f"{rate:g}"))(rates)[np.ix_(by_C.ravel(), by_gamma.ravel())]


def _middles_first(places: range) -> list[int]:
    if not places:
        return []
    middle = len(places) // 2
    halves = _middles_first(places[:middle]), _middles_first(places[middle + 1 :])
    return [places[middle], *(half[k] for k in range(middle) for half in halves if k < len(half))]


def _coarse_to_fine(n_Cs: int, n_gammas: int) -> list[Cell]:
    """grid.py's order. It refines the two axes in step, so a cell comes when the later of its two values does."""
    Cs, gammas = _middles_first(range(n_Cs)), _middles_first(range(n_gammas))

    def turn(ranks: Cell) -> tuple[int, int, int]:
        c, g = ranks
        return max((c * n_gammas, 1, g), (g * n_Cs, 0, c))

    return [(Cs[c], gammas[g]) for c, g in sorted(product(range(n_Cs), range(n_gammas)), key=turn)]


def _draw(path: str, options: Namespace, rates: Floats, best: Cell) -> None:
    """As grid.py draws it, with C across and gamma up. The best cell has a frame."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    figure = Figure(figsize=(8, 6), layout="constrained")
    ax = figure.add_subplot()
    image = ax.imshow(rates.T, aspect="auto")
    figure.colorbar(image, label="cross-validated accuracy, %")
    for axis, name, exponents in ((ax.xaxis, "C", options.log2c), (ax.yaxis, "gamma", options.log2g)):
        places = range(0, len(exponents), len(exponents) // 20 + 1) if exponents else range(0)
        axis.set_ticks(places, [f"{exponents[place]:g}" for place in places])
        axis.set_label_text(f"log2({name})" if exponents else "")
    ax.add_patch(Rectangle((best[0] - 0.5, best[1] - 0.5), 1, 1, fill=False, color="red", linewidth=2, clip_on=False))
    ax.set_title(f"{os.path.basename(options.data)}: {rates[best]:g}% at best", parse_math=False)
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
