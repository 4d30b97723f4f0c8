"""Running the commands, and reading what they leave."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from losslab.cli.main import main
from losslab.config import build
from losslab.jobs.member import Member

ROOT = Path(__file__).parents[1]
TINY = ("data=xor", "data.samples=200", "model.hidden=[8]", "trainer.max_epochs=2")


def spawn(command, *arguments, **options):
    """The real command in a process group of its own."""
    line = [sys.executable, "-m", f"src.{command}", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(line, cwd=ROOT, start_new_session=True, **pipes, **options)


def execute(command, *arguments, **options):
    process = spawn(command, *arguments, **options)
    out, err = process.communicate(timeout=900)
    return process.returncode, out, err


def call(*arguments):
    """`losslab ...` in this process. Returns the exit code."""
    argv = ["losslab", *map(str, arguments)]
    with mock.patch("sys.argv", argv), mock.patch("losslab.cli.main.gc"), pytest.raises(SystemExit) as stop:
        main()
    build.forget_data()  # as the end of the process would
    return stop.value.code


def interrupted(epoch, *arguments):
    """Train in this process, which sends itself SIGTERM when the epoch ends."""
    end_epoch = Member.end_epoch

    def end_and_signal(self, *arguments):
        end_epoch(self, *arguments)
        if len(self.progress.history) == epoch + 1:
            os.kill(os.getpid(), signal.SIGTERM)

    with mock.patch.object(Member, "end_epoch", end_and_signal):
        assert call("train", "figures=false", "trainer.accelerator=cpu", *arguments) == 143


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def result(folder):
    return json.loads((Path(folder) / "result.json").read_text())


def weights(folder, name="last"):
    return torch.load(Path(folder) / f"checkpoints/{name}.ckpt", weights_only=True)["weights"]


def same_weights(a, b, name="last", tolerance=0.0):
    torch.testing.assert_close(weights(a, name), weights(b, name), rtol=0, atol=tolerance)


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def board(folder):
    return EventAccumulator(str(folder)).Reload()


def untimed(history):
    return [{key: value for key, value in record.items() if key != "seconds"} for record in history]


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
        if path.is_file()
    }
