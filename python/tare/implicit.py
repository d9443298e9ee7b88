"""The alternating least squares of the implicit package, computed by Tare.

    from tare.implicit import AlternatingLeastSquares  # In place of implicit.als.

It has the same arguments, objective, methods and files.
"""

import logging
import os
import time
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy import sparse

import tare
from tare import _arrays, _core
from tare._call import Call

__all__ = ["AlternatingLeastSquares"]

Array = NDArray[Any]
Lists = tuple[Array, Array]
Callback = Callable[[int, float, float | None], object]

_LEAST_PENALTY = 1e-10  # The library wants one above 0, and this is lost in rounding.
_SAVED = (
    *("user_factors", "item_factors", "factors", "regularization", "alpha", "iterations"),
    *("use_native", "use_cg", "cg_steps", "calculate_training_loss", "num_threads"),
)


class AlternatingLeastSquares:
    """Factorizes a users x items matrix of counts, in which a pair weighs `alpha` times its count.

    Any other cell weighs 1, and `regularization` is the penalty on each factor. `use_gpu=None`
    takes a GPU if one is usable. It computes in float32 and returns `dtype`, and `use_native` has
    no effect. A negative count, which implicit reads as a dislike, is refused.

    A list with too few allowed items ends in the id -1, whose score is the least float32.
    """

    def __init__(
        self,
        factors: int = 100,
        regularization: float = 0.01,
        alpha: float = 1.0,
        dtype: DTypeLike = np.float32,
        use_native: bool = True,
        use_cg: bool = True,
        use_gpu: bool | None = None,
        iterations: int = 15,
        calculate_training_loss: bool = False,
        num_threads: int = 0,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        self.factors = factors
        self.regularization = regularization
        self.alpha = alpha
        self.dtype = np.dtype(dtype)
        self.use_native = use_native
        self.use_cg = use_cg
        self.use_gpu = use_gpu
        self.iterations = iterations
        self.calculate_training_loss = calculate_training_loss
        self.num_threads = num_threads
        self.random_state = random_state
        self.cg_steps = 3
        self.fit_callback: Callback | None = None
        self.user_factors: Any = None
        self.item_factors: Any = None
        self._served: dict[str, tuple[Array, tuple[float, float], Any]] = {}

    def fit(
        self, user_items: Any, show_progress: bool = True, callback: Callback | None = None
    ) -> None:
        """Trains, from the present factors if there are any.

        `callback(iteration, seconds, loss)` sees the factors after each sweep. It and
        `calculate_training_loss` make each sweep a fit of its own, which is slower.
        """
        counts = _counts(user_items)
        callback = callback or self.fit_callback
        if not callback and not self.calculate_training_loss:
            self._sweep(counts, self.iterations, show_progress)
            return
        for iteration in range(self.iterations):
            start = time.perf_counter()
            objective = self._sweep(counts, 1, show_progress)
            loss = None
            if self.calculate_training_loss:
                others = counts.shape[0] * counts.shape[1] - counts.nnz
                loss = objective / (self.alpha * float(counts.data.sum(dtype=float)) + others)
                logging.getLogger("implicit").info("loss %.4f", loss)
            if callback:
                callback(iteration, time.perf_counter() - start, loss)

    def recommend(
        self,
        userid: ArrayLike,
        user_items: Any,
        N: int = 10,
        filter_already_liked_items: bool = True,
        filter_items: ArrayLike | None = None,
        recalculate_user: bool = False,
        items: ArrayLike | None = None,
    ) -> Lists:
        """The ids and scores of the best items. `user_items` has one row for each of `userid`."""
        liked = _rows_of(userid, user_items) if filter_already_liked_items else None
        if recalculate_user:
            vectors = self.recalculate_user(userid, user_items)
        else:
            vectors = self._fitted("user")[np.asarray(userid)]
        return self._search("item", vectors, N, items, filter_items, liked=liked)

    def similar_items(
        self,
        itemid: ArrayLike,
        N: int = 10,
        recalculate_item: bool = False,
        item_users: Any = None,
        filter_items: ArrayLike | None = None,
        items: ArrayLike | None = None,
    ) -> Lists:
        """The ids and cosines of the nearest items, of which the item itself is one."""
        if recalculate_item:
            vectors = self.recalculate_item(itemid, item_users)
        else:
            vectors = self._fitted("item")[np.asarray(itemid)]
        return self._search("item", vectors, N, items, filter_items, cosine=True)

    def similar_users(
        self,
        userid: ArrayLike,
        N: int = 10,
        filter_users: ArrayLike | None = None,
        users: ArrayLike | None = None,
    ) -> Lists:
        """As `similar_items`, among the users."""
        vectors = self._fitted("user")[np.asarray(userid)]
        return self._search("user", vectors, N, users, filter_users, cosine=True)

    def recalculate_user(self, userid: ArrayLike, user_items: Any) -> Array:
        """The exact factors for these rows of counts. They are not stored."""
        return self._solve("item", userid, user_items)

    def recalculate_item(self, itemid: ArrayLike, item_users: Any) -> Array:
        """As `recalculate_user`, for rows of an items x users matrix."""
        return self._solve("user", itemid, item_users)

    def partial_fit_users(self, userids: ArrayLike, user_items: Any) -> None:
        """Stores what `recalculate_user` gives. The users may be new."""
        self._store("user", userids, self.recalculate_user(userids, user_items))

    def partial_fit_items(self, itemids: ArrayLike, item_users: Any) -> None:
        """Stores what `recalculate_item` gives. The items may be new."""
        self._store("item", itemids, self.recalculate_item(itemids, item_users))

    def explain(
        self, userid: int, user_items: Any, itemid: int, user_weights: None = None, N: int = 10
    ) -> tuple[float, list[tuple[int, float]], None]:
        """An item's score, and its largest parts by liked item. `user_items` has every user's row.

        The last result stands in for implicit's `user_weights`, which Tare has no need of.
        """
        row = _counts(sparse.csr_matrix(user_items)[[userid]])
        if row.nnz == 0:
            return 0.0, [], None
        history = dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))
        found = tare.Model(self._serving("item")).explain(None, itemid, history=history)
        return found.score, [(int(item), part) for item, part in found.parts[:N]], None

    @property
    def user_norms(self) -> Array:
        return np.asarray(np.maximum(np.linalg.norm(self._fitted("user"), axis=1), 1e-10))

    @property
    def item_norms(self) -> Array:
        return np.asarray(np.maximum(np.linalg.norm(self._fitted("item"), axis=1), 1e-10))

    def to_cpu(self) -> Self:
        return self._on(gpu=False)

    def to_gpu(self) -> Self:
        return self._on(gpu=True)

    def save(self, fileobj_or_path: Any) -> None:
        """Writes a .npz file that implicit loads too."""
        saved = {name: getattr(self, name) for name in _SAVED}
        saved["dtype"] = self.dtype.name
        if isinstance(self.random_state, int | np.integer):
            saved["random_state"] = self.random_state
        np.savez(fileobj_or_path, **{name: v for name, v in saved.items() if v is not None})

    @classmethod
    def load(cls, fileobj_or_path: Any) -> Self:
        """Reads what `save` or implicit wrote."""
        if isinstance(fileobj_or_path, str | os.PathLike):
            fileobj_or_path = os.fspath(fileobj_or_path).removesuffix(".npz") + ".npz"
        model = cls()
        with np.load(fileobj_or_path, allow_pickle=False) as saved:
            for name in {*_SAVED, "dtype", "random_state"} & set(saved):
                value = saved[name]
                setattr(model, name, value if value.ndim else value.item())
        model.dtype = np.dtype(model.dtype)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_served": {}}

    def _on(self, gpu: bool) -> Self:
        other = copy(self)
        other.use_gpu = gpu
        other.user_factors, other.item_factors = copy(self.user_factors), copy(self.item_factors)
        return other

    def _context(self, rows: int | None = None) -> dict[str, Any]:
        """The CPU answers a few rows sooner than a GPU is sent the factors."""
        device = "auto" if self.use_gpu is None else "cuda" if self.use_gpu else "cpu"
        few = rows is not None and rows < 32
        return {"device": "cpu" if few else device, "threads": self.num_threads}

    def _fitted(self, side: str) -> Array:
        factors = getattr(self, f"{side}_factors")
        if factors is None:
            raise tare.InvalidInput(f"the model has no {side} factors: call `fit` first")
        return np.asarray(factors)

    def _model(self, users: Array, items: Array) -> Any:
        sides = _arrays.matrix(users, "user_factors"), _arrays.matrix(items, "item_factors")
        with Call(self._context(1)) as call:
            penalty = self.regularization or _LEAST_PENALTY
            return _core.model_of_factors(call.context, *sides, penalty, self.alpha)

    def _serving(self, side: str) -> Any:
        """A model whose items are this side. It is kept for as long as it shares their array."""
        factors, terms = self._fitted(side), (self.regularization, self.alpha)
        kept = self._served.get(side)
        if kept and kept[0] is factors and kept[1] == terms:
            return kept[2]
        model = self._model(np.zeros_like(factors[:1]), factors)
        if factors.dtype == np.float32 and factors.flags.c_contiguous:
            self._served[side] = factors, terms, model
        return model

    def _sweep(self, counts: Any, sweeps: int, show_progress: bool) -> float:
        """Returns the objective."""
        random = np.random.default_rng(self.random_state)
        start = None
        if self.user_factors is not None or self.item_factors is not None:
            sides = []
            for side, rows in zip(("user", "item"), counts.shape, strict=True):
                given, shape = getattr(self, f"{side}_factors"), (rows, self.factors)
                if given is not None and np.shape(given) != shape:
                    raise tare.InvalidInput(
                        f"`{side}_factors` has the shape {np.shape(given)}, but the matrix and "
                        f"`factors` need {shape}; set it to None to start afresh"
                    )
                sides.append(0.01 * random.random(shape, np.float32) if given is None else given)
            start = tare.Model(self._model(*sides))
        model = tare.fit(
            "pu",
            counts,
            rank=self.factors,
            alpha=1,
            confidence="linear",
            confidence_scale=self.alpha,
            l2=self.regularization or _LEAST_PENALTY,
            l2_exponent=0,
            solver="cg" if self.use_cg else "als",
            cg_steps=self.cg_steps if self.use_cg else None,
            iterations=sweeps,
            seed=int(random.integers(2**63)),
            keep_seen=False,
            warm_start=start,
            progress=None if show_progress else False,
            **self._context(),
        )
        self.user_factors = model.user_factors.astype(self.dtype)
        self.item_factors = model.item_factors.astype(self.dtype)
        self._served.clear()
        assert model.report is not None
        return model.report.objective

    def _search(
        self,
        side: str,
        vectors: Array,
        count: int,
        only: ArrayLike | None,
        without: ArrayLike | None,
        liked: Any = None,
        cosine: bool = False,
    ) -> Lists:
        size = len(self._fitted(side))
        allowed = None
        if only is not None or without is not None:
            allowed = np.full(size, only is None, np.uint8)
        if allowed is not None and only is not None:
            allowed[_indices(only, side)] = 1
            count = min(count, max(int(np.count_nonzero(allowed)), 1))
        if allowed is not None and without is not None:
            allowed[_indices(without, side)] = 0
        queries = _arrays.matrix(np.atleast_2d(vectors), "the factors")
        excluded = None if liked is None else _arrays.csr(liked, "user_items")
        model = self._serving(side)
        with Call(self._context(len(queries))) as call:
            found = _core.search_items(
                call.context, model, queries, count, cosine, allowed, excluded
            )
        ids, scores = found[0], np.maximum(found[1], np.finfo(np.float32).min)
        return (ids[0], scores[0]) if vectors.ndim == 1 else (ids, scores)

    def _solve(self, fixed: str, ids: ArrayLike, matrix: Any) -> Array:
        rows, known = _rows_of(ids, matrix).tocoo(), len(self._fitted(fixed))
        if rows.nnz and rows.col.max() >= known:
            raise IndexError(f"the model has {known} {fixed}s, and so no {fixed} {rows.col.max()}")
        columns = rows.row.astype(np.int32), rows.col.astype(np.int32), rows.data.astype(np.float32)
        model = self._serving(fixed)
        with Call(self._context(rows.shape[0])) as call:
            solved: Array = _core.solve_users(call.context, model, rows.shape[0], *columns)
        return (solved if np.ndim(ids) else solved[0, :]).astype(self.dtype)

    def _store(self, side: str, ids: ArrayLike, solved: Array) -> None:
        places, factors = _indices(ids, side), self._fitted(side)
        if places.max() >= len(factors):
            factors = np.pad(factors, ((0, places.max() + 1 - len(factors)), (0, 0)))
        factors[places] = solved
        setattr(self, f"{side}_factors", factors)
        self._served.pop(side, None)


def _indices(ids: ArrayLike, side: str) -> NDArray[np.int64]:
    indices = np.asarray(list(ids) if isinstance(ids, set) else ids, np.int64)
    if (indices < 0).any():
        raise IndexError(f"there is no {side} {indices.min()}")
    return indices


def _counts(matrix: Any) -> Any:
    """As CSR with no repeated cell. The caller's matrix is not changed."""
    if not sparse.issparse(matrix):
        raise tare.InvalidInput(
            f"counts must be a SciPy sparse matrix, not {type(matrix).__name__}"
        )
    return _arrays.canonical(matrix.reshape(1, -1) if matrix.ndim == 1 else matrix)


def _rows_of(ids: ArrayLike, matrix: Any) -> Any:
    rows = _counts(matrix)
    if rows.shape[0] != np.size(ids):
        raise tare.InvalidInput(
            f"the matrix has {rows.shape[0]} rows for {np.size(ids)} ids; it needs one for each"
        )
    return rows
