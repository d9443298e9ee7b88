"""Weights, rows of features, side features and graphs, as the extension takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrays, _core, _frames
from ._call import Call
from ._errors import InvalidInput, InvalidType
from ._ids import INDICES, IdType, Origin, id_list
from ._logs import Log, is_path, open_data, open_table

SIDES = ("user", "item")


def is_frame(data: Any) -> bool:
    structured = isinstance(data, np.ndarray) and data.dtype.names is not None
    arrow = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    return structured or arrow or (isinstance(data, Mapping) and not _arrays.is_sparse(data))


def settled(data: Any) -> Any:
    """A stream can be read only once, and a call may look at its data twice."""
    once = hasattr(data, "__arrow_c_stream__") and not hasattr(data, "__len__")
    return _frames.to_table(data, "the data") if once else data


def row_numbers(call: Call, given: Any, rows: Any, name: str) -> Any:
    """A number for each of `rows`: an array, the name of one of their columns, or a file."""
    if given is None:
        return None
    if isinstance(given, str) and is_frame(rows):
        table = _frames.to_table(rows, "the data", only=[given] if given in _names(rows) else None)
        return _frames.to_matrix(table, [given], "the data")
    if is_path(given):
        return open_data(given, name, {}).weights()["weights"]
    _frames.require_same_order(rows, given, name)
    numbers = _arrays.vector(given, np.float32, name, call)
    if numbers.shape[0] == 0:  # The library would take that for none.
        raise InvalidInput(f"{name} is empty")
    return numbers


def _names(rows: Any) -> list[str]:
    return [str(label) for label in rows.columns] if _frames.is_pandas(rows) else []


def all_weights(call: Call, rows: Any) -> dict[str, Any]:
    """`weights`, `user_weights` and `item_weights`. A file or a result may give all three."""
    names = ("weights", "user_weights", "item_weights")
    given = {name: call.data.get(name) for name in names}
    whole = given["weights"]
    if hasattr(whole, "user_weights"):
        found = {name: getattr(whole, name) for name in names}
    elif is_path(whole) and not (isinstance(whole, str) and is_frame(rows)):
        read = open_data(whole, "weights", {}).weights()
        found = {name: _arrays.or_none(read[name]) for name in names}
    else:
        found = {"weights": whole}
    found |= {name: given[name] for name in names[1:] if given[name] is not None}
    return {name: row_numbers(call, found.get(name), rows, f"`{name}`") for name in names}


def edges(call: Call) -> dict[Any, Any]:
    given = call.data.get("edges", {})
    if not isinstance(given, Mapping):
        raise InvalidType("`edges` takes a dict of cut points by column")
    return {
        column: _arrays.vector(cuts, np.float64, f"the `edges` of '{column}'")
        for column, cuts in given.items()
    }


@dataclass(frozen=True)
class Rows:
    """The extension's `Rows`: a log, or rows of features."""

    held: Any
    origin: Origin
    is_log: bool = False
    labelled: bool = True


def log_rows(log: Log) -> Rows:
    return Rows(_core.Rows(log._held), log._origin, is_log=True)


def labelled_file(call: Call, path: Any, labels: Any = None) -> Any:
    if isinstance(labels, str):
        call.settings["reading"]["label_column"] = labels
    elif labels is not None:
        raise InvalidInput("a file has its own labels; `labels` may name their column")
    return open_data(path, "", call.settings["reading"])


def file_rows(file: Any, kind: str, known: Sequence[str] = (), may_add: bool = False) -> Rows:
    if kind == "imc":
        return Rows(file.multilabel(), Origin(INDICES, INDICES))
    held, label = file.libsvm(known, may_add)
    return Rows(held, Origin(columns=(label,) if held.column_names else ()))


def feature_rows(
    call: Call,
    data: Any,
    labels: Any,
    kind: str,
    name: str,
    known: Sequence[str],
    may_add: bool = False,
) -> Rows:
    """For a model of this `kind`. A frame gives the columns that are `known`, or else all.

    Under `may_add`, as for a warm start, its other columns follow those.
    """
    if is_path(data):
        return file_rows(labelled_file(call, data, labels), kind, known, may_add)
    if labels is None:
        labels = call.settings["reading"].get("label_column")
    features, names, label = data, list[str](), list[str]()
    if is_frame(data):
        table = _frames.to_table(data, name, index=False)
        names, label = list(known), [labels if isinstance(labels, str) else ""]
        if may_add or not known:
            aside = call.data.get("weights")
            taken = {*known, *label, aside if isinstance(aside, str) else ""}
            names += [one for one in table.column_names if one not in taken]
        features = _frames.to_matrix(table, names, name)
    library = _frames.library_of(data)
    if kind in ("imc", "multilabel"):
        origin = Origin(INDICES, INDICES, (*names, *label), library)
        rows = _arrays.csr(features, name)
        if labels is None:
            return Rows(_core.feature_rows(rows, None, ()), origin, labelled=False)
        _frames.require_same_order(data, labels, "`labels`")
        return Rows(_core.multilabel_rows(rows, _arrays.csr(labels, "`labels`")), origin)
    dense = kind == "pu-linear" and not _arrays.is_sparse(features)
    matrix = (_arrays.matrix if dense else _arrays.csr)(features, name, call)
    held = _core.feature_rows(matrix, row_numbers(call, labels, data, "`labels`"), names)
    return Rows(held, Origin(INDICES, INDICES, tuple(label), library), labelled=labels is not None)


def _feature_table(data: Any, name: str, settings: dict[str, Any]) -> Any:
    """Also settles the column of ids. An index of pandas that is no number is that column."""
    labelled = _frames.is_pandas(data) and data.index.names == [None]
    named = settings.get("id_column")
    has_ids = labelled and (
        named == "index" or (named is None and data.index.dtype.kind not in "iu")
    )
    if has_ids and "index" not in data.columns:
        data = data.rename_axis("index")
    table = _frames.to_table(data, name)
    if named is None and table.num_columns > 0:
        settings["id_column"] = table.column_names[0]
    return table


def side_features(
    call: Call, data: Any, settings: Mapping[str, Any], name: str, model: Any, users: bool
) -> tuple[Any, IdType]:
    """The features and the type of their ids. A table is encoded as `model`'s was, if it can be."""
    settings = dict(settings)
    reading = {k: v for k, v in call.settings["reading"].items() if k != "log_columns"}
    examples = model is not None and model.kind == "multilabel"
    if is_path(data):
        settings |= {"id_column": ""} if examples else {}
        file = open_data(data, name, reading)
        whole = examples or file.holds_integers(settings.get("id_column", "1"))
        return _core.read_features(file, settings, model, users), INDICES if whole else IdType()
    if is_frame(data):
        table = _feature_table(data, name, settings)
        features = _core.read_features(open_table(table, name, reading), settings, model, users)
        column = str(settings["id_column"])
        typed = table.column_names.count(column) == 1
        return features, IdType.of(table.field(column).type) if typed else IdType()
    ids, id_type = None, INDICES
    if isinstance(data, tuple) and len(data) == 2:
        ids, data = id_list(data[0], f"the first of {name}"), data[1]
        id_type = IdType.of(_frames.of_columns([("id", ids)], name).field(0).type)
    rows = _arrays.csr if examples or _arrays.is_sparse(data) else _arrays.matrix
    return _core.matrix_features(rows(data, name), ids), id_type


def both_sides(call: Call, model: Any) -> dict[str, Any]:
    """`user_features` and `item_features`, which are None unless given."""
    found: dict[str, Any] = {}
    for side in SIDES:
        name = f"{side}_features"
        data, settings = call.data.get(name), call.settings.get(name)
        found[name] = None
        if data is not None:
            users = side == "user"
            found[name], _ = side_features(call, data, settings or {}, f"`{name}`", model, users)
        elif settings:
            raise InvalidInput(f"`{side}.{next(iter(settings))}` needs `{name}`")
    return found


def graphs(call: Call) -> dict[str, Any]:
    """`user_graph` and `item_graph`, likewise."""
    undirected = bool(call.data.get("undirected"))
    found: dict[str, Any] = {}
    for name in ("user_graph", "item_graph"):
        data = call.data.get(name)
        if data is None:
            found[name] = None
        elif _arrays.is_sparse(data):
            rows, columns = _arrays.sparse_shape(data, f"`{name}`")
            if rows != columns:
                raise InvalidInput(f"`{name}` must be square; its shape is {(rows, columns)}")
            both = data.tocsr().maximum(data.T) if undirected else data
            found[name] = _core.matrix_graph(_arrays.csr(both, f"`{name}`"))
        else:
            if isinstance(data, tuple) and len(data) in (2, 3):
                data = dict(zip(("source", "target", "weight"), data, strict=False))
            found[name] = _core.read_graph(open_data(data, f"`{name}`", {}), undirected)
    if undirected and not any(graph is not None for graph in found.values()):
        raise InvalidInput("`undirected` needs `user_graph` or `item_graph`")
    return found
