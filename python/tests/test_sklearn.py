import numpy as np
import pandas as pd
import pytest
import tare
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator
from tare.sklearn import FMClassifier, FMRegressor, PUClassifier, Reweighted, _distinct_rows


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        FMRegressor(),
        FMClassifier(),
        PUClassifier(),
        Reweighted(Ridge()),
        Reweighted(PUClassifier()),
    ],
    ids=repr,
)
def test_passes_every_check(estimator):
    check_estimator(estimator)


def test_copies_of_a_row_merge_and_others_do_not():
    # The last two differ by less than the rounding of the key that sorts them.
    X = np.array([[1, 2], [0, 0], [1, 2], [1, 2], [5, 5], [1e20, 1], [1e20, 2]], np.float32)
    y, weights = np.array([1, 0, 1, 0, 1, 0, 0]), np.array([1.0, 2, 3, 5, 0, 6, 7])
    rows, labels, merged = _distinct_rows(X, y, weights)
    found = zip(merged, labels, rows.toarray()[:, 1], strict=True)
    assert sorted(found) == [(2, 0, 0), (4, 1, 2), (5, 0, 2), (6, 0, 1), (7, 0, 2)]


def test_a_search_finds_that_pairs_matter():
    random = np.random.default_rng(0)
    X = random.integers(12, size=(600, 2))
    y = np.where(X.sum(axis=1) % 2, "odd", "even")
    pipeline = make_pipeline(OneHotEncoder(), FMClassifier(iterations=40))
    search = GridSearchCV(pipeline, {"fmclassifier__rank": [0, 4]}, cv=2).fit(X, y)
    linear, pairs = search.cv_results_["mean_test_score"]
    assert linear < 0.65
    assert pairs > 0.95


def test_coefficients_are_those_of_a_weighted_logistic_regression():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4)) * [1, 0, 1, 1]
    y, weights = (X[:, 0] + random.normal(size=300) > 1).astype(int), random.uniform(0, 2, 300)
    ours = PUClassifier(alpha=0.3, l2=2).fit(sparse.coo_array(X), y, weights)
    peer = LogisticRegression(C=1 / 4, class_weight={0: 0.3, 1: 1}, tol=1e-8).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=2e-3)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-2)


def test_reweighting_fits_a_line_where_the_target_lies():
    random = np.random.default_rng(0)

    def draw(x):
        return pd.DataFrame({"x": x, "kind": random.choice(["a", "b"], len(x))})

    X, target = draw(random.normal(size=2000)), draw(random.normal(1, 0.4, 1000))
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = Reweighted(make_pipeline(encode, Ridge()), target).fit(X, X.x**2)
    assert model.score(target, target.x**2) > 0.8
    with pytest.warns(tare.TareWarning, match="no `target`"):
        model.set_params(target=None).fit(X, X.x**2)
    assert model.score(target, target.x**2) < 0.1
