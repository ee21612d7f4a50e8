from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.diagnostics import diagnose
from contrastive_sklearn.diagnostics._findings import conclude
from contrastive_sklearn.diagnostics._fitted import inspect_fit
from contrastive_sklearn.pairs import GroupPairs, TemporalPairs

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(900, 4)) * [1, 1, 1e4, 1], columns=["a", "b", "weight", "c"])


def recordings(seed):
    """Return 12 series that share a cycle, and each have an offset of their own in one column."""
    rng, steps = np.random.default_rng(seed), np.arange(600)
    X = np.c_[np.sin(steps / 2), np.cos(steps / 2), 2 * rng.normal(size=12)[steps // 50]]
    return X + 0.2 * rng.normal(size=X.shape), steps // 50


def basis(n_components=8, **options):
    return PositivePairEigenbasis(n_components, n_landmarks=60, random_state=0, **options)


def test_a_column_in_large_units_is_named_and_scaling_mends_it():
    report = diagnose(basis(blend=0).fit(TABLE[:600]), TABLE[600:])
    assert not report.ok
    assert "column 'weight'" in report.findings["one_column"].message
    assert "StandardScaler" in report.findings["one_column"].remedy
    scaled = make_pipeline(StandardScaler(), basis(blend=0)).fit(TABLE[:600])
    assert not diagnose(scaled, TABLE[600:]).findings


def test_a_column_that_is_simply_the_slowest_gives_a_note():
    groups, X = np.arange(900) // 2, np.random.default_rng(0).normal(size=(900, 3))
    X[:, 1] = X[::2, 1].repeat(2) + 0.1 * X[:, 1]
    model = basis(3, pairs=GroupPairs()).fit(X[:600], groups=groups[:600])
    report = diagnose(model, X[600:], groups=groups[600:])
    assert report.ok
    assert list(report.findings) == ["one_column"]
    assert "column 1:" in report.findings["one_column"].message


def test_ids_are_a_problem_as_nuisance_and_a_note_as_groups_until_they_are_penalised():
    (X, ids), (X_new, _) = recordings(0), recordings(1)
    model = basis(2, pairs=TemporalPairs()).fit(X, groups=ids)
    for given, is_problem in [({}, False), ({"nuisance": ids.astype(str)}, True)]:
        finding = diagnose(model, X_new, groups=ids, **given).findings["identifies_groups"]
        assert finding.is_problem == is_problem
        assert "nuisance_penalty=20" in finding.remedy
        assert "`groups`" in finding.message
        assert ("`nuisance`" in finding.message) == is_problem
    note = diagnose(model, X_new, ids).findings["identifies_groups"]
    for unrelated in (np.arange(600), np.arange(600) % 293, [None] * 600):
        assert diagnose(model, X_new, ids, nuisance=unrelated).findings["identifies_groups"] == note
    model.set_params(nuisance_penalty=20).fit(X, groups=ids, nuisance=ids)
    assert not diagnose(model, X_new, groups=ids, nuisance=ids).findings


@pytest.mark.parametrize("failure", ["uncertain", "overfitted", "not invariant"])
def test_the_summary_agrees_with_any_verdicts(failure):
    model = basis(5).fit(TABLE[:100])
    report, fit = diagnose(model, TABLE[100:200]), inspect_fit(model, None)[0]
    for words in product(["trusted", failure], repeat=5):
        verdicts = np.array(words, dtype=object)
        changed = replace(report, verdicts=verdicts, findings=conclude(fit, [], verdicts))
        text = " ".join(str(changed).split())
        assert changed.ok == (changed.n_reliable > 0) == ("No problem found" in text)
        assert ("No problem found." in text) == (changed.n_reliable == 5)
        assert f"{words.count('trusted')} of 5 components hold up" in text
