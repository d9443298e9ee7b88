"""Files and frames as the library's `DataFile`, and anything as its rating log."""

import operator
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _arrays, _core, _frames
from ._call import Call
from ._errors import InvalidInput, InvalidType
from ._frames import Frame
from ._ids import INDICES, IdType, Origin

Path: TypeAlias = str | os.PathLike[str]

_ROLES = ("user", "item", "rating", "time")
# More rows than any rule that finds a log's columns looks at.
_HEAD = 1000


@dataclass(frozen=True, eq=False)
class Indices:
    """A log whose users and items are numbered already, from 0 to below `shape`.

    Arrays of int32 indices, float32 values and int64 Unix seconds are read where they lie, on the
    host or on a GPU. Others are converted on the host.
    """

    users: Any
    items: Any
    values: Any = None
    times: Any = None
    shape: tuple[int, int] | None = None


class Log:
    """A rating log that is read already, for any call that takes one. See `read_log`."""

    def __init__(self, held: Any, origin: Origin) -> None:
        self._held = held
        self._origin = origin

    def __len__(self) -> int:
        return len(self._held)

    def __repr__(self) -> str:
        users, items = len(self._held.user_ids), len(self._held.item_ids)
        return f"<tare.Log of {len(self)} rows, {users} users and {items} items>"

    def __reduce__(self) -> tuple[Any, ...]:
        sides = self.user_ids, self.item_ids
        numbered = (ids.dtype.kind in "iu" and (ids == np.arange(len(ids))).all() for ids in sides)
        # A table would lose the numbering of a matrix, and its empty rows and columns.
        if all(numbered) and (own := self._held.columns())["nanoseconds"].size == 0:
            columns = tuple(own[role] for role in _ROLES)
            return _log_of_indices, (columns, tuple(map(len, sides)), self._origin)
        return _log_of_table, (self._arrow(), self._origin)

    @property
    def user_ids(self) -> NDArray[Any]:
        return self._origin.users.numpy(self._held.user_ids)

    @property
    def item_ids(self) -> NDArray[Any]:
        return self._origin.items.numpy(self._held.item_ids)

    def table(self) -> Frame:
        """The columns user, item, rating and time, less those that the log lacks."""
        return _frames.to_frame(self._arrow(), self._origin.library)

    def _arrow(self) -> Any:
        own = self._held.columns()
        columns = {
            "user": self._origin.users.array(self._held.user_ids).take(own["user"]),
            "item": self._origin.items.array(self._held.item_ids).take(own["item"]),
        }
        if own["rating"].size > 0:
            columns["rating"] = own["rating"]
        if own["nanoseconds"].size > 0:
            times = own["time"] * 10**9 + own["nanoseconds"]
            columns["time"] = pa.array(times, pa.timestamp("ns", "UTC"))
        elif own["time"].size > 0:
            columns["time"] = pa.array(own["time"], pa.timestamp("s", "UTC"))
        return pa.table(columns)


def _log_of_table(table: Any, origin: Origin) -> Log:
    return Log(open_table(table, "the log", {}).log(), origin)


def _log_of_indices(columns: tuple[Any, ...], shape: tuple[int, int], origin: Origin) -> Log:
    return Log(_core.indexed_log(columns, *shape), origin)


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def checked_path(path: Any, name: str = "the path") -> bytes:
    """The system would end a path at a null byte."""
    if not is_path(path):
        raise InvalidType(f"{name} must be a str or a Path, and not {type(path).__name__}")
    if b"\0" in (encoded := os.fsencode(path)):
        raise InvalidInput(f"{name} holds a null byte")
    return encoded


def open_table(table: Any, name: str, reading: Mapping[str, Any]) -> Any:
    return _core.open_stream(table.__arrow_c_stream__(), name, dict(reading))


def open_data(data: Any, name: str, reading: Mapping[str, Any]) -> Any:
    if is_path(data):
        return _core.open_file(checked_path(data), dict(reading), False)
    return open_table(_frames.to_table(data, name), name, reading)


def is_only_a_log(data: object) -> bool:
    return isinstance(data, Log | Indices | tuple) or _arrays.is_sparse(data)


def _of_indices(call: Call, given: Indices, name: str) -> Log:
    parts = (given.users, given.items, given.values, given.times)
    types = (np.int32, np.int32, np.float32, np.int64)
    columns = tuple(
        None if part is None else _arrays.vector(part, dtype, f"the {role}s of {name}", call)
        for part, dtype, role in zip(parts, types, _ROLES, strict=True)
    )
    if given.shape is None:
        tops = (_arrays.vector(part, np.int32, name).max(initial=-1) for part in parts[:2])
        shape = [int(top) + 1 for top in tops]
    else:
        shape = [operator.index(size) for size in given.shape]
    if len(shape) != 2 or not all(0 <= size < 2**31 for size in shape):
        raise InvalidInput(f"the shape of {name} must be two numbers below 2^31")
    return Log(_core.indexed_log(columns, *shape), Origin(INDICES, INDICES))


def _has_repeats(entries: Any) -> bool:
    """Sorting the cells' numbers takes a fraction of the time of SciPy's `sum_duplicates`."""
    rows, columns = entries.shape
    cells = entries.row.astype(np.uint32 if rows * columns < 2**32 else np.uint64)
    cells *= columns
    np.add(cells, entries.col, out=cells, dtype=cells.dtype, casting="unsafe")
    cells.sort()
    return bool((cells[1:] == cells[:-1]).any())


def _entries(data: Any, name: str) -> Indices:
    """In the order of the matrix's own values, unless some are repeats and so are added up."""
    shape = _arrays.sparse_shape(data, name)
    entries = data.tocoo(copy=False)
    distinct = getattr(data, "has_canonical_format", False) or not _has_repeats(entries)
    if data.format == "bsr" or not distinct:
        summed = _arrays.canonical(data)
        if summed.nnz != entries.nnz:
            entries = summed.tocoo(copy=False)
    return Indices(entries.row, entries.col, entries.data, shape=shape)


def _by_position(data: Any, name: str) -> dict[str, Any]:
    """A tuple of columns, or a matrix that has them."""
    if not isinstance(data, tuple):
        array = _arrays.on_host(data, name)
        has_ids = array.ndim == 2 and not (array.dtype.kind == "f" and (array[:, :2] % 1 > 0).any())
        data = tuple(array.T) if has_ids else ()
    if not 2 <= len(data) <= 4 or data[0] is None or data[1] is None:
        raise InvalidInput(
            f"{name} must have the columns user and item, and perhaps value and time; give a "
            "matrix of users by items as a SciPy sparse one, and rows of features with `labels`"
        )
    return {role: part for role, part in zip(_ROLES, data, strict=False) if part is not None}


def _known_columns(names: Collection[str], known: Origin, pairs: bool) -> list[str]:
    """The columns that a model was trained on, unless the frame seems to have others for them."""
    found = [column if column in names else "" for column in known.columns]
    if len(found) != len(_ROLES) or not (found[0] and found[1]):
        return []
    complete = tuple(found) == known.columns or set(names) <= set(found)
    return found[:2] if pairs else found if complete else []


def _of_file(path: Path, reading: Mapping[str, Any], may_be_empty: bool) -> Log:
    return log_of_file(_core.open_file(checked_path(path), dict(reading), may_be_empty))


def log_of_file(file: Any) -> Log:
    log = file.log()
    if len(log) == 0:
        return Log(log, Origin(IdType(), IdType()))
    types = (INDICES if file.holds_integers(one) else IdType() for one in file.log_columns()[:2])
    return Log(log, Origin(next(types), next(types)))


def _of_frame(
    data: Any,
    name: str,
    reading: dict[str, Any],
    known: Origin | None,
    pairs: bool,
    aside: str | None,
) -> Log:
    def without_aside(table: Any) -> Any:
        wanted = aside not in table.column_names or aside in reading.get("log_columns", ())
        return table if wanted else table.drop_columns([aside])

    # Converting pandas' objects takes long, so its first rows say which columns are needed.
    lazy = _frames.is_pandas(data)
    table = without_aside(_frames.to_table(data.iloc[:_HEAD] if lazy else data, name))
    names = table.column_names
    if table.num_rows == 0 and known is not None:  # The call says if it needs rows.
        none = np.empty(0, np.int32)
        return Log(_core.indexed_log((none, none, None, None), 0, 0), known)
    if "log_columns" not in reading and known and (same := _known_columns(names, known, pairs)):
        reading["log_columns"] = same
    columns = open_table(table, name, reading).log_columns()
    if pairs:
        columns[2:] = ["", ""]
    if lazy and len(data) > _HEAD:
        # The column after a date may have the time of day.
        after = names[names.index(columns[3]) + 1 :][:1] if columns[3] else []
        table = _frames.to_table(data, name, only=[*columns, *after])
    types = []
    for column in columns[:2]:
        _frames.column_of(table, column, name)
        field = table.field(column)
        if _frames.MIXED in (field.metadata or {}):
            raise InvalidInput(
                f"the column '{column}' of {name} has ids of several types, or of one that Arrow "
                "lacks; convert them, as by `.astype(str)`"
            )
        types.append(IdType.of(field.type))
    log = open_table(table, name, reading | {"log_columns": columns}).log()
    return Log(log, Origin(types[0], types[1], tuple(columns), _frames.library_of(data)))


def as_log(
    call: Call,
    data: Any,
    name: str,
    known: Origin | None = None,
    pairs: bool = False,
    aside: object = None,
) -> Log:
    """`known` is the origin of a log that this one goes with. For `pairs`, no values are needed.

    `aside` may name a column of weights, which is then not taken for the values.
    """
    reading = dict(call.settings.get("reading", {}))
    if isinstance(data, Log):
        return data
    if isinstance(data, Indices):
        return _of_indices(call, data, name)
    if _arrays.is_sparse(data):
        return _of_indices(call, _entries(data, name), name)
    if is_path(data):
        reading |= {"ignore_values": "true"} if pairs else {}
        return _of_file(data, reading, may_be_empty=known is not None)
    plain = _arrays.is_array(data) and not getattr(getattr(data, "dtype", None), "names", None)
    if plain and "log_columns" in reading:
        known = None
    elif plain or isinstance(data, tuple):
        columns = _by_position(data, name)
        reading["log_columns"] = [role if role in columns else "" for role in _ROLES]
        log = _of_frame(columns, name, reading, known, pairs, None)
        return Log(log._held, Origin(log._origin.users, log._origin.items))
    column = aside if isinstance(aside, str) else None
    return _of_frame(data, name, reading, known, pairs, column)
