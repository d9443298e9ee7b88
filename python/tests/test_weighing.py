"""weigh, estimate and validate."""

import pickle
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tare
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

SHARES = {"north": 0.2, "south": 0.5, "west": 0.3}
ONE_TRY: dict[str, Any] = {"columns": "age", "strengths": 100, "repeats": 1}


@pytest.mark.parametrize("method", ["auto", "soft", "logistic"])
def test_weights_are_the_programs(program: Any, survey: Any, census: Any, method: Any) -> None:
    survey.to_csv("s.csv", index=False)
    census.to_csv("c.csv", index=False)
    told = program(
        f"weigh s.csv c.csv --columns age,region --method {method} --max-weight 3 -o w.csv"
    )
    found = tare.weigh(survey, census, columns=["age", "region"], method=method, max_weight=3)
    assert_allclose(found.weights, pd.read_csv("w.csv")["weight"], rtol=1e-6)
    assert found.effective_size == pytest.approx(told["effective_size"])
    assert_allclose(found.balance["after"], [row["after"] for row in told["balance"]], atol=1e-6)


def test_margins_are_met_in_row_order(survey: Any) -> None:
    shuffled = survey.sample(frac=0.9, random_state=0).rename_axis("respondent")
    found = tare.weigh(shuffled, margins={"region": SHARES, "age": {"mean": 50}})
    weights = pd.Series(found.weights.astype(float), shuffled.index)
    shares = weights.groupby(shuffled["region"]).sum() / weights.sum()
    assert shares.to_dict() == pytest.approx(SHARES, abs=1e-5)
    assert np.average(shuffled["age"], weights=weights) == pytest.approx(50, abs=1e-3)
    assert found.effective_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


@pytest.mark.parametrize("column", ["band", "old", "code", "gappy"])
def test_a_value_count_is_a_margin(survey: Any, census: Any, column: str) -> None:
    for frame in (survey, census):
        frame["band"] = pd.cut(frame["age"], [-100, 40, 55, 200])
        frame["old"] = frame["age"] > 50
        frame["code"] = (frame["age"] // 50).astype(int)
        frame["gappy"] = frame["region"].where(frame["region"] != "west")
    wanted, own = (
        one[column].value_counts(normalize=True, dropna=False) for one in (census, survey)
    )
    found = tare.weigh(survey, margins={column: wanted})
    assert_allclose(found.weights, (wanted / own).reindex(survey[column]), rtol=1e-4)


def test_margins_as_a_table_or_crossed(survey: Any) -> None:
    table = pd.DataFrame({"column": "region", "level": list(SHARES), "share": SHARES.values()})
    plain = tare.weigh(survey, margins={"region": SHARES}).weights
    assert_array_equal(tare.weigh(survey, margins=table).weights, plain)
    crossed = {("region", "all"): {(level, "yes"): share for level, share in SHARES.items()}}
    assert_allclose(tare.weigh(survey.assign(all="yes"), margins=crossed).weights, plain, rtol=1e-5)


def test_an_index_that_names_rows_is_not_weighed_by(survey: Any, census: Any) -> None:
    named = [one.sample(frac=1, random_state=1).rename_axis("person") for one in (survey, census)]
    assert tare.weigh(*named).columns == ["age", "region", "income"]
    assert "region" in tare.weigh(survey.set_index("region"), census.set_index("region")).columns


def test_base_weights_by_name_or_array(survey: Any, census: Any) -> None:
    base = np.linspace(1, 3, len(survey))
    by_array = tare.weigh(survey, margins={"region": SHARES}, base_weights=base).weights
    by_name = tare.weigh(survey.assign(pw=base), margins={"region": SHARES}, base_weights="pw")
    assert_allclose(by_name.weights, by_array, rtol=1e-6)
    assert np.ptp((by_array / base)[survey["region"] == "west"]) < 1e-6


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.Table])
def test_tables_come_back_in_their_library(survey: Any, census: Any, kind: Any) -> None:
    make = pa.table if kind is pa.Table else kind
    found = tare.weigh(make(survey.to_dict("list")), make(census.to_dict("list")), columns="age")
    assert isinstance(found.balance, kind)
    assert_array_equal(found.weights, tare.weigh(survey, census, columns="age").weights)


def test_an_arrays_columns_count_from_0(survey: Any, census: Any) -> None:
    arrays = [one[["income", "age"]].to_numpy() for one in (survey, census)]
    wanted = tare.weigh(survey, census, columns="age").weights
    assert_array_equal(tare.weigh(arrays[0], arrays[1], columns=[1]).weights, wanted)
    assert_array_equal(tare.weigh(survey["age"], census["age"]).weights, wanted)


def test_a_weighting_is_kept_and_drawn(survey: Any, census: Any, tmp_path: Any) -> None:
    found = pickle.loads(pickle.dumps(tare.weigh(survey, census, columns=["age", "region"])))
    found.model.save(tmp_path / "weighting")
    again = tare.load(tmp_path / "weighting").apply(survey[:50])
    assert_allclose(again.weights, found.weights[:50], rtol=1e-5)
    found.plot().save(tmp_path / "plot.svg")
    assert "region" in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert found._repr_svg_() == found.plot()._repr_svg_()


def test_a_logs_rule_reaches_the_fit(ratings: Any) -> None:
    weighed = tare.weigh(ratings, user_half_life=3)
    by_rule = tare.fit("mf", ratings, rank=2, user_half_life=3).predict(ratings)
    by_weights = tare.fit("mf", ratings, rank=2, weights=weighed).predict(ratings)
    assert_allclose(by_weights, by_rule, atol=1e-3)
    assert np.abs(tare.fit("mf", ratings, rank=2).predict(ratings) - by_rule).max() > 0.05


def test_estimates_of_a_simple_sample(survey: Any) -> None:
    row = tare.estimate(survey, outcomes="income").table.iloc[0]
    assert row["mean"] == pytest.approx(survey["income"].mean())
    assert row["standard_error"] == pytest.approx(survey["income"].sem())
    weights = np.linspace(1, 2, len(survey))
    fixed = tare.estimate(survey, outcomes="income", weights=weights).table.iloc[0]
    assert fixed["mean"] == pytest.approx(np.average(survey["income"], weights=weights))


def test_estimates_are_the_programs(program: Any, survey: Any, census: Any) -> None:
    survey.to_csv("s.csv", index=False)
    census.to_csv("c.csv", index=False)
    flags = "--outcome income --by region --columns age --replicates bootstrap --replicate-count 8"
    told = pd.DataFrame(program(f"estimate s.csv c.csv {flags}")["estimates"])
    found = tare.estimate(
        survey,
        census,
        outcomes="income",
        by="region",
        columns="age",
        replicates="bootstrap",
        replicate_count=8,
    )
    figures = ["mean", "standard_error", "mean_before"]
    assert_allclose(found.table[figures], told[figures], rtol=1e-6)
    assert np.shape(found.replicate_weights) == (len(survey), 8)  # type: ignore[arg-type]


def test_groups_are_the_columns_own_values(survey: Any, tmp_path: Any) -> None:
    def groups(sample: Any, by: Any = "key") -> list[Any]:
        return list(tare.estimate(sample, outcomes="income", by=by).table["group"])

    band = (survey["age"] > 50).astype(int)
    days = pd.Timestamp("2024-05-01") + pd.to_timedelta(band, "D")
    for key in (band, band / 2, band == 1, days, pd.cut(survey["age"], [0, 50, 200])):
        whole, *found = groups(survey.assign(key=key))
        wanted = list(key.drop_duplicates().sort_values())
        assert pd.isna(whole) and found == wanted and type(found[0]) is type(wanted[0])
    keyed = survey.assign(key=band)
    keyed.to_csv(path := tmp_path / "survey.csv", index=False)
    assert groups(path) == groups(keyed, 4) == groups(pl.from_pandas(keyed)) == [None, 0, 1]
    assert groups(keyed.assign(key=band.where(survey.index > 9))) == [None, 0, 1, "NA"]
    assert groups(survey, "region")[1:] == ["north", "south", "west"]


def test_a_treatments_effect(survey: Any, census: Any) -> None:
    survey["income"] += 5
    both = pd.concat([survey.assign(took=True), census.assign(took=False)])
    found = tare.estimate(both, outcomes="income", treatment="took", columns=["age", "region"])
    row = found.table.iloc[0]
    assert row["effect_before"] == pytest.approx(survey["income"].mean() - census["income"].mean())
    assert abs(row["effect"] - 5) < abs(row["effect_before"] - 5) / 3


def test_a_verdict_is_the_programs(program: Any, ratings: Any) -> None:
    train, recent = tare.split(ratings, latest=3)
    train.to_csv("t.csv", index=False)
    recent.to_csv("r.csv", index=False)
    flags = "--rank 2 --iterations 2 --l2 1 --coordinates t --strengths 10 --repeats 1"
    told = program(f"validate t.csv r.csv {flags}")
    found = tare.validate(
        train, recent, rank=2, iterations=2, l2=1, coordinates="t", strengths=10, repeats=1
    )
    assert found.finding == told["verdict"]
    assert_allclose(found.candidates["error"], [row["error"] for row in told["candidates"]])


def test_scikit_learns_ridge_gets_the_verdict_of_the_librarys(survey: Any, census: Any) -> None:
    own = tare.validate(survey, census, label="income", **ONE_TRY)
    theirs = tare.validate(survey, census, label="income", learner=Ridge(), **ONE_TRY)
    assert theirs.finding == own.finding == "helps"
    assert theirs.unweighted_error == pytest.approx(own.unweighted_error, rel=1e-3)
    assert theirs.gain == pytest.approx(own.gain, rel=1e-2)
    assert_array_equal(theirs.weights, own.weights)
    assert "<svg" in theirs.plot().svg


def test_a_pipeline_gets_the_columns_and_the_weights(survey: Any, census: Any) -> None:
    for frame in (survey, census):
        frame["rich"] = np.where(frame.pop("income") > 26, "yes", "no")
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, LogisticRegression(solver="newton-cholesky"))
    found = tare.validate(survey, census, label="rich", learner=pipeline, **ONE_TRY)
    assert not hasattr(pipeline[-1], "coef_")

    def loss(weights: Any) -> Any:
        pipeline.fit(
            survey[["age", "region"]], survey["rich"], logisticregression__sample_weight=weights
        )
        return pytest.approx(
            log_loss(census["rich"], pipeline.predict_proba(census[["age", "region"]])), rel=1e-4
        )

    assert (found.measure, found.unweighted_error) == ("log loss", loss(None))
    assert found.candidates["error"][0] == loss(found.weights)


def test_a_learner_with_no_sample_weight_gets_drawn_rows(survey: Any, census: Any) -> None:
    everyone = KNeighborsRegressor(len(survey))  # It predicts the mean.
    drawn, weighted = (
        tare.validate(
            survey,
            census,
            label="age",
            features="income",
            columns="income",
            strengths=100,
            repeats=1,
            learner=one,
        )
        for one in (everyone, DummyRegressor())
    )
    assert drawn.unweighted_error == pytest.approx(weighted.unweighted_error, rel=1e-5)
    assert drawn.gain == pytest.approx(weighted.gain, rel=0.2)


def test_a_target_with_no_labels_and_a_learner_that_fails(survey: Any, census: Any) -> None:
    census = census.drop(columns="income")
    survey.loc[:9, "income"] = None
    found = tare.validate(survey, census, label="income", learner=Ridge(), folds=2, **ONE_TRY)
    assert (found.scored_target, found.scored_rows) == (False, len(survey) - 10)
    with pytest.raises(ValueError, match="alpha"):
        tare.validate(survey, census, label="income", learner=Ridge(alpha=-1), **ONE_TRY)
