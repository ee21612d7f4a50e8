"""The learned kernels: their training, and the representations that each one gives."""

import pickle
import warnings
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch
from torch import Tensor, nn

from contrastive_sklearn import ContrastiveKernelPCA, NeuralContrastiveKernel, neural
from contrastive_sklearn.augment import FunctionAugmenter

from .settings import LOSSES, N_COMPONENTS, Training
from .store import Arrays, Store, clocks
from .task import Views

_HEADS = {
    "linear": neural.LinearHead,
    "exponential": neural.ExponentialHead,
    "scaled_exponential": neural.ScaledExponentialHead,
    "rational_quadratic": neural.RationalQuadraticHead,
}


class BlurredMLP(nn.Module):
    """Dense layers on counts that are blurred and kept at every second pixel.

    Two views of one image share almost no pixel. The blur tells the layers which pixels are near,
    as a convolution would for many times the work.

    Batch normalisation is frozen after `freeze_after` steps. Otherwise the network leans on the
    batch's statistics, and the kernel that it computes without them has eigenvalues far above 1.
    """

    def __init__(self, side: int, freeze_after: int, width: int = 256, depth: int = 3) -> None:
        super().__init__()
        blur = gaussian_filter1d(np.eye(side), 1.5 * side / 28, axis=0, mode="constant")[:, ::2]
        self.register_buffer("blur", torch.tensor(blur, dtype=torch.float32))
        self.freeze_after, self.n_steps = freeze_after, 0
        self.layers = nn.Sequential()
        for size in [blur.shape[1] ** 2] + [width] * (depth - 1):
            self.layers.extend([nn.Linear(size, width), nn.BatchNorm1d(width), nn.SiLU()])

    def forward(self, X: Tensor) -> Tensor:
        self.n_steps += self.training
        if self.n_steps > self.freeze_after:
            self.layers.eval()
        side = len(self.blur)
        across = X.reshape(-1, side, side) @ self.blur
        return self.layers((across.transpose(1, 2).contiguous() @ self.blur).flatten(1))


class ViewPool:
    """Draws from views that were made beforehand, since making them costs as much as a step."""

    def __init__(self, sources: Any, pool: Arrays) -> None:
        self.number = {row.tobytes(): i for i, row in enumerate(sources)}
        self.views = sparse.csr_array(
            (pool["counts"], pool["pixels"], pool["starts"]),
            shape=(len(pool["starts"]) - 1, sources.shape[1]),
        )
        self.n_sources = len(sources)

    def __call__(self, X: Any, rng: np.random.Generator) -> Any:
        rows = np.array([self.number[row.tobytes()] for row in X.astype(np.float32, copy=False)])
        rounds = rng.integers(self.views.shape[0] // self.n_sources, size=len(rows))
        return self.views[rounds * self.n_sources + rows].astype(np.float32).toarray()

    def __deepcopy__(self, memo: Any) -> "ViewPool":
        return self  # It never changes, so the clones of an estimator can share it.


def training_pairs(store: Store, task: Bunch, training: Training) -> Any:
    """Return the augmenter to train on: the task's own, or one that draws from a pool."""
    if (n_views := training.pool_views) is None:
        return task.augmenter

    def compute() -> Arrays:
        rng = np.random.default_rng(1000)
        rounds = (task.augmenter.sample(task.sources, rng) for _ in range(n_views))
        pool = sparse.vstack([sparse.csr_array(views.astype(np.uint8)) for views in rounds], "csr")
        return {"counts": pool.data, "pixels": pool.indices, "starts": pool.indptr}

    name = f"pool-k{task.augmenter.n_draws}-classes{len(task.classes)}"
    return FunctionAugmenter(ViewPool(task.sources, store.cell(name, (task.key, n_views), compute)))


def make_network(
    head: str, pairs: Any, task: Bunch, training: Training, options: dict[str, Any]
) -> NeuralContrastiveKernel:
    """Return one of the paper's four models, untrained."""
    is_map = head == "rational_quadratic"
    steps = training.map_steps if is_map else training.steps
    encoder: dict[str, Any]
    if training.encoder == "mlp":
        arguments = {"module__side": task.image_shape[0], "module__freeze_after": steps // 2}
        encoder = {"encoder": BlurredMLP, "net_params": arguments}
    elif is_map:
        encoder = {"encoder": neural.ResNet(task.image_shape, blocks=(2, 2, 2, 2), width=128)}
    else:
        encoder = {"encoder": neural.ResNet(task.image_shape)}
    return NeuralContrastiveKernel(
        pairs=pairs,
        head=_HEADS[head](hidden_sizes=training.head_sizes),
        loss=LOSSES[head],
        projection_dim={"linear": training.linear_dim, "rational_quadratic": 2}.get(head, 32),
        max_steps=steps,
        batch_size=training.batch_size,
        learning_rate=training.learning_rate,
        random_state=0,
        **encoder,
        **options,
    )


def fit_what_exists(model: Any, sources: Any) -> Any:
    """Fit a model whose kernel may have fewer components than were asked for."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"n_components=\d+ was asked for")
        return model.fit(sources)


def kernel_pca(net: NeuralContrastiveKernel, task: Bunch, training: Training) -> Any:
    """Return PCA of a learned kernel as in appendix D.4: uncentred, with E f² = 1."""
    model = ContrastiveKernelPCA(
        N_COMPONENTS,
        pairs=task.augmenter,
        kernel=FrozenEstimator(net),
        n_landmarks=len(task.sources) // 4,
        n_views=training.pca_views,
        center=False,
        weighting="unit",
        device=net.device,
        random_state=0,
    )
    return fit_what_exists(model, task.sources)


def learned_cell(
    store: Store, views: Views, head: str, training: Training, options: dict[str, Any]
) -> Arrays:
    """Return a network's three representations of the views."""
    task = views.task
    name, settings = f"{head}-k{task.augmenter.n_draws}", (views.key, training)
    checkpoint = store.path(name, settings, ".pickle")
    pairs = training_pairs(store, task, training)

    def compute() -> Arrays:
        if is_resumed := checkpoint.exists():
            net, fit_seconds = pickle.loads(checkpoint.read_bytes())
        else:
            start = clocks()
            net = fit_what_exists(make_network(head, pairs, task, training, options), task.sources)
            fit_seconds = clocks() - start
            with store.writing(checkpoint) as file:
                pickle.dump((net, fit_seconds), file)
        pca = kernel_pca(net, task, training)
        return {
            "pca": pca.transform(views.rows),
            "eigenvalues": pca.eigenvalues_,
            "default": net.transform(views.rows),
            "embedding": net.set_params(output="embedding").transform(views.rows),
            "fit_seconds": fit_seconds,
            "seconds": is_resumed * fit_seconds,
        }

    arrays = store.cell(name, settings, compute)
    checkpoint.unlink(missing_ok=True)
    return arrays
