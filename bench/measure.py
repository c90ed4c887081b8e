"""Measures one job at one size: mercer by each of its three routes, and the fastest peer."""

import json
import multiprocessing
import os
import pickle
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from jobs import Job
from peers import Peer
from sources import CACHE, Part

import mercer

T = TypeVar("T")
# The seconds of the steps "fit", "predict", "load" and "row", and the "score". A peer also has a "name",
# and lists under "stopped" the step whose seconds are only a lower bound.
Times = dict[str, Any]

QUICK = 0.25  # seconds, under which a run is repeated
SLOW = 4  # seconds of a limit, beyond which a job's peers first race on a part of the rows
LONG = 30  # seconds, after which a peer is given less patience


def best_of(call: Callable[[], T]) -> tuple[float, T]:
    """Returns the least time of up to three calls, and the last one's result."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3 * QUICK:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def run(program: str, *arguments: str) -> str:
    done = subprocess.run([CACHE / "bin" / program, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{program} {shlex.join(arguments)}\n{done.stderr}")
    return done.stdout


@dataclass
class Trial:
    job: Job
    train: Part
    test: Part

    def go(self) -> Times:
        job, (file, *target) = self.job, self.train.arguments
        files = {"train": file, "targets": target[-1] if target else "", "test": self.test.arguments[0]}
        wanted = {"predict": {job.predict: True} if job.predict else {}, "oneRow": job.one_row}
        return dict(json.loads(run("call", json.dumps(job.settings | files | wanted))))

    def python(self) -> Times:
        return self.in_process(Peer("mercer", lambda _: self.job.estimator, None), {}, mercer_starts=True)

    def command(self) -> Times:
        out = str(Path(self.train.arguments[0]).with_name("out"))
        arguments: list[str] = []
        for word in shlex.split(self.job.command):
            arguments += self.train.arguments if word == "DATA" else [word.replace("OUT", out)]
        times: Times = {"fit": best_of(lambda: run("mercer", *arguments))[0]}
        if self.job.score:
            flags = ["-o", out + ".csv", *([f"--{self.job.predict}"] if self.job.predict else [])]
            times["predict"] = best_of(lambda: run("mercer", "predict", out, self.test.arguments[0], *flags))[0]
            times["score"] = self.job.score(np.loadtxt(out + ".csv", delimiter=",", skiprows=1, usecols=0), self.test.y)
        return times

    def steps(self, peer: Peer) -> Iterator[Times]:
        """Yields once when the data is ready, and then after the fit, the prediction and all the rest."""
        x, new = (part.x.astype(peer.dtype or part.x.dtype, copy=False) for part in (self.train, self.test))
        yield {}
        seconds, model = best_of(lambda: peer.make(self.train).fit(x, self.train.y))
        yield {"fit": seconds}
        if self.job.score:
            seconds, guess = best_of(lambda: self.job.apply(model, new))
            yield {"predict": seconds, "score": float(self.job.score(guess, self.test.y))}
        if self.job.one_row:
            saved = pickle.dumps(model)
            load = best_of(lambda: self.job.apply(pickle.loads(saved), new[:1]))[0]
            yield {"load": load, "row": best_of(lambda: [self.job.apply(model, row[None]) for row in x[:50]])[0] / 50}

    def in_process(self, peer: Peer, limits: dict[str, float], *, mercer_starts: bool = False) -> Times:
        """Measures an estimator in a process of its own, which is stopped if a step takes longer than its limit."""
        receiver, sender = multiprocessing.Pipe(duplex=False)

        def work() -> None:
            os.setpgrp()  # so that stopping this process also stops a program that it has started
            if mercer_starts:  # Starting its child belongs with importing it, which is timed for nobody.
                mercer.SVC().fit([[0], [1]], [0, 1])
            for step in self.steps(peer):
                sender.send(step)
            sender.send(None)

        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        sender.close()
        times: Times = {"name": peer.name}
        try:
            for step in ("data", "fit", "predict", "rest", "end"):
                if step in limits and not receiver.poll(limits[step] + 3 * QUICK):
                    return times | {step: limits[step], "stopped": step}
                if (more := receiver.recv()) is None:
                    break
                times |= more
        except EOFError:
            raise RuntimeError(f"{peer.name} failed") from None
        finally:
            os.killpg(child.pid or 0, signal.SIGKILL)
            child.join()
        return times

    def race(self, peers: list[Peer], limits: dict[str, float]) -> list[tuple[Peer, Times]]:
        """Stops each peer once it has taken longer to fit than an earlier one."""
        runs: list[tuple[Peer, Times]] = []
        for peer in peers:
            fastest = min([limits["fit"], *(times["fit"] for _, times in runs)])
            runs.append((peer, self.in_process(peer, limits | {"fit": fastest})))
        return runs

    def finalists(self, limits: dict[str, float]) -> list[Peer]:
        """Returns the fastest peer to fit a fifth of the rows, and the fastest to predict if it is clearly faster."""
        parts = (replace(p, x=p.x[: len(p.y) // 5], y=p.y[: len(p.y) // 5]) for p in (self.train, self.test))
        heat = dict(Trial(self.job, *parts).race(self.job.peers, limits))
        fitter = min(heat, key=lambda peer: heat[peer]["fit"])
        predicts = {peer: times.get("predict", np.inf) for peer, times in heat.items()}
        predictor = min(heat, key=lambda peer: predicts[peer])
        return [predictor, fitter] if predicts[predictor] < 0.8 * predicts[fitter] else [fitter]

    def fastest_peer(self, ours: Times, patience: float) -> Times:
        """Returns the least of the peers' times at each step, with the name and score of the fastest to fit."""
        limits = {}
        for step in {"fit", "predict"} & ours.keys():
            seconds = ours["fit"] + ours["predict"] if self.job.as_one else ours[step]
            limits[step] = max(1, min(patience * seconds, max(LONG, patience / 2.5 * seconds)))
        peers = self.job.peers
        if len(peers) > 1 and limits["fit"] > SLOW:
            peers = self.finalists(limits)
        runs = sorted((times for _, times in self.race(peers, limits)), key=lambda t: (t["fit"], "stopped" in t))
        best = dict(runs[0])
        for other in runs[1:]:
            for step in {"predict", "load", "row"} & other.keys():
                if other.get("stopped") != step and other[step] < best.get(step, np.inf):
                    best[step] = other[step]
                    if best.get("stopped") == step:
                        del best["stopped"]
        return best
