"""fastsmo grid"""

import math
import os
from argparse import Namespace
from importlib.util import find_spec
from itertools import product

import numpy as np

from fastsmo._checks.typing import Floats
from fastsmo._checks.warn import warn
from fastsmo._cli.common import require_safe_output, shows_progress
from fastsmo._cli.task import Task
from fastsmo._files.atomic import atomic_write
from fastsmo._files.libsvm_data import blaming, read_data
from fastsmo._training.formulations import EpsilonSvr, Formulation
from fastsmo._training.progress import fit_counter

Axes = dict[str, list[float]]  # the exponents of C, gamma and epsilon; none for one that is not searched
Cell = tuple[int, ...]  # a place on each axis

CLASSIFIER_LOG2C = range(-5, 16, 2)  # grid.py's
# A regression's C and epsilon are in the units of its labels, so these are relative to their standard deviation.
REGRESSION_LOG2C = range(-3, 8, 2)
REGRESSION_LOG2P = range(-5, 0, 2)


def run(options: Namespace) -> None:
    searched = _searched(options)
    out, png = _outputs(options, searched)
    table = read_data(options.data)
    with blaming(options.data):
        task = Task(options, table, 100)
        axes = _axes(options, searched, task)
        scores = _scores(task, axes, options)

    def exponents(cell: Cell) -> dict[str, float]:
        return {name: axis[place] for (name, axis), place in zip(axes.items(), cell, strict=True) if axis}

    # grid.py's choice: the first best in its order, but with the least C among equals at that gamma and epsilon.
    cells = [(*pair, p) for pair in _coarse_to_fine(*scores.shape[:2]) for p in range(scores.shape[2])]
    merits = -scores if task.is_regression else scores
    first = max(cells, key=lambda cell: merits[cell])
    ties = [cell for cell in cells if cell[1:] == first[1:] and merits[cell] == merits[first]]
    best = min(ties, key=lambda cell: exponents(cell).get("log2c", 0))

    score_name = "mse" if task.is_regression else "rate"
    lines = [
        " ".join(f"{name}={value}" for name, value in (exponents(cell) | {score_name: float(scores[cell])}).items())
        for cell in cells
    ]
    if out:
        with atomic_write(out) as file:
            file.writelines(f"{line}\n".encode() for line in lines)
    if not options.quiet:
        print(*lines, sep="\n")
    print(*(2.0**value for value in exponents(best).values()), float(scores[best]))
    if png:  # last, so that no trouble with a picture can cost the answer
        _draw(png, os.path.basename(options.data), axes, scores, best, task.is_regression)


def _searched(options: Namespace) -> set[str]:
    """The names of the axes that have exponents."""
    fixed = {"log2c": options.cost, "log2g": options.gamma or None}
    if options.svm_type == 3:
        fixed["log2p"] = options.epsilon
    elif options.log2p:
        warn("-log2p is ignored: only epsilon-SVR, -s 3, takes an epsilon.")
    searched = {name for name in fixed if getattr(options, name) != []}
    if not searched:
        ranges = "-log2c, -log2g and -log2p cannot all" if "log2p" in fixed else "-log2c and -log2g cannot both"
        raise ValueError(f"{ranges} be null.")
    clashing = {name for name in searched if fixed[name] is not None}
    if "log2p" in clashing:
        raise ValueError("use -log2p in place of -p. To fix epsilon, give -log2p null.")
    if clashing:
        raise ValueError("use -log2c and -log2g in place of -c and -g. To fix one, give its range as null.")
    return searched


def _outputs(options: Namespace, searched: set[str]) -> tuple[str | None, str | None]:
    name = os.path.basename(options.data)
    can_draw = find_spec("matplotlib") is not None
    if options.png not in (None, "null") and not can_draw:
        raise ImportError("-png needs matplotlib: pip install matplotlib")
    draws = can_draw and options.gnuplot != "null" and searched >= {"log2c", "log2g"}
    paths = options.out or f"{name}.out", options.png or (f"{name}.png" if draws else "null")
    out, png = (None if path == "null" else path for path in paths)
    for path in filter(None, (out, png)):
        require_safe_output(path, options.data)
    return out, png


def _axes(options: Namespace, searched: set[str], task: Task) -> Axes:
    defaults = {"log2c": [float(exponent) for exponent in CLASSIFIER_LOG2C]}
    if task.is_regression:
        with np.errstate(over="ignore", invalid="ignore"):
            deviation = task.y.std() if np.ptp(task.y) else 1.0
        if not 0 < deviation < math.inf:
            raise ValueError("the labels are too large or too small to square. Scale them, with scale -y.")
        unit = float(round(math.log2(deviation)))
        defaults["log2c"] = [unit + exponent for exponent in REGRESSION_LOG2C]
        defaults["log2p"] = [unit + exponent for exponent in REGRESSION_LOG2P]
    return {
        name: (getattr(options, name) or defaults[name]) if name in searched else []
        for name in ("log2c", "log2g", "log2p")
    }


def _scores(task: Task, axes: Axes, options: Namespace) -> Floats:
    """[C, gamma, epsilon]: accuracy in per cent, or mean squared error, to the six digits that svm-train prints."""
    Cs, by_C = np.unique(np.exp2(axes["log2c"]) if axes["log2c"] else task.C, return_inverse=True)
    gammas, by_gamma = np.unique(np.exp2(axes["log2g"]) if axes["log2g"] else task.kernel.gamma, return_inverse=True)
    if "gamma" not in task.kernel.parameters:
        gammas = gammas[:1]
        by_gamma = 0 * by_gamma
    formulations: list[Formulation] = [EpsilonSvr(2.0**exponent) for exponent in axes["log2p"]]
    formulations = formulations or [task.formulation]
    fold_of = task.deal(options.folds)
    scores = np.empty((len(Cs), len(gammas), len(formulations)))
    total = scores.size * (int(fold_of.max()) + 1)
    with task.prepare(gammas[-1]) as data, fit_counter(total, shows_progress(options)) as count:
        for place, formulation in enumerate(formulations):
            task.formulation = formulation
            # The largest gamma is the slowest, so it goes first.
            predictions = task.cross_predict(data, fold_of, Cs.tolist(), gammas[::-1].tolist(), count)[::-1]
            by_row = np.square(predictions - task.y) if task.is_regression else 100 * (predictions == task.y)
            scores[:, :, place] = by_row.mean(axis=2).T
    return np.vectorize(lambda score: float(f"{score:g}"))(scores)[np.ix_(by_C.ravel(), by_gamma.ravel())]


def _middles_first(places: range) -> list[int]:
    if not places:
        return []
    middle = len(places) // 2
    halves = _middles_first(places[:middle]), _middles_first(places[middle + 1 :])
    return [places[middle], *(half[k] for k in range(middle) for half in halves if k < len(half))]


def _coarse_to_fine(n_Cs: int, n_gammas: int) -> list[Cell]:
    """grid.py's order. It refines the two axes in step, so a cell comes when the later of its two values does."""
    Cs = _middles_first(range(n_Cs))
    gammas = _middles_first(range(n_gammas))

    def turn(ranks: Cell) -> tuple[int, int, int]:
        c, g = ranks
        return max((c * n_gammas, 1, g), (g * n_Cs, 0, c))

    return [(Cs[c], gammas[g]) for c, g in sorted(product(range(n_Cs), range(n_gammas)), key=turn)]


def _draw(path: str, data_name: str, axes: Axes, scores: Floats, best: Cell, is_regression: bool) -> None:
    """As grid.py draws it, with C across and gamma up, at the best epsilon. The best cell has a frame."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    figure = Figure(figsize=(8, 6), layout="constrained")
    ax = figure.add_subplot()
    image = ax.imshow(scores[:, :, best[2]].T, aspect="auto", cmap="viridis_r" if is_regression else "viridis")
    figure.colorbar(image, label=f"cross-validated {'mean squared error' if is_regression else 'accuracy, %'}")
    for axis, name, exponents in ((ax.xaxis, "C", axes["log2c"]), (ax.yaxis, "gamma", axes["log2g"])):
        places = range(0, len(exponents), len(exponents) // 20 + 1)
        axis.set_ticks(places, [f"{exponents[place]:g}" for place in places])
        axis.set_label_text(f"log2({name})" if exponents else "")
    ax.add_patch(Rectangle((best[0] - 0.5, best[1] - 0.5), 1, 1, fill=False, color="red", linewidth=2, clip_on=False))
    epsilon = f", with log2(epsilon) = {axes['log2p'][best[2]]:g}" if axes["log2p"] else ""
    ax.set_title(f"{data_name}: {scores[best]:g}{'' if is_regression else '%'} at best{epsilon}", parse_math=False)
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
