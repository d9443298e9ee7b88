"""The arguments and results of ranked lists."""

import operator
from typing import Any

import numpy as np
import pyarrow as pa

from . import _arrays, _frames
from ._call import Call, Place
from ._errors import InvalidInput, InvalidType
from ._ids import Origin, id_list
from ._logs import as_log


def on_cpu(place: Place) -> Place:
    """One list takes the CPU less time than sending the model to a GPU would."""
    kept = [pair for pair in place if pair[0] in ("threads", "portable_kernels")]
    return (("device", "cpu"), *kept)


def checked_count(count: Any) -> int:
    try:
        whole = operator.index(count)
    except TypeError:
        raise InvalidType(f"`count` takes int, and not {count!r:.60}") from None
    if whole < 1:
        raise InvalidInput(f"`count` is {whole}; it must be at least 1")
    return min(whole, 2**31 - 1)


def id_filter(allow: Any, deny: Any, deny_pairs: Any, origin: Origin) -> Any:
    if allow is None and deny is None and deny_pairs is None:
        return None
    return (
        None if allow is None else id_list(allow, "`allow`"),
        None if deny is None else id_list(deny, "`deny`"),
        None
        if deny_pairs is None
        else as_log(Call({}), deny_pairs, "`deny_pairs`", origin, pairs=True)._held,
    )


def history(given: Any, origin: Origin) -> Any:
    if given is None:
        return None
    if _frames.library_of(given) == "pandas" and given.ndim == 1 and hasattr(given, "index"):
        item = origin.columns[1] if len(origin.columns) > 1 else "item"
        if given.index.name == item != given.name:  # Ratings or counts by item.
            values = _arrays.vector(given, np.float32, "the values of `history`")
            return id_list(given.index, "`history`"), values
    if not isinstance(given, dict):
        return id_list(given, "`history`"), None
    return list(given), _arrays.vector(list(given.values()), np.float32, "the values of `history`")


def paired(users: Any, items: Any) -> tuple[Any, Any]:
    def is_one(ids: Any) -> bool:
        many = hasattr(ids, "__len__") or _arrays.is_array(ids)
        return isinstance(ids, str | bytes) or not many

    if is_one(users):
        items = [items] if is_one(items) else id_list(items, "the items")
        return [users] * len(items), items
    if is_one(items):
        users = id_list(users, "the users")
        return users, [items] * len(users)
    return users, items


def as_given(users: Any, listed: list[Any]) -> Any:
    """The Arrow column of the users that were asked for."""
    column = users if hasattr(users, "dtype") or hasattr(users, "type") else listed
    return _frames.of_columns([("user", column)], "`users`").column(0)


def table(found: dict[str, Any], owners: tuple[str, Any], entries: tuple[str, Any]) -> Any:
    """A row for each entry of the extension's lists. The pairs are a column's name and its ids."""
    listed = found["indices"] >= 0
    rows, places = np.nonzero(listed)
    popular = found["popular"].astype(bool)
    owner_ids = owners[1]
    if pa.types.is_string_view(owner_ids.type):  # Arrow cannot take rows of those.
        owner_ids = owner_ids.cast(pa.large_string())
    return pa.table(
        {
            owners[0]: owner_ids.take(rows),
            "rank": (places + 1).astype(np.int32),
            entries[0]: entries[1].take(found["indices"][listed]),
            "score": found["scores"][listed],
            "popular": popular[rows] if popular.size > 0 else np.zeros(len(rows), bool),
        }
    )
