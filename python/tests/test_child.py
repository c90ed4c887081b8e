"""The life of the child process."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mercer
from mercer import _child

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def long_fit():
    rng = np.random.default_rng(0)
    mercer.SVC(C=1e6, tol=1e-9).fit(rng.normal(size=(100_000, 3)), rng.integers(2, size=100_000))


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    state = Path(f"/proc/{pid}/stat")
    return not (state.exists() and ") Z " in state.read_text())


@pytest.fixture
def fitted(rows):
    X, labels, _, new = rows
    model = mercer.SVC().fit(X, labels)
    want = model.decision_function(new)
    return lambda: assert_array_equal(model.decision_function(new), want)


def test_threads_share_one_child(rows):
    X, _, values, new = rows

    def work(cost):
        model = mercer.SVR(C=cost).fit(X, values)
        return [model.predict(row[None])[0] for row in new]

    want, child = [work(cost) for cost in range(1, 9)], _child._current
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(1, 9))) == want
    assert _child._current is child


def test_a_collected_model_is_forgotten(rows):
    model = mercer.SVC().fit(*rows[:2])
    request = {"do": "describe", "key": model._models[0]._key}
    assert "unknown" not in _child.call(request)
    del model
    assert "unknown" in _child.call(request)


def test_a_dead_child_is_reported_and_replaced(fitted):
    with ThreadPoolExecutor(1) as thread:
        fit = thread.submit(long_fit)
        time.sleep(0.5)
        fitted()  # The long fit does not hold this up.
        _child._current.process.kill()
        with pytest.raises(mercer.ChildError, match="next call"):
            fit.result()
    fitted()


@posix
def test_ctrl_c_stops_a_fit(fitted):
    child = _child._current
    threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        long_fit()
    assert not is_running(child.process.pid)
    fitted()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_gets_its_own_child(fitted):
    child = _child._current
    pid = os.fork()
    if pid == 0:
        code = 1
        try:
            fitted()
            code = int(_child._current is child)
        finally:
            os._exit(code)
    fitted()
    assert os.waitpid(pid, 0)[1] == 0
    assert _child._current is child


@posix
def test_no_child_outlives_a_killed_parent_although_its_fork_does():
    program = """
import os, sys, mercer, test_child
mercer.check("t")
if os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print(mercer._child._current.process.pid, flush=True)
test_child.long_fit()
"""
    path = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": path}, **pipes) as parent:
        pid = int(parent.stdout.readline())
        time.sleep(0.5)
        parent.kill()
        deadline = time.monotonic() + 30
        while is_running(pid) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not is_running(pid)


def test_a_large_array_reaches_the_child_whole_and_is_checked_there():
    x = np.random.default_rng(0).normal(size=(700, 500)) + 3
    y = (x[:, -1] > 3).astype(int)
    model = mercer.SVC().fit(x, y)
    assert_array_equal(model.support_vectors_, x[model.support_])
    given = mercer.SVC(gamma=1 / (500 * x.var())).fit(x, y)
    np.testing.assert_allclose(model.decision_function(x), given.decision_function(x), atol=1e-2)
    x[699, 499] = np.nan
    for call in (lambda: model.predict(x), lambda: mercer.SVC().fit(x, y)):
        with pytest.raises(ValueError, match=r"\[699\]\[499\] is NaN"):
            call()
