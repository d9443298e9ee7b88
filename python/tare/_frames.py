"""Tables of any library to Arrow, and back."""

import importlib
import importlib.util
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from . import _arrays
from ._errors import InvalidInput, InvalidType

# A table of pandas, Polars or pyarrow.
Frame: TypeAlias = Any

_LIBRARIES = ("pandas", "polars", "pyarrow")
# In a field's metadata: its cells were objects of several types, and are now their text.
MIXED = b"mixed"


def library_of(data: object) -> str:
    """Empty for what is not a table of one of them."""
    tops = (base.__module__.partition(".")[0] for base in type(data).__mro__)
    return next((top for top in tops if top in _LIBRARIES), "")


def is_pandas(data: object) -> bool:
    return library_of(data) == "pandas" and hasattr(data, "columns")


def to_frame(table: Any, library: str) -> Frame:
    library = library or ("pandas" if importlib.util.find_spec("pandas") else "pyarrow")
    if library == "polars":
        return importlib.import_module("polars").from_arrow(table)
    return table.to_pandas() if library == "pandas" else table


def rows_frame(rows: Sequence[Mapping[str, Any]], library: str) -> Frame:
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: _column([row.get(name) for row in rows], name) for name in names}
    return to_frame(pa.table({name: cells for name, (cells, _) in columns.items()}), library)


@dataclass
class _Stream:
    capsule: object

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.capsule


def from_capsule(capsule: object) -> Any:
    return pa.table(_Stream(capsule))


def require_same_order(data: object, other: object, name: str) -> None:
    """Rows go by position. If pandas' labels say otherwise, either may be what was meant."""
    if library_of(data) != "pandas" or library_of(other) != "pandas":
        return
    first, second = getattr(data, "index", None), getattr(other, "index", None)
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return
    if first.nlevels == second.nlevels and second.isin(first).all():
        raise InvalidInput(
            f"{name} has the index of its rows in another order; give `.reindex(rows.index)` to "
            "go by the labels, or `.to_numpy()` to go by position"
        )


def _cells(data: Any, name: str) -> Any:
    """What pyarrow converts, if it is not a column of Arrow's already."""
    if library_of(data) == "pandas":
        kind = type(data.dtype).__name__
        if kind == "PeriodDtype":  # Arrow would have its ordinal.
            return data.array.to_timestamp()
        if not isinstance(data.dtype, np.dtype):
            return data.array
        data = data.to_numpy()
    if not _arrays.is_array(data):
        return data
    array = _arrays.on_host(data, name)
    if array.ndim != 1:
        raise InvalidInput(f"{name} must have one dimension; its shape is {array.shape}")
    coarse = array.dtype.kind in "mM" and not np.datetime_data(array.dtype)[0].endswith("s")
    if coarse and array.dtype != "M8[D]":
        return array.astype(f"{array.dtype.kind}8[s]")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def is_missing(cell: object) -> bool:
    pandas = sys.modules.get("pandas")
    if cell is None or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT)):
        return True
    return isinstance(cell, float | np.floating) and bool(np.isnan(cell))


def _text(cell: object) -> str | None:
    return None if is_missing(cell) else str(cell).encode(errors="backslashreplace").decode()


def _column(data: Any, name: str) -> tuple[Any, bool]:
    """The Arrow array, and whether it is `MIXED`."""
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return data, False
    if library_of(data) == "polars" and str(data.dtype) in ("Object", "Int128", "UInt128"):
        data = data.to_list()  # Arrow lacks these, and would get the objects' addresses.
    if library_of(data) != "pandas" and hasattr(data, "__arrow_c_stream__"):
        return pa.chunked_array(data), False
    cells = _cells(data, name)
    if isinstance(cells, str | bytes | Mapping | set) or not hasattr(cells, "__len__"):
        raise InvalidType(f"{name} must be an array or a list, and not {type(data).__name__}")
    failures = (pa.ArrowException, OverflowError, TypeError, ValueError)
    try:
        # The readers take NaN as missing, so floats need no pass to find it.
        floats = isinstance(cells, np.ndarray) and cells.dtype.kind == "f"
        return pa.array(cells, from_pandas=not floats), False
    except failures:
        cells = list(cells)
    huge = all(type(cell) is int for cell in cells) and max(cells, default=0) >= 2**63
    try:
        return pa.array(cells, pa.uint64() if huge else None, from_pandas=True), False
    except failures:
        pass
    # As a CSV file would have them. The readers then say which cell is wrong, if it is used.
    return pa.array(map(_text, cells), pa.large_string()), True


def of_columns(columns: Sequence[tuple[Any, Any]], name: str) -> Any:
    fields: list[Any] = []
    arrays: list[Any] = []
    for label, data in columns:
        what = f"the column '{label}' of {name}"
        require_same_order(columns[0][1], data, what)
        array, mixed = _column(data, what)
        if arrays and len(array) != len(arrays[0]):
            raise InvalidInput(
                f"{what} has {len(array)} rows, and '{columns[0][0]}' has {len(arrays[0])}"
            )
        fields.append(pa.field(str(label), array.type, metadata={MIXED: b""} if mixed else None))
        arrays.append(array)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _pandas_columns(frame: Any, index: bool) -> list[tuple[Any, Any]]:
    """Levels of the index that have a name come first."""
    levels = [
        (label, frame.index.get_level_values(at))
        for at, label in enumerate(frame.index.names)
        if index and label is not None and label not in frame.columns
    ]
    return levels + list(frame.items())


def to_table(data: Any, name: str, index: bool = True, only: Collection[str] | None = None) -> Any:
    """An Arrow table that shares the columns. Of pandas' it converts `only` those, if given."""
    if is_pandas(data):
        columns = _pandas_columns(data, index)
        return of_columns([one for one in columns if only is None or str(one[0]) in only], name)
    if library_of(data) and hasattr(data, "dtype"):  # A Series.
        return of_columns([(data.name or 0, data)], name)
    if library_of(data) == "polars" and hasattr(data, "get_columns"):
        return of_columns([(column.name, column) for column in data.get_columns()], name)
    if isinstance(data, Mapping):
        return of_columns(list(data.items()), name)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        try:
            return pa.table(data)
        except (pa.ArrowException, TypeError) as error:
            raise InvalidInput(f"{name} is not a table that Arrow can read: {error}") from None
    if _arrays.is_array(data):
        array = _arrays.on_host(data, name)
        if array.dtype.names is not None:
            return of_columns([(label, array[label]) for label in array.dtype.names], name)
        if array.ndim in (1, 2):
            return of_columns(list(enumerate(array.T if array.ndim == 2 else [array])), name)
        raise InvalidInput(f"{name} must have rows and columns; its shape is {array.shape}")
    raise InvalidType(
        f"{name} must be a path, a data frame, a dict of columns or an array, and not "
        + type(data).__name__
    )


def column_of(table: Any, label: object, name: str) -> Any:
    places = table.schema.get_all_field_indices(str(label))
    if len(places) != 1:
        raise InvalidInput(
            f"{name} has {'more than one' if places else 'no'} column '{label}'; its columns are "
            + ", ".join(table.column_names)
        )
    return table.column(places[0])


def cells_at(data: Any, label: str, rows: Sequence[int]) -> list[Any] | None:
    """Some cells of a column, as Python objects. None if no column has just this name."""
    if is_pandas(data):
        cells = {str(name): cells for name, cells in _pandas_columns(data, True)}.get(label)
        return None if cells is None else list(cells.take(rows))
    table = to_table(data, "the data")
    return [table[label][row].as_py() for row in rows] if label in table.column_names else None


def to_matrix(table: Any, labels: Sequence[str], name: str) -> _arrays.Floats:
    """These columns, which must be numbers with none missing."""
    made = np.empty((table.num_rows, len(labels)), np.float32)
    for at, label in enumerate(labels):
        what = f"the column '{label}' of {name}"
        column = column_of(table, label, name)
        types = pa.types
        tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
        if not any(test(column.type) for test in tests):
            raise InvalidInput(f"{what} must be numbers, and not {column.type}")
        numbers = _arrays.vector(column.cast(pa.float64(), safe=False), np.float32, what)
        if not (finite := np.isfinite(numbers)).all():
            raise InvalidInput(f"{what} is missing or not finite in row {finite.argmin() + 1}")
        made[:, at] = numbers
    return made
