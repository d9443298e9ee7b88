"""Each form of data gives the model of the plain form, and is left as it was."""

import datetime
import decimal
import pickle
import tracemalloc
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tare
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse


class Tensor:
    """Has DLPack alone, as PyTorch's tensors that need a gradient do."""

    def __init__(self, array: Any, requires_grad: bool = True) -> None:
        self.array, self.requires_grad = np.array(array), requires_grad

    def detach(self) -> "Tensor":
        return Tensor(self.array, requires_grad=False)

    def __dlpack__(self, **options: Any) -> Any:
        assert not self.requires_grad
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()


def dated(log: Any, zone: str | None, unit: str = "ns") -> Any:
    times = pd.to_datetime(log["time"], unit="s", utc=True).dt.tz_convert(zone).dt.as_unit(unit)
    return log.assign(time=times)


def in_pieces(log: Any) -> Any:
    table = pa.table(pd.concat([log[:5], log]).reset_index(drop=True))
    return pa.concat_tables([table.slice(5, 300), table.slice(305)])


def strided(column: Any) -> Any:
    return np.repeat(column.to_numpy()[::-1], 2)[::-2]


FORMS: dict[str, Callable[[Any], Any]] = {
    "polars": pl.from_pandas,
    "polars slice": lambda log: pl.from_pandas(pd.concat([log[:3], log]))[3:],
    "polars categories": lambda log: pl.from_pandas(log).with_columns(
        pl.col("user").cast(pl.String).cast(pl.Categorical), pl.col("item").cast(pl.String)
    ),
    "polars objects": lambda log: pl.from_pandas(log).with_columns(
        pl.Series("user", log["user"].tolist(), pl.Object), pl.col("item").cast(pl.Int128)
    ),
    "arrow pieces": in_pieces,
    "arrow stream": lambda log: in_pieces(log).to_reader(),
    "shuffled index": lambda log: log.set_axis(np.random.default_rng(0).permutation(len(log))),
    "ids in the index": lambda log: log.set_index(["item", "user"]),
    "other order": lambda log: log[["time", "rating", "item", "user"]],
    "idle columns": lambda log: log.assign(tags=[[1], "a", None] * (len(log) // 3)),
    "every other row": lambda log: log.loc[log.index.repeat(2)].iloc[::2],
    "categories": lambda log: log.astype({"user": "category", "rating": "category"}),
    "unused categories": lambda log: log.assign(
        item=pd.Categorical(log["item"], range(600, 0, -1))
    ),
    "nullable": lambda log: log.astype({"user": "Int32", "item": "UInt16", "rating": "Float32"}),
    "arrow types": lambda log: log.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda log: log.astype(object),
    "sparse column": lambda log: log.astype({"rating": pd.SparseDtype(float, 3)}),
    "zone": lambda log: dated(log, "America/Sao_Paulo"),
    "no zone": lambda log: dated(log, None, "ms"),
    "dict": lambda log: log.to_dict("list"),
    "records": lambda log: log.to_records(index=False),
    "matrix": lambda log: log.to_numpy(),
    "strided": lambda log: tuple(strided(log[name]) for name in log),
    "big-endian": lambda log: tuple(log[name].to_numpy(">i8") for name in log),
    "dlpack": lambda log: tuple(Tensor(log[name]) for name in log),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_the_same_log(ratings: Any, form: str) -> None:
    data = FORMS[form](ratings)
    before = data.copy() if isinstance(data, pd.DataFrame) else None
    found = pa.table(tare.read_log(data).table()).to_pandas()
    found["time"] = found["time"].dt.as_unit("s").astype("int64")
    assert_array_equal(found.astype(float), ratings)
    if before is not None:
        pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("form", ["coo", "csr", "csc", "lil", "dok", "bsr", "dia"])
def test_each_sparse_format(form: str, index: type) -> None:
    dense = np.array([[1, 0, 2, 0], [0, 3, 0, 0], [0, 0, 0, 0], [4, 0, 5, 6]])
    rows, columns = (one.astype(index) for one in np.nonzero(dense))
    entries = sparse.coo_array((dense[rows, columns], (rows, columns)))
    matrix = entries.tobsr((2, 2)) if form == "bsr" else entries.asformat(form)
    stored = matrix.nnz
    table = tare.read_log(matrix).table().sort_values(["user", "item"])
    assert_array_equal(table, np.column_stack([rows, columns, dense[rows, columns]]))
    assert matrix.nnz == stored


def test_repeats_in_a_sparse_matrix_add_up_and_stay() -> None:
    matrix = sparse.csr_array(([1.0, 2, 4, 8], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    assert_array_equal(tare.read_log(matrix).table()["rating"], [2, 5, 8])
    found, wanted = (tare.fit("pu-linear", one, [1, 0]) for one in (matrix, matrix.toarray()))
    assert_allclose(found.coefficients, wanted.coefficients, rtol=1e-5)
    assert matrix.indices.tolist() == [1, 0, 1, 0] and matrix.data.tolist() == [1, 2, 4, 8]


def test_a_sparse_matrix_keeps_its_indices_and_order(ratings: Any) -> None:
    columns = ratings["user"], ratings["item"], ratings["rating"]
    weights = np.linspace(0.1, 2, len(ratings))
    matrix = sparse.coo_array((columns[2], columns[:2]), shape=(1500, 600))
    model = tare.fit("mf", matrix, rank=2, iterations=2, weights=weights)
    assert_array_equal(model.item_ids, np.arange(600))
    indices = tare.Indices(*columns, shape=(1500, 600))
    same = tare.fit("mf", indices, rank=2, iterations=2, weights=Tensor(weights))
    assert_array_equal(same.item_factors, model.item_factors)


IDS: dict[str, Callable[[int], Any]] = {
    "int": lambda n: -n,
    "huge": lambda n: 2**63 + n,
    "digits": str,
    "padded": lambda n: f"{n:07}",
    "words": lambda n: f"é, {n}" if n != 500 else "NA",
    "bytes": lambda n: b"\xff" + str(n).encode(),
    "float": lambda n: n / 4,
    "decimal": decimal.Decimal,
    "uuid": lambda n: uuid.UUID(int=n),
    "date": lambda n: datetime.date(2020, 1, 1) + datetime.timedelta(n),
    "time": lambda n: datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(n),
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_come_back_in_their_type(ratings: Any, kind: str) -> None:
    turn = IDS[kind]
    plain = tare.fit("pu", ratings, rank=2, iterations=2)
    log = ratings.assign(**{side: [turn(n) for n in ratings[side]] for side in ("user", "item")})
    model = pickle.loads(pickle.dumps(tare.fit("pu", log, rank=2, iterations=2)))
    wanted = [turn(item) for item, _ in plain.recommend(1007)]
    found = [item for item, _ in model.recommend(turn(1007))]
    assert found == wanted and type(found[0]) is type(wanted[0])
    assert model.recommend_many([turn(1007)])["item"].tolist() == wanted
    assert model.recommend(model.user_ids[0]) == model.recommend(log["user"][0])


def test_arrays_of_ids_keep_their_width(ratings: Any) -> None:
    model = tare.fit("pu", ratings.astype({"item": np.uint16}), rank=2, iterations=1)
    assert model.item_ids.dtype == model.recommend_many()["item"].dtype == np.uint16


def test_later_frames_are_read_by_the_same_names(ratings: Any) -> None:
    log = ratings.set_axis(list("abcd"), axis=1)
    model = tare.fit("mf", log, rank=2, log_columns=["b", "a", "c"])
    assert_array_equal(model.predict(log[["a", "b"]]), model.predict(log["b"], log["a"]))
    assert model.evaluate(log)["rmse"] < 1


def test_a_column_of_weights_is_not_the_values(ratings: Any) -> None:
    clicks, weights = ratings[["user", "item"]], np.linspace(0.1, 9, len(ratings))
    by_name = tare.fit("pu", clicks.assign(weight=weights), rank=2, weights="weight")
    assert_array_equal(
        by_name.user_factors, tare.fit("pu", clicks, rank=2, weights=weights).user_factors
    )


def test_a_series_in_another_order_is_refused(ratings: Any) -> None:
    with pytest.raises(tare.InvalidInput, match="`weights` has the index of its rows in another"):
        tare.fit("mf", ratings[::-1], weights=ratings["rating"])


def test_missing_cells_are_one_thing(survey: Any, census: Any) -> None:
    def weights(number: Any, text: Any) -> Any:
        tables = [one.astype({"age": number, "region": text}) for one in (survey, census)]
        for table, step in zip(tables, (5, 9), strict=True):
            table.loc[::step, ["age", "region"]] = None
        return tare.weigh(tables[0], tables[1], columns=["age", "region"], method="hard").weights

    plain = weights(float, object)
    assert plain[::5].mean() == pytest.approx(5 * 78 / 700, rel=1e-3)
    assert_array_equal(weights("Int64", "category"), plain)
    assert_array_equal(weights(object, "string"), plain)


def test_columns_are_not_copied_on_the_way() -> None:
    rows = np.arange(200_000)
    frame = pd.DataFrame({"user": rows % 99, "item": rows % 98, "rating": rows / 2})
    indices = tare.Indices(*(rows.astype(one) for one in ("i4", "i4", "f4")), shape=(200_000,) * 2)
    for data in (frame, indices):
        tare.read_log(frame[:9])  # What pyarrow imports.
        pool = pa.proxy_memory_pool(usual := pa.default_memory_pool())
        pa.set_memory_pool(pool)
        tracemalloc.start()
        tare.read_log(data)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        pa.set_memory_pool(usual)
        assert most + pool.max_memory() < len(rows)


def test_a_warm_start_from_a_file_keeps_the_type_of_ids(ratings: Any, tmp_path: Any) -> None:
    start = tare.fit("pu", pl.from_pandas(ratings.astype({"item": np.uint16})), rank=2)
    start.save(saved := tmp_path / "start.tare")
    ratings.to_csv(path := tmp_path / "log.csv", index=False)
    for data, given in ((path, start), (path, saved), (tare.read_log(path), start)):
        model = tare.fit("pu", data, warm_start=given, iterations=1)
        assert model.item_ids.dtype == np.uint16 and type(model.recommend(1007)[0][0]) is int
        assert isinstance(model.recommend_many(), pl.DataFrame)


def test_a_warm_start_takes_features_by_name(survey: Any) -> None:
    rows, labels = survey[["age", "income"]] / 50, survey["age"] / 10
    start = tare.fit("fm", rows, labels, rank=2, solver="als", iterations=5)
    same, turned = (
        tare.fit("fm", one, labels, solver="als", iterations=1, warm_start=start)
        for one in (rows, rows[["income", "age"]])
    )
    assert_array_equal(turned.predict(rows), same.predict(rows))


def test_the_program_and_python_share_the_names_of_features(program: Any, survey: Any) -> None:
    rows = pd.DataFrame({"a": survey["age"] / 50, "b": survey.index % 3, "y": survey["age"] / 10})
    rows.to_csv("rows.csv", index=False)
    rows[["y", "b", "a"]].to_csv("swapped.csv", index=False)
    program("fit fm rows.csv --label-column y --rank 2 -o theirs.tare")
    theirs = tare.load("theirs.tare")
    assert_array_equal(theirs.predict(rows[["b", "a"]]), theirs.predict(rows[["a", "b"]].values))
    ours = tare.fit("fm", rows, "y", rank=2)
    ours.save("ours.tare")
    program("predict ours.tare swapped.csv --label-column y -o p.csv")
    assert_allclose(pd.read_csv("p.csv")["prediction"], ours.predict(rows), rtol=1e-5)


@pytest.mark.parametrize("kind", ["fm", "pu-linear"])
def test_models_are_compared_by_the_names_of_their_features(survey: Any, kind: Any) -> None:
    rows, labels = survey[["age", "income"]] / 50, (survey["age"] > 50).astype(int)
    model, other = tare.fit(kind, rows, labels), tare.fit(kind, rows[["age"]], labels)
    turned = tare.fit("fm", rows[["income", "age"]], labels, rank=2)
    for test in (rows, rows.to_numpy()):
        found: Any = model.evaluate(test, labels, against=turned).differences
        assert found["other"][0] == pytest.approx(turned.evaluate(rows, labels)["auc"], abs=1e-6)
    with pytest.raises(tare.InvalidInput, match="different columns"):
        model.evaluate(rows, labels, against=other)


def test_multilabel_models_remember_the_names_of_their_features(survey: Any) -> None:
    rows, labels = survey[["age", "income"]] / 50, pd.get_dummies(survey["region"]).to_numpy()
    model, turned = (tare.fit("imc", one, labels, l2=1) for one in (rows, rows[["income", "age"]]))
    turned = pickle.loads(pickle.dumps(turned))
    assert_array_equal(turned.predict(rows), turned.predict(rows.to_numpy()[:, ::-1]))
    with pytest.raises(tare.InvalidInput, match="`against` has the features income, age"):
        model.evaluate(rows, labels, against=turned)


@pytest.mark.parametrize("kind", ["mf", "fm"])
def test_the_program_keeps_the_type_of_ids(program: Any, ratings: Any, kind: Any) -> None:
    tare.fit(kind, ratings[100:], rank=2, iterations=2).save("old.tare")
    ratings[:100].to_csv("new.csv", index=False)
    for command in ("update old.tare new.csv", f"fit {kind} new.csv --warm-start old.tare"):
        program(f"{command} -o today.tare")
        assert set(tare.load("today.tare").item_ids) == set(ratings["item"])


def test_a_series_by_item_is_a_history_of_values(ratings: Any) -> None:
    model, own = tare.fit("pu", ratings, rank=2), ratings[ratings["user"] == 1007]
    stars = own.set_index("item")["rating"]
    assert model.recommend(history=stars) == model.recommend(history=stars.to_dict())
    assert model.recommend(history=own["item"]) == model.recommend(history=list(own["item"]))


def test_a_pickled_log_of_a_matrix_keeps_its_indices() -> None:
    log = tare.read_log(sparse.csr_array([[0, 0, 2, 0], [0, 0, 0, 0], [3, 0, 1, 0]]))
    same = pickle.loads(pickle.dumps(log))
    assert same.user_ids.tolist() == [0, 1, 2] and same.item_ids.tolist() == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(same.table(), log.table())
    assert_array_equal(*(tare.fit("pu", one, rank=2).item_factors for one in (same, log)))


def test_a_files_other_columns_are_left_out(survey: Any, tmp_path: Any) -> None:
    survey.to_csv(path := tmp_path / "rows.csv", index=False)
    with pytest.warns(tare.TareWarning, match="lacked 1 of its columns, such as .*region"):
        model = tare.fit("fm", survey[["income", "age"]], "income", rank=1, validation=path)
    with pytest.warns(tare.TareWarning, match="left out"):
        assert model.evaluate(path, "income")["rmse"] == model.evaluate(survey)["rmse"]
    survey[["income"]].assign(other=1).to_csv(path, index=False)
    with pytest.raises(tare.InvalidInput, match="lacks the column age"):
        model.evaluate(path, "income")


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_files_and_frames_of_features_agree_by_name(
    survey: Any, tmp_path: Any, ending: str, index: bool
) -> None:
    rows = (survey[["age", "income"]] / 50).assign(y=survey["age"] / 10).sample(300, random_state=0)
    turned = rows[["income", "y", "age"]]
    getattr(turned, f"to_{ending}")(path := tmp_path / f"rows.{ending}", index=index)
    for data, order in ((rows, ["age", "income"]), (path, ["income", "age"])):
        model, matrix = tare.fit("fm", data, "y", rank=2, solver="als"), rows[order].to_numpy()
        assert_array_equal(model.predict(rows), model.predict(matrix))
        assert model.evaluate(path, "y")["rmse"] == model.evaluate(matrix, rows["y"])["rmse"]
        by_number = tare.fit("fm", path, label_column=3 if index else 2)
        assert by_number.evaluate(rows)["rmse"] == by_number.evaluate(path, "y")["rmse"]
        warm = tare.fit("fm", path, "y", solver="als", iterations=1, warm_start=model)
        assert_array_equal(warm.predict(rows), warm.predict(matrix))
