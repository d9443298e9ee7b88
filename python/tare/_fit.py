"""`fit` and `load`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from . import _core, _inputs
from ._call import Call
from ._errors import InvalidInput, InvalidType
from ._ids import Origin
from ._inputs import Rows
from ._logs import Log, Path, as_log, checked_path, is_path, log_of_file
from ._model import Model
from ._results import fit_report
from ._settings import CALLS, documented
from ._weigh import WeightingModel
from ._words import WordVectors

if TYPE_CHECKING:
    from ._keywords import (
        ContextKeywords,
        FmKeywords,
        ImcKeywords,
        MfKeywords,
        PuKeywords,
        PuLinearKeywords,
        SvdppKeywords,
    )

_KINDS = ("mf", "svdpp", "pu", "fm", "imc", "pu-linear")


def _training_rows(call: Call, kind: str, data: Any, labels: Any, start: Model | None) -> Rows:
    labelled = labels is not None or "label_column" in call.settings["reading"]
    if kind in ("mf", "svdpp", "pu") and labelled:
        raise InvalidInput(f"'{kind}' trains on a log, which has its own values, and no labels")
    if labelled or kind == "pu-linear":
        known = [] if start is None else start._features
        rows = _inputs.feature_rows(call, data, labels, kind, "the data", known, may_add=True)
        if not rows.labelled:
            raise InvalidInput("give `labels`: an array, or the name of a column")
        return rows
    if kind in ("fm", "imc") and is_path(data):
        file = _inputs.labelled_file(call, data)
        if file.is_libsvm():
            return _inputs.file_rows(file, kind)
        return _inputs.log_rows(log_of_file(file))
    return _inputs.log_rows(as_log(call, data, "the log", aside=call.data.get("weights")))


def _validation(call: Call, kind: str, rows: Rows) -> dict[str, Any]:
    data, weights = (
        _inputs.settled(call.data.get("validation")),
        call.data.get("validation_weights"),
    )
    held = None
    if data is not None and rows.is_log:
        held = _inputs.log_rows(as_log(call, data, "`validation`", rows.origin, aside=weights)).held
    elif data is not None:
        label = rows.origin.columns[-1] or None if rows.origin.columns else None
        data, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, label)
        known = rows.origin.features(rows.held)
        found = _inputs.feature_rows(call, data, labels, kind, "`validation`", known)
        if not found.labelled:
            raise InvalidInput("`validation` takes a tuple of features and labels")
        held = found.held
    numbers = _inputs.row_numbers(call, weights, data, "`validation_weights`")
    return {"validation": held, "validation_weights": numbers}


def _warm_start(given: Any) -> Model | None:
    if given is None or isinstance(given, Model):
        return given
    if not is_path(given):
        raise InvalidType(f"`warm_start` takes a model or its path, and not {type(given).__name__}")
    return Model(_core.load_model(checked_path(given)))


def _origin(data: Any, own: Origin, start: Origin) -> Origin:
    """A file says less than a warm start remembers, such as the type of the ids."""
    if (is_path(data) or isinstance(data, Log)) and not own.columns and start != Origin():
        return start
    return replace(own, library=own.library or start.library)


def _given(call: Call, kind: str, data: Any, rows: Rows, start: Any) -> dict[str, Any]:
    """What the extension takes beside the settings."""
    for name in ("target", "user_features", "item_features"):
        if name in call.data and not rows.is_log:
            raise InvalidInput(f"`{name}` needs a log, and the data is rows of features")
    target = call.data.get("target")
    return {
        **_inputs.all_weights(call, data),
        **_validation(call, kind, rows),
        **_inputs.both_sides(call, start),
        **_inputs.graphs(call),
        "warm_start": start,
        "checkpoint": checked_path(call.data.get("checkpoint", ""), "`checkpoint`"),
        "target": None if target is None else as_log(call, target, "`target`", rows.origin)._held,
        "matching": call.settings.get("matching", {}),
        "edges": _inputs.edges(call),
        "rule": call.settings.get("rule", {}),
    }


@overload
def fit(kind: Literal["mf"], data: Any, **options: Unpack[MfKeywords]) -> Model: ...
@overload
def fit(kind: Literal["svdpp"], data: Any, **options: Unpack[SvdppKeywords]) -> Model: ...
@overload
def fit(kind: Literal["pu"], data: Any, **options: Unpack[PuKeywords]) -> Model: ...
@overload
def fit(
    kind: Literal["fm"], data: Any, labels: Any = None, **options: Unpack[FmKeywords]
) -> Model: ...
@overload
def fit(
    kind: Literal["imc"], data: Any, labels: Any = None, **options: Unpack[ImcKeywords]
) -> Model: ...
@overload
def fit(
    kind: Literal["pu-linear"], data: Any, labels: Any = None, **options: Unpack[PuLinearKeywords]
) -> Model: ...
@documented(*_KINDS)
def fit(kind: str, data: Any, labels: Any = None, **options: Any) -> Model:
    """Trains a model.

        model = tare.fit("pu", plays, rank=128, adapt="future")

    The kinds are:
        mf: biased matrix factorization of ratings
        svdpp: SVD++, which also learns from which items a user has rated
        pu: completion from clicks, plays or purchases
        fm: a factorization machine, on a log or on rows of features
        imc: inductive completion, which scores new users and items from their features; with a
            0/1 matrix of `labels`, multi-label classification
        pu-linear: a linear classifier of rows whose label is 1 (positive) or 0 (unlabelled)

    A log is a path, a data frame, a tuple of users, items and perhaps values and times, a SciPy
    sparse matrix of users by items, a `Log` or `Indices`. With `labels`, which are an array or a
    column's name, `data` is rows of features: a dense or sparse matrix, or a frame of numbers.

    Ctrl-C stops it. Other threads run meanwhile, and must not change the data.
    """
    if not isinstance(kind, str) or kind.replace("_", "-") not in _KINDS:
        raise InvalidInput(f"the first argument is the kind of model, one of {', '.join(_KINDS)}")
    kind = kind.replace("_", "-")
    with Call(options, CALLS[kind]) as call:
        data = _inputs.settled(data)
        start = _warm_start(call.data.get("warm_start"))
        rows = _training_rows(call, kind, data, labels, start)
        given = _given(call, kind, data, rows, start and start._held)
        trainer = getattr(_core, "fit_" + kind.replace("-", "_"))
        held, found = trainer(call.context, rows.held, call.settings[kind], given)
        origin = _origin(data, rows.origin, start._origin if start else Origin())
        return Model(held, origin, call.place, fit_report(found, origin.library))


def load(path: Path, **options: Unpack[ContextKeywords]) -> Any:
    """Opens a `Model`, a `WeightingModel` or `WordVectors`, whichever the file holds.

    Keywords such as `device` and `threads` hold for the calls of a model or of vectors.
    """
    with Call(options) as call:
        held = _core.load(checked_path(path))
    if isinstance(held, _core.WeightingModel):
        return WeightingModel(held)
    if isinstance(held, _core.WordVectors):
        return WordVectors._of(held, place=call.place)
    return Model(held, place=call.place)
