import json
import resource
from pathlib import Path

import pytest

from commands import TINY, board, call, contents, interrupted, result, rows, same_weights, untimed
from losslab.runs.folders import locked
from samples import HEADER, animals, save

RANDOM_EVERYTHING = (
    "data.train_size=600",
    "data.val_size=200",
    "data.batch_size=64",
    "model.hidden=[16]",
    "model.dropout=0.3",
    "augment.shift=2",
    "augment.elastic=1",
    "augment.fade=0.5",
    "trainer.max_epochs=4",
)


@pytest.mark.parametrize(
    "arguments",
    [
        RANDOM_EVERYTHING,
        (*TINY, "trainer.max_epochs=4", "optimizer=sgd", "optimizer.momentum=0.9", "model.batch_norm=true"),
        (
            *TINY,
            "trainer.max_epochs=9",
            "trainer.max_steps=10",
            "trainer.accumulate_grad_batches=2",
            "trainer.precision=64",
        ),
        (*TINY, "trainer.max_epochs=30", "optimizer.lr=1e-9", "early_stopping.patience=3"),
        (*TINY, "trainer.max_epochs=2"),  # stopped with nothing left but the scoring
    ],
)
def test_a_resumed_run_ends_as_an_uninterrupted_one(train, arguments, capsys):
    whole = train(*arguments)
    interrupted(1, *arguments, "hydra.run.dir=run")
    assert result("run")["status"] == "interrupted" and "train resume=run" in capsys.readouterr().out
    assert call("train", "resume=run") == 0
    same_weights("run", whole.folder)
    same_weights("run", whole.folder, "best")
    assert (
        untimed(result("run")["history"]) == untimed(whole.history)
        and result("run")["metrics"] == whole.metrics
    )
    assert [event.step for event in board("run").Scalars("train/loss")] == list(range(len(whole.history)))


@pytest.mark.parametrize("out_of_step", [False, True])
def test_a_resumed_sweep_ends_as_an_uninterrupted_one(train, out_of_step):
    arguments = ("-m", *TINY, "trainer.max_epochs=4", "loss=ce,hinge", "optimizer.lr=0.01,1e37", "seed=0,1,2")
    arguments += ("hydra.launcher.cohort_size=8",)
    whole = train(*arguments).folder.parent
    interrupted(1, *arguments, "hydra.sweep.dir=sweep")
    assert call("report", "run=sweep") == 0 and "pending" in {row["status"] for row in rows("sweep/runs.csv")}
    if out_of_step:
        Path("sweep/loss-ce_optimizer.lr-0.01_seed-0/checkpoints/last.ckpt").unlink()
    assert call("train", "resume=sweep") == 0
    for row, expected in zip(rows("sweep/runs.csv"), rows(whole / "runs.csv"), strict=True):
        assert row | {"seconds": 0} == expected | {"seconds": 0}
        same_weights(Path("sweep", row["run"]), whole / row["run"])


def test_a_sweep_that_another_launcher_started_resumes(train):
    interrupted(0, "-m", *TINY, "loss=ce,mse", "hydra/launcher=basic", "hydra.sweep.dir=sweep")
    assert call("train", "resume=sweep") == 0
    same_weights("sweep/loss-mse", train(*TINY, "loss=mse").folder, tolerance=1e-6)


@pytest.mark.parametrize("sweep", [(), ("-m", "seed=0,1")])
def test_a_finished_folder_is_left_as_it_is_and_never_overwritten(train, sweep, capsys):
    train(*TINY, *sweep)
    before = contents("run0")
    assert call("train", "resume=run0") == 0
    assert (
        call("train", *TINY, "hydra.run.dir=run0") == call("train", "-m", *TINY, "hydra.sweep.dir=run0") == 1
    )
    assert contents("run0") == before and "never overwritten" in capsys.readouterr().err


def test_a_folder_that_only_holds_runs_is_no_sweep(train, capsys):
    train(*TINY)
    Path("summary.csv").write_text("the user's own")
    before = contents(".")
    for arguments in (
        "train resume=.",
        "report run=.",
        "eval run=.",
        "train resume=run0/checkpoints/last.ckpt",
    ):
        assert call(*arguments.split()) == 1
        assert f"Did you mean {Path.cwd() / 'run0'}?" in capsys.readouterr().err
    assert contents(".") == before


@pytest.fixture
def stopped():
    interrupted(0, *TINY, "hydra.run.dir=run")
    return Path("run").resolve()


def test_a_folder_in_use_is_refused(stopped, capsys):
    with locked(stopped):
        assert call("train", "resume=run") == 1
    assert "Another process is working" in capsys.readouterr().err


@pytest.mark.parametrize("override", ["optimizer.lr=1", "loss=mse", "seed=1", "trainer.max_epochs=9"])
def test_a_change_to_the_experiment_is_refused_by_name(stopped, override, capsys):
    assert call("train", "resume=run", override) == 1
    assert f"{override.partition('=')[0]} cannot change" in capsys.readouterr().err
    assert call("train", "resume=run", "trainer.accelerator=auto", *TINY) == 0


@pytest.mark.parametrize(("group", "eval_code"), [("loss", 0), ("data", 1), ("optimizer", 0)])
def test_a_stored_target_is_never_imported(stopped, group, eval_code, monkeypatch, capsys):
    Path("planted.py").write_text("open('ran', 'w')\nclass Thing: ...")
    monkeypatch.syspath_prepend(Path.cwd())
    stored = result("run")
    stored["config"][group]["_target_"] = "planted.Thing"
    (stopped / "result.json").write_text(json.dumps(stored))
    assert call("train", "resume=run") == 1 and "never imported" in capsys.readouterr().err
    assert call("eval", "run=run") == eval_code and not Path("ran").exists()


def test_changed_data_is_refused_and_moved_data_is_not(capsys):
    save("a.csv", [HEADER, *animals()])
    interrupted(0, "data=table", "data.path=a.csv", "trainer.max_epochs=2", "hydra.run.dir=run")
    Path("a.csv").rename("moved.csv")
    save("a.csv", [HEADER, *animals(91)])
    assert call("train", "resume=run") == call("eval", "run=run") == 1
    assert (
        capsys.readouterr().err.count("a.csv has changed") == 2 and result("run")["status"] == "interrupted"
    )
    assert call("train", "resume=run", "data.path=moved.csv") == 0


def test_a_sweep_refuses_changed_data_and_follows_moved_data(capsys):
    save("a.csv", [HEADER, *animals()])
    arguments = ("-m", "data=table", "data.path=a.csv", "trainer.max_epochs=2", "seed=0,1", "figures=true")
    interrupted(0, *arguments, "hydra.sweep.dir=sweep")
    assert call("train", "resume=sweep/seed-0") == 0
    Path("a.csv").rename("moved.csv")
    save("a.csv", [HEADER, *animals(91)])
    assert call("train", "resume=sweep") == 1 and "a.csv has changed" in capsys.readouterr().err
    assert call("train", "resume=sweep", "data.path=moved.csv") == 0
    assert call("eval", "run=sweep/seed-0", "data.path=moved.csv") == 0
    assert call("train", "resume=sweep", "seed=0") == 1 and "the sweep varies it" in capsys.readouterr().err


def test_a_full_disk_is_a_clear_error_and_keeps_the_checkpoint(train, capsys):
    arguments = (*TINY, "model.hidden=[300,300]")
    interrupted(0, *arguments, "hydra.run.dir=run")
    before, limits = contents("run/checkpoints"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        code = call("train", "resume=run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 1 and "Cannot write" in capsys.readouterr().err and contents("run/checkpoints") == before
    assert result("run")["status"] == "failed" and call("train", "resume=run") == 0
    same_weights("run", train(*arguments).folder)


def test_a_folder_that_cannot_be_made_is_a_clear_error(capsys):
    Path("file").touch()
    assert (
        call("train", *TINY, "hydra.run.dir=file/run") == 1 and "Not a directory" in capsys.readouterr().err
    )
