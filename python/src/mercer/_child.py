"""The one child process, which serves all threads at once."""

import atexit
import contextlib
import itertools
import operator
import os
import subprocess
import sys
import threading
from collections import deque
from io import RawIOBase
from pathlib import Path
from typing import cast

from . import _wire
from ._errors import ChildError, failure, warn
from ._wire import Reply, Request

if sys.platform == "linux":
    import fcntl

BINARY = Path(__file__).with_name("mercer.exe" if os.name == "nt" else "mercer")

_resources: dict[str, int | None] = {"threads": None, "memory": None}


def set_resources(*, threads: int | None = None, memory: int | None = None) -> None:
    """Limits each later call to a number of threads and a budget in bytes. Neither changes a result.

    None stands for the default: all cores or OMP_NUM_THREADS, and half of the machine's memory.
    """
    limits = {"threads": threads, "memory": memory}
    for name, limit in limits.items():
        if limit is not None and operator.index(limit) < 1:
            raise ValueError(f"{name} is {limit}, but must be positive or None")
    _resources.update(limits)


class _Child:
    """A running binary. It ends when its stdin closes, which also happens when this process is killed."""

    def __init__(self) -> None:
        # joblib tells the processes of a parallel search their share of the cores in this way.
        share = os.environ.get("OMP_NUM_THREADS", "")
        # In a group of its own, the child does not hear a Ctrl-C that is meant for other code.
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        try:
            self.process = subprocess.Popen(
                [BINARY, "worker", "--threads", share if share.isdecimal() else "0"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
                creationflags=flags,
            )
        except OSError as error:
            raise ChildError(f"mercer's binary cannot be started: {error}; install the package again") from error
        self.requests, self.replies = cast(RawIOBase, self.process.stdin), cast(RawIOBase, self.process.stdout)
        if sys.platform == "linux":
            for pipe in (self.requests, self.replies):
                with contextlib.suppress(PermissionError):  # Large pipes only make it faster.
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        self.interrupted = False
        self._numbers = itertools.count()
        self._writing = threading.Lock()
        self._changed = threading.Condition()
        self._reading = False
        self._arrived: dict[int, Reply] = {}

    def ask(self, request: Request) -> Reply:
        number = next(self._numbers)
        pieces = _wire.encode(number, request)
        try:
            with self._writing:
                _wire.write(self.requests, pieces)
            return self._await(number)
        except (OSError, EOFError):
            raise
        except BaseException:
            # A message may be half written or read. Other threads ask the next child again.
            self.interrupted = True
            self.process.kill()
            self.process.wait()
            raise

    def _await(self, number: int) -> Reply:
        """One waiting thread at a time reads, and hands over the replies that are not its own."""
        while True:
            with self._changed:
                while self._reading and number not in self._arrived and not self.interrupted:
                    self._changed.wait(0.2)  # Windows interrupts no wait without an end.
                if number in self._arrived:
                    return self._arrived.pop(number)
                if self.interrupted:
                    raise EOFError
                self._reading = True
            try:
                _wait_for(self.replies)
                answered, reply = _wire.read(self.replies)
                self._arrived[answered] = reply
            except BaseException as error:
                self.interrupted |= not isinstance(error, OSError | EOFError)
                raise
            finally:
                with self._changed:
                    self._reading = False
                    self._changed.notify_all()

    def close(self) -> None:
        self.requests.close()
        self.replies.close()

    def __del__(self) -> None:
        if hasattr(self, "replies"):
            self.close()


if sys.platform == "win32":
    import _winapi
    import msvcrt
    import time

    def _wait_for(pipe: RawIOBase) -> None:
        """Ctrl-C does not end a blocked read on Windows, so a reply is looked for until it is there."""
        handle, start = msvcrt.get_osfhandle(pipe.fileno()), time.perf_counter()
        while not _winapi.PeekNamedPipe(handle)[0]:
            time.sleep(0 if time.perf_counter() - start < 0.005 else 0.002)

else:

    def _wait_for(pipe: RawIOBase) -> None:
        pass


_starting = threading.Lock()
_current: _Child | None = None
# The keys of models that were collected, which the next request takes along.
forgotten: deque[str] = deque()


def _running() -> _Child:
    global _current
    with _starting:
        if _current is None or _current.interrupted or _current.process.poll() is not None:
            _current = _Child()
        return _current


def call(request: Request) -> Reply:
    """Returns the child's reply, after its notes have become warnings and its error an exception."""
    dead = []
    with contextlib.suppress(IndexError):
        while True:
            dead.append(forgotten.pop())
    while True:
        child = _running()
        try:
            reply = child.ask({**request, **_resources, "forget": dead or None})
            break
        except (OSError, EOFError):
            child.process.kill()
            code = child.process.wait()
            if not child.interrupted:
                how = f"was killed by signal {-code}" if code < 0 else f"ended with the exit code {code}"
                raise ChildError(
                    f"mercer's child process {how}, perhaps for lack of memory; the next call starts another"
                ) from None
    for note in reply.pop("notes", ()):
        warn(note)
    if "error" in reply:
        raise failure(*reply["error"])
    return reply


def _disown() -> None:
    """A forked process must neither use its parent's child nor keep that alive."""
    global _current, _starting
    if _current is not None:
        _current.process.returncode = 0
        _current.close()
    _current, _starting = None, threading.Lock()


@atexit.register
def _stop() -> None:
    if _current is not None:
        _current.process.kill()
        _current.process.wait()
        _current.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
