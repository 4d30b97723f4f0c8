"""`report`: a sweep's comparison, again."""

from collections.abc import Sequence

from losslab.config.arguments import CommandLine
from losslab.config.compose import to_path
from losslab.sweeps.report import report


def main(arguments: Sequence[str]) -> int:
    settings = CommandLine.read("report", arguments).settings("run")
    folder = to_path(settings["run"])
    report(folder, {key: value for key, value in settings["compare"].items() if value is not None})
    return 0
