"""`validate`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

from . import _core, _frames, _inputs
from ._arrays import Floats, or_none
from ._call import Call
from ._errors import InvalidInput, InvalidType
from ._results import Adaptation, Plot
from ._settings import CALLS, documented
from ._weigh import dataset, weighing_call, weighing_data

if TYPE_CHECKING:
    from ._keywords import ValidateKeywords


@dataclass(frozen=True, eq=False)
class Verdict(Adaptation):
    """What `validate` returns: an `Adaptation`, with the weights to train with.

    Those are the best candidate's if it gains, and else the base weights or ones. `measure` says
    what the errors are, and `scored_target` whether they are the target's or held-out rows'.
    """

    measure: str
    scored_target: bool
    weights: Floats = field(repr=False)
    user_weights: Floats | None = field(repr=False)
    item_weights: Floats | None = field(repr=False)
    notes: list[str] = field(repr=False)
    warnings: list[str] = field(repr=False)
    svg: str = field(repr=False)

    def plot(self) -> Plot:
        """Each candidate's gain, with two standard errors to each side."""
        return Plot(self.svg)


def _own_learner(call: Call, estimator: Any, data: tuple[Any, Any], rows: tuple[Any, Any]) -> Any:
    """`data` is the source and the target as they were given, and `rows` as they were opened."""
    from ._learner import Learner, takes_frames

    own, weighing = call.settings["validate"], call.settings["validate_weigh"]
    if "label" not in own:
        raise InvalidInput("give `label`, the column to predict")
    tables = [_frames.from_capsule(one.table()) for one in rows]
    label = rows[0].column_name(own["label"]) or own["label"]
    labels = _frames.column_of(tables[0], label, "the source")
    target_label = rows[1].column_name(label)

    apart = [label, weighing.get("weigh.base_column"), weighing.get("weigh.target_column")]
    leave_out = [one for one in apart if one is not None and rows[0].column_name(one)]
    leave_out += weighing.get("weigh.leave_out", [])
    choice = {"columns": own.pop("features", []), "leave_out": leave_out}
    names = _core.feature_columns(call.context, *rows, choice)
    if label in names:
        raise InvalidInput(f"the label '{label}' cannot be one of the `features`")

    if takes_frames(estimator):
        features = []
        for given, opened, table in zip(data, rows, tables, strict=True):
            if _inputs.is_frame(given):
                table = _frames.to_table(given, "the data")
            chosen = table.select([opened.column_name(name) or name for name in names])
            library = _frames.library_of(data[0])
            features.append(_frames.to_frame(chosen.rename_columns(names), library))
    else:
        encoding = {"columns": names, "categorical": weighing.get("weigh.categorical", [])}
        features = _core.encode_tables(*rows, encoding)
    target_labels = None if target_label is None else tables[1].column(target_label)
    return Learner(estimator, features, labels, target_labels, int(own.get("seed", 0)))


@documented("validate")
def validate(
    source: Any, target: Any, *, learner: Any = None, **options: Unpack[ValidateKeywords]
) -> Verdict:
    """Says whether weighting helps a model on rows like the target's, and which weighting.

        tare.validate(train, recent, label="churned", learner=HistGradientBoostingClassifier())

    It trains with and without each candidate's weights. `learner` is one of the names below, or any
    scikit-learn estimator. A factorization also takes the keywords of its `fit`.

    An estimator is cloned for each trial, and scored by squared error, by log loss or, without
    probabilities, by its share of mistakes. A pipeline gets the feature columns as they are; any
    other estimator gets them standardised, with levels and missing cells encoded. One that takes no
    `sample_weight` is trained on rows that are drawn by their weights.
    """
    named = learner is None or isinstance(learner, str)
    if not named and (isinstance(learner, type) or not hasattr(learner, "fit")):
        raise InvalidType("`learner` takes a name, or a scikit-learn estimator such as Ridge()")
    groups = CALLS["validate"]
    if named and options.get("label") is None and learner not in ("ridge", "logistic"):
        model = learner if learner in ("svdpp", "pu") else "mf"
        groups = (f"validate_{model}", *groups, *([] if model == "svdpp" else ["graphs"]))
    with weighing_call({**options, "learner": learner if named else None}, groups) as call:
        source, target = _inputs.settled(source), _inputs.settled(target)
        text = call.settings["validate_weigh"].get("weigh.categorical", ())
        rows = dataset(call, source, "the source", text)
        if target is None:
            raise InvalidType("a verdict needs a target: rows like those that the model will meet")
        given = weighing_data(call, source, target, text) | _inputs.graphs(call)
        own = None
        if not named:
            own = _own_learner(call, learner, (source, target), (rows, given["target"]))
        settings: dict[str, Any] = {}
        for group, values in call.settings.items():
            settings |= values if group.startswith("validate") else {}
        found = _core.validate(call.context, rows, settings, given | {"learner": own})
        found |= {name: or_none(found[name]) for name in ("user_weights", "item_weights")}
        found |= {} if own is None else {"measure": own.measure}
        return Verdict._of(found, _frames.library_of(source))
