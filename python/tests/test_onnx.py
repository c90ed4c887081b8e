"""ONNX Runtime gives the predictions of `mercer predict`."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def command(*arguments: object) -> str:
    done = subprocess.run([sys.executable, "-m", "mercer", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shops(count: int) -> pd.DataFrame:
    """A column of every kind. Rows past the first 150 have new categories, and gaps in another column."""
    rng, later = np.random.default_rng(0), np.arange(count) >= 150
    draws = rng.random((count, 8))
    when = pd.Timestamp("2019-12-25") + pd.to_timedelta((draws[:, 0] * 1e8).round(), unit="s")
    table = pd.DataFrame(
        {
            "a": 4 * draws[:, 1] - 2,
            "net mass": np.exp(4 * draws[:, 2]),
            "lat": 50 + (4 * draws[:, 3]).round() / 10,
            "lon": (3 * draws[:, 4]).round(),
            "town": np.array(["Ayr", "Ély", "", "AYR", "Rye"])[(draws[:, 5] * (3 + 2 * later)).astype(int)],
            "floor": (draws[:, 6] * (3 + later)).astype(int),
            "when": when.strftime("%Y-%m-%d %H:%M:%S"),
        }
    )
    table["y"] = np.sin(table["a"]) + np.log(table["net mass"]) / 2 + (table["town"] == "Ayr") + draws[:, 7] / 5
    table["kind"] = np.array(["low", "mid", "high", "top"])[np.clip(table["y"].round(), 0, 3).astype(int)]
    table.loc[3::7, ["a", "when"]] = np.nan, ""
    table.loc[later & (draws[:, 7] < 0.1), "net mass"] = np.nan
    return table


def export(folder: Path, *training: object) -> onnxruntime.InferenceSession:
    command("train", *training, "-o", folder / "model")
    command("export", folder / "model", "-o", folder / "model.onnx")
    return onnxruntime.InferenceSession(folder / "model.onnx")


def predict(folder: Path, rows: Path, *flags: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(command("predict", folder / "model", rows, *flags)))


def feed(session: onnxruntime.InferenceSession, table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {i.name: table[i.name].to_numpy(object if "string" in i.type else float) for i in session.get_inputs()}


SEPARABLE = 'matern(0.3)[a, "net mass"/9]*periodic(7)[when] + same[town]*rq[when:week] + same[lat, lon]'
LEARNED = 'exp(-manhattan[warp(a)/3, warp("net mass"), town, floor/2]) + exp(-r[0.3*a - lat2, ...])'


@pytest.mark.parametrize(
    "flags",
    [
        ["--target", "y"],
        ["--target", "kind"],
        ["--target", "y", "--method", "ridge", "--kernel", SEPARABLE],
        ["--target", "y", "--method", "ridge", "--kernel", LEARNED],
        [
            "--target",
            "y",
            "--method",
            "ridge",
            "--kernel",
            'exp(-chi2["net mass"])*overlap[town] + tanimoto[lat2, floor]',
        ],
        ["--target", "y", "--method", "ridge", "--kernel", "arccos(0) + erf(t/50) + sin(r)/r", "--allow-indefinite"],
        ["--target", "y", "--method", "ridge", "--kernel", "(1 + t)^2", "--ignore", "when,town,floor"],
        ["--target", "y", "--method", "gp", "--kernel", "laplace"],
        ["--target", "y", "--method", "pca", "--components", "3"],
        ["--target", "kind", "--method", "svc", "--kernel", "ntk", "--probability"],
        ["--target", "kind", "--method", "ridge", "--probability"],
    ],
    ids=" ".join,
)
def test_tables(tmp_path: Path, flags: list[str]) -> None:
    table = shops(2500).drop(columns="y" if "kind" in flags else "kind")
    table["lat2"] = table["lat"] - 49
    table[:150].to_csv(tmp_path / "train.csv", index=False)
    table.to_csv(tmp_path / "all.csv", index=False)
    reading = ["--missing", "fill", "--latlon", "lat,lon", "--categorical", "floor"]
    session = export(tmp_path, tmp_path / "train.csv", *flags, *reading)
    got, *probabilities = session.run(None, feed(session, table))
    wanted = predict(tmp_path, tmp_path / "all.csv")
    if got.dtype == object:
        assert_array_equal(got, wanted["prediction"])
    else:
        assert_allclose(got.reshape(wanted.shape), wanted, rtol=0, atol=1e-7)
    if probabilities:  # An SVM's own kernel values are in float32.
        wanted = predict(tmp_path, tmp_path / "all.csv", "--probability")
        assert_allclose(probabilities[0], wanted.iloc[:, 1:], atol=1e-4)
    for count in (0, 1):
        assert len(session.run(None, feed(session, table[:count]))[0]) == count


def test_rows_beside_the_training_rows(tmp_path: Path) -> None:
    """A rough kernel magnifies any rounding of a small distance."""
    rng = np.random.default_rng(1)
    x = 1000 + rng.normal(size=(200, 30))
    new = np.concatenate([x + step * rng.normal(size=x.shape) for step in (0, 1e-12, 1e-8, 1e-4)])
    for name, array in {"x": x, "y": rng.normal(size=200), "new": new}.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags = ["--method", "ridge", "--kernel", "matern(nu=0.1)[2:]", "--lambda", "1e-6"]
    session = export(tmp_path, tmp_path / "x.npy", "--target-file", tmp_path / "y.npy", *flags)
    assert_allclose(session.run(None, {"x": new})[0], predict(tmp_path, tmp_path / "new.npy")["prediction"], atol=1e-8)


def test_a_row_that_cannot_be_read_has_no_prediction(tmp_path: Path) -> None:
    table = shops(150).drop(columns="y").dropna().query("town != ''")
    table.to_csv(tmp_path / "train.csv", index=False)
    session = export(tmp_path, tmp_path / "train.csv", "--method", "svc", "--probability")
    rows = table[:4].reset_index(drop=True)
    rows.loc[0, "a"], rows.loc[1, "town"], rows.loc[2, "when"] = np.nan, "", "yesterday"
    labels, probabilities = session.run(None, feed(session, rows))
    assert_array_equal(labels == "", [True, True, True, False])
    assert_array_equal(np.isnan(probabilities).all(1), labels == "")
