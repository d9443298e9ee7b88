"""Each call is made of implicit too, from the same factors."""

import pickle

import numpy as np
import pytest
import tare
from implicit import als, evaluation
from implicit.cpu.als import AlternatingLeastSquares as Peer
from scipy import sparse
from tare.implicit import AlternatingLeastSquares

pytestmark = pytest.mark.filterwarnings("ignore:OpenBLAS")
USERS, ITEMS = 60, 45
TERMS = {"factors": 6, "regularization": 0.7, "alpha": 2.5}


@pytest.fixture
def counts():
    """Some confidences are below 1. The last user and item have no pair, nor do two others."""
    random = np.random.default_rng(0)
    cells = random.choice([0.2, 1, 3], (USERS, ITEMS)) * (random.random((USERS, ITEMS)) < 0.2)
    cells[[7, -1]] = cells[:, [4, -1]] = 0
    return sparse.csr_matrix(cells)


def both(**settings):
    settings = TERMS | {"use_gpu": False, "num_threads": 1} | settings
    models = AlternatingLeastSquares(**settings), als.AlternatingLeastSquares(**settings)
    for model in models:
        random = np.random.default_rng(1)
        model.user_factors = random.normal(0, 0.3, (USERS, 6)).astype(np.float32)
        model.item_factors = random.normal(0, 0.3, (ITEMS, 6)).astype(np.float32)
    return models


def assert_close(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_exact_sweeps_give_the_same_factors_and_losses(counts):
    ours, theirs = both(use_cg=False, iterations=3, calculate_training_loss=True)
    losses = []
    for model in (ours, theirs):
        model.fit(counts, False, lambda sweep, _, loss: losses.append((sweep, loss)))
    np.testing.assert_allclose(losses[:3], losses[3:], rtol=1e-4)
    assert_close(ours.user_factors, theirs.user_factors)
    assert_close(ours.item_factors, theirs.item_factors)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.csc_array])
def test_a_fresh_fit_is_as_good_and_repeats(counts, form):
    def objective(model):
        scores, cells = model.user_factors @ model.item_factors.T, counts.toarray()
        errors = np.where(cells > 0, 2.5 * cells * (scores - 1) ** 2, scores**2)
        return errors.sum() + 0.7 * ((model.user_factors**2).sum() + (model.item_factors**2).sum())

    ours, again = (AlternatingLeastSquares(**TERMS, random_state=3) for _ in range(2))
    theirs = Peer(**TERMS, random_state=3, num_threads=1)
    ours.fit(form(counts))
    again.fit(counts)
    theirs.fit(counts, show_progress=False)
    assert objective(ours) < 1.03 * objective(theirs)
    assert_close(ours.item_factors, again.item_factors)
    assert not ours.user_factors[[7, -1]].any()


def test_no_regularization_reproduces_a_small_matrix():
    cells = np.array([[1, 1, 0, 1, 0], [0, 1, 1, 1, 0], [1, 0, 1, 0, 0], [0, 0, 0, 1, 1.0]])
    for use_cg in (True, False):
        model = AlternatingLeastSquares(6, 0, 2, np.float64, use_cg=use_cg, random_state=0)
        model.fit(sparse.csr_matrix(cells))
        np.testing.assert_allclose(model.user_factors @ model.item_factors.T, cells, atol=1e-3)
        assert model.item_factors.dtype == np.float64


@pytest.mark.parametrize("who", [3, np.int64(5), [9, 2, 2], np.arange(8, 48)], ids=np.size)
def test_lists_are_the_same(counts, who):
    some, columns = [30, 2, 11, 17, 8, 40, 21, 33, 25, 39], counts.T.tocsr()
    what = np.asarray(who) % 3 if np.ndim(who) else 3
    calls = [
        lambda m: m.recommend(who, counts[who]),
        lambda m: m.recommend(who, None, 50 - 5, filter_already_liked_items=False),
        lambda m: m.recommend(who, counts[who], 4, filter_items=some),
        lambda m: m.recommend(who, counts[who], 3, items=some),
        lambda m: m.recommend(who, counts[who], recalculate_user=True),
        lambda m: m.similar_items(what),
        lambda m: m.similar_items(what, 4, items=some),
        lambda m: m.similar_items(what, 4, True, columns[what], filter_items=some),
        lambda m: m.similar_users(who, 5, filter_users=some),
        lambda m: m.similar_users(who, 5, users=some),
    ]
    ours, theirs = both()
    for call in calls:
        (ids, scores), (their_ids, their_scores) = call(ours), call(theirs)
        np.testing.assert_array_equal(ids, their_ids)
        assert_close(scores, their_scores)


def test_partial_fits_and_new_arrays_reach_what_is_served(counts):
    results = []
    for model in both():
        model.recommend(0, counts[0], recalculate_user=True)
        model.partial_fit_items([1, 2], counts.T.tocsr()[[5, 6]])
        model.partial_fit_users([3, USERS + 2, 4], counts[[8, 9, 7]])
        model.partial_fit_items([ITEMS + 1], counts.T.tocsr()[[8]])
        model.item_factors = -model.item_factors
        model.item_factors[0] = model.user_factors[3]
        results.append((model.user_factors, model.item_factors, model.recommend(3, counts[8])[1]))
    for ours, theirs in zip(*results, strict=True):
        assert_close(ours, theirs)


def test_explanations_and_metrics_are_the_same(counts):
    ours, theirs = both()
    found, expected = (model.explain(2, counts, 9, N=3) for model in (ours, theirs))
    assert found[0] == pytest.approx(expected[0], abs=1e-4)
    np.testing.assert_allclose(found[1], expected[1], atol=1e-4)
    train, test = evaluation.train_test_split(counts, random_state=0)
    found, expected = (evaluation.ranking_metrics_at_k(m, train, test, 5, False) for m in both())
    assert found == pytest.approx(expected)


def test_each_loads_the_files_of_the_other(counts, tmp_path):
    ours, theirs = both(random_state=4)
    expected = ours.recommend(2, counts[2], recalculate_user=True)[1]
    ours.save(tmp_path / "ours")
    theirs.save(str(tmp_path / "theirs"))
    loaded = Peer.load(str(tmp_path / "ours")), AlternatingLeastSquares.load(tmp_path / "theirs")
    for model in (*loaded, pickle.loads(pickle.dumps(ours)), ours.to_cpu()):
        assert_close(model.recommend(2, counts[2], recalculate_user=True)[1], expected)
        assert model.random_state == 4


def test_a_short_list_is_padded_and_an_unsorted_row_is_left_alone():
    row = sparse.csr_matrix(([1.0, 1, 1], [9, 2, 9], [0, 3]), (1, ITEMS))
    ids, scores = both()[0].recommend(0, row, items=[2, 5, 9])
    assert ids.tolist() == [5, -1, -1]
    assert scores[1] == np.finfo(np.float32).min
    assert row.indices.tolist() == [9, 2, 9]


def test_bad_calls_say_why(counts):
    model = both()[0]
    with pytest.raises(tare.InvalidInput, match="call `fit` first"):
        AlternatingLeastSquares().recommend(0, counts[0])
    with pytest.raises(ValueError, match="60 rows for 1 ids"):
        model.recommend(0, counts)
    with pytest.raises(ValueError, match="is -1; it must be at least 0"):
        model.fit(-counts)
    with pytest.raises(ValueError, match="`user_factors` has the shape"):
        model.fit(counts[:10])
    for items in ([-1], [ITEMS]):
        with pytest.raises(IndexError):
            model.recommend(0, counts[0], items=items)
    model.item_factors = np.full((ITEMS, 6), np.nan)
    with pytest.raises(ValueError, match="item factors"):
        model.recommend(0, counts[0])
