import os
from pathlib import Path

from commands import TINY, call, result, rows, same_weights

NOTED = """
import inspect, os, signal, time
from pathlib import Path
from losslab.models.losses import CrossEntropy

class Noted(CrossEntropy):
    def __init__(self, main, dies):
        if not any(frame.function == "member" for frame in inspect.stack(0)):
            return  # planning only looks at it
        folder = Path(__file__).parent
        if os.getpid() == main:  # hold this process back until the helper has had two cohorts
            deadline = time.monotonic() + 120
            while len(list(folder.glob("helper-*"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
        else:
            first = not any(folder.glob("helper-*"))
            (folder / f"helper-{os.getpid()}-{time.time_ns()}").touch()
            if first and dies:
                os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_second_worker_takes_cohorts_and_its_death_costs_only_the_one_that_it_had(
    train, monkeypatch, capsys
):
    Path("noted.py").write_text(NOTED)
    Path("conf/loss").mkdir(parents=True)
    Path("conf/loss/noted.yaml").write_text(f"{{_target_: noted.Noted, main: {os.getpid()}, dies: true}}")
    monkeypatch.syspath_prepend(Path.cwd())
    arguments = ("--config-dir", "conf", *TINY, "loss=noted", "figures=false", "trainer.accelerator=cpu")
    assert call("train", "-m", *arguments, "seed=0,1,2", "hydra.launcher.workers=2", "hydra.run.dir=s") == 1
    assert [row["status"] for row in rows("s/runs.csv")] == ["completed", "failed", "completed"]
    assert "seed-1 failed: Its worker process died" in capsys.readouterr().err
    assert len({path.name.split("-")[1] for path in Path().glob("helper-*")}) == 2  # it was replaced
    assert call("train", "resume=s", "--config-dir", "conf") == 0
    for seed in range(3):
        same_weights(f"s/seed-{seed}", train(*TINY, "engine=cohort", f"seed={seed}").folder)
        assert result(f"s/seed-{seed}")["status"] == "completed"
