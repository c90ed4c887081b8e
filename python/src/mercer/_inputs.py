"""Turns arrays, sparse matrices and data frames into the fields of a request."""

import math
import numbers
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_array, check_random_state

Fields = dict[str, Any]
Floats = NDArray[np.float64]

# The child takes these as they are. Anything else becomes the first.
DTYPES = [np.float64, np.float32, np.uint8]


def is_plain(X: Any) -> bool:
    """Tells whether X can go to the child as it is. The child looks for NaN too, and in a large array sooner."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.size == 0 or X.dtype not in DTYPES:
        return False
    return X.size > 1 << 16 or bool(np.isfinite(X).all())


def is_plain_target(y: Any) -> bool:
    return (
        type(y) is np.ndarray and y.ndim == 1 and y.size > 0 and y.dtype.kind in "biuf" and bool(np.isfinite(y).all())
    )


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def needs_columns(X: Any) -> bool:
    """Tells whether X is a data frame with more than plain numbers."""
    return is_frame(X) and not all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes)


def matrix_fields(X: Any) -> Fields:
    if not scipy.sparse.issparse(X):
        return {"x": X, "columns": X.shape[1]}
    if X.nnz >= 2**31 or X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.nnz} entries in {X.shape[1]} columns, and each must be below 2**31")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return {
        "x": X.data.astype(np.float64, copy=False),
        "columns": X.shape[1],
        "starts": X.indptr.astype(np.int32, copy=False),
        "indices": X.indices.astype(np.int32, copy=False),
    }


def _is_number(cell: Any) -> bool:
    return isinstance(cell, numbers.Number) and not isinstance(cell, bool | complex)


def _cells(column: Any) -> Floats | list[str]:
    """A missing cell is NaN or the empty text. Truth values and dates go as text, and durations in days."""
    if np.dtype(column.dtype if isinstance(column.dtype, np.dtype) else object).kind in "fiu":
        return np.asarray(column, np.float64)
    if getattr(column.dtype, "kind", None) == "m" or str(column.dtype).startswith("Duration"):
        return np.asarray(np.asarray(column, "m8[us]") / np.timedelta64(1, "D"), np.float64)
    missing = np.asarray(column.isna() if hasattr(column, "isna") else column.is_null()).tolist()
    cells = column.to_list()
    if not _is_categorical(column) and all(gap or _is_number(cell) for cell, gap in zip(cells, missing, strict=True)):
        return np.array([np.nan if gap else cell for cell, gap in zip(cells, missing, strict=True)], np.float64)
    return ["" if gap else str(cell) for cell, gap in zip(cells, missing, strict=True)]


def _is_categorical(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "enum"))


def column_fields(frame: Any, names: list[str]) -> Fields:
    if len(frame) == 0:
        raise ValueError("X has no rows")
    if len(set(frame.columns)) < len(names):
        raise ValueError("two columns of X have the same name: rename one")
    columns = [frame[name] for name in frame.columns]
    categorical = [names[j] or str(j + 1) for j, column in enumerate(columns) if _is_categorical(column)]
    return {"categorical": categorical or None} | {f"column {j}": _cells(column) for j, column in enumerate(columns)}


def row_weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but there are {rows} rows")
    if weights.min() < 0:
        raise ValueError("sample_weight has a negative weight")
    if weights.max() == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def number(name: str, value: Any, *, least: float | None = None, most: float = math.inf) -> float:
    """Checks a parameter, which must be positive unless it has a least value."""
    if not (
        _is_number(value)
        and math.isfinite(value)
        and value <= most
        and (value > 0 if least is None else value >= least)
    ):
        bound = " above 0" if least is None else f" from {least}" if least > -math.inf else ""
        raise ValueError(
            f"{name} is {value!r}, but must be a finite number{bound}" + f" up to {most}" * (most < math.inf)
        )
    return float(value)


def choice(name: str, value: Any, *allowed: Any) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, allowed))}")


def seed(random_state: Any) -> int:
    if random_state is None:
        return 0
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, numbers.Integral) else generator.randint(2**31 - 1))
