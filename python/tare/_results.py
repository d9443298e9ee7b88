"""The plain results of fits and evaluations, and plots."""

import pathlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ._arrays import Floats
from ._frames import Frame, rows_frame
from ._logs import Path
from ._settings import keywords_of


@dataclass(frozen=True)
class Plot:
    """A picture, which shows in a notebook."""

    svg: str = field(repr=False)

    def save(self, path: Path) -> None:
        """Writes it as SVG."""
        pathlib.Path(path).write_text(self.svg, encoding="utf-8", errors="replace")

    def _repr_svg_(self) -> str:
        return self.svg


def _as_arguments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in keywords_of(values).items())


def _candidate(row: dict[str, Any]) -> dict[str, Any]:
    """Its settings become one text, as they would be typed."""
    if "weighting" in row:
        return row | {"weighting": _as_arguments(row["weighting"])}
    settings = {name: one[0] if len(one) == 1 else one for name, one in row["settings"].items()}
    return row | {"columns": ",".join(row["columns"]), "settings": _as_arguments(settings)}


@dataclass(frozen=True, eq=False)
class Adaptation:
    """Whether weighting helps, and which weightings were tried.

    `finding` is "helps", "hurts" or "cannot tell". `gain` is in basis points (1e-4) of the
    unweighted error, and is free of the luck in the best of `candidates`. `weighting` has the
    keywords of the rule that was chosen for a log, if any.
    """

    finding: str
    gain: float
    standard_error: float
    unweighted_error: float
    scored_rows: int
    weighting: dict[str, Any]
    candidates: Frame = field(repr=False)

    @classmethod
    def _of(cls, found: dict[str, Any], library: str) -> Self:
        made: dict[str, Any] = found | {
            "weighting": keywords_of(found["weighting"]),
            "candidates": rows_frame([_candidate(row) for row in found["candidates"]], library),
        }
        return cls(**{name: made[name] for name in cls.__dataclass_fields__})


def adaptation(found: dict[str, Any] | None, library: str) -> Adaptation | None:
    return None if found is None else Adaptation._of(found, library)


@dataclass(frozen=True, eq=False)
class FitReport:
    """What training did.

    `options` has the keywords that had an effect, and `chosen` names those that were set from the
    data. `tuning` has a row for each trial, and `balance` one for each matched coordinate.
    """

    iterations: int
    objective: float
    warnings: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    chosen: list[str] = field(default_factory=list)
    validation_error: float | None = None
    resumed_iterations: int = 0
    adaptation: Adaptation | None = None
    tuning: Frame | None = field(default=None, repr=False)
    balance: Frame | None = field(default=None, repr=False)
    new_users: int | None = None
    new_items: int | None = None


def fit_report(found: dict[str, Any], library: str) -> FitReport:
    trials = [keywords_of(trial) for trial in found["tuning"]]
    converted: dict[str, Any] = {
        "options": keywords_of(found["options"]),
        "chosen": list(keywords_of(dict.fromkeys(found["chosen"]))),
        "adaptation": adaptation(found["adaptation"], library),
        "tuning": rows_frame(trials, library) if trials else None,
        "balance": rows_frame(found["balance"], library) if found["balance"] else None,
    }
    return FitReport(**(found | converted))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, float]):
    """A model's figures by name, such as "rmse" or "ndcg".

    `metrics` also has their standard errors, and in ranking the figures of the popular items.
    `differences` compares them with those of the model `against`.
    """

    figures: dict[str, float]
    metrics: Frame
    differences: Frame | None
    by_user: Frame | None
    rows: int
    count: int
    users: int
    coverage: float
    notes: list[str]
    warnings: list[str]

    def __getitem__(self, name: str) -> float:
        return self.figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{name}={value:.4g}' for name, value in self.items())})"


class Explanation(NamedTuple):
    """A score, split into `base` and a part for each item of the user's history, largest first."""

    score: float
    base: float
    parts: list[tuple[Any, float]]


class MachineParameters(NamedTuple):
    """One of a factorization machine's `samples`, with a row for each of `features`."""

    features: list[str]
    samples: int
    bias: float
    linear: Floats
    factors: Floats
