"""A scikit-learn estimator as the learner of a verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ._errors import InvalidInput

# A classifier that is sure and wrong costs 14, and not infinity.
_LEAST_PROBABILITY = 1e-6


def _passed_on_to(estimator: Any) -> Any:
    """The estimator that a search or a transformed target hands its data and arguments to."""
    if hasattr(estimator, "refit"):
        return getattr(estimator, "estimator", None)
    return getattr(estimator, "regressor", None)


def takes_frames(estimator: Any) -> bool:
    inner = _passed_on_to(estimator)
    return isinstance(estimator, Pipeline) or (inner is not None and takes_frames(inner))


def _weight_keyword(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{step}__{keyword}"
    if (inner := _passed_on_to(estimator)) is not None:
        return _weight_keyword(inner)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _drawn(weights: NDArray[Any], seed: int) -> NDArray[Any]:
    """Systematic resampling: a row comes as often as its weight, rounded up or down."""
    ends = np.cumsum(weights / weights.mean(dtype=np.float64), dtype=np.float64)
    points = np.arange(len(weights)) + np.random.default_rng(seed).random()
    return np.minimum(np.searchsorted(ends, points, side="right"), len(weights) - 1)


class Learner:
    """Has the members of the library's `Learner`. The labels are Arrow columns."""

    def __init__(
        self, estimator: Any, features: Sequence[Any], labels: Any, target_labels: Any, seed: int
    ) -> None:
        self._estimator = estimator
        self._features = features
        self._seed = seed
        self._keyword = _weight_keyword(estimator)
        parameters = estimator.get_params()
        self._seeds = {k: v for k, v in parameters.items() if k.endswith("random_state")}
        columns = [labels] if target_labels is None else [labels, target_labels]
        self._labels = [np.asarray(column) for column in columns]
        self._labelled = [~np.asarray(column.is_null(nan_is_null=True)) for column in columns]

        self.scores_target = target_labels is not None and bool(self._labelled[1].any())
        self.squared = not is_classifier(estimator)
        self.seeded = bool(self._seeds) or self._keyword is None
        self._probable = hasattr(estimator, "predict_proba")
        self.measure = "RMSE" if self.squared else "log loss" if self._probable else "error rate"
        if self.squared and self._labels[0].dtype == object:
            raise InvalidInput("`label` is text, which needs a classifier")
        if self.scores_target and self._labels[0].dtype != self._labels[1].dtype:
            raise InvalidInput("`label` is text in one table, and numbers in the other")

    def _trained(self, weights: NDArray[np.float32], repeat: int) -> Any:
        seeds = {
            name: ((own if isinstance(own, int) else self._seed) + repeat) % 2**32
            for name, own in self._seeds.items()
        }
        estimator = clone(self._estimator).set_params(**seeds)
        rows = np.flatnonzero((weights > 0) & self._labelled[0])
        arguments = {}
        if self._keyword is None:
            rows = rows[_drawn(weights[rows], self._seed + repeat)]
        else:
            arguments[self._keyword] = weights[rows].astype(np.float64)
        with sklearn.config_context(enable_metadata_routing=False):
            features = _safe_indexing(self._features[0], rows)
            estimator.fit(features, self._labels[0][rows], **arguments)
        return estimator

    def _losses_of(self, estimator: Any, features: Any, labels: NDArray[Any]) -> Any:
        if self.squared:
            return (np.ravel(estimator.predict(features)) - labels) ** 2
        if not self._probable:
            return estimator.predict(features) != labels
        right = labels[:, None] == np.asarray(estimator.classes_)
        chances = (estimator.predict_proba(features) * right).sum(axis=1)
        return -np.log(np.maximum(chances, _LEAST_PROBABILITY))

    def losses(
        self, weights: NDArray[np.float32], held_out: NDArray[np.uint8], repeat: int
    ) -> NDArray[np.float64]:
        """Those of the held-out rows, or else of the target's; NaN where there is no label."""
        side = 0 if held_out.size > 0 else 1
        scored = np.flatnonzero(held_out) if side == 0 else np.arange(len(self._labels[1]))
        labelled = self._labelled[side][scored]
        losses = np.full(len(scored), np.nan)
        if (rows := scored[labelled]).size > 0:
            features = _safe_indexing(self._features[side], rows)
            estimator = self._trained(weights, repeat)
            losses[labelled] = self._losses_of(estimator, features, self._labels[side][rows])
        return losses
