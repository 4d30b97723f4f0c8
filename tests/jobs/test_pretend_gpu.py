"""The path that a GPU takes, on a device that only pretends. It is no substitute for `make test-gpu`."""

import json
import subprocess
import sys
from pathlib import Path

from commands import ROOT, interrupted, result, same_weights

WORK = (
    "data.train_size=256 data.val_size=100 data.batch_size=64 model.hidden=[8] model.dropout=0.1 "
    "model.batch_norm=true model.bias=false augment.shift=1 augment.elastic=1 augment.fade=0.5 penalty=l2 "
    "loss.class_weight=balanced trainer.max_epochs=3 trainer.log_every_n_steps=2 figures=false"
)


def test_both_engines_train_and_resume_without_a_copy_in_any_step(train):
    grid = "-m loss=mse,bce,ce,hinge hydra.launcher.workers=1"
    interrupted(0, *WORK.split(), "hydra.run.dir=run")
    interrupted(0, *WORK.split(), *grid.split(), "hydra.run.dir=sweep")
    commands = [
        "resume=run",
        "resume=sweep",
        f"{WORK} hydra.run.dir=new",
        f"{WORK} {grid} hydra.run.dir=new_sweep",
    ]
    done = subprocess.run(
        [sys.executable, ROOT / "tests/pretend_gpu.py", *commands], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {"steps": 2 * 8 + 2 * 12, "copies": []}
    expected = train(*WORK.split()).folder
    for folder, engine in [
        ("run", "lightning"),
        ("new", "lightning"),
        ("sweep/loss-ce", "cohort"),
        ("new_sweep/loss-ce", "cohort"),
    ]:
        assert result(folder)["environment"]["engine"] == engine
        same_weights(Path(folder), expected, tolerance=1e-4)
