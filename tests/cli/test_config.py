import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import losslab
from commands import ROOT, call
from losslab import build
from losslab.cli.compose import Composer
from losslab.cli.quoting import quote_override
from losslab.cli.resume import value_of
from losslab.cli.rules import RULES
from losslab.cli.shipped import CONF, GROUPS
from losslab.errors import LosslabError
from losslab.runs.job import flatten

OPTIONS = [
    f"{path.parent.name}={path.stem}"
    for path in sorted(CONF.glob("*/*.yaml"))
    if path.parent.name != "table_defaults"
]


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_composes_and_names_something_that_takes_its_keys(option):
    job = Composer.create().job(
        [option, *(["data.path=x"] if option in ("data=table", "data=folder") else [])]
    )
    assert all(key in RULES or key.endswith("_target_") for key in flatten(job.config))
    for group in set(GROUPS) - {"data"}:
        settings = {key: value for key, value in job.config[group].items() if key != "class_weight"}
        assert build.factory(group, settings).keywords.keys() == settings.keys() - {"_target_"}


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
        ("data.path=a.csv", "It needs data=folder or data=table."),
        ("epochs=3", "Did you mean 'trainer.max_epochs'?"),
        ("model.hidden=64", "a list in brackets"),
        ("optimizer.lr=-1", "optimizer.lr=-1 is not valid: it must be a number above 0"),
        ("optimizer.lr=nan", "optimizer.lr=NaN is not valid"),
        ("data.batch_size=0", "data.batch_size=0 is not valid"),
        ("seed=1.5", "seed=1.5 is not valid"),
        ("loss=hinge loss.label_smoothing=0.1", "must be 0 under loss=hinge"),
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
        "losslab.cli.compose" in done.stderr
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
