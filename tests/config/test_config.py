import subprocess
import sys
from pathlib import Path

import hydra
import numpy as np
import pytest
import torch
from hydra.core.hydra_config import HydraConfig
from hypothesis import given
from hypothesis import strategies as st
from lightning import Callback
from PIL import Image

import losslab
from commands import ROOT, TINY, call
from losslab import MNISTDataModule
from losslab.config import build, hydra_internals
from losslab.config.builtin import CONF, targets
from losslab.config.compose import Composer
from losslab.config.keys import KEYS
from losslab.config.quoting import quote_override
from losslab.config.resuming import value_of
from losslab.config.rules import METRICS
from losslab.data.batches import TrainingBatches
from losslab.errors import LosslabError
from losslab.evaluation import metrics
from losslab.models.heads import HEADS
from losslab.models.links import LINKS
from losslab.models.losses import one_hot
from losslab.runs.result import Result
from samples import HEADER, animals, save

OPTIONS = [
    f"{path.parent.name}={path.stem}"
    for path in sorted(CONF.glob("*/*.yaml"))
    if path.parent.name != "table_defaults"
]


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_builds_its_objects_and_declares_its_keys(option):
    save("a.csv", [HEADER, *animals()])
    for i in range(20):
        Path(f"set/{i % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), i).save(f"set/{i % 2}/{i}.png")
    paths = {"data=table": ["data.path=a.csv"], "data=folder": ["data.path=set"]}
    paths["data=arrays"] = ["data.path=a.npz"]
    np.savez("a.npz", X=np.random.RandomState(0).rand(40, 3), y=np.arange(40) % 2)
    job = Composer.create().job(
        [option, *paths.get(option, [] if option.startswith(("data", "exp")) else ["data=xor"])]
    )
    assert all(
        key in KEYS or key.endswith("_target_") or key.startswith(("callbacks", "logger"))
        for key in job.settings.keys() - job.choices
    )
    if job.value("data.name") in ("fashion_mnist", "kmnist", "cifar10"):  # test_image_sets.py reads these
        assert MNISTDataModule(name=job.value("data.name")).source.reader.__name__ == "load"
        return
    setup = build.setup(job, build.devices(job), single=True)
    member = build.member(Result(job), setup)
    x, y = next(iter(TrainingBatches(setup.data.train, setup.data.encoder, setup.batching, 0, setup.augment)))
    criterion, optimizer = member.criterion, setup.optimizer(member.head.parameters(), lr=member.lr)
    loss = criterion.loss(
        member.head(x).T, one_hot(y, len(setup.data.classes), x.dtype), LINKS[criterion.link]
    ).mean()
    (loss + member.penalty(member.head.parameters())).backward()
    before = next(member.head.parameters()).clone()
    optimizer.step()
    assert not before.equal(next(member.head.parameters())) and 0 < setup.schedule(5, 10) <= 1
    assert all(isinstance(callback, Callback) for callback in build.callbacks(job))


def test_the_built_in_heads_are_the_same_for_config_and_checkpoints():
    assert targets("model").keys() == HEADS.keys() and tuple(metrics.METRICS) == METRICS


def test_the_private_names_of_hydra_and_torch_are_where_they_were():
    assert all(callable(getattr(hydra_internals, name)) for name in hydra_internals.__all__)
    assert callable(torch.cpu._is_avx512_bf16_supported) and callable(torch.ops.mkldnn._linear_pointwise)


def test_the_api_leaves_the_callers_hydra_alone(train):
    with hydra.initialize_config_dir(str(Path.cwd()), version_base="1.2"):
        own = hydra.compose(overrides=["+mine=1"], return_hydra_config=True)
        HydraConfig.instance().set_config(own)
        train("-m", *TINY, "loss=ce,mse", "hydra/launcher=basic")
        assert list(HydraConfig.get().overrides.task) == ["+mine=1"] and str(hydra.version.getbase()) == "1.2"
        assert hydra.compose(overrides=["+mine=2"]).mine == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trainer.acelerator=gpu", "Did you mean 'trainer.accelerator'?"),
        ("+trainer.acelerator=gpu", "Did you mean 'trainer.accelerator'?"),
        ("++optimizer.lrr=1", "Did you mean 'optimizer.lr'?"),
        ("modle=mlp", "Did you mean 'model'?"),
        ("lr=0.1", "Did you mean 'optimizer.lr'?"),
        ("loss=hing", "Did you mean 'hinge'?"),
        ("experiment=fast", "Did you mean 'fast99'?"),
        ("trainer.accelerator=gup", "Did you mean 'gpu'?"),
        ("model=softmax model.hidden=[3]", "does not apply to the chosen model. It needs model=mlp."),
        ("optimizer.momentum=0.9", "It needs optimizer=sgd."),
        ("data.path=a.csv", "It needs data=arrays or data=folder or data=table."),
        ("epochs=3", "Did you mean 'trainer.max_epochs'?"),
        ("model.hidden=64", "a list in brackets"),
        ("optimizer.lr=-1", "optimizer.lr=-1 is not valid: it must be a number above 0"),
        ("optimizer.lr=nan", "optimizer.lr=NaN is not valid"),
        ("data.batch_size=0", "data.batch_size=0 is not valid"),
        ("seed=1.5", "seed=1.5 is not valid"),
        ("loss=hinge loss.label_smoothing=0.1", "must be 0 under a hinge loss"),
        ("model.link=identity", "loss=mse and loss=hinge only"),
        ("trainer.max_epochs=-1", "A schedule needs an end"),
        ("loss=ce,mse", "Add -m"),
        ("optimizer.lr=1,2", "Add -m"),
        ("-m loss=ce,msee", "Did you mean 'mse'?"),
        ("-m optimizer.lr=0.1,0", "optimizer.lr=0 is not valid"),
        ("-m optimizer.lr=interval(0,1)", "sweeper plugin"),
        ("-m loss=ce,mse compare.tune=[optimizer.l]", "Did you mean 'optimizer.lr'?"),
        ("~trainer.max_epochs", "'trainer.max_epochs' is missing"),
        ("seed=${nothing}", "nothing"),
        ("mlp", "Write settings as key=value"),
        ("data=table", "data.path is not set"),
        ("data=table data.path=absent.csv", "absent.csv"),
        ("data=xor data.val_size=5000", "Lower data.val_size"),
        ("data=xor augment.shift=1", "augment warps pictures"),
        ("data=xor trainer.limit_train_batches=0.001", "limit_train_batches"),
        ("data=xor trainer.val_check_interval=1000", "val_check_interval"),
        ("engine=cohort trainer.gradient_clip_val=1", "engine=cohort cannot serve trainer.gradient_clip_val"),
        ("engine=cohort logger=csv trainer.devices=2", "cannot serve logger.csv or several devices"),
        ("+callbacks.mine.patience=1", "callbacks.mine needs a class"),
        ("data=xor +callbacks.a._target_=lightning.pytorch.callbacks.EarlyStopping", "'monitor'"),
        ("data=xor engine=cohort trainer.limit_train_batches=0.001", "limit_train_batches"),
        ("metric=accuracy", "Did you mean 'acc'?"),
        ("loss.class_weight=[0,0]", "a weight from 0 up for each class"),
        ("data=xor loss.class_weight=[1,2,3]", "3 weights for 2 classes: 0, 1"),
        ("data=xor loss.class_weight={2:5}", "there is no class '2'"),
        ("data=xor data.val_size=0 early_stopping.monitor=val/loss", "needs validation data"),
        ("data=xor trainer.limit_val_batches=0 early_stopping.patience=1", "needs validation data"),
        (f"data=xor model.hidden=[{','.join(['16384'] * 200)}]", "GB of memory"),
        ("resume=absent", "absent does not exist"),
    ],
)
def test_bad_input_gets_one_short_message_and_leaves_nothing(arguments, message, capsys):
    assert call("train", *arguments.split()) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1 and len(error) < 420
    assert not list(Path().glob("outputs/*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict run=x", "input=... is missing"),
        ("predict run=x +inptu=y", "Did you mean 'input'?"),
        ("trian", "'train'"),
    ],
)
def test_the_other_commands_check_their_keys(arguments, message, capsys):
    assert call(*arguments.split()) == 1 and message in capsys.readouterr().err


@pytest.mark.parametrize("path", ["a.csv", "my/a.csv", "{here}/a.csv"])
def test_a_path_as_the_data_option_gets_the_right_spelling(path, capsys):
    path = Path(path.format(here=Path.cwd()))
    path.parent.mkdir(exist_ok=True)
    path.touch()
    assert call("train", f"data={path}") == 1 and f"data=table data.path={path}" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["eval", "predict", "report"])
def test_help_explains_the_keys(command, capsys):
    assert call(command, "--help") == 0 and "\nrun: null # a " in capsys.readouterr().out


def test_the_api_names_a_list_of_arguments_as_the_mistake():
    with pytest.raises(LosslabError, match="its own string"):
        losslab.train(["model=softmax"])


@pytest.mark.parametrize(
    "arguments", ["train --help", "predict --help", "train loss=cee", "train -m seed=0,-1"]
)
def test_help_and_config_errors_import_no_torch(arguments):
    command, *rest = arguments.split()
    line = [sys.executable, "-X", "importtime", "-m", f"src.{command}", *rest]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert (
        "losslab.config.compose" in done.stderr
        and " torch" not in done.stderr
        and "Traceback" not in done.stderr
    )
    assert ("Settings" in done.stdout) == ("--help" in rest) == (done.returncode == 0)


@given(text=st.text("a1 ,=[](){}$\\'\"내é.*-~", min_size=1).filter(lambda t: t[0] not in "'\""))
def test_paths_reach_the_config_as_typed(text):
    assert value_of(quote_override(f"input={text}", multirun=False)) == text


def test_names_are_text_in_lists_and_sweep_only_under_m():
    overrides = ["data=table", "data.path=a,b (1).csv", "data.label=1e3", "data.drop=[합격, a b,'c,d',${x}]"]
    data = Composer.create().job([quote_override(override, False) for override in overrides]).config["data"]
    assert (Path(data["path"]).name, data["label"]) == ("a,b (1).csv", "1e3")
    assert data["drop"] == ["합격", "a b", "c,d", "${x}"]
    assert quote_override("data.label=a b,c", multirun=True) == "data.label='a b','c'"


def test_jobs_that_share_a_composition_get_their_own_values():
    shared = Composer.create()
    for overrides in (
        ["seed=1", "optimizer.lr=0.5"],
        ["seed=2", "optimizer.lr=${seed}"],
        ["seed=3", "optimizer.lr=1e-3"],
    ):
        assert shared.job(overrides) == Composer.create().job(overrides)
