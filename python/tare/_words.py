"""`embed`, and word vectors."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

from numpy.typing import NDArray

from . import _arrays, _core, _frames, _inputs
from ._arrays import Floats, read_only
from ._call import Call, Place, serving_context
from ._errors import InvalidInput, InvalidType
from ._ids import IdType, id_list
from ._lists import checked_count, on_cpu
from ._logs import Path, checked_path, is_path
from ._results import FitReport, fit_report
from ._settings import CALLS, documented

if TYPE_CHECKING:
    from ._keywords import EmbedKeywords


class WordScore(NamedTuple):
    """A test's result, on the `used` items whose words are known. `coverage` is their share."""

    score: float
    used: int
    coverage: float


def _type_of(words: list[Any]) -> IdType:
    """That of the first."""
    if not words or isinstance(words[0], str):
        return IdType()
    return IdType.of(_frames.of_columns([("word", words[:1])], "the words").field(0).type)


class WordVectors:
    """A vector for each word or item: `vectors["king"]`. It never changes.

    After `embed`, `contexts` has the other table and `report` says what training did.
    """

    contexts: Floats | None = None
    report: FitReport | None = None
    _place: Place = ()

    def __init__(self, words: Iterable[Any], vectors: Any) -> None:
        listed, values = id_list(words, "`words`"), _arrays.matrix(vectors, "`vectors`")
        if len(listed) != len(values):
            raise InvalidInput(f"there are {len(listed)} words, and {len(values)} vectors")
        self._held = _core.WordVectors(listed, values)
        self._type = _type_of(listed)

    @classmethod
    def _of(cls, held: Any, id_type: IdType | None = None, place: Place = ()) -> Self:
        made = cls.__new__(cls)
        made._held, made._type, made._place = held, id_type or IdType(), place
        return made

    def __repr__(self) -> str:
        return "<tare.WordVectors of {} words and {} dimensions>".format(*self.vectors.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_type": self._type, "contexts": self.contexts, "report": self.report}
        return type(self), (self.words, self.vectors), state

    @cached_property
    def words(self) -> NDArray[Any]:
        """In the order of the rows of `vectors`: after `embed`, the most frequent first."""
        return read_only(self._type.numpy(self._held.words))

    @cached_property
    def vectors(self) -> Floats:
        return read_only(self._held.matrix())

    def __len__(self) -> int:
        return len(self.vectors)

    def __iter__(self) -> Iterator[Any]:
        yield from self.words.tolist()

    def __contains__(self, word: object) -> bool:
        return bool(self._held.find(word) >= 0)

    def __getitem__(self, word: object) -> Floats:
        if (row := self._held.find(word)) < 0:
            raise KeyError(word)
        vector: Floats = self.vectors[row]
        return vector

    def similar(self, like: Any, count: int = 10, *, unlike: Any = ()) -> list[tuple[Any, float]]:
        """The words nearest by cosine to one word or several, as pairs of word and score.

        `similar(["king", "woman"], unlike="man")` asks an analogy.
        """
        added, taken = (
            [words]
            if isinstance(words, str | bytes) or not isinstance(words, Iterable)
            else id_list(words, "the words")
            for words in (like, unlike)
        )
        context = serving_context(on_cpu(self._place))
        kind = self._type.kind
        return self._type.pairs(
            self._held.nearest(context, added, taken, checked_count(count), kind)
        )

    def evaluate_pairs(self, path: Path) -> WordScore:
        """Spearman's correlation with a file's lines of two words and how alike they are."""
        return self._test(path, analogies=False)

    def evaluate_analogies(self, path: Path) -> WordScore:
        """The share that it solves of a file's lines of four words."""
        return self._test(path, analogies=True)

    def _test(self, path: Path, analogies: bool) -> WordScore:
        with Call({}, place=self._place) as call:
            return WordScore(*self._held.test(call.context, checked_path(path), analogies))

    def save(self, path: Path, binary: bool = False) -> None:
        """Writes word2vec's text or binary format, for `load` or gensim."""
        self._held.save(checked_path(path), bool(binary))


def _corpus(given: Any, settings: dict[str, Any]) -> tuple[Any, IdType]:
    if is_path(given):
        return _core.Corpus.of_files([checked_path(given)], settings), IdType()
    if not isinstance(given, Iterable) or hasattr(given, "columns"):
        raise InvalidType(f"a corpus is a path or lists of tokens, and not {type(given).__name__}")
    rest = iter(given)
    head = list(itertools.islice(rest, 1))
    if head and isinstance(head[0], os.PathLike):
        return _core.Corpus.of_files(
            [checked_path(one) for one in (*head, *rest)], settings
        ), IdType()
    first: list[Any] = []

    def sentences() -> Iterator[list[Any]]:
        for sentence in itertools.chain(head, rest):
            if hasattr(sentence, "as_py"):
                sentence = sentence.as_py()
            if isinstance(sentence, str | bytes) or not isinstance(sentence, Iterable):
                raise InvalidType(
                    f"each sentence must be a list of tokens, and not {sentence!r:.60}; give "
                    "several files as Paths"
                )
            tokens = sentence if isinstance(sentence, list) else id_list(sentence, "a sentence")
            first[:] = first or tokens[:1]
            yield tokens

    return _core.Corpus.of_tokens(sentences(), settings), _type_of(first)


@documented("embed")
def embed(corpus: Any, *, weights: Any = None, **options: Unpack[EmbedKeywords]) -> WordVectors:
    """Trains vectors of words, or of the items in sequences.

        tare.embed("text8", size=200).similar("king")
        tare.embed(plays.groupby("user")["track"].agg(list), min_count=2)

    The corpus is a text file with a sentence a line, several `Path`s, or lists of tokens, which are
    read once. `weights` has one for each sentence.
    """
    with Call(options, CALLS["embed"]) as call:
        numbers = _inputs.row_numbers(call, weights, corpus, "`weights`")
        held, id_type = _corpus(corpus, call.settings["corpus"])
        words, contexts, found = _core.embed(call.context, held, call.settings["embed"], numbers)
        vectors = WordVectors._of(words, id_type, call.place)
        vectors.contexts = read_only(contexts.matrix())
        vectors.report = fit_report(found, "")
        return vectors
