"""What all estimators share: checking the data, training, predicting and saving."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_consistent_length, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from . import _inputs
from ._inputs import Fields, Floats
from ._model import Model, train
from ._reports import Report, run
from ._wire import Reply

Kernel = str | Callable[..., Any]
Parameters = Mapping[str, float] | None
Path = str | os.PathLike[str]


class Estimator(BaseEstimator):
    """Fitted, it holds a model file, or one for each target where those cannot share one."""

    _method: ClassVar[str | None] = None  # None leaves the kernel and the method to be learned
    _models: list[Model]
    _names: list[str] | None  # of a table's columns, which are empty if it had none; None for a matrix
    _matches_names = False  # a frame may have other columns too, in any order

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")

    def _fitted(self) -> list[Model]:
        if not hasattr(self, "_models"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self._models

    def _matrix(self, X: Any, *, reset: bool) -> Any:
        # scikit-learn's checks take longer than a small fit does, so a plain array skips those that it would pass.
        if self._method and _inputs.is_plain(X) and (reset or self._takes_plain(X)):
            self.n_features_in_ = X.shape[1]
            return X
        finite = True if self._method else "allow-nan"
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=_inputs.DTYPES, ensure_all_finite=finite)

    def _takes_plain(self, X: Any) -> bool:
        return self._names is None and X.shape[1] == self.n_features_in_

    def _training_rows(self, X: Any) -> tuple[Fields, int]:
        mixed = _inputs.needs_columns(X)
        X = validate_data(self, X, skip_check_array=True) if mixed else self._matrix(X, reset=True)
        self._names, self._matches_names = None, False
        if hasattr(self, "feature_names_in_"):
            self._names = self.feature_names_in_.tolist()
        elif mixed or (self._method is None and isinstance(X, np.ndarray)):
            self._names = [""] * X.shape[1]
        fields = _inputs.column_fields(X, self._names or []) if mixed else _inputs.matrix_fields(X)
        return fields | {"names": self._names}, X.shape[0]

    def _new_rows(self, X: Any) -> Fields:
        if self._matches_names and _inputs.is_frame(X):
            names = [str(name) for name in X.columns]
            return _inputs.column_fields(X, names) | {"names": names}
        if self._names is not None and _inputs.needs_columns(X):
            validate_data(self, X, reset=False, skip_check_array=True)
            return _inputs.column_fields(X, self._names) | {"names": self._names}
        return _inputs.matrix_fields(self._matrix(X, reset=False)) | {"names": self._names}

    def _prepare(self, X: Any, y: Any, sample_weight: Any, **checks: Any) -> tuple[Fields, Any]:
        """Forgets any earlier fit, and returns the request for the data and the checked target."""
        for name in [name for name in vars(self) if name == "_models" or (name.endswith("_") and name[0] != "_")]:
            delattr(self, name)
        target = getattr(y, "name", None)
        supervised = self.__sklearn_tags__().target_tags.required
        if supervised and not _inputs.is_plain_target(y):
            y = validate_data(self, y=y, **checks)
        request, rows = self._training_rows(X)
        if supervised and y.shape[0] != rows:
            check_consistent_length(np.empty(rows), y)
        request["target"] = target if isinstance(target, str) else None
        request["weights"] = _inputs.row_weights(sample_weight, rows)
        request["seed"] = _inputs.seed(getattr(self, "random_state", None))
        return request | {"method": self._method or "auto"}, y

    def _prepare_values(self, X: Any, y: Any, sample_weight: Any, *, several: bool = False) -> tuple[Fields, Floats]:
        request, y = self._prepare(X, y, sample_weight, y_numeric=True, multi_output=several)
        values: Floats = np.asarray(y.toarray() if hasattr(y, "toarray") else y, np.float64)
        return request | {"task": "regress", "y": values.T, "targets": values.size // len(values)}, values

    def _train(self, *requests: Fields) -> tuple[Reply, ...]:
        models, replies = zip(*map(train, requests), strict=True)
        self._adopt(list(models), replies[0])
        return replies

    def _adopt(self, models: list[Model], reply: Reply) -> None:
        """Takes the fitted attributes from the child's description of the first model."""
        self.summary_ = Report(json.loads(reply["summary"][0]))
        if "seconds" in reply:
            self.summary_["seconds"] = float(reply["seconds"][0])
        self._models = models

    def _ask(self, X: Any, **wanted: Any) -> list[Reply]:
        models = self._fitted()
        request = self._new_rows(X) | {"do": "predict"} | wanted
        return [model.ask(request) for model in models]

    def _only_model(self) -> Model:
        if len(self._fitted()) > 1:
            raise ValueError("each target has a model of its own, and a file holds one: fit the targets separately")
        return self._models[0]

    def save(self, path: Path) -> None:
        """Writes the ordinary model file, which the command line, Go and :func:`mercer.load` read."""
        self._only_model().ask({"do": "save", "path": os.path.abspath(path)})

    def export(self, path: Path) -> None:
        """Writes the model in ONNX if the path ends in .onnx, and otherwise in LIBSVM's format."""
        run("export", "-", stdin=bytes(self._only_model().file), output=os.path.abspath(path))


def side_by_side(replies: list[Reply], field: str) -> Floats:
    """Returns a field of the models' replies, with a row for each row of the request."""
    parts = [reply[field].reshape(int(reply["rows"][0]), -1) for reply in replies]
    joined: Floats = parts[0] if len(parts) == 1 else np.hstack(parts)
    return joined


class Classifies(ClassifierMixin, Estimator):
    classes_: NDArray[Any]

    def _prepare_classes(self, X: Any, y: Any, sample_weight: Any) -> Fields:
        """The child is given each row's position in classes_, so that its order of classes is scikit-learn's."""
        request, y = self._prepare(X, y, sample_weight)
        weights = request["weights"]
        counted = slice(None) if weights is None else weights > 0
        if y.dtype == object and all(type(label) is str for label in set(y)):  # Sorting all rows' texts would be slow.
            classes = np.array(sorted(set(y[counted])), object)
        else:
            if y.dtype.kind not in "biu" or 2 * len(np.unique(y)) > len(y):  # which is warned of
                check_classification_targets(y)
            classes = np.unique(y[counted])
        if len(classes) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        positions = np.searchsorted(classes, y).clip(max=len(classes) - 1)
        if getattr(self, "class_weight", 0) is None:
            self.class_weight_ = np.ones(len(classes))
        elif hasattr(self, "class_weight"):
            seen = y[counted] if self.class_weight == "balanced" else classes
            self.class_weight_ = compute_class_weight(self.class_weight, classes=classes, y=seen)
            for label, weight in zip(classes, self.class_weight_, strict=True):
                _inputs.number(f"the class_weight of {label}", weight)
            request["class weights"] = self.class_weight_
        self.classes_ = classes
        return request | {"task": "classify", "y": positions, "labels": [str(label) for label in classes]}

    def predict(self, X: Any) -> NDArray[Any]:
        """Returns each row's class."""
        positions = self._ask(X)[0]["class"]
        labels: NDArray[Any] = self.classes_[positions]
        return labels

    def _probabilities(self, X: Any) -> Floats:
        return side_by_side(self._ask(X, probability=True), "probabilities")


# scikit-learn's kernels, as formulas in its parameters.
FORMULAS = {
    "linear": "linear",
    "rbf": "rbf(gamma=gamma)",
    "poly": "(gamma*t + coef0)^degree",
    "polynomial": "(gamma*t + coef0)^degree",
    "sigmoid": "tanh(gamma*t + coef0)",
    "laplacian": "exp(-gamma*manhattan)",
    "chi2": "exp(-gamma*chi2)",
    "additive_chi2": "-chi2",
    "cosine": "t/s",
    "precomputed": "precomputed",
}


def formula_fields(estimator: Any, formula: str) -> Fields:
    """Returns the fields for a formula, with the estimator's kernel_params, scale and allow_indefinite."""
    given = estimator.kernel_params or {}
    return {
        "kernel": formula,
        "parameters": list(given),
        "values": np.array([_inputs.number(name, value, least=-math.inf) for name, value in given.items()]),
        "scale": estimator.scale or "none",
        "allow indefinite": bool(estimator.allow_indefinite),
    }


class TakesKernel(Estimator):
    """An estimator with scikit-learn's parameters kernel, gamma, degree and coef0."""

    kernel: Kernel
    kernel_params: Parameters
    gamma: float | str | None
    degree: float
    coef0: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _call_kernel(self, X: Any, Y: Any) -> Any:
        raise NotImplementedError

    def _training_rows(self, X: Any) -> tuple[Fields, int]:
        if not callable(self.kernel) and self.kernel != "precomputed":
            return super()._training_rows(X)
        if callable(self.kernel):
            self._training = validate_data(self, X, skip_check_array=True)
            X = self._call_kernel(X, X)
        else:
            X = self._matrix(X, reset=True)
        self._names = None
        X = _dense(X)
        if X.ndim != 2 or X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix. Input has the shape {X.shape}.")
        return _inputs.matrix_fields(X), len(X)

    def _new_rows(self, X: Any) -> Fields:
        if callable(self.kernel):
            return _inputs.matrix_fields(_dense(self._call_kernel(X, self._training)))
        return super()._new_rows(X)

    def _kernel_fields(self) -> Fields:
        if callable(self.kernel):
            return {"kernel": "precomputed", "allow indefinite": True}
        if not isinstance(self.kernel, str):
            raise ValueError(f"kernel is {self.kernel!r}, but must be a name, a formula or a callable")
        gamma = self.gamma
        if gamma is None:
            gamma = 1.0 if self.kernel == "chi2" else "auto"
        if isinstance(gamma, str):
            _inputs.choice("gamma", gamma, "scale", "auto")
        elif self.kernel not in FORMULAS and not re.search(r"\bgamma\b(?!\s*=)", self.kernel):
            raise ValueError(f"gamma is {gamma!r}, but {self.kernel!r} does not use it, as 'laplace(gamma=gamma)' does")
        fields = formula_fields(self, FORMULAS.get(self.kernel, self.kernel))
        fields["allow indefinite"] |= self.kernel in FORMULAS  # as in scikit-learn
        fields["gamma rule" if isinstance(gamma, str) else "gamma"] = (
            gamma if isinstance(gamma, str) else _inputs.number("gamma", gamma)
        )
        fields["degree"] = _inputs.number("degree", self.degree, least=0)
        fields["coef0"] = _inputs.number("coef0", self.coef0, least=-math.inf)
        return fields


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)
