import math
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import datasets
from sklearn.metrics import balanced_accuracy_score, f1_score

import losslab
from commands import TINY, call, result, rows
from losslab.data.noise import with_label_noise
from losslab.data.splits import Splitter
from losslab.data.toys import listed
from losslab.errors import LosslabError
from losslab.runs.scores import read_scores
from losslab.studies.statistics import difference_over_splits

WINE = ("data=table", "data.path=wine.csv", "model=softmax", "trainer.max_epochs=2")


@pytest.fixture
def wine():
    frame = datasets.load_wine(as_frame=True).frame
    frame.to_csv("wine.csv", index=False)
    return frame


@pytest.mark.parametrize("grouped", [False, True])
def test_each_row_is_tested_once_and_folds_are_stratified(grouped):
    y = torch.tensor([0] * 150 + [1] * 45 + [2] * 6 + [3])
    groups = np.arange(len(y)) // 3 if grouped else None
    parts = [Splitter(0.15, 0.2, folds=5, fold=fold)(y, groups) for fold in range(5)]
    assert torch.cat([test for *_, test in parts]).sort().values.equal(torch.arange(len(y)))
    counts = torch.stack([y[test].bincount(minlength=4) for *_, test in parts])
    assert (counts.amax(0) - counts.amin(0)).max() <= (3 if grouped else 1)
    for splits in parts:
        assert torch.cat(splits).sort().values.equal(torch.arange(len(y))) and abs(len(splits[1]) - 30) <= 1
        assert not grouped or sum(len(set(groups[part])) for part in splits) == len(set(groups))
    assert not Splitter(0.15, 0.2, None, 1, 5, 0)(y, groups)[2].equal(parts[0][2])


def test_the_corrected_t_test_follows_its_formula():
    gaps = [0.03, 0.05, -0.01, 0.04, 0.02, 0.06, 0.01, 0.03, 0.02, 0.05]
    error = math.sqrt((1 / 10 + 1 / 4) * np.var(gaps, ddof=1))
    found = difference_over_splits(gaps, 1 / 4)
    assert found.p == pytest.approx(2 * stats.t.sf(np.mean(gaps) / error, 9))
    assert found.margin == pytest.approx(stats.t.ppf(0.975, 9) * error)
    assert difference_over_splits([0.02] * 5, 1 / 4, resolution=3 / 100).p > 0.05


@pytest.mark.parametrize(("folds", "repeats"), [(3, 1), (5, 1), (10, 1), (5, 2), (5, 8)])
def test_equal_settings_are_seldom_called_different(folds, repeats):
    """Two nearest-mean classifiers, each on its own one of two equally useful sets of features."""
    random, y, wrong = np.random.default_rng(0), torch.arange(150) % 2, 0
    splits = [
        Splitter(0, 0.2, None, seed, folds, fold)(y) for seed in range(repeats) for fold in range(folds)
    ]
    for _ in range(600):
        x, gaps = random.normal(size=(2, 150, 10)) + 0.25 * y.numpy()[:, None], []
        for train, _, test in splits:
            means = np.stack([x[:, train[y[train] == c]].mean(1) for c in (0, 1)], 1)
            guesses = np.linalg.norm(x[:, test, None] - means[:, None], axis=-1).argmin(-1)
            gaps.append(np.subtract(*(guesses == y[test].numpy()).mean(1)))
        wrong += difference_over_splits(gaps, 1 / (folds - 1), 3 / 150).p < 0.05
    assert wrong / 600 <= 0.05


def test_folds_give_one_verdict_and_each_chooses_its_own_rate(train, wine, capsys):
    sweep = train("-m", *WINE, "data.folds=4", "loss=ce,mse", "optimizer.lr=0.003,0.03,0.3").folder.parent
    said, runs = capsys.readouterr().out, rows(sweep / "runs.csv")
    assert said.count("Judged by") == 1 and "over 4 folds" in said and len(runs) == 24
    scores = {}
    for summary in rows(sweep / "summary.csv"):
        own = [result(sweep / run["run"]) for run in runs if run["loss"] == summary["loss"]]
        folds = [[r["metrics"] for r in own if r["config"]["data"]["fold"] == fold] for fold in range(4)]
        chosen = [max(fold, key=lambda m: (round(m["val/acc"], 9), -m["val/brier"])) for fold in folds]
        scores[summary["loss"]] = np.array([metrics["test/acc"] for metrics in chosen])
        assert float(summary["test_acc_mean"]) == pytest.approx(scores[summary["loss"]].mean())
        assert (summary["n"], summary["splits"], summary["trials"]) == ("4", "4", "3")
        assert float(summary["test_acc_ci95"]) > 0.02
    assert f"+{100 * abs((scores['ce'] - scores['mse']).mean()):.2f} points" in said


def test_a_folds_preprocessing_never_sees_its_test_rows(train, wine):
    run = train(*WINE, "data.folds=3", "data.fold=1")
    held = np.concatenate([read_scores(run.folder, split).rows for split in ("val", "test")])
    assert run.model.spec.encoder.columns[0].mean == pytest.approx(wine.alcohol.drop(held).mean())


def test_predict_and_eval_average_the_folds(train, wine, capsys):
    run = train(*WINE, "data.folds=3")  # folds make a sweep, with or without -m
    sweep = run.folder.parent
    each = [losslab.load(folder).predict(wine).probabilities for folder in sorted(sweep.glob("data.fold-*"))]
    together = losslab.load(sweep).predict(wine)
    assert len(each) == 3 and not np.allclose(each[0], each[1], atol=1e-3)
    np.testing.assert_allclose(together.probabilities, np.mean(each, 0), atol=1e-12)
    right = np.mean(np.array(together.prediction, int) == wine.target)
    assert call("eval", f"run={sweep}", "input=wine.csv") == 0
    said = capsys.readouterr().out
    assert f"input/acc {right:.2%}" in said and "averaged with those of 2 other splits" in said


@pytest.mark.parametrize(
    ("arguments", "jobs"),
    [
        ("", 5),
        ("seed=3,4", 10),
        ("data.folds=null", 3),
        ("data.test_path=wine.csv", 3),
        ("data=xor data.samples=5000", 3),
        ("data=xor data.samples=4990", 5),
    ],
)
def test_auto_gives_five_folds_where_the_test_split_is_small(train, wine, arguments, jobs):
    data = WINE[2 * ("xor" in arguments) :]
    run = train("experiment=compare_losses", *data, "loss=ce", "optimizer.lr=0.1", *arguments.split())
    assert len(rows(run.folder.parent / "runs.csv")) == jobs


def test_auto_leaves_a_single_run_alone_and_a_fixed_test_set_has_no_folds(train, wine):
    assert train(*WINE, "data.folds=auto").metrics == train(*WINE).metrics
    with pytest.raises(LosslabError, match="does not apply to mnist"):
        train("data.folds=5")
    with pytest.raises(LosslabError, match=r"data\.fold must be below"):
        train(*WINE, "data.folds=3", "data.fold=3")


def test_split_seeds_are_repeats(train, capsys):
    sweep = train(
        "-m", *TINY, "model.hidden=[],[32]", "optimizer.lr=0.1", "data.split_seed=range(6)", "seed=0,1"
    )
    assert "model.hidden=[32] wins" in capsys.readouterr().out and len(sweep.models) == 6
    assert [(row["n"], row["splits"]) for row in rows(sweep.folder.parent / "summary.csv")] == [
        ("12", "6")
    ] * 2


def test_a_users_own_test_file(train, wine, capsys):
    wine[::2].to_csv("wine.csv", index=False)
    wine[1::2].iloc[:, ::-1].to_csv("held out.csv", index=False)
    run = train(*WINE, "data.test_path=held out.csv")
    right = np.mean(np.array(run.predict("held out.csv").prediction, int) == wine.target[1::2])
    assert (run.metrics["test/count"], run.metrics["test/acc"]) == (89, right) and right > 0.8
    assert "89 samples of held out.csv" in (said := capsys.readouterr().out) and "76 training" in said
    Path("held out.csv").rename("moved.csv")
    assert call("eval", f"run={run.folder}", "data.test_path=moved.csv") == 0
    wine[1:40:2].to_csv("held out.csv", index=False)
    assert call("eval", f"run={run.folder}") == 1 and "held out.csv has changed" in capsys.readouterr().err
    train(*WINE, "data.test_path=wine.csv")
    assert "89 of those repeat samples" in capsys.readouterr().out


def test_labels_flip_only_as_listed():
    data = listed(Splitter(), ["x"], [[float(i)] for i in range(400)], [i % 4 + 5 for i in range(400)])
    noisy = with_label_noise(data, 0.4, [[5, 6], [6, "5"], [8, 5], [8, 6]], seed=0)
    counts = np.bincount(4 * data.train.y + noisy.train.y, minlength=16).reshape(4, 4)
    assert counts.tolist() == [[60, 40, 0, 0], [40, 60, 0, 0], [0, 0, 100, 0], [20, 20, 0, 60]]
    np.testing.assert_allclose(noisy.transition, counts / 100)
    assert with_label_noise(data, 0.4, [[8, 6], [8, 5], [6, 5], [5, 6]], 0).train.y.equal(noisy.train.y)
    with pytest.raises(LosslabError, match="no class '0'"):
        with_label_noise(data, 0.4, [[0, 5]], 0)


def test_a_class_that_only_one_fold_tests_counts_in_full(train, wine):
    wine[:131].to_csv("wine.csv", index=False)  # 59, 71 and 1 rows
    sweep = train("-m", *WINE, "data.folds=5", "loss=ce,mse").folder.parent
    for row in rows(sweep / "summary.csv"):
        folds = [read_scores(job, "test") for job in sweep.glob(f"*loss-{row['loss']}")]
        truth, guesses = (
            np.concatenate([getattr(f, name) for f in folds]) for name in ("labels", "predictions")
        )
        assert float(row["test_balanced_acc_mean"]) == pytest.approx(balanced_accuracy_score(truth, guesses))
        assert float(row["test_f1_mean"]) == pytest.approx(f1_score(truth, guesses, average="macro"))
        assert float(row["test_balanced_acc_mean"]) <= 2 / 3 and float(row["test_recall_2_mean"]) == 0
