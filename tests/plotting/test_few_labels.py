import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import FewLabelClassifier, FewLabelRegressor
from contrastive_sklearn.plotting import ImportanceDisplay, PoolDisplay

X, Y = make_blobs(120, 5, centers=6, random_state=0)
KNOWN = np.arange(120) < 40


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_importances_are_named_and_sorted():
    steps = StandardScaler().set_output(transform="pandas"), FewLabelRegressor(random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b", "$c$", "d", "e"])
    model = make_pipeline(*steps).fit(frame, np.where(KNOWN, X[:, 2], np.nan))
    display = ImportanceDisplay.from_estimator(model, n_bars=3)
    assert display.axes_[1].get_yticklabels()[-1].get_text() == r"\$c\$"
    assert_allclose(display.feature_bars_.datavalues, np.sort(steps[1].feature_importances_)[-3:])
    assert display.kernel_bars_.datavalues[-1] == max(steps[1].kernel_weights_.values())
    pool = PoolDisplay.from_estimator(model, frame, max_rows=30)
    assert_array_equal(pool.scatter_.get_array(), pool.predictions)
    assert len(pool.figure_.axes) == 2  # The second is the colour bar.


def test_the_map_separates_classes_and_marks_the_right_rows():
    model = FewLabelClassifier(random_state=0).fit(X, np.where(KNOWN, Y.astype(str), None))
    display = PoolDisplay.from_estimator(model, X, suggestions=[77, 50])
    points = display.embedding
    assert KNeighborsClassifier(1).fit(points[:40], Y[:40]).score(points, Y) > 0.95
    assert_array_equal(display.predictions, model.transduction_)
    assert_array_equal(display.labeled_.get_offsets(), points[:40])
    assert_array_equal(display.suggestions_.get_offsets(), points[[77, 50]])
    legend = [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert legend == [*"012345", "labelled", "suggested"]
    with pytest.raises(ValueError, match=r"`suggestions`.*0 to 119"):
        PoolDisplay.from_estimator(model, X, suggestions=[120])
    with pytest.raises(ValueError, match=r"`labeled`.*0 to 119"):
        PoolDisplay(points, Y, labeled=[120]).plot()
