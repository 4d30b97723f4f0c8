"""A study's findings in plain words."""

import math

from losslab.evaluation.metrics import METRICS, gain
from losslab.studies.study import Pair, Panel, Study, count_lost
from losslab.studies.trials import NoBestRun, best_runs

RIVALS = 8  # named in a verdict
CAVEATS = 16  # about single settings or folders
_RATE_SENSITIVE = {"loss", "model", "model.link", "optimizer"}


def verdict(panel: Panel) -> list[str]:
    """A headline, then a sentence for each rival of the leading setting."""
    leader, metric = panel.settings[0], METRICS[panel.metric]
    if not leader.tested:
        return ["No test split to compare on." if leader.chosen.completed else "No run has completed."]
    value = metric.show(leader.chosen.mean(f"test/{panel.metric}"))
    pairs = [pair for pair in panel.pairs if pair.first is leader]
    if not pairs:
        return [f"Test {metric.title} is {value}. There is no other completed setting to compare with."]
    if all(pair.difference.seeds < 2 for pair in pairs):
        advice = "Add seed=0,1,2." if len(leader.chosen.runs) == 1 else "The other seeds have not completed."
        return [f"One seed cannot tell a difference from noise, so nothing is claimed. {advice}"]
    beaten = sum(pair.decided and _first_leads(pair, panel.metric) for pair in pairs)
    leads = f"{leader.name} has the {'highest' if metric.is_score else 'lowest'} test {metric.title}, {value}"
    if beaten == len(pairs):
        headline = f"{leader.name} wins, with {value} test {metric.title}."
    elif beaten:
        headline = f"{leads}, but beats only {beaten} of its {len(pairs)} rivals beyond noise."
    else:
        headline = f"No winner: {leads}, but its lead may be noise."
    more = [f"... and {len(pairs) - RIVALS} more in the report."] if len(pairs) > RIVALS else []
    return [headline, *(sentence(pair, panel.metric) for pair in pairs[:RIVALS]), *more]


def sentence(pair: Pair, metric: str) -> str:
    gap, names = pair.difference, [pair.first.name, pair.second.name]
    if math.isnan(gap.margin):
        return f"{names[0]} and {names[1]}: too few seeds in common to say."
    mean = gap.mean
    if pair.decided and not _first_leads(pair, metric):
        mean, names = -mean, names[::-1]
    scale, style, unit = (100, "+.2f", " points") if METRICS[metric].is_score else (1, "+.4f", "")
    middle, low, high = (format(scale * x, style) for x in (mean, mean - gap.margin, mean + gap.margin))
    size = f"{middle}{unit} (95% interval {low} to {high})"
    if pair.decided:
        return f"{names[0]} is better than {names[1]}: {size}."
    why = " That is not sure enough once all pairs are allowed for." if abs(mean) > gap.margin else ""
    return f"{names[0]} and {names[1]}: no detectable difference, {size}.{why}"


def _first_leads(pair: Pair, metric: str) -> bool:
    return gain(f"test/{metric}", pair.difference.mean) > 0


def baseline(panel: Panel) -> str:
    """What the panel is judged by, and what always answering the commonest class would score."""
    trial = panel.settings[0].chosen
    if not trial.completed:
        return ""
    why = ", as the classes are unequal" * (trial.job.value("metric") == "auto" and panel.metric != "acc")
    text = f"Judged by {METRICS[panel.metric].title} (metric={panel.metric}{why})."
    majority = trial.mean("test/majority")
    return text if math.isnan(majority) else f"{text} The majority baseline is {majority:.2%} test accuracy."


def search(study: Study) -> list[str]:
    if not (pruned := sum(run.status == "pruned" for run in study.runs)):
        return []
    return [
        f"The staged search pruned {pruned} of {len(study.runs)} runs: hopeless rates, and the other seeds "
        "of what was not chosen. runs.csv lists them all."
    ]


def best(study: Study) -> str:
    try:
        run, *_ = best_runs(study.trials)
    except NoBestRun as reason:
        return f"The sweep has no best run, as {reason}. Give predict and eval one job's folder."
    return f"Best by validation, and what predict and eval use: {run.job.folder.name}"


def caveats(study: Study) -> list[str]:
    found = [*study.ignored]
    found += [
        f"{run.job.folder.name} is left out: {run.error} Resuming the sweep mends it."
        for run in study.runs
        if run.status == "damaged"
    ]
    for panel in study.panels:
        for setting in panel.settings:
            name, trial = f"{panel.title} {setting.name}".strip(), setting.chosen
            found += [
                f"{name}: the chosen {trial.job.describe([key])} is at the edge of its grid, "
                "so a better one may lie beyond."
                for key in study.tuned
                if setting.at_edge(key)
            ]
            if 0 < len(trial.completed) < len(trial.runs):
                share = f"{len(trial.completed)} of {len(trial.runs)}"
                found.append(f"{name}: its means cover only the {share} runs that completed.")
    if len(found) > CAVEATS:
        found[CAVEATS:] = [f"... and {len(found) - CAVEATS:,} more such; see summary.csv and runs.csv."]
    if "optimizer.lr" not in study.varied and _RATE_SENSITIVE & set(study.compared):
        found.append(
            "The learning rate was not tuned, so this partly shows which setting the given rate suits. "
            "For a fair verdict sweep optimizer.lr too, as experiment=compare_losses does."
        )
    if counts := counted(count_lost(study.runs)):
        found.append(f"Of {len(study.runs)} runs, {' and '.join(counts)}.")
    return found


def counted(causes: dict[str, int]) -> list[str]:
    return [f"{count} {cause}" for cause, count in causes.items() if count]
