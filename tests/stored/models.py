"""One small fitted model of each kind. Run this file to store any that the format still lacks."""

import gzip
import pickle
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from scipy import sparse, spatial, stats
from sklearn.base import clone

import contrastive_sklearn as cs
from contrastive_sklearn import augment, datasets, diffusion, neural, pairs
from contrastive_sklearn._storage import FORMAT_VERSION
from contrastive_sklearn.diagnostics import NormBoundedRegressor
from contrastive_sklearn.features import ImageGradients, WindowFeatures

rng = np.random.default_rng(0)
GROUPS = np.arange(60) // 3
X = rng.normal(size=(20, 4))[GROUPS] * [3, 2, 1, 0.5] + 0.3 * rng.normal(size=(60, 4))
WIDE = X @ rng.normal(size=(4, 64)) + 0.1 * rng.normal(size=(60, 64))
Y = (X[:, 0] > 0).astype(int)
IMAGES = np.abs(WIDE) / 10
IDS = (np.arange(60) % 6)[:, None]
GAPS = np.where(np.abs(X) < 0.05, np.nan, X)
CODED = np.where(np.arange(240).reshape(60, 4) % 101 == 7, 999999, X)
HASHED = sparse.csr_array(np.pad(X, [(0, 0), (50, 50)]))
BITS = (X > 0).astype(int)
RANKINGS = np.argsort(X + 3 * rng.normal(size=X.shape), axis=1)
DIRECTIONS = X[:, :3] / np.linalg.norm(X[:, :3], axis=1, keepdims=True)
ANGLES = np.linspace(0, 5, 2100)
PATH = np.eye(6, k=1) + np.eye(6, k=-1)
TABLE = (PATH + np.eye(6)) / (PATH + np.eye(6)).sum(axis=1, keepdims=True)


def eigenbasis(**options):
    options = {"blend": 0, **options}
    return cs.PositivePairEigenbasis(2, n_landmarks=12, n_views=4, random_state=0, **options)


def pca(**options):
    return cs.ContrastiveKernelPCA(2, n_views=4, random_state=0, **{"blend": 0, **options})


def net(**options):
    small = {"encoder": neural.MLP(width=8), "head": neural.ExponentialHead(hidden_sizes=())}
    sizes = {"projection_dim": 4, "max_steps": 20, "batch_size": 16, "n_landmarks": 8, "blend": 0}
    return cs.NeuralContrastiveKernel(2, random_state=0, **small | sizes | options)


def few(kind, **options):
    return kind(random_state=0, **options)


def features(space):
    return cs.DiffusionFeatures(space, 3)


def pretrained():
    layer = torch.nn.Linear(4, 6)
    layer.load_state_dict({"weight": torch.tensor(WIDE[:6, :4]), "bias": torch.zeros(6)})
    return neural.Pretrained(layer)


RESNET = neural.ResNet((8, 8), blocks=(1, 1), width=2)
GLOBE_FACES = spatial.ConvexHull(DIRECTIONS).simplices
RATES = diffusion.fisher_metric(stats.poisson.logpmf, outcomes=range(60))
TORUS = diffusion.Product([diffusion.Cycle(6), diffusion.CompleteGraph(2)])
CHAIN = augment.Compose([augment.FeatureMasking(0.1), augment.FeatureSwap(0.1)])
BY_COLUMN = augment.ColumnAugmenter(
    [("a", augment.GaussianNoise(0.7), [0, 1]), ("b", augment.CategoricalNoise(0.2), [2, 3])]
)
GRADIENTS = ImageGradients((8, 8), n_components=4, n_orientations=4, grid_size=2)
IN_SPACE = pairs.NeighborPairs(mutual=True, space=GRADIENTS)
JITTER = augment.ImageJitter((8, 8))
NOISE = augment.GaussianNoise(1.0)
OWN = SimpleNamespace(fit=NOISE.fit, sample=NOISE.sample)  # As a user's own augmenter would be.
MIXTURE = [pairs.GroupPairs(), pairs.LabelPairs(), pairs.TemporalPairs(), CHAIN]

CLOSED_FORM = {
    "eigenbasis": (eigenbasis(), WIDE),
    "eigenbasis_rbf": (eigenbasis(kernel="rbf"), WIDE),
    "eigenbasis_sparse_graph": (eigenbasis(pairs=pairs.NeighborPairs(metric="cosine")), HASHED),
    "eigenbasis_mixed": (eigenbasis(pairs=pairs.MixedPairs(MIXTURE), n_transform_views=2), X),
    "eigenbasis_listed": (eigenbasis(pairs=pairs.ListedPairs(np.c_[0:7, 1:8])), X[:9]),
    "eigenbasis_lags": (eigenbasis(pairs=pairs.TemporalPairs([1, 2], tolerance=0.1)), X),
    "eigenbasis_linear": (eigenbasis(kernel="linear", weighting=diffusion.Heat(1.0)), X),
    "eigenbasis_named": (eigenbasis(kernel="laplacian"), X),
    "eigenbasis_precomputed": (eigenbasis(kernel="precomputed"), X @ X.T),
    "eigenbasis_discrete": (eigenbasis(kernel="discrete", pairs=pairs.GraphPairs(PATH)), IDS[:6]),
    "eigenbasis_fitted_kernel": (eigenbasis(kernel=pca(n_landmarks=8)), X),
    "eigenbasis_sigmoid": (eigenbasis(kernel="sigmoid"), X),
    "eigenbasis_chi2": (eigenbasis(kernel="additive_chi2"), np.abs(X)),
    "eigenbasis_pending": (eigenbasis(regularization=0.5), X),
    "pca_pending": (pca(pairs=augment.GaussianNoise(1.0), center=False), X),
    "eigenbasis_blend": (eigenbasis(blend="auto"), X),
    "eigenbasis_blend_pending": (eigenbasis(blend=0.5), X),
    "eigenbasis_hashed_pending": (eigenbasis(blend=0.5, pairs=CHAIN), HASHED),
    "eigenbasis_space": (eigenbasis(pairs=IN_SPACE), IMAGES),
    "pca_blend": (pca(blend="auto", n_landmarks=12), np.c_[WIDE, X]),
    "eigenbasis_nuisance_pending": (eigenbasis(kernel="rbf", blend=0.5, nuisance_penalty=20), X),
    "eigenbasis_codes": (eigenbasis(blend="auto"), CODED),
    "eigenbasis_codes_pending": (eigenbasis(blend="auto"), np.c_[WIDE, CODED]),
    "two_views": (cs.TwoViewEigenbasis(2, n_landmarks=12, random_state=0), X),
    "pca": (pca(n_landmarks=12), WIDE),
    "pca_finite": (pca(pairs=augment.FiniteAugmenter(TABLE)), IDS),
    "pca_columns": (pca(pairs=BY_COLUMN), BITS),
    "pca_diffuse": (pca(pairs=diffusion.Diffuse(diffusion.Hamming(2), 0.2)), BITS),
    "pca_counts": (
        pca(pairs=augment.MultinomialSampling(9, JITTER, n_copies=2), n_transform_views=2),
        IMAGES[:20],
    ),
}
MODELS = CLOSED_FORM | {
    "net": (net(), X),
    "net_linear": (net(head=neural.LinearHead(hidden_sizes=()), output="projection"), X),
    "net_conv": (net(encoder=neural.ConvNet((8, 8), width=2), pairs=JITTER), IMAGES),
    "net_default_head": (net(head=None), X),
    "net_blend": (net(head=None, blend="auto"), X),
    "net_hashed": (net(), HASHED),
    "net_resnet": (net(encoder=RESNET), IMAGES),
    "net_pretrained": (net(encoder=pretrained()), X),
    "net_as_kernel": (pca(kernel=net(), n_landmarks=8), X),
    "own_augmenter": (eigenbasis(pairs=OWN), X),
    "pca_centres": (pca(n_landmarks=12), WIDE),
    "task": (datasets.make_noisy_bits(n_bits=4, n_components=4), BITS),
    "ridge_codes": (cs.TruncatedRidgeCV(), CODED),
    "image_gradients": (GRADIENTS, IMAGES),
    "window_features": (WindowFeatures(2), WIDE),
    "leading": (cs.LeadingComponents(2), X),
    "ridge": (cs.TruncatedRidgeCV(alphas=[0.1, 10]), X),
    "ridge_classifier": (cs.TruncatedRidgeClassifierCV(alphas=[0.1, 10]), X),
    "logistic": (cs.TruncatedLogisticRegressionCV(Cs=[0.1, 10]), X),
    "few_label_classifier": (few(cs.FewLabelClassifier, pairs=pairs.LabelPairs()), GAPS),
    "few_label_regressor": (few(cs.FewLabelRegressor, bases=[eigenbasis()]), X),
    "labeled_only": (cs.model_selection.LabeledOnly(cs.TruncatedRidgeCV(alphas=[1.0])), X),
    "norm_bounded": (NormBoundedRegressor(), X),
    "diffusion_map": (cs.DiffusionMap(2), X),
    "diffusion_map_table": (cs.DiffusionMap(2), np.c_[np.cos(ANGLES), np.sin(ANGLES) / 2]),
    "smoother": (cs.GraphSmoother(PATH, X[:6]), IDS),
    "features_graph": (features(diffusion.Graph(PATH)), IDS),
    "features_cycle": (features(diffusion.Cycle(6)), IDS),
    "features_hamming": (features(diffusion.Hamming(2)), BITS),
    "features_rankings": (features(diffusion.SymmetricGroup(4)), RANKINGS),
    "features_product": (features(TORUS), np.c_[IDS, Y]),
    "features_sphere": (features(diffusion.Sphere()), DIRECTIONS),
    "features_mesh": (features(diffusion.Mesh(DIRECTIONS, GLOBE_FACES)), DIRECTIONS),
    "features_box": (features(diffusion.Riemannian(RATES, (0.5, 9), n_cells=9)), 1 + IDS),
    "diffusion_kernel": (
        eigenbasis(kernel=diffusion.DiffusionKernel(diffusion.Sphere())),
        DIRECTIONS,
    ),
}


def metadata(model, n_rows):
    """Return the arguments, beyond X, of the model's `fit` and `score`."""
    if isinstance(model, cs.TwoViewEigenbasis):
        return {"y": WIDE[:n_rows]}
    if hasattr(model, "bases"):
        return {"y": np.where(np.arange(n_rows) % 2, np.nan, Y[:n_rows])}
    return {"y": Y[:n_rows]} | ({"groups": GROUPS[:n_rows]} if hasattr(model, "pairs") else {})


def fitted(name):
    model, rows = MODELS[name]
    if name == "task":
        return model, rows
    if name == "pca_centres":  # Only a converted model has them.
        return load(Path(__file__).with_name("format_2") / "pca.pkl.gz")[:2]
    if name == "ridge_codes":
        with warnings.catch_warnings(action="ignore", category=cs.exceptions.OutlierWarning):
            return clone(model).fit(rows, X[:, 3]), rows
    if "nuisance" in name:  # The sums are stored, and later chunks need no ids.
        model = clone(model).partial_fit(rows, nuisance=IDS // 2)
        return model.set_params(nuisance_penalty=None), rows
    if name.endswith("_pending"):  # A stream whose eigenproblem has not been solved yet.
        return clone(model).partial_fit(rows[::2]).partial_fit(rows[1::2]), rows
    return clone(model).fit(rows, **metadata(model, rows.shape[0])), rows


def output(model, rows):
    methods = ["transform", "decision_function", "predict", "eigenfunctions"]
    return getattr(model, next(name for name in methods if hasattr(model, name)))(rows)


def later_results(model, rows):
    """Return the model's score, and its output after a further `partial_fit`, if it has them."""
    arguments, results = metadata(model, rows.shape[0]), {}
    if hasattr(model, "score"):
        results["score"] = model.score(rows, **arguments)
    if hasattr(model, "bases"):
        results["importances"] = model.feature_importances_
        results["uncertainty"] = getattr(model, "predict_interval", model.predict)(rows)
    if hasattr(model, "partial_fit"):
        if hasattr(getattr(model, "encoder", None), "mixed_precision"):
            model.net_.module_.encoder.mixed_precision = False  # "auto" follows the processor.
        half = {name: values[: rows.shape[0] // 2] for name, values in arguments.items()}
        if rows.shape[0] < 10:  # A graph's rows come all together.
            half = arguments
        results["continued"] = output(model.partial_fit(rows[: len(half["y"])], **half), rows)
    return results


def load(path):
    """Return a stored model, its rows and its output on them."""
    return pickle.loads(gzip.decompress(path.read_bytes()))


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name in MODELS:
        if not (path := folder / f"{name}.pkl.gz").exists():
            model, rows = fitted(name)
            # The output comes from a second fit, so that a pending solve is stored as pending.
            path.write_bytes(gzip.compress(pickle.dumps((model, rows, output(*fitted(name))))))
        sidecar = folder / f"{name}.npz"
        if not sidecar.exists() and (results := later_results(*load(path)[:2])):
            np.savez(sidecar, **results)
