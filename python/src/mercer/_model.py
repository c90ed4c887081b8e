"""A fitted model: the bytes of its file, of which the child keeps a loaded copy."""

import os
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _child
from ._wire import Reply, Request


def new_key() -> str:
    return os.urandom(12).hex()


class Model:
    def __init__(self, file: bytes | NDArray[np.uint8], key: str | None = None) -> None:
        self.file, self._key = file, key or new_key()
        weakref.finalize(self, _child.forgotten.append, self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (bytes(self.file),)

    def ask(self, request: Request) -> Reply:
        """The file is sent only to a child that does not have it yet."""
        request = {**request, "key": self._key}
        reply = _child.call(request)
        if "unknown" in reply:
            reply = _child.call({**request, "model": self.file})
        return reply


def train(request: Request) -> tuple[Model, Reply]:
    key = new_key()
    try:
        reply = _child.call({**request, "do": "train", "key": key})
    except Exception:  # which may be a warning that was made an error
        _child.forgotten.append(key)
        raise
    return Model(reply.pop("model"), key), reply
