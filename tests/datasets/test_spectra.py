"""The stated spectra are those of the augmenters that come with them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

from contrastive_sklearn.datasets import (
    make_finite_chain,
    make_noisy_bits,
    make_noisy_cycle,
    make_noisy_gaussian,
)


def assert_diagonalises(task, views, conditional, prior):
    """Check E[f f'] = I and E[f(a) f(b)'] = diag(λ), given the table p(view | source)."""
    f = pickle.loads(pickle.dumps(task)).eigenfunctions(views)
    means = conditional.T @ f
    assert_allclose(f.T * (conditional @ prior) @ f, np.eye(f.shape[1]), atol=1e-8)
    assert_allclose(means.T * prior @ means, np.diag(task.eigenvalues), atol=1e-8)
    assert (np.diff(task.eigenvalues) <= 1e-15).all()


@pytest.mark.parametrize(
    ("task", "views"),
    [
        (make_finite_chain(), np.arange(4)[:, None]),
        (make_finite_chain([[0.5, 0, 0.5], [0.1, 0, 0.9]], [1, 3]), np.arange(3)[:, None]),
        (make_noisy_cycle(6), np.arange(6)[:, None]),
        (make_noisy_cycle(41, t=0.1), np.arange(41)[:, None]),
        (make_noisy_bits(n_bits=4), make_noisy_bits(n_bits=4).data),
    ],
)
def test_finite_tasks(task, views):
    conditional = np.exp(task.augmenter.log_likelihood(views))
    assert_diagonalises(task, views, conditional, np.full(len(task.data), 1 / len(task.data)))


def test_gaussian_task_by_quadrature():
    task = make_noisy_gaussian(n_features=2, noise=[0.5, 0.8])
    nodes, weights = np.polynomial.hermite_e.hermegauss(10)
    sources = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    grid = np.arange(-11, 11, 0.4)
    views = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    conditional = np.exp(task.augmenter.fit(sources).log_likelihood(views)) * 0.4**2
    assert_diagonalises(task, views, conditional, np.kron(weights, weights) / (2 * np.pi))
    products = np.outer(1.25 ** -np.arange(8.0), 1.64 ** -np.arange(8.0))
    assert_allclose(task.eigenvalues, np.sort(products, axis=None)[:-9:-1])


def test_a_pickled_task_names_no_private_function_and_opens_in_a_new_process():
    stored = pickle.dumps([make_noisy_bits(), make_noisy_cycle(), make_noisy_gaussian(10)])
    assert b"_spectra" not in stored
    code = (
        "import pickle, sys\n"
        "for task in pickle.load(sys.stdin.buffer):\n"
        "    assert task.eigenfunctions(task.data).shape[1] == len(task.eigenvalues)"
    )
    subprocess.run([sys.executable, "-c", code], input=stored, check=True)


def test_reference_values():
    assert_allclose(make_finite_chain().eigenvalues, [1, 0.5971299018, 0.1695955972, 0], atol=1e-9)
    assert_allclose(make_noisy_gaussian().eigenvalues[:4], [1, 0.8, 0.64, 0.512])
    assert_allclose(make_noisy_bits(n_bits=3).eigenvalues, 0.64 ** np.r_[0, 1, 1, 1, 2, 2, 2, 3])
    step = np.roll(np.eye(6), 1, axis=0)
    heat = expm(0.25 * (step + step.T - 2 * np.eye(6)))
    assert_allclose(make_noisy_cycle(6, t=0.25).augmenter.transition, heat)


def test_random_bits_show_both_values_in_every_column():
    task = make_noisy_bits(3, n_bits=50, random_state=0)
    assert task.data.shape == (3, 50)
    assert np.ptp(task.data, axis=0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_finite_chain(counts=[1, 2]), "each of the 3 rows"),
        (lambda: make_finite_chain(counts=[0, 0, 0]), "all zero"),
        (lambda: make_noisy_cycle(2), "at least 3"),
        (lambda: make_noisy_gaussian(noise=0), "above 0"),
        (lambda: make_noisy_bits(n_bits=60), "Pass n_samples"),
        (lambda: make_noisy_bits().eigenfunctions([[0, 1]]), "5 columns"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
