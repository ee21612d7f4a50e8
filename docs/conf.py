"""Sphinx settings. The API reference is written from each module's `__all__`."""

import importlib
from pathlib import Path

import contrastive_sklearn

project = "contrastive_sklearn"
release = contrastive_sklearn.__version__
copyright = "2026, the contrastive_sklearn developers"

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"
html_theme = "furo"
html_title = project
html_static_path = ["_static"]
html_css_files = ["width.css"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(demo|make_shipments)\.py",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
}

MODULES = ["semi_supervised", "pairs", "augment", "features", "neural", "diffusion"]
MODULES += ["linear_model", "model_selection"]
MODULES += ["diagnostics", "plotting", "datasets", "exceptions"]


def api_page():
    lines, listed = ["API reference", "============="], set(MODULES)
    for name in [project, *(f"{project}.{module}" for module in MODULES)]:
        module = importlib.import_module(name)
        names = [entry for entry in module.__all__ if entry not in listed]
        if not names:  # The top level offers all of them.
            continue
        listed.update(names)
        lines += ["", name, "-" * len(name), "", module.__doc__.splitlines()[0], ""]
        lines += [f".. currentmodule:: {name}", "", ".. autosummary::"]
        lines += ["   :toctree: generated", "   :nosignatures:", ""]
        lines += [f"   {entry}" for entry in names]
    return "\n".join(lines) + "\n"


Path(__file__).with_name("api.rst").write_text(api_page(), encoding="utf-8")


def setup(app):
    # Docstrings inherited from scikit-learn refer to labels in its manual; show their text only.
    def as_plain_text(app, env, node, text):
        return text if node.get("reftarget") == "r2_score" else None

    app.connect("missing-reference", as_plain_text)
