"""The estimators that learn their own kernel, as ``mercer train`` does for a table."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from sklearn.base import RegressorMixin

from . import _inputs
from ._base import Classifies, Estimator, side_by_side
from ._inputs import Floats
from ._model import Model
from ._wire import Reply

Self = TypeVar("Self", bound="_Learned")


class _Learned(Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _adopt(self, models: list[Model], reply: Reply) -> None:
        super()._adopt(models, reply)
        self.kernel_ = self.summary_.kernel


class Classifier(Classifies, _Learned):
    """Classifies a data frame as it is, with text, dates and missing cells. ``kernel_`` is the learned formula."""

    def __init__(self, *, class_weight: Mapping[Any, float] | str | None = None, random_state: Any = None) -> None:
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns a kernel and fits it."""
        self._train(self._prepare_classes(X, y, sample_weight))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Returns the probability of each class."""
        return self._probabilities(X)


class Regressor(RegressorMixin, _Learned):
    """Regresses on a data frame as it is, with text, dates and missing cells. ``kernel_`` is the learned formula."""

    def __init__(self, *, random_state: Any = None) -> None:
        self.random_state = random_state

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns a kernel and fits it."""
        self._train(self._prepare_values(X, y, sample_weight)[0])
        return self

    def predict(self, X: Any) -> Floats:
        """Returns a number for each row."""
        return side_by_side(self._ask(X), "values")[:, 0]

    def predict_interval(self, X: Any, probability: float = 0.95) -> Floats:
        """Returns a lower and an upper bound for each row, which hold its target with the given probability."""
        replies = self._ask(X, interval=_inputs.number("probability", probability, most=1))
        return np.hstack([side_by_side(replies, "lower"), side_by_side(replies, "upper")])
