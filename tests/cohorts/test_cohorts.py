import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from commands import ROOT, TINY, call, execute, interrupted, result, rows, same_weights, untimed
from losslab import torch_internals
from losslab.cohorts.means import _hits
from losslab.cohorts.stack import Chain
from losslab.config.compose import Composer
from losslab.models import matmul
from losslab.models.heads import ACTIVATIONS, MLP
from losslab.models.losses import CrossEntropy
from losslab.sweeps.plan import plan

FIFTY_STEPS = (
    "data=rings",
    "data.samples=250",
    "trainer.max_epochs=10",
    "data.batch_size=33",
    "trainer.precision=64",
    "trainer.accelerator=cpu",
)


LOSSES = ("mse", "bce", "ce", "hinge")


def assert_same_run(a, b, tolerance):
    for name in ("last", "best"):
        same_weights(a, b, name, tolerance)
    for ours, theirs in zip(*(untimed(result(folder)["history"]) for folder in (a, b)), strict=True):
        assert ours == pytest.approx(theirs, abs=10 * tolerance)


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "sgd optimizer.momentum=0.9"])
@pytest.mark.parametrize("model", ["logistic", "softmax", "mlp model.hidden=[9,7] model.dropout=0.2"])
def test_the_engines_agree_over_50_float64_steps(train, model, optimizer):
    shared = (*FIFTY_STEPS, *f"model={model} optimizer={optimizer}".split())
    grid = (f"loss={','.join(LOSSES)}", "optimizer.lr=0.01,0.05", "penalty=none,elastic_net")
    sweep = train("-m", *shared, *grid, "hydra.launcher.workers=1").folder.parent
    for loss, lr, penalty in zip(LOSSES, (0.01, 0.05, 0.05, 0.01), ("none", "elastic_net") * 2, strict=True):
        member = sweep / f"loss-{loss}_optimizer.lr-{lr}_penalty-{penalty}"
        alone = train(*shared, f"loss={loss}", f"optimizer.lr={lr}", f"penalty={penalty}")
        assert result(member)["environment"]["cohort"] == 16 and result(member)["config"] == alone.config
        assert (result(member)["environment"]["engine"], alone.result.environment["engine"]) == (
            "cohort",
            "lightning",
        )
        assert_same_run(member, alone.folder, 1e-9)


@pytest.mark.parametrize(("precision", "tolerance"), [(64, 1e-9), (32, 2e-5)])
@pytest.mark.parametrize(
    "arguments",
    [
        "model.batch_norm=true model.bias=false model.activation=gelu data.batch_size=43",
        "trainer.max_steps=13 trainer.max_epochs=-1 trainer.check_val_every_n_epoch=2 scheduler=cosine",
        "trainer.limit_train_batches=0.5 trainer.log_every_n_steps=3 data.drop_last=true data.batch_size=8",
        "early_stopping.patience=1 optimizer=sgd optimizer.lr=2 trainer.max_epochs=12",
        "loss.class_weight=[1,3] loss.label_smoothing=0.1 metric=f1 optimizer.amsgrad=true",
        "data=mnist data.train_size=300 data.val_size=99 augment.shift=2 augment.elastic=1 augment.fade=0.7",
    ],
)
def test_the_engines_agree_on_all_that_both_serve(train, arguments, precision, tolerance):
    shared = (*TINY[2 if "mnist" in arguments else 0 :], f"trainer.precision={precision}", *arguments.split())
    sweep = train("-m", *shared, "loss=ce,mse").folder.parent
    for loss in ("ce", "mse"):
        assert result(sweep / f"loss-{loss}")["environment"]["cohort"] == 2
        assert_same_run(sweep / f"loss-{loss}", train(*shared, f"loss={loss}").folder, tolerance)


def test_bfloat16_comes_close_in_either_engine(train):
    exact, *rounded = (
        train(*TINY, *more.split()).history[-1]["train/loss"]
        for more in ("", "trainer.precision=bf16-mixed", "trainer.precision=bf16-mixed engine=cohort")
    )
    assert exact not in rounded and rounded == pytest.approx([exact] * 2, abs=0.01)


@pytest.mark.parametrize(("first", "second"), [("lightning", "cohort"), ("cohort", "lightning")])
def test_either_engine_resumes_the_others_run(train, first, second):
    shared = (
        *FIFTY_STEPS,
        "model.hidden=[9]",
        "model.dropout=0.2",
        "model.batch_norm=true",
        "model.bias=false",
    )
    interrupted(3, *shared, f"engine={first}", "hydra.run.dir=run")
    assert (
        call("train", "resume=run", f"engine={second}") == 0
        and result("run")["environment"]["engine"] == second
    )
    assert_same_run("run", train(*shared).folder, 1e-9)


EDITS = {
    "forward": (
        MLP,
        "forward",
        lambda self, x: nn.Sequential.forward(self, x).clamp(max=0.6),
    ),  # not at first
    "forward in training": (
        MLP,
        "forward",
        lambda self, x: nn.Sequential.forward(self, F.dropout(x, 0.3, self.training)),
    ),
    "terms": (CrossEntropy, "terms", lambda self, z, t, link: -t * link.p(z).sqrt()),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_takes_effect_in_both_engines(train, monkeypatch, capsys, edit):
    shared = (*FIFTY_STEPS, "model.hidden=[8]", "optimizer.lr=0.05")
    before = train(*shared)
    monkeypatch.setattr(*EDITS[edit])
    after, sweep = train(*shared), train("-m", *shared, "loss=ce,mse").folder.parent
    assert abs(after.history[-1]["train/loss"] - before.history[-1]["train/loss"]) > 1e-3
    assert_same_run(sweep / "loss-ce", after.folder, 1e-9)
    assert after.metrics["val/acc"] == after.history[after.metrics["epoch"]]["val/acc"]
    said = capsys.readouterr().out
    assert ("one by one" in said, "autograd is used" in said) == (edit != "terms", edit == "terms")


@pytest.mark.parametrize("members", [1, 3])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("batch", [1, 30, 400])  # each takes another way to its products
@pytest.mark.parametrize("onednn", [None, torch_internals.onednn_linear()])
def test_a_stack_gives_each_heads_own_scores_and_gradients(members, bias, batch, onednn, monkeypatch):
    monkeypatch.setattr(matmul, "_ONEDNN", onednn)
    torch.manual_seed(0)
    heads, x = [MLP(200, 7, [400, 350], "tanh", bias=bias) for _ in range(members)], torch.randn(batch, 200)
    assert_stack_follows_autograd(heads, x, torch.float32)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("shape", [(5, 6), (40, 6), (3, 5, 6), (3, 40, 6)])  # shared batches, and own ones
def test_each_layers_backward_pass_is_autograds(activation, batch_norm, shape):
    torch.manual_seed(0)
    heads = [MLP(6, 4, [9, 8], activation, batch_norm=batch_norm) for _ in range(3)]
    assert_stack_follows_autograd(heads, torch.randn(shape, dtype=torch.float64), torch.float64)


def assert_stack_follows_autograd(heads, x, dtype):
    stack = Chain(heads, torch.device("cpu"), dtype, x.size(-2))
    with torch.no_grad():
        together = stack.forward(x, training=True)
        stack.backward(2 * together / together.numel())
    inputs = x.expand(len(heads), -1, -1)
    for plain in (False, True):  # through the head's own products, and through torch's
        with mock.patch.object(matmul, "_ONEDNN", None) if plain else nullcontext():
            apart = torch.stack([head.train()(own).T for head, own in zip(heads, inputs, strict=True)])
        torch.testing.assert_close(together, apart)
        for name, gradient in stack.gradients.items():
            parameters = [head.get_parameter(name) for head in heads]
            expected = torch.autograd.grad(apart.square().mean(), parameters, retain_graph=True)
            torch.testing.assert_close(gradient, torch.stack(expected))


def test_the_fused_kernels_are_where_they_were():
    assert all(callable(torch_internals.fused_kernel(kind)) for kind in ("AdamW", "Adam", "SGD"))


@pytest.mark.parametrize(
    "arguments", ["model=logistic penalty=l1", "model.hidden=[7] model.batch_norm=true model.bias=false"]
)
def test_small_jobs_of_other_seeds_and_splits_share_a_cohort(train, arguments):
    shared = (*FIFTY_STEPS, *arguments.split(), "loss.class_weight=[1,2]", "data.label_noise=0.1")
    grid = ("seed=0,1", "data.split_seed=0,1", "loss=bce,hinge", "hydra.launcher.workers=1")
    sweep = train("-m", *shared, *grid).folder.parent
    for split, loss, seed in [(0, "bce", 1), (1, "hinge", 0), (1, "bce", 1)]:
        member = sweep / f"data.split_seed-{split}_loss-{loss}_seed-{seed}"
        alone = train(*shared, f"data.split_seed={split}", f"loss={loss}", f"seed={seed}")
        assert result(member)["environment"]["cohort"] == 8
        assert_same_run(member, alone.folder, 1e-9)
        assert result(member)["metrics"] == pytest.approx(alone.metrics, abs=1e-5)


@pytest.mark.parametrize("edited", [False, True])
def test_each_seed_draws_its_own_random_numbers(train, monkeypatch, edited):
    if edited:
        monkeypatch.setattr(*EDITS["forward in training"])
    shared = (*FIFTY_STEPS, "model.hidden=[8]", f"model.dropout={0 if edited else 0.3}")
    sweep = train("-m", *shared, "seed=0,1", "hydra.launcher.workers=1").folder.parent
    assert_same_run(sweep / "seed-1", train(*shared, "seed=1").folder, 1e-9)


def test_tied_scores_count_as_the_first_of_their_classes():
    z, y = torch.randint(3, (4, 5, 200)).float(), torch.randint(5, (200,))
    assert torch.equal(_hits(z, y), z.argmax(1) == y)


def test_a_sweep_on_this_engine_does_without_lightning_and_the_compiler(tmp_path):
    sweep = ("-m", "data.train_size=200", "trainer.max_epochs=1", "loss=ce,mse", "optimizer=adamw,sgd")
    line = [sys.executable, "-X", "importtime", "-m", "src.train", *sweep, f"hydra.run.dir={tmp_path}/s"]
    done = subprocess.run([*line, "figures=false"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and " losslab.cohorts.loop" in done.stderr
    assert " lightning" not in done.stderr and " torch._dynamo" not in done.stderr


def test_a_diverging_member_disturbs_no_other_and_is_a_finding(train, capsys):
    shared = (*FIFTY_STEPS, "model.hidden=[8]", "optimizer=sgd", "loss=hinge", "figures=false")
    assert call("train", "-m", *shared, "optimizer.lr=0.1,1e37", "hydra.sweep.dir=sweep") == 0
    assert [row["status"] for row in rows("sweep/runs.csv")] == ["completed", "diverged"]
    assert rows("sweep/summary.csv")[0]["diverged"] == "1" and "1 diverged" in capsys.readouterr().out
    same_weights("sweep/optimizer.lr-0.1", train(*shared).folder, tolerance=1e-9)


def cohort_sizes(*overrides, size=40, megabytes=256):
    composer = Composer.create()
    jobs = [
        composer.job([*TINY, "trainer.accelerator=cpu", *overrides, f"optimizer.lr={i}"], Path(str(i)))
        for i in range(1, 7)
    ]
    return [len(cohort) for cohort in plan(jobs, 1, size, megabytes).cohorts]


@pytest.mark.parametrize(
    "reason",
    [
        "engine=lightning",
        "logger=csv",
        "callbacks=every_epoch",
        "trainer.gradient_clip_val=1",
        "trainer.precision=16-mixed",
        "trainer.devices=2",
    ],
)
def test_a_job_that_cannot_be_stacked_runs_alone(reason):
    assert cohort_sizes(reason) == [1] * 6


def test_cohorts_are_bounded_in_size_and_memory():
    assert cohort_sizes() == cohort_sizes("trainer.devices=auto") == [6] and cohort_sizes(size=4) == [3, 3]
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
