"""The jobs: for each, its data, mercer's settings, and the peers with the same settings."""

import shlex
from dataclasses import dataclass

import numpy as np
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

import mercer
import peers
import sources
from sources import clusters, surface

SMALL = 200  # rows, at which the fixed costs are most of the time


def error(guess, y):
    return np.mean(guess != y)


def rmse(guess, y):
    return np.sqrt(np.mean((guess - y) ** 2))


def outside(guess, _):
    return np.mean(guess < 0)


def spread(guess, _):
    return np.std(guess)


@dataclass
class Job:
    """It is timed by each route that it has something for. The command and the estimator follow from the settings."""

    name: str
    source: object
    settings: dict  # for the Go call, under the names of the command's flags
    peers: list
    sizes: tuple = (SMALL, 5000, 50_000)
    score: object = error  # of the test predictions; None if the job makes no model
    predict: str = ""  # "probability" or "std", to ask for that as well
    command: str = ""  # DATA stands for the training file, and OUT for the output
    estimator: object = None
    as_text: bool = False
    one_row: bool = False  # also time loading, and predicting a single row
    as_one: bool = False  # the peer does its work as it predicts, so the fit and the prediction are added up
    headline: str = ""  # its name in the short table

    def __post_init__(self):
        if self.settings and self.score:
            self.command, self.estimator = command(**self.settings), estimator(**self.settings)
        given = {"go": self.settings, "python": self.estimator is not None, "command": self.command}
        self.routes = [route for route in given if given[route]]

    def apply(self, model, x):
        if self.predict == "probability":
            return model.predict_proba(x).argmax(1)
        if self.predict == "std":
            return model.predict(x, return_std=True)[0]
        return model.transform(x)[:, 0] if hasattr(model, "transform") else model.predict(x)


def command(grid=(), **settings):
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in settings.items()]
    flags += [f"--grid={axis['name']}={','.join(map(str, axis['values']))}" for axis in grid]
    return shlex.join(["tune" if grid else "train", "DATA", "-o", "OUT", *flags])


def estimator(method, grid=(), basis=None, **settings):
    """Returns None for settings that Python has no parameter for."""
    if "select" in settings:
        return None
    if method == "auto":
        return mercer.Classifier() if settings["task"] == "classify" else mercer.Regressor()
    names = {"cost": "C", "lambda": "alpha", "noise": "alpha", "components": "n_components", "g": "gamma"}
    parameters = {names.get(name, name): value for name, value in settings.items()}
    if method == "gp":
        return mercer.GaussianProcessRegressor(**{"alpha": None, "amplitude": None} | parameters)
    if grid:
        return mercer.GridSearchCV(mercer.SVC(), {names[axis["name"]]: axis["values"] for axis in grid}, cv=5)
    if method in ("ridge", "pca"):
        parameters["basis"] = None if basis == "all" else basis
    kinds = {"svc": "SVC", "nu-svc": "NuSVC", "svr": "SVR", "nu-svr": "NuSVR", "one-class": "OneClassSVM", "ridge": "KernelRidge", "pca": "KernelPCA"}
    return getattr(mercer, kinds[method])(**parameters)


def train(method, kernel, **more):
    return {"method": method, "kernel": kernel} | {name.rstrip("_"): value for name, value in more.items()}


def rbf_svc(name, source, gamma, cost=1, **options):
    return Job(name, source, train("svc", f"rbf(gamma={gamma})", cost=cost), peers.svm("SVC", gamma=gamma, C=cost), **options)


def formula(name, kernel, in_numpy, **options):
    return Job(name, clusters(), train("svc", kernel), peers.tabulated(in_numpy), sizes=(SMALL, 2000, 20_000), **options)


def learned(name, source, task, sizes, **options):
    score = error if task == "classify" else rmse
    return Job(name, source, {"method": "auto", "task": task}, peers.boosting(task), sizes, score, **options)


def kriging(name, source, sizes, gamma, noise, headline="", **more):
    settings = train("gp", f"laplace(gamma={gamma})", noise=noise, amplitude=1, **more)
    return Job(name, source, settings, peers.kriging(60, gamma, noise), sizes, rmse, "std", as_one=True, headline=headline)


def swapped(name, rows, score=error, **parameters):
    """One of scikit-learn's estimators, with only its import changed."""
    source = clusters() if score is error else surface()
    return Job(f"{name}()", source, {}, peers.namesakes(name, parameters), (SMALL, rows), score,
               estimator=getattr(mercer, name)(**parameters), one_row=True)


GAUSSIAN = "rbf(gamma=0.05)"
SMOOTH = "rbf(gamma=0.125)"
SELECTED = "rbf(gamma=0.1)[1:10]*laplace(gamma=0.1)[11:20] + 0.1*linear[1:4]"
ADDITIVE = "rbf(gamma=0.2)[1:4]*rbf(gamma=0.1)[5:8] + laplace(gamma=0.2)[1:2]"
DENSE = (SMALL, 1500, 15_000)  # sizes for the peers that hold the whole matrix in float64
COSTS, GAMMAS = [0.3, 3, 30], [0.01, 0.03, 0.1]

JOBS = [
    Job("letter", sources.labelled("letter.csv"), train("svc", "(1 + t/16)^4"),
        peers.svm("SVC", kernel="poly", degree=4, gamma=1 / 16, coef0=1), sizes=(16_000,), headline="SVM on 26 letters"),
    rbf_svc("spam", sources.labelled("spam.csv"), 0.02, 10, sizes=(3680,)),
    rbf_svc("fashion", sources.fashion, 2e-7, 5, sizes=(48_000,), headline="SVM on Fashion-MNIST"),
    rbf_svc("projected", sources.projected, 2, 5, sizes=(48_000,), headline="SVM on vectors of 256 real numbers"),
    rbf_svc("quotations", sources.quotations, 1, 2, sizes=(6000,), headline="SVM on sparse text"),
    Job("elevation", sources.elevation, train("svr", "rbf(gamma=100)", cost=1, epsilon=0.1),
        peers.svm("SVR", gamma=100), sizes=(40_000,), score=rmse, headline="Support vector regression of elevations"),

    rbf_svc("svc", clusters(), 0.05, one_row=True),
    Job("nu-svc", clusters(), train("nu-svc", GAUSSIAN, nu=0.3), peers.svm("NuSVC", gamma=0.05, nu=0.3)),
    Job("one-class", clusters(), train("one-class", GAUSSIAN, nu=0.1), peers.svm("OneClassSVM", gamma=0.05, nu=0.1), score=outside),
    Job("svr", surface(), train("svr", SMOOTH, cost=1, epsilon=0.1), peers.svm("SVR", gamma=0.125), score=rmse),
    Job("nu-svr", surface(), train("nu-svr", SMOOTH, cost=1), peers.svm("NuSVR", gamma=0.125), score=rmse),
    rbf_svc("100 classes", clusters(classes=100), 0.05),
    rbf_svc("1% positives", clusters(rare=0.01), 0.05),
    rbf_svc("cost 0.01", clusters(), 0.05, 0.01),
    rbf_svc("cost 10,000", clusters(), 0.05, 10_000, sizes=(SMALL, 2000, 20_000)),
    rbf_svc("2 columns", clusters(2), 0.5),
    rbf_svc("256 columns", clusters(256), 0.004),
    rbf_svc("4,096 columns", clusters(4096), 0.00025, sizes=(SMALL, 2000, 20_000)),
    rbf_svc("200 binary columns", clusters(200, binary=True), 0.02),
    rbf_svc("one-hot answers", sources.answers, 0.02, 4, sizes=(SMALL, 8000)),
    rbf_svc("a million sparse columns", sources.words, 1, sizes=(SMALL, 2000, 20_000)),
    Job("linear", clusters(), train("svc", "linear"), peers.liblinear("LinearSVC", loss="hinge")),
    Job("linear svr", surface(), train("svr", "linear", cost=1, epsilon=0.1), peers.liblinear("LinearSVR", epsilon=0.1), score=rmse),
    Job("linear, sparse", sources.words, train("svc", "linear"), peers.liblinear("LinearSVC", loss="hinge"), sizes=(SMALL, 2000, 20_000)),
    formula("Laplace", "laplace(gamma=0.2)", peers.radial(lambda r: np.exp(-0.2 * r))),
    formula("Matérn", "matern(nu=1.5, length=4*sqrt(3))", peers.radial(lambda r: (1 + r / 4) * np.exp(-r / 4))),
    formula("NTK", "ntk(depth=1)", peers.tangent),
    formula("hand-written", "1/sqrt(1 + r^2/8) + exp(-r^2/40)", peers.radial(lambda r: 1 / np.sqrt(1 + r**2 / 8) + np.exp(-(r**2) / 40))),
    formula("selected columns", SELECTED, peers.selected),
    Job("precomputed", sources.kernel_values, train("svc", "precomputed"), peers.precomputed(), sizes=(SMALL, 5000)),
    Job("probabilities", clusters(classes=3), train("svc", GAUSSIAN, probability=True),
        peers.svm("SVC", gamma=0.05, probability=True), predict="probability"),
    Job("tune", clusters(), train("svc", "rbf(gamma=g)", grid=[{"name": "cost", "values": COSTS}, {"name": "g", "values": GAMMAS}]),
        peers.search(COSTS, GAMMAS), sizes=DENSE, headline="Grid search of nine SVMs"),
    Job("svm-train", clusters(), {}, peers.programs("-g", "0.05"), score=None, command="svm-train -q -g 0.05 DATA OUT", as_text=True),

    Job("ridge", surface(), train("ridge", SMOOTH, lambda_=0.1, basis="all"), peers.ridge(0.125, 0.1), DENSE, rmse, headline="Exact kernel ridge"),
    Job("ridge, 2,000 basis rows", surface(), train("ridge", SMOOTH, lambda_=0.1, basis=2000),
        peers.on_basis(2000, 0.125, 0.1), (20_000, 200_000), rmse),
    Job("ridge, selected columns", surface(), train("ridge", ADDITIVE, lambda_=0.1, basis="all"),
        peers.tabulated_ridge(peers.additive, 0.1), (SMALL, 1500, 10_000), rmse),
    Job("gp, learning", surface(), train("gp", "rbf(gamma=g)", basis="all"),
        peers.process(1.0 * RBF() + WhiteKernel()), (SMALL, 300, 3000), rmse, "std", headline="Gaussian process, learning its kernel"),
    Job("gp, deviations", surface(), train("gp", SMOOTH, noise=0.1, amplitude=1, basis="all"),
        peers.process(RBF(2.0), alpha=0.1, optimizer=None), (SMALL, 1000, 10_000), rmse, "std"),
    kriging("gp, neighbours", sources.terrain, (5000, 200_000), 5, 0.01, select="neighbours"),
    kriging("gp, elevation", sources.elevation, (50_000,), 2, 0.001),
    Job("pca", clusters(), train("pca", GAUSSIAN, components=10, basis="all"), peers.components(10, 0.05), DENSE, spread, headline="Kernel PCA"),
    learned("auto, concrete", sources.measured("concrete.csv"), "regress", (824,)),
    learned("auto, spam", sources.labelled("spam.csv"), "classify", (3680,), headline="Learned kernel for spam"),
    learned("auto, classes", clusters(classes=3), "classify", (SMALL, 20_000)),
    learned("auto, a quantity", surface(), "regress", (SMALL, 20_000)),

    Job("gram", clusters(), {}, peers.writer(lambda x: rbf_kernel(x, gamma=0.05)), (SMALL, 800, 8000), None,
        command=f"gram '{GAUSSIAN}' DATA -o OUT.npy"),
    Job("gram, in memory", clusters(), train("gram", GAUSSIAN), peers.array(lambda x: rbf_kernel(x, gamma=0.05)), (SMALL, 800, 8000), None),
    Job("features", clusters(), {}, peers.writer(PolynomialFeatures(2).fit_transform), score=None, command="features '(1 + t)^2' DATA -o OUT.npy"),
    Job("features, in memory", clusters(), train("features", "(1 + t)^2"), peers.array(PolynomialFeatures(2).fit_transform), score=None),

    swapped("SVC", 20_000),
    swapped("NuSVC", 20_000),
    swapped("SVR", 20_000, rmse),
    swapped("NuSVR", 20_000, rmse),
    swapped("OneClassSVM", 20_000, outside, nu=0.1),
    swapped("KernelRidge", 10_000, rmse, kernel="rbf"),
    swapped("KernelPCA", 10_000, spread, kernel="rbf", n_components=10),
    swapped("GaussianProcessRegressor", 2000, rmse, kernel="rbf", alpha=0.02),
    swapped("GaussianProcessClassifier", 2000, kernel="rbf"),
    swapped("Classifier", 5000),
    swapped("Regressor", 5000, rmse),
]
