import numpy as np
import pandas as pd
import pytest
import torch.nn.functional as F
from sklearn.metrics import balanced_accuracy_score, f1_score

import losslab
from commands import result, rows, same_weights
from losslab.config import build

FRAUD = ("data=table", "data.path=a.csv", "trainer.max_epochs=4", "model.hidden=[64,64]")


@pytest.fixture(autouse=True)
def frame():
    random, rare = np.random.RandomState(0), np.arange(2000) % 25 == 0
    x = random.normal(1.1 * rare[:, None], 1, (2000, 2))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.where(rare, "fraud", "ok")})
    frame.to_csv("a.csv", index=False)
    return frame


@pytest.mark.parametrize("metric", ["auto", "f1"])
def test_a_rare_class_is_predicted_at_a_threshold_that_the_checkpoint_keeps(train, frame, metric, capsys):
    run = train(*FRAUD, f"metric={metric}")
    out, test = capsys.readouterr().out, frame.iloc[np.load(run.folder / "scores.npz")["test_rows"]]
    assert "majority baseline 96.00%" in out and "recall: " in out
    assert ("Metric: f1 of class 'fraud'" if metric == "f1" else "Metric: balanced_acc") in out
    found = losslab.load(run.checkpoint).predict(test)
    assert run.metrics["test/balanced_acc"] == pytest.approx(
        balanced_accuracy_score(test["y"], found.prediction)
    )
    assert run.metrics["test/f1"] == pytest.approx(f1_score(test["y"], found.prediction, pos_label="fraud"))
    assert np.array_equal(
        np.equal(found.prediction, "ok"), found.probabilities[:, 1] >= run.metrics["threshold"]
    )
    assert run.metrics["test/recall/fraud"] > (0.5 if metric == "auto" else 0) and run.metrics["epoch"] > 0


def test_the_verdict_sees_the_rare_class(train, capsys):
    sweep = train("-m", *FRAUD, "loss=ce,mse", "seed=0,1").folder.parent
    out, table = capsys.readouterr().out, rows(sweep / "summary.csv")
    assert (
        "test balanced accuracy" in out and "recall fraud %" in out and "majority baseline is 96.00%" in out
    )
    assert float(table[0]["test_balanced_acc_mean"]) >= float(table[1]["test_balanced_acc_mean"]) > 0.65
    assert float(table[0]["test_balanced_acc_ci95"]) > 0.08  # there are 16 frauds


def test_class_weights_are_pytorchs(train):
    run = train(*FRAUD, "loss.class_weight=balanced", "optimizer.lr=1e-30", "metric=acc")
    data = build.dataset(run.result.job)
    weights = len(data.train) / (2 * data.train.y.bincount())
    expected = F.cross_entropy(run.module(data.train.x), data.train.y, weights)
    assert run.history[0]["train/loss"] == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("loss", ["mse", "bce", "ce", "hinge"])
def test_balanced_weights_raise_the_recall_under_every_loss(train, loss):
    shared = (*FRAUD, f"loss={loss}", "metric=acc")
    sweep = train("-m", *shared, "loss.class_weight=null,balanced,{fraud:24}").folder.parent
    plain, balanced = (
        result(sweep / f"loss.class_weight-{name}")["metrics"] for name in ("null", "balanced")
    )
    assert plain["test/recall/fraud"] < 0.3 < 0.55 < balanced["test/recall/fraud"]
    listed = train(*shared, "loss.class_weight=[24,1]").folder
    same_weights(sweep / "loss.class_weight-fraud-24", listed, tolerance=1e-3)
