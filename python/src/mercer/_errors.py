"""The exceptions and warnings that the child's replies become."""

import os
import sys
import warnings


class MercerError(ValueError):
    """The data, the kernel or a parameter cannot be used. The message says where and why."""


class ChildError(RuntimeError):
    """The child process died or could not start. The next call starts another, and fitted models stay usable."""


class MercerWarning(UserWarning):
    """Mercer guessed, approximated or repaired something."""


_ADVICE = {
    "memory": "mercer.set_resources(memory=...) raises the budget",
    "indefinite": "allow_indefinite=True trains anyway",
    "missing": "fill it in, or use Classifier or Regressor, which take missing cells",
    "parameter": "kernel_params={...} gives a parameter its value",
    "convergence": "scale the columns, or regularise more",
}


def failure(kind: str, message: str) -> Exception:
    if kind in _ADVICE:
        message += "; " + _ADVICE[kind]
    return MemoryError(message) if kind == "memory" else MercerError(message)


def warn(note: str) -> None:
    """Warns at the first line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(note, MercerWarning, stacklevel=level)
