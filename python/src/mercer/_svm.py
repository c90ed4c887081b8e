"""The support vector machines.

Beside scikit-learn's parameters, each takes ``kernel_params`` for a formula's own parameters, ``scale`` for the
command line's scalings, and ``allow_indefinite``. The solver always runs to ``tol`` and sizes its own cache, so
``shrinking``, ``cache_size``, ``verbose`` and ``max_iter`` are accepted and change nothing.
"""

import itertools
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import OutlierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from . import _inputs
from ._base import Classifies, Kernel, Parameters, TakesKernel, side_by_side
from ._inputs import Fields, Floats
from ._model import Model
from ._wire import Reply

Self = TypeVar("Self", bound="_Machine")
ClassWeight = Mapping[Any, float] | str | None


class _Machine(TakesKernel):
    tol: float

    def _call_kernel(self, X: Any, Y: Any) -> Any:
        assert callable(self.kernel)
        return self.kernel(X, Y)

    def _settings(self) -> Fields:
        settings = {"tolerance": _inputs.number("tol", self.tol)}
        if hasattr(self, "C"):
            settings["cost"] = np.inf if np.inf == self.C else _inputs.number("C", self.C)
        if hasattr(self, "nu"):
            settings["nu"] = _inputs.number("nu", self.nu, most=1)
        if hasattr(self, "epsilon"):
            settings["epsilon"] = _inputs.number("epsilon", self.epsilon, least=0)
        return self._kernel_fields() | settings

    def _solve(self: Self, request: Fields) -> Self:
        (reply,) = self._train(request | self._settings())
        self.support_ = reply["support"][self._order]
        self.n_iter_ = reply["steps"].astype(int) if isinstance(self, Classifies) else int(reply["steps"].sum())
        self.shape_fit_ = (int(reply["rows"][0]), int(reply["features"][0]))
        self.fit_status_ = 0
        return self

    def _adopt(self, models: list[Model], reply: Reply) -> None:
        super()._adopt(models, reply)
        classes = len(reply.get("labels", ())) if isinstance(self, Classifies) else 1
        sign = -1 if classes > 2 else 1  # With more than two classes, scikit-learn's sign favours the earlier.
        self._order = np.argsort(reply["support class"], kind="stable")
        self.n_support_ = np.bincount(reply["support class"], minlength=classes).astype(np.int32)
        self.dual_coef_ = sign * reply["dual"].reshape(max(1, classes - 1), len(self._order))[:, self._order]
        self.intercept_ = sign * reply["bias"]

    @property
    def support_vectors_(self) -> Any:
        """The support vectors as the kernel sees them: scaled, and with a column for each category."""
        model = self._only_model()
        if self.summary_.kernel == "precomputed" or self.summary_.get("precomputed"):
            return np.empty((0, 0))
        reply = model.ask({"do": "points"})
        shape = (len(self._order), int(reply["columns"][0]))
        if "starts" in reply:
            return scipy.sparse.csr_matrix((reply["x"], reply["indices"], reply["starts"]), shape)[self._order]
        return reply["x"].reshape(shape)[self._order]

    @property
    def coef_(self) -> Floats:
        """The weight of each column, for the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        vectors, dual = self.support_vectors_, self.dual_coef_
        if len(dual) == 1:
            return np.asarray(dual @ vectors)
        own = list(itertools.starmap(slice, itertools.pairwise([0, *np.cumsum(self.n_support_)])))
        pairs = itertools.combinations(range(len(own)), 2)
        return np.array([dual[b - 1, own[a]] @ vectors[own[a]] + dual[a, own[b]] @ vectors[own[b]] for a, b in pairs])


def _calibrates(machine: Any) -> bool:
    if not machine.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class _Classifier(Classifies, _Machine):
    probability: bool
    decision_function_shape: str
    break_ties: bool

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a machine for each pair of classes."""
        return self._solve(self._request(X, y, sample_weight))

    def _request(self, X: Any, y: Any, sample_weight: Any) -> Fields:
        _inputs.choice("decision_function_shape", self.decision_function_shape, "ovr", "ovo")
        return self._prepare_classes(X, y, sample_weight) | {"probability": bool(self.probability)}

    def predict(self, X: Any) -> NDArray[Any]:
        """Returns the class with the most votes."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and self._fitted() and len(self.classes_) > 2:
            labels: NDArray[Any] = self.classes_[self.decision_function(X).argmax(1)]
            return labels
        return super().predict(X)

    def decision_function(self, X: Any) -> Floats:
        """Returns a value for each row of two classes, and else one for each class ("ovr") or pair ("ovo")."""
        values = side_by_side(self._ask(X, decision=True), "values")
        count = len(self.classes_)
        if count == 2:
            return values[:, 0]
        if self.decision_function_shape == "ovo":
            return -values
        # A class has its votes, and the sum of its margins squeezed into ±1/3, which only breaks ties.
        earlier, later = (scipy.sparse.identity(count, format="csr")[side] for side in np.triu_indices(count, 1))
        votes = (values < 0) @ earlier + (values >= 0) @ later
        margins = values @ (later - earlier)
        return np.asarray(votes + margins / (3 * (np.abs(margins) + 1)))

    @available_if(_calibrates)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Returns the probability of each class."""
        return self._probabilities(X)

    @available_if(_calibrates)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """Returns the logarithm of the probability of each class."""
        return np.log(self._probabilities(X))


class _Regressor(RegressorMixin, _Machine):
    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains the machine."""
        return self._solve(self._request(X, y, sample_weight))

    def _request(self, X: Any, y: Any, sample_weight: Any) -> Fields:
        return self._prepare_values(X, y, sample_weight)[0]

    def predict(self, X: Any) -> Floats:
        """Returns a number for each row."""
        return side_by_side(self._ask(X), "values")[:, 0]


class SVC(_Classifier):
    """Classification with a cost C for each margin error, as ``sklearn.svm.SVC``. ``kernel`` also takes a formula."""

    _method = "svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        kernel_params: Parameters = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.kernel_params = kernel_params
        self.scale = scale
        self.allow_indefinite = allow_indefinite


class NuSVC(_Classifier):
    """Classification with a bound nu on the share of margin errors, as ``sklearn.svm.NuSVC``."""

    _method = "nu-svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Kernel = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        kernel_params: Parameters = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.kernel_params = kernel_params
        self.scale = scale
        self.allow_indefinite = allow_indefinite


class SVR(_Regressor):
    """Regression that ignores errors up to epsilon, as ``sklearn.svm.SVR``."""

    _method = "svr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Kernel = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        kernel_params: Parameters = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.kernel_params = kernel_params
        self.scale = scale
        self.allow_indefinite = allow_indefinite


class NuSVR(_Regressor):
    """Regression with at most a share nu of its errors beyond epsilon, as ``sklearn.svm.NuSVR``."""

    _method = "nu-svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        kernel_params: Parameters = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.kernel_params = kernel_params
        self.scale = scale
        self.allow_indefinite = allow_indefinite


class OneClassSVM(OutlierMixin, _Machine):
    """Novelty detection, as ``sklearn.svm.OneClassSVM``. A row on the boundary is inside."""

    _method = "one-class"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Kernel = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        kernel_params: Parameters = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.kernel_params = kernel_params
        self.scale = scale
        self.allow_indefinite = allow_indefinite

    def fit(self: Self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the region that holds all but about a share nu of the rows."""
        return self._solve(self._prepare(X, None, sample_weight)[0])

    def _adopt(self, models: list[Model], reply: Reply) -> None:
        super()._adopt(models, reply)
        self.offset_ = -self.intercept_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Returns 1 for a row inside the region, and −1 for an outlier."""
        return np.where(self._ask(X)[0]["class"] == 1, 1, -1)

    def decision_function(self, X: Any) -> Floats:
        """Returns a value that is negative for an outlier."""
        return side_by_side(self._ask(X, decision=True), "values")[:, 0]

    def score_samples(self, X: Any) -> Floats:
        """Returns the decision value without its offset."""
        return np.asarray(self.decision_function(X) + self.offset_)
