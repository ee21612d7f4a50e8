import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.diagnostics import component_loadings, diagnose

X, Y = load_wine(return_X_y=True, as_frame=True)


def basis(**options):
    return PositivePairEigenbasis(3, n_landmarks=30, random_state=0, **options)


def pearson(Z, columns):
    return np.corrcoef(Z.T, np.asarray(columns).T)[: Z.shape[1], Z.shape[1] :]


def test_loadings_are_signed_correlations_named_through_a_pipeline():
    pipe = make_pipeline(StandardScaler(), basis(), Ridge())
    search = GridSearchCV(pipe, {"ridge__alpha": [1]}, cv=2).fit(X, Y)
    expected, report = pearson(search.best_estimator_[:-1].transform(X), X), diagnose(search, X)
    for result in component_loadings(search, X), report:
        assert_allclose(result.loadings, expected, atol=1e-6)
        assert list(result.feature_names) == list(X)
    j = abs(expected[0]).argmax()
    assert report.closest_columns[0] == X.columns[j]
    assert f"  {expected[0, j]:+.2f} {X.columns[j]}, " in str(report)


def test_names_follow_the_steps_that_make_columns():
    table = X.iloc[:, :2].assign(kind=np.array(list("abc"))[Y])
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    pipe = make_pipeline(encode, StandardScaler(), basis()).fit(table)
    assert component_loadings(pipe, table).feature_names[1] == "onehotencoder__kind_b"
    pipe = make_pipeline(StandardScaler(), PCA(4), basis()).fit(X)
    assert component_loadings(pipe, X).feature_names[3] == "pca3"
    result = component_loadings(pipe, X, columns=X)
    assert_allclose(result.loadings, pearson(pipe.transform(X), X), atol=1e-6)
    assert list(result.feature_names) == list(X)


def test_an_arrow_table_of_other_columns_gives_its_names():
    table = pytest.importorskip("pyarrow").table(X)
    assert list(component_loadings(basis().fit(X), X, columns=table).feature_names) == list(X)


@pytest.mark.parametrize("first", ["passthrough", FunctionTransformer(np.asarray)])
def test_columns_without_names_are_numbered(first):
    rows = X.to_numpy() if first == "passthrough" else X
    pipe = make_pipeline(first, StandardScaler(), basis()).fit(rows)
    assert component_loadings(pipe, rows).feature_names[12] == "x12"
    assert diagnose(pipe, rows).loadings is None


def test_steps_that_refuse_to_name_their_columns_leave_them_numbered():
    parts = (StandardScaler(), ["ash", "alcohol"]), (StandardScaler(), ["ash"])
    twice = make_column_transformer(*parts, verbose_feature_names_out=False)
    assert component_loadings(make_pipeline(twice, basis()).fit(X), X).feature_names[2] == "x2"


def test_sparse_shifted_and_constant_columns():
    rows = np.c_[StandardScaler().fit_transform(X), np.full(len(X), 0.1)]
    model = basis(center=False, kernel="linear", regularization=0, blend=0).fit(rows)
    dense = component_loadings(model, rows).loadings
    assert_allclose(dense[1:, :-1], pearson(model.transform(rows)[:, 1:], X), atol=1e-9)
    assert_allclose(dense[0], 0)
    assert_allclose(dense[:, -1], 0, atol=1e-9)
    for columns in sparse.csr_array(rows), rows + 1e9:
        before = columns.copy()
        assert_allclose(component_loadings(model, rows, columns=columns).loadings, dense, atol=1e-6)
        assert abs(columns - before).max() == 0


def test_bad_columns_are_refused():
    rows = StandardScaler().fit_transform(X)
    model = basis(kernel="precomputed").fit(rows @ rows.T)
    with pytest.raises(ValueError, match="own columns as `columns`"):
        component_loadings(model, rows @ rows.T)
    with pytest.raises(ValueError, match="columns must be"):
        component_loadings(model, rows @ rows.T, columns=X.assign(kind="red"))
    with pytest.raises(ValueError, match="same rows"):
        component_loadings(model, rows @ rows.T, columns=rows[:9])
