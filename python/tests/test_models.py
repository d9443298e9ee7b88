"""fit, each call of a model, and embed."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import tare
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file


@pytest.fixture
def films(ratings: Any) -> Any:
    ids = np.append(ratings["item"].unique(), 9999)
    return pd.DataFrame(
        {"film": ids, "year": 1950 + ids % 61, "genre": np.array(["a", "b"])[ids % 2]}
    )


@pytest.fixture
def examples() -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    rows = (random.integers(0, 4, (200, 6)) * (random.random((200, 6)) < 0.7)).astype(float)
    return rows, (rows[:, 0] > rows[:, 1]).astype(int)


def scores(model: tare.Model, user: int) -> Any:
    row = list(model.user_ids).index(user)
    return pd.Series(model.item_factors @ model.user_factors[row], model.item_ids)


@pytest.mark.parametrize(
    ("kind", "flags", "options"),
    [
        ("mf", "--l2 2 --item-half-life 90", {"l2": 2, "item_half_life": 90}),
        ("mf", "--validation log.csv --patience 1", {"validation": "log.csv", "patience": 1}),
        ("mf", "--target log.csv --lambda 5", {"target": "log.csv", "lambda_": 5}),
        ("svdpp", "--seed 3", {"seed": 3}),
        ("pu", "--adapt future", {"adapt": "future"}),
        ("fm", "--item-features films.csv --no-clip", {"item_features": None, "clip": False}),
        (
            "imc",
            "--item-features films.csv --l2 1 --item-columns year",
            {"item_features": None, "l2": 1, "item_columns": "year"},
        ),
    ],
)
def test_a_fit_is_the_programs(
    program: Any, ratings: Any, films: Any, kind: Any, flags: str, options: Any
) -> None:
    ratings.to_csv("log.csv", index=False)
    films.to_csv("films.csv", index=False)
    program(f"fit {kind} log.csv --rank 3 --iterations 4 {flags} -o theirs.tare")
    program("predict theirs.tare log.csv -o predicted.csv")
    wanted = pd.read_csv("predicted.csv").iloc[:, -1]
    options = {name: films if value is None else value for name, value in options.items()}
    model = tare.fit(kind, ratings, rank=3, iterations=4, **options)
    assert_allclose(model.predict(ratings), wanted, atol=1e-6)
    assert_allclose(tare.load("theirs.tare").predict(ratings), wanted, atol=1e-6)
    model.save("ours.tare")
    told = program("evaluate ours.tare log.csv")
    metric = "ndcg" if kind == "pu" else "rmse"
    assert model.evaluate(ratings)[metric] == pytest.approx(told[metric])


@pytest.mark.parametrize("kind", ["fm", "pu-linear"])
def test_rows_of_features_in_any_form(program: Any, examples: Any, kind: Any) -> None:
    rows, labels = examples
    dump_svmlight_file(rows, labels, "rows.svm")
    program(f"fit {kind} rows.svm --iterations 12 -o theirs.tare")
    program("predict theirs.tare rows.svm -o predicted.csv")
    wanted = pd.read_csv("predicted.csv").iloc[:, -1]
    frame = pd.DataFrame(rows, columns=list("abcdef")).assign(y=labels)
    for data, given in [
        (rows, labels),
        (sparse.coo_array(rows), labels),
        ("rows.svm", None),
        (frame, "y"),
    ]:
        model = tare.fit(kind, data, given, iterations=12)
        assert_allclose(model.predict(data), wanted, atol=1e-4)
    assert_allclose(model.predict(frame[list("fedcba")]), wanted, atol=1e-4)
    assert model.evaluate(frame)["auc"] == model.evaluate(rows, labels)["auc"] > 0.9


def test_parameters_give_the_predictions(examples: Any) -> None:
    rows, labels = examples
    linear = tare.fit("pu-linear", rows, labels)
    assert_allclose(rows @ linear.coefficients + linear.intercept, linear.predict(rows), atol=1e-5)
    machine = tare.fit("fm", rows, rows[:, 0] * rows[:, 1], solver="als", clip=False, iterations=3)
    own = machine.parameters()
    x = rows[:, [int(name) for name in own.features]]
    pairs = ((x @ own.factors) ** 2 - x**2 @ own.factors**2).sum(axis=1) / 2
    assert_allclose(own.bias + x @ own.linear + pairs, machine.predict(rows), atol=1e-4)


def test_several_labels(examples: Any) -> None:
    rows, _ = examples
    best = rows[:, :3].argmax(axis=1)
    model = tare.fit("imc", rows, np.eye(3)[best], rank=3, l2=0.1, alpha=1)
    assert (model.predict(rows) == best).mean() > 0.8
    listed = model.with_features(users=rows).recommend_many(count=1)
    assert_array_equal(listed["item"], model.predict(rows))
    assert model.evaluate(rows, np.eye(3)[best], count=1)["recall"] == pytest.approx(
        (listed["item"] == best).mean()
    )


def test_factors_give_the_predictions(ratings: Any) -> None:
    model = tare.fit("mf", ratings, rank=3)
    assert model.user_biases is not None and model.item_biases is not None
    users = pd.Index(model.user_ids).get_indexer(ratings["user"])
    items = pd.Index(model.item_ids).get_indexer(ratings["item"])
    products = (model.user_factors[users] * model.item_factors[items]).sum(axis=1)
    wanted = (model.mean + model.user_biases[users] + model.item_biases[items] + products).clip(
        1, 5
    )
    assert_allclose(model.predict(ratings["user"], ratings["item"]), wanted, atol=1e-5)
    assert_allclose(model.predict(*ratings.loc[0, ["user", "item"]]), wanted[:1], atol=1e-5)
    assert model.predict(ratings[:0]).shape == model.predict(1000, []).shape == (0,)
    found = model.evaluate(ratings, against=model)
    assert found["rmse"] == pytest.approx(
        np.sqrt(((wanted - ratings["rating"]) ** 2).mean()), rel=1e-5
    )
    assert found.by_user is not None and set(found.by_user["user"]) == set(ratings["user"])
    assert found.differences is not None and (found.differences["difference"] == 0).all()
    with pytest.raises(ValueError, match="read-only"):
        model.item_factors[0] = 0


def test_lists_are_the_best_scores(ratings: Any) -> None:
    model = tare.fit("pu", ratings, rank=4)
    every = scores(model, 1007).sort_values(ascending=False)
    unseen = every.drop(ratings["item"][ratings["user"] == 1007])
    assert dict(model.recommend(1007, 5)) == pytest.approx(unseen[:5].to_dict(), abs=1e-6)

    def best(*user: Any, **options: Any) -> list[int]:
        return [item for item, _ in model.recommend(*user, count=3, **options)]

    assert best(np.int32(1007), include_seen=True) == list(every.index[:3])
    assert best(1007, deny=unseen.index[:2]) == list(unseen.index[2:5])
    assert best(1007, allow=set(unseen.index[4:6])) == list(unseen.index[4:6])
    assert best(1007, deny_pairs=([1007, 1000], unseen.index[:2])) == list(unseen.index[1:4])
    assert best(factor=model.user_factors[list(model.user_ids).index(1007)]) == list(
        every.index[:3]
    )
    table = model.recommend_many([1000, 1007], count=1000)
    own = table[table["user"] == 1007]
    assert list(own["item"]) == list(unseen.index)
    assert list(own["rank"]) == list(range(1, len(unseen) + 1))
    assert len(model.recommend_many(count=2)) == 2 * ratings["user"].nunique()
    with pytest.warns(tare.TareWarning):
        assert model.recommend_many([5, 1007], count=1)["popular"].tolist() == [True, False]


@pytest.mark.parametrize("users", [False, True])
def test_similar_is_the_cosine(ratings: Any, users: bool) -> None:
    model = tare.fit("pu", ratings, rank=4)
    factors, ids = (
        (model.user_factors, model.user_ids) if users else (model.item_factors, model.item_ids)
    )
    units = factors / np.linalg.norm(factors, axis=1, keepdims=True)
    wanted = pd.Series(units @ units[0], ids)[1:].nlargest(3)
    assert dict(model.similar(ids[0], 3, users=users)) == pytest.approx(wanted.to_dict(), abs=1e-5)
    assert list(model.similar_all(3, users=users)["similar"][:3]) == list(wanted.index)


def test_a_history_folds_in_and_explains(ratings: Any) -> None:
    model = tare.fit("pu", ratings, rank=4)
    history = {500: 3, 497: 1}
    listed = model.recommend(history=history, count=3)
    folded = model.fold_in((["new", "new"], list(history), list(history.values())))
    assert dict(folded.recommend("new", 3)) == pytest.approx(dict(listed), abs=1e-5)
    score, base, parts = model.explain(None, listed[0][0], history=history)
    assert dict(parts).keys() == history.keys()
    assert [score, base + sum(dict(parts).values())] == pytest.approx([listed[0][1]] * 2, abs=1e-5)


def test_an_update_and_a_warm_start_are_the_programs(program: Any, ratings: Any) -> None:
    old, new = ratings[ratings["user"] > 1020], ratings[ratings["user"] <= 1020]
    model = tare.fit("mf", old, rank=3)
    model.save("old.tare")
    new.to_csv("new.csv", index=False)
    program("update old.tare new.csv -o updated.tare")
    program("fit mf new.csv --warm-start old.tare -o warm.tare")
    updated = model.update(new)
    assert updated.report is not None and updated.report.new_users == 3
    assert_array_equal(updated.predict(ratings), tare.load("updated.tare").predict(ratings))
    warm = tare.fit("mf", new, warm_start=model)
    assert_array_equal(warm.predict(ratings), tare.load("warm.tare").predict(ratings))


def test_a_day_without_rows_leaves_the_model_as_it_was(ratings: Any, tmp_path: Any) -> None:
    model = tare.fit("mf", ratings, rank=3)
    ratings[:0].to_csv(path := tmp_path / "none.csv", index=False)
    for day in (ratings[:0], path):
        assert_array_equal(model.update(day).predict(ratings), model.predict(ratings))
        with pytest.raises(tare.InvalidInput):
            model.evaluate(day)


def test_a_graph_is_the_programs(program: Any, ratings: Any, films: Any) -> None:
    ratings.to_csv("log.csv", index=False)
    films.to_csv("films.csv", index=False)
    program("graph films.csv --neighbors 2 -o edges.csv")
    program("fit mf log.csv --rank 2 --iterations 2 --item-graph edges.csv -o theirs.tare")
    edges = tare.graph(films, neighbors=2)
    assert_allclose(edges, pd.read_csv("edges.csv"), rtol=1e-6)
    model = tare.fit("mf", ratings, rank=2, iterations=2, item_graph=edges)
    assert_array_equal(model.predict(1000, 9999), tare.load("theirs.tare").predict(1000, 9999))


def test_features_score_new_items(ratings: Any, films: Any) -> None:
    model = tare.fit("imc", ratings, rank=2, l2=1, item_features=films.set_index("film"))
    twin = films[:1].assign(film=123_456)
    pair = [123_456, films["film"][0]]
    assert np.ptp(model.with_features(items=twin).predict(1000, pair)) < 1e-6
    years = (films["film"], films[["year"]].to_numpy() / 2000)
    assert 9999 in tare.fit("imc", ratings, rank=2, l2=1, item_features=years).item_ids


def test_yesterdays_keywords_keep_yesterdays_encoding(ratings: Any, films: Any) -> None:
    start = tare.fit("imc", ratings, rank=2, l2=1, item_features=films, item_columns="genre")
    today: dict[str, Any] = {"warm_start": start, "item_features": films[films["genre"] == "b"]}
    plain, named = (tare.fit("imc", ratings, item_columns=one, **today) for one in (None, "genre"))
    assert_array_equal(named.predict(ratings), plain.predict(ratings))


def test_the_report_repeats_the_fit(ratings: Any) -> None:
    model = tare.fit("mf", ratings, rank=2, iterations=3, l2_exponent=0, bias_l2=1, tune=True)
    report = model.report
    assert report is not None and report.tuning is not None
    assert "l2" in report.chosen and np.isclose(report.tuning["l2"], report.options["l2"]).any()
    again = tare.fit("mf", ratings, **(report.options | {"tune": False}))
    assert_array_equal(again.user_factors, model.user_factors)


def test_a_model_pickles_saves_and_exports(ratings: Any, tmp_path: Path) -> None:
    model = tare.fit("pu", ratings, rank=4)
    model.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), tare.load(tmp_path / "model"), model.to("cpu")):
        assert copy.recommend(1007) == model.recommend(1007)
    assert "item_factors.npy" in model.export(tmp_path / "arrays")
    assert_array_equal(np.load(tmp_path / "arrays/item_factors.npy"), model.item_factors)
    (tmp_path / "cut").write_bytes((tmp_path / "model").read_bytes()[:-9])
    with pytest.raises(tare.InvalidInput, match="cut"):
        tare.load(tmp_path / "cut")


def test_a_split_keeps_rows_whole(ratings: Any) -> None:
    train, test = tare.split(ratings, after=pd.Timestamp("2021-06-01 02:00", tz="Europe/Paris"))
    late = ratings["time"] >= pd.Timestamp("2021-06-01", tz="UTC").timestamp()
    assert train.equals(ratings[~late]) and test.equals(ratings[late])
    _, held = tare.split(tare.read_log(ratings), after="2021-06-01")
    assert list(pickle.loads(pickle.dumps(held)).table()["item"]) == list(test["item"])


def test_embed_takes_a_file_or_tokens(program: Any) -> None:
    random = np.random.default_rng(0)
    topics = [(random.integers(0, 8, 10) + 100 * (line % 2)).tolist() for line in range(200)]
    Path("text").write_text("\n".join(" ".join(map(str, line)) for line in topics))
    program("embed text --size 8 --method pmi -o theirs.vec")
    theirs = tare.load("theirs.vec")
    assert_array_equal(tare.embed("text", size=8, method="pmi").vectors, theirs.vectors)
    vectors = pickle.loads(pickle.dumps(tare.embed(iter(topics), size=8, method="pmi")))
    assert_array_equal(vectors[103], theirs["103"])
    assert 103 in vectors and 50 not in vectors
    assert {word // 100 for word, _ in vectors.similar(103, 5)} == {1}
    vectors.save("ours.bin", binary=True)
    assert_array_equal(tare.load("ours.bin").vectors, theirs.vectors)
