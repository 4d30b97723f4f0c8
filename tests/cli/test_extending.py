import re
import sys
from pathlib import Path

import pytest

import losslab
from commands import ROOT, TINY, call, interrupted, result, rows, same_weights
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
    for name in ("focal", "residual", "broken"):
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
    assert run.metrics["val/acc"] == max(record["val/acc"] for record in run.history) > 0.9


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
