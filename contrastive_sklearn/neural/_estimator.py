"""The scikit-learn transformer that learns a contrastive kernel with a neural network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from skorch.callbacks import Callback
from skorch.history import History
from torch import nn

from .._compute import check_fits_in_memory, slices
from .._input import Rows, check_choice, check_integer, check_rows, is_dask
from .._typing import Array, Device, MatrixLike, MemoryLike, Seed, Weighting
from .._utils import StageCache
from ..decomposition import (
    Basis,
    ContrastiveTransformer,
    Coverage,
    LinkSearch,
    Metadata,
    Projection,
    Settings,
    Stream,
    probe_of,
    settings_of,
    with_column_step,
    with_shared_docs,
)
from ..kernels import Span, check_basis_size
from ..pairs import Pairing, PairSampler, PairsLike
from ._distributed import Processes
from ._encoders import MLP, Encoder
from ._features import NeuralFit, column_invariance, span_of_kernel
from ._heads import Head
from ._losses import Loss, choose_head
from ._module import Embedder
from ._net import ContrastiveNet
from ._training import Training, sample_views

_OUTPUTS = ["components", "embedding", "projection"]
#: How to reach into a parameter that has no parameters of its own.
_INSTEAD_OF_NESTING = {
    "encoder": "Search over modules, or give a module class `net_params__module__<name>`.",
    "callbacks": "Use `net_params__callbacks__<callback>__<name>`.",
    "loss": "Give it as a dict of weights, such as {'nt_xent': 0.9, 'nt_logistic': 0.1}.",
}


@with_shared_docs
class NeuralContrastiveKernel(ContrastiveTransformer[NeuralFit]):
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
        "linear" for "spectral", and "scaled_exponential" for a mixed sum. Nested keys such as
        `head__temperature` also reach a head that is None or a name.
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
    {blend}
    {nuisance_penalty}

    Attributes
    ----------
    net_ : skorch.NeuralNet
        The trained net, on the CPU. Its `module_` has the parts `encoder`, `projector` and
        `similarity`.
    history_ : skorch.history.History
        The losses of each epoch and step, as in `history_[:, "train_loss"]`.
    eigenvalues_ : ndarray of shape (`n_components_`,)
        Each column's signed λ, for which E(f(a) − f(b))² = 2 − 2λ at unit variance. Components
        are sorted by it, unless there is a `nuisance_penalty`.
    {shared_attributes}

    See Also
    --------
    PositivePairEigenbasis : The same features in the span of a fixed kernel, without training.
    ContrastiveKernelPCA : Takes this estimator as its `kernel`, for PCA of the learned kernel.
    TwoViewEigenbasis : For two matrices on the same items. Here, `fit(A, B)` ignores B.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from contrastive_sklearn import NeuralContrastiveKernel
    >>> X, _ = load_digits(return_X_y=True)
    >>> net = NeuralContrastiveKernel(16, max_steps=20, random_state=0).fit(X)
    >>> net.transform(X).shape, net.gram(X[:3]).shape
    ((1797, 16), (3, 3))
    """

    _METHOD = "sorted"
    n_landmarks: int

    def __init__(
        self,
        n_components: int = 64,
        *,
        pairs: PairsLike = None,
        weighting: Weighting = "auto",
        center: bool = True,
        n_transform_views: int | None = None,
        memory: MemoryLike = None,
        device: Device = None,
        verbose: bool = False,
        random_state: Seed = None,
        encoder: Encoder | nn.Module | type[nn.Module] | None = None,
        head: str | Head | None = None,
        loss: str | Loss | Mapping[str | Loss, float] | None = None,
        projection_dim: int | None = None,
        max_steps: int | None = None,
        batch_size: int = 256,
        learning_rate: float = 5e-3,
        output: str = "components",
        callbacks: Sequence[Callback | tuple[str, Callback]] | None = None,
        validation_fraction: float | None = None,
        warm_start: bool = False,
        net_params: dict[str, Any] | None = None,
        n_landmarks: int = 512,
        regularization: float = 0.2,
        distributed: bool | str = "auto",
        blend: float | str = "auto",
        nuisance_penalty: float | None = None,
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
        self.blend = blend
        self.nuisance_penalty = nuisance_penalty

    def gram(self, A: MatrixLike, B: MatrixLike | None = None) -> Array:
        """Return the learned kernel between views.

        NT-Xent alone fixes the kernel only up to a constant factor. `blend` does not enter it.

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
        fit = self._model()
        projections = []
        for given in [A] if B is None else [A, B]:
            views = check_rows(given, self)
            for rows in slices(views.shape[0], 2048):
                fit.pairing.check_views(views[rows])
            projections.append(fit.embedders["projection"](views))
        first, second = projections[0], projections[-1]
        check_fits_in_memory(
            first.itemsize * len(first) * float(len(second)),
            f"The Gram matrix of {len(first):,} by {len(second):,} rows",
            "Ask for it in blocks of rows, or use transform.",
        )
        return fit.embedders["projection"].gram(first, second)

    def set_params(self, **params: Any) -> Self:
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
    def net_(self) -> ContrastiveNet:
        """The trained skorch net."""
        if (net := self._model().net) is None:
            raise AttributeError(
                "This model was made by `compact`, which drops net_ and history_. Read them from "
                "the model from before `compact`."
            )
        return net

    @property
    def history_(self) -> History:
        """The net's record of each epoch and step."""
        return self.net_.history

    @property
    def eigenvalues_(self) -> Array:
        """One eigenvalue for each output column."""
        fit = self._model()
        return fit.invariance.get(self.output, fit.basis.eigenvalues)

    def _run(
        self, X: MatrixLike, metadata: Metadata, sample_weight: ArrayLike | None, is_chunk: bool
    ) -> Self:
        if is_dask(X):
            raise ValueError(
                f"{type(self).__name__} cannot be fitted on a Dask array. Pass its blocks to "
                "partial_fit, or use a memmap."
            )
        is_warm = self.warm_start and self.__sklearn_is_fitted__()
        return super()._run(X, metadata, sample_weight, is_chunk or is_warm)

    def _fewest_rows(self, is_chunk: bool, earlier: NeuralFit | None) -> int:
        return 2

    def _links(
        self, pairing: Pairing, rows: Rows, cache: StageCache, earlier: NeuralFit | None
    ) -> LinkSearch:
        seed = earlier.seed if earlier else cache.seed(self.random_state)
        seed = Processes.join(self.distributed, self.device).agree_on(seed, rows.X)
        self._survey(pairing, rows)
        pairing.fit_sources(rows, seed, cache)
        number = earlier.running.n_chunks if earlier else 0
        links = LinkSearch(pairing, with_column_step(rows, cache), seed, number)
        links.hold(cache)  # Training draws from all of them at every step.
        return links

    def _feature_map(
        self, links: LinkSearch, cache: StageCache, earlier: NeuralFit | None
    ) -> NeuralFit:
        rows, solver = links.rows, self._solver_for(links.pairing)
        training, processes = self._training(), Processes.join(self.distributed, self.device)
        solver.verbose = self.verbose and not processes.rank

        def train() -> NeuralFit:
            rng = np.random.default_rng(links.seed_of("training"))
            pairing, before = links.pairing.fit(rows), earlier.net if earlier else None
            sampler = PairSampler(pairing, rows.X, links)
            net = training.run(sampler, rows, rng, processes, before, solver.verbose)
            embedders = {key: Embedder(net.module_, key, processes.device) for key in _OUTPUTS[1:]}
            landmarks = sample_views(pairing, rows, self.n_landmarks, rng)
            features = span_of_kernel(embedders["projection"], landmarks)
            pairing.forget_rows()
            invariance = column_invariance(embedders, sampler, rng)
            fit = NeuralFit(pairing, features, links.seed, solver, stream=None)
            return replace(fit, net=net, embedders=embedders, invariance=invariance)

        key = type(self), training, self.pairs, self.n_landmarks, self.device, self.distributed
        fit = cache.stage("feature map", (key, links.seed), train, "links")
        first = chunk = probe_of(rows, fit.pairing, fit.seed)
        if earlier and earlier.running.first_chunk is not None:
            # The landmarks come from the latest chunk, so they must cover the first.
            Coverage.of(chunk).after(first := earlier.running.first_chunk)
        stream = Stream(self._settings(), links.chunk_number, first_chunk=first)
        return replace(fit, solver=solver, stream=stream)

    def _settings(self) -> Settings:
        fixed = settings_of(self, "encoder", "head", "projection_dim", "random_state")
        given = {k: v for k, v in (self.net_params or {}).items() if k.startswith("module__")}
        return fixed | {"net_params": dict(sorted(given.items()))}

    def _output(
        self, fit: NeuralFit, links: LinkSearch, cache: StageCache, is_chunk: bool
    ) -> NeuralFit:
        # Training changes every feature, so the sums of this chunk cannot serve the next.
        stream = replace(fit.running, moments=None, id_sums=None, id_sample=None, blend_step=None)
        return replace(super()._output(fit, links, cache, is_chunk=False), stream=stream)

    def _leading(self, fit: NeuralFit, basis: Basis) -> Basis:
        if self.output == "components":
            return super()._leading(fit, basis)
        # Only `score` uses the components then, so their number needs no warning.
        return basis.select(slice(self.n_components))

    def _training(self) -> Training:
        return Training(**{field.name: getattr(self, field.name) for field in fields(Training)})

    def _check_parameters(self) -> Pairing:
        check_choice(self.output, "output", _OUTPUTS)
        if self.nuisance_penalty and self.output != "components":
            raise ValueError(
                "nuisance_penalty acts on the components and not on training, so it cannot change "
                f"output={self.output!r}. Use output='components'."
            )
        check_basis_size(check_integer(self.n_landmarks, "n_landmarks", minimum=2))
        self._training()
        return super()._check_parameters()

    def _output_map(self, fit: NeuralFit) -> Projection:
        check_choice(self.output, "output", _OUTPUTS)
        if self.output == "components":
            return super()._output_map(fit)
        size = fit.embedders[self.output].n_outputs
        features = Span(fit.embedders[self.output], np.zeros(size))
        return Projection(fit.pairing, features, np.eye(size), np.zeros(size), fit.seed)

    def _kernel_parts(self) -> tuple[Embedder, Callable[[Array, Array], Array]]:
        project = self._model().embedders["projection"]
        return project, project.gram

    def _default_for(self, name: str) -> object:
        return MLP() if name == "encoder" else super()._default_for(name)
