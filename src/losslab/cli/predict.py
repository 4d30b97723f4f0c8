"""`predict`: a run's classes for pictures or a table's rows."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from losslab import terminal
from losslab.config.arguments import CommandLine
from losslab.config.compose import to_path
from losslab.errors import LosslabError
from losslab.jobs.summaries import show_model
from losslab.runs.folders import new_output

ROWS_SHOWN = 100


def main(arguments: Sequence[str]) -> int:
    line = CommandLine.read("predict", arguments)
    settings = line.settings("run", "input")
    output = to_path(settings["output"]) if settings["output"] else None
    if settings["submission"] and not output:
        raise LosslabError("submission=true needs output=FILE.csv.")
    if output:
        _check_output(output, to_path(settings["input"]))

    from losslab.api.loading import load
    from losslab.data.pictures.files import SHEET

    run = load(settings["run"], line.config_dir)
    predictions = run.predict(settings["input"], **settings["data"])
    if output and predictions:
        (predictions.write_submission if settings["submission"] else predictions.write_csv)(output)

    show_model(run.checkpoint, len(run.others))
    if predictions:
        sure = ["" if math.isnan(p) else f"{p:.1%}" for p in predictions.confidence[:ROWS_SHOWN]]
        rows = zip(
            predictions.input, *predictions.identifier.values(), predictions.prediction, sure, strict=False
        )
        terminal.table(["input", *predictions.identifier, "prediction", "confidence"], rows)
    if len(predictions) > ROWS_SHOWN:
        counts = ", ".join(
            f"{name}: {count:,}" for name, count in Counter(predictions.prediction).most_common(12)
        )
        terminal.say(
            f"... {len(predictions):,} in all ({counts}).{'' if output else ' output=FILE.csv writes them.'}"
        )
    if output and predictions:
        terminal.say(f"Predictions: {terminal.short(output)}")
    if predictions.seen.previews:
        stem = output.with_suffix("") if output else new_output()
        sheet = stem.with_name(stem.name + SHEET)
        predictions.write_contact_sheet(sheet)
        terminal.say(f"What the model saw: {terminal.short(sheet)}")
    for problem in predictions.unreadable:
        terminal.complain(f"error: {problem}")
    return int(bool(predictions.unreadable))


def _check_output(output: Path, source: Path) -> None:
    """Only earlier predictions may be replaced."""
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise LosslabError(f"output must name a .csv file, and {output} does not.")
    if output.exists():
        with output.open("rb") as file:
            start = file.readline()
        if output == source or (start and not start.startswith(b"input,prediction,confidence")):
            raise LosslabError(
                f"output: {output} holds something other than full predictions, and is not overwritten."
            )
