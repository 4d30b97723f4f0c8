"""`export`: a run as one ONNX file."""

from collections.abc import Sequence

from losslab import terminal
from losslab.config.arguments import CommandLine
from losslab.config.compose import to_path
from losslab.jobs.summaries import show_model


def main(arguments: Sequence[str]) -> int:
    line = CommandLine.read("export", arguments)
    settings = line.settings("run", "output")

    from losslab.api.exporting import PROBES, export
    from losslab.api.loading import load

    run, output = load(settings["run"], line.config_dir), to_path(settings["output"])
    gap = export(run, output)
    show_model(run.checkpoint, len(run.others))
    terminal.say(
        f"On {PROBES} made-up inputs, onnxruntime's probabilities are within {gap:.1e} of predict's."
    )
    terminal.say(f"Exported: {terminal.short(output)}")
    return 0
