from pathlib import Path

import numpy as np
from PIL import Image

from commands import TINY, board, call, rows
from samples import save

NAMES = ["=1+1", "<b>x", r"$\x$", "[red]", "${x}", "\x1b[2J한"]


def test_a_picture_run_has_every_figure_as_a_file_and_in_tensorboard(mnist_run):
    names = {"curves", "confusion", "predictions", "mistakes", "reliability", "weights", "histograms"}
    paths = list((mnist_run.folder / "figures").iterdir())
    assert {path.stem for path in paths} == names and all(
        np.asarray(Image.open(path)).std() > 10 for path in paths
    )
    tags = board(mnist_run.folder).Tags()
    assert set(tags["images"]) == {f"figures/{name}" for name in names} and len(tags["histograms"]) == 2


def test_a_sweep_draws_only_its_featured_runs_and_eval_any_other(train):
    sweep = train("-m", *TINY, "optimizer.lr=1e-6,0.1", "figures=true").folder.parent
    assert [path.parents[1].name for path in sweep.glob("*/figures/regions.png")] == ["optimizer.lr-0.1"]
    assert call("eval", f"run={sweep}/optimizer.lr-1e-06") == 0
    assert len(list(sweep.glob("*/figures/regions.png"))) == 2


def test_users_names_stay_text_everywhere(capsys):
    table = [
        ["$a^$", "${b}", "<i>y", "[red]z"],
        *([i % 6 + i / 999, i % 7, NAMES[i % 6], NAMES[i % 6]] for i in range(120)),
    ]
    save("${x} <u>.csv", table)
    arguments = ("data=table", "data.path=${x} <u>.csv", "model=softmax", "trainer.max_epochs=1")
    assert call("train", *arguments, "data.label=<i>y", "data.drop=[[red]z]", "hydra.run.dir=run ${y}") == 0
    assert (
        call("predict", "run=run ${y}", "input=${x} <u>.csv", "output=out.csv")
        == call("eval", "run=run ${y}")
        == 0
    )
    assert call("train", "-m", *arguments, "data.label=<i>y,[red]z", "hydra.sweep.dir=sweep") == 0
    out, page, predictions = capsys.readouterr().out, Path("sweep/report.html").read_text(), rows("out.csv")
    assert all(name in out for name in NAMES[:5]) and "\x1b" not in out
    assert "&lt;i&gt;y" in page and "<i>" not in page and "<u>" not in page
    assert set(list(predictions[0])[3:]) == {f"p_{name}" for name in NAMES}
    assert {row["prediction"] for row in predictions} <= {"'=1+1", *NAMES[1:]}
    assert Path("run ${y}/figures/regions.png").exists()
