"""A grid search whose SVMs share their kernel values and starting points."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config, model_selection
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import compute_class_weight, indexable

from . import _child, _inputs
from ._inputs import Fields, Floats
from ._svm import SVC, SVR, NuSVC, NuSVR

Splits = list[tuple[Any, Any]]
# A score is given a fold's targets and a row of predictions for each candidate.
Scores = dict[str | None, Callable[[Any, Any], Any]]

_OF_CLASSES: Scores = dict.fromkeys([None, "accuracy"], lambda y, guess: (guess == y).mean(1))
_OF_VALUES: Scores = {
    **dict.fromkeys([None, "r2"], lambda y, guess: 1 - ((guess - y) ** 2).sum(1) / ((y - y.mean()) ** 2).sum()),
    "neg_mean_squared_error": lambda y, guess: -((guess - y) ** 2).mean(1),
    "neg_root_mean_squared_error": lambda y, guess: -np.sqrt(((guess - y) ** 2).mean(1)),
    "neg_mean_absolute_error": lambda y, guess: -abs(guess - y).mean(1),
    "neg_median_absolute_error": lambda y, guess: -np.median(abs(guess - y), 1),
}
_SCORES = {SVC: _OF_CLASSES, NuSVC: _OF_CLASSES, SVR: _OF_VALUES, NuSVR: _OF_VALUES}
_VARIED = {"C", "nu", "epsilon", "kernel", "gamma", "degree", "coef0", "kernel_params"}


class GridSearchCV(model_selection.GridSearchCV):
    """As ``sklearn.model_selection.GridSearchCV``, but faster on mercer's SVC, NuSVC, SVR and NuSVR.

    Their candidates and folds are trained together wherever that changes a solution only within ``tol``.
    An indefinite kernel has several local optima, so its scores can differ more.
    Any other search is scikit-learn's own.
    """

    cv: Any

    def fit(self, X: Any, y: Any = None, **params: Any) -> "GridSearchCV":
        """Scores each candidate on each split, and fits the best one to all rows."""
        self._validate_params()
        if not self._may_share(X, y, params):
            super().fit(X, y, **params)
            return self
        X, y = indexable(X, y)
        cv = self.cv
        splitter = model_selection.check_cv(cv, y, classifier=is_classifier(self.estimator))
        splits = list(splitter.split(X, y, groups=params.get("groups")))
        try:
            results = self._results(X, y, splits)
        except (ValueError, TypeError, MemoryError):  # scikit-learn decides what a failure means.
            results = None
        if results is None:
            self.cv = splits  # A generator is spent by now, and a random splitter has moved on.
            try:
                super().fit(X, y, **params)
            finally:
                self.cv = cv
            return self
        self.n_splits_, self.multimetric_ = len(splits), False
        self.best_index_ = results["rank_test_score"].argmin()
        self.best_score_ = results["mean_test_score"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            self.best_estimator_ = clone(self.estimator).set_params(**copy.deepcopy(self.best_params_))
            start = time.perf_counter()
            self.best_estimator_.fit(X, y)
            self.refit_time_ = time.perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        self.scorer_, self.cv_results_ = check_scoring(self.estimator, self.scoring), results
        return self

    def _may_share(self, X: Any, y: Any, params: Fields) -> bool:
        """Tells whether held-out predictions are all that the search needs."""
        return (
            isinstance(self.scoring, str | None)
            and self.scoring in _SCORES.get(type(self.estimator), ())
            and not getattr(self.estimator, "break_ties", False)
            and isinstance(self.refit, bool)
            and not (self.return_train_score or self.verbose or any("callback" in name for name in vars(self)))
            and set(params) <= (set() if get_config()["enable_metadata_routing"] else {"groups"})
            and y is not None
            and not _inputs.needs_columns(X)  # Each fold would read such a table in its own way.
        )

    def _results(self, X: Any, y: Any, splits: Splits) -> Fields | None:
        """Returns cv_results_, or None if each cell has to be fitted alone."""
        candidates = list(model_selection.ParameterGrid(self.param_grid))
        if not candidates or not set().union(*candidates) <= _VARIED:
            return None
        machines = [copy.copy(self.estimator).set_params(**candidate) for candidate in candidates]
        if not all(isinstance(machine.kernel, str) and machine.kernel != "precomputed" for machine in machines):
            return None
        start = time.perf_counter()
        request = machines[0]._request(X, y, None)
        splits = [(np.asarray(train), np.asarray(test)) for train, test in splits]
        folds = _folds(splits, request)
        if folds is None:
            return None
        guesses = _held_out(machines, request, folds)
        fitted = time.perf_counter()
        score = _SCORES[type(self.estimator)][self.scoring]
        with np.errstate(all="ignore"):
            scores = np.column_stack([score(request["y"][test], guesses[:, test]) for _, test in splits])
        if not np.isfinite(scores).all():  # as R² is on equal targets
            return None
        results: Fields = {}
        for name, seconds in ("fit", fitted - start), ("score", time.perf_counter() - fitted):
            results[f"mean_{name}_time"] = np.full(len(candidates), seconds / scores.size)
            results[f"std_{name}_time"] = np.zeros(len(candidates))
        for name in dict.fromkeys(name for candidate in candidates for name in candidate):
            results[f"param_{name}"] = _column(candidates, name)
        results["params"] = candidates
        results |= {f"split{k}_test_score": column for k, column in enumerate(scores.T)}
        means = scores.mean(1)
        ranks = 1 + np.searchsorted(np.sort(-means), -means).astype(np.int32)
        return results | {"mean_test_score": means, "std_test_score": scores.std(1), "rank_test_score": ranks}


def _folds(splits: Splits, request: Fields) -> NDArray[np.int32] | None:
    """Returns each row's fold, if each is held out once and each split trains on all other rows and on every class."""
    y = request["y"]
    folds = np.zeros(len(y), np.int32)
    if any(rows.dtype.kind not in "iu" for split in splits for rows in split):
        return None
    if not np.array_equal(np.sort(np.concatenate([test for _, test in splits])), np.arange(len(y))):
        return None
    for k, (train, test) in enumerate(splits):
        if not len(test) or not np.array_equal(np.sort(np.concatenate([train, test])), np.arange(len(y))):
            return None
        if "labels" in request and len(np.unique(y[train])) < len(request["labels"]):
            return None
        folds[test] = k
    return folds


def _held_out(machines: list[Any], request: Fields, folds: NDArray[np.int32]) -> Floats:
    """Returns each machine's prediction of each row without its fold. Machines of one formula share a request."""
    groups: defaultdict[tuple[str, str | None], dict[int, Fields]] = defaultdict(dict)
    for i, machine in enumerate(machines):
        settings = machine._settings()
        groups[machine.kernel, settings.get("gamma rule") if "gamma" in settings["kernel"] else None][i] = settings
    balanced = getattr(machines[0], "class_weight", None) == "balanced"
    guesses = np.empty((len(machines), len(folds)))
    for (_, rule), group in groups.items():
        trials = list(group.values())
        fields = request | trials[0] | {"do": "cross", "trials": len(trials)}
        fields |= {f"{i} {name}": value for i, trial in enumerate(trials) for name, value in trial.items()}
        # What is fitted to the training rows differs between folds, so these are then held out one at a time.
        apart = rule or balanced or fields["scale"] != "none"
        for split in (np.where(folds == k, 0, -1) for k in range(folds.max() + 1)) if apart else [folds]:
            held = split >= 0
            if balanced:
                classes, seen = np.unique(request["y"]), request["y"][~held]
                fields["class weights"] = compute_class_weight("balanced", classes=classes, y=seen)
            reply = _child.call(fields | {"folds": split.astype(np.int32)})
            predicted = reply["class" if "labels" in request else "values"].reshape(len(trials), -1)
            guesses[np.ix_(list(group), held)] = predicted[:, held]
    return guesses


def _column(candidates: list[Fields], name: str) -> Any:
    """Returns a parameter's values, masked for the candidates that leave it alone."""
    values = [candidate[name] for candidate in candidates if name in candidate]
    dtype = np.array(values).dtype
    column = np.ma.masked_all(len(candidates), object if dtype.kind == "U" else dtype)
    column[[name in candidate for candidate in candidates]] = np.array(values, column.dtype)
    return column
