"""The reports of check and spectrum."""

import html
import itertools
import json
import os
import re
from collections.abc import Mapping
from typing import Any, Literal

from . import _child
from ._errors import MercerError
from ._wire import Reply


class Report(dict[str, Any]):
    """The keys of a command's JSON, as items and as attributes. It prints as the command does."""

    def __init__(self, fields: Mapping[str, Any], text: str = "") -> None:
        super().__init__(fields)
        self._text = text

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"the report has no {name!r}, only {', '.join(self)}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def _blocks(self) -> list[list[list[str]]]:
        """Returns the paragraphs of the text, each as rows of cells."""
        runs = itertools.groupby(self._text.splitlines(), bool)
        return [[line.split("\t") for line in lines] for filled, lines in runs if filled]

    def __repr__(self) -> str:
        paragraphs = []
        for rows in self._blocks():
            widths = [max(map(len, column)) for column in itertools.zip_longest(*(r[:-1] for r in rows), fillvalue="")]
            lines = ("  ".join([*map(str.ljust, row[:-1], widths), row[-1]]) for row in rows)
            paragraphs.append("\n".join(lines))
        return "\n\n".join(paragraphs) or super().__repr__()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str | None:
        cell = '<td style="text-align:left;white-space:pre-wrap;font-family:monospace">{}</td>'
        tables = (
            "".join("<tr>" + "".join(cell.format(html.escape(text)) for text in row) + "</tr>" for row in rows)
            for rows in self._blocks()
        )
        return "".join(f"<table>{table}</table>" for table in tables) or None


def run(command: str, *arguments: str, stdin: bytes | None = None, **flags: Any) -> Reply:
    """Runs a command of the command line in the child. A flag that is a mapping is repeated."""
    words = [command]
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            words += [f"{flag}={key}={item}" for key, item in value.items()]
        elif value is not None and value is not False:
            words.append(flag if value is True else f"{flag}={value}")
    try:
        return _child.call({"do": "run", "arguments": [*words, "--", *arguments], "stdin": stdin})
    except MercerError as error:
        message = re.sub(r" \(see 'mercer \w+ --help'\)", "", str(error)).replace("--set", "kernel_params")
        raise MercerError(re.sub(r"(?<![\w-])--([a-z][a-z-]+)", lambda m: m[1].replace("-", "_"), message)) from None


def _report(reply: Reply) -> Report:
    return Report(json.loads(reply["json"][0], object_hook=Report), reply["text"][0])


def check(
    kernel: str,
    dim: int | None = None,
    *,
    domain: Literal["sphere", "ball", "space"] | None = None,
    radius: float | None = None,
    kernel_params: Mapping[str, float | str] | None = None,
) -> Report:
    """Proves or refutes that a kernel is valid, in one dimension or by default in all.

    The report's ``verdict`` is "valid", "invalid" or "undecided".
    """
    return _report(run("check", kernel, dim=dim, domain=domain, radius=radius, set=kernel_params))


def spectrum(
    kernel: str,
    dim: int,
    *,
    degree: int | None = None,
    digits: int | None = None,
    domain: Literal["sphere", "ball"] | None = None,
    radius: float | None = None,
    rows: int | None = None,
    alpha: float | None = None,
    modes: int | None = None,
    taylor: bool = False,
    penalty: bool = False,
    effort: float | None = None,
    plot: str | os.PathLike[str] | None = None,
    kernel_params: Mapping[str, float | str] | None = None,
) -> Report:
    """Computes a kernel's eigenvalues on the sphere or the ball, degree by degree.

    The arguments are the flags of ``mercer spectrum``, with ``alpha`` for its ``--lambda``.
    """
    flags = {"dim": dim, "degree": degree, "digits": digits, "domain": domain, "radius": radius, "rows": rows}
    more = {"lambda": alpha, "modes": modes, "taylor": taylor, "penalty": penalty, "effort": effort}
    options: dict[str, Any] = {**flags, **more, "plot": plot and os.path.abspath(plot), "set": kernel_params}
    return _report(run("spectrum", kernel, **options))
