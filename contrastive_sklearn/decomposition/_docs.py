"""Parameter descriptions that the estimators have in common, kept in one place."""

from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T", bound=type)

_FRAGMENTS = {
    "{shared_parameters}": """{n_components}
    pairs : pair source or augmenter, default=None
        Which rows should get similar predictions: an object of `contrastive_sklearn.pairs`, or
        one of `contrastive_sklearn.augment`, two of whose views of a row make a pair.
    weighting : {"auto", "unit", "sqrt_eigenvalue"} or callable, default="auto"
        Rescales the columns. "auto" gives slower functions more weight, so that a linear model's
        penalty prefers invariant predictors; a StandardScaler afterwards erases this. "unit"
        gives E f² = 1, "sqrt_eigenvalue" gives √max(λ, 0) f, and a callable g gives √g(1 − λ) f.
    center : bool, default=True
        Whether to subtract the mean under the pairs' marginal, which removes the constant.
    n_transform_views : int, default=None
        If set, `transform` takes clean rows and averages the features of this many views of each.
    {run_parameters}""",
    "{n_components}": """n_components : int, default=64
        How many columns to return. With one seed, the first d columns do not depend on it. If
        fewer exist, those are returned with a warning.""",
    "{run_parameters}": """memory : path or joblib.Memory, default=None
        Caches each stage of `fit`. A search over `n_components` or `weighting` then solves once
        per fold, and one over a penalty repeats only the solve. A stage that runs your own code
        is not stored, nor are later ones: a `CacheWarning` says so.
    device : str, default=None
        A torch device, such as "cuda", for the heavy arithmetic. None is the CPU.
    verbose : bool, default=False
        Whether to show the progress of each long stage.
    random_state : int, RandomState or Generator, default=None
        Seeds every random choice. Global generators are never used.""",
    "{kernel_parameters}": """kernel_params : dict, default=None
        Arguments of a named or callable kernel. "gamma" defaults to the data's own scale. A search
        can name one entry, as in `kernel_params__gamma`.
    n_landmarks : int, default=None
        The most landmarks, by default 1,000; the most sources of an augmenter's exact kernel, by
        default 8,192; or the most rows in a graph, by default all. In a blend, "rbf" has 640 by
        default and the plain geometry at most 600. These two shrink under 1,750 and 3,000 rows.
    landmarks : {array-like, sparse matrix} of shape (n_landmarks, n_features), default=None
        Views to use as landmarks in place of a random choice. They are the nodes of a graph, the
        sources under "exact", the states under "discrete", and row numbers under "precomputed".
    n_views : int, default=None
        Views drawn of each row by an augmenter. The default aims at 32,000 in all, with at most
        64 a row and at least 8 for the exact kernel. Pairs of views of one row take at least 2.""",
    "{blend}": """blend : "auto" or float, default="auto"
        The share, from 0 to 1, of the output that goes to the rows' plain geometry beside the slow
        functions. The columns are then the principal components of both together. "auto" is 0 for
        pairs that you give, if they reach most rows. Neighbours without a `space` or an augmenter
        are only a guess. There it is 0.72, or on their graph from 0.92 down to 0.5 as that finds
        real gaps between the rows. Where given pairs are joined by neighbours, it lies between.
        Under the kernels "precomputed" and "discrete" it is 0.""",
    "{nuisance_penalty}": """nuisance_penalty : float, default=None
        Keeps the columns from telling apart the ids given as `fit(X, nuisance=ids)`, such as
        subjects, batches or devices. The share of a function's variance that the ids explain, times
        this, is added to its roughness. Use 20; None and 0 turn it off. `transform` needs no ids.
        Whatever differs between the ids on average is removed, even if it is your target.""",
    "{subsample}": """subsample : "auto", int or None, default="auto"
        The most rows that one call of `fit` or `partial_fit` uses. Of more, a random sample is
        taken. "auto" is 200,000 where the pairs are a guess, or fewer for rows of 336 to 2,048
        columns, and no limit otherwise. None uses every row. A number needs pairs that are
        neighbours or views of one row. For a graph it caps the sample of a whole stream.""",
    "{shared_attributes}": """blend_ : float
        The share of the plain geometry that was used.
    {shapes}""",
    "{shapes}": """n_components_ : int
        The number of output columns.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had string names.""",
}


def with_docs(fragments: Mapping[str, str]) -> Callable[[T], T]:
    """Return a decorator that fills these placeholders in a class's docstring."""

    def fill(cls: T) -> T:
        if cls.__doc__ is not None:
            # From Python 3.13 the compiler removes a docstring's common indentation.
            indent = "\n    " if "\n    Parameters" in cls.__doc__ else "\n"
            for placeholder, text in fragments.items():
                cls.__doc__ = cls.__doc__.replace(placeholder, text.replace("\n    ", indent))
        return cls

    return fill


#: Fills the placeholders in a transformer's docstring.
with_shared_docs = with_docs(_FRAGMENTS)
