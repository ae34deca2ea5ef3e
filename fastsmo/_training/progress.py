"""The progress bars of verbose fits and searches."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

from fastsmo._checks.settings import Settings


def progress_bar(settings: Settings, verbose: object) -> AbstractContextManager[Settings]:
    """Settings that, if `verbose`, drive a bar: the violation's fall toward tol, on a log scale."""
    return _with_bar(settings) if verbose else nullcontext(settings)


@contextmanager
def _with_bar(settings: Settings) -> Iterator[Settings]:
    from tqdm.auto import tqdm

    highest = 2 * settings.tol

    def tick(finished: int, violation: float) -> None:
        nonlocal highest
        violation = min(max(0.0, violation), 1e300)
        highest = max(highest, violation)
        bar.n = math.log(highest / max(violation, settings.tol)) / math.log(highest / settings.tol)
        solved = f", {finished} problems solved" if finished > 1 else ""
        bar.set_postfix_str(f"violation {violation:.2e}, tol {settings.tol:g}{solved}")

    with tqdm(total=1.0, desc="fastsmo", bar_format="{l_bar}{bar}| {elapsed}{postfix}") as bar:
        yield replace(settings, tick=tick)


@contextmanager
def fit_counter(total: int, verbose: object) -> Iterator[Callable[[int], object]]:
    """A function to call with each number of finished fits. If `verbose`, it drives a bar."""
    if not verbose:  # even a disabled bar would leave tqdm's monitor thread running
        yield lambda finished: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc="fastsmo", unit="fit") as bar:
        yield bar.update
