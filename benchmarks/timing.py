"""Timing losslab from outside, and printing the results as Markdown."""

import contextlib
import io
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
import torch

import losslab

ROOT = Path(__file__).parents[1]


def epoch_seconds(*arguments, fresh=False):
    """Per model and epoch, with validation, logging and checkpoints on. For a sweep, the workers'
    training time is divided by the number that ran side by side; a `fresh` process starts them together."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        train = partial(process, "-m", "src.train") if fresh else losslab.train
        train(*arguments, "figures=false", f"hydra.run.dir={folder}")
        results = [json.loads(path.read_text()) for path in Path(folder).rglob("result.json")]

    def share(environment):
        return environment["threads"] / torch.get_num_threads() / environment["cohort"]

    return statistics.mean(
        record["seconds"] * share(run["environment"]) for run in results for record in run["history"]
    )


def process(*arguments):
    """Wall seconds and peak megabytes of a Python process with its children."""
    start, peak = time.perf_counter(), 0
    child = psutil.Popen(
        [sys.executable, *map(str, arguments)], cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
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
    seconds, errors = time.perf_counter() - start, child.stderr.read().decode()
    if code and "Unknown key" not in errors:  # one row times that very error
        raise RuntimeError(errors)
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
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
