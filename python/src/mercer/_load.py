"""Reads a model file as an estimator."""

import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._auto import Classifier, Regressor
from ._base import Classifies, Estimator, Path
from ._errors import MercerError
from ._gp import GaussianProcessClassifier, GaussianProcessRegressor
from ._model import Model
from ._ridge import KernelPCA, KernelRidge
from ._svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

# By a model's method: its class if it predicts numbers, and if it predicts labels.
_CLASSES: dict[str, tuple[type[Estimator], type[Estimator]]] = {
    "svc": (SVC, SVC),
    "nu-svc": (NuSVC, NuSVC),
    "svr": (SVR, SVR),
    "nu-svr": (NuSVR, NuSVR),
    "one-class": (OneClassSVM, OneClassSVM),
    "ridge": (KernelRidge, Classifier),
    "gp": (GaussianProcessRegressor, GaussianProcessClassifier),
    "pca": (KernelPCA, KernelPCA),
}
_PARAMETERS = {"cost": "C", "nu": "nu", "epsilon": "epsilon", "tolerance": "tol", "lambda": "alpha", "noise": "alpha"}


def _labels(texts: list[str]) -> NDArray[Any]:
    """A file holds labels as text. Those that all spell numbers or truth values become these again."""
    if set(texts) <= {"False", "True"}:
        return np.array([text == "True" for text in texts])
    for kind in (int, float):
        try:
            values = [kind(text) for text in texts]
        except ValueError:
            continue
        if all(text.removeprefix("+") in (str(value), f"{value:g}") for text, value in zip(texts, values, strict=True)):
            return np.array(values)
    return np.array(texts, object)


def load(path: Path) -> Any:
    """Returns the fitted estimator for a model file, which may also be one of LIBSVM's.

    A file does not hold the training rows, so attributes that refer to them, such as ``support_``, are missing.
    A data frame's columns are matched to the model's by name.
    """
    with open(path, "rb") as file:
        model = Model(file.read())
    try:
        reply = model.ask({"do": "describe"})
    except MercerError as error:
        raise MercerError(f"{os.fspath(path)}: {error}") from None
    summary = json.loads(reply["summary"][0])
    estimator = _CLASSES.get(summary["method"], (Regressor, Classifier))["labels" in reply]()

    known = {_PARAMETERS[name]: value for name, value in summary.get("settings", {}).items() if name in _PARAMETERS}
    known["kernel"] = "precomputed" if summary.get("precomputed") else summary["kernel"]
    known["scale"] = None if reply["scale"] == ["none"] else reply["scale"][0]
    known["probability"] = bool(reply["has probabilities"][0])
    known["n_components"] = len(reply["bias"])
    estimator.set_params(**{name: value for name, value in known.items() if name in estimator.get_params()})

    estimator._names = reply.get("names")
    estimator.n_features_in_ = len(estimator._names) if estimator._names else int(reply["features"][0])
    if estimator._names and reply["has header"][0]:
        estimator.feature_names_in_, estimator._matches_names = np.array(estimator._names, object), True
    elif estimator._names:
        estimator._names = [""] * estimator.n_features_in_
    if isinstance(estimator, Classifies):
        estimator.classes_ = _labels(reply["labels"])
    estimator._adopt([model], reply)
    return estimator
