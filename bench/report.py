"""Turns the measurements into the chart and the tables of docs/performance.md."""

import importlib.metadata
import math
import os
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jobs import SMALL, Job

ROUTES = {"go": "Go", "python": "Python", "command": "Command"}
STEPS = {"fit": "Fit", "predict": "Prediction"}
WANTED = 2  # the least ratio that is asked of a job
NOTICEABLE = 0.05  # seconds of a peer, under which nothing is asked


def figure(value: float) -> str:
    """Rounds to two digits, but keeps those before the point."""
    return f"{value:.{max(0, 1 - math.floor(math.log10(float(f'{value:.2g}'))))}f}"


@dataclass
class Result:
    job: Job
    rows: int
    times: dict[str, Any]  # for each route, and for the peer

    def seconds(self, who: str, step: str) -> float | None:
        times = self.times.get(who, {})
        if self.job.as_one:
            return times["fit"] + times.get("predict", 0) if times and step == "fit" else None
        return times.get(step)  # type: ignore[no-any-return]

    def is_bound(self, step: str) -> bool:
        """Tells whether the peer was stopped, so that its time is a lower bound."""
        return self.times["peer"].get("stopped") in (STEPS if self.job.as_one else [step])

    def is_noticeable(self, step: str) -> bool:
        return (self.seconds("peer", step) or 0) > NOTICEABLE

    def ratio(self, route: str, step: str) -> float | None:
        ours, theirs = self.seconds(route, step), self.seconds("peer", step)
        return theirs / ours if ours and theirs else None

    def falls_short(self, step: str) -> bool:
        """The command counts only where it is the one route, as the peer reads and writes no files elsewhere."""
        ratios = [self.ratio(route, step) for route in ["go", "python", self.job.routes[0]]]
        return self.is_noticeable(step) and any(ratio and ratio < WANTED for ratio in ratios)

    def cell(self, value: float | None, step: str | None = None) -> str:
        return "" if value is None else "> " * bool(step and self.is_bound(step)) + figure(value)

    def cells(self, step: str) -> list[str]:
        """Returns the peer's seconds, and the ratio by each route."""
        values = [self.seconds("peer", step), *(self.ratio(route, step) for route in ROUTES)]
        return [self.cell(value, step) for value in values]

    def scores(self) -> str:
        ours = self.times.get("command", self.times.get("python", {}))
        return ", ".join(f"{times['score']:.3f}" for times in (ours, self.times["peer"]) if "score" in times)

    def __str__(self) -> str:
        steps = []
        for step in STEPS:
            seconds = {name: self.seconds(route, step) for route, name in (ROUTES | {"peer": "peer"}).items()}
            listed = ", ".join(f"{name} {figure(value)}" for name, value in seconds.items() if value)
            steps += [f"{step} {listed} s ({' '.join(filter(None, self.cells(step)[1:]))})"] if listed else []
        return f"{self.job.name}, {self.rows:,} rows, {self.times['peer']['name']}: {'; '.join(steps)}; {self.scores()}"


def table(header: str, rows: Iterable[list[str]]) -> str:
    """A column whose name ends in a colon is aligned right."""
    names = header.split(" | ")
    lines = ["| " + " | ".join(row) + " |" for row in [[name.rstrip(":") for name in names], *rows]]
    return "\n".join([lines[0], "|" + "".join("--:|" if name.endswith(":") else "---|" for name in names), *lines[1:]])


def shortfalls(results: list[Result]) -> str:
    """Lists the steps that fall short, the worst first."""
    short = [(r, step) for r in results for step in STEPS if r.falls_short(step)]
    short.sort(key=lambda pair: min(pair[0].ratio(route, pair[1]) or math.inf for route in ("go", "python")))
    rows = [[r.job.name, f"{r.rows:,}", step, *r.cells(step)] for r, step in short]
    return table("Job | Rows: | Step | Peer, s: | Go: | Python: | Command:", rows) if rows else "None."


def short_table(results: list[Result]) -> str:
    rows = []
    for r in results:
        if r.job.headline and r.rows == r.job.sizes[-1]:
            peer, *ratios = r.cells("fit")
            ours = r.cell(r.seconds("go", "fit"))
            rows.append([r.job.headline, f"{r.rows:,}", ours, f"{peer} {r.times['peer']['name']}", *ratios])
    for step, name in (("fit", "fits"), ("predict", "predictions")):
        counted = [r for r in results if r.is_noticeable(step)]
        by_route = [[ratio for r in counted if (ratio := r.ratio(route, step))] for route in ROUTES]
        means = [figure(statistics.geometric_mean(ratios)) for ratios in by_route]
        rows.append([f"Geometric mean of the {len(counted)} {name} that take a peer over 50 ms", "", "", "", *means])
    return table("Fit | Rows: | Go call, s: | Fastest peer, s | Go: | Python: | Command:", rows)


def full_table(results: list[Result]) -> str:
    rows = []
    for r in results:
        if r.rows > SMALL or r.is_noticeable("fit"):
            ours = r.cell(r.seconds(r.job.routes[0], "fit"))
            fit, predict = r.cells("fit"), r.cells("predict")
            rows.append([r.job.name, f"{r.rows:,}", ours, r.times["peer"]["name"], *fit, *predict, r.scores()])
    routes = "Go: | Python: | Command:"
    header = f"Job | Rows: | Fit, s: | Peer | Its fit, s: | {routes} | Its prediction, s: | {routes} | Scores"
    small = [r for r in results if r.rows == SMALL]
    medians = [statistics.median(s for r in small if (s := r.seconds(who, "fit"))) for who in (*ROUTES, "peer")]
    go, python, command, peer = (figure(1000 * seconds) for seconds in medians)
    return (
        f"{table(header, rows)}\n\nAt {SMALL} rows, the median fit takes {go} ms in Go, {python} ms through Python, "
        f"{command} ms as a command and {peer} ms for the peer."
    )


def row_table(results: list[Result]) -> str:
    rows = []
    for r in results:
        if r.job.one_row and r.rows > SMALL:
            steps = [
                (who, step, unit) for step, unit in (("row", 1e6), ("load", 1e3)) for who in ("go", "python", "peer")
            ]
            values = [r.times.get(who, {}).get(step, 0) * unit for who, step, unit in steps]
            rows.append([r.job.name, f"{r.rows:,}", *(r.cell(value or None) for value in values)])
    return table("Job | Rows: | One row in Go, µs: | Python: | Peer: | Loading in Go, ms: | Python: | Peer:", rows)


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", about)
    vectors = "AVX-512" if "avx512f" in about else "AVX2" if "avx2" in about else "NEON"
    peers = {name: importlib.metadata.version(name) for name in ("scikit-learn", "numpy", "scipy", "catboost")}
    return (
        f"Both sides had the same {len(os.sched_getaffinity(0))} cores ({name[1] + ', ' if name else ''}{vectors}). "
        f"The peers were {', '.join(f'{name} {version}' for name, version in peers.items())}."
    )


def chart(results: list[Result], path: Path) -> None:
    """Draws each job at its largest size, with a triangle where the peer was stopped."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    shown = [r for r in results if r.rows == r.job.sizes[-1]]
    shown.sort(key=lambda r: r.ratio(r.job.routes[0], "fit") or 0)
    colours = {"go": "#0072b2", "python": "#e69f00", "command": "#999999"}
    picture = Figure((9, 1.2 + 0.175 * len(shown)), layout="constrained")
    panels = picture.subplots(1, len(STEPS), sharey=True)
    for panel, (step, title) in zip(panels, STEPS.items(), strict=True):
        ratios = [0.7, 20.0]
        for line, r in enumerate(shown):
            matters = r.is_noticeable(step) or (r.seconds(r.job.routes[0], step) or 0) > NOTICEABLE
            for route, size in (("command", 7.5), ("python", 6), ("go", 4)):
                if matters and (ratio := r.ratio(route, step)):
                    panel.plot(ratio, line, ">" if r.is_bound(step) else "o", color=colours[route], markersize=size)
                    ratios.append(ratio)
        low, high = min(ratios) / 1.3, max(ratios) * 1.3
        digits = (1, 2, 5) if high < 500 * low else (1,)
        ticks = [tick for power in range(-4, 4) for digit in digits if low < (tick := digit * 10.0**power) < high]
        panel.set(xscale="log", xlim=(low, high), ylim=(-1, len(shown)), title=title)
        panel.set_xlabel("the peer's time over mercer's")
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.minorticks_off()
        panel.tick_params(labelsize=8.5, labeltop=True, length=0)
        panel.grid(color="#e8e8e8")
        panel.axvline(1, color="black", linewidth=1)
    panels[0].set_yticks(range(len(shown)), [f"{r.job.name} ({r.rows:,} rows)" for r in shown])
    keys = [Line2D([], [], marker="o", linestyle="", color=colours[route], label=ROUTES[route]) for route in ROUTES]
    keys.append(Line2D([], [], marker=">", linestyle="", color="black", label="at least: the peer was stopped"))
    picture.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    with rc_context({"svg.hashsalt": "mercer"}):
        picture.savefig(path, metadata={"Date": None, "Creator": None})


def publish(results: list[Result], page: Path) -> None:
    """Replaces what stands between each pair of the page's marks, and draws the chart beside it."""
    text = page.read_text()
    parts = {"short": short_table, "full": full_table, "rows": row_table, "shortfalls": shortfalls}
    for name, content in ({name: write(results) for name, write in parts.items()} | {"machine": machine()}).items():
        start, end = f"<!-- bench/run: {name} -->\n", "\n<!-- end -->"
        before, rest = text.split(start)
        text = f"{before}{start}\n{content}\n{rest[rest.index(end) :]}"
    chart(results, page.with_suffix(".svg"))
    page.write_text(text)
