import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

import contrastive_sklearn

ROOT = Path(contrastive_sklearn.__file__).parent
LAYERS = [
    ["exceptions", "_typing"],
    ["_compute"],
    ["_input"],
    ["_utils"],
    ["_storage"],
    ["_linalg"],
    ["_geometry"],
    ["augment"],
    ["features"],
    ["pairs"],
    ["kernels"],
    ["decomposition"],
    ["linear_model"],
    ["model_selection", "neural", "diffusion", "datasets"],
    ["semi_supervised"],
    ["diagnostics"],
    ["plotting"],
]
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
FOLDERS = sorted({path.parent.name for path in ROOT.glob("*/*.py")})


def nodes_of(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imported_names(path):
    package = path.relative_to(ROOT.parent).parts[:-1]
    for node in nodes_of(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*parent, *module, alias.name] for alias in node.names)


def offered_by(folder):
    if not (ROOT / folder).is_dir():
        return dir(import_module(f"contrastive_sklearn.{folder}"))
    return [name[-1] for name in imported_names(ROOT / folder / "__init__.py")]


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_run_one_way_and_take_what_a_folder_offers(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for name in imported_names(path):
            if name[0] != "contrastive_sklearn":
                private = {part for part in name[1:] if part.startswith("_")}
                assert private <= {"_safe_indexing"}, (path, name)  # That one is documented.
            elif name[1] not in (folder, "__version__"):
                assert RANK[name[1]] < RANK[folder], (path, name)
                assert len(name) == 3, (path, name)
                assert name[2] in offered_by(name[1]), (path, name)


def test_no_modules_import_each_other_in_a_circle():
    modules = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
        for path in ROOT.rglob("*.py")
        if path.name != "__init__.py"
    }
    graph = {
        module: {".".join(part) for name in imported_names(path) for part in (name, name[:-1])}
        for module, path in modules.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # It raises on a circle.
    assert modules.keys() <= set(order)


@pytest.mark.parametrize(
    "folder", [name for name in FOLDERS if name[0] != "_" and name != "kernels"]
)
def test_the_source_of_every_public_name_can_be_shown(folder):
    module = import_module(f"contrastive_sklearn.{folder}")
    for name in module.__all__:
        assert f" {name}" in inspect.getsource(getattr(module, name))


def test_every_warning_has_a_class():
    allowed = {*contrastive_sklearn.exceptions.__all__, "ConvergenceWarning", "category"}
    categories = [
        ast.unparse(node.args[1]) if len(node.args) > 1 else f"none in {path}"
        for path in ROOT.rglob("*.py")
        for node in nodes_of(path)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("warn", "warnings.warn")
    ]
    assert set(categories) == allowed - {"ContrastiveWarning"}


def test_a_warning_points_at_the_users_line():
    basis = contrastive_sklearn.PositivePairEigenbasis(5, kernel="linear", blend=0)
    with pytest.warns(contrastive_sklearn.exceptions.DimensionWarning) as caught:
        basis.fit([[i, i**2] for i in range(20)])
    assert [warning.filename for warning in caught] == [__file__]


def test_import_and_a_default_fit_load_no_heavy_package():
    code = (
        "import sys, contrastive_sklearn as cs, sklearn.datasets as d\n"
        "cs.PositivePairEigenbasis(2).fit_transform(d.load_iris().data)\n"
        "print([name for name in ('torch', 'matplotlib', 'dask') if name in sys.modules])"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "[]"
