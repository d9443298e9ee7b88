"""Keywords, errors, warnings, progress, signals, threads and processes."""

import pickle
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import tare
from scipy import sparse
from tare import _stubs

ENDLESS = 2**31 - 1


def run_script(text: str) -> str:
    start = "import numpy as np, tare\nlog = tuple(np.random.default_rng(0).integers(0, 300, (2, 20_000)))\n"
    done = subprocess.run(
        [sys.executable, "-c", start + textwrap.dedent(text)],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_stub_is_that_of_the_field_tables() -> None:
    kept = Path(tare.__file__).with_name("_keywords.pyi").read_text()
    assert kept.splitlines() == "\n".join(_stubs.lines()).splitlines(), _stubs.__doc__


def test_docstrings_have_the_field_tables() -> None:
    assert "rank: Columns of each factor (from 1 to 4096; default 64)" in str(tare.fit.__doc__)
    assert "lambda_: How strongly" in str(tare.weigh.__doc__)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"rnak": 3}, TypeError, "nearest is 'rank'"),
        ({"rank": "3"}, TypeError, "`rank` takes int"),
        ({"rank": 2.5}, ValueError, "`rank`"),
        ({"rank": 2**80}, ValueError, "`rank`"),
        ({"tune": "no"}, TypeError, "`tune` takes bool"),
        ({"time_limit": -1}, ValueError, "`time_limit` is -1"),
        ({"user_half_life": float("nan")}, ValueError, "`user_half_life`"),
        ({"solver": "newton"}, ValueError, "als"),
        ({"device": "tpu"}, ValueError, "`device`"),
        ({"device": "cuda:99"}, (tare.DeviceError, tare.InvalidInput), ""),
        ({"memory_limit": 100}, MemoryError, ""),
        ({"weights": [1, 2]}, ValueError, "1200"),
        ({"weights": []}, ValueError, "`weights` is empty"),
        ({"weights": "wait"}, ValueError, "no column 'wait'"),
        ({"weights": np.full(1200, np.nan)}, ValueError, "weight"),
        ({"weights": np.ma.masked_less(np.arange(1200), 1)}, ValueError, "weight"),
        ({"weights": np.ones((600, 2))}, ValueError, "one dimension"),
        ({"weights": np.ones(1200, complex)}, TypeError, "real numbers"),
        ({"warm_start": 3}, TypeError, "`warm_start`"),
        ({"validation": 3}, TypeError, "`validation`"),
        ({"item_graph": sparse.eye_array(2, 3)}, ValueError, "square"),
        ({"checkpoint": "a\0b"}, ValueError, "null byte"),
        ({"progress": 3}, TypeError, "`progress`"),
    ],
)
def test_a_bad_keyword_is_named(ratings: Any, options: Any, error: Any, words: str) -> None:
    with pytest.raises(error, match=words or None) as caught:
        tare.fit("mf", ratings, **options)
    assert isinstance(caught.value, tare.Error)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("user", None),
        ("user", np.nan),
        ("user", "seven"),
        ("item", [1]),
        ("item", 2**70),
        ("rating", None),
        ("rating", np.inf),
        ("rating", "good"),
        ("rating", 1j),
        ("time", pd.NaT),
    ],
)
@pytest.mark.parametrize("row", [3, 1100])
def test_a_bad_cell_is_named(ratings: Any, column: str, cell: Any, row: int) -> None:
    cells = ratings[column].tolist()
    cells[row] = cell
    with pytest.raises(tare.InvalidInput, match=f"column '{column}'"):
        tare.fit("mf", ratings.assign(**{column: cells}))


@pytest.mark.parametrize(
    "data",
    [
        None,
        [[1, 2, 3]],
        "no such file",
        {},
        pd.DataFrame(),
        pd.DataFrame({"user": [], "item": []}),
        pd.DataFrame([[1, 2, 3]], columns=["user", "item", "item"]),
        pd.Series([1, 2]),
        {"user": [1, 2], "item": [1]},
        {"user": 1, "item": 1},
        ([1],),
        np.zeros((3, 9)),
        np.zeros((2, 2, 2)),
        np.full((3, 3), 0.5),
        sparse.csr_array((3, 3)),
        sparse.coo_array((2**31, 2)),
        tare.Indices([0, 5], [0, 1], shape=(2, 2)),
        tare.Indices([0, -1], [0, 1]),
        tare.Indices([0, 2**32], [0, 1], shape=(2, 2)),
        tare.Indices([0, 1], [0]),
        tare.Indices([0.5], [0]),
    ],
)
def test_what_is_no_log_is_refused(ratings: Any, data: Any) -> None:
    for call in (lambda: tare.fit("pu", data), lambda: tare.weigh(data, ratings)):
        with pytest.raises(tare.InvalidInput):
            call()


def test_bad_requests_are_refused(ratings: Any, survey: Any) -> None:
    model: Any = tare.fit("pu", ratings, rank=2, iterations=1)
    for call in (
        model.recommend,
        model.parameters,
        lambda: model.recommend([1000, 1007]),
        lambda: model.recommend(float("nan")),
        lambda: model.recommend(1000, 0),
        lambda: model.recommend(1000, allow="500"),
        lambda: model.recommend(factor=[1, 2, 3]),
        lambda: model.recommend(history={500: "a"}),
        lambda: model.recommend_many([None]),
        lambda: model.similar("unknown"),
        lambda: model.predict([1000, 1007], [500]),
        lambda: model.with_features(items=np.eye(2)),
        lambda: model.save("/no/such/folder/model"),
        lambda: tare.fit("fm", survey, "income"),
        lambda: tare.fit("pu-linear", np.eye(3), [1, 0]),
        lambda: tare.embed(["a sentence"]),
        lambda: tare.embed([]),
        lambda: tare.weigh(survey, margins={"age": 3}),
    ):
        with pytest.raises(tare.InvalidInput):
            call()
    with pytest.raises(tare.Infeasible):
        tare.weigh(survey, margins={"age": {"mean": 500}}, method="hard")


def test_a_message_speaks_python() -> None:
    with pytest.raises(tare.InvalidInput, match='`learner="pu"`'):
        tare.validate(([1, 2], [1, 2]), ([1], [2]))


def test_a_warning_points_at_the_caller(ratings: Any) -> None:
    model = tare.fit("pu", ratings, rank=2, iterations=1)
    for call in (lambda: model.recommend("stranger"), lambda: model.predict(["stranger"], [500])):
        with pytest.warns(tare.TareWarning) as caught:
            call()
        assert [one.filename for one in caught] == [__file__]


def test_progress(ratings: Any, capsys: Any) -> None:
    steps: list[Any] = []
    tare.fit("pu", ratings, rank=2, iterations=3, progress=lambda *step: steps.append(step))
    assert steps[-1] == ("training", 3, 3)
    tare.fit("pu", ratings, rank=2, iterations=3)
    assert capsys.readouterr().err == ""
    tare.fit("pu", ratings, rank=2, iterations=3, progress=True)
    drawn = capsys.readouterr().err
    assert "training [" in drawn and drawn.endswith(" \r")
    with pytest.raises(tare.Cancelled):
        tare.fit("pu", ratings, iterations=ENDLESS, progress=lambda *_: False)
    with pytest.raises(ZeroDivisionError):
        tare.fit("pu", ratings, tune=True, progress=lambda *_: 1 / 0)


def test_ctrl_c_stops_a_sweep_from_another_thread() -> None:
    # The timer's thread runs only if the fit has released the GIL.
    printed = run_script(f"""
        import os, signal, threading
        tare.fit("pu", log, rank=2, iterations=1)
        for options in ({{"rank": 2}}, {{"rank": 2, "tune": True}}):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                tare.fit("pu", log, iterations={ENDLESS}, progress=False, **options)
            except KeyboardInterrupt:
                print("stopped")
        print(tare.fit("pu", log, rank=2, iterations=1).rank)
    """)
    assert printed.split() == ["stopped", "stopped", "2"]


def test_a_child_of_fork_fits_and_the_interpreter_ends_during_a_fit() -> None:
    printed = run_script(f"""
        import multiprocessing, threading, time
        def work(user):
            again = tare.fit("pu", log, rank=2, iterations=1, threads=4, device="cpu")
            return again.recommend(user) == model.recommend(user)
        model = tare.fit("pu", log, rank=2, iterations=1, threads=4, device="cpu")
        model.recommend(1)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(work, [1, 2]), work(3))
        started = threading.Event()
        options = {{"rank": 2, "iterations": {ENDLESS}, "progress": lambda *_: started.set()}}
        threading.Thread(target=tare.fit, args=("pu", log), kwargs=options, daemon=True).start()
        started.wait()
    """)
    assert printed.split() == ["True"] * 3


def test_threads_share_a_model(ratings: Any) -> None:
    model = tare.fit("pu", ratings, rank=4, iterations=2)
    users = model.user_ids.tolist() * 5
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.recommend, users)) == [model.recommend(one) for one in users]
