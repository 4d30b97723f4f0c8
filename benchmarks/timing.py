"""Timing losslab from outside, and printing the results as Markdown."""

import contextlib
import io
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

import psutil

import losslab

ROOT = Path(__file__).parents[1]


def epoch_seconds(*arguments):
    """Of a single run in this process, by its own clock, with validation, logging and checkpoints on."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        run = losslab.train(*arguments, "figures=false", f"hydra.run.dir={folder}")
        return statistics.mean(record["seconds"] for record in run.history)


def from_commands(epochs, jobs, *arguments):
    """Seconds per model and epoch from the wall time of whole commands: what the epochs after the first add,
    and all of the longer command's time, with its start-up, scoring and report."""
    short, long = (
        command("train", *arguments, "figures=false", f"trainer.max_epochs={n}")[0] for n in (1, epochs)
    )
    return (long - short) / (jobs * (epochs - 1)), long / (jobs * epochs)


def process(*arguments):
    """Wall seconds and peak megabytes of a Python process with its children."""
    errors = tempfile.TemporaryFile()  # noqa: SIM115  (a pipe would fill up)
    start, peak = time.perf_counter(), 0
    child = psutil.Popen(
        [sys.executable, *map(str, arguments)], cwd=ROOT, stdout=subprocess.DEVNULL, stderr=errors
    )
    family, listed = [child], start
    while True:
        with contextlib.suppress(psutil.Error):
            if time.perf_counter() - listed > 1:
                family, listed = [child, *child.children(recursive=True)], time.perf_counter()
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            code = child.wait(0.02)
            break
    seconds = time.perf_counter() - start
    with errors:
        errors.seek(0)
        if code and "Unknown key" not in (said := errors.read().decode()):  # one row times that very error
            raise RuntimeError(said)
    return seconds, peak / 1e6


def command(name, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        return process(
            "-m", f"src.{name}", *arguments, *([f"hydra.run.dir={folder}"] if name == "train" else [])
        )


def in_turn(rounds, **measures):
    """Each measure's median. They take turns, so that a busy spell on the machine hits them all."""
    taken = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: _median([one[name] for one in taken]) for name in measures}


def _median(values):
    if isinstance(values[0], dict):
        return {key: _median([value[key] for value in values]) for key in values[0]}
    if isinstance(values[0], tuple):
        return tuple(map(_median, zip(*values, strict=True)))
    return statistics.median(values)


def table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print(flush=True)
