"""The scikit-learn transformer that learns a contrastive kernel with a neural network."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils import (
    Array,
    Matrix,
    Seed,
    all_or_nothing,
    check_choice,
    check_fits_in_memory,
    check_integer,
    check_number,
    check_rows,
    draw_seed,
)
from ..decomposition import (
    ContrastiveTransformer,
    Model,
    MomentPass,
    Projection,
    check_basis_size,
    check_rows_vary,
    default_views,
    rayleigh_ritz,
    with_shared_docs,
)
from ..pairs import Pairing, PairSampler, Rows
from ._components import NeuralModel, column_invariance, span_of_kernel, unchanged
from ._distributed import Processes
from ._encoders import MLP
from ._losses import Criterion, choose_head
from ._network import Embedder, ProjectionKernel
from ._training import Training, sample_views, training_device

_OUTPUTS = ["components", "embedding", "projection"]
#: How to reach into a parameter that has no parameters of its own.
_INSTEAD_OF_NESTING = {
    "encoder": "Search over modules, or give a module class `net_params__module__<name>`.",
    "callbacks": "Use `net_params__callbacks__<callback>__<name>`.",
    "loss": "Give it as a dict of weights, such as {'nt_xent': 0.9, 'nt_logistic': 0.1}.",
}


@with_shared_docs
class NeuralContrastiveKernel(ContrastiveTransformer):
    """Learn the kernel of positive pairs with a neural network, and return its ordered features.

    An encoder and a head are trained with skorch so that the head's kernel k(a, b) approaches
    p(a, b) / (p(a) p(b)). The default output is that kernel's leading eigenfunctions, with their
    order and eigenvalues measured on the pairs, by default `NeighborPairs()`.

    Parameters
    ----------
    {shared_parameters}
    encoder : encoder, torch.nn.Module class or instance, default=None
        `MLP()` if None, or `ConvNet`, `ResNet` or `Pretrained` from `contrastive_sklearn.neural`.
        Your own module receives flat rows. An instance is copied with its weights. A class gets
        the `module__*` entries of `net_params`, and `n_features` if it has such an argument.
    head : str or head, default=None
        "linear", "exponential", "scaled_exponential", "rational_quadratic", or an object such as
        `ExponentialHead(temperature=0.1)`. None suits the loss: a rational quadratic head of fixed
        shape for "nt_logistic", an exponential head at the fixed temperature 0.4 for "nt_xent",
        "linear" for "spectral", and "scaled_exponential" for a mixed sum.
    loss : str, loss or dict, default=None
        "spectral", "nt_xent", "nt_logistic", or their weights in a sum, such as
        `{"nt_xent": 0.9, "nt_logistic": 0.1}`. None is "spectral" for a linear head, "nt_xent" for
        the exponential ones, and otherwise "nt_logistic".
    projection_dim : int, default=None
        The size of the head's output h: by default 16 for a rational quadratic head, 32 for an
        exponential one, and 128 for a linear one, which has no more components than that.
    max_steps : int, default=None
        Training steps in each call of `fit` or `partial_fit`. None takes one for every 10 rows,
        between 100 and 5,000. They are divided into 20 epochs, or `net_params["max_epochs"]`.
    batch_size : int, default=256
        Pairs in a step, over all processes. They are independent draws, so X may have fewer rows.
    learning_rate : float, default=0.005
        Adam's peak rate, reached after a tenth of the steps and followed by a cosine decay. An
        `LRScheduler` among the callbacks replaces this schedule.
    output : {"components", "embedding", "projection"}, default="components"
        What `transform` returns: the ordered eigenfunctions, the encoder's output or the head's.
        The last two come whole, without regard to `n_components`, `weighting` and `center`.
    callbacks : list of skorch callbacks, default=None
        Copies of them run during training, and are kept in `net_.callbacks_`.
    validation_fraction : float, default=None
        The share of rows, or of `groups`, whose pairs are kept out of training and give
        "valid_loss". None is 0.1 if a callback monitors a "valid" entry, and otherwise 0.
    warm_start : bool, default=False
        Whether `fit` trains the fitted network further. Its encoder and head then stay as they are.
    net_params : dict, default=None
        Further parameters of `skorch.NeuralNet`, such as `{"optimizer__weight_decay": 1e-4}`.
    n_landmarks : int, default=512
        Views whose projections span the components. There are fewer components than this.
    regularization : float, default=0.2
        As in `PositivePairEigenbasis`: how much the components, and their weights, prefer
        smoothness in h to invariance on the training pairs. It is not applied where an augmenter
        lists its views, since exact expectations cannot be overfitted.
    distributed : "auto" or bool, default="auto"
        Whether the processes of a torch process group train one network together, each calling
        `fit` on the same data. "auto" does so under `torchrun` or if a group exists.

    Attributes
    ----------
    net_ : skorch.NeuralNet
        The trained net, on the CPU. Its `module_` has the parts `encoder`, `projector` and
        `similarity`.
    history_ : skorch.history.History
        The losses of each epoch and step, as in `history_[:, "train_loss"]`.
    eigenvalues_ : ndarray of shape (`n_components_`,)
        Each column's signed λ, for which E(f(a) − f(b))² = 2 − 2λ at unit variance. Components
        are sorted by it.
    {shared_attributes}

    See Also
    --------
    PositivePairEigenbasis : The same features in the span of a fixed kernel, without training.
    ContrastiveKernelPCA : Takes this estimator as its `kernel`, for PCA of the learned kernel.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from contrastive_sklearn import NeuralContrastiveKernel
    >>> X, _ = load_digits(return_X_y=True)
    >>> net = NeuralContrastiveKernel(16, max_steps=20, random_state=0).fit(X)
    >>> net.transform(X).shape, net.gram(X[:3]).shape
    ((1797, 16), (3, 3))
    """

    _AFTER_SOLVING: ClassVar = ContrastiveTransformer._AFTER_SOLVING | {"output", "warm_start"}

    def __init__(
        self,
        n_components: int = 64,
        *,
        pairs: Any = None,
        weighting: Any = "auto",
        center: bool = True,
        n_transform_views: int | None = None,
        memory: Any = None,
        device: Any = None,
        verbose: bool = False,
        random_state: Seed = None,
        encoder: Any = None,
        head: Any = None,
        loss: Any = None,
        projection_dim: int | None = None,
        max_steps: int | None = None,
        batch_size: int = 256,
        learning_rate: float = 5e-3,
        output: str = "components",
        callbacks: Any = None,
        validation_fraction: float | None = None,
        warm_start: bool = False,
        net_params: dict[str, Any] | None = None,
        n_landmarks: int = 512,
        regularization: float = 0.2,
        distributed: bool | str = "auto",
    ) -> None:
        self.n_components = n_components
        self.pairs = pairs
        self.weighting = weighting
        self.center = center
        self.n_transform_views = n_transform_views
        self.memory = memory
        self.device = device
        self.verbose = verbose
        self.random_state = random_state
        self.encoder = encoder
        self.head = head
        self.loss = loss
        self.projection_dim = projection_dim
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.output = output
        self.callbacks = callbacks
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.net_params = net_params
        self.n_landmarks = n_landmarks
        self.regularization = regularization
        self.distributed = distributed

    def fit(
        self, X: Matrix, y: Any = None, groups: Any = None, times: Any = None, node_ids: Any = None
    ) -> Self:
        """Train the network, and find the ordered features of its kernel.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, labelled or not.
        y : array-like of shape (n_samples,), default=None
            Labels, read only by `LabelPairs`.
        groups, times, node_ids : array-like of shape (n_samples,), default=None
            What the pair source needs to know about each row. They never change the method.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails or is interrupted, it is left as it was.
        """
        if self.warm_start and self.__sklearn_is_fitted__():
            return self.partial_fit(X, y, groups, times, node_ids)
        return super().fit(X, y, groups, times, node_ids)

    def partial_fit(
        self, X: Matrix, y: Any = None, groups: Any = None, times: Any = None, node_ids: Any = None
    ) -> Self:
        """Train for `max_steps` more steps on the pairs within a chunk of rows.

        The weights, the optimizer's state and the history carry on, as does an `LRScheduler`; the
        built-in schedules start again. Training changes every feature, so the components are found
        anew from this chunk alone: each chunk should be a fair sample. `memory` is not used.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            A chunk of rows.
        y, groups, times, node_ids : array-like of shape (n_samples,), default=None
            As in `fit`.

        Returns
        -------
        self : object
            The estimator. A chunk that is refused leaves it as it was.
        """
        with all_or_nothing(self):
            pairing = self._check_parameters()
            earlier = self._model() if self.__sklearn_is_fitted__() else None
            rows = self._rows(X, pairing, y, groups, times, node_ids, reset=not earlier, min_rows=2)
            check_rows_vary(rows.X)
            seed = draw_seed(self.random_state) if earlier is None else earlier.seed
            self._keep(self._fit_model(rows, pairing, seed, earlier))
        return self

    def gram(self, A: Matrix, B: Matrix = None) -> Array:
        """Return the learned kernel between views.

        NT-Xent alone fixes the kernel only up to a constant factor.

        Parameters
        ----------
        A : {array-like, sparse matrix} of shape (n_a, n_features)
            Views.
        B : {array-like, sparse matrix} of shape (n_b, n_features), default=None
            More views; A if None.

        Returns
        -------
        gram : ndarray of shape (n_a, n_b)
            Float32 for float32 input, otherwise float64.
        """
        model = self._model()
        projections = []
        for views in [A] if B is None else [A, B]:
            views = check_rows(views, self)
            model.pairing.check_views(views)
            projections.append(model.embedders["projection"](views))
        first, second = projections[0], projections[-1]
        check_fits_in_memory(
            first.itemsize * len(first) * float(len(second)),
            f"The Gram matrix of {len(first):,} by {len(second):,} rows",
            "Ask for it in blocks of rows, or use transform.",
        )
        return self._kernel_parts()[1](first, second)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested key works on a default too, and on a head given by name.

        Parameters
        ----------
        **params : dict
            Parameters, with `parent__child` for nested ones.

        Returns
        -------
        self : object
            The estimator.
        """
        new = self.get_params(deep=False) | params
        for key in [key for key in params if "__" in key]:
            name = key.partition("__")[0]
            if name == "head":
                params[name] = choose_head(new["head"], new["loss"])
            elif name in _INSTEAD_OF_NESTING and not (
                isinstance(new[name], Mapping | None) or hasattr(new[name], "set_params")
            ):
                raise ValueError(
                    f"Cannot set {key!r}, because {name}={new[name]!r} has no parameters. "
                    + _INSTEAD_OF_NESTING[name]
                )
        return super().set_params(**params)

    @property
    def net_(self) -> Any:
        """The trained skorch net."""
        return self._model().net

    @property
    def history_(self) -> Any:
        """The net's record of each epoch and step."""
        return self.net_.history

    @property
    def eigenvalues_(self) -> Array:
        """One eigenvalue for each output column."""
        return self._model().invariance.get(self.output, super().eigenvalues_)

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return len(self.eigenvalues_)

    def _fit_model(
        self,
        rows: Rows,
        pairing: Pairing,
        seed: int,
        earlier: NeuralModel | None = None,
        with_components: bool = True,
    ) -> Model:
        device = training_device(self.device)
        processes = Processes.join(self.distributed, device)
        seed = processes.agree_on(seed, rows.X)
        n_chunks = 1 if earlier is None else earlier.n_chunks + 1
        rng = np.random.default_rng([seed, 4, n_chunks])
        sampler = PairSampler(pairing.fit(rows), rows, rng)
        earlier_net = None if earlier is None else earlier.net
        net = self._training().run(sampler, rows, rng, device, processes, earlier_net)

        embedders = {output: Embedder(net.module_, output, device) for output in _OUTPUTS[1:]}
        landmarks = sample_views(pairing, rows.X, self.n_landmarks, rng)
        features = span_of_kernel(embedders["projection"], landmarks)
        model = NeuralModel(
            pairing,
            features,
            seed,
            n_chunks=n_chunks,
            net=net,
            embedders=embedders,
            n_rows=len(rows),
        )
        if with_components:
            task = MomentPass(features, n_views=default_views(len(rows)), device=self.device)
            verbose = self.verbose and not processes.rank
            moments = task.run(rows.X, sampler.found, rng, verbose=verbose)
            regularization = 0 if np.isinf(moments.n_pairs) else self.regularization
            basis = rayleigh_ritz(moments, features, self.center, regularization)
            model.basis = basis.select(np.argsort(-basis.eigenvalues, kind="stable"))
            model.invariance = column_invariance(embedders, sampler, rng)
            model.n_classes = pairing.count_classes(rows)
        pairing.forget_rows()
        return model

    def _kernel_model(self, rows: Rows, pairing: Pairing) -> Model:
        if self.memory is not None:  # A whole model, so that a plain fit shares the training.
            return self._cached_model(rows, pairing)
        check_rows_vary(rows.X)
        return self._fit_model(rows, pairing, draw_seed(self.random_state), with_components=False)

    def _training(self) -> Training:
        head = choose_head(self.head, self.loss)
        return Training(
            MLP() if self.encoder is None else self.encoder,
            head,
            Criterion(head._default_loss if self.loss is None else self.loss),
            self.projection_dim,
            self.max_steps,
            self.batch_size,
            self.learning_rate,
            self.callbacks,
            self.validation_fraction,
            self.net_params,
            self.verbose,
        )

    def _check_parameters(self) -> Pairing:
        check_choice(self.output, "output", _OUTPUTS)
        check_number(self.regularization, "regularization")
        check_basis_size(check_integer(self.n_landmarks, "n_landmarks", minimum=2))
        self._training()
        return super()._check_parameters()

    def _model(self) -> NeuralModel:
        check_is_fitted(self)
        model = self._state[0]
        assert isinstance(model, NeuralModel)
        return model

    def _leading(self, model: Model) -> Model:
        if self.output == "components":
            return super()._leading(model)
        # Only `score` uses the components then, so their number deserves no warning.
        assert model.basis is not None
        return replace(model, basis=model.basis.select(slice(self.n_components)))

    def _output_map(self) -> Projection:
        check_choice(self.output, "output", _OUTPUTS)
        if self.output == "components":
            return super()._output_map()
        model = self._model()
        features = unchanged(model.embedders[self.output])
        size = features.n_features
        return Projection(model.pairing, features, np.eye(size), np.zeros(size), model.seed)

    def _kernel_parts(self) -> tuple[Embedder, ProjectionKernel]:
        """Return the map from views to projections, and the kernel between projections."""
        project = self._model().embedders["projection"]
        return project, ProjectionKernel(project.network.similarity)

    def _default_for(self, name: str) -> Any:
        if name == "net_params":
            return {}
        return MLP() if name == "encoder" else super()._default_for(name)
