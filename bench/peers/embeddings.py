"""Skip-gram against gensim, from a text file to a file of vectors.

Both train 128 dimensions for 5 epochs, with window 5, 5 negatives, sample 1e-4 and a minimum count
of 5. The text is Debian's dict-gcide, and the word tests come with gensim.
"""

import gzip
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from contest import Contest, Peer, Result, Stopwatch, Track, Unavailable

DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")
LINE_WORDS = 10_000  # gensim is fastest on a file of lines, and cuts longer ones.


def corpus(track: Track) -> Path:
    def write(path: Path) -> None:
        if not DICTIONARY.exists():
            raise Unavailable("the package dict-gcide is not installed")
        words = re.findall(b"[a-z]+", gzip.decompress(DICTIONARY.read_bytes()).lower())
        starts = range(0, len(words), LINE_WORDS)
        path.write_bytes(b"\n".join(b" ".join(words[i : i + LINE_WORDS]) for i in starts))

    return track.input("gcide.txt", write)


def scores(track: Track, vectors: str) -> str:
    gensim = find_spec("gensim")
    if gensim is None or gensim.origin is None:
        raise Unavailable("the word tests come with gensim, which is not installed")
    tests = Path(gensim.origin).parent / "test/test_data"
    wordsim = track.tare("evaluate", vectors, "--pairs", tests / "wordsim353.tsv").report
    simlex = track.tare("evaluate", vectors, "--pairs", tests / "simlex999.txt").report
    analogies = track.tare("evaluate", vectors, "--analogies", tests / "questions-words.txt").report
    return (
        f"WordSim {wordsim['spearman']:.3f}, SimLex {simlex['spearman']:.3f}, "
        f"analogies {analogies['accuracy']:.1%}"
    )


def tare_skipgram(track: Track) -> Result:
    embed = track.job("embed")
    with Stopwatch() as watch:
        embed(corpus(track), sample=1e-4, iterations=5).save(track.folder / "tare.vec")
    return watch.result(scores(track, "tare.vec"))


def gensim_skipgram(track: Track) -> Result:
    models = import_module("gensim.models")
    import_module("threadpoolctl").threadpool_limits(1, "blas")  # It runs its own threads.
    settings = {"sg": 1, "vector_size": 128, "sample": 1e-4, "epochs": 5}
    with Stopwatch() as watch:
        model = models.Word2Vec(corpus_file=str(corpus(track)), workers=track.threads, **settings)
        model.wv.save_word2vec_format(str(track.folder / "gensim.vec"))
    model.wv.save_word2vec_format(str(track.folder / "gensim.bin"), binary=True)
    return watch.result(scores(track, "gensim.vec"))


def check_files(track: Track) -> str:
    load = import_module("gensim.models").KeyedVectors.load_word2vec_format
    quick = ("--size=8", "--iterations=1", "--window=1")
    track.tare("embed", corpus(track), "-o", "tare.bin", "--binary", *quick)
    for name in ("tare.vec", "tare.bin", "gensim.vec", "gensim.bin"):
        vectors = load(str(track.folder / name), binary=name.endswith(".bin"))
        word = vectors.index_to_key[len(vectors) // 100]
        found = track.tare("similar", name, word).report["items"]
        for item, (expected, cosine) in zip(found, vectors.most_similar(word), strict=True):
            cosines = (item["score"], vectors.similarity(word, item["id"]))
            if any(abs(other - cosine) > 1e-5 for other in cosines):
                raise RuntimeError(f"{name}: near {word}, Tare has {item} and gensim {expected}")
    return "Tare and gensim load each other's text and binary files, and find the same neighbours."


CONTESTS = (
    Contest(
        "skipgram",
        "Skip-gram on 5.4M words, 5 epochs",
        tare_skipgram,
        (Peer("gensim", "gensim", gensim_skipgram, 8),),
        prepare=corpus,
        check=check_files,
    ),
)
