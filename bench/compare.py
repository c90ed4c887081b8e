"""Times mercer beside the fastest peer of each job, on the same cores.

Each measurement is saved as it ends. The run closes with the jobs that are not twice as fast as their peer.
"""

import argparse
import hashlib
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import report
import sources
from jobs import JOBS
from measure import Trial

SAVED = sources.CACHE / "times.json"


def build():
    """Returns a mark that changes with mercer's binary and its Python package."""
    files = sorted(path for path in (sources.CACHE / "site/mercer").iterdir() if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def measure(job, rows, peer, options):
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(job, *sources.split(job.source, rows, Path(folder), job.as_text))
        # A job keeps its only route, whichever were asked for.
        routes = [route for route in job.routes if route in options.routes] or job.routes
        times = {route: getattr(trial, route)() for route in routes}
        patience = options.patience * (2 if job.headline else 1)
        times["peer"] = peer or trial.fastest_peer(times[routes[0]], patience)
    return times


def main():
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="JOB", help="run only the jobs whose names start so")
    parser.add_argument("--rows", type=int, nargs=2, default=(0, math.inf), metavar=("LEAST", "MOST"), help="run only these sizes")
    parser.add_argument("--routes", type=lambda text: text.split(","), default=list(report.ROUTES), help="some of go,python,command")
    parser.add_argument("--patience", type=float, default=10, help="stop a peer at this multiple of mercer's time (default 10)")
    parser.add_argument("--resume", action="store_true", help="skip what has been measured on this build of mercer")
    parser.add_argument("--keep-peers", action="store_true", help="reuse the peers' saved times")
    parser.add_argument("--publish", action="store_true", help="measure nothing, and put the saved times into docs/performance.md")
    options = parser.parse_args()

    saved, mark, failed = json.loads(SAVED.read_text()) if SAVED.exists() else {}, build(), []
    wanted = {
        f"{job.name} @ {rows}": (job, rows)
        for job in JOBS for rows in job.sizes
        if options.publish or job.name.startswith(tuple(options.names or [""])) and options.rows[0] <= rows <= options.rows[1]
    }
    if not wanted:
        parser.error("no job has such a name and size: bench/jobs.py lists them")
    for key, (job, rows) in {} if options.publish else wanted.items():
        old, start = saved.get(key, {}), time.perf_counter()
        if options.resume and old.get("build") == mark and all(route in old for route in job.routes):
            continue
        try:
            saved[key] = measure(job, rows, options.keep_peers and old.get("peer"), options) | {"build": mark}
        except RuntimeError as error:
            failed.append(key)
            saved.pop(key, None)
            print(f"{key}: {error}", file=sys.stderr)
        else:
            print(report.Result(job, rows, saved[key]), f"[{time.perf_counter() - start:.0f} s]")
        SAVED.with_suffix(".new").write_text(json.dumps(saved, indent=1))
        SAVED.with_suffix(".new").replace(SAVED)

    results = [report.Result(job, rows, saved[key]) for key, (job, rows) in wanted.items() if key in saved]
    if options.publish:
        if missing := [key for key, (job, _) in wanted.items() if not all(route in saved.get(key, ()) for route in job.routes)]:
            sys.exit(f"These have not been measured by every route, which --resume would do: {'; '.join(missing)}")
        if stale := sum(saved[key]["build"] != mark for key in wanted):
            print(f"note: {stale} of {len(wanted)} measurements are of another build of mercer", file=sys.stderr)
        report.publish(results, Path("docs/performance.md"))
    print(f"\nUnder {report.WANTED}x where the peer takes over {1000 * report.NOTICEABLE:.0f} ms:\n\n{report.shortfalls(results)}")
    if failed:
        sys.exit(f"These failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
