import re
import sys
from pathlib import Path

import pytest

import losslab
from commands import ROOT, TINY, call, interrupted, result, rows, same_weights, weights
from losslab.config.compose import Composer
from losslab.errors import LosslabError


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    """The files of docs/extending.md, each of whose blocks opens with its path."""
    for path, content in re.findall(
        r"```\w+\n# (\S+\.(?:py|yaml))\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S
    ):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for name in ("focal", "residual", "broken", "mine"):
        sys.modules.pop(name, None)


def test_the_docs_loss_trains_in_a_cohort_and_is_cross_entropy_at_gamma_0(train):
    sweep = train("-m", "--config-dir", "my_conf", *TINY, "loss=focal", "loss.gamma=0,2").folder.parent
    same_weights(sweep / "loss.gamma-0", train(*TINY).folder, tolerance=1e-6)
    plain, focused = (result(sweep / f"loss.gamma-{gamma}") for gamma in (0, 2))
    assert (
        focused["history"][0]["train/loss"] < plain["history"][0]["train/loss"]
        and plain["environment"]["cohort"] == 2
    )


def test_an_unknown_key_of_the_users_class_is_named(train):
    with pytest.raises(LosslabError, match="Did you mean 'gamma'"):
        train("--config-dir", "my_conf", *TINY, "loss=focal", "+loss.gama=1")


def test_the_docs_head_resumes_and_loads_only_with_its_config_dir(capsys):
    interrupted(
        0,
        "--config-dir",
        "my_conf",
        "data=xor",
        "model=residual",
        "trainer.max_epochs=3",
        "hydra.run.dir=run",
    )
    assert call("train", "resume=run") == call("eval", "run=run") == 1
    assert capsys.readouterr().err.count("--config-dir") == 2
    assert (
        call("train", "resume=run", "--config-dir", "my_conf")
        == call("eval", "run=run", "--config-dir", "my_conf")
        == 0
    )
    assert losslab.load("run", config_dir="my_conf").predict([[1, 1], [1, -1]]).prediction == ["0", "1"]


def test_a_head_may_write_to_its_input(train):
    source = Path("residual.py").read_text()
    Path("residual.py").write_text(
        source.replace("x = self.first(x)", "x += self.last.bias; x = self.first(x)")
    )
    run = train("--config-dir", "my_conf", "data=xor", "model=residual")
    assert run.metrics["val/acc"] == run.history[run.metrics["epoch"]]["val/acc"] > 0.9


def test_an_optimiser_that_calls_its_closure_again_keeps_to_the_schedule(train):
    Path("my_conf/optimizer").mkdir()
    Path("my_conf/optimizer/lbfgs.yaml").write_text("{_target_: torch.optim.LBFGS, lr: 0.1, max_iter: 3}")
    run = train(
        "--config-dir", "my_conf", *TINY, "optimizer=lbfgs", "data.batch_size=full", "scheduler.warmup=0"
    )
    assert [record["train/lr"] for record in run.history] == [0.1, 0.05]


def test_a_loss_that_raises_fails_only_its_own_job(capsys):
    Path("broken.py").write_text(
        "from focal import Focal\nclass Broken(Focal):\n    def terms(*_): return 1 / 0"
    )
    Path("my_conf/loss/broken.yaml").write_text("_target_: broken.Broken")
    assert (
        call(
            "train",
            "-m",
            "--config-dir",
            "my_conf",
            *TINY,
            "figures=false",
            "loss=broken,ce",
            "hydra.sweep.dir=s",
        )
        == 1
    )
    assert [row["status"] for row in rows("s/runs.csv")] == ["failed", "completed"]
    assert "loss-broken failed: ZeroDivisionError" in capsys.readouterr().err
    assert "Traceback" in Path("s/loss-broken/train.log").read_text()


def own_loss(body, settings=""):
    Path("mine.py").write_text(f"from losslab.models.losses import Loss\nclass Mine(Loss):\n{body}")
    Path("my_conf/loss/mine.yaml").write_text(f"_target_: mine.Mine\n{settings}")
    return "--config-dir", "my_conf", *TINY, "loss=mine"


def test_a_loss_with_a_plain_constructor_keeps_its_own_parameter_in_a_cohort(train):
    arguments = own_loss(
        "    def __init__(self, gamma): self.gamma = gamma\n"
        "    def terms(self, z, t, link): return -t * (1 - link.p(z)) ** self.gamma * link.log_p(z)",
        "gamma: 1",
    )
    sweep = train("-m", *arguments, "loss.gamma=1,5").folder.parent
    assert result(sweep / "loss.gamma-5")["environment"]["cohort"] == 2
    same_weights(sweep / "loss.gamma-5", train(*arguments, "loss.gamma=5").folder, tolerance=1e-6)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("-t * z.log_softmax(-1)", "along the batch axis.*class axis is -2"),
        ("-t * (z - z.detach().logsumexp(2, True))", "along the batch axis"),
        ("-t * z.log_softmax(0)", "along the members axis"),
        ("(-t * z.log_softmax(-2)).sum(-2)", "one term for each class and sample"),
    ],
)
def test_a_loss_over_the_wrong_axis_is_refused(train, terms, message):
    with pytest.raises(LosslabError, match=message):
        train(*own_loss(f"    def terms(self, z, t, link): return {terms}"))


@pytest.mark.parametrize(
    "body",
    [
        "    def terms(self, z, t, link): return -t * z.log_softmax(1)",
        "    def terms(self, z, t, link): return -t * link.log_p(z + 0.1 * z.clone().normal_())",
        "    per_sample = False\n"
        "    def terms(self, z, t, link): return -t * link.p(z) / link.p(z).mean(-1, True)",
    ],
)
def test_a_sound_loss_of_an_unusual_kind_trains(train, body):
    assert train(*own_loss(body)).status == "completed"


def test_class_weights_apply_to_a_users_loss(train):
    shared = ("--config-dir", "my_conf", *TINY, "loss.class_weight=[1,9]")
    same_weights(train(*shared, "loss=focal", "loss.gamma=0").folder, train(*shared).folder, tolerance=1e-6)


def test_a_head_whose_hidden_is_a_number_joins_a_sweep(train):
    for path in map(Path, ("residual.py", "my_conf/model/residual.yaml")):
        path.write_text(path.read_text().replace("width", "hidden"))
    sweep = train(
        "-m", "--config-dir", "my_conf", "data=xor", "model=residual", "model.hidden=4,8"
    ).folder.parent
    assert [row["status"] for row in rows(sweep / "runs.csv")] == ["completed"] * 2


def test_a_head_too_large_for_memory_gets_a_message(train):
    with pytest.raises(LosslabError, match="does not fit in memory"):
        train("--config-dir", "my_conf", "data=xor", "model=residual", "model.width=100000000000000")


def test_a_users_head_starts_its_sigmoids_at_one_in_c(train):
    frozen = ("data=eight_points", "model=residual", "optimizer.lr=1e-30", "trainer.max_epochs=1")
    bias = weights(train("--config-dir", "my_conf", *frozen, "loss=mse").folder)["last.bias"]
    assert bias.sigmoid().tolist() == pytest.approx([1 / 3] * 3, abs=0.03)


def test_a_data_option_that_inherits_table_has_the_table_defaults():
    Path("my_conf/data").mkdir()
    Path("my_conf/data/mine.yaml").write_text("{defaults: [table], path: a.csv}")
    composer = Composer.create(config_dir="my_conf")
    for model in ("model=softmax", "model=mlp"):
        mine, table = (
            composer.job(["data=mine", model]),
            composer.job(["data=table", "data.path=a.csv", model]),
        )
        assert mine.config == table.config and mine.value("trainer.max_epochs") == 20
