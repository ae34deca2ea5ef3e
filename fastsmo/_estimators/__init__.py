"""The scikit-learn estimators. No lower layer imports scikit-learn, except to give its warning."""
