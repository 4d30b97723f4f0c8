"""`eval`: score a run again, on its own splits or on other labelled data."""

import math
from collections.abc import Sequence

from losslab import terminal
from losslab.cli.checks import check_stored
from losslab.cli.compose import CommandLine, Composer, to_path
from losslab.cli.summaries import show_metrics
from losslab.cli.trust import require_trusted
from losslab.errors import LosslabError
from losslab.runs.folders import new_output


def main(arguments: Sequence[str]) -> int:
    line = CommandLine.read("eval", arguments)
    settings = line.settings("run")

    from losslab import build
    from losslab.api import load
    from losslab.evaluation.assess import assess, labelled, require_same_data
    from losslab.evaluation.metrics import measure, per_class
    from losslab.figures.gallery import draw_run, draw_split
    from losslab.runs.checkpoints import BEST
    from losslab.runs.scores import Scored

    run = load(settings["run"], line.config_dir)
    run.require_usable()
    terminal.say(f"Model: {terminal.short(run.checkpoint)}")
    folder = new_output()
    splits: dict[str, Scored] = {}
    if settings["input"]:
        name, split = "input", labelled(to_path(settings["input"]), run.model.blueprint, **settings["data"])
        draw_split(folder, run.model, split, name)
    elif run.result:
        job = run.result.job
        require_trusted(
            Composer.create("train", line.config_dir), {"data": job.config["data"]}, job.choices, job.folder
        )
        check_stored(job)
        data = build.dataset(job)
        require_same_data(run.result, data)
        splits, metrics = assess(run.model, data)
        name, split = (
            ("test", data.test)
            if splits.get("test")
            else ("val", data.val)
            if splits
            else ("train", data.train)
        )
        if run.checkpoint == job.folder / BEST:  # a run's own figures are of its best checkpoint
            folder = job.folder
        draw_run(folder, run.history, run.model, data)
    else:
        raise LosslabError(
            f"{run.checkpoint} is away from its run folder, so it has no test split. Give input=PATH."
        )

    scored = splits.get(name) or run.model.score(split)
    metrics = metrics if splits else measure({name: scored}, run.model.blueprint.link)
    rows = zip(run.classes, *per_class(scored, len(run.classes)), strict=True)
    terminal.table(
        [f"class ({name})", "precision", "recall", "samples"],
        [(c, _share(p), _share(r), n) for c, p, r, n in rows],
    )
    for shown in splits or [name]:
        show_metrics(metrics, shown)
    terminal.say(f"Figures: {terminal.short(folder / 'figures')}")
    return 0


def _share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.2%}"
