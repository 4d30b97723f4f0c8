"""The published figures, on real data."""

import pytest

import losslab
from commands import execute, result, rows


def losses(run, epochs):
    return [run.history[epoch]["train/loss"] for epoch in epochs]


def summary(run):
    return {row.get("loss") or row.get("penalty"): row for row in rows(run.folder.parent / "summary.csv")}


def test_the_central_command_reaches_98_2_percent(tmp_path):
    code, out, errors = execute("train", "model=mlp", "loss=ce", f"hydra.run.dir={tmp_path}/run")
    metrics = result(tmp_path / "run")["metrics"]
    assert (code, errors) == (0, "") and metrics["test/acc"] >= 0.982 and metrics["test/count"] == 10_000
    assert (
        f"{metrics['test/acc']:.2%}" in out and "tensorboard --logdir" in out and "269,322 parameters" in out
    )
    assert "expected 2.3026" in out and len(out.splitlines()) < 24
    for name in (
        "checkpoints/best.ckpt",
        "checkpoints/last.ckpt",
        "scores.npz",
        ".hydra/config.yaml",
        "train.log",
    ):
        assert (tmp_path / "run" / name).exists()


def test_every_linear_pairing_reaches_91_percent(train):
    table = rows(train("-m", "model=logistic,softmax", "loss=mse,bce,ce,hinge").folder.parent / "runs.csv")
    assert len(table) == 8 and min(float(row["test_acc"]) for row in table) >= 0.91
    assert table[0]["run"] == "loss-mse_model-logistic"


def test_logistic_exam(train, capsys):
    run = train("experiment=logistic_exam")
    assert losses(run, (0, 100, 1000)) == pytest.approx([0.693147, 0.134722, 0.019852], abs=1e-4)
    assert run.metrics["train/acc"] == 1 and run.predict([100, 5]).prediction == ["1"]
    assert len(capsys.readouterr().out.splitlines()) < 24


@pytest.mark.parametrize(
    ("bias", "expected"),
    [("false", [1.098612, 0.761050, 0.399962]), ("true", [1.098612, 0.704199, 0.248155])],
)
def test_softmax_toy(train, bias, expected):
    assert losses(train("experiment=softmax_toy", f"model.bias={bias}"), (0, 100, 1000)) == pytest.approx(
        expected, abs=1e-4
    )


def test_hinge_stops_at_the_margin_and_cross_entropy_does_not():
    sweep = losslab.train("experiment=svm_vs_softmax", "seed=0", "figures=false").folder.parent
    hinge, ce = (result(sweep / f"loss-{loss}")["history"][-1] for loss in ("hinge", "ce"))
    assert hinge["train/loss"] == hinge["train/grad_norm"] == 0 < ce["train/grad_norm"]


@pytest.mark.recipes
class TestLongerRecipes:
    def test_every_loss_reaches_98_2_percent_with_the_mlp(self, train):
        assert (
            min(float(row["test_acc_mean"]) for row in summary(train("-m", "loss=mse,bce,ce,hinge")).values())
            >= 0.982
        )

    def test_mlp_two_layers(self, train):
        assert train("experiment=mlp_two_layers").metrics["test/acc"] == pytest.approx(0.9786, abs=0.005)

    def test_mlp_kaiming(self, train):
        run = train("experiment=mlp_kaiming")
        assert losses(run, (0, 2, 4, 6, 8)) == pytest.approx([0.379, 0.118, 0.071, 0.048, 0.033], abs=0.01)
        assert run.metrics["test/acc"] == pytest.approx(0.977, abs=0.005)

    def test_fast99(self, train):
        sweep = train("-m", "experiment=fast99", "seed=0,1,2,3,4").folder.parent
        assert float(rows(sweep / "summary.csv")[0]["test_acc_mean"]) >= 0.99

    def test_sigmoid_mse_starts_with_smaller_gradients_and_ends_behind(self, train):
        sweep = train("experiment=sigmoid_mse", "seed=0").folder.parent
        mse, ce = (result(sweep / f"loss-{loss}")["history"] for loss in ("mse", "ce"))
        assert mse[1]["train/grad_norm"] < ce[1]["train/grad_norm"] and mse[-1]["val/acc"] < ce[-1]["val/acc"]

    def test_l1_prunes_l2_narrows_the_gap_and_every_penalty_lowers_the_nll(self, train):
        table = summary(train("experiment=regularization"))
        gaps = {
            name: float(row["train_acc_mean"]) - float(row["val_acc_mean"]) for name, row in table.items()
        }
        assert gaps["l2"] < gaps["elastic_net"] < gaps["none"]
        assert float(table["l1"]["weights_sparsity_mean"]) > 0.5
        assert max(table, key=lambda name: float(table[name]["test_nll_mean"])) == "none"

    def test_weights_and_a_threshold_find_the_rare_class_and_focal_loss_does_not(self, train):
        for row in rows(train("experiment=rare_classes").folder.parent / "summary.csv"):
            helped = row["metric"] == "balanced_acc" or row["loss.class_weight"] == "balanced"
            assert abs(float(row["test_recall_1_mean"]) - (0.73 if helped else 0.17)) < 0.12

    def test_noise_correction_gives_the_published_table(self, train):
        published = {
            "ce": {("0.0", False): 97.9, ("0.2", False): 96.9, ("0.2", True): 97.5, ("0.6", True): 53.0},
            "forward": {("0.0", False): 97.9, ("0.2", False): 97.3, ("0.2", True): 97.7, ("0.6", True): 97.3},
        }
        found = rows(train("experiment=noise_correction", "seed=0").folder.parent / "summary.csv")
        assert len(found) == 8
        for row in found:
            expected = published[row["loss"]][row["data.label_noise"], row["data.label_flips"] != "null"]
            assert 100 * float(row["test_acc_mean"]) == pytest.approx(
                expected, abs=0.5 if expected > 90 else 2.5
            )

    def test_linear_limits(self, train):
        for row in rows(train("experiment=linear_limits").folder.parent / "summary.csv"):
            assert (
                float(row["test_acc_mean"]) > 0.95
                if row["model"] == "mlp"
                else float(row["test_acc_mean"]) < 0.75
            )

    @pytest.mark.parametrize("experiment", ["compare_losses", "label_noise"])
    def test_no_shipped_grid_is_chosen_at_its_edge(self, train, experiment):
        assert {
            row["at_grid_edge"]
            for row in rows(train(f"experiment={experiment}").folder.parent / "summary.csv")
        } == {"False"}
