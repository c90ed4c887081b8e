"""scikit-learn's own checks, and its estimators as the reference for results and fitted attributes."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition, gaussian_process, kernel_ridge, svm
from sklearn.base import BaseEstimator
from sklearn.gaussian_process import kernels
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import mercer

ESTIMATORS = [n for n in mercer.__all__ if inspect.isclass(c := getattr(mercer, n)) and issubclass(c, BaseEstimator)]
ESTIMATORS.remove("GridSearchCV")  # which needs arguments
PEERS = {
    n: getattr(m, n) for m in (svm, kernel_ridge, decomposition, gaussian_process) for n in ESTIMATORS if hasattr(m, n)
}


def both(name, *data, fit=None, **settings):
    return [kind(**settings).fit(*data, **(fit or {})) for kind in (getattr(mercer, name), PEERS[name])]


def dense(matrix):
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimator_checks(name):
    """A machine may fail only what scikit-learn's own does, since it keeps that one's gamma, tol and nu."""

    def failures(module):
        results = check_estimator(getattr(module, name)(), on_fail=None) if hasattr(module, name) else []
        return {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}

    excused = failures(svm)
    assert not {check: error for check, error in failures(mercer).items() if check not in excused}


@pytest.mark.parametrize("name", PEERS)
def test_parameters_and_defaults_are_scikit_learns(name):
    ours, theirs = getattr(mercer, name)().get_params(), PEERS[name]().get_params()
    if "probability" in theirs:
        theirs["probability"] = False  # Newer releases spell this default "deprecated".
    assert {key: ours[key] for key in theirs} == theirs


@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_matrix])
@pytest.mark.parametrize(
    ("name", "classes", "settings"),
    [
        ("SVC", 3, {"class_weight": "balanced"}),
        ("SVC", 3, {"kernel": "linear", "decision_function_shape": "ovo"}),
        ("SVC", 2, {"kernel": "linear"}),
        ("SVC", 2, {"kernel": "poly", "coef0": 1, "gamma": "auto"}),
        ("SVC", 2, {"C": np.inf, "gamma": 2}),
        ("NuSVC", 3, {"nu": 0.3, "break_ties": True}),
        ("SVR", 0, {"C": 3}),
        ("NuSVR", 0, {"kernel": "linear"}),
        ("OneClassSVM", 0, {"nu": 0.2}),
    ],
)
def test_machines_agree(rows, form, name, classes, settings):
    X, labels, values, new = rows
    y = {3: labels, 2: labels == "b", 0: values}[classes]
    ours, theirs = both(name, form(X), y, tol=1e-7, **settings)
    output = "predict" if name.endswith("SVR") else "decision_function"
    assert_allclose(getattr(ours, output)(form(new)), getattr(theirs, output)(form(new)), atol=1e-3)
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-3) if not classes else assert_array_equal(
        ours.predict(new), theirs.predict(new)
    )
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    for attribute in ["support_vectors_", "dual_coef_", "intercept_"] + ["coef_"] * (ours.kernel == "linear"):
        assert_allclose(
            dense(getattr(ours, attribute)), dense(getattr(theirs, attribute)), atol=5e-3, err_msg=attribute
        )


def test_weights_agree_and_zero_weights_keep_the_rows_numbers(rows):
    X, labels, _, new = rows
    weights = np.arange(150) % 3
    ours, theirs = both("SVC", X, labels, fit={"sample_weight": weights}, tol=1e-7)
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-3)
    assert_array_equal(X[ours.support_], ours.support_vectors_)


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM", "KernelRidge", "KernelPCA"])
def test_callable_and_precomputed_kernels(rows, name):
    X, labels, values, new = rows
    y, kind = labels if name == "SVC" else values, getattr(mercer, name)
    settings = {"KernelRidge": {}, "KernelPCA": {"n_components": 3}}.get(name, {"tol": 1e-7})
    output = {"KernelPCA": "transform", "SVR": "predict", "KernelRidge": "predict"}.get(name, "decision_function")
    want = getattr(PEERS[name](kernel="rbf", gamma=0.25, **settings).fit(X, y), output)(new)
    function = (lambda a, b: np.exp(-0.25 * ((a - b) ** 2).sum())) if name.startswith("Kernel") else rbf_kernel
    assert_allclose(getattr(kind(kernel=function, **settings).fit(X, y), output)(new), want, atol=1e-3)
    ready = kind(kernel="precomputed", **settings).fit(rbf_kernel(X), y)
    assert_allclose(getattr(ready, output)(rbf_kernel(new, X)), want, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "cosine", "chi2"])
@pytest.mark.parametrize("alpha", [0.5, [0.1, 2]])
def test_ridge_agrees(rows, kernel, alpha):
    X, _, values, new = rows
    settings = {"kernel": kernel, "alpha": alpha} | ({"gamma": 0.5} if kernel == "chi2" else {})
    ours, theirs = both(
        "KernelRidge", abs(X), np.c_[values, X[:, 2]], fit={"sample_weight": 1 + np.arange(150) % 3}, **settings
    )
    assert_allclose(ours.predict(abs(new)), theirs.predict(abs(new)), atol=1e-5)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"kernel": "rbf", "n_components": 4, "fit_inverse_transform": True}])
def test_pca_agrees(rows, settings):
    X, _, _, new = rows
    ours, theirs = both("KernelPCA", X, **settings)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_[:4], rtol=1e-6)
    assert_allclose(ours.eigenvectors_, theirs.eigenvectors_[:, :4], atol=1e-4)
    assert_allclose(ours.transform(new), theirs.transform(new)[:, :4], atol=1e-4)
    if settings:
        assert_allclose(*(model.inverse_transform(model.transform(new)) for model in (ours, theirs)), atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"alpha": 0.1, "normalize_y": True}, {"alpha": np.linspace(0.01, 1, 150)}])
def test_process_agrees(rows, settings):
    X, _, values, new = rows
    ours, theirs = both("GaussianProcessRegressor", X, np.c_[values, X[:, 2]], optimizer=None, **settings)
    for asked in ({"return_std": True}, {"return_cov": True}):
        for got, want in zip(ours.predict(new, **asked), theirs.predict(new, **asked), strict=True):
            assert_allclose(got, want, atol=1e-5)
    assert_allclose(ours.log_marginal_likelihood_value_, theirs.log_marginal_likelihood_value_, rtol=1e-5)
    assert ours.sample_y(new, 5).shape == theirs.sample_y(new, 5).shape


def test_process_learns_as_well(rows):
    X, _, values, _ = rows
    ours = mercer.GaussianProcessRegressor("rbf", alpha=None, amplitude=None).fit(X, values)
    theirs = PEERS["GaussianProcessRegressor"](ConstantKernel() * RBF() + WhiteKernel()).fit(X, values)
    assert ours.log_marginal_likelihood() > theirs.log_marginal_likelihood() - 0.1


@pytest.mark.parametrize(
    "kernel",
    [
        2 * RBF([1, 2, 3, 4]) + WhiteKernel(0.1),
        kernels.Matern(2, nu=2.5) * kernels.RationalQuadratic(3, 0.5) + 0.1 * kernels.DotProduct(2) ** 2,
        WhiteKernel(0.3) + kernels.Matern([2, 1, 2, 5], nu=0.5),
    ],
    ids=str,
)
def test_process_takes_scikit_learns_kernels(rows, kernel):
    X, _, values, new = rows
    ours, theirs = both(
        "GaussianProcessRegressor", X, values, kernel=kernel, optimizer=None, alpha=0.01, normalize_y=True
    )
    for asked in ({"return_std": True}, {"return_cov": True}):
        for got, want in zip(ours.predict(new, **asked), theirs.predict(new, **asked), strict=True):
            assert_allclose(got, want, atol=1e-5)
    with pytest.raises(ValueError, match="2 length scales, but X has 4"):
        ours.set_params(kernel=kernel + RBF([1, 1])).fit(X, values)


def test_process_learns_scikit_learns_kernel(rows):
    X, _, values, new = rows
    ours, theirs = both("GaussianProcessRegressor", X, values, kernel=ConstantKernel() * RBF() + WhiteKernel())
    assert_allclose(ours.log_marginal_likelihood(), theirs.log_marginal_likelihood(), atol=0.1)
    assert_allclose(ours.predict(new, return_std=True), theirs.predict(new, return_std=True), atol=0.02)


def test_class_weights_leave_a_machines_probabilities_alone():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [400, 100, 60])
    X = rng.normal(size=(len(labels), 1)) + labels[:, None]
    machine = mercer.SVC(kernel="linear", class_weight="balanced", probability=True).fit(X, labels)
    assert_allclose(machine.predict_proba(X).mean(0), np.bincount(labels) / len(labels), atol=0.03)


def test_probabilities(rows):
    X, labels, _, new = rows
    reference = PEERS["GaussianProcessClassifier"](optimizer=None).fit(X, labels)
    assert_allclose(
        mercer.GaussianProcessClassifier().fit(X, labels).predict_proba(new), reference.predict_proba(new), atol=0.05
    )
    machine = mercer.SVC(probability=True).fit(X, labels)
    assert (machine.classes_[machine.predict_proba(new).argmax(1)] == machine.predict(new)).mean() > 0.9
    assert not hasattr(mercer.SVC(), "predict_proba")


def test_a_parallel_search_tunes_a_formula_in_a_pipeline(rows):
    X, labels, _, new = rows
    pipeline = make_pipeline(StandardScaler(), mercer.SVC(kernel="exp(-gamma*r)"))
    search = GridSearchCV(pipeline, {"svc__gamma": [1e3, 0.3]}, n_jobs=2, cv=3).fit(X, labels)
    assert search.best_params_ == {"svc__gamma": 0.3}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(new), search.predict(new))
