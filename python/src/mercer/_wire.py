"""The messages that pass between Python and the child. internal/command/worker/wire.go describes their form."""

import ctypes
import struct
import sys
from collections.abc import Mapping
from io import RawIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A value is None (left out), a number, bytes, an array, a text or a list of texts.
Request = Mapping[str, Any]
# A value is a flat array or a list of texts.
Reply = dict[str, Any]

_START = struct.Struct("=QI")
_FIELD = struct.Struct("=cHQ")
_DTYPES: dict[bytes, np.dtype[Any]] = {
    b"d": np.dtype(np.float64),
    b"f": np.dtype(np.float32),
    b"i": np.dtype(np.int32),
    b"B": np.dtype(np.uint8),
}
_KINDS = {dtype: kind for kind, dtype in _DTYPES.items()}
_LENGTH = struct.Struct("=I")
_SMALL = 1 << 14  # bytes, which cost less to copy than to write on their own
_LARGE = 1 << 18  # bytes, which cost more to copy than to lend


def _content(value: Any) -> tuple[bytes, bytes | memoryview]:
    if isinstance(value, np.ndarray):
        array: NDArray[Any] = np.ascontiguousarray(value, None if value.dtype in _KINDS else np.float64)
        return _KINDS[array.dtype], array.reshape(-1).view(np.uint8).data
    if isinstance(value, bytes):
        return b"B", value
    if isinstance(value, str | list):
        texts = [text.encode(errors="replace") for text in ([value] if isinstance(value, str) else value)]
        return b"s", b"".join([_LENGTH.pack(len(text)) + text for text in texts])
    return b"d", struct.pack("=d", value)


def encode(number: int, request: Request) -> list[bytearray | bytes | memoryview]:
    """Returns the pieces of a message, which share the memory of its large arrays."""
    fields = [(name.encode(), *_content(value)) for name, value in request.items() if value is not None]
    small = bytearray(_START.pack(number, len(fields)))
    pieces: list[bytearray | bytes | memoryview] = [small]
    for name, kind, content in fields:
        small += _FIELD.pack(kind, len(name), len(content)) + name
        if len(content) < _SMALL:
            small += content
        else:
            small = bytearray()
            pieces += [content, small]
    return pieces


if sys.platform == "linux":
    _vmsplice = ctypes.CDLL(None).vmsplice
    _vmsplice.argtypes = ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint
    _vmsplice.restype = ctypes.c_ssize_t

    def _lend(pipe: RawIOBase, content: memoryview) -> int:
        """Lets the pipe refer to the start of some memory, which spares a copy. Returns the bytes that it took."""
        span = (ctypes.c_size_t * 2)(np.frombuffer(content, np.uint8).ctypes.data, len(content))
        return max(0, int(_vmsplice(pipe.fileno(), span, 1, 0)))

else:

    def _lend(pipe: RawIOBase, content: memoryview) -> int:
        return 0


def write(pipe: RawIOBase, pieces: list[bytearray | bytes | memoryview]) -> None:
    """The pieces must stay as they are until the reply has come."""
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            rest = rest[(len(rest) > _LARGE and _lend(pipe, rest)) or pipe.write(rest) :]


def _read(pipe: RawIOBase, size: int) -> memoryview:
    content = memoryview(bytearray(size)) if size < _SMALL else np.empty(size, np.uint8).data
    rest = content
    while rest:
        count = pipe.readinto(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return content


def _texts(content: memoryview) -> list[str]:
    texts, at = [], 0
    while at < len(content):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack_from(content, at)[0]
        texts.append(str(content[start:at], "utf-8", "replace"))
    return texts


def read(pipe: RawIOBase) -> tuple[int, Reply]:
    number, fields = _START.unpack(_read(pipe, _START.size))
    reply: Reply = {}
    for _ in range(fields):
        kind, name_size, size = _FIELD.unpack(_read(pipe, _FIELD.size))
        name, content = str(_read(pipe, name_size), "utf-8"), _read(pipe, size)
        reply[name] = _texts(content) if kind == b"s" else np.frombuffer(content, _DTYPES[kind])
    return number, reply
