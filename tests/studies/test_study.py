import html
import re
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets

import losslab
from commands import TINY, call, contents, result, rows, same_weights
from losslab.config.compose import Composer
from losslab.errors import LosslabError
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
        Result(job, status, metrics, history, {"data_checksum": checksum}, "softmax", "acc").write()
        scored = Scored(np.eye(2)[1 * correct], 1 * correct, np.ones(1000, int), np.arange(1000))
        write_scores(folder, {"val": scored, "test": scored})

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


def test_a_small_lead_is_practically_equal_or_undecided_as_the_margin_has_it(made_up, capsys):
    for seed in range(3):
        made_up(0.9, 0.902, "loss=ce", f"seed={seed}")
        made_up(0.9, 0.9, "loss=mse", f"seed={seed}")
    out, _ = report(capsys)
    assert "are practically equal, within 1 point: +0.20 points" in out and "rate was not tuned" in out
    out, _ = report(capsys, "compare.margin=0.001")
    assert "not enough evidence, +0.20 points" in out and "times the test samples" in out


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


def test_of_many_settings_only_the_leader_is_set_against_the_others(made_up, capsys):
    for width in range(1, 21):
        for seed in range(2):
            made_up(0.9, 0.5 + width / 100, f"model.hidden=[{width}]", f"seed={seed}")
    report(capsys)
    page = Path("sweep/report.html").read_text()
    assert "The 19 pairs" in page and "model.hidden=[20] has the highest" in page


def test_the_sweep_stands_for_the_setting_with_the_best_mean_and_not_its_luckiest_run(made_up, capsys):
    for lr, accuracies in [(1, [0.99, 0.5]), (2, [0.8, 0.9])]:
        for seed, accuracy in enumerate(accuracies):
            made_up(accuracy, 0.9, f"optimizer.lr={lr}", f"seed={seed}")
    out, (row,) = report(capsys)
    assert row["optimizer.lr"] == "2" and "predict and eval use: optimizer.lr=2_seed=1" in out


def test_no_choice_depends_on_the_order_of_the_lists(train):
    datasets.load_wine(as_frame=True).frame.to_csv("a.csv", index=False)
    lists = {"loss": ["mse", "ce"], "optimizer.lr": ["2e-4", "4e-3", "2e-2", "0.1"], "seed": ["0", "1"]}
    shared = ("-m", "data=table", "data.path=a.csv", "model=softmax", "hydra.launcher.workers=1")
    a, b = (train(*shared, *(f"{key}={','.join(v[::step])}" for key, v in lists.items())) for step in (1, -1))
    first, second = (
        [row | {"seconds_mean": 0, "seconds_ci95": 0} for row in rows(run.folder.parent / "summary.csv")]
        for run in (a, b)
    )
    assert first == second and a.folder.name == b.folder.name
    assert all(
        float(row["test_acc_mean"]) > 0.94 and float(row["test_acc_ci95"]) > 0.09 for row in first
    )  # of 36 rows


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("data.val_size=0 loss=ce,mse", "no validation split"),
        ("data.split_seed=0,1 compare.within=[data.split_seed]", "different data"),
        ("data=xor,rings", "different data"),
        ("metric=acc,nll", "different metrics"),
    ],
)
def test_a_sweep_may_have_no_best_run(train, capsys, arguments, reason):
    run = train("-m", "data=xor", "model.hidden=[8]", "trainer.max_epochs=1", *arguments.split())
    assert reason in capsys.readouterr().out
    for use in (lambda: run.predict([1, 1]), lambda: losslab.load(run.folder.parent)):
        with pytest.raises(LosslabError, match=f"no best run.*{reason}"):
            use()


def test_settings_given_as_dictionaries_are_not_repeats(train):
    sweep = train("-m", "data=xor", "trainer.max_epochs=1", "model={hidden:[1]},{hidden:[64]}").folder.parent
    assert {row["model.hidden"]: row["n"] for row in rows(sweep / "summary.csv")} == {"[1]": "1", "[64]": "1"}


def test_a_verdict_by_an_error_prefers_the_lower(train, capsys):
    train("-m", "data=xor", "trainer.max_epochs=2", "model.hidden=[],[32]", "seed=0,1,2", "metric=nll")
    assert "model.hidden=[32] is better than model.hidden=[]: -0." in capsys.readouterr().out


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole") / "sweep"
    losslab.train(
        "-m", *TINY, "seed=0,1,2", "figures=false", "hydra.launcher.workers=1", f"hydra.sweep.dir={folder}"
    )
    return folder


@pytest.fixture
def sweep(whole):
    return Path(shutil.copytree(whole, "sweep"))


def test_a_copied_job_folder_is_no_other_seed(sweep, capsys):
    shutil.copytree(sweep / "seed-0", sweep / "seed-0 copy")
    out, (row,) = report(capsys)
    assert row["n"] == "3" and "seed-0 copy is left out: it is the same job as seed-0" in out


def cut(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize(
    ("spoil", "counted"),
    [
        (lambda job: cut(job / "result.json"), "2"),
        (lambda job: cut(job / "scores.npz"), "2"),
        (lambda job: (job / "scores.npz").unlink(), "2"),
        (lambda job: cut(job / "checkpoints/best.ckpt"), "3"),
        (lambda job: [cut(path) for path in job.rglob("*.*") if path.is_file()], "2"),
        (
            lambda job: shutil.copytree(
                next(j for j in job.parent.glob("seed-*") if j != job), job, dirs_exist_ok=True
            ),
            "2",
        ),
    ],
)
def test_one_damaged_job_blocks_nothing_and_resuming_mends_it(sweep, whole, spoil, counted, capsys):
    job = losslab.load(sweep).folder
    spoil(job)
    others = {other: contents(other) for other in sweep.resolve().glob("seed-*") if other != job}
    out, (row,) = report(capsys)
    assert row["n"] == counted and (counted == "3" or f"{job.name} is left out" in out)
    assert losslab.load(sweep).folder in others
    assert call("train", "resume=sweep") == 0 and rows("sweep/summary.csv")[0]["n"] == "3"
    same_weights(job, whole / job.name, "best")
    assert result(job)["metrics"] == result(whole / job.name)["metrics"]
    assert others == {other: contents(other) for other in others}


def test_many_data_sets_get_one_table_and_one_verdict(made_up, capsys):
    random = np.random.default_rng(0)
    scores = (
        random.uniform(0.6, 0.8, (9, 1)) + np.array([0.06, 0.03, 0.03]) + random.normal(0, 0.01, (9, 3))
    ).round(3)
    for number, row in enumerate(scores):
        for loss, score in zip(("ce", "hinge", "mse"), row, strict=True):
            made_up(
                0.9, score, "data=xor", f"data.samples={100 + number}", f"loss={loss}", checksum=str(number)
            )
    out, _ = report(capsys)
    ranks = stats.rankdata(-scores, axis=1).mean(0)
    assert re.search(r"Average rank +by the metric +" + " +".join(f"{rank:.2f}" for rank in ranks), out)
    assert "loss=ce wins" in out and "nothing is claimed" not in out
    page = Path("sweep/report.html").read_text()
    assert page.index("<table") < page.index("loss=ce wins") < page.index("<details") < page.index("One seed")
    assert f"p {stats.wilcoxon(scores[:, 0] - scores[:, 2]).pvalue:.2g}, corrected 0.012" in page


def test_a_sweep_spans_pictures_and_tables_with_their_own_options(train, capsys):
    save("a_b&c.csv", [HEADER, *animals()])
    datasets.load_wine(as_frame=True).frame.iloc[:, ::-1].rename(columns={"target": "y"}).to_csv(
        "w.csv", index=False
    )
    tables = "data={path:'a_b&c.csv'},{path:w.csv,label:y,drop:[ash]}"
    shared = ("-m", "model=softmax", "trainer.max_epochs=1", "loss=ce,mse", "data.train_size=0.5")
    sweep = train(*shared, "data=mnist,table", tables).folder.parent
    out = capsys.readouterr().out
    assert len(rows(sweep / "runs.csv")) == 6 and "A winner takes at least 6 data sets" in out
    assert (
        re.findall(r"^(\S+) +acc %", out, re.M) == ["a_b&c.csv", "mnist", "w.csv"]
        and "w.csv: Label: column 'y'" in out
    )
    assert r"| a\_b\&c.csv | acc % |" in (sweep / "paper/table.md").read_text()
    assert r"a\_b\&c.csv & acc \% & " in (sweep / "paper/table.tex").read_text()
    assert (
        len(rows(train(*shared, "data=mnist,table", "data.path=a_b&c.csv").folder.parent / "runs.csv")) == 4
    )


def test_a_losses_own_key_is_swept_or_tuned_beside_losses_without_it(train):
    grid = ("-m", *TINY, "loss=ce,gce", "loss.q=0.3,0.7", "optimizer.lr=0.01,0.1")
    swept, tuned = (
        sorted(
            (row["loss"], bool(row["loss.q"]), row["trials"])
            for row in rows(run.folder.parent / "summary.csv")
        )
        for run in (train(*grid), train(*grid, "compare.tune=[optimizer.lr,loss.q]"))
    )
    assert swept == [("ce", False, "2"), ("gce", True, "2"), ("gce", True, "2")]
    assert tuned == [("ce", False, "2"), ("gce", True, "4")]
    with pytest.raises(LosslabError, match=r"needs loss=gce"):
        train("-m", *TINY, "loss=ce,mse", "loss.q=0.3")


def test_noise_levels_get_a_figure_and_figures_become_pdf_files(train):
    grid = ("loss=ce,mae", "data.label_noise=0,0.3", "compare.within=[data.label_noise]", "figures=true")
    with mock.patch("losslab.sweeps.report._draw"):
        paper = train("-m", *TINY, *grid).folder.parent / "paper"
    assert {path.stem for path in paper.glob("*.pdf")} == {
        "noise",
        "curves-1",
        "curves-2",
        "tuning-1",
        "tuning-2",
    }
    assert (paper / "noise.pdf").read_bytes().startswith(b"%PDF")
    assert "| data.label\\_noise=0.3 | acc % |" in (paper / "table.md").read_text()
