"""The public functions, which need no scikit-learn."""
