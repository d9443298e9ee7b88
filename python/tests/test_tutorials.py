"""Runs the manual's Python, and the tutorials on the public data sets."""

import os
import re
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
from scipy import sparse

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    def run(name, data):
        path = Path(os.environ.get("TARE_DATA_DIR", "/nonexistent"), data).resolve()
        if not path.exists():
            pytest.skip(f"TARE_DATA_DIR has no {data}")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, str(path)])
        return runpy.run_path(str(ROOT / "examples" / name))

    return run


def run_page(page, names):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text())
    exec("".join(blocks), names)  # noqa: S102


def test_the_readme(ratings, survey, census):
    plays = ratings.assign(user=ratings["user"] - 1000)
    names = {"plays": plays, "survey": survey, "census": census}
    run_page("README.md", names)
    assert 42 in names["model"].user_ids
    assert len(names["weights"]) == len(survey)


def test_the_manual(tmp_path, monkeypatch, survey, census):
    monkeypatch.chdir(tmp_path)
    names = {"survey": survey, "census": census, "user_items": sparse.eye(20, format="csr")}
    run_page("docs/python.md", names)
    assert len(names["weighed"].weights) == len(survey)
    assert Path("taste.tare").exists()


def test_the_recommender_gains_by_adapting(tutorial):
    found = tutorial("recommender.py", "ml-latest-small")
    ndcg = found["comparison"].differences.set_index("metric").loc["ndcg"]
    assert ndcg.value > 1.1 * ndcg.other
    assert "Star Wars" in found["like_star_wars"][0]
    assert len(pd.read_parquet("lists.parquet")) == 10 * found["ratings"].userId.nunique()


def test_the_survey_finds_the_truth(tutorial):
    found = tutorial("survey.py", "api/apipop.csv")
    assert found["sample"].api00.mean() > found["truth"] + 40
    for estimates in (found["estimates"], found["raked"]):
        whole = estimates.table.iloc[0]
        assert whole.lower < found["truth"] < whole.upper < whole.lower + 20
    assert "<svg" in Path("balance.svg").read_text()
