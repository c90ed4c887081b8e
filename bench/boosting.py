"""Plain `mercer train` beside CatBoost at its defaults, on real tables with their text and missing cells left in."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
import pyreadr
from sources import CACHE, unpacked

# Each table's R package, or None for examples/, then its target and the columns that give the target away.
TABLES: dict[str, tuple[str | None, str, list[str]]] = {
    "concrete": (None, "compressive_strength", []),
    "spam": (None, "type", []),
    "BostonHousing": ("mlbench", "medv", []),
    "Ionosphere": ("mlbench", "Class", []),
    "Satellite": ("mlbench", "classes", []),
    "Sonar": ("mlbench", "Class", []),
    "Vehicle": ("mlbench", "Class", []),
    "CASchools": ("AER", "math", ["district", "school", "read"]),
    "CPS1985": ("AER", "wage", []),
    "DoctorVisits": ("AER", "visits", []),
    "HealthInsurance": ("AER", "insurance", []),
    "HMDA": ("AER", "deny", []),
    "SwissLabor": ("AER", "participation", []),
    "TeachingRatings": ("AER", "eval", []),
}


def load(name: str) -> pd.DataFrame:
    """Returns the shuffled table, with its target last and its categories as text."""
    package, target, leaks = TABLES[name]
    if package is None:
        table = pd.read_csv(f"examples/{name}.csv")
    else:
        folder = unpacked(f"r-cran-{package.lower()}").parent / "lib/R/site-library" / package / "data"
        table = pyreadr.read_r(folder / f"{name}.rda")[name].drop(columns=leaks)
    table[target] = table.pop(target)
    text = [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]
    table[text] = table[text].astype(str)
    return table.sample(frac=1, random_state=1)


def loss(truth: pd.Series, answer: np.ndarray, classes: np.ndarray | None) -> float:
    """Returns the RMSE, or for classes the root of the Brier score."""
    wanted = truth.to_numpy(float)[:, None] if classes is None else truth.to_numpy(str)[:, None] == classes
    return float(np.sqrt(np.square(wanted - answer.reshape(wanted.shape)).sum(axis=1).mean()))


def boost(train: pd.DataFrame, test: pd.DataFrame, classify: bool) -> tuple[np.ndarray, float]:
    x, y = train.iloc[:, :-1], train.iloc[:, -1]
    learner = catboost.CatBoostClassifier if classify else catboost.CatBoostRegressor
    model = learner(cat_features=list(x.select_dtypes(exclude="number")), silent=True, allow_writing_files=False)
    start = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - start
    return (model.predict_proba if classify else model.predict)(test.iloc[:, :-1]), seconds


def mercer(train: pd.DataFrame, test: pd.DataFrame, classes: np.ndarray | None) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*arguments: str) -> None:
            subprocess.run([CACHE / "bin/mercer", *arguments], cwd=folder, check=True, capture_output=True)

        train.to_csv(folder / "train.csv", index=False)
        test.iloc[:, :-1].to_csv(folder / "test.csv", index=False)
        start = time.perf_counter()
        run("train", "train.csv", "-o", "model", "--task", "regress" if classes is None else "classify")
        seconds = time.perf_counter() - start
        run("predict", "model", "test.csv", "-o", "out.csv", *([] if classes is None else ["--probability"]))
        columns = ["prediction"] if classes is None else [f"p_{label}" for label in classes]
        return pd.read_csv(folder / "out.csv")[columns].to_numpy(), seconds


def main(names: list[str]) -> None:
    print("| Table | Training rows | Columns | Target | Loss over CatBoost's | Mercer, s | CatBoost, s |")
    print("|---|--:|--:|---|--:|--:|--:|")
    results = []
    for name in names:
        table = load(name)
        cut = len(table) * 7 // 10
        train, test, truth = table[:cut], table[cut:], table.iloc[cut:, -1]
        classes = None if pd.api.types.is_numeric_dtype(truth) else np.unique(train.iloc[:, -1].to_numpy(str))
        theirs, their_time = boost(train, test, classes is not None)
        ours, our_time = mercer(train, test, classes)
        ratio = loss(truth, ours, classes) / loss(truth, theirs, classes)
        results.append((ratio, our_time, their_time))
        kind = "a quantity" if classes is None else f"{len(classes)} classes"
        print(f"| {name} | {cut:,} | {table.shape[1] - 1} | {kind} | {ratio:.3f} | {our_time:.1f} | {their_time:.1f} |")
    ratios, our_times, their_times = np.transpose(results)
    print(f"| Median; total | | | | {np.median(ratios):.3f} | {sum(our_times):.1f} | {sum(their_times):.1f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(TABLES))
