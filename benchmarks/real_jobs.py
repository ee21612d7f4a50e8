"""Everyday jobs with few labels, against raw features, PCA and kernel PCA.

Every transformer is fitted without labels on a pool of rows. One ridge model then chooses d and
the penalty on the labelled part of the pool, and is scored on rows outside it. A searched method
has three settings, and the model's validation score picks one for each draw of labels.

The part `sentences` needs `transformers`, and the files of Debian's package `fortunes` in the
folder `fortunes` of the data, or else in /usr/share/games/fortunes. It keeps the embeddings in
~/.cache/contrastive_sklearn.
"""

import re
import tempfile
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from _common import kernel_pca, parse
from joblib import Memory
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    LeadingComponents,
    PositivePairEigenbasis,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)
from contrastive_sklearn.augment import FeatureSwap
from contrastive_sklearn.pairs import GroupPairs, MixedPairs, NeighborPairs

WIDTH = 256
TOPICS = "art computers drugs education food law love politics science sports startrek work"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

eigenbasis = partial(PositivePairEigenbasis, WIDTH, random_state=0)


def regularized(**options):
    """Return the three settings of the eigenbasis, the default first."""
    return [eigenbasis(**options)] + [eigenbasis(regularization=r, **options) for r in (1, 20)]


def standard_methods(X):
    """Return the settings of each method for this pool, the default first."""
    linear = (TruncatedSVD if sparse.issparse(X) else PCA)(min(WIDTH, X.shape[1]), random_state=0)
    # Unit rows after truncation, as in latent semantic analysis, are often the stronger baseline.
    by_angle = [
        make_pipeline(clone(linear), LeadingComponents(min(d, X.shape[1])), Normalizer())
        for d in (16, 64)
    ]
    kernel = kernel_pca(X, WIDTH)
    other_widths = [clone(kernel).set_params(gamma=kernel.gamma * f) for f in (0.25, 4)]
    return {
        "raw": [FunctionTransformer(accept_sparse=True)],
        type(linear).__name__: [linear, *by_angle],
        "KernelPCA": [kernel, *other_widths],
        "ContrastiveKernelPCA": [ContrastiveKernelPCA(WIDTH, random_state=0)],
        "PositivePairEigenbasis": regularized(),
    }


def any_rows(n, y, groups, rng):
    """Label n rows, whatever their targets."""
    return rng.permutation(len(y))[:n]


def per_class(n, y, groups, rng):
    """Label n rows of each class or, given groups, every row of up to n groups."""
    units = np.arange(len(y)) if groups is None else groups
    chosen = [rng.permutation(np.unique(units[y == c]))[:n] for c in np.unique(y)]
    return np.flatnonzero(np.isin(units, np.concatenate(chosen)))


def fit_ridge(Z, y, groups, ordered, regression):
    """Return ridge with its penalty validated, and its d too if the columns are ordered."""
    if sparse.issparse(Z):  # With more columns than labels, the dual form is far faster.
        return RidgeClassifierCV(np.geomspace(1e-4, 1e3, 25)).fit(Z, y)
    fewer = [d for d in 2 ** np.arange(8) if d < Z.shape[1]] if ordered else []
    model = TruncatedRidgeCV if regression else TruncatedRidgeClassifierCV
    return model(dims=[*fewer, Z.shape[1]]).fit(Z, y, groups=groups)


def compare(title, X, y, splits, prepare, budgets, scoring="accuracy", groups=None, extra=None):
    """Print each method's test score times 100, as mean ± deviation over splits and label draws.

    `budgets` lists (how to label, how many, draws a split), and `extra` adds methods.
    """
    scorer, scores = get_scorer(scoring), defaultdict(partial(defaultdict, list))
    take = X.iloc if isinstance(X, pd.DataFrame) else X
    for split, (pool, test) in enumerate(splits):
        A = prepare.fit_transform(take[pool]).astype(np.float32)
        B = prepare.transform(take[test]).astype(np.float32)
        ids = None if groups is None else groups[pool]
        draws = [
            (f"{label.__name__} {n}", label(n, y[pool], ids, np.random.default_rng([split, seed])))
            for label, n, n_draws in budgets
            for seed in range(n_draws)
        ]
        for name, settings in (standard_methods(A) | (extra or {})).items():
            metadata = {"groups": ids} if name == "GroupPairs" else {}
            features = [(t.fit_transform(A, **metadata), t.transform(B)) for t in settings]
            for column, rows in draws:
                labelled = y[pool][rows], None if ids is None else ids[rows]
                results = []
                for Z, Z_test in features:
                    model = fit_ridge(Z[rows], *labelled, name != "raw", scoring == "r2")
                    results.append((model.best_score_, 100 * scorer(model, Z_test, y[test])))
                scores[name][column].append(results[0][1])
                if len(results) > 1:
                    scores[f"{name}, searched"][column].append(max(results, key=lambda r: r[0])[1])
    report(f"{title}, {scoring}", scores)


def report(title, scores):
    """Print the table. Brackets count the draws on which a method beats the best baseline."""
    baselines = [name for name in scores if name.startswith(("raw", "PCA", "Trunc", "KernelPCA"))]
    rivals = {
        column: max((scores[name][column] for name in baselines), key=np.mean)
        for column in scores["raw"]
    }
    print(f"\n{title:36}" + "".join(f"{column:>22}" for column in rivals))
    for name, row in scores.items():
        cells = [
            f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f} "
            f"[{np.greater(values, rivals[column]).sum()}/{len(values)}]"
            for column, values in row.items()
        ]
        print(f"{name:36}" + "".join(f"{cell:>22}" for cell in cells), flush=True)


def census(data, target):
    """Return the table, its target, a split into 4,000 and 4,000 rows, and the preprocessing."""
    X = pd.read_csv(data / "adult.csv.gz")
    y = X.pop(target).to_numpy()
    columns = ColumnTransformer(
        [("numbers", StandardScaler(), make_column_selector(dtype_include="number"))],
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return X, y, ShuffleSplit(1, train_size=4000, test_size=4000, random_state=0).split(X), columns


def adult(data):
    """Income from a census table of numbers, strings and empty cells."""
    mixed = eigenbasis(pairs=MixedPairs([NeighborPairs(), FeatureSwap(0.3)]), n_views=2)
    budgets = [(any_rows, 50, 10), (any_rows, 300, 10), (any_rows, 2000, 3)]
    compare("adult", *census(data, "target"), budgets, "roc_auc", extra={"MixedPairs": [mixed]})


def regression(data):
    """Disease progression from ten measurements, and age from the rest of the census."""
    X, y = load_diabetes(return_X_y=True)
    splits = ShuffleSplit(10, train_size=300, random_state=0).split(X)
    budgets = [(any_rows, 30, 1), (any_rows, 100, 1), (any_rows, 300, 1)]
    compare("diabetes", X, y, splits, StandardScaler(), budgets, "r2")
    budgets = [(any_rows, 50, 10), (any_rows, 300, 10), (any_rows, 2000, 3)]
    compare("age", *census(data, "age"), budgets, "r2")


def load_mice(data):
    """Return the rows, classes and mouse ids, folds of whole mice, and the preprocessing."""
    file = np.load(data / "mice_protein.npz")
    folds = GroupKFold(5, shuffle=True, random_state=0)
    prepare = make_pipeline(SimpleImputer(), StandardScaler())
    return file["X"], file["y"], file["groups"], folds, prepare


def mice(data):
    """Protein levels with missing values, 15 replicates a mouse, tested on unseen mice."""
    X, y, mouse, folds, prepare = load_mice(data)
    budgets = [(per_class, 2, 3), (per_class, 10, 1)]  # No class has more than ten mice.
    extra = {"GroupPairs": regularized(pairs=GroupPairs())}
    compare("mice", X, y, folds.split(X, y, mouse), prepare, budgets, groups=mouse, extra=extra)


def replicates(data):
    """The mice again, all labelled: what ignoring the replicates does, and what mends it."""
    X, y, mouse, folds, prepare = load_mice(data)
    model = TruncatedRidgeClassifierCV(dims=2 ** np.arange(9))
    with (
        tempfile.TemporaryDirectory() as cache,
        sklearn.config_context(enable_metadata_routing=True),
    ):
        basis = eigenbasis(memory=cache)
        inside = make_pipeline(prepare, basis, model)
        by_accuracy = make_pipeline(prepare, basis, clone(model).set_params(scoring="accuracy"))
        outside = GridSearchCV(
            make_pipeline(prepare, basis, RidgeClassifier()),
            {"ridgeclassifier__alpha": [0.1, 1, 10, 100, 1000]},
            cv=GroupKFold(3),
        )
        ids = {"groups": mouse}
        for name, model, cv, params in [
            ("no groups, so known mice", inside, KFold(5, shuffle=True, random_state=0), {}),
            ("unseen mice, the model chooses", inside, folds, ids),
            ("unseen mice, the model chooses by accuracy", by_accuracy, folds, ids),
            ("unseen mice, the pipeline is searched", outside, folds, ids),
        ]:
            scores = 100 * cross_val_score(model, X, y, cv=cv, params=params)
            print(f"mice, NeighborPairs, {name}: {scores.mean():.1f} ± {scores.std(ddof=1):.1f}")


def reuters(data):
    """News topics from word counts in a sparse matrix, on the standard split."""
    file = np.load(data / "reuters_r8.npz")
    splits = [(np.flatnonzero(~file["is_test"]), np.flatnonzero(file["is_test"]))]
    budgets = [(per_class, 5, 10), (per_class, 25, 10), (any_rows, 1000, 3)]
    tfidf = TfidfTransformer(sublinear_tf=True)
    compare("reuters", sparse.csr_array(file["X"]), file["y"], splits, tfidf, budgets)


def sentences(data):
    """Topics of short sayings, from the embeddings of a pretrained model."""
    texts, y = read_fortunes(data)
    cache = Memory(Path.home() / ".cache" / "contrastive_sklearn", verbose=0)
    X = cache.cache(embed)(texts, ENCODER)
    splits = ShuffleSplit(3, test_size=0.25, random_state=0).split(X)
    budgets = [(per_class, 5, 4), (per_class, 25, 4), (any_rows, 1000, 1)]
    compare(f"{len(texts)} sentences", X, y, splits, FunctionTransformer(), budgets)


def embed(texts, name):
    """Return the mean of each text's token vectors, scaled to length one."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
    vectors = np.empty((len(texts), model.config.hidden_size), dtype=np.float32)
    # Texts of like length share a batch, so that little time goes on padding.
    for rows in np.array_split(np.argsort([len(text) for text in texts]), len(texts) // 32):
        batch = tokenizer([texts[i] for i in rows], padding=True, return_tensors="pt")
        with torch.inference_mode():
            summed = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(summed).numpy()
    return vectors


def read_fortunes(data):
    """Return up to 300 short sayings on each topic, and the topics."""
    folders = [data / "fortunes", Path("/usr/share/games/fortunes")]
    folder = next((folder for folder in folders if (folder / "law").exists()), None)
    if folder is None:
        raise SystemExit(f"No fortunes in {folders[0]} or {folders[1]}. Install Debian's package.")
    topic_of = {}
    for topic in TOPICS.split():
        entries = (folder / topic).read_text(encoding="utf-8").split("\n%\n")
        # The credit under a saying often names the topic.
        texts = [" ".join(re.split(r"\n\s+-- ", entry)[0].split()) for entry in entries]
        texts = [text for text in texts if 20 <= len(text) <= 300 and text not in topic_of]
        chosen = np.random.default_rng(0).permutation(len(texts))[:300]
        topic_of |= {texts[i]: topic for i in chosen}
    return list(topic_of), np.array(list(topic_of.values()))


if __name__ == "__main__":
    # Small pools have fewer than 256 components, and the ridge models take those that exist.
    warnings.filterwarnings("ignore", "n_components=256 was asked for")
    PARTS = {f.__name__: f for f in (adult, mice, replicates, reuters, regression, sentences)}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
