"""`train`: one run, a sweep, or the rest of either."""

from collections.abc import Sequence

from losslab.config.arguments import CommandLine
from losslab.runs.damage import examined
from losslab.runs.folders import SweepPlan, is_run
from losslab.runs.result import Result
from losslab.sweeps.requests import carry_out


def main(arguments: Sequence[str]) -> int:
    folder = carry_out(CommandLine.read("train", arguments))
    if is_run(folder):
        return int(Result.read(folder).status != "completed")
    # In a sweep, divergence is a finding.
    return int(not all(examined(job).finished for job in SweepPlan.read(folder).jobs))
