"""The scikit-learn estimators. No lower layer imports scikit-learn, except to give its warning."""

from sklearn import svm

from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.linear import LinearSVR
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.regressors import SVR, NuSVR

# Libraries ask isinstance to choose a grid or a treatment. Inheriting would bring LIBSVM's methods and private state.
for _kind in (SVC, NuSVC, OneClassSVM, SVR, NuSVR, LinearSVR):
    getattr(svm, _kind._sklearn_name).register(_kind)
