"""Kernel ridge regression and kernel PCA.

Beside scikit-learn's parameters, each takes ``basis`` for a number of functions in place of all rows, ``scale``
for the command line's scalings, and ``allow_indefinite``.
"""

import numbers
from typing import Any, TypeVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, MultiOutputMixin, RegressorMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_kernels

from . import _inputs
from ._base import Kernel, Parameters, TakesKernel, side_by_side
from ._errors import warn
from ._inputs import Fields, Floats
from ._model import Model
from ._wire import Reply

Self = TypeVar("Self", bound="_OnBasis")

MOST_COMPONENTS = 512


class _OnBasis(TakesKernel):
    basis: int | None

    def _call_kernel(self, X: Any, Y: Any) -> Any:
        return pairwise_kernels(X, Y, metric=self.kernel, **(self.kernel_params or {}))

    def _kernel_fields(self) -> Fields:
        if self.basis is not None:
            return super()._kernel_fields() | {"basis": _count("basis", self.basis)}
        # A polynomial's monomials are exact too, and far fewer than many rows.
        return super()._kernel_fields() | {"exact": self.kernel not in ("linear", "poly", "polynomial")}


def _count(name: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"{name} is {value!r}, but must be None or a whole number of at least 1")
    return int(value)


class KernelRidge(MultiOutputMixin, RegressorMixin, _OnBasis):
    """Kernel ridge regression without an intercept, as ``sklearn.kernel_ridge.KernelRidge``.

    ``kernel`` also takes a formula, and ``alpha=None`` chooses the penalty from held-out errors.
    """

    _method = "ridge"
    _flat = True  # the target had one dimension

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Kernel = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Parameters = None,
        basis: int | None = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.basis = basis
        self.scale = scale
        self.allow_indefinite = allow_indefinite

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits one or several targets. Those with the same alpha share the work."""
        request, y = self._prepare_values(X, y, sample_weight, several=True)
        request |= self._kernel_fields() | {"no intercept": True}
        targets = y.reshape(len(y), -1).T
        alphas = [None if alpha is None else _inputs.number("alpha", alpha) for alpha in np.ravel(self.alpha).tolist()]
        if len(alphas) not in (1, len(targets)):
            raise ValueError(f"there are {len(alphas)} values of alpha for {len(targets)} targets")
        if len(set(alphas)) == 1:
            self._train(request | {"lambda": alphas[0]})
        else:
            self._train(
                *(
                    request | {"lambda": alpha, "y": own, "targets": 1}
                    for alpha, own in zip(alphas, targets, strict=True)
                )
            )
        self.X_fit_, self._y, self._weights, self._flat = X, y, request["weights"], y.ndim == 1
        self._alphas = np.array([alpha or self.summary_.settings["lambda"] for alpha in alphas])
        return self

    def _adopt(self, models: list[Model], reply: Reply) -> None:
        super()._adopt(models, reply)
        self._flat = len(reply["bias"]) == 1

    def predict(self, X: Any) -> Floats:
        """Returns a number for each row and target."""
        values = side_by_side(self._ask(X), "values")
        return values[:, 0] if self._flat else values

    @property
    def dual_coef_(self) -> Floats:
        """Each training row's coefficient, which at the optimum is its weighted residual over alpha."""
        residuals = (self._y - self.predict(self.X_fit_)).T
        return np.asarray((residuals if self._weights is None else residuals * self._weights).T / self._alphas)


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OnBasis):
    """Kernel principal components, as ``sklearn.decomposition.KernelPCA``. ``kernel`` also takes a formula.

    There are at most 512 components. The solver is chosen from the data, so ``eigen_solver``, ``tol``,
    ``max_iter``, ``iterated_power`` and ``n_jobs`` are accepted and change nothing.
    """

    _method = "pca"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Kernel = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Parameters = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        basis: int | None = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.basis = basis
        self.scale = scale
        self.allow_indefinite = allow_indefinite

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self: Self, X: Any, y: Any = None) -> Self:
        """Finds the components."""
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        request, _ = self._prepare(X, None, None)
        every = self.n_components is None
        count = MOST_COMPONENTS if every else _count("n_components", self.n_components)
        (reply,) = self._train(request | self._kernel_fields() | {"components": count, "up to the rank": every})
        if every and len(self.eigenvalues_) == MOST_COMPONENTS < reply["rows"][0] - 1:
            warn(f"only the first {MOST_COMPONENTS} components are kept, which is the limit")
        self.X_fit_ = X.copy() if self.copy_X and hasattr(X, "copy") else X
        self.gamma_ = 1 / reply["features"][0] if self.gamma is None else self.gamma
        if self.fit_inverse_transform:
            self.X_transformed_fit_ = np.asarray(self._components(X))
            shared = {name: getattr(self, name) for name in ("kernel", "degree", "coef0", "kernel_params", "basis")}
            self._inverse = KernelRidge(self.alpha, gamma=self.gamma_, **shared).fit(self.X_transformed_fit_, X)
        return self

    def _adopt(self, models: list[Model], reply: Reply) -> None:
        super()._adopt(models, reply)
        values = np.array(self.summary_.eigenvalues, np.float64)
        self.eigenvalues_ = values[values > 0] if self.remove_zero_eig or self.n_components is None else values
        self._n_features_out = len(self.eigenvalues_)

    def _components(self, X: Any) -> Floats:
        return side_by_side(self._ask(X), "values")[:, : self._n_features_out]

    def transform(self, X: Any) -> Any:
        """Returns each row's components."""
        return self._components(X).astype(np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64)

    def inverse_transform(self, X: Any) -> Floats:
        """Returns rows that have about the given components, by kernel ridge."""
        if not hasattr(self, "X_transformed_fit_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True")
        return self._inverse.predict(X)

    @property
    def eigenvectors_(self) -> Floats:
        """The unit eigenvectors of the centred kernel matrix, one in each column."""
        return self._components(self.X_fit_) / np.sqrt(np.where(self.eigenvalues_ > 0, self.eigenvalues_, np.inf))

    @property
    def dual_coef_(self) -> Floats:
        """The coefficients of the inverse transform."""
        return self._inverse.dual_coef_
