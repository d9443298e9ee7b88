"""The keywords of each call, from the library's field tables."""

import numbers
import operator
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _core
from ._errors import InvalidType


class Field(NamedTuple):
    """A row of a field table. One of the type "data" is an argument that no table has."""

    name: str
    help: str
    type: str = "data"
    default: object = None
    unset_means: str = ""
    range: str = ""
    choices: Sequence[str] = ()


Group = dict[str, Field]

# In this order, as the program names its flags.
_SHORTER = {
    "matching.solver": "match.solver",
    "matching.tolerance": "match.tolerance",
    "matching.max_passes": "match.max_passes",
    "matching.": "",
    "training.": "",
    "features.": "",
    "users.": "user.",
    "items.": "item.",
    "map.kind": "map",
    "map.gamma": "gamma",
    ".": "_",
}


def keyword_of(name: str) -> str:
    for words, shorter in _SHORTER.items():
        name = name.replace(words, shorter)
    return "lambda_" if name == "lambda" else name


def keywords_of(values: Mapping[str, Any]) -> dict[str, Any]:
    return {keyword_of(name): value for name, value in values.items()}


def _table(table: str, member: str = "", prefix: str = "", without: Collection[str] = ()) -> Group:
    """The fields under `member`, less those named in `without`, or nested in one that is."""
    group = {}
    for row in _core.fields[table]:
        name = row["name"].removeprefix(member)
        if row["name"].startswith(member) and name.split(".")[0] not in without:
            group[keyword_of(prefix + name)] = Field(**row)
    return group


def _data(**helps: str) -> Group:
    return {name: Field(name, text) for name, text in helps.items()}


def _verdict_weighing() -> Group:
    """A learner may have a solver, a tolerance and passes of its own."""
    idle = "population target_size adapt learner flatten clip_quantile raw for_new_rows seed"
    return _table("validate", "weigh.", "matching.", without=idle.split())


_LEARNERS = ("mf", "svdpp", "pu")

GROUPS: dict[str, Group] = {
    name: _table(name)
    for name in (
        *_LEARNERS,
        *("fm", "imc", "pu-linear", "rule", "weigh", "update", "evaluate", "fold_in"),
        *("embed", "corpus", "split", "split_rule", "graph", "features", "reading"),
    )
} | {
    "context": _table("context")
    | _data(
        device='Where to compute: "auto", "cpu", "cuda" or "cuda:1"; auto is CUDA if it is usable',
        stream="The CUDA stream to queue all work on, as an object or its handle",
        progress="True, False, or a function of task, done and total, which returns False to "
        "stop. By default, a bar shows on a terminal or in a notebook",
    ),
    "matching": _table("matching", prefix="matching."),
    "user_features": _table("features", prefix="user."),
    "item_features": _table("features", prefix="item."),
    "estimate": _table("estimate", without=["weighing"]),
    "validate": _table("validate", without=["weigh", *_LEARNERS]),
    "validate_weigh": _verdict_weighing(),
    **{
        f"validate_{name}": _table("validate", f"{name}.", without=["seed", "adapt", "training"])
        for name in _LEARNERS
    },
    "weights": _data(
        weights="One for each row: an array, a column's name, a file, or what weigh or validate "
        "returned"
    ),
    "side_weights": _data(
        user_weights="In place of weights, for a last solve of the users",
        item_weights="In place of weights, for a last solve of the items",
    ),
    "training": _data(
        validation="Held-out rows, or a tuple of features and labels; keeps the best sweep",
        validation_weights="One for each of those rows",
        warm_start="A model to start from, or its path; its settings hold unless they are given",
        checkpoint="Saves progress to this file, and resumes from it if it exists",
        target="A sample of the rows to serve, for which the weighting is chosen",
        edges="Cut points by coordinate, in place of bins",
    ),
    "graphs": _data(
        user_graph="Edges between users: rows of two ids and perhaps a weight, or a sparse matrix",
        item_graph="Edges between items, likewise",
        undirected="Each edge also stands for its reverse",
    ),
    "sides": _data(
        user_features="A table whose first column has the ids, a tuple of ids and a matrix, or "
        "a matrix whose rows are the ids 0, 1, ...",
        item_features="Likewise for items",
    ),
    "bases": _data(
        base_weights="The source's weights to start from: an array, or a column's name",
        target_weights="The target's weights, likewise",
        edges="A dict of cut points by column, in place of bins",
    ),
    "filter": _data(
        allow="The only ids that a list may hold",
        deny="Ids that it may not",
        deny_pairs="A log of the items that each user may not get",
    ),
}

_SWEEPS = ("weights", "training", "matching", "reading", "context")
_FACTORS = ("side_weights", "rule", *_SWEEPS)
_SIDES = ("sides", "user_features", "item_features")

# The groups that each call takes. A keyword goes to the first that has it.
CALLS: dict[str, tuple[str, ...]] = {
    "mf": ("mf", "graphs", *_FACTORS),
    "svdpp": ("svdpp", *_FACTORS),
    "pu": ("pu", "graphs", *_FACTORS),
    "fm": ("fm", *_SIDES, *_SWEEPS),
    "imc": ("imc", *_SIDES, *_SWEEPS),
    "pu-linear": ("pu-linear", "weights", "reading", "context"),
    "weigh": ("weigh", "bases", "rule", "reading", "context"),
    "estimate": ("estimate", "weigh", "bases", "rule", "reading", "context"),
    "validate": ("validate", "validate_weigh", "bases", "reading", "context"),
    "evaluate": ("evaluate", "weights", "filter", "reading", "context"),
    "update": ("update", "weights", "graphs", *_SIDES, "reading", "context"),
    "fold_in": ("fold_in", "weights", "reading", "context"),
    "with_features": ("features", "reading", "context"),
    "embed": ("embed", "corpus", "context"),
    "split": ("split_rule", "split", "reading"),
    "graph": ("graph", "features", "reading", "context"),
    "predict": ("reading", "context"),
    "reading": ("reading",),
    "context": ("context",),
}


def _number_text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError
    if isinstance(value, numbers.Integral):
        return str(operator.index(value))
    number = float(value)
    return str(int(number)) if number.is_integer() else repr(number)


def _listed(value: Any) -> list[Any]:
    alone = isinstance(value, str | bytes) or not isinstance(value, Iterable)
    return [value] if alone else list(value)


def setting(keyword: str, field: Field, value: Any) -> Any:
    """The value as the extension takes it: a text, or a list of texts. None leaves it unset."""
    try:
        match field.type:
            case "integer" | "real":
                return _number_text(value)
            case "reals":
                return ",".join(map(_number_text, _listed(value))) or None
            case "texts":
                return ["" if one is None else one for one in _listed(value)]
            case "boolean" if isinstance(value, bool | np.bool_):
                return "true" if value else "false"
            case "choice" if isinstance(value, str):
                return value if value in field.choices else value.replace("_", "-")
            case "text" if isinstance(value, str | numbers.Real | np.generic):
                return value
            case "data":
                return value
        raise TypeError
    except TypeError:
        raise InvalidType(f"`{keyword}` takes {type_text(field)}, and not {value!r:.60}") from None


def type_text(field: Field) -> str:
    return {
        "boolean": "bool",
        "integer": "int",
        "real": "float",
        "text": "str | int",
        "reals": "float | Iterable[float]",
        "texts": "str | Iterable[str | int | None]",
        "choice": "Literal[" + ", ".join(f'"{word}"' for word in field.choices) + "]",
        "data": "Any",
    }[field.type]


def _entry(keyword: str, field: Field) -> str:
    default = field.unset_means or ("" if field.default in (None, "", []) else repr(field.default))
    facts = [" | ".join(field.choices), field.range, default and f"default {default}"]
    brackets = "; ".join(filter(None, facts))
    text = f"{keyword}: {field.help}" + (f" ({brackets})" if brackets else "")
    return textwrap.fill(text, 96, initial_indent=" " * 8, subsequent_indent=" " * 12)


Function = TypeVar("Function", bound=Callable[..., Any])


def documented(*calls: str) -> Callable[[Function], Function]:
    """Adds the keywords of these calls to a docstring, each under the calls that take it."""

    def add(function: Function) -> Function:
        takers: dict[str, list[str]] = {}
        for call in calls:
            for group in CALLS[call]:
                takers.setdefault(group, []).append(call)
        sections: dict[str, dict[str, Field]] = {}
        for group, names in sorted(takers.items(), key=lambda pair: len(pair[1])):
            title = "Keywords" + (f" of {', '.join(names)}" if len(calls) > 1 else "")
            sections[title] = sections.get(title, {}) | GROUPS[group]
        function.__doc__ = (function.__doc__ or "").rstrip() + "".join(
            f"\n\n    {title}:\n" + "\n".join(_entry(*pair) for pair in fields.items())
            for title, fields in sections.items()
        )
        return function

    return add
