import importlib
import io
import pickle
import pkgutil
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles

import contrastive_sklearn as cs
from contrastive_sklearn._storage import records as persistence

HERE = Path(__file__).parent
catalogue = runpy.run_path(str(HERE / "models.py"))
MODELS, output, metadata = catalogue["MODELS"], catalogue["output"], catalogue["metadata"]
fitted = cache(catalogue["fitted"])
CURRENT = HERE / f"format_{persistence.FORMAT_VERSION}"
STORED = sorted(HERE.glob("format_*/*.pkl.gz"))


LOADER = "contrastive_sklearn._storage.records.load"


def public_paths():
    """Return the path by which a pickle names each public class and function."""
    folders = [module.name for module in pkgutil.iter_modules(cs.__path__) if module.name[0] != "_"]
    modules = [importlib.import_module(f"contrastive_sklearn.{name}") for name in folders]
    items = [getattr(module, name) for module in modules for name in getattr(module, "__all__", ())]
    return {f"{item.__module__}.{item.__name__}" for item in [*items, cs.compact] if callable(item)}


def our_names_in(data):
    """Return the names of this package that a pickle needs."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(data)).load()
    return {name for name in names if name.startswith("contrastive_sklearn")}


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_is_stored_again_under_public_classes_and_one_loader(path):
    model, rows, expected = catalogue["load"](path)
    data = pickle.dumps(model)
    needs_loader = any(word in path.name for word in ("net", "box", "task"))
    assert our_names_in(data) - public_paths() == ({LOADER} if needs_loader else set())
    assert_allclose(output(pickle.loads(data), rows), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("listing", sorted(HERE.glob("format_*_paths.txt")), ids=lambda p: p.name)
def test_every_path_that_a_format_can_name_is_answered(listing):
    paths = listing.read_text().split()
    assert len(paths) > 100
    for module, name in (path.rsplit(".", 1) for path in paths):
        pickle.loads(f"c{module}\n{name}\n.".encode())


def test_the_paths_of_the_current_format_are_listed():
    assert public_paths() <= set((HERE / f"{CURRENT.name}_paths.txt").read_text().split())


def test_a_part_from_a_later_release_is_refused():
    data = pickle.dumps(fitted("eigenbasis")[0]).replace(b"pairing", b"unknown")
    with pytest.raises(ValueError, match=r"kind 'unknown'.*Upgrade"):
        pickle.loads(data)


def test_every_kind_has_a_fixture_in_the_current_format(monkeypatch):
    seen, class_of = set(), persistence.class_of
    monkeypatch.setattr(persistence, "class_of", lambda *key: seen.add(key[0]) or class_of(*key))
    for name in MODELS:
        catalogue["load"](CURRENT / f"{name}.pkl.gz")
    assert seen == set(persistence.CLASSES)
    assert len(seen) <= 45


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_stored_models_open_whole(path):
    model, rows, expected = catalogue["load"](path)
    assert_allclose(output(model, rows), expected, rtol=1e-4, atol=1e-4)
    results = catalogue["later_results"](model, rows)
    sidecar = path.with_name(path.name.replace(".pkl.gz", ".npz"))
    stored = dict(np.load(sidecar)) if sidecar.exists() else {}
    assert results.keys() == stored.keys()
    if path.parent != CURRENT and "continued" in stored:
        # A converted model goes on with other random draws, so only the functions must agree.
        columns = results.pop("continued"), stored.pop("continued")
        angles = subspace_angles(*(F - F.mean(axis=0) for F in columns))
        assert np.mean(np.cos(angles) ** 2) > (0.5 if hasattr(model, "net_") else 0.8)
    # Further training in float32 magnifies the rounding, which differs between processors.
    tolerance = 0.02 if hasattr(model, "net_") else 1e-4
    for name, value in stored.items():
        assert_allclose(results[name], value, atol=tolerance, err_msg=name)


def test_pickle_and_joblib_round_trips_in_a_new_process(tmp_path):
    models = {name: fitted(name) for name in MODELS}
    (tmp_path / "pickled").write_bytes(pickle.dumps(models))
    joblib.dump(models, tmp_path / "dumped")
    code = (
        "import joblib, pickle, runpy, sys\n"
        "output = runpy.run_path(sys.argv[1])['output']\n"
        "loaded = pickle.load(open('pickled', 'rb')), joblib.load('dumped', mmap_mode='r')\n"
        "joblib.dump([{k: output(*v) for k, v in each.items()} for each in loaded], 'outputs')"
    )
    subprocess.run([sys.executable, "-c", code, HERE / "models.py"], cwd=tmp_path, check=True)
    for outputs in joblib.load(tmp_path / "outputs"):
        for name, (model, rows) in models.items():
            assert_allclose(outputs[name], output(model, rows), atol=1e-10, err_msg=name)


@pytest.mark.parametrize("name", catalogue["CLOSED_FORM"])
def test_skops_round_trip(name):
    model, rows = fitted(name)
    data = skops.io.dumps(model)
    trusted = skops.io.get_untrusted_types(data=data)
    packages = {kind.split(".")[0] for kind in trusted}
    assert packages <= {"contrastive_sklearn", "numpy", "scipy"}
    assert {kind for kind in trusted if "contrastive" in kind} <= public_paths()
    restored = skops.io.loads(data, trusted=trusted)
    assert_array_equal(restored.transform(rows), model.transform(rows))
    arguments = metadata(model, rows.shape[0])
    assert restored.score(rows, **arguments) == model.score(rows, **arguments)


@pytest.mark.parametrize("name", MODELS)
def test_a_newer_format_is_refused(name, monkeypatch):
    model, _ = fitted(name)
    with monkeypatch.context() as patch:
        patch.setattr(persistence, "FORMAT_VERSION", persistence.FORMAT_VERSION + 1)
        data = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"stored in format \d+.*Upgrade"):
        pickle.loads(data)
