"""Times every Python estimator beside scikit-learn's and intelex's, and prints a Markdown table.

All get the same arrays and parameters. The Go call is the part of mercer's fit that is spent in mercer.Train.
"""

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import sklearnex.svm
import sources
from compare import SMALL, best_of, figure
from sklearn import decomposition, ensemble, gaussian_process, kernel_ridge, svm
from sklearn.base import is_classifier
from sklearn.gaussian_process.kernels import RBF

import mercer

# For each estimator: the rows of its large input, and its parameters.
JOBS: dict[str, tuple[int, dict[str, Any]]] = {
    "SVC": (20_000, {}),
    "NuSVC": (20_000, {}),
    "SVR": (20_000, {}),
    "NuSVR": (20_000, {}),
    "OneClassSVM": (20_000, {"nu": 0.1}),
    "KernelRidge": (10_000, {"kernel": "rbf"}),
    "KernelPCA": (10_000, {"kernel": "rbf", "n_components": 10}),
    "GaussianProcessRegressor": (2_000, {"kernel": "rbf", "alpha": 0.02}),
    "GaussianProcessClassifier": (2_000, {"kernel": "rbf"}),
    "Classifier": (5_000, {}),
    "Regressor": (5_000, {}),
}


def peers(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    if name in ("Classifier", "Regressor"):
        return {"boosting": getattr(ensemble, "HistGradientBoosting" + name)()}
    if name.startswith("GaussianProcess"):
        settings = settings | {"kernel": RBF()}
    modules = {"intelex": [sklearnex.svm], "scikit-learn": [svm, kernel_ridge, decomposition, gaussian_process]}
    return {peer: getattr(m, name)(**settings) for peer in modules for m in modules[peer] if hasattr(m, name)}


def measure(model: Any, x: Any, y: Any, rows: int, fitted: Callable[[float], None]) -> dict[str, float]:
    times = {"fit": best_of(lambda: model.fit(x[:rows], y[:rows]))[0]}
    fitted(times["fit"])
    apply = model.transform if hasattr(model, "transform") else model.predict
    times["predict"] = best_of(lambda: apply(x[rows:]))[0]
    times["row"] = best_of(lambda: [apply(row[None]) for row in x[:50]])[0] / 50
    if hasattr(model, "score"):
        times["score"] = model.score(x[rows:], y[rows:])
    return times


def within(seconds: float, model: Any, x: Any, y: Any, rows: int) -> dict[str, float] | None:
    """Measures a peer in a process of its own, and returns None if its fit takes longer than allowed."""

    def work(sender: Connection) -> None:
        sender.send(measure(model, x, y, rows, sender.send))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work, args=(sender,))
    child.start()
    sender.close()
    try:
        return (receiver.recv() and receiver.recv()) if receiver.poll(seconds) else None
    finally:
        child.kill()
        child.join()


def line(name: str, rows: int, settings: dict[str, Any], patience: float) -> list[str]:
    model = getattr(mercer, name)(**settings)
    x, y = (sources.clusters() if is_classifier(model) else sources.surface())(rows + rows // 4)
    ours = measure(model, x, y, rows, lambda _: None)
    start = time.perf_counter()
    model.fit(x[:rows], y[:rows])
    cells = [
        name,
        f"{rows:,}",
        figure(ours["fit"]),
        figure(1e3 * (time.perf_counter() - start - model.summary_.seconds)),
    ]
    limit = 2 + patience * ours["fit"]
    found = {
        peer: times for peer, other in peers(name, settings).items() if (times := within(limit, other, x, y, rows))
    }
    if not found:
        return [
            *cells,
            f"> {figure(limit)}",
            f"**> {figure(limit / ours['fit'])}**",
            "",
            figure(1e6 * ours["row"]),
            "",
            "",
        ]
    fastest = min(found, key=lambda peer: found[peer]["fit"])
    ratio = {
        step: figure(min(times[step] for times in found.values()) / ours[step]) for step in ("fit", "predict", "row")
    }
    scores = f"{ours['score']:.3f}, {found[fastest]['score']:.3f}" if "score" in ours else ""
    cells += [f"{figure(found[fastest]['fit'])} {fastest}", f"**{ratio['fit']}**", ratio["predict"]]
    return [*cells, figure(1e6 * ours["row"]), ratio["row"], scores]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/python", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ESTIMATOR", help="time only those whose names start so")
    parser.add_argument("--small", action="store_true", help=f"time only the inputs of {SMALL} rows")
    parser.add_argument("--patience", type=float, default=20, help="stop a peer at this multiple of mercer's time")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Estimator | Rows | Fit, s | Beyond the Go call, ms | Fastest peer, s | Ratio | Predict, ratio ", end="")
    print("| One row, µs | Ratio | Score, and peer's |\n|---|--:|--:|--:|---|--:|--:|--:|--:|---|")
    for name, (large, settings) in JOBS.items():
        for rows in (SMALL, large)[: 1 if options.small else 2]:
            if name.startswith(tuple(options.names or [""])):
                print("| " + " | ".join(line(name, rows, settings, options.patience)) + " |")


if __name__ == "__main__":
    main()
