#!/usr/bin/env python3
"""Rebuild the train and test files that the docs quote.

Usage: make_splits.py DATA_DIR OUT_DIR

DATA_DIR holds the public data sets, laid out as docs/testing.md describes.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean, pstdev
from zlib import crc32

Row = list[str]


def read_rows(path: Path, separator: str | None = None) -> list[Row]:
    lines = path.read_text(encoding="latin-1").splitlines()
    return [line.split(separator) for line in lines if line.strip()]


def write_csv(path: Path, header: str, rows: Iterable[Row]) -> None:
    with path.open("w") as file:
        print(header, file=file)
        for row in rows:
            print(*row, sep=",", file=file)


def write_timed(parts: dict[str, list[Row]], stem: Path) -> None:
    """Writes the parts as they are, and as STEM-pu without their ratings."""
    for name, rows in parts.items():
        write_csv(Path(f"{stem}.{name}.csv"), "user,item,rating,time", rows)
        write_csv(Path(f"{stem}-pu.{name}.csv"), "user,item,time", ([*row[:2], row[3]] for row in rows))


def hold_out_latest(ratings: list[Row], stem: Path) -> None:
    """Test on each user's last five ratings, or on half of a short history."""
    by_user: dict[str, list[Row]] = defaultdict(list)
    for rating in ratings:
        by_user[rating[0]].append(rating)
    parts: dict[str, list[Row]] = {"train": [], "test": []}
    for history in by_user.values():
        history.sort(key=lambda rating: (int(rating[3]), crc32(rating[1].encode())))
        kept = max(len(history) - 5, (len(history) + 1) // 2)
        parts["train"].extend(history[:kept])
        parts["test"].extend(history[kept:])
    write_timed(parts, stem)


def hold_out_future(ratings: list[Row], stem: Path) -> None:
    """Test on everything from the time at which the log's last tenth begins."""
    start = sorted(int(rating[3]) for rating in ratings)[9 * len(ratings) // 10]
    parts: dict[str, list[Row]] = {"train": [], "test": []}
    for rating in ratings:
        parts["test" if int(rating[3]) >= start else "train"].append(rating)
    write_timed(parts, stem)


def timed_logs(data: Path, out: Path) -> None:
    purchases = read_rows(data / "amazon-beauty/train.csv")[1:]
    logs = {
        "ml100k": read_rows(data / "ml-100k/u.data"),
        "mlsmall": read_rows(data / "ml-latest-small/ratings.csv", ",")[1:],
        "beauty": [[user, item, "1", time] for user, item, time in purchases],
    }
    for name, ratings in logs.items():
        hold_out_latest(ratings, out / f"{name}-latest")
        hold_out_future(ratings, out / f"{name}-after")


def coat(data: Path, out: Path) -> None:
    """Users chose what to rate in training. A twentieth of their ratings of random coats is the target."""
    parts: dict[str, list[Row]] = {"train": [], "target": [], "test": []}
    for source in ("train", "test"):
        for user, stars in enumerate(read_rows(data / f"coat/{source}.ascii")):
            for item, rating in enumerate(stars):
                in_target = source == "test" and crc32(f"{user},{item}".encode()) % 20 == 0
                if rating != "0":
                    parts["target" if in_target else source].append([str(user), str(item), rating])
    for name, rows in parts.items():
        write_csv(out / f"coat.{name}.csv", "user,item,rating", rows)


def census_encoder(cells: list[str], first_index: int) -> dict[str, str]:
    """The libsvm entry of each distinct cell: numbers are standardised, and text is one-hot."""
    levels = sorted(set(cells))
    if not all(level.isdigit() for level in levels):
        return {level: f"{index}:1" for index, level in enumerate(levels, first_index)}
    numbers = [int(cell) for cell in cells]
    mean, deviation = fmean(numbers), pstdev(numbers)
    return {level: f"{first_index}:{(int(level) - mean) / deviation:.5f}" for level in levels}


def adult_pu(data: Path, out: Path) -> None:
    """High earners are positive. Training reveals them only in every fifth row."""
    parts = {
        name: [[cell.strip(" .") for cell in row] for row in read_rows(data / f"adult/adult-{name}.csv", ",")]
        for name in ("train", "test")
    }
    everyone = parts["train"] + parts["test"]
    encoders: list[dict[str, str]] = []
    next_index = 1
    for column in range(len(everyone[0]) - 1):
        encoders.append(census_encoder([row[column] for row in everyone], next_index))
        next_index += len({entry.split(":")[0] for entry in encoders[-1].values()})
    for name, rows in parts.items():
        with (out / f"adult-pu.{name}.svm").open("w") as file:
            for number, (*cells, income) in enumerate(rows):
                revealed = name == "test" or number % 5 == 0
                label = "+1" if revealed and income == ">50K" else "-1"
                print(label, *(encoder[cell] for encoder, cell in zip(encoders, cells, strict=True)), file=file)


def movielens_cold(data: Path, out: Path) -> None:
    """Every fifth film has no training rating. The table has each film's year and genres."""
    folder = data / "ml-100k"
    ratings = read_rows(folder / "u.data")
    for name, cold in (("train", False), ("test", True)):
        rows = (row[:3] for row in ratings if (int(row[1]) % 5 == 0) == cold)
        write_csv(out / f"ml100k-cold.{name}.csv", "user,item,rating", rows)
    genres = [genre for genre, _ in read_rows(folder / "u.genre", "|")]
    films = ([film, released[-4:], *flags] for film, _, released, _, _, *flags in read_rows(folder / "u.item", "|"))
    write_csv(out / "ml100k.items.csv", ",".join(["item", "year", *genres]), films)


def bibtex(data: Path, out: Path) -> None:
    """Sparse ARFF, whose attributes are the words and then the tags, as multi-label libsvm."""
    for name in ("train", "test"):
        lines = (data / f"bibtex/bibtex-{name}.arff").read_text(encoding="latin-1").split("\n")
        words = sum(line.startswith("@attribute") and " TAG_" not in line for line in lines)
        with (out / f"bibtex.{name}.svm").open("w") as file:
            for line in filter(lambda line: line.startswith("{"), lines):
                present = [int(cell.split()[0]) for cell in line.strip("{} ").split(",")]
                tags = ",".join(str(index - words) for index in present if index >= words)
                print(tags, *(f"{index}:1" for index in present if index < words), file=file)


def hold_out_hashed(rows: list[Row], header: str, stem: Path) -> None:
    """Test on the fifth of the (user, item) pairs whose checksum is a multiple of five."""
    held = [crc32(",".join(row[:2]).encode()) % 5 == 0 for row in rows]
    for name, wanted in (("train", False), ("test", True)):
        part = (row for row, out in zip(rows, held, strict=True) if out == wanted)
        write_csv(Path(f"{stem}.{name}.csv"), header, part)


def lastfm(data: Path, out: Path) -> None:
    plays = read_rows(data / "lastfm-2k/user_artists.dat")[1:]
    hold_out_hashed([play[:2] for play in plays], "user,item", out / "lastfm")


def gowalla(data: Path, out: Path) -> None:
    """LightGCN's split. A line is a user, and then their items."""
    for name, sources in (("train", ("train", "valid")), ("test", ("test",))):
        lines = (line for source in sources for line in read_rows(data / f"gowalla/{source}.txt"))
        write_csv(out / f"gowalla.{name}.csv", "user,item", ([line[0], item] for line in lines for item in line[1:]))


def filmtrust(data: Path, out: Path) -> None:
    files = sorted((data / "filmtrust").glob("ratings_?.txt"))
    ratings = [row for path in files for row in read_rows(path)]
    hold_out_hashed(ratings, "user,item,rating", out / "filmtrust")


RECIPES: list[Callable[[Path, Path], None]] = [
    timed_logs,
    coat,
    lastfm,
    gowalla,
    filmtrust,
    adult_pu,
    movielens_cold,
    bibtex,
]


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    data, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    for recipe in RECIPES:
        recipe(data, out)


if __name__ == "__main__":
    main()
