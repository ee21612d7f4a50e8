import ast
import subprocess
import sys
from pathlib import Path

import pytest

import contrastive_sklearn

ROOT = Path(contrastive_sklearn.__file__).parent
LAYERS = [
    ["_utils"],
    ["_linalg"],
    ["augment"],
    ["pairs", "kernels"],
    ["decomposition"],
    ["neural", "diffusion", "model_selection", "diagnostics", "datasets"],
    ["plotting"],
]
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}


def imported_modules(path):
    package = path.relative_to(ROOT.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*parent, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", sorted({path.parent.name for path in ROOT.glob("*/*.py")}))
def test_imports_run_one_way_and_use_public_names(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for module in imported_modules(path):
            if module[0] != "contrastive_sklearn":
                private = {part for part in module[1:] if part.startswith("_")}
                assert private <= {"_safe_indexing"}, (path, module)  # That one is documented.
            elif module[1] not in (folder, "__version__"):
                assert RANK[module[1]] < RANK[folder], (path, module)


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
