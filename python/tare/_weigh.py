"""`weigh` and `estimate`."""

from __future__ import annotations

import numbers
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from . import _core, _frames, _inputs
from ._arrays import Floats, or_none
from ._call import Call
from ._errors import InvalidInput, InvalidType
from ._frames import Frame, library_of, rows_frame
from ._logs import (
    Path,
    as_log,
    checked_path,
    is_only_a_log,
    is_path,
    open_data,
    open_table,
)
from ._results import Adaptation, Plot, adaptation
from ._settings import CALLS, documented

if TYPE_CHECKING:
    from ._keywords import EstimateKeywords, WeighKeywords


@dataclass(frozen=True, eq=False)
class Weighed:
    """What `weigh` returns. In a notebook it shows as its plot.

    `weights` has one for each source row, in order. A rule for a log also has `user_weights` and
    `item_weights`; give this object as a fit's `weights` to use all three. `balance` has each
    column's distance from the target, before and after. `effective_size` is how many unweighted
    rows the weighted ones are worth. `model` weighs new rows, if the method can. `notes` says what
    was decided for you.
    """

    method: str
    columns: list[str]
    effective_size: float
    max_weight: float
    converged: bool
    weights: Floats = field(repr=False)
    user_weights: Floats | None = field(repr=False)
    item_weights: Floats | None = field(repr=False)
    balance: Frame = field(repr=False)
    quantiles: dict[float, float] = field(repr=False)
    population: float | None = field(repr=False)
    passes: int = field(repr=False)
    details: dict[str, Any] = field(repr=False)
    adaptation: Adaptation | None = field(repr=False)
    model: WeightingModel | None = field(repr=False)
    notes: list[str] = field(repr=False)
    warnings: list[str] = field(repr=False)
    svg: str = field(repr=False)

    def plot(self) -> Plot:
        """The balance, each column's histograms, and the weights."""
        return Plot(self.svg)

    def _repr_svg_(self) -> str:
        return self.svg


def _weighed(found: dict[str, Any], library: str) -> Weighed:
    converted = {
        "user_weights": or_none(found["user_weights"]),
        "item_weights": or_none(found["item_weights"]),
        "balance": rows_frame(found["balance"], library),
        "adaptation": adaptation(found["adaptation"], library),
        "model": found["model"] and WeightingModel(found["model"]),
    }
    return Weighed(**(found | converted))


@dataclass(frozen=True, eq=False)
class Estimates:
    """What `estimate` returns.

    `table` has a row for each outcome, level and group: its mean and total, or a treatment's
    effect, with standard errors and intervals. Its `group` has the values of the column `by`, and is
    null for all rows. Missing cells are the group "NA", which outside pandas makes the column text.

    `weights` add up to `population`. `calibrated` says whether the variance allows for the
    weighting. The replicates' weights, `scale` and `rscales` are as R's svrepdesign takes them.
    """

    table: Frame
    weights: Floats
    population: float
    clusters: int
    strata: int
    calibrated: bool
    converged: bool
    weighed: Weighed | None
    treated_weighed: Weighed | None
    notes: list[str]
    warnings: list[str]
    replicate_weights: Floats | None = None
    scale: float | None = None
    rscales: list[float] | None = None

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str | None:
        return self.table._repr_html_() if hasattr(self.table, "_repr_html_") else None


def weighing_call(options: Mapping[str, Any], groups: Iterable[str]) -> Call:
    """Base and target weights that are a str are a column."""
    options = dict(options)
    for side in ("base", "target"):
        if isinstance(options.get(f"{side}_weights"), str):
            options[f"{side}_column"] = options.pop(f"{side}_weights")
    return Call(options, groups)


def _words_of(call: Call) -> set[str]:
    """Every column that a keyword may name."""
    values = [value for group in call.settings.values() for value in group.values()]
    flat = [one for value in values for one in (value if isinstance(value, list) else [value])]
    return {part for one in flat for part in str(one).split("*")}


def dataset(call: Call, data: Any, name: str, text: Iterable[Any] = ()) -> Any:
    """A table or a log. The columns in `text` are read as levels, even if they are numbers."""
    if is_only_a_log(data):
        return _core.Dataset(as_log(call, data, name)._held)
    reading = dict(call.settings["reading"])
    # A number would count other columns in the target than in the source.
    named = [one for one in text if isinstance(one, str) and not one.isdigit()]
    reading["text_columns"] = [*reading.get("text_columns", ()), *named]
    if is_path(data):
        return _core.Dataset(open_data(data, name, reading))
    table = _frames.to_table(data, name)
    for label, count in Counter(table.column_names).items():
        if count > 1:
            raise InvalidInput(f"{name} has more than one column '{label}'")
    file = open_table(table, name, reading)
    # An index that only names the rows is nothing to weigh by.
    indexed = (
        _frames.is_pandas(data) and data.index.nlevels == 1 and table.num_columns > data.shape[1]
    )
    idle = indexed and data.index.is_unique and str(data.index.name) not in _words_of(call)
    if idle and not file.is_log():
        file = open_table(table.remove_column(0), name, reading)
    return _core.Dataset(file)


def _margin_rows(margins: Mapping[Any, Any]) -> list[tuple[Any, Any, float]]:
    rows = []
    for column, shares in margins.items():
        if not hasattr(shares, "items"):
            raise InvalidType(
                f"the `margins` of '{column}' must be a dict of shares by level, or {{'mean': x}}"
            )
        for level, share in shares.items():
            if not isinstance(share, numbers.Real):
                raise InvalidType(f"the margin of '{column}' at {level!r} must be a number")
            rows.append((_crossed(column), _crossed(level), float(share)))
    return rows


def _crossed(key: Any) -> Any:
    """A tuple crosses columns or levels, and a missing level stands for missing cells."""
    if isinstance(key, tuple):
        return "*".join(_core.id_text(_crossed(part)) for part in key)
    return "" if _frames.is_missing(key) else key


def _margins(given: Any) -> Any:
    if given is None:
        return None
    if isinstance(given, Mapping) and not {"column", "level", "share"} <= given.keys():
        return _margin_rows(given)
    return open_data(given, "`margins`", {})


def weighing_data(call: Call, source: Any, target: Any, text: Iterable[Any]) -> dict[str, Any]:
    """What the extension takes beside the settings."""
    numbers_of = _inputs.row_numbers
    return {
        "target": None if target is None else dataset(call, target, "the target", text),
        "base_weights": numbers_of(call, call.data.get("base_weights"), source, "`base_weights`"),
        "target_weights": numbers_of(
            call, call.data.get("target_weights"), target, "`target_weights`"
        ),
        "edges": _inputs.edges(call),
        "rule": call.settings.get("rule", {}),
    }


def _toward(call: Call, source: Any, target: Any, margins: Any) -> dict[str, Any]:
    if target is not None and margins is not None:
        raise InvalidInput("`margins` stand in place of a target; give one")
    text = call.settings["weigh"].get("categorical", ())
    return weighing_data(call, source, target, text) | {"margins": _margins(margins)}


@documented("weigh")
def weigh(
    source: Any, target: Any = None, *, margins: Any = None, **options: Unpack[WeighKeywords]
) -> Weighed:
    """Weighs the source's rows so that they resemble the target's, or meet the margins.

        tare.weigh(survey, census, columns=["age", "region"], max_weight=5).weights
        tare.weigh(survey, margins={"sex": {"F": 0.51, "M": 0.49}, "age": {"mean": 41}})

    Source and target are both tables, or both rating logs. A log needs no target under `adapt`, a
    half-life or `method="recency"`. `margins` may also be a table of column, level and share.
    Raises `Infeasible` if no weights meet the constraints.
    """
    with weighing_call(options, CALLS["weigh"]) as call:
        settings = call.settings["weigh"]
        rows = dataset(call, source, "the source", settings.get("categorical", ()))
        given = _toward(call, source, target, margins)
        return _weighed(_core.weigh(call.context, rows, settings, given), library_of(source))


def _group_values(rows: Any, sample: Any, by: Any) -> dict[str, Any]:
    """The values of a column, by the texts that the library has for them."""
    cells = rows.distinct_cells(by)
    own = None
    if not is_path(sample) and not is_only_a_log(sample):
        own = _frames.cells_at(sample, rows.column_name(by), [row for row, _ in cells.values()])
    if own is None:
        own = [
            int(read) if isinstance(read, float) and read.is_integer() else read
            for _, read in cells.values()
        ]
    return dict(zip(cells, own, strict=True))


def _figures(figures: list[dict[str, Any]], groups: Mapping[str, Any], library: str) -> Frame:
    values = [groups.get(row["group"], row["group"]) for row in figures]
    figures = [row | {"group": value} for row, value in zip(figures, values, strict=True)]
    idle = [name for name in ("level", "group") if all(row[name] is None for row in figures)]
    table = rows_frame(
        [{k: v for k, v in row.items() if k not in idle} for row in figures], library
    )
    if _frames.is_pandas(table) and not all(isinstance(value, str | None) for value in values):
        table["group"] = np.array(values, object)  # Beside None, integers would become floats.
    return table


@documented("estimate")
def estimate(
    sample: Any,
    target: Any = None,
    *,
    margins: Any = None,
    weights: Any = None,
    **options: Unpack[EstimateKeywords],
) -> Estimates:
    """Means, shares, totals and treatment effects, with standard errors.

        tare.estimate(survey, census, outcomes="income", by="region", cluster="tract").table

    With a target or margins it weighs the sample first, as `weigh` does, and the standard errors
    allow for that. `weights` are final ones that are made already, and are taken as fixed.
    """
    with weighing_call(options, CALLS["estimate"]) as call:
        if weights is not None and (target is not None or margins is not None):
            raise InvalidInput("`weights` are final; give `base_weights` to weigh from them")
        own, weighing = call.settings["estimate"], call.settings["weigh"]
        text = [*weighing.get("categorical", ()), own.get("cluster")]
        sample = _inputs.settled(sample)
        rows = dataset(call, sample, "the sample", text)
        made = isinstance(weights, Weighed)
        given = _toward(call, sample, target, margins) | {
            "weights": weights.weights
            if made
            else _inputs.row_numbers(call, weights, sample, "`weights`"),
            "population": weights.population if made else None,
        }
        settings = own | {f"weighing.{name}": value for name, value in weighing.items()}
        found = _core.estimate(call.context, rows, settings, given)
        library = library_of(sample)
        for name in ("weighed", "treated_weighed"):
            found[name] = found[name] and _weighed(found[name], library)
        groups = _group_values(rows, sample, own["by"]) if own.get("by", "") != "" else {}
        return Estimates(**(found | {"table": _figures(found["table"], groups, library)}))


class WeightingModel:
    """A weighting as a function of a row. It comes from `Weighed.model`, or from `load`."""

    def __init__(self, held: Any) -> None:
        self._held = held

    def apply(self, rows: Any, *, history: Any = None, **options: Unpack[WeighKeywords]) -> Weighed:
        """Weighs new rows. Keywords may give their base weights, or flatten or clip further.

        A matching of logs needs `history`, the log that was matched.
        """
        with weighing_call(options, CALLS["weigh"]) as call:
            text = self._held.categorical_columns()
            new = dataset(call, rows, "the rows", text)
            given = weighing_data(call, rows, history, text)
            found = self._held.apply(call.context, new, call.settings["weigh"], given)
            return _weighed(found, library_of(rows))

    def save(self, path: Path) -> None:
        """The file appears whole or not at all."""
        self._held.save(checked_path(path))

    def __getstate__(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := os.path.join(folder, "weighting.tare"))
            with open(path, "rb") as file:
                return file.read()

    def __setstate__(self, state: bytes) -> None:
        self._held = _core.WeightingModel.from_bytes(state)
