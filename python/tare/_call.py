"""What surrounds a call: its keywords, its context, the progress bar and the warnings."""

import inspect
import os
import re
import threading
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from . import _core
from ._errors import Error, InvalidType, TareWarning
from ._progress import Bar, is_watched
from ._settings import CALLS, GROUPS, keyword_of, setting

# A context's settings, which are a key to the one that a thread keeps.
Place = tuple[tuple[str, str], ...]

os.register_at_fork(before=_core.end_workers)


class Device(NamedTuple):
    """One entry of `devices`. The description is the hardware, or why it is unusable."""

    name: str
    usable: bool
    description: str


def devices() -> list[Device]:
    """The CPU, then each GPU."""
    return [Device(**row) for row in _core.devices()]


def issue_warnings() -> None:
    """Issues the library's warnings at the caller's line."""
    if texts := _core.take_warnings():
        level, frame = 1, inspect.currentframe()
        while frame is not None and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        for text in dict.fromkeys(texts):
            warnings.warn(with_keywords(text), TareWarning, stacklevel=level)


def with_keywords(message: str) -> str:
    """The library names a field in backticks, as `training.patience` or `header=false`."""
    renamed = {
        "graph.users": "user_graph",
        "graph.items": "item_graph",
        "features.users": "user_features",
        "features.items": "item_features",
    }

    def keyword(match: re.Match[str]) -> str:
        name = re.sub(r"^(weigh|weighing|mf|svdpp|pu)\.", "", match[1])
        name = renamed.get(name) or keyword_of(name)
        if match[2] is None:
            return f"`{name}`"
        parts = [
            part.title()
            if part in ("true", "false")
            else part
            if re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", part)
            else f'"{part}"'
            for part in match[2].split(",")
        ]
        return f"`{name}={parts[0]}`" if len(parts) == 1 else f"`{name}=[{', '.join(parts)}]`"

    return re.sub(r"`([a-z][a-z0-9_.]*)(?:=([^`]*))?`", keyword, message)


def _stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    # Older versions of PyTorch and of CuPy.
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or not 0 <= handle < 2**64:
        raise InvalidType(f"`stream` takes a CUDA stream or its handle, and not {stream!r}")
    return handle


class Call:
    """Sorts a call's keywords into `settings`, by group, and `data`.

    `place` has the context's settings where the keywords give none.
    """

    def __init__(
        self,
        options: Mapping[str, Any],
        groups: Iterable[str] = CALLS["context"],
        place: Place = (),
    ) -> None:
        self.settings: dict[str, dict[str, Any]] = {group: {} for group in groups}
        self.data: dict[str, Any] = {}
        for keyword, value in options.items():
            self._sort("lambda_" if keyword == "lambda" else keyword, value)
        given = self.settings.setdefault("context", {})
        if "device" in self.data:
            given["device"], _, index = str(self.data["device"]).partition(":")
            given |= {"gpu_index": index} if index else {}
        self._place = dict(place) | given
        stream = self.data.get("stream")
        self._stream = None if stream is None else _stream_handle(stream)
        self._context: Any = None
        self._progress = self.data.get("progress")
        if self._progress is True or (self._progress is None and is_watched()):
            self._progress = Bar(delay=0 if self._progress else 0.5)
        elif self._progress is False:
            self._progress = None
        elif self._progress is not None and not callable(self._progress):
            raise InvalidType("`progress` takes True, False or a function")

    def _sort(self, keyword: str, value: Any) -> None:
        takers = [group for group in self.settings if keyword in GROUPS[group]]
        if not takers:
            known = [name for group in self.settings for name in GROUPS[group]]
            near = _core.nearest_word(keyword, known)
            raise InvalidType(
                f"unexpected keyword '{keyword}'" + (near and f"; the nearest is '{near}'")
            )
        for group in takers if keyword == "threads" else takers[:1]:
            field = GROUPS[group][keyword]
            made = None if value is None else setting(keyword, field, value)
            if made is not None:
                (self.data if field.type == "data" else self.settings[group])[field.name] = made

    @property
    def place(self) -> Place:
        return tuple(self._place.items())

    @property
    def context(self) -> Any:
        """Opened at first use, since an array on a GPU decides the GPU and the stream."""
        if self._context is None:
            self._context = _core.Context(self._place, self._stream, self._progress)
        return self._context

    def stream_for(self, gpu: int) -> int | None:
        """DLPack's number for the stream that can read an array on this GPU in place, if any."""
        if self._context is None:
            self._place.setdefault("gpu_index", str(gpu))
            self._stream = self._stream or 0
        if self._stream is None or self.context.device != f"cuda:{gpu}":
            return None
        return self._stream or 1  # That of the default stream.

    def __enter__(self) -> Self:
        _core.take_warnings()  # Those of an earlier call that failed.
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._context = None  # A traceback would keep its memory.
        if isinstance(self._progress, Bar):
            self._progress.close()
        if error is None:
            issue_warnings()
        elif isinstance(error, Error) and error.args:
            error.args = (with_keywords(error.args[0]),)


class _Kept(threading.local):
    def __init__(self) -> None:
        self.contexts: dict[Place, Any] = {}


_kept = _Kept()


def serving_context(place: Place) -> Any:
    """A context that this thread keeps, for calls that take less time than opening one."""
    contexts = _kept.contexts
    if place not in contexts:
        contexts[place] = _core.Context(dict(place), None, None)
    return contexts[place]
