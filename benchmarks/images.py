"""Few-label accuracy of the recipe for images, and of WindowFeatures on raw sensor windows."""

from functools import partial

import numpy as np
from _common import best_time, few_label_accuracy, load_pool, parse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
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


def on_gradients(shape, seed, blend=0):
    """Step 1 of docs/images.md."""
    pairs = NeighborPairs(mutual=True)
    basis = PositivePairEigenbasis(128, pairs=pairs, blend=blend, random_state=seed)
    return make_pipeline(ImageGradients(shape), basis)


def full_recipe(shape, seed):
    """Steps 2 and 3 of docs/images.md."""
    jitter = ImageJitter(shape, scale=0.15, shear=15)
    net = NeuralContrastiveKernel(
        pairs=NeighborPairs(mutual=True, space=ImageGradients(shape), augmenter=jitter),
        encoder=ConvNet(shape, width=16),
        output="embedding",
        random_state=seed,
    )
    basis = PositivePairEigenbasis(
        pairs=NeighborPairs(mutual=True),
        blend=0,
        n_landmarks=2000,
        regularization=0.01,
        weighting=Heat(125),
        random_state=seed,
    )
    return make_pipeline(make_union(make_pipeline(net, Normalizer()), ImageGradients(shape)), basis)


def report(name, make, X, y, X_test, y_test, seeds=SEEDS):
    """Print the accuracies with 10 labels a class and with 1, and the median time of the fit."""
    results = []
    for seed in seeds:
        model = make(seed)
        seconds, Z = best_time(partial(model.fit_transform, X), repeats=1)
        features = Z, y, model.transform(X_test), y_test
        results.append([seconds, *(few_label_accuracy(*features, per_class=n) for n in (10, 1))])
    seconds, ten, one = np.transpose(results)
    print(
        f"{name}: 10 labels {ten.mean():.2f} {ten.round(2)}, 1 label {one.mean():.1f} "
        f"{one.round(1)}, fit_transform {np.median(seconds):.1f} s",
        flush=True,
    )


def gradients(data):
    """MNIST with a pool of 20,000: the closed form, and its time against a default fit."""
    split, shape = load_pool(data / "mnist.npz", 20_000), (28, 28)
    report("mnist, default on pixels", on_pixels, *split)
    report("mnist, step 1", partial(on_gradients, shape), *split)
    report("mnist, step 1, blended", partial(on_gradients, shape, blend="auto"), *split)
    default = best_time(lambda: on_pixels(0).fit(split[0]))[0]
    ours = best_time(lambda: on_gradients(shape, 0).fit(split[0]))[0]
    print(f"fit: default {default:.1f} s, step 1 {ours:.1f} s, ratio {ours / default:.1f}")


def recipe(data):
    """MNIST with a pool of 20,000: the full recipe."""
    split = load_pool(data / "mnist.npz", 20_000)
    report("mnist, full recipe", partial(full_recipe, (28, 28)), *split)


def load_coil(data):
    """Return COIL-20's pool and labels, then its held-out arcs of views and their labels."""
    file = np.load(data / "pair_coil20.npz")
    X, y, test = file["X"].astype(np.float32) / 255, file["y"], file["is_test"]
    return X[~test], y[~test], X[test], y[test]


def coil(data):
    """The same settings on other images."""
    split, shape = load_coil(data), (32, 32)
    report("coil, default on pixels", on_pixels, *split)
    report("coil, step 1", partial(on_gradients, shape), *split)
    report("coil, step 1, blended", partial(on_gradients, shape, blend="auto"), *split)
    report("coil, full recipe", partial(full_recipe, shape), *split)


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

    split, space = load_coil(data), FunctionTransformer(embed)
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
            for draw in range(10):
                rng = np.random.default_rng(draw)
                rows = np.ravel([rng.choice(np.where(y[~test] == c)[0], 5, False) for c in set(y)])
                classifier = LogisticRegression(max_iter=1000).fit(Z[rows], y[~test][rows])
                scores.append(classifier.score(Z_test, y[test]))
        print(f"har, {front_end}: {100 * np.mean(scores):.1f}")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (gradients, recipe, coil, pretrained, windows)}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
