"""The tools that mercer is timed against, each behind scikit-learn's fit and predict."""

import os
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Callable

import catboost
import numpy as np
import scipy.linalg
import scipy.spatial
import sklearn.svm
import sklearnex.svm
from sklearn import decomposition, ensemble, gaussian_process, kernel_ridge
from sklearn.base import BaseEstimator
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

warnings.simplefilter("ignore")


@dataclass(frozen=True)
class Peer:
    name: str
    make: Callable  # takes the training part, and returns an estimator
    dtype: type = np.float64  # None leaves the rows as they are


def svm(kind, **settings):
    """scikit-learn's own SVMs are LIBSVM. Intel's extension replaces all but the one-class type."""
    settings |= {"cache_size": 8000}
    peers = [Peer("scikit-learn", lambda _: getattr(sklearn.svm, kind)(**settings))]
    if hasattr(sklearnex.svm, kind):
        intel = lambda _: getattr(sklearnex.svm, kind)(**settings)
        peers = [Peer("intelex", intel, np.float32), Peer("intelex", intel), *peers]
    return peers


def namesakes(name, parameters):
    """The estimators that one of mercer's stands in for. For those that learn a kernel, that is boosting."""
    if name in ("Classifier", "Regressor"):
        return [Peer("HistGradientBoosting", lambda _: getattr(ensemble, "HistGradientBoosting" + name)(), None)]
    if name.startswith("GaussianProcess"):
        parameters = parameters | {"kernel": gaussian_process.kernels.RBF()}
    modules = [sklearnex.svm, sklearn.svm, kernel_ridge, decomposition, gaussian_process]
    return [
        Peer("intelex" if module is sklearnex.svm else "scikit-learn", lambda _, kind=getattr(module, name): kind(**parameters), None)
        for module in modules if hasattr(module, name)
    ]


def boosting(task):
    kind = catboost.CatBoostClassifier if task == "classify" else catboost.CatBoostRegressor

    class Flat(kind):
        def predict(self, x):
            return super().predict(x).ravel()

    return [Peer("CatBoost", lambda _: Flat(silent=True, allow_writing_files=False), np.float32)]


def precomputed():
    return [Peer("scikit-learn", lambda _: sklearn.svm.SVC(kernel="precomputed", cache_size=2000))]


def liblinear(kind, **settings):
    """LIBLINEAR penalises the intercept and stops after 1,000 passes, so its problem is an easier one."""
    return [Peer("LIBLINEAR", lambda _: getattr(sklearn.svm, kind)(dual=True, **settings))]


def search(costs, gammas):
    grid = {"C": costs, "gamma": gammas}
    return [Peer("intelex", lambda _: GridSearchCV(sklearnex.svm.SVC(cache_size=4000), grid, cv=5), np.float32)]


class Tabulated(BaseEstimator):
    """An estimator on a kernel that scikit-learn lacks: NumPy fills the matrix, in pieces that fit the cache."""

    def __init__(self, kernel, estimator):
        self.kernel, self.estimator = kernel, estimator

    def matrix(self, x):
        out = np.empty((len(x), len(self.x)))
        for i in range(0, len(x), 128):
            out[i : i + 128] = self.kernel(x[i : i + 128], self.x)
        return out

    def fit(self, x, y):
        self.x = x
        self.estimator.fit(self.matrix(x), y)
        return self

    def predict(self, x):
        return self.estimator.predict(self.matrix(x))


def tabulated(kernel):
    return [Peer("NumPy, scikit-learn", lambda _: Tabulated(kernel, sklearn.svm.SVC(kernel="precomputed", cache_size=2000)), np.float32)]


def tabulated_ridge(kernel, penalty):
    return [Peer("NumPy, scikit-learn", lambda _: Tabulated(kernel, KernelRidge(kernel="precomputed", alpha=penalty)))]


def selected(x, y):
    squares = euclidean_distances(x[:, :10], y[:, :10], squared=True)
    return np.exp(-0.1 * (squares + euclidean_distances(x[:, 10:], y[:, 10:]))) + 0.1 * x[:, :4] @ y[:, :4].T


def additive(x, y):
    widths = np.sqrt(np.repeat([0.2, 0.1], 4))
    return rbf_kernel(x * widths, y * widths, gamma=1) + np.exp(-0.2 * euclidean_distances(x[:, :2], y[:, :2]))


def radial(profile):
    return lambda x, y: profile(euclidean_distances(x, y))


def tangent(x, y):
    """The tangent kernel of a network with one hidden layer."""
    norms = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(y, axis=1))
    cosine = np.clip(x @ y.T / norms, -1, 1)
    return norms * (2 * cosine * (np.pi - np.arccos(cosine)) + np.sqrt(1 - cosine**2)) / np.pi


class Programs:
    """LIBSVM's own programs, on the files that mercer reads."""

    def __init__(self, part, flags):
        self.file, self.flags = part.arguments[0], flags

    def fit(self, x, y):
        program = os.path.join(os.environ["MERCER_BENCH"], "peers/bin/svm-train")
        subprocess.run([program, "-q", "-m", "8000", *self.flags, self.file, self.file + ".model"], check=True)
        return self


def programs(*flags):
    return [Peer("LIBSVM", lambda part: Programs(part, flags))]


def ridge(gamma, penalty):
    return [Peer("scikit-learn", lambda _: KernelRidge(kernel="rbf", gamma=gamma, alpha=penalty))]


class OnBasis:
    """Ridge on random basis rows, by the normal equations. It is faster than scikit-learn's Nystroem."""

    def __init__(self, size, gamma, penalty):
        self.size, self.gamma, self.penalty = size, gamma, penalty

    def fit(self, x, y):
        self.basis, self.mean = x[: self.size], y.mean()
        normal = self.penalty * rbf_kernel(self.basis, gamma=self.gamma) + 1e-9 * np.eye(len(self.basis))
        right = 0
        for i in range(0, len(x), 8192):
            k = rbf_kernel(x[i : i + 8192], self.basis, gamma=self.gamma)
            normal += k.T @ k
            right += (y[i : i + 8192] - self.mean) @ k
        self.weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(normal), right)
        return self

    def predict(self, x):
        return rbf_kernel(x, self.basis, gamma=self.gamma) @ self.weights + self.mean


def on_basis(size, gamma, penalty):
    return [Peer("SciPy", lambda _: OnBasis(size, gamma, penalty))]


def process(kernel, **settings):
    return [Peer("scikit-learn", lambda _: GaussianProcessRegressor(kernel, **settings))]


class Kriging:
    """Each row's mean and deviation from its nearest rows alone, for the kernel exp(-gamma*r)."""

    def __init__(self, nearest, gamma, noise):
        self.nearest, self.gamma, self.noise = nearest, gamma, noise

    def fit(self, x, y):
        self.tree, self.mean, self.y = scipy.spatial.KDTree(x), y.mean(), y
        return self

    def block(self, x):
        distances, near = self.tree.query(x, self.nearest)
        offsets, squares = self.tree.data[near] - x[:, None], distances**2
        k = -2 * offsets @ offsets.mT
        k += squares[:, None]
        k += squares[:, :, None]
        np.sqrt(np.abs(k, out=k), out=k)
        np.exp(np.multiply(k, -self.gamma, out=k), out=k)
        k[:, range(self.nearest), range(self.nearest)] = 1 + self.noise
        own = np.exp(-self.gamma * distances)
        weights = np.linalg.solve(k, own[..., None])[..., 0]
        return self.mean + np.vecdot(weights, self.y[near] - self.mean), np.sqrt(np.abs(1 - np.vecdot(weights, own)))

    def predict(self, x, return_std):
        """NumPy releases the interpreter's lock, so the blocks keep every core busy."""
        with threadpool_limits(1), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return np.hstack(list(pool.map(self.block, np.array_split(x, len(x) // 100 + 1))))


def kriging(nearest, gamma, noise):
    return [Peer("SciPy", lambda _: Kriging(nearest, gamma, noise))]


def components(count, gamma):
    return [Peer("scikit-learn", lambda _: KernelPCA(count, kernel="rbf", gamma=gamma, eigen_solver="arpack"))]


class Array:
    """Computes an array from the rows."""

    def __init__(self, compute):
        self.compute = compute

    def fit(self, x, y):
        self.compute(x)
        return self


def array(compute):
    return [Peer("scikit-learn", lambda _: Array(compute))]


class Writer:
    """Computes an array from the rows and saves it, as mercer's gram and features do."""

    def __init__(self, part, compute):
        self.file, self.compute = part.arguments[0] + ".out.npy", compute

    def fit(self, x, y):
        with open(self.file, "wb") as out:
            np.save(out, self.compute(x))
            os.fsync(out.fileno())
        return self


def writer(compute):
    return [Peer("scikit-learn", lambda part: Writer(part, compute))]
