"""Tare's models and weights as scikit-learn estimators, for pipelines and searches.

A parameter is the keyword of that name of `tare.fit` or `tare.weigh`, where None is the default.
"""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    clone,
    is_classifier,
)
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

import tare

__all__ = ["FMClassifier", "FMRegressor", "PUClassifier", "Reweighted"]

Array = NDArray[Any]


def _distinct_rows(X: Any, y: Array, weights: Array) -> tuple[Any, Array, Array]:
    """Each row of positive weight once, with the weight of all its copies, in an order of their own.

    So a weight of 3 gives the very model that three copies do, even under a sampler.
    """
    rows = sparse.csr_array(X, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    key = rows @ np.random.default_rng(0).random(rows.shape[1])
    order = np.lexsort((y, key))
    order = order[weights[order] > 0]
    first = np.ones(len(order), bool)
    tied = np.flatnonzero((np.diff(key[order]) == 0) & (np.diff(y[order]) == 0))
    first[tied + 1] = np.diff((rows[order[tied]] != rows[order[tied + 1]]).indptr) > 0
    return rows[order[first]], y[order[first]], np.add.reduceat(weights[order], *first.nonzero())


class _Supervised(BaseEstimator):
    """`model_` is the fitted `tare.Model`."""

    _kind: ClassVar[Any]

    def _fit(self, X: Any, labels: Array, sample_weight: Any, **fixed: Any) -> Self:
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise tare.InvalidInput("every sample weight is zero")
        options = self.get_params() | fixed
        seed = options.pop("random_state")
        options["seed"] = (
            seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        )
        rows, labels, weights = _distinct_rows(X, labels, weights)
        if is_classifier(self) and labels.min() == labels.max():
            raise tare.InvalidInput("the rows of positive weight have one class, and need two")
        self.model_ = tare.fit(self._kind, rows, labels, weights=weights, progress=False, **options)
        assert self.model_.report is not None
        self.n_iter_ = self.model_.report.iterations
        return self

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=False)
        return self.model_.predict(sparse.csr_array(X)).astype(np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Binary(ClassifierMixin, _Supervised):
    def _fit_classes(self, X: Any, y: Any, sample_weight: Any, **fixed: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float32)
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise tare.InvalidInput(f"Only binary classification is supported; y is {kind}")
        self.classes_, labels = np.unique(y, return_inverse=True)
        return self._fit(X, labels, sample_weight, **fixed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class _Machine(_Supervised):
    _kind = "fm"

    def __init__(
        self,
        rank: int | None = None,
        *,
        solver: str | None = None,
        iterations: int | None = None,
        l2: float | None = None,
        linear_l2: float | None = None,
        form: str | None = None,
        field_starts: list[int] | None = None,
        tune: bool = False,
        device: str | None = None,
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.rank = rank
        self.solver = solver
        self.iterations = iterations
        self.l2 = l2
        self.linear_l2 = linear_l2
        self.form = form
        self.field_starts = field_starts
        self.tune = tune
        self.device = device
        self.threads = threads
        self.random_state = random_state


class FMRegressor(RegressorMixin, _Machine):
    """A factorization machine. By default Gibbs sampling trains it, and learns the penalties."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float32, y_numeric=True)
        return self._fit(X, y.astype(np.float64), sample_weight, task="regression")

    def predict(self, X: Any) -> Array:
        return self._scores(X)


class FMClassifier(_Binary, _Machine):
    """As `FMRegressor`, for two classes. `OneVsRestClassifier` extends it to more."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit_classes(X, y, sample_weight, task="classification")

    def predict_proba(self, X: Any) -> Array:
        positive = self._scores(X)
        return np.column_stack((1 - positive, positive))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class PUClassifier(_Binary):
    """A linear classifier for positive and unlabelled rows. The greater label is the positive one."""

    _kind = "pu-linear"

    def __init__(
        self,
        *,
        loss: str | None = None,
        alpha: float | None = None,
        l2: float | None = None,
        bags: int | None = None,
        tune: bool = False,
        device: str | None = None,
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.l2 = l2
        self.bags = bags
        self.tune = tune
        self.device = device
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit_classes(X, y, sample_weight)
        self.coef_ = self.model_.coefficients.reshape(1, -1)
        self.intercept_ = np.array([self.model_.intercept])
        return self

    def decision_function(self, X: Any) -> Array:
        return self._scores(X)

    def predict(self, X: Any) -> Array:
        positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[positive.astype(int)])


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class Reweighted(MetaEstimatorMixin, BaseEstimator):
    """Fits `estimator` under the weights that make its rows resemble the unlabelled `target`.

    `target` has the columns of X. Without one, all rows weigh the same. `options` has more keywords
    of `tare.weigh`. Of a `Pipeline`, the last step gets the weights. The fitted estimator is
    `estimator_`, and `weighed_` has the weights and their balance.
    """

    def __init__(
        self,
        estimator: Any,
        target: Any = None,
        *,
        method: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.method = method
        self.options = options

    def fit(self, X: Any, y: Any) -> Self:
        weights = {}
        self.weighed_ = None
        if self.target is None:
            warnings.warn(
                "there is no `target`, so no row is weighed", tare.TareWarning, stacklevel=2
            )
        else:
            options: dict[str, Any] = {"method": self.method, **(self.options or {})}
            self.weighed_ = tare.weigh(X, self.target, **options)
            step, prefix = self.estimator, ""
            while hasattr(step, "steps") and not get_config()["enable_metadata_routing"]:
                name, step = step.steps[-1]
                prefix += f"{name}__"
            weights[f"{prefix}sample_weight"] = self.weighed_.weights
        self.estimator_ = clone(self.estimator).fit(X, y, **weights)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def predict(self, X: Any) -> Any:
        return self._fitted().predict(X)

    @_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self._fitted().predict_proba(X)

    @_inner_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self._fitted().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return self._fitted().score(X, y, sample_weight=sample_weight)

    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in (
            "estimator_type",
            "classifier_tags",
            "regressor_tags",
            "target_tags",
            "input_tags",
        ):
            setattr(tags, name, getattr(inner, name))
        tags.input_tags.sparse &= self.target is None  # Weighing takes tables.
        return tags
