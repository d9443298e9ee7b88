"""Reading, splitting and graphs: the steps before a job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from . import _core, _frames, _inputs
from ._call import Call
from ._frames import Frame
from ._ids import INDICES, Origin
from ._logs import Log, Path, as_log, open_data
from ._settings import CALLS, documented

if TYPE_CHECKING:
    from ._keywords import GraphKeywords, ReadingKeywords, SplitKeywords


@documented("reading")
def read_log(data: Any, **options: Unpack[ReadingKeywords]) -> Log:
    """Reads a rating log once, for several calls. It takes any log that `fit` does."""
    with Call(options, CALLS["reading"]) as call:
        return as_log(call, data, "the log")


@documented("reading")
def read_table(path: Path, **options: Unpack[ReadingKeywords]) -> Frame:
    """Reads a file as the program does. Columns are numbers or text, and dates are Unix seconds."""
    with Call(options, CALLS["reading"]) as call:
        file = open_data(path, "the table", call.settings["reading"])
        return _frames.to_frame(_frames.from_capsule(file.table()), "")


def demo_log(seed: int = 0) -> Frame:
    """About 100,000 made-up star ratings over two years, with drift: user, item, rating and time."""
    return Log(_core.demo_log(seed), Origin(INDICES, INDICES)).table()


@documented("split")
def split(log: Any, *, after: Any = None, **options: Unpack[SplitKeywords]) -> tuple[Any, Any]:
    """The rows to train on, and those to hold out. Give one of `latest`, `after` and `fraction`.

        train, test = tare.split(plays, after="2024-06-01")

    A data frame gives two frames with all its columns. Any other log gives two `Log`s.
    """
    start = None if after is None else _core.parse_time(after)
    with Call({**options, "after": start}, CALLS["split"]) as call:
        log = _inputs.settled(log)
        read = as_log(call, log, "the log")
        mask = read._held.split(call.settings["split_rule"], call.settings["split"])
    held_out = mask.astype(bool)
    if _frames.is_pandas(log):
        return log[~held_out], log[held_out]
    if _frames.library_of(log):
        return log.filter(~held_out), log.filter(held_out)
    return Log(read._held.select(1 - mask), read._origin), Log(
        read._held.select(mask), read._origin
    )


@documented("graph")
def graph(features: Any, **options: Unpack[GraphKeywords]) -> Frame:
    """Joins similar users or items, for a fit's `user_graph` or `item_graph`.

    The features are as `fit` takes them. The table has source, target and weight.
    """
    with Call(options, CALLS["graph"]) as call:
        settings = call.settings["features"]
        rows, id_type = _inputs.side_features(call, features, settings, "the features", None, True)
        built = _core.build_graph(call.context, rows, call.settings["graph"])
    offsets, targets, weights = built.edges()
    ids = id_type.array(built.ids)
    sources = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    table = pa.table({"source": ids.take(sources), "target": ids.take(targets), "weight": weights})
    return _frames.to_frame(table, _frames.library_of(features))
