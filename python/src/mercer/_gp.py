"""Gaussian processes, whose kernel is a formula or one of scikit-learn's.

As in scikit-learn, no kernel means the Gaussian of length 1, and nothing is learned but a kernel's own parameters:
those that a formula names and ``kernel_params`` does not fix, and the widths that it omits. ``amplitude=None``
learns a factor for the kernel too. The search has its own starts and its own stopping rule, so
``n_restarts_optimizer``, ``max_iter_predict``, ``warm_start`` and ``n_jobs`` are accepted and change nothing.
"""

import json
from typing import Any, TypeVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.gaussian_process.kernels import Kernel
from sklearn.utils import check_random_state

from . import _inputs, _kernels
from ._base import Classifies, Estimator, Parameters, formula_fields, side_by_side
from ._inputs import Fields, Floats
from ._model import Model
from ._wire import Reply

Self = TypeVar("Self", bound="_Process")


class _Process(Estimator):
    _method = "gp"
    kernel: str | Kernel | None
    optimizer: str | None
    amplitude: float | None
    copy_X_train: bool

    def _kernel_fields(self) -> tuple[Fields, float | None]:
        """Also returns the level of a WhiteKernel: 0 without one, and None if it is to be learned."""
        if not isinstance(self.kernel, str | Kernel | None):
            raise ValueError(f"kernel is {self.kernel!r}, but must be a formula or one of scikit-learn's kernels")
        white: float | None = 0.0
        formula = self.kernel or "rbf(gamma=0.5)"
        if not isinstance(formula, str):
            formula, white = _kernels.translate(formula, self.n_features_in_, learn=self.optimizer is not None)
        _inputs.choice("optimizer", self.optimizer, "fmin_l_bfgs_b", None)
        amplitude = None if self.amplitude is None else _inputs.number("amplitude", self.amplitude)
        return formula_fields(self, formula) | {"amplitude": amplitude, "fixed": self.optimizer is None}, white

    def _adopt(self, models: list[Model], reply: Reply) -> None:
        super()._adopt(models, reply)
        self.kernel_ = self.summary_.kernel
        self.log_marginal_likelihood_value_: float = self.summary_.get("log_likelihood", np.nan)

    def log_marginal_likelihood(self) -> float:
        """Returns that of the fitted kernel."""
        self._fitted()
        return float(self.log_marginal_likelihood_value_)


class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, _Process):
    """As ``sklearn.gaussian_process.GaussianProcessRegressor``, and ``kernel`` also takes a formula.

    ``alpha=None`` learns the noise, in place of a ``WhiteKernel``, and a constant mean. Several targets are
    fitted one by one.
    """

    _flat = True  # the target had one dimension
    _white: Any = 0.0  # for each target, the variance of a WhiteKernel, which counts in the deviations

    def __init__(
        self,
        kernel: str | Kernel | None = None,
        *,
        alpha: Any = 1e-10,
        optimizer: str | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Any = None,
        amplitude: float | None = 1.0,
        kernel_params: Parameters = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.copy_X_train = copy_X_train
        self.n_targets = n_targets
        self.random_state = random_state
        self.amplitude = amplitude
        self.kernel_params = kernel_params
        self.scale = scale
        self.allow_indefinite = allow_indefinite

    def fit(self: Self, X: Any, y: Any) -> Self:
        """Learns the kernel's parameters by the marginal likelihood, and conditions on the rows."""
        request, y = self._prepare_values(X, y, None, several=True)
        fields, white = self._kernel_fields()
        request |= fields
        if white != 0 and (self.alpha is None or np.size(self.alpha) > 1):
            raise ValueError("beside a WhiteKernel, alpha must be one number")
        targets = y.reshape(len(y), -1).T
        if self.n_targets not in (None, len(targets)):
            raise ValueError(f"y has {len(targets)} targets, but n_targets is {self.n_targets}")
        noise = None
        if np.size(self.alpha) > 1:
            variances = np.asarray(self.alpha, np.float64)
            if variances.shape != (len(y),) or not (variances > 0).all():
                raise ValueError(f"alpha must be a number, or a positive one for each of the {len(y)} rows")
            noise = float(variances.mean())
            request["weights"] = noise / variances
        elif self.alpha is not None:
            noise = _inputs.number("alpha", np.ravel(self.alpha).item(), least=0)

        def in_own_unit(target: Floats) -> Fields:
            """Normalising y is the same as giving the prior its mean and its variance."""
            mean, unit = (target.mean(), target.var() or 1.0) if self.normalize_y else (0.0, 1.0)
            fixed = {} if noise is None else {"noise": None if white is None else (noise + white) * unit, "mean": mean}
            return (
                request
                | fixed
                | {"y": target, "targets": 1, "amplitude": request["amplitude"] and request["amplitude"] * unit}
            )

        replies = self._train(*map(in_own_unit, targets))
        summaries = [json.loads(reply["summary"][0]) for reply in replies]
        self._white = 0.0
        if white != 0:
            units = np.where(self.normalize_y & (targets.var(1) > 0), targets.var(1), 1)
            self._white = (np.array([summary["settings"]["noise"] for summary in summaries]) - noise * units).clip(0)
        shift = len(y) * np.log(np.where(targets.std(1) > 0, targets.std(1), 1)).sum() if self.normalize_y else 0
        self.log_marginal_likelihood_value_ = sum(summary["log_likelihood"] for summary in summaries) + shift
        self.X_train_ = X.copy() if self.copy_X_train and hasattr(X, "copy") else X
        self.y_train_, self._flat = y, len(targets) == 1
        return self

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """Returns the mean, and if asked the function's standard deviation or covariance, without alpha."""
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        replies = self._ask(X, std=bool(return_std), covariance=bool(return_cov))
        results = [side_by_side(replies, "values")]
        if return_std:
            results.append(np.hypot(side_by_side(replies, "std"), np.sqrt(self._white)))
        if return_cov:
            results.append(np.stack([side_by_side([reply], "covariance") for reply in replies], -1))
            results[-1][np.diag_indices(len(results[0]))] += self._white
        results = [result[..., 0] if self._flat else result for result in results]
        return results[0] if len(results) == 1 else tuple(results)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Draws functions from the posterior, along the last axis."""
        generator, (mean, covariance) = check_random_state(random_state), self.predict(X, return_cov=True)
        if self._flat:
            return np.asarray(generator.multivariate_normal(mean, covariance, n_samples).T)
        targets = range(mean.shape[1])
        return np.stack(
            [generator.multivariate_normal(mean[:, c], covariance[..., c], n_samples).T for c in targets], 1
        )


class GaussianProcessClassifier(Classifies, _Process):
    """As ``sklearn.gaussian_process.GaussianProcessClassifier``, and ``kernel`` also takes a formula."""

    def __init__(
        self,
        kernel: str | Kernel | None = None,
        *,
        optimizer: str | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        max_iter_predict: int = 100,
        warm_start: bool = False,
        copy_X_train: bool = True,
        random_state: Any = None,
        multi_class: str = "one_vs_rest",
        n_jobs: int | None = None,
        amplitude: float | None = 1.0,
        kernel_params: Parameters = None,
        scale: str | None = None,
        allow_indefinite: bool = False,
    ) -> None:
        self.kernel = kernel
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.max_iter_predict = max_iter_predict
        self.warm_start = warm_start
        self.copy_X_train = copy_X_train
        self.random_state = random_state
        self.multi_class = multi_class
        self.n_jobs = n_jobs
        self.amplitude = amplitude
        self.kernel_params = kernel_params
        self.scale = scale
        self.allow_indefinite = allow_indefinite

    def fit(self: Self, X: Any, y: Any) -> Self:
        """Learns the kernel's parameters, and the posterior of each class against the rest."""
        _inputs.choice("multi_class", self.multi_class, "one_vs_rest")
        request = self._prepare_classes(X, y, None)
        fields, white = self._kernel_fields()
        if white != 0:
            raise ValueError("the classifier takes no WhiteKernel: leave it out")
        self._train(request | fields | {"mean": None if self.amplitude is None else 0})
        self.n_classes_ = len(self.classes_)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Returns the probability of each class."""
        return self._probabilities(X)
