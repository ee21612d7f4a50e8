"""Descriptions that the two models have in common."""

FRAGMENTS = {
    "{method}": """It learns several views of all the rows: their columns as given, standardised,
    ranked and whitened, and the slow functions of their neighbours. For each output it fits kernel
    ridge regression on each of several kernels, and averages the fits by their held-out errors.""",
    "{candidates}": """pairs : pair source or augmenter, default=None
        Which rows should get similar predictions, if you know. The slow functions of these pairs
        become further candidates, which get no weight unless they help.
    bases : list of transformers, default=None
        Further candidates. Each is cloned and fitted on X, with medians in place of NaN, unless it
        is frozen. One that reads labels is fitted again without each held-out fold.""",
    "{settings}": """memory : path or joblib.Memory, default=None
        Keeps all that does not depend on y, so that a refit with more labels redoes none of it.
        Pairs and bases that run your own code are not kept.
    n_jobs : int, default=None
        The threads on which kernels are fitted and evaluated. None is as many as BLAS may use.
    verbose : bool, default=False
        Whether to show the progress of each long stage.
    random_state : int, RandomState or Generator, default=None
        Seeds the samples of rows and landmarks, and any basis that has no seed of its own.""",
    "{device}": """device : str or torch.device, default=None
        Where the slow functions, the kernels and the ridge fits are computed, such as "cuda". None
        uses NumPy. A fitted model predicts on the CPU if the device is absent.""",
    "{attributes}": """estimated_score_ : float
        The score on new rows like those of the pool, and with `groups` on new groups. It comes
        from the held-out predictions and the unlabelled rows, and is NaN if none can be held out.
    estimated_score_interval_ : tuple of two floats
        A 95% confidence interval for that score.
    labeled_rows_ : ndarray of shape (n_labeled,)
        The numbers of the rows that had a label and a positive weight.
    held_out_predictions_ : ndarray with n_labeled rows
        The prediction for each of them by fits that leave it out, with its group.
    transduction_ : ndarray with n_samples rows
        What `predict` gives for the rows of the fit, labelled or not.
    kernel_weights_ : dict
        The share of each kernel in the model, by name, largest first.
    feature_importances_ : ndarray of shape (`n_features_in_`,)
        The mean squared change in the output when a column takes another row's value, as shares
        of one. It is computed when it is read.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had string names.

    See Also
    --------
    suggest_rows : Which rows to label next.""",
}
