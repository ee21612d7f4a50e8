"""The parts of docstrings that the Displays have in common, kept in one place."""

import inspect
import re
from typing import Any

#: A parameter's type and description, by its annotation or else by its name.
_SHARED = {
    "OneAxes": ("matplotlib Axes", "Where to draw; by default in a new figure."),
    "PanelAxes": (
        "matplotlib Axes or array-like of them",
        "One for each panel, or one to be divided; by default a new figure.",
    ),
    "BaseEstimator | PositivePairChain": (
        "estimator or PositivePairChain",
        "One of the package's fitted estimators, a pipeline that holds one, or a chain.",
    ),
    "estimator": (
        "estimator",
        "One of the package's fitted estimators, or a pipeline that holds one.",
    ),
    "X": ("{array-like, sparse matrix} of shape (n_views, n_features)", "As for `transform`."),
    "name": ("str", "The label in the legend, or the title of a Display that has no legend."),
    "names": ("(str, str)", "What to call the two bases: that of the rows, and of the columns."),
    "feature_names": ("list of str", "The names of the columns. By default they are numbered."),
    "image_shape": ("tuple of int", "(height, width[, channels]), to draw the rows as images."),
    "components": ("int or list of int", "How many leading components to draw, or which."),
    "n_cols": ("int", "Panels in a row."),
    "n_bars": ("int", "The most bars in a panel."),
    "colorbar": ("bool", "Whether to add a colour bar."),
}
_AXES = {
    "OneAxes": "ax_ : matplotlib Axes\n    The axes.",
    "PanelAxes": "axes_ : ndarray of matplotlib Axes\n    The panels.",
}
_HEADING = "\n\nParameters\n----------\n"


def complete_docs(cls: Any) -> None:
    """Add the shared parameters, attributes and results to the docstrings of a Display."""
    axes = _AXES[cls.plot.__annotations__["ax"]]
    _complete(cls, f"\n{axes}\nfigure_ : matplotlib Figure\n    Their figure.")
    returns = f"\n\nReturns\n-------\ndisplay : {cls.__name__}\n    The drawn display."
    keywords = "\n**kwargs : dict\n    Passed to "
    _complete(cls.plot, f"{keywords}the method of `Axes` that is named above.{returns}")
    _complete(cls.from_estimator.__func__, f"{keywords}`plot`.{returns}")


def _complete(owner: Any, ending: str) -> None:
    """List every parameter in the order of the signature. A docstring's own entry has priority."""
    summary, _, rest = inspect.cleandoc(owner.__doc__).partition(_HEADING)
    section, gap, later_sections = rest.partition("\n\n")
    entries: dict[str, str] = {}
    for entry in re.finditer(r"^(?P<names>\w+(, \w+)*).*(\n .*)+", section, re.MULTILINE):
        entries |= dict.fromkeys(entry["names"].split(", "), entry[0])
    listed = [
        entries.get(name) or _shared_entry(parameter)
        for name, parameter in inspect.signature(owner).parameters.items()
        if name not in ("self", "cls", "kwargs")
    ]
    section = "\n".join(dict.fromkeys(listed))  # An entry for several names appears once.
    owner.__doc__ = summary + _HEADING + section + gap + later_sections + ending


def _shared_entry(parameter: inspect.Parameter) -> str:
    kind, description = _SHARED.get(parameter.annotation) or _SHARED[parameter.name]
    default = "" if parameter.default is parameter.empty else f", default={parameter.default!r}"
    return f"{parameter.name} : {kind}{default}\n    {description}"
