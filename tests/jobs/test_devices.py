from unittest import mock

import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins import MixedPrecision

from commands import TINY, call, result
from losslab.errors import LosslabError
from losslab.jobs import devices


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine without a GPU")
def test_a_card_that_torch_cannot_use_is_passed_over(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert call("train", *TINY, "figures=false", "hydra.run.dir=run") == 0
    assert result("run")["environment"]["device"] == "cpu"
    assert "The cuda device cannot be used" in capsys.readouterr().out
    assert call("train", *TINY, "trainer.accelerator=gpu") == 1
    error = capsys.readouterr().err
    assert "The cuda device cannot be used" in error and error.count("\n") == 1


def test_mps_has_no_float64(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.choose("auto", 1, "64-true").kind == "cpu"
    with pytest.raises(LosslabError, match="no float64"):
        devices.choose("mps", 1, "64")


@pytest.mark.parametrize(("native", "expected"), [(True, "bf16-mixed"), (False, "32-true")])
def test_auto_precision_follows_the_processor(train, monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert train(*TINY, "trainer.precision=auto").result.environment["precision"] == expected


def scaled(scale):
    """Lightning turns 16-mixed into bf16-mixed on a CPU, so give it the scaler that a GPU would get."""
    original = Trainer.__init__

    def with_scaler(self, precision, plugins, **arguments):
        scaler = torch.amp.GradScaler("cpu", init_scale=scale)
        original(self, plugins=[*plugins, MixedPrecision(precision, "cpu", scaler)], **arguments)

    return mock.patch.object(Trainer, "__init__", with_scaler)


@pytest.mark.parametrize("optimizer", ["optimizer=adamw", "optimizer=sgd optimizer.momentum=0.9"])
def test_a_loss_scale_does_not_show_in_the_gradient_norm(train, optimizer):
    expected = train(*TINY, *optimizer.split()).history
    with scaled(1024):
        found = train(*TINY, *optimizer.split(), "trainer.precision=16-mixed").history
    assert found[0]["train/grad_norm"] == pytest.approx(expected[0]["train/grad_norm"], rel=0.02)


def test_momentum_starts_clean_after_an_overflow(train):
    full_batches = (
        *TINY,
        "optimizer=sgd",
        "optimizer.momentum=0.9",
        "scheduler=constant",
        "data.batch_size=full",
    )
    expected = [record["train/loss"] for record in train(*full_batches, "trainer.max_epochs=4").history]
    with scaled(2.0**24):
        history = train(*full_batches, "trainer.max_epochs=20", "trainer.precision=16-mixed").history
    skipped = [record["train/grad_norm"] > 0 for record in history].index(True)
    assert skipped > 0 and [r["train/loss"] for r in history[skipped:][:4]] == pytest.approx(
        expected, abs=1e-3
    )
