"""`eval`: score a run again, on its own splits or on other labelled data."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from losslab import terminal
from losslab.config.arguments import CommandLine
from losslab.config.compose import to_path
from losslab.config.resuming import with_moved_data
from losslab.errors import LosslabError, Unlabelled, explain
from losslab.jobs.summaries import show_metrics, show_model
from losslab.runs.folders import BEST, new_output
from losslab.runs.job import PLACES, override_key


def main(arguments: Sequence[str]) -> int:
    line = CommandLine.read("eval", arguments)
    settings = line.settings("run")
    options = settings["data"]

    from losslab.api.loading import load
    from losslab.config import build
    from losslab.evaluation.inputs import ReadOptions
    from losslab.evaluation.measures import measure, per_class
    from losslab.evaluation.model import for_each
    from losslab.evaluation.scoring import labelled, require_same_data, score_splits, score_together
    from losslab.figures.gallery import draw_run, draw_split

    run, folders = load(settings["run"], line.config_dir), [new_output()]
    run.require_usable()
    show_model(run.checkpoint, len(run.others) if settings["input"] else 0)
    if run.others and not settings["input"]:
        terminal.say(f"This is the first of {len(run.models)} splits. The sweep's report covers them all.")
    model = run.model
    draw: Callable[[Path], object]
    if settings["input"]:
        path = to_path(settings["input"])
        reading = {key: options[key] for key in ("encoding", "decimal", "sheet")}
        try:
            split, *others = for_each(run.models, lambda spec: labelled(path, spec, ReadOptions(**reading)))
        except Unlabelled as error:
            typed = [a for a in line.arguments if override_key(a).removeprefix("data.") not in PLACES]
            command = terminal.command("predict", *typed, "output=predictions.csv")
            raise LosslabError(f"{error}\nTo predict its classes: {command}") from error
        model, scored = score_together(run.models, [split, *others])
        splits = {"input": scored}
        draw = partial(draw_split, model=model, split=split, scored=splits["input"], name="input")
    elif run.result:
        data = build.dataset(with_moved_data(run.result.job, options, line.config_dir))
        require_same_data(run.result, data)
        splits = score_splits(run.model, data) or {"train": run.model.score(data.train)}
        if run.checkpoint == run.result.job.folder / BEST:  # a run's own figures are of its best checkpoint
            folders.insert(0, run.result.job.folder)
        draw = partial(draw_run, history=run.history, model=run.model, data=data, scores=splits)
    else:
        raise LosslabError(
            f"{run.checkpoint} is away from its run folder and its test split. Give input=PATH."
        )

    answers = {name: model.answers(scored) for name, scored in splits.items()}
    *_, last = splits
    rows = zip(run.classes, *per_class(answers[last]), strict=True)
    header = [f"class ({last})", "precision", "recall", "samples"]
    terminal.table(header, [(name, _share(p), _share(r), count) for name, p, r, count in rows])
    metrics = measure(answers, run.classes)
    for name in splits:
        show_metrics(metrics, name, name == last)
    for folder in folders:  # a run that someone has shared may be read-only
        try:
            draw(folder)
        except OSError as error:
            terminal.say(f"No figures in {terminal.short(folder)}. {explain(error)}", "yellow")
        else:
            terminal.say(f"Figures: {terminal.short(folder / 'figures')}")
            break
    return 0


def _share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.2%}"
