"""The cycle collector may clear a model's compiled parts in any order, and may run at any allocation.

Each case runs in a child whose freed memory is overwritten, so a stale pointer crashes or changes an answer.
"""

import textwrap

import pytest

STRESS = """
    import gc, pickle, warnings, weakref
    import numpy as np, fastsmo
    from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from layouts import LAYOUTS
    from reference import gram

    def stress():
        gc.freeze()  # the imported modules would make each collection slow
        gc.collect()
        gc.set_threshold(1, 1, 1)

    def values(model, X):
        return getattr(model, "decision_function", model.predict)(X)
"""


@pytest.fixture
def run_stressed(run_python):
    return lambda code: run_python(textwrap.dedent(STRESS) + textwrap.dedent(code), MALLOC_PERTURB_="165")


def test_models_that_refer_to_themselves(run_stressed):
    code = """
        kinds = [(SVC(), 12), (SVC(kernel="linear"), 12), (NuSVC(nu=0.1, probability=True, random_state=0), 3)]
        kinds += [(SVR(kernel="linear"), 2), (NuSVR(kernel="poly"), 2), (OneClassSVM(), 2)]
        cases = []
        for layout in ("wide dense", "wide sparse"):
            for blank, classes in kinds:
                X, y = LAYOUTS[layout](120, classes)
                blank = pickle.dumps(blank)
                model = pickle.loads(blank).fit(X, y)
                cases.append((blank, X, y, values(model, X), model.predict(X)))
        stress()
        # The order of clearing follows the generations, so the parts are made to differ in age.
        for thresholds in [(1, 1, 1), (0,)]:
            gc.set_threshold(*thresholds)
            for blank, X, y, decisions, labels in cases:
                model = pickle.loads(blank).fit(X.copy(), y)
                model.itself, gone = model, weakref.ref(model)
                assert (values(model, X) == decisions).all()
                gc.collect(0)
                assert (model.predict(X) == labels).all()
                del model
                gc.collect()
                assert gone() is None

        # What a caller has taken from a model outlives it, and a finalizer may still use it.
        class Owner:
            def __del__(self):
                last_words.append(values(self.model, X))

        for blank, X, y, decisions, _ in cases:
            owner, last_words = Owner(), []
            owner.model = pickle.loads(blank).fit(X.copy(), y)
            owner.model.owner, report = owner, owner.model.kkt_
            values(owner.model, X)
            del owner
            gc.collect()
            assert (last_words[0] == decisions).all()
            assert repr(report) == repr(pickle.loads(blank).fit(X, y).kkt_)
    """
    run_stressed(code)


def test_solvers_that_a_traceback_holds_in_a_cycle(run_stressed):
    code = """
        class Enough(Exception):
            pass

        def give_up(progress):
            gc.collect()
            raise Enough

        def failing_kernel(A, B):
            calls.append(gc.collect(0))
            if len(calls) == 6:
                raise Enough
            return gram(A, B)

        def fail(X, y, **options):
            try:
                fastsmo.solve(X, y, **options)
            except Enough as error:
                cycle = error  # this frame holds the error, whose traceback holds this frame and the solver's
                return weakref.ref(cycle)

        calls = []
        layouts = "narrow dense", "wide dense", "wide sparse"
        (X, y), (wide, wide_y), (text, text_y) = (LAYOUTS[layout](300) for layout in layouts)
        problems = [(X, y, "linear"), (wide, wide_y, "rbf"), (text, text_y, "rbf"), (gram(X), y, "precomputed")]
        expected = [fastsmo.solve(rows, labels, kernel=kernel).alpha for rows, labels, kernel in problems]
        stress()
        errors = [fail(X, y, kernel=failing_kernel, cache_size=0.1)]
        for (rows, labels, kernel), alpha in zip(problems, expected):
            errors.append(fail(rows.copy(), labels, kernel=kernel, callback=give_up))
            assert (fastsmo.solve(rows.copy(), labels, kernel=kernel).alpha == alpha).all()
        gc.collect()
        assert [error() for error in errors] == [None] * 5
    """
    run_stressed(code)
