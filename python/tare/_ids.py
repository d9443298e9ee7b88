"""The library keeps ids as text. This gives them back the type that they came in."""

import json
import numbers
import os
import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _core, _frames
from ._errors import InvalidInput, InvalidType


def plain_id(given: object) -> int | bytes | str:
    """The extension calls this for an id of any other type, to spell it as a column would."""
    if isinstance(given, numbers.Integral) and not isinstance(given, bool):
        return int(given)
    if isinstance(given, float) and given.is_integer() and abs(given) < 2**63:
        return int(given)
    if type(given).__name__ == "Interval":
        return str(given)
    if getattr(given, "ndim", None) == 0 and not isinstance(given, np.generic):
        return plain_id(given.item())  # type: ignore[attr-defined]
    cell = np.array([given]) if isinstance(given, np.generic) else [given]
    table = _frames.of_columns([("id", cell)], "the id")
    try:
        if not table.field(0).metadata:
            return bytes(_core.open_stream(table.__arrow_c_stream__(), "id", {}).ids().name(0))
    except InvalidInput:
        pass
    raise InvalidType(f"{given!r:.60} cannot be an id")


def id_list(given: Any, name: str) -> list[Any]:
    """Ids from a list, an array or a column, or from the file at a `Path`."""
    if isinstance(given, os.PathLike):
        return list(IdType().array(_core.open_file(given, {}, False).ids()).to_pylist())
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(given, method) and getattr(given, "ndim", 1) == 1:
            return list(getattr(given, method)())
    if hasattr(given, "__dlpack__"):
        return id_list(_frames.of_columns([("id", given)], name).column(0), name)
    if (
        isinstance(given, str | bytes)
        or not hasattr(given, "__iter__")
        or hasattr(given, "columns")
    ):
        raise InvalidType(f"{name} takes a list of ids, and not {type(given).__name__}")
    return list(given)


_TEXT = pa.large_string()


@dataclass(frozen=True)
class IdType:
    arrow: Any = _TEXT

    @classmethod
    def of(cls, column_type: Any) -> Self:
        types = pa.types
        held = column_type.value_type if types.is_dictionary(column_type) else column_type
        if types.is_binary(held) or types.is_binary_view(held):
            return cls(pa.large_binary())
        return cls() if types.is_string(held) or types.is_string_view(held) else cls(held)

    @cached_property
    def kind(self) -> str:
        """As the extension takes it."""
        if pa.types.is_integer(self.arrow):
            return "i"
        if pa.types.is_floating(self.arrow):
            return "f"
        return "U" if self == IdType() else "S"

    def cast(self, texts: Any) -> Any:
        """Ids that do not all fit the type, as after an update with others, stay as they are."""
        is_text = pa.types.is_large_string(texts.type) or pa.types.is_large_binary(texts.type)
        if self.kind == "U" or (self.kind == "i" and is_text):
            return texts
        try:
            if self.kind == "S" and pa.types.is_timestamp(self.arrow):
                return texts.cast(pa.timestamp(self.arrow.unit, "UTC")).cast(self.arrow)
            if self.arrow == pa.uuid():
                return pa.array([uuid.UUID(text).bytes for text in texts.to_pylist()], self.arrow)
            return texts.cast(self.arrow)
        except (pa.ArrowException, ValueError, TypeError):
            return texts

    def array(self, ids: Any) -> Any:
        """The Arrow array of the extension's `Ids`."""
        return self.cast(_frames.from_capsule(ids.stream(self.kind == "i")).column(0))

    def numpy(self, ids: Any) -> NDArray[Any]:
        array = self.array(ids)
        if isinstance(array.type, pa.BaseExtensionType):
            return np.array(array.to_pylist(), object)
        return np.asarray(array)

    def pairs(self, scored: list[tuple[Any, float]]) -> list[tuple[Any, float]]:
        """From the extension's list of this `kind`, which has the rarer types as bytes."""
        if self.kind != "S" or self.arrow == pa.large_binary():
            return scored
        texts = pa.array([text for text, _ in scored], pa.large_binary())
        if all(text.isascii() for text, _ in scored):
            texts = texts.cast(pa.large_string())
        ids = self.cast(texts).to_pylist()
        return [(one, score) for one, (_, score) in zip(ids, scored, strict=True)]


INDICES = IdType(pa.int64())


@dataclass(frozen=True)
class Origin:
    """What a model or a log remembers of its data. A model's file keeps it as a note."""

    users: IdType = IdType()
    items: IdType = IdType()
    # Later frames are read by these names: those of a log, or that of the label. A multi-label
    # model keeps no names of features, so those come before its label.
    columns: tuple[str, ...] = ()
    library: str = ""

    def note(self) -> str:
        if self == Origin():
            return ""
        types = pa.schema([("user", self.users.arrow), ("item", self.items.arrow)])
        schema = types.serialize().to_pybytes().hex()
        return json.dumps({"schema": schema, "columns": self.columns, "library": self.library})

    @classmethod
    def of_note(cls, note: str) -> Self:
        """Another application's note says nothing."""
        try:
            found = json.loads(note)
            types = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(found["schema"]))).types
            users, items = map(IdType, types)
            return cls(users, items, tuple(map(str, found["columns"])), str(found["library"]))
        except (ValueError, KeyError, TypeError, OSError):
            return cls()

    def features(self, held: Any) -> list[str]:
        """The names of the features of the extension's model or rows, if they have any."""
        return list(held.column_names or self.columns[:-1])
