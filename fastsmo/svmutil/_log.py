"""The lines that LIBSVM prints about each problem that it solves."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fastsmo._cli.predict import NOISE_MODEL
from fastsmo._cli.task import Task
from fastsmo._model.listed import ListedModel
from fastsmo._model.pairs import class_pairs, pair_of_coefficient
from fastsmo._model.record import Record
from fastsmo._training.formulations import NuSvc, NuSvr
from fastsmo._training.report import KKTReport
from fastsmo._training.solutions import Trained


def training_log(task: Task, record: Record, trained: Trained | None, report: KKTReport | None) -> Iterator[str]:
    if record.noise_scale is not None:
        yield NOISE_MODEL.replace("sigma={", "sigma= {").format(record.noise_scale)
    if trained is not None and report is not None:
        yield from _blocks(task, record, trained, report)
    if record.classes is not None:
        yield f"Total nSV = {len(record.model.support)}"


def _blocks(task: Task, record: Record, trained: Trained, report: KKTReport) -> Iterator[str]:
    model = trained.model
    figures = trained.figures
    margins = np.broadcast_to(trained.margins, len(figures))
    objectives = [own.dual_objective for own in list(report.pairs.values()) or [report]]

    # By [support vector, other class]: its pair, and its bound in that pair.
    classes = np.arange(len(model.counts)).repeat(model.counts)
    pairs = pair_of_coefficient(max(len(model.counts), 2))[classes]
    costs = task.C * (np.ones(1) if task.classes is None else task.class_weights)
    sizes = np.abs(model.coef.T)
    at_bound = (sizes > 0) & (sizes * margins[pairs] >= costs[classes, None] * (1 - 1e-12))
    n_support, n_bounded = (np.bincount(pairs[chosen], minlength=len(figures)) for chosen in (sizes > 0, at_bound))

    for k, sign, n_rows, weight in _problems(task, record):
        yield f"*\noptimization finished, #iter = {figures['steps'][k]}"
        share = figures["mass"][k] / (task.C * n_rows)
        if isinstance(task.formulation, NuSvc):
            yield f"C = {1 / margins[k]:f}"
        elif isinstance(task.formulation, NuSvr):
            is_closed = share < task.formulation.nu * (1 - 1e-9)
            yield f"epsilon = {0 if is_closed else np.ptp(figures['intercept'][k]) / 2:f}"
        elif task.formulation.has_cost and weight is not None:
            yield f"nu = {share / weight:f}"
        yield f"obj = {-objectives[k] / margins[k] ** 2:f}, rho = {0.0 - sign * model.intercept[k]:f}"
        yield f"nSV = {n_support[k]}, nBSV = {n_bounded[k]}"


def _problems(task: Task, record: Record) -> Iterator[tuple[int, int, int, float | None]]:
    """In LIBSVM's order: our index, −1 if we have the pair turned round, its rows, and any weight that they share."""
    if not isinstance(record.model, ListedModel):
        yield 0, 1, len(task.y), 1.0
        return
    counts = np.bincount(np.asarray(task.targets))
    weights = task.class_weights
    index = {pair: k for k, pair in enumerate(zip(*(side.tolist() for side in class_pairs(len(counts))), strict=True))}
    for a, b in combinations(record.model.listed.tolist(), 2):
        weight = weights[a] if weights[a] == weights[b] > 0 else None
        yield index[min(a, b), max(a, b)], 1 if a < b else -1, counts[a] + counts[b], weight
