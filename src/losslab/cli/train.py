"""`train`: one run, a sweep, or the rest of either."""

from collections.abc import Sequence

from losslab.config.arguments import CommandLine
from losslab.runs.damage import checked_result
from losslab.runs.folders import SweepPlan, is_run
from losslab.runs.result import Result
from losslab.sweeps.requests import dispatch


def main(arguments: Sequence[str]) -> int:
    folder = dispatch(CommandLine.read("train", arguments))
    if is_run(folder):
        return int(Result.read(folder).status != "completed")
    # In a sweep, divergence is a finding.
    return int(not all(checked_result(job).finished for job in SweepPlan.read(folder).jobs))
