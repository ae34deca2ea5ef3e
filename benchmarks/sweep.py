"""Fits many awkward problems, and counts false "optimal" answers, false reports, hangs and crashes.

    python benchmarks/sweep.py --problems 100000
    python benchmarks/sweep.py --first 4711 --problems 1 --show certified,stalled    # one problem again
    python benchmarks/sweep.py --keep FOLDER                                         # store each that is listed

No fit has a limit on its steps or time. A double-double oracle judges every answer that says it is optimal,
and holds every report, whatever the ending, against the model that it came with.
"""

import argparse
import multiprocessing
import os
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np
from sweep_fits import fits_of
from sweep_problems import draw
from sweep_store import save

from fastsmo._engine import _policy

# Worst first. A problem with several fits has the worst of their outcomes.
OUTCOMES = ("crash", "hang", "false optimal", "false report", "refused", "stalled", "certified")
FAILURES = OUTCOMES[:4]
ALWAYS_SPLIT = {"least_split_points": 1, "split_margin": 0}


def is_fair_refusal(problem, error):
    """Only infinite bounds can leave a problem without an answer. A fold can make its ν infeasible."""
    if np.inf == problem.C:
        return any(words in str(error) for words in ("finite C", "unbounded"))
    return problem.route in ("path", "batch") and "nu is infeasible" in str(error)


def run_problem(problem):
    """Its outcome, the number of answers that were judged, and a remark."""
    outcome = "certified"
    judged = 0
    remark = ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for answer in fits_of(problem):
                if answer.optimal:
                    judged += 1
                    if not (violation := answer.violation()) <= answer.tol:
                        return "false optimal", judged, f"violation {violation:.3g}, over {answer.tol:.3g}"
                else:
                    outcome = "stalled"
                if wrong := answer.misreport():
                    return "false report", judged, wrong
    except Exception as error:
        if not (isinstance(error, ValueError) and is_fair_refusal(problem, error)):
            return "crash", judged, traceback.format_exc(limit=-2)
        outcome = "refused"
        remark = str(error)
    return outcome, judged, remark


def work(seed, numbers, hang_seconds, policy, pipe):
    """The timer counts this process's own CPU time, and its signal ends the process."""
    _policy.change(**policy)
    for number in numbers:
        problem = draw([seed, number])
        signal.setitimer(signal.ITIMER_VIRTUAL, hang_seconds)
        started = time.process_time()
        pipe.send((*run_problem(problem), time.process_time() - started))


def sweep(seed, numbers, jobs, hang_seconds, policy=None):
    """Yields each problem's number, what run_problem returns, and its CPU time. A worker that dies is replaced."""
    context = multiprocessing.get_context("spawn")
    workers = {}

    def start(share):
        if share:
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(target=work, args=(seed, share, hang_seconds, policy or {}, theirs), daemon=True)
            process.start()
            theirs.close()
            workers[ours] = process, share

    for job in range(jobs):
        start(numbers[job::jobs])
    while workers:
        for pipe in wait(list(workers)):
            process, share = workers.pop(pipe)
            try:
                result = pipe.recv()
            except EOFError:
                process.join()
                outcome = "hang" if process.exitcode == -signal.SIGVTALRM else "crash"
                result = outcome, 0, f"exit {process.exitcode}", 0.0
                start(share[1:])
            else:
                if share[1:]:
                    workers[pipe] = process, share[1:]
            yield share[0], *result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--problems", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first problem")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="worker processes")
    parser.add_argument("--hang-seconds", type=float, default=300, help="CPU time after which a problem is a hang")
    parser.add_argument("--show", default="", help="outcomes to list beside the failures, with commas between")
    parser.add_argument("--keep", type=Path, help="a folder in which to store the problems that are listed")
    parser.add_argument("--split", action="store_true", help="force operator splitting on, whatever it costs")
    options = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # for the workers

    counts = Counter()
    answers = 0
    times = []
    started = time.monotonic()
    numbers = range(options.first, options.first + options.problems)
    results = sweep(options.seed, numbers, options.jobs, options.hang_seconds, ALWAYS_SPLIT if options.split else None)
    for number, outcome, judged, remark, seconds in results:
        counts[outcome] += 1
        answers += judged
        times.append((seconds, number))
        if outcome in FAILURES or outcome in options.show.split(","):
            problem = draw([options.seed, number])
            print(f"{number} {outcome}: {problem}  {remark}", flush=True)
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                save(problem, options.keep / f"{options.seed}-{number}.npz")

    print(f"{len(numbers):,} problems from seed {options.seed}, in {time.monotonic() - started:.0f} s")
    print(f"{answers:,} optimal answers judged")
    print("The slowest:", ", ".join(f"{number} ({seconds:.0f} s)" for seconds, number in sorted(times)[:-6:-1]))
    for outcome in reversed(OUTCOMES):
        print(f"  {outcome:14} {counts[outcome]:7,}  {counts[outcome] / len(numbers):6.1%}")
    return any(counts[outcome] for outcome in FAILURES)


if __name__ == "__main__":
    sys.exit(main())
