"""The modules in a stock Trainer, as someone who knows Lightning would use them."""

import inspect
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import losslab
from commands import ROOT, rows
from losslab import (
    Classifier,
    FolderDataModule,
    LogisticClassifier,
    MLPClassifier,
    MNISTDataModule,
    SoftmaxClassifier,
    TableDataModule,
)
from losslab.config.compose import Composer
from losslab.errors import LosslabError
from losslab.models.losses import Hinge, Loss
from samples import HEADER, animals, save

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return Trainer(**quiet | {"accelerator": "cpu", "max_epochs": 3} | options)


@pytest.fixture
def table():
    torch.manual_seed(0)
    return TableDataModule(save("a.csv", [HEADER, *animals(300)]), label="kind")


def test_the_readmes_example():
    namespace = {}
    exec((ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0], namespace)
    assert namespace["trainer"].callback_metrics["test/acc"] > 0.97


def test_importing_losslab_imports_no_torch():
    code = "import sys, losslab; assert 'torch' not in sys.modules and 'MLPClassifier' in dir(losslab)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("loss", ["mse", "bce", "ce", Hinge()])
@pytest.mark.parametrize("kind", [LogisticClassifier, SoftmaxClassifier, MLPClassifier])
def test_fit_test_predict_and_load(table, kind, loss):
    model, fitter = (
        kind(table.features, len(table.classes), loss=loss, lr=0.01 if kind is MLPClassifier else 0.3),
        trainer(),
    )
    fitter.fit(model, table)
    (logged,), p = fitter.test(model, table, verbose=False), torch.cat(fitter.predict(model, table))
    assert (
        logged["test/acc"] == pytest.approx((p.argmax(1) == table.data.test.y).float().mean())
        and logged["test/acc"] > 0.8
    )
    assert fitter.global_step == 75 and p.sum(1).tolist() == pytest.approx([1] * 60)
    loaded = kind.load_from_checkpoint(fitter.checkpoint_callback.best_model_path, weights_only=True)
    assert trainer().test(loaded, table, verbose=False) == [logged]


def test_a_users_loader_and_head_give_pytorchs_loss_and_accuracy():
    torch.manual_seed(0)
    x, y = torch.randn(50, 1, 4, 4), torch.randint(3, (50,))
    loader, head = DataLoader(TensorDataset(x, y), 16), nn.Sequential(nn.Conv2d(1, 3, 4), nn.Flatten())
    for model in (Classifier(head), MLPClassifier(16, 3, hidden=[5])):
        fitter = trainer()
        fitter.fit(model, loader, loader)
        expected = {
            "test/loss": F.cross_entropy(model(x), y).item(),
            "test/acc": (model(x).argmax(1) == y).float().mean().item(),
        }
        assert fitter.test(model, loader, verbose=False) == [pytest.approx(expected)]
        torch.testing.assert_close(torch.cat(fitter.predict(model, DataLoader(x, 20))), model(x).softmax(1))


def test_callbacks_and_a_logger_see_the_logged_metrics(table):
    best, stop = (
        ModelCheckpoint(monitor="val/acc", mode="max"),
        EarlyStopping("val/loss", min_delta=9, patience=2),
    )
    fitter = trainer(max_epochs=20, callbacks=[best, stop], logger=CSVLogger("logs"))
    fitter.fit(SoftmaxClassifier(table.features, 3, lr=0.1), table)
    logged = rows("logs/lightning_logs/version_0/metrics.csv")
    assert fitter.current_epoch == 3 == sum(bool(row["train/loss"] and row["train/acc"]) for row in logged)
    assert best.best_model_score == pytest.approx(max(float(row["val/acc"] or 0) for row in logged))
    assert "lr: 0.1" in Path("logs/lightning_logs/version_0/hparams.yaml").read_text()


def test_the_rate_finder_gets_a_true_curve_and_sets_the_rate(table):
    model, fitter = SoftmaxClassifier(table.features, 3, lr=0.3), trainer(max_epochs=100)
    table.batch_size = "full"
    found = Tuner(fitter).lr_find(model, datamodule=table, max_lr=10)
    assert found.results["loss"][20] == pytest.approx(
        found.results["loss"][30], rel=0.05
    )  # tiny rates change nothing
    fitter.fit(model, table)
    assert fitter.optimizers[0].defaults["lr"] == found.suggestion() != 0.3


def test_ckpt_path_goes_on_exactly(table):
    whole, resumed = (MLPClassifier(table.features, 3, hidden=[8]) for _ in range(2))
    trainer(callbacks=[ModelCheckpoint("saved", "{epoch}", save_top_k=-1)]).fit(whole, table)
    trainer().fit(resumed, table, ckpt_path="saved/epoch=0.ckpt")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_ddp_shares_out_the_batches_and_tests_each_sample_once(table):
    table.batch_size, table.drop_last = 16, True
    models = [SoftmaxClassifier(table.features, 3, init="zeros", optimizer="sgd", lr=0.1) for _ in range(2)]
    trainer().fit(models[0], table)
    trainer(devices=2, strategy="ddp_spawn").fit(models[1], table)
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict())


@pytest.mark.parametrize(
    "arguments", ["model=mlp loss=bce", "model=logistic loss=hinge metric=f1 data.label=wild"]
)
def test_a_runs_checkpoint_loads_and_repeats_its_test(train, table, arguments):
    run = train("data=table", "data.path=a.csv", "trainer.max_epochs=2", *arguments.split())
    kind = MLPClassifier if "mlp" in arguments else LogisticClassifier
    model, data = (
        kind.load_from_checkpoint(run.checkpoint),
        TableDataModule("a.csv", run.config["data"]["label"]),
    )
    assert trainer().test(model, data, verbose=False)[0]["test/acc"] == pytest.approx(run.metrics["test/acc"])
    best = run.history[run.metrics["epoch"]]
    assert trainer().validate(model, data, verbose=False)[0]["val/loss"] == pytest.approx(
        best["val/loss"], rel=1e-5
    )
    with pytest.raises(LosslabError, match="and no Softmax"):
        SoftmaxClassifier.load_from_checkpoint(run.checkpoint)


def test_a_subclass_keeps_the_rate_that_it_passes_on(table):
    class Faster(MLPClassifier):
        def __init__(self, lr=0.01, hidden=None):
            super().__init__(table.features, 3, np.array([8, 8]), batch_norm=True, lr=10 * lr)

    table.batch_size, model, fitter = 97, Faster(), trainer(max_epochs=1)  # which leaves a last batch of one
    fitter.fit(model, table)
    assert fitter.optimizers[0].defaults["lr"] == model.hparams.lr == 0.1 and model.hparams.hidden == [8, 8]
    x = table.data.test.x
    torch.testing.assert_close(model.to_torchscript(method="trace", example_inputs=x)(x), model.eval()(x))
    torch.testing.assert_close(torch.jit.script(head := MLPClassifier(7, 3).head)(x), head(x))


def test_a_callback_reads_the_loss_of_the_epoch_that_has_ended(table):
    seen = []
    reading = LambdaCallback(
        on_train_epoch_end=lambda fitter, _: seen.append(fitter.callback_metrics["train/loss"])
    )
    fitter = trainer(callbacks=[reading], logger=CSVLogger("logs"), log_every_n_steps=5)
    fitter.fit(SoftmaxClassifier(table.features, 3), table)
    logged = rows("logs/lightning_logs/version_0/metrics.csv")
    assert seen == [pytest.approx(float(row["train/loss"])) for row in logged if row["train/loss"]]
    assert sum(bool(row["train/loss_step"]) for row in logged) == 15


def test_a_format_1_checkpoint_has_its_runs_loss():
    model = MLPClassifier.load_from_checkpoint(
        ROOT / "tests/runs/format1/tables/whole/seed-0/checkpoints/best.ckpt"
    )
    assert (model.hparams.loss, model.hparams.link, model.lr) == ("mse", "sigmoid", 0.05)


def test_a_format_1_checkpoint_loads():
    path, x = ROOT / "tests/runs/format1/sweep/seed-0/checkpoints/best.ckpt", torch.randn(5, 2)
    torch.testing.assert_close(
        MLPClassifier.load_from_checkpoint(path, "cpu")(x), losslab.load(path).module(x)
    )


@dataclass
class Own(Loss):
    per_output = True

    def terms(self, z, t, link):
        return (link.p(z) - t).abs()


def test_a_checkpoint_holds_no_code_and_asks_for_it_again(table):
    optimizer, fitter = partial(torch.optim.RMSprop, alpha=0.9), trainer(max_epochs=1)
    model = MLPClassifier(
        table.features, 3, np.array([4]), loss=Own(), optimizer=optimizer, class_weight=torch.ones(3)
    )
    fitter.fit(model, table)
    path, x = fitter.checkpoint_callback.best_model_path, table.data.test.x
    loaded = MLPClassifier.load_from_checkpoint(path, "cpu", weights_only=True)
    torch.testing.assert_close(loaded.predict_step(x), model.predict_step(x))
    with pytest.raises(LosslabError, match="its loss, Own"):
        trainer().test(loaded, table)
    again = MLPClassifier.load_from_checkpoint(path, loss=Own())
    assert trainer().test(again, table, verbose=False) == fitter.test(model, table, verbose=False)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MLPClassifier(loss="cee"), "Did you mean 'ce'"),
        (lambda: MLPClassifier(activation="rellu"), "Did you mean 'relu'"),
        (lambda: MLPClassifier(optimizer="adamm"), "Unknown optimizer"),
        (lambda: MLPClassifier(loss=nn.CrossEntropyLoss()), "loss must be one of"),
        (lambda: MLPClassifier(class_weight="balanced"), "a number for each class"),
        (lambda: TableDataModule("a.csv", lable="y"), "Did you mean 'label'"),
    ],
)
def test_a_slip_is_named(make, message):
    with pytest.raises(LosslabError, match=message):
        make()


def test_the_data_modules_need_no_trainer(table):
    for i in range(40):
        Path(f"set/{i % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (9, 9), i).save(f"set/{i % 2}/{i}.png")
    for data, shape, samples in [
        (MNISTDataModule(), (256, 784), 55_000),
        (table, (8, 7), 195),
        (FolderDataModule("set", size=4), (8, 48), 26),
    ]:
        data.prepare_data()
        data.setup("fit")
        loader = data.train_dataloader()
        (x, y), (again, _) = next(iter(loader)), next(iter(loader))
        assert (x.shape, y.shape, y.dtype) == (shape, shape[:1], torch.int64) and not x.equal(again)
        assert sum(len(y) for _, y in loader) == samples == len(loader.dataset)
        assert sum(len(y) for _, y in data.test_dataloader()) == len(data.data.test) > 0


@pytest.mark.parametrize(
    ("option", "kind"),
    [
        ("model=mlp", MLPClassifier),
        ("model=logistic", LogisticClassifier),
        ("model=softmax", SoftmaxClassifier),
        ("data=mnist", MNISTDataModule),
        ("data=table", TableDataModule),
        ("data=folder", FolderDataModule),
    ],
)
def test_the_constructors_defaults_are_the_configs(option, kind):
    group = option.partition("=")[0]
    settings = Composer.create().compose([option])[group]
    defaults = {
        name: p.default
        for name, p in inspect.signature(kind).parameters.items()
        if name in settings and name != "path"
    }
    assert defaults and {k: list(v) if isinstance(v, tuple) else v for k, v in defaults.items()} == {
        k: settings[k] for k in defaults
    }
