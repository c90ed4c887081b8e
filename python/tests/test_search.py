"""Grid searches, against scikit-learn's over its own SVMs."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer

TOL = 1e-7
COSTS = {"C": [0.3, 3, 30]}
GRID = {"C": [0.3, 3], "gamma": [0.05, 0.5]}
KERNELS = [{"kernel": ["linear"], "C": [1, 2]}, {"kernel": ["poly", "rbf"], "degree": [2], "gamma": ["scale", 0.1]}, {}]
ERRORS = [f"neg_{name}_error" for name in ("mean_squared", "root_mean_squared", "mean_absolute", "median_absolute")]


@pytest.fixture
def requests(monkeypatch):
    """The kinds of request that the child has been sent."""
    sent, call = [], mercer._child.call
    monkeypatch.setattr(mercer._child, "call", lambda request: sent.append(request["do"]) or call(request))
    return sent


def searches(name, grid, settings=None, **options):
    return [
        search(getattr(module, name)(tol=TOL, **settings or {}), grid, **options)
        for search, module in [(mercer.GridSearchCV, mercer), (model_selection.GridSearchCV, svm)]
    ]


def assert_same(ours, theirs, X, y, **params):
    got, want = ours.fit(X, y, **params).cv_results_, theirs.fit(X, y, **params).cv_results_
    assert list(got) == list(want)
    assert got["params"] == want["params"]
    for key in set(want) - {"params"}:
        assert (type(got[key]), got[key].dtype, got[key].shape) == (type(want[key]), want[key].dtype, want[key].shape)
        if key.startswith(("param_", "rank_")):
            assert got[key].tolist() == want[key].tolist()
        elif not key.endswith("_time"):
            assert_allclose(got[key], want[key], atol=1e-4, err_msg=key)
    assert {name for name in vars(ours) if name[0] != "_"} == {name for name in vars(theirs) if name[0] != "_"}
    for name in "best_index_", "best_params_", "n_splits_", "multimetric_":
        assert getattr(ours, name) == getattr(theirs, name)
    if ours.refit and not callable(ours.refit):
        assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-4)
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "grid", "settings", "options"),
    [
        ("SVC", GRID, {}, {}),
        ("SVC", COSTS, {}, {"scoring": "accuracy", "cv": KFold(4, shuffle=True, random_state=0)}),
        ("SVC", {"C": [1e-4, 3, 1e-3, 3]}, {"gamma": "auto"}, {"refit": False}),  # with ties
        ("SVC", KERNELS, {}, {}),
        ("SVC", GRID, {"class_weight": {"b": 5}}, {}),
        ("SVC", GRID, {"class_weight": "balanced"}, {"cv": KFold(3)}),
        ("NuSVC", {"nu": [0.3, 0.5], "gamma": [0.1, "scale"]}, {}, {}),
        ("SVR", COSTS | {"epsilon": [0, 0.3]}, {}, {}),
        ("SVR", COSTS, {}, {"cv": [(tuple(train), tuple(test)) for train, test in KFold(3).split(range(150))]}),
        ("SVR", KERNELS, {"coef0": 1}, {"scoring": "r2"}),
        ("NuSVR", GRID | {"nu": [0.21, 0.61]}, {}, {}),
        *[("SVR", GRID, {}, {"scoring": error}) for error in ERRORS],
    ],
)
def test_a_shared_search_is_scikit_learns(rows, requests, name, grid, settings, options):
    X, labels, values, _ = rows
    ours, theirs = searches(name, grid, settings, **options)
    assert_same(ours, theirs, X, labels if is_classifier(ours) else values)
    assert requests.count("train") == ours.refit


@pytest.mark.parametrize("form", [pd.DataFrame, scipy.sparse.csr_matrix, np.float32, np.ndarray.tolist, "named"])
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_any_rows_of_numbers_are_shared(rows, requests, name, form):
    X, labels, values, _ = rows
    X = np.column_stack([X * (X > -0.5), 3 * (np.arange(150) == 7)])  # One fold never sees the last column vary.
    X, y = np.vstack([X, X[:30]]), np.resize(labels == "b" if name == "SVC" else values, 180)  # with copies
    X = pd.DataFrame(X, columns=list("abcde")) if form == "named" else form(X)
    ours, theirs = searches(name, {"C": [0.3, 3], "gamma": [0.2, "scale"]}, cv=GroupKFold(3))
    assert_same(ours, theirs, X, pd.Series(y), groups=np.arange(180) % 7)
    assert requests.count("train") == 1


def test_a_grid_of_numbers_is_one_request(rows, requests):
    X, labels, _, new = rows
    ours = mercer.GridSearchCV(mercer.SVC(tol=TOL, probability=True), GRID).fit(X, labels)
    assert requests == ["cross", "train"]
    theirs = model_selection.GridSearchCV(svm.SVC(tol=TOL), GRID).fit(X, labels)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.predict_proba(new).sum(1), 1)


def test_each_fold_has_its_own_scaling(rows, requests):
    X, _, y, _ = rows
    X = X * [1, 10, 100, 1000] + 5
    ours = mercer.GridSearchCV(mercer.SVR(kernel="exp(-gamma*r^2)", scale="standard", tol=TOL), GRID).fit(X, y)
    pipeline, grid = make_pipeline(StandardScaler(), svm.SVR(tol=TOL)), {f"svr__{name}": GRID[name] for name in GRID}
    theirs = model_selection.GridSearchCV(pipeline, grid).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-4)
    assert requests.count("train") == 1


@pytest.mark.parametrize(
    ("grid", "settings", "options", "params"),
    [
        ({"class_weight": [None, "balanced"]}, {}, {}, {}),
        (COSTS, {"break_ties": True}, {}, {}),
        (COSTS, {"kernel": lambda a, b: a @ b.T}, {}, {}),
        (COSTS, {}, {"cv": ShuffleSplit(3, random_state=0)}, {}),
        (COSTS, {}, {"cv": TimeSeriesSplit(3)}, {}),
        (COSTS, {}, {"cv": [(train[:60], test) for train, test in KFold(3).split(range(150))]}, {}),
        (COSTS, {}, {"scoring": "f1_macro"}, {}),
        (COSTS, {}, {"scoring": ["accuracy", "f1_macro"], "refit": "accuracy"}, {}),
        (COSTS, {}, {"return_train_score": True}, {}),
        (COSTS, {}, {"refit": lambda results: 2}, {}),
        (COSTS, {}, {}, {"sample_weight": 1.0 + np.arange(150) % 3}),
    ],
)
def test_any_other_search_fits_each_cell(rows, requests, grid, settings, options, params):
    assert_same(*searches("SVC", grid, settings, **options), *rows[:2], **params)
    assert "cross" not in requests


def test_a_kernel_matrix_and_a_class_within_one_fold_are_not_shared(rows, requests):
    X, labels, *_ = rows
    assert_same(*searches("SVC", COSTS, {"kernel": "precomputed"}), X @ X.T, labels)
    assert_same(*searches("SVC", COSTS, cv=KFold(3)), X, np.where(np.arange(150) < 9, "a", labels))
    assert "cross" not in requests


def test_a_table_with_text_is_not_shared(flats, requests):
    table, rent = flats
    search = mercer.GridSearchCV(mercer.SVR(scale="standard"), {"C": [1, 1000]}).fit(table.drop(columns="age"), rent)
    assert search.best_params_ == {"C": 1000}
    assert "cross" not in requests


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_failing_cell_gets_the_error_score(rows):
    X, labels, *_ = rows
    for name, grid in ("NuSVC", {"nu": [0.3, 0.999]}), ("SVC", {"C": [1, -1]}):
        with pytest.warns(FitFailedWarning):
            assert_same(*searches(name, grid), X, labels)
        with pytest.raises(ValueError, match=r"infeasible|C is -1"):
            searches(name, grid, error_score="raise")[0].fit(X, labels)


def test_a_fold_of_equal_targets_is_scored_by_scikit_learn(rows):
    X, _, values, _ = rows
    assert_same(*searches("SVR", COSTS), X, np.where(np.arange(150) < 30, 3, values))


@pytest.mark.parametrize("splitter", [KFold(3), ShuffleSplit(3, random_state=0)])
def test_splits_are_drawn_once(rows, splitter):
    X, labels, *_ = rows
    ours, theirs = searches("SVC", COSTS)
    ours.cv = given = splitter.split(X)
    theirs.cv = splitter
    assert_same(ours, theirs, X, labels)
    assert ours.cv is given


def test_a_search_is_cloned_pickled_and_nested(rows):
    X, labels, _, new = rows
    ours, theirs = searches("SVC", GRID, cv=3)
    assert_array_equal(cross_val_score(ours, X, labels, cv=3), cross_val_score(theirs, X, labels, cv=3))
    restored = pickle.loads(pickle.dumps(clone(ours).fit(X, labels)))
    assert type(restored) is mercer.GridSearchCV
    assert_array_equal(restored.predict(new), theirs.fit(X, labels).predict(new))
    assert not hasattr(ours.estimator, "classes_")


def test_a_machine_with_no_free_coefficient_has_the_intercept_of_a_lone_fit():
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(size=(100, 4)) + 0.7 * y[:, None]
    assert_same(*searches("SVC", {"C": [0.001, 0.01, 0.03, 0.1, 0.3]}, {"gamma": 0.05}), X, y)


@pytest.mark.parametrize(
    ("settings", "unit"),
    [({"kernel": "sigmoid"}, 1), ({"kernel": "poly", "coef0": -1}, 1), ({"gamma": 0.1, "epsilon": 1e-5}, 1e-3)],
)
def test_a_score_does_not_depend_on_the_other_candidates(settings, unit):
    """An indefinite kernel has many local optima, and a tol as large as the targets accepts almost any start."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))
    y = unit * (X[:, 0] + 0.3 * rng.normal(size=100))
    costs = [0.01, 0.1, 1, 10]
    together = mercer.GridSearchCV(mercer.SVR(**settings), {"C": costs}).fit(X, y).cv_results_["mean_test_score"]
    alone = [cross_val_score(mercer.SVR(C=C, **settings), X, y).mean() for C in costs]
    assert_allclose(together, alone, rtol=1e-3)


@pytest.mark.parametrize("option", [{"n_jobs": 1.5}, {"error_score": "skip"}, {"verbose": None}, {"pre_dispatch": []}])
def test_a_bad_parameter_is_refused(rows, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        mercer.GridSearchCV(mercer.SVC(), COSTS, **option).fit(*rows[:2])
