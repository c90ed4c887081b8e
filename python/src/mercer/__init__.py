"""Kernel methods with scikit-learn's interface, and kernels written as formulas.

>>> from mercer import SVC
>>> SVC(kernel="(1 + t)^2").fit([[1, 1], [-1, -1], [1, -1], [-1, 1]], [0, 0, 1, 1]).predict([[2, -1]])
array([1])

All mathematics runs in one child process, which starts at the first call and ends with this one.
"""

from ._auto import Classifier, Regressor
from ._child import set_resources
from ._errors import ChildError, MercerError, MercerWarning
from ._gp import GaussianProcessClassifier, GaussianProcessRegressor
from ._load import load
from ._reports import Report, check, spectrum
from ._ridge import KernelPCA, KernelRidge
from ._search import GridSearchCV
from ._svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

__all__ = [
    "SVC",
    "SVR",
    "ChildError",
    "Classifier",
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "GridSearchCV",
    "KernelPCA",
    "KernelRidge",
    "MercerError",
    "MercerWarning",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Regressor",
    "Report",
    "check",
    "load",
    "set_resources",
    "spectrum",
]
