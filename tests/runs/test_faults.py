"""Real processes and real signals."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from commands import board, call, execute, result, same_weights, spawn, untimed, wait_for

WORK = (
    "data.train_size=4000",
    "data.val_size=500",
    "data.batch_size=32",
    "model.hidden=[24]",
    "model.dropout=0.2",
    "augment.shift=1",
    "trainer.accelerator=cpu",
    "figures=false",
)
KINDS = {
    "run": (*WORK, "trainer.max_epochs=25"),
    "sweep": ("-m", *WORK, "trainer.max_epochs=14", "loss=ce,mse", "seed=0,1", "hydra.launcher.workers=2"),
}


@pytest.fixture(scope="module", params=KINDS)
def reference(request, tmp_path_factory):
    """The arguments, the uninterrupted result, and how long it took."""
    folder, arguments, start = (
        tmp_path_factory.mktemp("whole") / "out",
        KINDS[request.param],
        time.monotonic(),
    )
    assert execute("train", *arguments, f"hydra.run.dir={folder}")[0] == 0
    return arguments, folder, time.monotonic() - start


def survivors(group):
    found = []
    for process in psutil.process_iter(["status"]):
        try:
            if os.getpgid(process.pid) == group and process.info["status"] != psutil.STATUS_ZOMBIE:
                found.append(process)
        except ProcessLookupError:
            continue
    return found


def assert_resumes_to(whole, folder):
    assert call("train", f"resume={folder}") == 0
    for expected in (path.parent for path in whole.rglob("result.json")):
        run = folder / expected.relative_to(whole)
        same_weights(run, expected)
        same_weights(run, expected, "best")
        assert untimed(result(run)["history"]) == untimed(result(expected)["history"])
        assert result(run)["metrics"] == result(expected)["metrics"]
        assert [event.step for event in board(run).Scalars("val/acc")] == list(
            range(len(result(run)["history"]))
        )


def stop_by_signal(reference, folder, number):
    arguments, whole, _ = reference
    process = spawn("train", *arguments, f"hydra.run.dir={folder}")
    wait_for(lambda: any(folder.rglob("events*")))
    time.sleep(0.7)
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)  # Ctrl-C reaches the whole group
    out, errors = process.communicate(timeout=120)
    assert (process.returncode, errors) == (
        128 + number,
        "",
    ) and f"python -m src.train resume={folder}" in out
    statuses = {result(path.parent)["status"] for path in folder.rglob("result.json")}
    assert statuses == {"interrupted"} and any(folder.rglob("last.ckpt"))
    wait_for(lambda: not survivors(process.pid), 10)
    assert_resumes_to(whole, folder)


def kill_at_random(reference, folder, seed):
    arguments, whole, seconds = reference
    process, start = spawn("train", *arguments, f"hydra.run.dir={folder}"), time.monotonic()
    wait_for(lambda: any(folder.glob("*.json")))
    time.sleep(
        random.Random(seed).random() ** 0.5 * max(0, seconds - (time.monotonic() - start))
    )  # rarely the imports
    process.kill()
    process.communicate(timeout=60)
    wait_for(lambda: not survivors(process.pid), 10)
    readers = {
        ".json": lambda path: json.loads(path.read_text()),
        ".ckpt": torch.load,
        ".npz": lambda path: dict(np.load(path)),
    }
    for path in folder.rglob("*"):
        assert path.suffix not in readers or readers[path.suffix](path)
    assert_resumes_to(whole, folder)


@pytest.mark.parametrize("reference", ["run", pytest.param("sweep", marks=pytest.mark.faults)], indirect=True)
def test_ctrl_c_and_a_kill_lose_nothing(reference, tmp_path):
    stop_by_signal(reference, tmp_path / "stopped", signal.SIGINT)
    kill_at_random(reference, tmp_path / "killed", seed=0)


@pytest.mark.faults
def test_sigterm_saves_and_says_how_to_go_on(reference, tmp_path):
    stop_by_signal(reference, tmp_path / "out", signal.SIGTERM)


@pytest.mark.faults
@pytest.mark.parametrize("seed", range(1, 31))
def test_a_kill_at_any_moment_loses_nothing(reference, tmp_path, seed):
    kill_at_random(reference, tmp_path / "out", seed)


@pytest.mark.faults
def test_ctrl_c_saves_a_run_on_two_processes(tmp_path):
    folder = tmp_path / "out"
    process = spawn("train", *KINDS["run"], "trainer.devices=2", f"hydra.run.dir={folder}")
    wait_for(lambda: any(folder.glob("events*")))
    time.sleep(0.5)  # before the first regular save
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 130)
    assert result(folder)["status"] == "interrupted" and (folder / "checkpoints/last.ckpt").exists()
    wait_for(lambda: not survivors(process.pid), 10)


@pytest.mark.faults
def test_eight_simultaneous_starts_on_an_empty_cache(tmp_path):
    command = [
        Path(sys.executable).with_name("losslab"),
        "train",
        "model=softmax",
        "trainer.max_epochs=1",
        "figures=false",
    ]
    environment = os.environ | {"LOSSLAB_CACHE": str(tmp_path / "cache")}
    processes = [subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [process.wait(600) for process in processes] == [0] * 8
    assert [result(folder)["status"] for folder in Path("outputs").iterdir()] == ["completed"] * 8
