"""Descriptions that the three models have in common, kept in one place."""

from ..decomposition import with_docs

_FRAGMENTS = {
    "{choice}": """On the default grid of penalties, with `scoring` None or the model's own loss,
    the choice weighs the held-out loss against a preference for many columns and a moderate
    penalty, which fades as labels grow. Otherwise the best score wins, as in `GridSearchCV`.
    Values far beyond all others, such as 999999, become their column's median, with a warning, if
    they harm the held-out predictions.""",
    "{ridge_grid}": """dims : list of int, default=None
        Numbers of leading columns to try. None tries every number.
    alphas : list of float or int, default=None
        Penalties to try, as in `Ridge`. None gives 25 on a geometric grid that follows the scale
        of X, and an integer that many over the same range.
    cv : int, splitter or iterable of (train, test), default=None
        None is exact leave-one-out, scored on all held-out predictions together; given `groups`,
        it is up to 10 folds of whole groups. An integer is a number of folds. A splitter sees
        only the labelled rows; `PredefinedSplit` and explicit indices refer to all rows of X.""",
    "{shared_parameters}": """refit : bool, default=True
        Whether to fit the chosen model on all labelled rows. False needs a `cv` with one split,
        and keeps the model of its training rows.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value are ignored in `fit` and `score`. "auto" adds -1
        where it clearly marks rows among classes, and refuses what may be another marker.""",
    "{class_weight}": """class_weight : dict or 'balanced', default=None
        Positive weights of the classes, which multiply `sample_weight` in the loss but not in a
        named score. 'balanced' gives each class the same total weight in each training set.""",
    "{ridge_attributes}": """alpha_ : float
        The chosen penalty.
    alphas_ : ndarray of shape (n_penalties,)
        The penalties that were tried.""",
    "{class_attributes}": """classes_ : ndarray of shape (n_classes,)
        The classes, without the marker.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        Coefficients, which are zero past the first `n_components_` columns.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        Intercepts.
    held_out_predictions_ : ndarray of shape (n_labeled, n_classes), or (n_labeled,)
        Decision values for each labelled row, in order, by the chosen d and penalty fitted without
        it. They are averaged over the splits that test a row, and NaN if none does.""",
    "{shared_attributes}": """n_components_ : int
        The chosen number of leading columns.
    dims_ : ndarray of shape (n_dims,)
        The dimensions that were tried.
    cv_scores_ : ndarray of shape (n_dims, n_penalties)
        Validation scores, averaged over the splits. They select a model and do not estimate its
        performance: the best of many noisy scores is too high.
    best_score_ : float
        The chosen model's entry in `cv_scores_`, which need not be the largest.
    n_splits_ : int
        Number of splits that were scored.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if they had any.""",
}

#: Fills the placeholders in a model's docstring.
with_search_docs = with_docs(_FRAGMENTS)
