"""The code in the README, the manual and the docstrings runs and keeps its promises."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import contrastive_sklearn

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    plt.switch_backend("agg")
    yield
    plt.close("all")


def run(page):
    """Return the variables that a page's code leaves behind."""
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "page"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # So that errors give the right line.
        exec(compile(padding + block[1], str(page), "exec"), namespace)
    return namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    run(page)


def test_the_first_page_fails_loudly_without_its_wrapper_or_its_splitter():
    """Under a marker of -1, a bare classifier would score high and predict the marker."""
    page = run(ROOT / "docs" / "quickstart.md")
    basis = clone(page["basis"]).set_params(memory=None)
    bare, wrapped = LogisticRegression(), page["pipeline"]["model"]
    for model, cv in [(bare, 3), (bare, page["search"].cv), (wrapped, 3)]:
        search = GridSearchCV(make_pipeline(basis, model), {}, cv=cv, error_score="raise")
        with np.errstate(invalid="ignore"), pytest.raises(ValueError, match="y contains NaN"):
            search.fit(page["X"][:300], page["y"][:300])


def test_a_space_of_your_own_matches_the_matrix_exponential(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)
    runpy.run_path("examples/plot_10_own_space.py")


def test_docstring_examples():
    """Each example of a public name runs as it stands, with nothing imported for it."""
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    folders = pkgutil.iter_modules(contrastive_sklearn.__path__, "contrastive_sklearn.")
    public = {contrastive_sklearn.compact}
    for module in (importlib.import_module(f.name) for f in folders if "._" not in f.name):
        public |= {getattr(module, name) for name in getattr(module, "__all__", [])}
    for value in public:
        for test in doctest.DocTestFinder().find(value, module=False, globs={}):
            runner.run(test)
    assert runner.failures == 0
    sources = Path(contrastive_sklearn.__file__).parent.rglob("*.py")
    assert runner.tries == sum(path.read_text(encoding="utf-8").count(">>> ") for path in sources)
