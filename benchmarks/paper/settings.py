"""The budgets, the learned kernels, and the figures that the paper reports."""

from dataclasses import dataclass

import numpy as np

#: Columns of each kernel PCA, the constant included.
N_COMPONENTS = 256
#: The L2 strengths of appendix D.5.
PCA_STRENGTHS = np.geomspace(1e-4, 1e1, 40)
EMBEDDING_STRENGTHS = np.geomspace(1e-4, 1e10, 150)

_MIXED_LOSS = {"nt_xent": 0.9, "nt_logistic": 0.1}
#: The heads and losses of appendix D.2, and that of D.3 for the map of three classes.
LOSSES = {
    "linear": "spectral",
    "exponential": _MIXED_LOSS,
    "scaled_exponential": _MIXED_LOSS,
    "rational_quadratic": "nt_xent",
}
LEARNED = {
    "linear": "Linear",
    "exponential": "Exponential",
    "scaled_exponential": "Scaled exponential",
}

#: Table 2: classification errors, then regression errors, at each of these numbers of draws.
PAPER_DRAWS = (10, 20, 50)
PAPER_TABLE = {
    ("exact", "pca"): ((0.564, 0.384, 0.178), (0.722, 0.602, 0.369)),
    ("linear", "pca"): ((0.589, 0.398, 0.254), (0.724, 0.603, 0.362)),
    ("linear", "embedding"): ((0.553, 0.375, 0.229), (0.730, 0.567, 0.459)),
    ("exponential", "pca"): ((0.610, 0.380, 0.392), (0.730, 0.568, 0.608)),
    ("exponential", "embedding"): ((0.553, 0.370, 0.203), (0.732, 0.570, 0.476)),
    ("scaled_exponential", "pca"): ((0.583, 0.392, 0.276), (0.718, 0.552, 0.524)),
    ("scaled_exponential", "embedding"): ((0.575, 0.380, 0.206), (0.742, 0.599, 0.522)),
}


@dataclass(frozen=True)
class Training:
    """How a learned kernel is trained and decomposed."""

    #: "mlp" on blurred counts, or the paper's "resnet".
    encoder: str
    steps: int
    batch_size: int
    learning_rate: float
    #: Hidden layers of the head, and the outputs of a linear head.
    head_sizes: tuple[int, ...]
    linear_dim: int
    #: Views of each source that are drawn once and trained on. None draws afresh at each step.
    pool_views: int | None
    #: Views of each source in the covariance of kernel PCA.
    pca_views: int
    #: Steps for the map of three classes.
    map_steps: int


@dataclass(frozen=True)
class Budget:
    """Everything that decides the cost of a run."""

    training: Training
    #: Views of each source for the exact kernel. The table has a row for each further
    #: (draws, views) in `more_views`.
    exact_views: int
    more_views: tuple[tuple[int, int], ...] = ()
    #: (draws, steps) for networks that train for longer than `training.steps`.
    more_steps: tuple[tuple[int, int], ...] = ()
    #: Whether to fit the exact kernel twice, to show how well it aligns with itself.
    repeat_exact: bool = False
    #: Whether the logistic sweep tries every d, as the ridge sweep always does.
    every_dimension: bool = False
    n_splits: int = 8
    draws: tuple[int, ...] = PAPER_DRAWS
    #: None is the paper's number.
    n_sources_per_class: int | None = None
    split_sizes: tuple[int, int, int] = (16, 16, 170)
    n_copies: int = 64


CPU = Budget(
    Training(
        encoder="mlp",
        steps=1500,
        batch_size=256,
        learning_rate=5e-3,
        head_sizes=(),
        linear_dim=32,
        pool_views=128,
        pca_views=8,
        map_steps=1500,
    ),
    exact_views=8,
    more_views=((50, 32),),
    more_steps=((20, 18_000),),
)

FULL = Budget(
    Training(
        encoder="resnet",
        steps=50_000,
        batch_size=4096,
        learning_rate=1e-3,
        head_sizes=(128, 128),
        linear_dim=512,
        pool_views=None,
        pca_views=256,
        map_steps=50_000,
    ),
    exact_views=256,
    repeat_exact=True,
    every_dimension=True,
)
