"""Arrays on a GPU, through DLPack. They need the emulator's build, whose CUDA can be called."""

import ctypes
import functools
import shutil
import subprocess
from typing import Any

import numpy as np
import pytest
import tare
from numpy.testing import assert_allclose, assert_array_equal
from tare import _core

HOST_TO_DEVICE, NON_BLOCKING, CUDA = 1, 1, 2
pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def symbols() -> dict[str, int]:
    """The addresses of the extension's functions, hidden ones included."""
    if not shutil.which("nm") or not tare.devices()[1].usable:
        return {}
    listed = subprocess.check_output(["nm", "--defined-only", _core.__file__], text=True)
    offsets = {name: int(at, 16) for at, _, name in map(str.split, listed.splitlines())}
    if "tare_emulated_dlopen" not in offsets:
        return {}
    entry = ctypes.cast(ctypes.CDLL(_core.__file__).PyInit__core, ctypes.c_void_p).value or 0
    start = entry - offsets["PyInit__core"]
    return {name: start + at for name, at in offsets.items()}


def cuda(name: str, *arguments: int) -> None:
    found = (at for symbol, at in symbols().items() if symbol.startswith(f"_Z{len(name)}{name}"))
    address = symbols().get(name) or next(found)
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * len(arguments))(address)
    assert function(*arguments) == 0


def made_by(name: str, argument: int) -> int:
    handle = ctypes.c_void_p()
    cuda(name, ctypes.addressof(handle), argument)
    return handle.value or 0


class OnGpu:
    """A view of an array, which gets its elements only on the stream that the consumer names.

    The emulator runs a stream when the host waits for it, so a read on any other finds no data.
    """

    def __init__(self, whole: Any, dtype: str, view: Any = ...) -> None:
        self.whole = np.array(whole, dtype)
        self.view = self.whole[view]
        self.streams: list[int] = []

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, 0

    def __dlpack__(self, *, stream: int) -> Any:
        self.streams.append(stream)
        size = self.whole.nbytes
        memory, pinned = made_by("cudaMalloc", size), made_by("cudaMallocHost", size)
        ctypes.memmove(pinned, self.whole.ctypes.data, size)
        cuda("cudaMemcpyAsync", memory, pinned, size, HOST_TO_DEVICE, 0 if stream == 1 else stream)
        capsule = self.view.__dlpack__()
        tensor = pointer_of(capsule, b"dltensor")  # It starts with the data, and then the device.
        ctypes.c_void_p.from_address(tensor).value = (
            memory + self.view.ctypes.data - self.whole.ctypes.data
        )
        ctypes.c_int32.from_address(tensor + 8).value = CUDA
        return capsule


pytestmark = pytest.mark.skipif(not symbols(), reason="needs the emulated GPU")

USERS, ITEMS = np.divmod(np.arange(0, 48, 2) + np.arange(24) // 3 % 2, 6)
VALUES = 1 + (USERS * ITEMS) % 5
SMALL: dict[str, Any] = {"rank": 2, "iterations": 1}


@pytest.mark.parametrize("own_stream", [False, True])
def test_arrays_are_read_in_place_on_the_callers_stream(own_stream: bool) -> None:
    stream = made_by("cudaStreamCreateWithFlags", NON_BLOCKING) if own_stream else None
    arrays = OnGpu(USERS, "i4"), OnGpu(ITEMS, "i4"), OnGpu(VALUES, "f4")
    model = tare.fit("mf", tare.Indices(*arrays, shape=(8, 6)), stream=stream, **SMALL)
    wanted = tare.fit("mf", tare.Indices(USERS, ITEMS, VALUES), device="cuda", **SMALL)
    assert_array_equal(model.user_factors, wanted.user_factors)
    assert [one.streams for one in arrays] == [[stream or 1]] * 3


def test_a_kept_log_is_ready_for_a_later_stream() -> None:
    log = tare.read_log(tare.Indices(OnGpu(USERS, "i4"), OnGpu(ITEMS, "i4"), shape=(8, 6)))
    model = tare.fit("pu", log, device="cuda", **SMALL)
    wanted = tare.fit("pu", tare.Indices(USERS, ITEMS), device="cuda", **SMALL)
    assert_array_equal(model.user_factors, wanted.user_factors)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_other_types_and_strides_go_through_the_host(device: str) -> None:
    pairs = np.column_stack([USERS, ITEMS])
    log = (
        OnGpu(pairs, "i8", np.s_[:, 0]),
        OnGpu(pairs[::-1], "i4", np.s_[::-1, 1]),
        OnGpu(VALUES, "f2"),
    )
    weights = OnGpu(np.repeat(VALUES, 2), "f4", np.s_[::2])
    model = tare.fit("mf", log, weights=weights, device=device, **SMALL)
    wanted = tare.fit("mf", (USERS, ITEMS, VALUES), weights=VALUES, device=device, **SMALL)
    assert_array_equal(model.user_factors, wanted.user_factors)


def test_a_matrix_of_features_and_a_model_on_the_gpu() -> None:
    rows, labels = np.column_stack([USERS, ITEMS]), USERS > ITEMS
    model = tare.fit("pu-linear", rows, labels, device="cpu")
    for given in (OnGpu(rows, "f4"), OnGpu(rows[:, ::-1], "f4", np.s_[:, ::-1])):
        assert_allclose(model.predict(given, device="cuda"), model.predict(rows), atol=1e-5)
    factors = tare.fit("pu", (USERS, ITEMS), device="cpu", **SMALL)
    moved = factors.to("cuda")
    assert dict(moved.recommend(0)) == pytest.approx(dict(factors.recommend(0)), abs=1e-3)
    assert_array_equal(moved.item_factors, factors.item_factors)
