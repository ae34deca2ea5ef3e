"""Models as problems for the solver, and its answers as models and reports."""
