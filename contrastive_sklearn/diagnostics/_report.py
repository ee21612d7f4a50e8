"""The result of `diagnose`, and how it prints as text and in a notebook."""

import textwrap
from dataclasses import dataclass
from html import escape

import numpy as np

from .._typing import Array

_MAX_ROWS = 20


def count_reliable(is_trusted: Array) -> int:
    """Return the k that maximises trusted minus untrusted components among the first k."""
    return int(np.argmax(np.r_[0, np.cumsum(np.where(is_trusted, 1, -1))]))


@dataclass(frozen=True)
class Finding:
    """One thing that `diagnose` noticed about a fit.

    Attributes
    ----------
    code : str
        "collapse", "overfitting", "no_signal", "pairs_too_strong", "pairs_too_weak",
        "disconnected", "identifies_groups", "one_column", "unreliable" or "too_few_rows". For a
        few-label model: "no_skill", "confused_classes", "doubtful_labels" or "unfamiliar_rows".
    message : str
        What was seen, with its numbers.
    remedy : str
        What to change.
    is_problem : bool
        False for a note: something worth knowing that need not be a fault.
    """

    code: str
    message: str
    remedy: str
    is_problem: bool = True


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Report:
    """Findings by their code, which print as paragraphs."""

    findings: dict[str, Finding]

    @property
    def ok(self) -> bool:
        """Whether no finding is a problem."""
        return not any(finding.is_problem for finding in self.findings.values())

    def _paragraphs(self) -> list[tuple[str, str]]:
        """Return each paragraph as its opening words, which HTML shows in bold, and the rest."""
        paragraphs = []
        for finding in self.findings.values():
            lead = finding.code.replace("_", " ").capitalize()
            lead += "." if finding.is_problem else " (a note)."
            paragraphs.append((lead, f"{finding.message} {finding.remedy}"))
        return paragraphs

    def __repr__(self) -> str:
        return "\n\n".join(textwrap.fill(" ".join(p).strip(), 88) for p in self._paragraphs())

    def _repr_html_(self, after: str = "") -> str:
        text = "".join(f"<p><b>{escape(a)}</b> {escape(b)}</p>" for a, b in self._paragraphs())
        # These CSS classes keep Jupyter from typesetting dollar signs in column names.
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}{after}</div>'


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Diagnosis(Report):
    """The report of `diagnose`. Print it, or let a notebook show it.

    Attributes
    ----------
    findings : dict of str to Finding
        What was noticed, by code.
    eigenvalues : ndarray of shape (n_components,)
        As the estimator reports them.
    expected_discrepancy : ndarray of shape (n_components,)
        2 − 2λ, for the λ of the training pairs.
    discrepancy, standard_error : ndarray of shape (n_components,)
        E(f(a) − f(b))² on the held-out pairs, for f scaled to E f² = 1 there, and its error.
    variance : ndarray of shape (n_components,)
        The variance on the held-out pairs, as a multiple of that on the training pairs.
    verdicts : ndarray of shape (n_components,)
        "trusted", "uncertain", "not invariant", "overfitted", "collapsed" or "constant".
    closest_columns : ndarray of shape (n_components,) or None
        The input column that correlates best with each component, if columns have names.
    loadings : ndarray of shape (n_components, n_features) or None
        Each component's correlation with each named column, on views of up to 2,048 rows.
        `component_loadings` uses every row, and needs no names.
    feature_names : ndarray of shape (n_features,) or None
        The names of the columns.
    caveat : str or None
        Why the expected and measured discrepancies would differ even for a perfect fit.
    estimator_name : str
        The class that was diagnosed.
    n_rows, n_pairs : int
        The held-out rows, and the pairs drawn among them.
    """

    eigenvalues: Array
    expected_discrepancy: Array
    discrepancy: Array
    standard_error: Array
    variance: Array
    verdicts: Array
    closest_columns: Array | None
    loadings: Array | None = None
    feature_names: Array | None = None
    caveat: str | None
    estimator_name: str
    n_rows: int
    n_pairs: int

    @property
    def trusted(self) -> Array:
        """Whether each component holds up on the held-out pairs. The constant counts as trusted."""
        return np.isin(self.verdicts, ["trusted", "constant"])

    @property
    def invariance(self) -> Array:
        """The held-out estimate of each eigenvalue, 1 − discrepancy / 2."""
        return 1 - self.discrepancy / 2

    @property
    def n_reliable(self) -> int:
        """The k that maximises trusted minus untrusted components among the first k."""
        return count_reliable(self.trusted)

    def to_dict(self) -> dict[str, Array]:
        """Return the whole table of components, ready for `pandas.DataFrame`.

        Returns
        -------
        columns : dict of str to ndarray of shape (n_components,)
            The attributes that have one value for each component.
        """
        columns = {
            "eigenvalue": self.eigenvalues,
            "expected_discrepancy": self.expected_discrepancy,
            "discrepancy": self.discrepancy,
            "standard_error": self.standard_error,
            "variance": self.variance,
            "verdict": self.verdicts,
        }
        if self.closest_columns is not None:
            columns["closest_column"] = self.closest_columns
        return columns

    def __repr__(self) -> str:
        table = self._table()
        if len(table) > _MAX_ROWS + 2:
            table = [*table[: _MAX_ROWS - 3], ["..."] + [""] * (len(table[0]) - 1), *table[-4:]]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join(
                cell.rjust(width) if j < 5 else cell.ljust(width)
                for j, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in table
        ]
        return super().__repr__() + "\n\n" + "\n".join(lines)

    def _repr_html_(self, after: str = "") -> str:
        header, *rows = self._table()
        body = "".join(
            ("<tr>" if trusted else '<tr style="opacity: 0.6">')
            + "".join(f"<td>{escape(cell)}</td>" for cell in row)
            + "</tr>"
            for row, trusted in zip(rows, self.trusted, strict=True)
        )
        head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
        return super()._repr_html_(
            '<div style="max-height: 24em; overflow: auto"><table>'
            f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>{after}"
        )

    def _paragraphs(self) -> list[tuple[str, str]]:
        title = f"on {self.n_pairs:,} pairs among {self.n_rows:,} held-out rows"
        caveats = [("Caveat.", self.caveat)] if self.caveat else []
        return [(self.estimator_name, title), self._summary(), *super()._paragraphs(), *caveats]

    def _summary(self) -> tuple[str, str]:
        """Return the overall verdict, and a sentence that counts the trusted components."""
        n_trusted, d, k = np.count_nonzero(self.trusted), len(self.verdicts), self.n_reliable
        count = f"{n_trusted} of {d} components hold up"
        if not self.ok:
            doubt = ", but that alone does not make them useful." if 2 * n_trusted > d else "."
            return "This fit needs attention.", count + doubt
        lead = "No problem found" + " in the leading components" * (k < d)
        lead += ", but read the notes." if self.findings else "."
        if k == d:
            return lead, f"{count}."
        some = "" if self.trusted[:k].all() else f"{np.count_nonzero(self.trusted[:k])} of "
        return lead, (
            f"{count}, including {some}the first {k}. The last components of any fit are noisy, "
            f"and n_components={k} leaves them out."
        )

    def _table(self) -> list[list[str]]:
        table = [["component", "eigenvalue", "expected", "discrepancy", "variance", "verdict"]]
        for j, verdict in enumerate(self.verdicts):
            measured = f"{self.discrepancy[j]:.3f} ± {self.standard_error[j]:.3f}"
            expected, variance = f"{self.expected_discrepancy[j]:.3f}", f"{self.variance[j]:.2f}"
            table.append(
                [str(j), f"{self.eigenvalues[j]:.3f}", expected, measured, variance, verdict]
            )
        if self.loadings is not None and self.feature_names is not None:
            # A line break or a control character in a name would break the table.
            names = [name if name.isprintable() else repr(name) for name in self.feature_names]
            table[0].append("loadings")
            for row, loadings in zip(table[1:], self.loadings, strict=True):
                strongest = np.argsort(-abs(loadings), kind="stable")[:3]
                row.append(", ".join(f"{loadings[j]:+.2f} {names[j]}" for j in strongest))
        return table
