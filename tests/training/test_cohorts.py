from pathlib import Path

import pytest

from commands import TINY, call, execute, result, rows, same_weights
from losslab.cli.compose import Composer
from losslab.training.plan import plan

FIFTY_STEPS = (
    "data=rings",
    "data.samples=250",
    "trainer.max_epochs=10",
    "data.batch_size=33",
    "trainer.precision=64",
    "trainer.accelerator=cpu",
)


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "sgd optimizer.momentum=0.9"])
@pytest.mark.parametrize("model", ["logistic", "softmax", "mlp model.hidden=[9,7] model.dropout=0.2"])
def test_a_member_is_the_same_experiment_as_its_job_alone(train, model, optimizer):
    shared = (*FIFTY_STEPS, *f"model={model} optimizer={optimizer}".split())
    sweep = train(
        "-m", *shared, "loss=mse,bce,ce,hinge", "optimizer.lr=0.01,0.05", "penalty=none,elastic_net"
    ).folder.parent
    for loss, lr, penalty in [
        ("mse", 0.01, "none"),
        ("bce", 0.05, "elastic_net"),
        ("ce", 0.05, "none"),
        ("hinge", 0.01, "elastic_net"),
    ]:
        member = sweep / f"loss-{loss}_optimizer.lr-{lr}_penalty-{penalty}"
        alone = train(*shared, f"loss={loss}", f"optimizer.lr={lr}", f"penalty={penalty}")
        assert result(member)["environment"]["cohort"] == 16 and result(member)["config"] == alone.config
        same_weights(member, alone.folder, tolerance=1e-9)
        assert result(member)["history"][-1] | {"seconds": 0} == pytest.approx(
            alone.history[-1] | {"seconds": 0}
        )


def test_a_diverging_member_disturbs_no_other_and_is_a_finding(train, capsys):
    shared = (*FIFTY_STEPS, "model.hidden=[8]", "optimizer=sgd", "loss=hinge", "figures=false")
    assert call("train", "-m", *shared, "optimizer.lr=0.1,1e37", "hydra.sweep.dir=sweep") == 0
    assert [row["status"] for row in rows("sweep/runs.csv")] == ["completed", "diverged"]
    assert rows("sweep/summary.csv")[0]["diverged"] == "1" and "1 diverged" in capsys.readouterr().out
    same_weights("sweep/optimizer.lr-0.1", train(*shared).folder, tolerance=1e-9)


def cohort_sizes(*overrides, size=40, megabytes=256):
    composer = Composer.create()
    jobs = [composer.job([*TINY, *overrides, f"optimizer.lr={i}"], Path(str(i))) for i in range(1, 7)]
    return [len(cohort) for cohort in plan(jobs, 1, size, megabytes).cohorts]


@pytest.mark.parametrize(
    "reason",
    [
        "model.batch_norm=true",
        "trainer.gradient_clip_val=1",
        "trainer.precision=16-mixed",
        "early_stopping.patience=1",
        "trainer.devices=2",
    ],
)
def test_a_job_that_cannot_be_stacked_runs_alone(reason):
    assert cohort_sizes(reason) == [1] * 6


def test_cohorts_are_bounded_in_size_and_memory():
    assert (cohort_sizes(), cohort_sizes(size=4)) == ([6], [3, 3])
    assert max(cohort_sizes("model.hidden=[2048,2048]")) == 1


def test_one_failing_job_is_reported_and_the_rest_go_on(capsys):
    assert (
        call("train", "-m", *TINY, "figures=false", "data.train_size=5000,50", "hydra.sweep.dir=sweep") == 1
    )
    assert [row["status"] for row in rows("sweep/runs.csv")] == ["failed", "completed"]
    assert "data.train_size-5000 failed: data.train_size must come to" in capsys.readouterr().err


def test_two_processes_share_each_batch_and_score_each_test_sample_once(train, tmp_path):
    shared = (
        *TINY,
        "trainer.precision=64",
        "data.batch_size=43",
        "penalty=l2",
        "figures=false",
    )  # 43, 43, 43, 1
    code, _, errors = execute(
        "train",
        "-m",
        *shared,
        "trainer.accelerator=cpu",
        "trainer.devices=2,1",
        f"hydra.sweep.dir={tmp_path}/sweep",
    )
    assert (code, errors) == (0, "")
    two, one = tmp_path / "sweep/trainer.devices-2", tmp_path / "sweep/trainer.devices-1"
    same_weights(two, one, tolerance=1e-12)
    assert result(two)["environment"]["device"] == "2 x cpu" and result(two)["metrics"]["test/count"] == 40
    assert result(two)["history"][1]["train/loss"] == pytest.approx(result(one)["history"][1]["train/loss"])
