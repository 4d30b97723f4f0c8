import inspect
import math
from collections import Counter
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from lightning.pytorch import Callback, Trainer
from tensorboard.plugins.hparams import metadata

from commands import TINY, board, call, result, same_weights, weights
from losslab import LogisticClassifier, MLPClassifier, MNISTDataModule, SoftmaxClassifier, TableDataModule
from losslab.config import build
from losslab.config.builtin import common_defaults
from losslab.data.batches import Batching
from losslab.lit.datamodules import DataModule
from losslab.models.heads import MLP
from losslab.models.schedules import Cosine, WarmupDecay
from samples import HEADER, animals, save


def steps(run):
    return torch.load(run.folder / "checkpoints/last.ckpt")["progress"]["step"]


def test_training_is_the_plain_pytorch_loop(train):
    run = train(
        *TINY,
        "trainer.precision=64",
        "scheduler=cosine",
        "penalty.l2=0.01",
        "seed=3",
        "trainer.log_every_n_steps=1",
    )
    data = build.dataset(run.result.job)
    torch.manual_seed(3)
    model = MLP(2, 2, [8]).double()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
    for record in run.history:
        losses, hits, norms = [], [], []
        for rows in Batching(130, 32).order(3, record["epoch"]).split(32):
            z, y = model(data.train.x[rows].double()), data.train.y[rows]
            loss = F.cross_entropy(z, y, reduction="none")
            optimizer.zero_grad()
            (loss.mean() + 0.01 * sum(model[i].weight.square().sum() for i in (0, 2))).backward()
            norms.append(torch.cat([p.grad.flatten() for p in model.parameters()]).norm().item())
            optimizer.step()
            schedule.step()
            losses += loss.tolist()
            hits += (z.argmax(1) == y).tolist()
        assert record["train/loss"] == pytest.approx(np.mean(losses), abs=1e-12)
        assert record["train/acc"] == np.mean(hits) and record["train/penalty"] > 0
        assert record["train/grad_norm"] == pytest.approx(np.mean(norms))
    torch.testing.assert_close(weights(run.folder), dict(model.state_dict()), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "classifier", "data"),
    [
        ("model=mlp loss=ce", MLPClassifier, MNISTDataModule),
        ("model=logistic data=table data.path=a.csv", LogisticClassifier, TableDataModule),
        ("model=softmax data=xor", SoftmaxClassifier, DataModule),
    ],
)
def test_the_command_fits_the_public_classes_one_batch_a_step(train, arguments, classifier, data):
    save("a.csv", [HEADER, *animals()])
    with mock.patch.object(Trainer, "fit", autospec=True, side_effect=Trainer.fit) as fit:
        run = train(*arguments.split(), "trainer.max_epochs=2", "trainer.limit_train_batches=3")
    (trainer, module), keywords = fit.call_args
    assert (type(trainer), type(module), type(keywords["datamodule"])) == (Trainer, classifier, data)
    assert trainer.global_step == 6 and run.result.environment["engine"] == "lightning"


def test_the_same_seed_gives_identical_weights_and_another_does_not(train):
    a, b, c = (train(*TINY, "model.dropout=0.2", f"seed={seed}") for seed in (0, 0, 1))
    same_weights(a.folder, b.folder)
    assert not torch.equal(weights(a.folder)["0.weight"], weights(c.folder)["0.weight"])
    other = train(*TINY, "data.split_seed=1")
    first, reseeded, resplit = (
        np.load(run.folder / "scores.npz")["test_rows"].tolist() for run in (a, c, other)
    )
    assert first == reseeded != resplit


def test_loss_and_rate_change_neither_initial_weights_nor_batch_order(train):
    frozen = (*TINY, "optimizer=sgd", "trainer.limit_train_batches=1")
    a, b = (
        train(*frozen, "loss=hinge", "optimizer.lr=1e-30"),
        train(*frozen, "loss=mse", "optimizer.lr=1e-31"),
    )
    same_weights(a.folder, b.folder)
    assert [r["train/acc"] for r in a.history] == [r["train/acc"] for r in b.history]


@pytest.mark.parametrize(
    ("flags", "expected_steps", "epochs"),
    [
        ("trainer.max_steps=7", 7, 2),
        ("trainer.max_steps=12 trainer.max_epochs=-1", 12, 3),
        ("trainer.limit_train_batches=2", 4, 2),
        ("trainer.limit_train_batches=0.6", 6, 2),
        ("trainer.fast_dev_run=true", 1, 1),
        ("trainer.accumulate_grad_batches=2", 6, 2),
        ("data.drop_last=true", 8, 2),
        ("data.batch_size=43 model.batch_norm=true", 6, 2),  # a last batch of one sample is left out
        ("trainer.max_epochs=9 trainer.min_epochs=4 early_stopping.patience=1 optimizer.lr=1e-9", 20, 4),
        ("trainer.max_epochs=null early_stopping.patience=2 optimizer.lr=1e-9", 15, 3),
    ],
)
def test_lightnings_flags_keep_their_meaning(train, flags, expected_steps, epochs):
    run = train(*TINY, *flags.split())
    assert (run.status, steps(run), len(run.history)) == ("completed", expected_steps, epochs)
    assert "val/acc" in run.history[-1]


class Spy(Callback):
    """Notes what the Trainer really does."""

    def __init__(self):
        self.seen = Counter()

    def on_train_start(self, trainer, module):
        module.head.register_forward_hook(lambda _, x, z: self.seen.update([f"{x[0].dtype} to {z.dtype}"]))
        self.seen["anomaly"] = torch.is_anomaly_enabled()

    def on_validation_batch_start(self, trainer, *_):
        self.seen["sanity" if trainer.sanity_checking else "validation"] += 1


@pytest.mark.parametrize(
    ("flags", "event", "count"),
    [
        ("", "validation", 4),  # two batches in each of two epochs
        ("", "anomaly", 0),
        ("trainer.check_val_every_n_epoch=5", "validation", 2),
        ("trainer.limit_val_batches=1", "validation", 2),
        ("trainer.val_check_interval=2", "validation", 8),
        ("trainer.num_sanity_val_steps=1", "sanity", 1),
        ("trainer.detect_anomaly=true", "anomaly", 1),
        ("trainer.precision=bf16-mixed trainer.gradient_clip_val=1", "torch.float32 to torch.bfloat16", 12),
        ("trainer.precision=bf16-true", "torch.bfloat16 to torch.bfloat16", 12),
    ],
)
def test_flags_that_leave_the_steps_alone_take_effect(train, monkeypatch, flags, event, count):
    spy = Spy()
    monkeypatch.setattr(build, "callbacks", lambda job: [spy])
    run = train(*TINY, "data.samples=1410", "data.val_size=1001", *flags.split())
    assert (run.status, steps(run), spy.seen[event]) == ("completed", 8, count)


def test_every_trainer_key_is_one_of_lightnings():
    keys = {key.removeprefix("trainer.") for key in common_defaults() if key.startswith("trainer.")}
    assert keys <= set(inspect.signature(Trainer).parameters)


def test_accumulating_two_batches_is_one_batch_of_twice_the_size(train):
    shared = (*TINY, "data.train_size=128", "trainer.precision=64")
    a, b = train(*shared, "data.batch_size=16", "trainer.accumulate_grad_batches=2"), train(*shared)
    same_weights(a.folder, b.folder, tolerance=1e-12)


def test_clipping_bounds_a_step(train):
    shared = (*TINY, "optimizer=sgd", "scheduler=constant", "trainer.max_steps=1")
    start, moved = (
        train(*shared, "optimizer.lr=1e-30"),
        train(*shared, "optimizer.lr=1", "trainer.gradient_clip_val=0.01"),
    )
    step = torch.cat(
        [(weights(moved.folder)[name] - w).flatten() for name, w in weights(start.folder).items()]
    )
    assert step.norm() == pytest.approx(0.01, rel=1e-3)


def test_schedules():
    assert [WarmupDecay(0.2)(step, 10) for step in (0, 1, 2, 6, 9)] == [0.5, 1, 1, 0.5, 0.125]
    assert Cosine(0)(25, 100) == pytest.approx((1 + math.cos(math.pi / 4)) / 2)


@pytest.mark.parametrize(
    ("arguments", "key", "best"),
    [
        ("", "val/brier", min),  # 30 samples are too few to count hits
        ("metric=nll", "val/nll", min),
        ("early_stopping.monitor=val/loss loss=hinge", "val/loss", min),
        ("loss.class_weight=[1,3]", "val/weighted_brier", min),
        ("data.samples=6500 data.val_size=5000", "val/acc", max),
    ],
)
def test_the_checkpoint_and_early_stopping_follow_one_measure(train, arguments, key, best):
    shared = (*TINY, "optimizer.lr=0.3", "scheduler=constant", "data.noise=0.6", *arguments.split())
    run = train(*shared, "trainer.max_epochs=50", "early_stopping.patience=3")
    values = [record[key] for record in run.history]
    epoch = values.index(best(values))
    assert (run.metrics["epoch"], len(values), run.result.monitor) == (epoch, epoch + 4, key)
    shorter = train(*shared, f"trainer.max_epochs={epoch + 1}")
    torch.testing.assert_close(weights(run.folder, "best"), weights(shorter.folder), rtol=0, atol=0)


def test_a_tie_in_hits_goes_to_the_surer_epoch(train):
    run = train("data=rings", "data.samples=300", "data.noise=0.01", "early_stopping.monitor=val/acc")
    assert [record["val/acc"] for record in run.history[-3:]] == [1, 1, 1] and run.metrics["val/brier"] < 1e-4


@pytest.mark.parametrize("model", ["mlp", "logistic"])
def test_squared_error_through_sigmoids_learns_in_one_epoch(train, model):
    run = train(f"model={model}", "loss=mse", "trainer.max_epochs=1")
    assert run.metrics["test/acc"] > (0.95 if model == "mlp" else 0.89)


@pytest.mark.parametrize(
    ("arguments", "notice"),
    [
        ("trainer.strategy=ddp", "trainer.strategy=ddp has no effect on one device"),
        (
            "early_stopping.patience=1 trainer.check_val_every_n_epoch=2",
            "patience=1 cannot end this run early",
        ),
        ("-m loss=ce,mse early_stopping.patience=5", "patience=5 cannot end this run early"),
    ],
)
def test_a_setting_without_effect_is_named(train, capsys, arguments, notice):
    train(*TINY, *arguments.split())
    assert capsys.readouterr().out.count(notice) == 1


def test_without_validation_the_last_weights_are_the_best(train):
    run = train(*TINY, "data.val_size=0")
    torch.testing.assert_close(weights(run.folder, "best"), weights(run.folder), rtol=0, atol=0)
    assert "val/acc" not in run.metrics and run.metrics["test/count"] == 40


def test_a_loss_that_turns_non_finite_stops_the_run(capsys):
    assert (
        call(
            "train", *TINY, "optimizer=sgd", "optimizer.lr=1e30", "trainer.max_epochs=9", "hydra.run.dir=run"
        )
        == 1
    )
    assert (result("run")["status"], len(result("run")["history"]), result("run")["metrics"]) == (
        "diverged",
        1,
        {},
    )
    assert "NaN" not in open("run/result.json").read() and "diverged" in capsys.readouterr().err  # noqa: PTH123, SIM115


def test_tensorboard_has_curves_by_epoch_and_hyperparameters(train):
    run = train(*TINY, "loss=bce")
    events = board(run.folder)
    for tag in ("train/loss", "train/acc", "val/loss", "val/acc", "train/lr", "train/grad_norm"):
        assert [(e.step, e.value) for e in events.Scalars(tag)] == [
            (r["epoch"], pytest.approx(r[tag])) for r in run.history
        ]
    assert [e.value for e in events.Scalars("test/acc")] == [pytest.approx(run.metrics["test/acc"])]
    (content,) = events.PluginTagToContent("hparams").values()
    hparams = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (hparams["loss"].string_value, hparams["optimizer.lr"].number_value) == ("bce", 3e-3)


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("sweep", [(), ("-m", "loss=ce,mse")])
def test_an_absent_device_is_one_line_and_no_folder(capsys, tmp_path, sweep):
    assert call("train", *TINY, *sweep, "trainer.accelerator=gpu", "hydra.run.dir=run") == 1
    assert (
        capsys.readouterr().err
        == "error: trainer.accelerator=gpu: there is no such device here. Available: cpu.\n"
    )
    assert not (tmp_path / "run").exists()
