"""Few-label accuracy of the recipe for images, and of WindowFeatures on raw sensor windows."""

from functools import partial

import numpy as np
from _common import best_time, parse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from contrastive_sklearn import NeuralContrastiveKernel, PositivePairEigenbasis
from contrastive_sklearn.augment import ImageJitter
from contrastive_sklearn.diffusion import Heat
from contrastive_sklearn.features import ImageGradients, WindowFeatures
from contrastive_sklearn.neural import ConvNet
from contrastive_sklearn.pairs import NeighborPairs

SEEDS = range(3)


def on_pixels(seed, blend="auto", **options):
    return PositivePairEigenbasis(pairs=NeighborPairs(**options), blend=blend, random_state=seed)


def on_gradients(shape, seed):
    """Step 1 of docs/images.md."""
    return make_pipeline(ImageGradients(shape), PositivePairEigenbasis(random_state=seed))


def full_recipe(shape, seed):
    """Steps 2 and 3 of docs/images.md."""
    jitter = ImageJitter(shape, scale=0.15, shear=15)
    net = NeuralContrastiveKernel(
        pairs=NeighborPairs(mutual=True, space=ImageGradients(shape), augmenter=jitter),
        encoder=ConvNet(shape, width=16),
        output="embedding",
        random_state=seed,
    )
    both = FeatureUnion(
        [("net", make_pipeline(net, Normalizer())), ("gradients", ImageGradients(shape))],
        transformer_weights={"gradients": 0.4},
    )
    basis = PositivePairEigenbasis(blend=0, weighting=Heat(200), random_state=seed)
    return make_pipeline(both, basis, Normalizer())


def logistic_accuracy(Z, y, Z_test, y_test, per_class, C):
    """Return the mean test accuracy of LogisticRegression over ten draws of the labels."""
    scores = []
    for rng in map(np.random.default_rng, range(10)):
        rows = np.ravel([rng.choice(np.where(y == c)[0], per_class, False) for c in set(y)])
        model = LogisticRegression(C=C, max_iter=1000).fit(Z[rows], y[rows])
        scores.append(model.score(Z_test, y_test))
    return 100 * np.mean(scores)


def report(name, make, X, y, X_test, y_test, seeds=SEEDS):
    """Print the accuracies with 10 labels a class and with 1, and the median time of the fit."""
    results = []
    for seed in seeds:
        model = make(seed)
        seconds, Z = best_time(partial(model.fit_transform, X), repeats=1)
        features = Z, y, model.transform(X_test), y_test
        results.append([seconds, *(logistic_accuracy(*features, n, C=10) for n in (10, 1))])
    seconds, ten, one = np.transpose(results)
    print(
        f"{name}: 10 labels {ten.mean():.2f} {ten.round(2)}, 1 label {one.mean():.1f} "
        f"{one.round(1)}, fit_transform {np.median(seconds):.1f} s",
        flush=True,
    )


def load_split(path):
    """Return a file's training rows and labels, then its test rows and labels."""
    file = np.load(path)
    X, y, test = file["X"].astype(np.float32) / 255, file["y"], file["is_test"]
    return X[~test], y[~test], X[test], y[test]


def gradients(data):
    """All of MNIST: the closed form."""
    split = load_split(data / "mnist.npz")
    report("mnist, default on pixels", on_pixels, *split)
    report("mnist, step 1", partial(on_gradients, (28, 28)), *split)


def recipe(data):
    """All of MNIST: the full recipe, with one seed."""
    split = load_split(data / "mnist.npz")
    report("mnist, full recipe", partial(full_recipe, (28, 28)), *split, seeds=[0])


def coil(data):
    """The same settings on other images."""
    split, shape = load_split(data / "pair_coil20.npz"), (32, 32)
    report("coil, default on pixels", on_pixels, *split)
    report("coil, step 1", partial(on_gradients, shape), *split)
    report("coil, full recipe", partial(full_recipe, shape), *split, seeds=[0])


def pretrained(data):
    """COIL-20's pixels, paired by their neighbours under DINOv2, which is downloaded."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    @torch.no_grad()
    def embed(rows):
        images = torch.as_tensor(rows, dtype=torch.float32).view(-1, 1, 32, 32)
        images = torch.nn.functional.interpolate(images, 112, mode="bicubic").expand(-1, 3, -1, -1)
        return torch.cat([model((some - 0.45) / 0.225).pooler_output for some in images.split(64)])

    split, space = load_split(data / "pair_coil20.npz"), FunctionTransformer(embed)
    report("coil, pixels, mutual", partial(on_pixels, blend=0, mutual=True), *split, seeds=[0])
    report("coil, pixels, DINOv2", partial(on_pixels, mutual=True, space=space), *split, seeds=[0])


def windows(data):
    """Raw phone sensor windows: LogisticRegression with 5 labels a class, on unseen subjects."""
    file = np.load(data / "pair_har_raw.npz")
    X, y, test = file["X"], file["y"], file["is_test"]
    for front_end in StandardScaler(), WindowFeatures(6):
        scores = []
        for seed in SEEDS:
            model = make_pipeline(front_end, PositivePairEigenbasis(random_state=seed))
            Z, Z_test = model.fit_transform(X[~test]), model.transform(X[test])
            scores.append(logistic_accuracy(Z, y[~test], Z_test, y[test], 5, C=1))
        print(f"har, {front_end}: {np.mean(scores):.1f}")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (gradients, recipe, coil, pretrained, windows)}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
