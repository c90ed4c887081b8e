"""Data frames, model files, ONNX, reports and messages."""

import doctest
import io
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::mercer.MercerWarning")


def command(*arguments, table):
    done = subprocess.run(
        [sys.executable, "-m", "mercer", *arguments], input=table.to_csv(index=False).encode(), capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_text_columns_are_their_categories(flats):
    table, rent = flats
    table = table[["area", "town"]].assign(area=table["area"] / 50, floor=pd.Categorical(np.arange(200) % 3 * 10))
    expanded = pd.get_dummies(table).astype(float)
    want = svm.SVR(tol=1e-7).fit(expanded, rent / 500).predict(expanded)
    assert_allclose(mercer.SVR(tol=1e-7).fit(table, rent / 500).predict(table), want, atol=1e-3)


@pytest.mark.filterwarnings("error::UserWarning:sklearn")
def test_columns_without_names_go_by_position(flats, tmp_path):
    table, rent = flats
    for X in (table.set_axis(range(4), axis=1), table[["area", "age"]].to_numpy()):
        model = mercer.Regressor().fit(X, rent, sample_weight=1 + np.arange(200) % 2)
        model.save(tmp_path / "model")
        assert model.score(X, rent) > 0.6
        assert_array_equal(mercer.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["none", "area", "2", "weight", ""])
def test_the_targets_name_does_not_matter(flats, name):
    X, rent = flats[0][["area", "town"]], flats[1]
    named, bare = (mercer.SVR().fit(X, y, sample_weight=2).predict(X) for y in (rent.rename(name), rent.to_numpy()))
    assert_array_equal(named, bare)


def test_a_formula_names_columns(flats):
    table, rent = flats
    model = mercer.KernelRidge(1e-3, kernel="linear[area] + same[town] + same[lift]").fit(table, rent)
    assert model.score(table, rent) > 0.99


def test_a_learned_model_is_the_command_lines(flats, tmp_path):
    table, rent = flats
    model = mercer.Regressor().fit(table, rent)
    lower, upper = model.predict_interval(table, 0.9).T
    assert model.score(table, rent) > 0.99
    assert ((lower < rent) & (rent < upper)).mean() > 0.8

    model.save(tmp_path / "saved")
    printed = pd.read_csv(io.BytesIO(command("predict", tmp_path / "saved", "-", table=table)))
    assert_allclose(printed["prediction"], model.predict(table), rtol=1e-12)

    command("train", "-", "-o", tmp_path / "trained", table=table.assign(rent=rent))
    loaded = mercer.load(tmp_path / "trained")
    assert isinstance(loaded, mercer.Regressor)
    assert_allclose(loaded.predict(table.assign(other=1).iloc[:, ::-1]), model.predict(table), rtol=1e-9)


@pytest.mark.parametrize("name", [name for name in mercer.__all__ if hasattr(getattr(mercer, name), "save")])
def test_every_estimator_is_saved_and_loaded(rows, name, tmp_path):
    X, labels, values, new = rows
    model = getattr(mercer, name)()
    model.fit(X, np.unique(labels, return_inverse=True)[1] - 1 if name.endswith(("SVC", "Classifier")) else values)
    model.save(tmp_path / "model")
    loaded = mercer.load(tmp_path / "model")
    assert type(loaded) is type(model)
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(new), getattr(model, method)(new))


@pytest.mark.parametrize(
    "model",
    [
        mercer.Classifier(),
        mercer.Regressor(),
        mercer.SVC(kernel="ntk", scale="standard", probability=True),
        mercer.GaussianProcessRegressor("matern[area]*same[town]", alpha=None, amplitude=None),
    ],
    ids=lambda model: type(model).__name__,
)
def test_onnx_runtime_predicts_the_same(flats, model, tmp_path):
    table, rent = flats
    table = table.drop(columns=["lift"] if hasattr(model, "kernel") is False else ["lift", "age"])
    classifies = hasattr(model, "predict_proba")
    model.fit(
        table[:150],
        (np.where(rent > 1100, "dear", np.where(rent > 600, "fair", "cheap")) if classifies else rent)[:150],
    )
    model.export(tmp_path / "model.onnx")
    runtime, new = onnxruntime.InferenceSession(tmp_path / "model.onnx"), table[150:]
    feed = {i.name: new[i.name].to_numpy(object if "string" in i.type else float) for i in runtime.get_inputs()}
    if classifies:
        assert_allclose(runtime.run(["probabilities"], feed)[0], model.predict_proba(new), atol=5e-3)
    else:
        assert_allclose(runtime.run(["prediction"], feed)[0].ravel(), model.predict(new), atol=1e-3 * rent.std())


def test_reports():
    report = pickle.loads(pickle.dumps(mercer.check("tanh(c + t)", dim=3, kernel_params={"c": 1})))
    assert report.verdict == "invalid"
    assert repr(report).startswith("invalid ")
    assert "c&#x27;Kc" in report._repr_html_()
    assert mercer.check("-r").verdict == "invalid"
    # On the circle, the constant part of (1 + t)^2 is 1 + 1/2.
    assert float(mercer.spectrum("(1 + t)^2", dim=2, degree=3).degrees[0].coefficient) == 1.5


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda X, y: mercer.SVC(kernel="rbf +").fit(X, y), "rbf +"),
        (lambda X, y: mercer.SVC(kernel="exp(-c*r)").fit(X, y), "kernel_params"),
        (lambda X, y: mercer.SVC(kernel="exp(r^2)").fit(X, y), "allow_indefinite=True"),
        (lambda X, y: mercer.SVC(kernel_params={"width": 2}).fit(X, y), "width"),
        (lambda X, y: mercer.SVC(scale="huge").fit(X, y), "huge"),
        (lambda X, y: mercer.SVC(kernel="laplace", gamma=2).fit(X, y), "does not use it"),
        (lambda X, y: mercer.SVC(class_weight={"b": 0}).fit(X, y), "class_weight of b"),
        (lambda X, y: mercer.SVC(C=0).fit(X, y), "C is 0"),
        (lambda X, y: mercer.SVC().fit(pd.DataFrame({"a": X[:, 0], "b": [None, "x"] * 75}), y), '"b"'),
        (lambda X, y: mercer.spectrum("rbf(gamma=1)", dim=3, radius=-1), "radius is -1"),
        (lambda X, y: mercer.load(__file__), "not a model"),
    ],
)
def test_errors_are_worded_for_python(rows, call, words):
    with pytest.raises(ValueError, match=re.escape(words)) as caught:
        call(*rows[:2])
    assert "--" not in str(caught.value)


def test_notes_are_warnings_at_the_callers_line(flats):
    table, rent = flats
    model = mercer.SVR().fit(table[["area", "town"]], rent)
    with pytest.warns(mercer.MercerWarning, match="town") as caught:
        model.predict(pd.DataFrame({"area": [50], "town": ["elsewhere"]}))
    assert caught[0].filename == __file__


def test_a_small_budget_is_a_memory_error(rows):
    mercer.set_resources(memory=1000)
    try:
        with pytest.raises(MemoryError, match="set_resources"):
            mercer.SVC().fit(*rows[:2])
    finally:
        mercer.set_resources()


def test_the_manual_runs(monkeypatch, tmp_path):
    assert doctest.testmod(mercer).failed == 0
    root = next(folder for folder in Path(__file__).parents if (folder / "examples").exists())
    page = next(root.glob("**/python.md")).read_text(encoding="utf-8")
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})


def test_a_duration_is_a_number_of_days():
    days = np.linspace(0, 3, 30)
    table = pd.DataFrame({"wait": pd.to_timedelta(days, "D")})
    model = mercer.KernelRidge(1e-9).fit(table, 2 * days)
    assert_allclose(model.predict(pd.DataFrame({"wait": [pd.Timedelta(hours=12)]})), [1], atol=1e-6)
