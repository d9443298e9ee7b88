"""A trained model of any kind."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _core, _frames, _inputs, _lists
from ._arrays import Floats, or_none, read_only
from ._call import Call, Place, issue_warnings, serving_context
from ._errors import InvalidInput, InvalidType
from ._frames import Frame, rows_frame
from ._ids import IdType, Origin, id_list
from ._lists import checked_count
from ._logs import Path, as_log, checked_path, is_path
from ._results import Evaluation, Explanation, FitReport, MachineParameters
from ._settings import CALLS, documented, keywords_of

if TYPE_CHECKING:
    from ._keywords import (
        ContextKeywords,
        EvaluateKeywords,
        FoldInKeywords,
        PredictKeywords,
        UpdateKeywords,
        WithFeaturesKeywords,
    )


class Model:
    """What `fit` and `load` return. It never changes, so many threads may use it at once.

    Calls on many rows compute where it was trained, unless their keywords say otherwise. Those for
    one user or item run on the CPU, unless `to` has moved it. `report` says what training did.
    """

    def __init__(
        self,
        held: Any,
        origin: Origin | None = None,
        place: Place = (),
        report: FitReport | None = None,
    ) -> None:
        self._held = held
        self._origin = origin or Origin.of_note(held.note)
        self._place = place
        self._serving = _lists.on_cpu(place)
        self._facts = held.describe()
        self.report = report

    def __repr__(self) -> str:
        return f"<tare.Model of kind '{self.kind}' and rank {self.rank}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._held.bytes(self._origin.note()), self.report)

    def _call(self, options: Any, name: str = "context") -> Call:
        return Call(options, CALLS[name], self._place)

    @property
    def kind(self) -> str:
        """As `fit` takes it, or "multilabel"."""
        return str(self._held.kind)

    @property
    def rank(self) -> int:
        return int(self._facts["rank"])

    @cached_property
    def _factors(self) -> Any:
        return self._held.factors(serving_context(self._serving))

    @cached_property
    def _numbers(self) -> dict[str, Any]:
        return dict(self._factors.arrays())

    @cached_property
    def user_ids(self) -> NDArray[Any]:
        """In the order of the rows of `user_factors`."""
        return read_only(self._origin.users.numpy(self._factors.user_ids))

    @cached_property
    def item_ids(self) -> NDArray[Any]:
        """In the order of the rows of `item_factors`."""
        return read_only(self._origin.items.numpy(self._factors.item_ids))

    @property
    def user_factors(self) -> Floats:
        """score = mean + user bias + item bias + user factor . item factor. All are read-only."""
        return read_only(self._numbers["user_factors"])

    @property
    def item_factors(self) -> Floats:
        return read_only(self._numbers["item_factors"])

    @property
    def user_biases(self) -> Floats | None:
        return or_none(read_only(self._numbers["user_biases"]))

    @property
    def item_biases(self) -> Floats | None:
        return or_none(read_only(self._numbers["item_biases"]))

    @property
    def mean(self) -> float:
        return float(self._numbers["mean"])

    @property
    def weighting(self) -> dict[str, Any]:
        """The keywords of the rule that its rows were weighed by."""
        return keywords_of(self._numbers["weighting"])

    @property
    def coefficients(self) -> NDArray[np.float64]:
        """Of a linear model, one for each column: score = coefficients . row + intercept."""
        dense = np.zeros(self._linear("column_count"))
        dense[self._linear("columns")] = self._linear("coefficients")
        return dense

    @property
    def intercept(self) -> float:
        return float(self._linear("intercept"))

    def _linear(self, name: str) -> Any:
        if name not in self._facts:
            raise AttributeError(f"a model of kind '{self.kind}' has no coefficients or intercept")
        return self._facts[name]

    def parameters(self, sample: int = 0) -> MachineParameters:
        """Those of a factorization machine, which under mcmc averages many samples of them."""
        found = self._held.parameters(sample)
        found["factors"] = found["factors"].reshape(len(found["features"]), -1)
        return MachineParameters(**found)

    @cached_property
    def _features(self) -> list[str]:
        return self._origin.features(self._held)

    def _rows(self, call: Call, data: Any, labels: Any = None, pairs: bool = False) -> Any:
        if self._facts["takes_log"]:
            if labels is not None:
                raise InvalidInput("the model takes a log, which has its own values, and no labels")
            log = as_log(call, data, "the log", self._origin, pairs, call.data.get("weights"))
            return _inputs.log_rows(log).held
        if is_path(data):
            return self._held.read(_inputs.labelled_file(call, data, labels))
        columns = self._origin.columns
        if labels is None and not pairs and columns and _inputs.is_frame(data):
            labels = columns[-1] or None
        return _inputs.feature_rows(call, data, labels, self.kind, "the data", self._features).held

    def predict(self, data: Any, items: Any = None, **options: Unpack[PredictKeywords]) -> Floats:
        """A value for each row of a log or of features; or for each pair of users and `items`.

        One user or item stands for as many as the other side has. The value of a machine's
        classifier is a probability, and that of a multi-label example its best label.
        """
        with self._call(options, "predict") as call:
            data = data if items is None else _lists.paired(data, items)
            rows = self._rows(call, data, pairs=True)
            values: Floats = self._held.predict(call.context, rows)
            return values

    def recommend(
        self,
        user: Any = None,
        count: int = 10,
        *,
        history: Any = None,
        factor: Any = None,
        allow: Any = None,
        deny: Any = None,
        deny_pairs: Any = None,
        include_seen: bool = False,
    ) -> list[tuple[Any, float]]:
        """One user's best items that they have not had, as pairs of id and score.

        A user whom the model does not know gets the popular items, with a warning. `history` has
        what a new or known user has done since training: items, the latest last, or a dict of
        their ratings or counts, or a Series of those whose index is the column of items. `factor`
        stands in place of a user. `allow` and `deny` are lists of items, and `deny_pairs` is a log.
        """
        if factor is not None:
            if user is not None or history is not None:
                raise InvalidInput("`factor` stands in place of a user and a `history`")
            factor = _arrays.vector(factor, np.float32, "`factor`")
        elif user is None and history is None:
            raise InvalidType("give a user, a `history` or a `factor`")
        items = self._origin.items
        scored = self._held.recommend(
            serving_context(self._serving),
            "" if user is None else user,
            _lists.history(history, self._origin),
            factor,
            checked_count(count),
            bool(include_seen),
            _lists.id_filter(allow, deny, deny_pairs, self._origin),
            items.kind,
        )
        issue_warnings()
        return items.pairs(scored)

    def recommend_many(
        self,
        users: Any = None,
        count: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        deny_pairs: Any = None,
        include_seen: bool = False,
        **options: Unpack[ContextKeywords],
    ) -> Frame:
        """As `recommend` for these users, or for all, and much faster than a call for each.

        The table has user, rank from 1, item, score, and whether these are the popular items.
        """
        with self._call(options) as call:
            asked = None if users is None else id_list(users, "`users`")
            wanted = _lists.id_filter(allow, deny, deny_pairs, self._origin)
            found = self._held.recommend_many(
                call.context, asked, checked_count(count), bool(include_seen), wanted
            )
        owners = self._ids("user") if asked is None else _lists.as_given(users, asked)
        table = _lists.table(found, ("user", owners), ("item", self._ids("item")))
        return _frames.to_frame(table, self._origin.library)

    def _ids(self, side: str) -> Any:
        return self._id_type(side == "user").array(getattr(self._factors, f"{side}_ids"))

    def _id_type(self, users: bool) -> IdType:
        return self._origin.users if users else self._origin.items

    def similar(
        self, id: Any, count: int = 10, *, users: bool = False, allow: Any = None, deny: Any = None
    ) -> list[tuple[Any, float]]:
        """The other items, or `users`, whose factors have the greatest cosine with this one's."""
        ids = self._id_type(users)
        wanted = _lists.id_filter(allow, deny, None, self._origin)
        context = serving_context(self._serving)
        scored = self._held.similar(
            context, id, checked_count(count), bool(users), wanted, ids.kind
        )
        issue_warnings()
        return ids.pairs(scored)

    def similar_all(
        self,
        count: int = 10,
        *,
        users: bool = False,
        allow: Any = None,
        deny: Any = None,
        **options: Unpack[ContextKeywords],
    ) -> Frame:
        """As `similar` for each. The table has id, rank from 1, similar and score."""
        with self._call(options) as call:
            wanted = _lists.id_filter(allow, deny, None, self._origin)
            found = self._held.similar_all(call.context, checked_count(count), bool(users), wanted)
        ids = self._ids("user" if users else "item")
        table = _lists.table(found, ("id", ids), ("similar", ids)).drop_columns(["popular"])
        return _frames.to_frame(table, self._origin.library)

    def explain(self, user: Any, item: Any, *, history: Any = None) -> Explanation:
        """Splits an item's score among the user's items. With a `history`, `user` may be None."""
        items = self._origin.items
        score, base, parts = self._held.explain(
            serving_context(self._serving),
            "" if user is None else user,
            _lists.history(history, self._origin),
            item,
            items.kind,
        )
        issue_warnings()
        return Explanation(score, base, items.pairs(parts))

    @documented("evaluate")
    def evaluate(
        self,
        test: Any,
        labels: Any = None,
        *,
        against: Model | None = None,
        **options: Unpack[EvaluateKeywords],
    ) -> Evaluation:
        """Measures the model on held-out rows, and compares it with the model `against`."""
        if against is not None and not isinstance(against, Model):
            raise InvalidType("`against` takes a model")
        if against is not None and self.kind == "multilabel":  # The library has no names for it.
            own, other = self._features, against._features
            if own and other and own != other:  # Both get the same matrix.
                raise InvalidInput(
                    f"`against` has the features {', '.join(other)}, and this model "
                    f"{', '.join(own)}; they must be the same, in the same order"
                )
        with self._call(options, "evaluate") as call:
            test = _inputs.settled(test)
            rows = self._rows(call, test, labels)
            lists = [call.data.get(name) for name in ("allow", "deny", "deny_pairs")]
            given = {
                "weights": _inputs.all_weights(call, test)["weights"],
                "filter": _lists.id_filter(lists[0], lists[1], lists[2], self._origin),
                "against": against and against._held,
                "integer_columns": ["user"] if self._origin.users.kind == "i" else [],
            }
            found = self._held.evaluate(call.context, rows, call.settings["evaluate"], given)
        library = _frames.library_of(test) or self._origin.library
        found["figures"] = {row["metric"]: row["value"] for row in found["metrics"]}
        for name in ("metrics", "differences"):
            found[name] = rows_frame(found[name], library) if found[name] else None
        if found["by_user"] is not None:
            table = _frames.from_capsule(found["by_user"])
            table = table.set_column(0, "user", self._origin.users.cast(table["user"]))
            found["by_user"] = _frames.to_frame(table, library)
        return Evaluation(**found)

    @documented("update")
    def update(self, rows: Any, **options: Unpack[UpdateKeywords]) -> Model:
        """A new model that also has these rows, and their new users and items."""
        with self._call(options, "update") as call:
            rows = _inputs.settled(rows)
            log = as_log(call, rows, "the log", self._origin, aside=call.data.get("weights"))
            given = _inputs.all_weights(call, rows) | _inputs.graphs(call)
            given |= _inputs.both_sides(call, self._held)
            settings = call.settings["update"]
            held, found = _core.update(call.context, self._held, log._held, settings, given)
            return Model(held, self._origin, call.place, FitReport(**found))

    @documented("fold_in")
    def fold_in(
        self, rows: Any, *, items: bool = False, **options: Unpack[FoldInKeywords]
    ) -> Model:
        """A model of these rows' users alone; or this one with their new `items`. Nothing else moves."""
        with self._call(options, "fold_in") as call:
            rows = _inputs.settled(rows)
            log = as_log(call, rows, "the log", self._origin, aside=call.data.get("weights"))
            weights = _inputs.all_weights(call, rows)["weights"]
            settings = call.settings["fold_in"]
            held = self._held.fold_in(call.context, log._held, not items, settings, weights)
            users = (self if items else log)._origin.users
            return Model(held, dataclasses.replace(self._origin, users=users), call.place)

    def with_features(
        self, *, users: Any = None, items: Any = None, **options: Unpack[WithFeaturesKeywords]
    ) -> Model:
        """A copy that also has these users or items, whose features are as `fit` takes them.

        The users of a multi-label model are examples, to recommend labels for.
        """
        with self._call(options, "with_features") as call:
            held = self._held
            for name, data in (("users", users), ("items", items)):
                if data is not None:
                    side, settings = name == "users", call.settings["features"]
                    features, _ = _inputs.side_features(
                        call, data, settings, f"`{name}`", held, side
                    )
                    held = held.with_features(call.context, features, side)
            return Model(held, self._origin, call.place)

    def to(self, device: Any, threads: int | None = None) -> Model:
        """A copy whose arrays lie on "cpu", "cuda" or "cuda:1", where all its calls then compute."""
        with self._call({"device": device, "threads": threads}) as call:
            held = self._held.on_device(serving_context(call.place))
        moved = Model(held, self._origin, call.place, self.report)
        moved._serving = call.place
        return moved

    def save(self, path: Path) -> None:
        """Writes a file for `load`, the program or C++. It appears whole or not at all."""
        self._held.save(checked_path(path), self._origin.note())

    def export(self, folder: Path) -> list[str]:
        """Writes its numbers as .npy and its ids as text, and returns the files' names."""
        return list(self._held.export(checked_path(folder)))


def _unpickled(state: bytes, report: FitReport | None) -> Model:
    return Model(_core.model_from_bytes(state), report=report)
