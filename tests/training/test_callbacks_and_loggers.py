import logging
import os
from pathlib import Path

import pytest
import torch

from commands import TINY, board, call, interrupted, result, rows, same_weights
from losslab import MLPClassifier
from losslab.errors import LosslabError

CALLBACKS = "lightning.pytorch.callbacks"


def test_one_of_lightnings_callbacks_stops_the_run_and_keeps_its_count_over_a_resume(train):
    keys = {"_target_": f"{CALLBACKS}.EarlyStopping", "monitor": "val/brier", "min_delta": 9, "patience": 3}
    arguments = (
        *TINY,
        "trainer.max_epochs=9",
        *(f"+callbacks.stop.{key}={value}" for key, value in keys.items()),
    )
    interrupted(1, *arguments, "hydra.run.dir=run")
    assert (
        call("train", "resume=run") == 0
        and len(result("run")["history"]) == len(train(*arguments).history) == 4
    )


def test_lightnings_checkpoints_lie_beside_the_runs_own(train):
    run = train(*TINY, "callbacks=every_epoch", "+callbacks.every_epoch.save_last=true")
    first, second, last = sorted(run.folder.glob("lightning/checkpoints/*"))
    assert torch.load(first)["global_step"] == 5 and last.name == "last.ckpt"
    torch.testing.assert_close(
        MLPClassifier.load_from_checkpoint(second, "cpu").head.state_dict(), run.module.state_dict()
    )
    same_weights(run.folder, train(*TINY).folder)


def test_a_users_callback_with_a_nested_target_is_named_again_to_resume(monkeypatch, capsys):
    Path("noting.py").write_text(
        "from lightning import Callback\nclass Noting(Callback):\n"
        "    def __init__(self, file): self.file = file()\n"
        "    def on_train_epoch_end(self, trainer, _): self.file.write_text(str(trainer.global_step))"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    typed = "+callbacks.note={_target_:noting.Noting,file:{_target_:noting.place,_partial_:true,name:steps}}"
    with Path("noting.py").open("a") as source:
        source.write("\nfrom pathlib import Path\ndef place(name): return Path(name)")
    interrupted(0, *TINY, typed, "hydra.run.dir=run")
    assert typed in capsys.readouterr().out and Path("steps").read_text() == "5"
    assert call("train", "resume=run") == 1 and "never imported" in capsys.readouterr().err
    assert call("train", "resume=run", typed) == 0 and Path("steps").read_text() == "10"


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("trainer.profiler=simple", "MLPClassifier.configure_optimizers"),
        (
            "+trainer.profiler={_target_:lightning.pytorch.profilers.SimpleProfiler,extended:false}",
            "training_step",
        ),
        ("trainer.enable_model_summary=true", "Trainable params"),
        ("callbacks=progress_bar", "Epoch 1/1"),
    ],
)
def test_what_lightning_is_asked_to_print_is_printed(train, capsys, caplog, monkeypatch, arguments, text):
    monkeypatch.setattr(logging.getLogger("lightning.pytorch"), "handlers", [caplog.handler])
    train(*TINY, arguments)
    assert text in caplog.text + capsys.readouterr().out


def test_a_monitor_logs_to_tensorboard_by_default(train):
    run = train(
        *TINY, f"+callbacks.lr._target_={CALLBACKS}.LearningRateMonitor", "trainer.log_every_n_steps=1"
    )
    assert len(board(run.folder / "lightning").Scalars("lr-AdamW")) == 10


def test_averaged_weights_are_kept_if_they_were_validated(train):
    run = train(*TINY, "optimizer.lr=0.1", f"+callbacks.ema._target_={CALLBACKS}.EMAWeightAveraging")
    assert run.metrics["val/brier"] == pytest.approx(run.history[run.metrics["epoch"]]["val/brier"])


def test_an_edit_that_the_checkpoint_cannot_hold_fails_the_run(train, monkeypatch):
    monkeypatch.setattr(MLPClassifier, "forward", lambda self, x: -self.head(x))
    with pytest.raises(LosslabError, match="change the head's forward"):
        train(*TINY, "optimizer.lr=0.1")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (f"{{_target_:{CALLBACKS}.EarlyStopping,monitor:typo}}", "`typo`"),
        (f"{{_target_:{CALLBACKS}.BatchSizeFinder}}", "finder"),
    ],
)
def test_a_callback_that_cannot_work_gets_a_message(train, settings, message):
    with pytest.raises(LosslabError, match=message):
        train(*TINY, f"+callbacks.mine={settings}", "trainer.deterministic=true")
    assert not torch.are_deterministic_algorithms_enabled()


def test_csv_adds_to_tensorboard(train):
    run = train(*TINY, "logger=csv")
    logged = rows(run.folder / "csv/metrics.csv")
    for name in ("train/loss", "val/acc", "val/brier"):
        assert [float(row[name]) for row in logged if row[name]] == pytest.approx(
            [r[name] for r in run.history]
        )
    assert float(logged[-1]["test/acc"]) == run.metrics["test/acc"] and board(run.folder).Scalars("val/acc")


def test_mlflow_keeps_each_job_in_local_files(train):
    sweep = train("-m", *TINY, "logger=mlflow", "loss=ce,mse").folder.parent
    from mlflow import MlflowClient
    from mlflow.telemetry import get_telemetry_client

    client = MlflowClient("file:outputs/mlruns")
    runs = client.search_runs([client.get_experiment_by_name("losslab").experiment_id])
    assert {run.data.params["loss"] for run in runs} == {"ce", "mse"} and get_telemetry_client() is None
    for run in runs:
        assert run.data.metrics["test/acc"] == result(sweep / run.info.run_name)["metrics"]["test/acc"]
        assert run.info.status == "FINISHED"


def test_wandb_keeps_each_job_offline(train, monkeypatch):
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(Path.cwd()))
    sweep = train("-m", *TINY, "logger=wandb", "loss=ce,mse").folder.parent
    import wandb

    wandb.teardown()
    for job in ("loss-ce", "loss-mse"):
        (content,) = map(Path.read_bytes, (sweep / job).glob("wandb/offline-run-*/*.wandb"))
        assert b"val/loss" in content and b"test/acc" in content and job.encode() in content
    assert os.environ["WANDB_ERROR_REPORTING"] == "false"
