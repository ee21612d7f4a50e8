"""Callbacks, held-out pairs, further training, and what a failed fit leaves."""

import pickle
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from skorch import NeuralNet
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    GradientNormClipping,
    LoadInitState,
    LRScheduler,
    ProgressBar,
    TrainEndCheckpoint,
)

from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.neural import ExponentialHead
from contrastive_sklearn.pairs import GroupPairs, TemporalPairs


class Record(Callback):
    def __init__(self):
        self.train, self.valid, self.rates = [], [], []

    def on_batch_end(self, net, batch, training, **kwargs):
        (self.train if training else self.valid).append(batch[0].numpy())
        self.rates.append(net.optimizer_.param_groups[0]["lr"])


class Interrupt(Callback):
    def on_epoch_end(self, net, **kwargs):
        raise KeyboardInterrupt


def test_history_has_every_step_and_the_loss_falls(small, X):
    net = small(max_steps=47).fit(X)
    assert isinstance(net.net_, NeuralNet)
    assert len(net.history_) == 20
    assert sum(net.history_[:, "train_batch_count"]) == 47
    assert net.history_[-1, "train_loss"] < net.history_[0, "train_loss"] - 0.3
    assert len(small(net_params={"max_epochs": 2}).fit(X).history_) == 2
    with pytest.raises(TypeError, match="only on pairs"):
        net.net_.partial_fit(X)


def test_the_rate_rises_to_its_peak_and_decays_unless_a_scheduler_is_given(small, X):
    record = Record()
    small(max_steps=40, learning_rate=0.01, callbacks=[record]).fit(X)
    assert np.argmax(record.rates) == 4
    assert max(record.rates) == pytest.approx(0.01, rel=0.01)
    assert record.rates[-1] < 1e-4
    record, halve = Record(), LRScheduler("ExponentialLR", gamma=0.5)
    net = small(max_steps=3, learning_rate=0.01, callbacks=[record, ("halve", halve)]).fit(X)
    assert_allclose(record.rates, [0.01, 0.005, 0.0025])
    assert not hasattr(halve, "lr_scheduler_")
    pickle.loads(pickle.dumps(net)).partial_fit(X)
    net.partial_fit(X)
    assert record.rates[-1] < record.rates[2]


@pytest.mark.parametrize("step_every", ["batch", "epoch"])
@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ("StepLR", {"step_size": 2, "gamma": 0.5}),
        ("CosineAnnealingWarmRestarts", {"T_0": 3}),
        ("OneCycleLR", {"max_lr": 0.01, "total_steps": 19}),
        ("ReduceLROnPlateau", {"monitor": lambda net: 1.0, "patience": 2}),
    ],
)
def test_a_schedule_in_three_calls_is_that_of_one(small, X, policy, options, step_every):
    policy, rates = getattr(torch.optim.lr_scheduler, policy), []
    for n_calls in (1, 3):
        record, schedule = Record(), LRScheduler(policy, step_every=step_every, **options)
        net = small(callbacks=[record, schedule], max_steps=18 // n_calls)
        for _ in range(n_calls):
            net.set_params(net_params__max_epochs=6 // n_calls).partial_fit(X)
        rates.append(record.rates)
    assert len(set(rates[0])) > 1
    assert_allclose(*rates)


def test_a_schedule_starts_again_under_new_settings(small, X):
    record, halve = Record(), LRScheduler("ExponentialLR", gamma=0.5, step_every="batch")
    net = small(max_steps=2, learning_rate=0.01, callbacks=[record, halve]).fit(X)
    net.set_params(learning_rate=0.04).partial_fit(X)
    net.set_params(net_params__optimizer__weight_decay=0.1).partial_fit(X).partial_fit(X)
    assert_allclose(record.rates, [0.01, 0.005, 0.04, 0.02, 0.04, 0.02, 0.01, 0.005])
    assert net.net_.optimizer_.param_groups[0]["weight_decay"] == 0.1


@pytest.mark.parametrize("kind", [TrainEndCheckpoint, partial(Checkpoint, monitor=None)])
def test_a_new_fit_resumes_from_a_checkpoint(small, X, tmp_path, kind):
    save = kind(dirname=str(tmp_path))
    first = small(callbacks=[save, LoadInitState(save)]).fit(X)
    second = clone(first).fit(X)
    assert second.history_[:10, "train_loss"] == first.history_[:, "train_loss"]
    assert {state["step"].item() for state in second.net_.optimizer_.state.values()} == {20}
    assert len(first.partial_fit(X).history_) == 20  # It carries on from itself, not the file.
    assert not hasattr(save, "checkpoint_")


def test_early_stopping_and_checkpoints_restore_the_best_epoch(small, X, tmp_path):
    stop = EarlyStopping(patience=2, threshold=0.5, load_best=True)
    save = Checkpoint(monitor=lambda net: len(net.history) == 1, dirname=str(tmp_path))
    net = small(max_steps=40, callbacks=[save, stop, GradientNormClipping(1.0)]).fit(X)
    assert len(net.history_[:, "valid_loss"]) == 3
    saved = torch.load(tmp_path / "params.pt")
    assert all(torch.equal(saved[k], v) for k, v in net.net_.module_.state_dict().items())


@pytest.mark.filterwarnings("ignore:The pairs carry no signal")
@pytest.mark.parametrize("kind", ["augmenter", "groups", "times"])
def test_validation_pairs_come_from_sources_that_training_never_sees(small, kind):
    ids = np.arange(200.0)
    pairs, metadata, size = {
        "augmenter": (GaussianNoise(0.01), {}, 1),
        "groups": (GroupPairs(), {"groups": ids // 5}, 5),
        "times": (TemporalPairs(), {"times": ids}, 1),
    }[kind]
    record = Record()
    net = small(1, pairs=pairs, validation_fraction=0.2, callbacks=[record], max_steps=30)
    net.set_params(net_params={"max_epochs": 1}).fit(ids[:, None], **metadata)
    train, valid = (np.rint(np.vstack(part)) // size for part in (record.train, record.valid))
    unseen = ~np.isin(valid, train).reshape(-1, 2)
    assert unseen.any(axis=1).all() if kind == "times" else unseen.all()
    assert len(np.unique(train)) == pytest.approx(160 / size, rel=0.1)


@pytest.mark.filterwarnings("ignore:The pairs carry no signal")
@pytest.mark.parametrize("n_rows", [10, 65])
def test_any_number_of_rows_trains(small, X, n_rows):
    assert np.isfinite(small(batch_size=64).fit(X[:n_rows]).transform(X)).all()


def test_partial_fit_and_warm_start_carry_on(small, X):
    net = small(max_steps=20).partial_fit(X)
    assert_array_equal(net.transform(X), small(max_steps=20).fit_transform(X))
    warm = small(max_steps=20, warm_start=True).fit(X).fit(X[:80])
    assert_array_equal(net.partial_fit(X[:80]).transform(X), warm.transform(X))
    losses = net.history_[:, "train_loss"]
    assert len(losses) == 40
    assert losses[20] < losses[0] - 0.3
    assert {state["step"].item() for state in net.net_.optimizer_.state.values()} == {40}
    assert len(net.fit(X).history_) == 20


def test_an_interrupt_or_a_bad_chunk_loses_nothing(small, X):
    net = small(callbacks=[Interrupt()])
    with pytest.raises(KeyboardInterrupt):
        net.fit(X)
    with pytest.raises(NotFittedError):
        net.transform(X)
    assert not hasattr(net, "net_")
    before = net.set_params(callbacks=None).fit_transform(X)
    with pytest.raises(ValueError, match="NaN"):
        net.partial_fit(X * np.nan)
    with pytest.raises(KeyboardInterrupt):
        net.set_params(callbacks=[Interrupt()]).partial_fit(X)
    assert_array_equal(net.transform(X), before)
    assert len(net.history_) == 10


def cold(temperature):
    return {"head": ExponentialHead(temperature=temperature, learn_temperature=False)}


DIVERGED = "Training diverged.* Lower learning_rate.* raise the head's temperature, or standardise"
RAW = {"encoder": torch.nn.ReLU}  # Unlike MLP, it does not standardise its input.


@pytest.mark.filterwarnings("ignore:n_components=", "ignore:The pairs carry no signal")
@pytest.mark.parametrize(
    ("loss", "params", "scale", "remedy"),
    [
        *((loss, {}, 1e6, None) for loss in ["nt_xent", "nt_logistic", "spectral"]),
        *((loss, RAW, 1e6, None) for loss in ["nt_xent", "nt_logistic"]),
        # The kernel reaches exp(100). Losses on log k bear that, but k² overflows float32.
        *((loss, cold(0.01), 1, None) for loss in ["nt_xent", "nt_logistic"]),
        ("spectral", cold(0.01), 1, DIVERGED),
        ("spectral", RAW, 1e15, DIVERGED),
        *((loss, {"learning_rate": 1e30}, 1, DIVERGED) for loss in ["nt_xent", "spectral"]),
        ("nt_xent", cold(1e-4), 1, "overflows float64.* Train with a higher one"),
        ("nt_xent", RAW, -1, "Training collapsed.* Lower learning_rate"),  # ReLU gives only zeros.
    ],
)
def test_extreme_settings_give_finite_output_or_a_remedy(small, X, loss, params, scale, remedy):
    X, net = (X + 2) * scale, small(loss=loss, **params)
    if remedy is None:
        assert np.isfinite(net.fit(X).transform(X)).all()
        assert np.isfinite(net.gram(X)).all()
    else:
        with pytest.raises(ValueError, match=remedy):
            net.fit(X).gram(X)


def test_rows_far_larger_than_the_training_rows_are_pulled_in(small, X):
    net = small().fit(X * 1e-6)
    assert np.isfinite(net.transform((X * 1e37).astype(np.float32))).all()


def test_progress_is_shown_only_when_asked_for(small, X, capsys):
    small().fit(X)
    assert capsys.readouterr() == ("", "")
    pickle.dumps(small(verbose=True).fit(X))
    shown = capsys.readouterr().err
    assert "10/10" in shown
    assert "train_loss" in shown


def test_skorchs_progress_bar_counts_the_batches_of_each_epoch(small, X):
    class Counts(ProgressBar):
        def on_epoch_end(self, net, **kwargs):
            counts.append((self.pbar_.n, self.pbar_.total))
            super().on_epoch_end(net, **kwargs)

    counts, record = [], Record()
    net = small(max_steps=5, batch_size=512, head="linear", validation_fraction=0.2)
    net.set_params(callbacks=[Counts(), record], net_params__max_epochs=2).fit(X)
    assert counts == [(2 + 4, 2 + 4), (3 + 4, 3 + 4)]
    assert_array_equal(record.valid[:4], record.valid[4:])


def test_a_callback_can_run_the_net_on_rows(small, X):
    class Project(Callback):
        def on_epoch_end(self, net, **kwargs):
            found.append(net.forward(X))

    X, found = X.astype(np.float32), []
    net = small(callbacks=[Project()], output="projection").fit(X)
    assert_allclose(found[-1], net.transform(X), atol=1e-5)
    assert_array_equal(net.transform(X), small(output="projection").fit_transform(X))


def test_net_params_reach_skorch(small, X):
    net = small(net_params={"optimizer": torch.optim.SGD, "optimizer__momentum": 0.5}).fit(X)
    assert net.net_.optimizer_.param_groups[0]["momentum"] == 0.5
    looped = small(net_params={"optimizer__foreach": True}).fit(X)
    assert looped.net_.optimizer_.param_groups[0]["foreach"]
    assert_allclose(looped.transform(X), small().fit_transform(X), atol=1e-3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"head": "cosine"}, "head must be one of"),
        ({"head": ExponentialHead(temperature=0)}, "temperature must be"),
        ({"loss": "triplet"}, "loss must be one of"),
        ({"loss": {"nt_xent": -1}}, "weight of 'nt_xent'"),
        ({"loss": {}}, "positive weight"),
        ({"output": "logits"}, "output must be one of"),
        ({"batch_size": 1}, "batch_size must be an integer of at least 2"),
        ({"batch_size": 10**7}, "Lower batch_size"),
        ({"max_steps": 0}, "max_steps must be"),
        ({"n_landmarks": 10**7}, "Lower n_landmarks"),
        ({"callbacks": EarlyStopping()}, "must be a list"),
        ({"callbacks": [EarlyStopping()], "validation_fraction": 0}, "holds out no rows"),
        ({"net_params": {"lr": 0.1}}, "Use its parameter `learning_rate`"),
        ({"net_params": {"module__width": 3}}, "given as a class"),
        ({"net_params": {"optimiser": None}}, "unexpected argument"),
        ({"distributed": True}, "no process group"),
        ({"device": "cuda:99"}, "no such device"),
        ({"device": "mps"}, "no float64.* device=None"),
    ],
)
def test_bad_parameters_are_refused_by_name(small, X, params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(X)


def test_a_split_that_leaves_no_training_pairs_is_refused(small, X):
    with pytest.raises(ValueError, match="no pairs for training"):
        small(validation_fraction=0.5).fit(X[:2])
