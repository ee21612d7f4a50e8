"""The code in the README, the manual and the docstrings runs and keeps its promises."""

import doctest
import importlib
import pkgutil
import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "page"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # So that errors give the right line.
        exec(compile(padding + block[1], str(page), "exec"), namespace)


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
