import shutil
from pathlib import Path
from unittest import mock

import pytest

import losslab
from commands import call, result, rows, same_weights
from losslab.interrupts import Interrupted
from losslab.jobs.member import Member
from losslab.sweeps import search
from samples import HEADER, animals, save

# 5,000 validation samples, so that one seed decides.
RINGS = ("data=rings", "data.samples=5600", "data.val_size=5000", "data.test_size=300", "model.hidden=[12]")
STAGED = ("-m", *RINGS, "trainer.max_epochs=7", "compare.search=staged", "hydra.launcher.workers=1")
GRID = ("loss=ce,hinge", "optimizer.lr=1e-5,0.01,0.1,30", "seed=0,1")


def statuses(sweep, **where):
    found = [row for row in rows(Path(sweep, "runs.csv")) if where.items() <= row.items()]
    return {(float(row["optimizer.lr"]), int(row.get("seed", 0))): row["status"] for row in found}


def timeless(sweep, name="summary.csv"):
    kept = [{k: v for k, v in row.items() if "seconds" not in k} for row in rows(Path(sweep, name))]
    return sorted(kept, key=str)


def test_it_chooses_as_the_grid_does_from_fewer_runs(train, capsys):
    best = train(*STAGED, *GRID).folder
    staged, said = best.parent, capsys.readouterr().out
    grid = train(*STAGED, *GRID, "compare.search=grid").folder.parent
    for ours, theirs in zip(rows(staged / "summary.csv"), rows(grid / "summary.csv"), strict=True):
        assert all(ours[key] == theirs[key] for key in ("loss", "optimizer.lr", "n", "test_acc_mean"))
        found, rate = statuses(staged, loss=ours["loss"]), float(ours["optimizer.lr"])
        assert found[1e-5, 0] == "pruned" and found[rate, 0] == "completed"
        assert [job for job, status in found.items() if job[1] and status != "pruned"] == [(rate, 1)]
    assert len(result(staged / "loss-ce_optimizer.lr-1e-05_seed-0")["history"]) == 3
    assert not result(staged / "loss-ce_optimizer.lr-1e-05_seed-1")["history"]
    assert "The staged search pruned" in said and losslab.load(staged).folder == best
    assert set(statuses(grid).values()) == {"completed"}


def test_neither_the_order_nor_the_test_labels_matter(train):
    first = train(*STAGED, *GRID).folder.parent
    backwards = ("seed=1,0", "optimizer.lr=30,0.1,0.01,1e-5", "loss=hinge,ce")
    assert timeless(train(*STAGED, *backwards).folder.parent) == timeless(first)

    load = search.build.Source.load

    def with_wrong_test_labels(source):
        data = load(source)
        data.test.y.copy_(1 - data.test.y)
        return data

    with mock.patch.object(search.build.Source, "load", with_wrong_test_labels):
        flipped = train(*STAGED, *GRID).folder.parent
    assert all(statuses(flipped, loss=loss) == statuses(first, loss=loss) for loss in ("ce", "hinge"))


def test_a_choice_at_the_edge_extends_the_grid(train, capsys):
    sweep = train(*STAGED, "optimizer.lr=1e-4,1e-3", "seed=0,1", "figures=true").folder.parent
    ((summary,), found) = rows(sweep / "summary.csv"), statuses(sweep)
    rate = float(summary["optimizer.lr"])
    assert rate >= 0.01 and found[rate, 1] == "completed" and (10 * rate, 0) in found
    assert summary["at_grid_edge"] == "False" and "edge" not in capsys.readouterr().out
    added = sweep / f"optimizer.lr-{rate}_seed-0"
    assert (added / "figures/regions.png").exists()
    same_weights(added, train(*RINGS, "trainer.max_epochs=7", f"optimizer.lr={rate}").folder, tolerance=1e-3)


def test_a_grid_whose_rates_all_diverge_is_extended_downwards(train):
    sweep = train(*STAGED, "optimizer=sgd", "loss=hinge", "optimizer.lr=1e18,1e37").folder.parent
    assert statuses(sweep)[1e18, 0] == "diverged" and statuses(sweep)[0.1, 0] == "completed"


def test_few_validation_samples_take_more_seeds(train):
    sweep = train(
        *STAGED, "data.val_size=2600", "data.train_size=300", *GRID[1:2], "seed=0,1,2"
    ).folder.parent
    trained = [row["run"] for row in rows(sweep / "runs.csv") if result(sweep / row["run"])["history"]]
    assert [sum(name.endswith(f"seed-{seed}") for name in trained) for seed in range(3)] == [4, 4, 1]


def test_without_validation_every_job_runs(train):
    arguments = ("data.val_size=0", "data.train_size=99", "optimizer.lr=1e-5,0.1", "seed=0,1")
    assert list(statuses(train(*STAGED, *arguments).folder.parent).values()) == ["completed"] * 4


def test_it_resumes_exactly_from_any_stage(train):
    arguments = (*STAGED, "loss=ce,hinge", "optimizer.lr=1e-5,1e-3,0.01", "seed=0,1", "figures=false")
    end_epoch, ended = Member.end_epoch, []

    def stopping(at):
        def end(self, *arguments):
            if not self.progress.history or ended[-1] != len(self.progress.history):
                ended.append(len(self.progress.history))
            if len(ended) == at:
                raise Interrupted(143)
            end_epoch(self, *arguments)

        ended.clear()
        return mock.patch.object(Member, "end_epoch", end)

    with stopping(0):
        whole = train(*arguments).folder.parent
    for at in range(2, len(ended), 5):
        shutil.rmtree("s", ignore_errors=True)
        with stopping(at):
            assert call("train", *arguments, "trainer.accelerator=cpu", "hydra.run.dir=s") == 143
        assert call("train", "resume=s") == 0
        assert timeless("s", "runs.csv") == timeless(whole, "runs.csv")
        for row in rows("s/runs.csv"):
            if row["status"] == "completed":
                same_weights(Path("s", row["run"]), whole / row["run"])


@pytest.mark.parametrize(
    ("typed", "whole"),
    [
        ("seed=0,1", False),
        ("seed=0,1 optimizer.lr=1e-5,0.1", True),
        ("seed=0 hydra/launcher=basic", True),
        ("seed=0,1 optimizer.lr=1e-5,0.1 compare.search=staged", False),
    ],
)
def test_compare_losses_is_staged_unless_the_rates_are_typed(train, typed, whole):
    arguments = ("experiment=compare_losses", "model=mlp", *RINGS, "loss=ce", "trainer.max_epochs=3")
    arguments += ("data.folds=null",)
    sweep = train("-m", *arguments, *typed.split()).folder.parent
    assert (set(statuses(sweep).values()) == {"completed"}) == whole


def test_the_next_best_is_repeated_if_a_seed_diverges(train):
    chosen = float(rows(train(*STAGED, *GRID[1:]).folder.parent / "summary.csv")[0]["optimizer.lr"])
    end_epoch = Member.end_epoch

    def end(self, training, *arguments):
        fated = self.lr == chosen and self.setup.seed == 1
        end_epoch(self, training | {"train/loss": float("nan")} if fated else training, *arguments)

    with mock.patch.object(Member, "end_epoch", end), mock.patch.object(search, "HOPELESS", 1e9):
        (summary,) = rows(train(*STAGED, *GRID[1:]).folder.parent / "summary.csv")
    assert float(summary["optimizer.lr"]) != chosen and (summary["n"], summary["diverged"]) == ("2", "1")


@pytest.mark.parametrize("spoil", [shutil.rmtree, lambda job: (job / "result.json").write_text("{")])
def test_resuming_mends_a_job_that_the_search_added(train, spoil):
    sweep = train(*STAGED, "optimizer.lr=1e-4,1e-3", "seed=0,1").folder.parent
    before = timeless(sweep, "runs.csv")
    spoil(sweep / f"optimizer.lr-{rows(sweep / 'summary.csv')[0]['optimizer.lr']}_seed-1")
    assert call("train", f"resume={sweep}") == 0 and timeless(sweep, "runs.csv") == before


def test_resuming_retries_a_job_that_failed_after_its_probation(train):
    arguments = (*STAGED, *GRID[1:], "figures=false", "trainer.accelerator=cpu")
    with mock.patch("losslab.sweeps.engines.score_run", side_effect=OSError(28, "No space left")):
        assert call("train", *arguments, "hydra.run.dir=s") == 1
    assert call("train", "resume=s") == 0 and timeless("s") == timeless(train(*arguments).folder.parent)


def test_added_jobs_of_settings_with_like_names_get_their_own_folders(train):
    for folder in "pq":
        Path(folder, "a" * 50).mkdir(parents=True)
        save(f"{folder}/{'a' * 50}/t.csv", [HEADER, *animals()])
    tables = ("data=table", f"data.path=p/{'a' * 50}/t.csv,q/{'a' * 50}/t.csv", "model=softmax")
    sweep = train("-m", *tables, *STAGED[-3:], "optimizer.lr=1e-5,1e-4").folder.parent
    first, second = (row["optimizer.lr"] for row in rows(sweep / "summary.csv"))
    assert first == second and float(first) > 1e-4


def test_each_fold_goes_on_with_its_best_two_rates(train):
    arguments = ("-m", "data=xor", "data.samples=300", "model.hidden=[8]", *STAGED[-3:], "data.folds=3")
    with mock.patch.object(search, "EXTENSIONS", 0):
        sweep = train(*arguments, "optimizer.lr=0.02,0.03,0.04,0.05").folder.parent
    for fold in range(3):
        runs = [result(job) for job in sweep.glob(f"data.fold-{fold}_*")]
        runs.sort(key=lambda run: max(record["val/acc"] for record in run["history"][:2]))
        assert sorted(len(run["history"]) for run in runs) == [2, 2, 7, 7]
        early = [max(record["val/acc"] for record in run["history"][:2]) for run in runs]
        assert all(
            score >= early[2] for score, run in zip(early, runs, strict=True) if run["status"] != "pruned"
        )
