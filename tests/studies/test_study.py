import html
import re
from pathlib import Path

import numpy as np
import pytest

from commands import call, rows
from losslab.cli.compose import Composer
from losslab.runs.folders import SweepPlan
from losslab.runs.result import Result
from losslab.runs.scores import Scored, write_scores
from samples import HEADER, animals, save


@pytest.fixture
def made_up():
    """Writes a finished run with the given accuracies."""
    composer = Composer.create()
    SweepPlan(Path("sweep"), [], {}, []).write()

    def write(val, test, *overrides, status="completed", checksum="same"):
        folder = Path("sweep", "_".join(overrides))
        job = composer.job(list(overrides), folder)
        correct = np.arange(1000) < round(1000 * test) + job.config["seed"]
        metrics = {"val/acc": val, "test/acc": correct.mean()} if status == "completed" else {}
        history = [
            {"epoch": i, "val/acc": accuracy, "seconds": 1.0} for i, accuracy in enumerate([0.9 * val, val])
        ]
        Result(job, status, metrics, history, {"data_checksum": checksum}, "softmax").write()
        write_scores(
            folder, {"test": Scored(np.eye(2)[1 * correct], 1 * correct, np.ones(1000, int), np.arange(1000))}
        )

    return write


def report(capsys, *arguments):
    assert call("report", "run=sweep", *arguments) == 0
    return capsys.readouterr().out, rows("sweep/summary.csv")


def test_rates_are_chosen_by_validation_and_an_edge_is_flagged(made_up, capsys):
    grids = {"ce": [(0.7, 0.99), (0.9, 0.9), (0.8, 0.95)], "mse": [(0.5, 0.5), (0.6, 0.6), (0.85, 0.8)]}
    for loss, grid in grids.items():
        for lr, accuracies in enumerate(grid, 1):
            for seed in range(3):
                made_up(*accuracies, f"loss={loss}", f"optimizer.lr={lr}", f"seed={seed}")
    out, (ce, mse) = report(capsys)
    assert list(ce)[:4] == ["loss", "n", "test_acc_mean", "test_acc_ci95"]
    assert (ce["optimizer.lr"], ce["at_grid_edge"], mse["optimizer.lr"], mse["at_grid_edge"]) == (
        "2",
        "False",
        "3",
        "True",
    )
    assert (float(ce["test_acc_mean"]), float(ce["test_acc_ci95"])) == pytest.approx(
        (0.901, 0.004302653 / 3**0.5)
    )
    assert (ce["common_acc"], ce["epochs_to_common_acc_mean"]) == ("0.85", "2.0")
    assert (
        "loss=ce is better than loss=mse: +10.00 points" in out
        and "loss=mse: the chosen optimizer.lr=3 is at the edge" in out
    )
    assert "not tuned" not in out
    page = Path("sweep/report.html").read_text()
    assert page.index("loss=ce wins") < page.index("<table") and not re.search(r'(src|href)="(?!data:)', page)
    assert len(report(capsys, "compare.tune=[]")[1]) == 6


def test_a_small_lead_is_no_detectable_difference(made_up, capsys):
    for seed in range(3):
        made_up(0.9, 0.902, "loss=ce", f"seed={seed}")
        made_up(0.9, 0.9, "loss=mse", f"seed={seed}")
    out, _ = report(capsys)
    assert "no detectable difference, +0.20 points" in out and "rate was not tuned" in out


def test_a_sweep_says_how_it_read_the_table(train, capsys):
    save("a.csv", [HEADER, *animals()])
    run = train("-m", "data=table", "data.path=a.csv", "trainer.max_epochs=1", "loss=ce,mse")
    note = f"Label: column '{HEADER[-1]}' (the last"
    assert capsys.readouterr().out.count(note) == 2  # before training, and beside the verdict
    assert note in html.unescape((run.folder.parent / "report.html").read_text("utf-8"))


def test_one_seed_claims_nothing(made_up, capsys):
    made_up(0.9, 0.9, "loss=ce")
    made_up(0.5, 0.5, "loss=mse")
    out, table = report(capsys)
    assert "nothing is claimed" in out and "better" not in out and table[0]["test_acc_ci95"] == ""


def test_lost_runs_are_counted_and_do_not_flatter_a_rate(made_up, capsys):
    for seed, status in enumerate(["completed", "diverged", "failed"]):
        made_up(0.99, 0.99, "loss=ce", "optimizer.lr=9", f"seed={seed}", status=status)
        made_up(0.9, 0.9, "loss=ce", "optimizer.lr=1", f"seed={seed}")
        made_up(0.9, 0.9, "loss=mse", "optimizer.lr=1", f"seed={seed}", status="diverged")
    out, (ce, mse) = report(capsys)
    assert (ce["optimizer.lr"], ce["n"], ce["diverged"], ce["failed"]) == ("1", "3", "1", "1")
    assert (mse["n"], mse["diverged"], mse["test_acc_mean"]) == (
        "0",
        "3",
        "",
    ) and "4 diverged and 1 failed" in out


def test_different_test_sets_are_never_compared(made_up, capsys):
    for seed in range(3):
        made_up(0.9, 0.9, "data=xor", f"seed={seed}", checksum="a")
        made_up(0.5, 0.5, "data=rings", f"seed={seed}", checksum="b")
    assert "better" not in report(capsys)[0]
