"""FewLabelClassifier, FewLabelRegressor and suggest_rows, on the suite and on sets with pairs.

Our models get the rows in their own units. The peers get them standardised.
"""

import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from _common import best_time, in_parallel, parse, peak_megabytes
from real_pairs import graph_pairs
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    balanced_accuracy_score,
    log_loss,
    pairwise_distances_argmin_min,
    r2_score,
    roc_auc_score,
)
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from skrub import TableVectorizer
from suite import budget_scores, by_class, load, split

from contrastive_sklearn import (
    FewLabelClassifier,
    FewLabelRegressor,
    PositivePairEigenbasis,
    suggest_rows,
)
from contrastive_sklearn.pairs import GroupPairs, LabelPairs, TemporalPairs


def only(y, rows, marker=np.nan):
    """Return the labels of these rows, and the marker for all others."""
    return np.where(np.isin(np.arange(len(y)), rows), y, marker)


def draw(y, total, seed):
    return np.random.default_rng(seed).permutation(len(y))[:total]


def model_for(is_regression, **params):
    return (FewLabelRegressor if is_regression else FewLabelClassifier)(random_state=0, **params)


def over_suite(data, title, measure):
    """Print `measure(path, cached model, is_regression)` for each set, and then its means."""

    def one(path):
        is_regression = path.stem.startswith("reg_")
        with tempfile.TemporaryDirectory() as memory:
            return measure(path, model_for(is_regression, memory=memory), is_regression)

    results, paths = {False: [], True: []}, sorted((data / "suite").glob("*.npz"))
    for number, (path, result) in enumerate(zip(paths, in_parallel(one, paths), strict=True)):
        if result is not None:
            results[path.stem.startswith("reg_")].append([number % 2, *result])
            print(f"{path.stem:22}", np.round(result, 2), flush=True)
    for is_regression, table in results.items():
        if len(table := np.array(table)):
            means = table[:, 1:].mean(axis=0), table[table[:, 0] == 1, 1:].mean(axis=0)
            kind = "regression" if is_regression else "classification"
            print(f"{title}, {kind}: {means[0].round(2)}, held-out half {means[1].round(2)}")


def scores(data):
    def measure(path, model, is_regression):
        X, y, X_test, y_test = load(path, scaled=False)

        def predict(rows):
            if not is_regression:  # Labels that are drawn by class are judged by balanced accuracy.
                is_random = len(rows) == min(1000, len(y))
                model.set_params(class_weight=None if is_random else "balanced")
            return model.fit(X, only(y, rows)).predict(X_test)

        return budget_scores(predict, y, y_test, is_regression)

    over_suite(data, "few-label model", measure)


def extra_trees(X, y, X_test, is_regression):
    forest = (ExtraTreesRegressor if is_regression else ExtraTreesClassifier)(random_state=0)
    return lambda rows: forest.fit(X[rows], y[rows]).predict(X_test)


def marked(peer):
    """Return a function like `extra_trees` for a classifier that takes -1 as the marker."""
    return lambda X, y, X_test, _: lambda rows: peer.fit(X, only(y, rows, -1)).predict(X_test)


def poisson(X, y, X_test, _):
    """Poisson learning only labels the nodes of its graph, so the test rows are put in it too."""
    import graphlearning

    both = np.vstack([X, X_test])
    # Many equal rows would give a bandwidth of zero.
    both = both + 1e-4 * np.random.default_rng(0).normal(size=both.shape)
    found = graphlearning.weightmatrix.knnsearch(both, 11, method="kdtree")
    graph = graphlearning.weightmatrix.knn(None, 10, knn_data=found)
    # The default solver does not converge on a disconnected graph, and then scores at chance.
    peer = graphlearning.ssl.poisson(graph, solver="gradient_descent")
    return lambda rows: peer.fit_predict(rows, y[rows])[len(X) :]


def peers(data):
    methods = {
        "ExtraTrees": extra_trees,
        "LabelSpreading": marked(LabelSpreading(kernel="knn", alpha=0.9, max_iter=100)),
        "SelfTraining": marked(SelfTrainingClassifier(LogisticRegression(max_iter=300))),
        "Poisson": poisson,
    }
    for name, method in methods.items():

        def measure(path, _, is_regression, method=method):
            X, y, X_test, y_test = load(path)
            if method is extra_trees or not is_regression:
                return budget_scores(method(X, y, X_test, is_regression), y, y_test, is_regression)

        over_suite(data, name, measure)


def test_score(model, rows, X, y, X_test, y_test):
    """Return the score, times 100, after labelling these rows."""
    if len(set(y[rows])) == 1:
        return 100 * np.mean(y_test == y[rows[0]])
    return 100 * max(model.fit(X, only(y, rows)).score(X_test, y_test), -1)


def choice(data):
    """The gain of a first choice over random rows, at two budgets."""

    def measure(path, model, is_regression):
        X, y, *_ = task = load(path, scaled=False)
        n_classes = len(np.unique(y))
        for total in (
            (15, 50) if is_regression else (max(10, 2 * n_classes), max(40, 8 * n_classes))
        ):
            chosen = [suggest_rows(model, X, n_rows=total, random_state=seed) for seed in range(3)]
            random = [draw(y, total, seed) for seed in range(8)]
            yield np.subtract(
                *(np.mean([test_score(model, r, *task) for r in each]) for each in (chosen, random))
            )

    over_suite(data, "gain of suggested rows", lambda *task: [*measure(*task)])


def rounds(data):
    """How many random labels give the score of three rounds of 20 suggested ones."""
    for name in ("cls_optdigits", "cls_dry_bean", "reg_california"):
        X, y, *_ = task = load(data / "suite" / f"{name}.npz", scaled=False)
        with tempfile.TemporaryDirectory() as memory:
            model, suggested = model_for(name.startswith("reg_"), memory=memory), np.empty((5, 3))
            for seed, each in enumerate(suggested):
                rows = np.empty(0, dtype=int)
                for step in range(3):
                    more = suggest_rows(model, X, only(y, rows), n_rows=20, random_state=seed)
                    each[step] = test_score(model, rows := np.r_[rows, more], *task)
            totals = np.geomspace(10, 640, 13).astype(int)
            random = [[test_score(model, draw(y, n, s), *task) for n in totals] for s in range(8)]
        curve, suggested = np.maximum.accumulate(np.mean(random, axis=0)), suggested.mean(axis=0)
        equal = np.exp(np.interp(suggested, curve, np.log(totals))).round()
        print(f"{name}: scores {suggested.round(1)} equal {equal} random labels")


def honesty(data):
    """Probabilities, intervals and estimates from max(60, 10 a class) random labels, 5 draws.

    A draw of one class only is left out.
    The columns are: estimate less test score, its size, whether its interval holds the test score;
    then the cover of 90% intervals, or else the log loss of ours, of LogisticRegression and of the
    base rate, and the estimate less chance on shuffled labels, without and with LabelPairs.
    """

    def of_draw(model, task, scaled, seed, is_regression):
        X, y, X_test, y_test = task
        rows = draw(y, 60 if is_regression else max(60, 10 * len(np.unique(y))), seed)
        score = model.fit(X, only(y, rows)).score(X_test, y_test)
        low, high = model.estimated_score_interval_
        gap = 100 * (model.estimated_score_ - score)
        found = [gap, abs(gap), low <= score <= high]
        if is_regression:
            low, high = model.predict_interval(X_test).T
            return [*found, np.mean((low <= y_test) & (y_test <= high))]
        seen, counts = np.isin(y_test, y[rows]), np.unique(y[rows], return_counts=True)[1]
        peer = LogisticRegression(max_iter=300).fit(scaled[0][rows], y[rows])
        base_rate = np.tile(counts / len(rows), (len(y_test), 1))
        for P in (model.predict_proba(X_test), peer.predict_proba(scaled[2]), base_rate):
            found.append(log_loss(y_test[seen], P[seen], labels=peer.classes_))
        shuffled = only(y, rows)
        shuffled[rows] = np.random.default_rng(seed).permutation(y[rows])
        for pairs in (None, LabelPairs()):
            null = clone(model).set_params(pairs=pairs).fit(X, shuffled)
            guesses = null.held_out_predictions_[:, None] == null.classes_
            found.append(100 * (null.estimated_score_ - guesses.mean(axis=0) @ base_rate[0]))
        return found

    def measure(path, model, is_regression):
        task, scaled = load(path, scaled=False), load(path)
        seeds = [seed for seed in range(5) if len(set(task[1][draw(task[1], 60, seed)])) > 1]
        return np.mean([of_draw(model, task, scaled, s, is_regression) for s in seeds], axis=0)

    over_suite(data, "honesty", measure)


def estimates(data):
    """60 random labels (6 draws), then three rounds of 20 suggested ones (2 runs).

    For each, the columns are: estimate less test score, whether the interval holds it, its width.
    """

    def measure(path, model, is_regression):
        X, y, X_test, y_test = load(path, scaled=False)

        def judge(rows):
            score = model.fit(X, only(y, rows)).score(X_test, y_test)
            low, high = model.estimated_score_interval_
            return np.array(
                [max(model.estimated_score_ - score, -1), low <= score <= high, high - low]
            )

        def suggested(seed, rows=()):
            for _ in range(3):
                rows = [*rows, *suggest_rows(model, X, only(y, rows), n_rows=20, random_state=seed)]
            return rows

        draws = [draw(y, 60, seed) for seed in range(10, 16)], [suggested(seed) for seed in (5, 6)]
        found = [[judge(rows) for rows in each if len(set(y[rows])) > 1] for each in draws]
        return 100 * np.concatenate([np.mean(each, axis=0) for each in found])

    over_suite(data, "estimates", measure)


def novelty(data):
    """Classes: 10 labels each, but none for two (3 draws). Values: 60 labels on one side.

    For classes, the columns are the AUC of `score_samples` and of the standardised distance to the
    nearest labelled row, and the mean confidence on the two classes. For values, labels come from
    the lower half of the column that correlates best with the target, and the columns are the
    cover of 90% intervals on its top fifth, and on its lower half.
    """

    def measure(path, model, is_regression):
        (X, y, X_test, y_test), (Z, _, Z_test, _) = load(path, scaled=False), load(path)
        if is_regression:
            j = np.abs(Z.T @ (y - y.mean())).argmax()
            middle, top = np.quantile(X[:, j], [0.5, 0.8])
            lower = np.flatnonzero(X[:, j] <= middle)
            for seed in range(3):
                model.fit(X, only(y, lower[draw(lower, 60, seed)]))
                low, high = model.predict_interval(X_test).T
                inside = (low <= y_test) & (y_test <= high)
                yield inside[X_test[:, j] >= top].mean(), inside[X_test[:, j] <= middle].mean()
        for seed in range(3 * (not is_regression and len(set(y)) >= 4)):
            rows, absent = (
                by_class(y, 10, np.random.default_rng(seed)),
                np.unique(y)[draw(np.unique(y), 2, seed + 10)],
            )
            rows, is_new = rows[~np.isin(y[rows], absent)], np.isin(y_test, absent)
            ours = -model.fit(X, only(y, rows)).score_samples(X_test)
            plain = pairwise_distances_argmin_min(Z_test, Z[rows])[1]
            confidence = model.predict_proba(X_test[is_new]).max(axis=1).mean()
            yield roc_auc_score(is_new, ours), roc_auc_score(is_new, plain), confidence

    over_suite(data, "novelty", lambda *t: 100 * np.mean(f, 0) if (f := [*measure(*t)]) else None)


def imbalance(data):
    """Sets whose largest class is at least twice the smallest, 3 draws.

    With 25 labels a class, the columns are the total variation error of `class_prior_` and of the
    labels' shares, and the accuracy under each. With 5 labels a class, they are the share of the
    smallest class in the pool, and among 20 rows that `seek` suggests.
    """

    def of_draw(model, X, y, X_test, y_test, seed):
        shares, rows = np.bincount(y) / len(y), by_class(y, 25, np.random.default_rng(seed))
        own, P = np.bincount(y[rows]) / len(rows), model.fit(X, only(y, rows)).predict_proba(X_test)
        errors = [np.abs(guess - shares).sum() / 2 for guess in (model.class_prior_, own)]
        hits = [np.mean(Q.argmax(axis=1) == y_test) for Q in (P, P * own / model.class_prior_)]
        few, rarest = only(y, by_class(y, 5, np.random.default_rng(seed))), shares.argmin()
        found = suggest_rows(model, X, few, n_rows=20, seek=rarest, random_state=seed)
        return [*errors, *hits, shares.min(), np.mean(y[found] == rarest)]

    def measure(path, model, is_regression):
        task = load(path, scaled=False)
        if not is_regression and (counts := np.bincount(task[1])).max() >= 2 * counts.min():
            return 100 * np.mean([of_draw(model, *task, seed) for seed in range(10, 13)], axis=0)

    over_suite(data, "imbalance", measure)


def tables(data):
    """Raw tables through TableVectorizer, with 100 labels and 10 draws."""
    for name in ("adult", "raw_bird_strikes", "raw_hotel_rates"):
        table = pd.read_csv(data / f"{name}.csv.gz").dropna(subset="target")
        target, is_regression = table.pop("target"), name == "raw_hotel_rates"
        target = target.to_numpy() if is_regression else pd.factorize(target)[0]
        pool, y, test, y_test = split(np.arange(len(table)), target)
        vectorizer = TableVectorizer().fit(table.iloc[pool])
        X, X_test = (vectorizer.transform(table.iloc[rows]).to_numpy() for rows in (pool, test))
        forest, found = extra_trees(X, y, X_test, is_regression), []
        with tempfile.TemporaryDirectory() as memory:
            model = model_for(is_regression, memory=memory)
            for rows in (draw(y, 100, seed) for seed in range(10)):
                peer = forest(rows)
                peer = r2_score(y_test, peer) if is_regression else np.mean(peer == y_test)
                found.append([test_score(model, rows, X, y, X_test, y_test), 100 * peer])
        print(f"{name}: ours and ExtraTrees {np.mean(found, axis=0).round(1)}")


def with_pairs(file):
    """Return the mask of the test rows, the pairs among the others, and their metadata."""
    if "edges" in file:
        test = np.random.default_rng(0).random(len(file["y"])) < 0.2
        return test, graph_pairs(file["edges"], len(test)), {"node_ids": np.flatnonzero(~test)}
    test = file["is_test"]
    groups, y = file["groups"][~test], file["y"][~test]
    if "subject" in file and "time" in file:
        return test, TemporalPairs(), {"groups": groups, "times": file["time"][~test]}
    is_pure = len(set(zip(groups, y, strict=True))) == len(set(groups))
    return test, GroupPairs() if is_pure else TemporalPairs(), {"groups": groups}


def pairs(data):
    """5 labels a class (30 in regression), 5 draws: the score without pairs, and with them."""
    for path in [data / "watch.npz", *sorted([*data.glob("pair_*"), *data.glob("graph_*")])]:
        file = dict(np.load(path))
        test, source, metadata = with_pairs(file)
        X, y, is_regression = file["X"], file["y"][~test], len(np.unique(file["y"])) > 100
        metric, found = r2_score if is_regression else balanced_accuracy_score, []
        with tempfile.TemporaryDirectory() as memory:
            for seed in range(5):
                rng = np.random.default_rng(seed)
                few = only(y, draw(y, 30, seed) if is_regression else by_class(y, 5, rng))
                for given, ids in ((None, {}), (source, metadata)):
                    model = model_for(is_regression, pairs=given, memory=memory)
                    model.set_params(**{} if is_regression else {"class_weight": "balanced"})
                    predicted = model.fit(X[~test], few, **ids).predict(X[test])
                    found.append([metric(file["y"][test], predicted), model.estimated_score_])
        score, estimate = 100 * np.reshape(found, (5, 2, 2)).mean(axis=0).T
        name = type(source).__name__
        print(f"{path.stem}, {name}: {score.round(1)}, estimated {estimate.round(1)}", flush=True)


def speed(data):
    """A pool of 3,000 with 100 labels, at several widths."""
    for name in ("cls_pendigits", "cls_optdigits", "cls_sylva", "img_mnist"):
        X, y, *_ = load(data / "suite" / f"{name}.npz", scaled=False)
        few, forest = only(y, np.arange(100)), RandomForestClassifier(100)
        with tempfile.TemporaryDirectory() as memory:
            cached = model_for(False, memory=memory).fit(X, only(y, np.arange(50)))
            basis, first, trees, refit = (
                best_time(lambda model=model, given=given: model.fit(*given), 5)[0]
                for model, given in [
                    (PositivePairEigenbasis(), [X]),
                    (model_for(False), [X, few]),
                    (forest, [X[:100], y[:100]]),
                    (cached, [X, few]),
                ]
            )
        print(
            f"{X.shape[1]} columns: first fit {first:.2f} s, {first / basis:.1f} eigenbases; "
            f"refit {refit:.2f} s, {refit / trees:.1f} forests"
        )


def many(data):
    """Every row labelled, against a forest: 26 handwritten characters, on 16 principal axes."""
    with np.load(data / "pools" / "one_devanagari.npz") as file:
        X, y = (values[file["y"] < 26] for values in (file["X"], file["y"]))
    order = np.random.default_rng(0).permutation(len(y))
    X, y = PCA(16, random_state=0).fit_transform(X)[order], y[order]
    for n in (250, 500, 1000, 1500, 1501, 2000, 2001, 4000, 20_000):
        models = model_for(False), RandomForestClassifier(100, random_state=0)
        ours, trees = (best_time(partial(model.fit, X[:n], y[:n]), 1)[0] for model in models)
        scores = np.round([100 * model.score(X[20_000:], y[20_000:]) for model in models], 1)
        print(f"{n:,} labels: {ours:.1f} s, {ours / trees:.1f} forests, {scores}", flush=True)


def large(data):
    """Generated rows of 20 columns in 500 classes, of which 2,000 have a label."""
    rng, y = np.random.default_rng(0), np.arange(120_000) % 500
    X = rng.normal(size=(500, 20))[y] + 0.7 * rng.normal(size=(120_000, 20))
    model = model_for(False).fit(X[:5000], only(y[:5000], np.arange(2000)))
    runs = {f"predict, {n:,} rows": partial(model.predict, X[:n]) for n in (40_000, 120_000)}
    for n in (10, 4000, 8000):
        runs[f"suggest {n:,} rows"] = partial(suggest_rows, model_for(False), X[:20_000], n_rows=n)
    for name, run in runs.items():
        print(f"{name}: {best_time(run, 1)[0]:.1f} s, {peak_megabytes(run):.0f} MB", flush=True)


if __name__ == "__main__":
    # The stock models keep their iteration limits, and some draws have one label a class.
    warnings.simplefilter("ignore")
    PARTS = [
        speed,
        many,
        large,
        scores,
        peers,
        choice,
        rounds,
        honesty,
        estimates,
        novelty,
        imbalance,
        tables,
        pairs,
    ]
    folder, chosen = parse(__doc__, names := {part.__name__: part for part in PARTS})
    for part in chosen:
        names[part](folder)
