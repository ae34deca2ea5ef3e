"""solve_batch for a Gram that may be on a device: a large problem goes there in few trips, and a small one stays."""

from dataclasses import replace

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._engine._batch import FIGURES, solve_batch
from fastsmo._engine._gram import Gram
from fastsmo._engine._remote import RemoteGram, RunningProduct
from fastsmo._engine._runtime import Team, clock
from fastsmo._kernels.backends import repays_training
from fastsmo._training.active_sums import ActiveSums
from fastsmo._training.problems import Problems
from fastsmo._training.trips import TripSearch

LEAST_DISTINCT = 0.75  # of a problem's rows. With fewer, the solver gains more by merging duplicates than trips save.
SINGLE_RANGE = 1e12  # targets and bounds past this leave float32 no room


def solve_anywhere(gram: Gram, problems: Problems, settings: Settings, team: Team) -> tuple[Floats, Figures, Figures]:
    """Takes and returns what solve_batch does."""
    if not isinstance(gram, RemoteGram):
        return solve_batch(gram, problems, settings, team)
    sizes = np.diff(problems.starts).tolist()
    is_large = np.array([gram.uses_device and repays_training(settings.device, n * n * gram.cost) for n in sizes])
    beta = np.empty((problems.n_steps, len(problems.target)))
    figures = np.empty((problems.n_steps, len(sizes)), FIGURES)
    work = []
    if not is_large.all():  # side by side, on every thread
        small = np.flatnonzero(~is_large)
        part, variables = _part(problems, small)
        beta[:, variables], figures[:, small], spent = solve_batch(gram.on_cpu(), part, settings, team)
        work.append(spent)
    for k in np.flatnonzero(is_large)[:, None]:
        part, variables = _part(problems, k)
        beta[:, variables], figures[:, k], spent = _solve_large(gram, part, settings, team)
        work.append(spent)
    return beta, figures, np.concatenate(work)


def _part(problems: Problems, some: Indices) -> tuple[Problems, np.ndarray | slice]:
    """These problems with their Cs and starts, and where their variables lie."""
    if len(some) == len(problems.totals):
        return problems, slice(None)
    sizes = np.diff(problems.starts)
    points = problems.points_of(some)
    variables = np.isin(np.arange(len(sizes)), some).repeat(problems.sides * sizes)
    places: dict[str, np.ndarray] = dict.fromkeys(("target", "lower", "upper", "group", "start"), variables)
    places |= dict.fromkeys(("rows", "ridge"), points) | dict.fromkeys(("totals", "Cs", "gammas", "intercepts"), some)
    arrays = {name: values[own] for name, own in places.items() if (values := getattr(problems, name)) is not None}
    return replace(problems, starts=np.append(0, sizes[some].cumsum()), **arrays), variables


def _suits_trips(gram: RemoteGram, problem: Problems, settings: Settings) -> bool:
    """If not, each of the solver's rounds is a trip. A callback is promised one call for each."""
    if settings.callback is not None or problem.foreign or not problem.balanced or not gram.has_single:
        return False
    largest_C = 1.0 if problem.Cs is None else problem.Cs.max()
    if not max(largest_C * (problem.upper - problem.lower).max(), np.abs(problem.target).max()) < SINGLE_RANGE:
        return False
    distinct = np.count_nonzero(np.bincount(gram.originals(problem.rows)))
    return int(distinct) >= LEAST_DISTINCT * len(problem.rows)


def _solve_large(gram: RemoteGram, path: Problems, settings: Settings, team: Team) -> tuple[Floats, Figures, Figures]:
    """One problem, at each of its Cs."""
    if path.gammas is not None:
        gram = gram.with_gamma(path.gammas[0])
    if not _suits_trips(gram, path, settings):
        return solve_batch(gram, path, settings, team)
    Cs = np.ones(1) if path.Cs is None else path.Cs[0]
    product = RunningProduct(gram, team, settings.last_call)
    betas = []
    figures = []
    work = []
    for step in range(len(Cs)):
        started = clock()
        problem = path.single(0, step).at_first_C()
        if step == 0:
            state = ActiveSums(problem, _feasible(problem, path.start), product)
        else:
            state.change_C(problem, Cs[step] / Cs[step - 1])
        search = TripSearch(state, gram.for_subproblems(), settings)
        search.work["updates"] += clock() - started
        search.run()

        known = gram if product.overdue else product.remembered(problem.rows, state.beta.sum(axis=0), state.sums)
        rest = replace(settings, max_iter=settings.max_iter - search.steps)
        beta, found, spent = solve_batch(known, replace(problem, start=state.beta.reshape(-1)), rest, team)
        found["steps"] += search.steps
        found["rounds"] += search.rounds
        found["curved_down"] |= search.curved_down
        betas.append(beta)
        figures.append(found)
        work += [search.work, spent]
    work[0]["search_values"] += product.values
    return np.concatenate(betas), np.concatenate(figures), np.concatenate(work)


def _feasible(problem: Problems, start: Floats | None) -> Floats:
    """Within the bounds, and with each group's sum. Variables that are not zero move first."""
    beta = np.clip(0.0 if start is None else start, problem.lower, problem.upper)
    for group, total in enumerate(problem.totals[0]):
        own = np.arange(len(beta)) if problem.group is None else np.flatnonzero(problem.group == group)
        missing = total - beta[own].sum()
        if abs(missing) <= 1e-13 * (abs(total) + np.abs(beta[own]).sum()):
            continue
        # Rows are often sorted, and a start that fills them in order would be far from any answer.
        own = np.random.default_rng(0).permutation(own)
        own = own[np.argsort(beta[own] == 0, kind="stable")]
        bound = (problem.upper if missing > 0 else problem.lower)[own]
        filled = np.abs(bound - beta[own]).cumsum()
        count = int(np.searchsorted(filled, abs(missing), side="right"))
        beta[own[:count]] = bound[:count]
        if count < len(own):
            beta[own[count]] += np.sign(missing) * (abs(missing) - (filled[count - 1] if count else 0))
    return np.clip(beta, problem.lower, problem.upper)
