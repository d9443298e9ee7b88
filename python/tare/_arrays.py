"""Arrays of any library, as the contiguous ones of one type that the extension takes."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._call import Call
from ._errors import InvalidInput, InvalidType

Floats: TypeAlias = NDArray[np.float32]
# Offsets, columns, values, and the number of columns.
Csr: TypeAlias = tuple[Any, Any, Any, int]

_CUDA, _CUDA_MANAGED = 2, 13  # DLPack's numbers.
_KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}


def is_sparse(data: object) -> bool:
    return hasattr(data, "tocsr")


def is_array(data: object) -> bool:
    return isinstance(data, np.ndarray) or _uses_dlpack(data)


def _uses_dlpack(data: object) -> bool:
    """Arrow's arrays have it too, but not if they hold nulls."""
    return hasattr(data, "__dlpack__") and not hasattr(data, "__arrow_c_array__")


def _gpu_of(data: Any) -> int | None:
    if isinstance(data, np.ndarray) or not _uses_dlpack(data):
        return None
    kind, index = data.__dlpack_device__()
    return int(index) if kind in (_CUDA, _CUDA_MANAGED) else None


def _detached(data: Any) -> Any:
    """PyTorch exports no tensor that has a gradient."""
    return data.detach() if getattr(data, "requires_grad", False) else data


def _borrow(data: Any, stream: int, name: str) -> tuple[Any, np.dtype[Any], list[int]]:
    """The array, its type and its strides. The producer has `stream` wait for its own work."""
    array = _core.GpuArray(_detached(data).__dlpack__(stream=stream))
    layout = array.layout()
    if layout["code"] not in _KINDS:
        raise InvalidType(f"{name} must be of integers, or of floats that NumPy has")
    dtype = np.dtype(f"{_KINDS[layout['code']]}{layout['bits'] // 8}")
    return array, dtype, layout["strides"]


def _download(data: Any, name: str) -> NDArray[Any]:
    array, dtype, strides = _borrow(data, 1, name)
    if 0 in array.shape:
        return np.empty(array.shape, dtype)
    steps = [stride * dtype.itemsize for stride in strides]
    reaches = [step * (size - 1) for step, size in zip(steps, array.shape, strict=True)]
    first = sum(reach for reach in reaches if reach < 0)
    count = sum(map(abs, reaches)) + dtype.itemsize
    return np.ndarray(array.shape, dtype, array.download(first, count), -first, steps)


def on_host(data: Any, name: str) -> NDArray[Any]:
    """Shares the elements if they are on the host."""
    if isinstance(data, np.ndarray):
        return data if np.ma.isMaskedArray(data) else np.asarray(data)
    if _gpu_of(data) is not None:
        return _download(data, name)
    try:
        return np.from_dlpack(_detached(data)) if _uses_dlpack(data) else np.asarray(data)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise InvalidInput(f"{name} is not an array that NumPy can read: {error}") from None


def _in_place(data: Any, dtype: type, name: str, call: Call | None) -> Any:
    """An array on the call's GPU, if it has this type and no gaps."""
    gpu = _gpu_of(data)
    stream = None if gpu is None or call is None else call.stream_for(gpu)
    if stream is None:
        return None
    array, own_type, strides = _borrow(data, stream, name)
    shape = array.shape
    packed = all(
        shape[axis] == 1 or strides[axis] == math.prod(shape[axis + 1 :])
        for axis in range(len(shape))
    )
    return array if packed and own_type == dtype else None


def _converted(array: NDArray[Any], dtype: type, name: str) -> NDArray[Any]:
    if np.issubdtype(dtype, np.integer):
        if array.dtype.kind not in "iu" or np.ma.is_masked(array):
            raise InvalidType(f"{name} must be integers, with none missing")
        limits = np.iinfo(dtype)
        may_wrap = array.size > 0 and not np.can_cast(array.dtype, dtype)
        if may_wrap and not limits.min <= int(array.min()) <= int(array.max()) <= limits.max:
            raise InvalidInput(f"{name} must be at most {limits.max}")
    elif array.dtype.kind not in "biufO":
        raise InvalidType(f"{name} must be real numbers, and not {array.dtype}")
    try:
        # The library refuses what overflows or is masked, with its row.
        with np.errstate(over="ignore"):
            if np.ma.is_masked(array):
                array = np.ma.filled(array.astype(dtype), np.nan)
            return np.require(array, dtype, ["C", "A", "E"])
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"{name} must be numbers: {error}") from None


def _contiguous(data: Any, dtype: type, name: str, call: Call | None) -> Any:
    return _in_place(data, dtype, name, call) or _converted(on_host(data, name), dtype, name)


def vector(data: Any, dtype: type, name: str, call: Call | None = None) -> Any:
    """With a `call`, it may stay on the GPU. A matrix of one column will do."""
    array = _contiguous(data, dtype, name, call)
    if len(array.shape) == 0 or list(array.shape[1:]) not in ([], [1]):
        raise InvalidInput(f"{name} must have one dimension; its shape is {tuple(array.shape)}")
    return array


def matrix(data: Any, name: str, call: Call | None = None) -> Any:
    array = _contiguous(data, np.float32, name, call)
    if len(array.shape) != 2:
        raise InvalidInput(f"{name} must have two dimensions; its shape is {tuple(array.shape)}")
    return array


def sparse_shape(data: Any, name: str) -> tuple[int, int]:
    if len(data.shape) != 2 or data.shape[1] >= 2**31:
        raise InvalidInput(f"{name} must have two dimensions, and fewer than 2^31 columns")
    return int(data.shape[0]), int(data.shape[1])


def canonical(data: Any) -> Any:
    """A sparse matrix as CSR, with ascending columns and repeated entries added up."""
    rows = data.tocsr()
    if data.format == "bsr":  # Its blocks are filled with zeros that nobody gave.
        rows.eliminate_zeros()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def csr(data: Any, name: str, call: Call | None = None) -> Csr:
    """From a sparse matrix, or a dense one."""
    if not is_sparse(data):
        dense = matrix(data, name)
        present = dense != 0
        offsets = np.concatenate([[0], np.cumsum(present.sum(axis=1))]).astype(np.int64)
        return offsets, np.nonzero(present)[1].astype(np.int32), dense[present], dense.shape[1]
    _, columns = sparse_shape(data, name)
    rows = canonical(data)
    return (
        vector(rows.indptr, np.int64, f"the offsets of {name}", call),
        vector(rows.indices[: rows.nnz], np.int32, f"the columns of {name}", call),
        vector(rows.data[: rows.nnz], np.float32, f"the values of {name}", call),
        columns,
    )


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def or_none(array: Floats) -> Floats | None:
    """The library leaves an array that does not apply empty."""
    return array if array.size > 0 else None
