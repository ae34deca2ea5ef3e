"""Importing fastsmo and solving load nothing heavy."""


def test_solve_and_check_kkt_leave_scikit_learn_unloaded(run_python):
    loaded = run_python("""
        import sys, fastsmo
        X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
        fit = fastsmo.solve(X, y, kernel="rbf")
        fit.predict(X), str(fit), str(fastsmo.check_kkt(X, y, fit.alpha, C=1, kernel="rbf"))
        print(*{name.partition(".")[0] for name in sys.modules})
    """).split()
    assert "numpy" in loaded
    assert not {"sklearn", "matplotlib", "dask", "pandas"}.intersection(loaded)
