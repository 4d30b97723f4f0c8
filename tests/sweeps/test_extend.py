import os
from pathlib import Path

import pytest

from commands import TINY, call, contents, interrupted, rows, same_weights
from samples import HEADER, animals, save

QUIET = ("figures=false", "trainer.accelerator=cpu", "hydra.launcher.workers=1")


def start(*arguments):
    assert call("train", "-m", *QUIET, *arguments, "hydra.sweep.dir=s") == 0
    return finished()


def finished():
    return {
        row["run"]: contents(Path("s", row["run"]))
        for row in rows("s/runs.csv")
        if row["status"] == "completed"
    }


def grid(*keys):
    return sorted(tuple(row[key] for key in keys) for row in rows("s/runs.csv"))


def test_only_the_missing_jobs_run(train):
    before = start(*TINY, "loss=ce,mse")
    assert (
        call("train", "extend=s", "seed=1,2") == 0
        and call("train", "extend=s", "loss=ce,gce", "loss.q=0.5") == 0
    )
    assert grid("loss", "seed") == [(loss, seed) for loss in ("ce", "gce", "mse") for seed in "012"]
    assert before.items() <= finished().items() and {row["n"] for row in rows("s/summary.csv")} == {"3"}
    alone = train(*TINY, "loss=gce", "loss.q=0.5", "seed=2")
    same_weights("s/loss-gce_loss.q-0.5_seed-2", alone.folder, tolerance=1e-5)
    before = finished()
    assert call("train", "extend=s", "seed=range(3)") == 0 and finished() == before


def test_a_value_that_was_a_default_can_get_company():
    start(*TINY, "seed=0,1")
    assert call("train", "extend=s", "optimizer.lr=0.1", "model=softmax", "data.split_seed=1") == 0
    assert len(set(grid("model", "optimizer.lr", "data.split_seed", "seed"))) == 16 == len(rows("s/runs.csv"))


def test_it_survives_a_stop():
    before = start(*TINY, "loss=ce,mse")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("commands.call", lambda name, _figures, _device, *rest: call(name, *rest))
        interrupted(0, "extend=s", "seed=0,1")
    assert call("train", "resume=s") == 0 and len(finished()) == 4 and before.items() <= finished().items()


def test_a_staged_search_with_folds_grows_from_any_folder():
    save("a.csv", [HEADER, *animals()])
    before = start(
        "experiment=compare_losses", "data=table", "data.path=a.csv", "loss=ce", "trainer.max_epochs=3"
    )
    sweep, home = Path("s").resolve(), Path.cwd()
    os.chdir("s")
    assert call("train", f"extend={sweep}", "loss=hinge", "data.split_seed=1") == 0
    os.chdir(home)
    assert {(row["loss"], row["splits"], row["n"]) for row in rows("s/summary.csv")} == {
        ("ce", "10", "10"),
        ("hinge", "10", "10"),
    }
    assert before.items() <= finished().items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("seed=1", "has changed"), ("sed=1", "Unknown key"), ("experiment=fast99", "only seeds and values")],
)
def test_a_refusal_leaves_the_sweep_as_it_was(arguments, message, capsys):
    save("a.csv", [HEADER, *animals()])
    start("data=table", "data.path=a.csv", "loss=ce,mse", "trainer.max_epochs=1")
    save("a.csv", [HEADER, *animals()[1:]])
    before = {path: content for path, content in contents("s").items() if path.name != ".lock"}
    assert call("train", "extend=s", arguments) == 1 and message in capsys.readouterr().err
    assert before.items() <= contents("s").items()


def test_an_edited_option_is_refused(capsys):
    Path("conf/loss").mkdir(parents=True)
    option = "{_target_: losslab.models.losses.Focal, label_smoothing: 0.0, gamma: %s}"
    Path("conf/loss/mine.yaml").write_text(option % 1)
    start("--config-dir", "conf", *TINY, "loss=ce,mine")
    Path("conf/loss/mine.yaml").write_text(option % 3)
    assert call("train", "extend=s", "seed=1", "--config-dir", "conf") == 1
    assert "loss.gamma was 1" in capsys.readouterr().err


def test_a_table_is_added_in_braces_and_a_missing_one_not_at_all(capsys):
    for name in "abc":
        save(f"{name}.csv", [HEADER, *animals()[ord(name) % 4 :]])
    start("data=table", "data={path:a.csv},{path:b.csv}", "trainer.max_epochs=1")
    listed = Path("s/sweep.json").read_text()
    for slip, message in [("data={path:typo.csv}", "typo.csv"), ("data.path=c.csv", "in braces")]:
        assert call("train", "extend=s", slip) == 1 and message in capsys.readouterr().err
    assert Path("s/sweep.json").read_text() == listed
    assert call("train", "extend=s", "data={path:c.csv}") == 0 and len(finished()) == 3
