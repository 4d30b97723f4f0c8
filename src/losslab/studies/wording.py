"""A study's findings in plain words."""

import math

from losslab.evaluation.metrics import METRICS, gain
from losslab.studies.overview import Overview
from losslab.studies.panels import Pair, Panel
from losslab.studies.settings import NoBestRun, best_runs, count_lost
from losslab.studies.statistics import LEVEL
from losslab.studies.study import Study

RIVALS = 8  # named in a verdict
CAVEATS = 16  # about single settings or folders
_RATE_SENSITIVE = {"loss", "model", "model.link", "optimizer"}


def verdicts(study: Study) -> list[tuple[str, list[str]]]:
    """Each under its title: those over many data sets, and those of the panels that these do not cover."""
    found = [(overview.title, overall(overview)) for overview in study.overviews if overview.ranked]
    return found + [(panel.title, verdict(panel)) for panel in study.separate]


def verdict(panel: Panel) -> list[str]:
    """A headline, then a sentence for each rival of the leading setting."""
    leader, metric = panel.settings[0], METRICS[panel.metric]
    if not leader.tested:
        return ["No test split to compare on." if leader.chosen.completed else "No run has completed."]
    value = metric.show(leader.chosen.mean(f"test/{panel.metric}"))
    pairs = [pair for pair in panel.pairs if pair.first == leader.name]
    if not pairs:
        return [f"Test {metric.title} is {value}. There is no other completed setting to compare with."]
    if all(pair.difference.repeats < 2 for pair in pairs):
        advice = "Add seed=0,1,2." if len(leader.chosen.runs) == 1 else "The other runs have not completed."
        return [f"One seed cannot tell a difference from noise, so nothing is claimed. {advice}"]
    beaten = sum(pair.decided and _first_leads(pair, panel.metric) for pair in pairs)
    leads = f"{leader.name} has the {'highest' if metric.is_score else 'lowest'} test {metric.title}, {value}"
    wins = f"{leader.name} wins, with {value} test {metric.title}."
    more = [f"... and {len(pairs) - RIVALS} more in the report."] if len(pairs) > RIVALS else []
    headline = _headline(pairs, beaten, leads, wins, panel.metric)
    return [headline, *(sentence(pair, panel) for pair in pairs[:RIVALS]), *more]


def _headline(pairs: list[Pair], beaten: int, leads: str, wins: str, metric: str) -> str:
    if beaten == len(pairs):
        return wins
    if beaten:
        return f"{leads}, but beats only {beaten} of its {len(pairs)} rivals beyond noise."
    if all(pair.equal for pair in pairs):
        return f"Practically equal: {leads}, and every rival is surely within {_margin(pairs[0], metric)}."
    return f"Not enough evidence for a winner: {leads}, but its lead may be noise."


def sentence(pair: Pair, panel: Panel) -> str:
    gap, names = pair.difference, [pair.first, pair.second]
    if math.isnan(gap.margin):
        return f"{names[0]} and {names[1]}: too few runs in common to say."
    if pair.decided:
        turn = 1 if _first_leads(pair, panel.metric) else -1
        return (
            f"{' is better than '.join(names[::turn])}: {_size(turn * gap.mean, gap.margin, panel.metric)}."
        )
    return _undecided(pair, panel.metric, _what_would_settle(pair, panel))


def _undecided(pair: Pair, metric: str, advice: str) -> str:
    gap = pair.difference
    both, size = f"{pair.first} and {pair.second}", _size(gap.mean, gap.margin, metric)
    if pair.equal:
        return f"{both} are practically equal, within {_margin(pair, metric)}: {size}."
    corrected = abs(gap.mean) > gap.margin and gap.p < LEVEL
    why = " That is not sure enough once all pairs are allowed for." if corrected else ""
    return f"{both}: not enough evidence, {size}.{why} {advice}"


def _what_would_settle(pair: Pair, panel: Panel) -> str:
    """If the gap stays as it is, its interval must come to exclude zero or to fit within the margin."""
    gap = pair.difference
    # The correction for all pairs costs a third.
    wanted = max(0.7 * abs(gap.mean), pair.margin - abs(gap.mean))
    repeats = gap.repeats_for(wanted)
    if not repeats:
        more = "rows" if panel.overlap else "test samples"
        times = max(2, math.ceil((max(gap.floor, gap.margin / 2) / wanted) ** 2))
        return f"More runs cannot settle it; about {times:,} times the {more} might."
    if len(panel.settings[0].grids) == 1:
        return f"About {repeats} seeds would settle it."
    if panel.job.value("data.fold") is not None:
        repeats = math.ceil(repeats / panel.job.value("data.folds"))
    return f"About {repeats} values of data.split_seed would settle it."


def _size(mean: float, margin: float, metric: str) -> str:
    scale, style, unit = (100, "+.2f", " points") if METRICS[metric].is_score else (1, "+.4f", "")
    middle, low, high = (format(scale * x, style) for x in (mean, mean - margin, mean + margin))
    return f"{middle}{unit}" + f" (95% interval {low} to {high})" * (not math.isnan(margin))


def _margin(pair: Pair, metric: str) -> str:
    points = 100 * pair.margin
    return f"{points:g} point{'s' * (points != 1)}" if METRICS[metric].is_score else f"{pair.margin:g}"


def _first_leads(pair: Pair, metric: str) -> bool:
    return gain(f"test/{metric}", pair.difference.mean) > 0


def overall(overview: Overview) -> list[str]:
    """The verdict over several data sets, as `verdict` gives it for one."""
    ranks, count = overview.ranks(), len(overview.panels)
    leader, metric = overview.names[ranks.argmin()], overview.panels[0].metric
    pairs = [pair for pair in overview.pairs if leader in (pair.first, pair.second)]
    beaten = sum(pair.decided and pair.first == leader for pair in pairs)
    rank = f"average rank over {count} data sets"
    leads = f"{leader} has the best {rank}, {ranks.min():.2f}"
    wins = f"{leader} wins, with {ranks.min():.2f} as its {rank}."
    headline = _headline(pairs, beaten, leads, wins, metric)
    return [headline, *(overall_sentence(pair, overview) for pair in pairs[:RIVALS])]


def overall_sentence(pair: Pair, overview: Overview) -> str:
    """Its gap is the first setting's gain, so under an error too it is positive for the better one."""
    gap, metric = pair.difference, overview.panels[0].metric
    if pair.decided:
        return f"{pair.first} is better than {pair.second}: {_size(gap.mean, gap.margin, metric)} on average."
    # Even the same winner on every one of n sets has a p-value of 2 / 2ⁿ.
    fewest = math.ceil(math.log2(2 / LEVEL * len(overview.pairs)))
    advice = (
        f"A winner takes at least {fewest} data sets."
        if gap.repeats < fewest
        else "More data sets would help."
    )
    return _undecided(pair, metric, advice)


def baseline(panel: Panel) -> str:
    """What the panel is judged by, and what always answering the commonest class would score."""
    trial = panel.settings[0].chosen
    if not trial.completed:
        return ""
    why = ", as the classes are unequal" * (trial.job.value("metric") == "auto" and panel.metric != "acc")
    text = f"Judged by {METRICS[panel.metric].title} (metric={panel.metric}{why})."
    if len(trial.splits) > 1:
        kind = "splits" if trial.job.value("data.fold") is None else "folds"
        text = f"{text[:-1]} over {len(trial.splits)} {kind}, each of which makes its own choices."
    majority = trial.mean("test/majority")
    return text if math.isnan(majority) else f"{text} The majority baseline is {majority:.2%} test accuracy."


def search(study: Study) -> list[str]:
    if not (pruned := sum(run.status == "pruned" for run in study.runs)):
        return []
    return [
        f"The staged search pruned {pruned} of {len(study.runs)} runs, which trailed early on or would have "
        "repeated what was not chosen. runs.csv lists them all."
    ]


def best(study: Study) -> str:
    try:
        names = [runs[0].job.folder.name for runs in best_runs(study.settings)]
    except NoBestRun as reason:
        return f"The sweep has no best run, as {reason}. Give predict and eval one job's folder."
    if len(names) > 1:
        return f"predict averages the best setting's models of {len(names)} splits, such as {names[0]}"
    return f"Best by validation, and what predict and eval use: {names[0]}"


def panel_caveats(study: Study, panel: Panel) -> list[str]:
    found = []
    for setting in panel.settings:
        name, trial = f"{panel.title} {setting.name}".strip(), setting.chosen
        found += [
            f"{name}: the chosen {key}={setting.choice(key)} is at the edge of its grid, "
            "so a better one may lie beyond."
            for key in study.roles.tuned
            if setting.at_edge(key)
        ]
        if 0 < len(trial.completed) < len(trial.runs):
            share = f"{len(trial.completed)} of {len(trial.runs)}"
            found.append(f"{name}: its means cover only the {share} runs that completed.")
    return found


def caveats(study: Study) -> list[str]:
    """Those of one data set among many stand with its details."""
    found = [*study.ignored]
    found += [
        f"{run.job.folder.name} is left out: {run.error} Resuming the sweep mends it."
        for run in study.runs
        if run.status == "damaged"
    ]
    found += [text for panel in study.separate for text in panel_caveats(study, panel)]
    if len(found) > CAVEATS:
        found[CAVEATS:] = [f"... and {len(found) - CAVEATS:,} more such; see summary.csv and runs.csv."]
    if "optimizer.lr" not in study.roles.varied and _RATE_SENSITIVE & set(study.roles.compared):
        found.append(
            "The learning rate was not tuned, so this partly shows which setting the given rate suits. "
            "For a fair verdict sweep optimizer.lr too, as experiment=compare_losses does."
        )
    if counts := counted(count_lost(study.runs)):
        found.append(f"Of {len(study.runs)} runs, {' and '.join(counts)}.")
    return found


def counted(causes: dict[str, int]) -> list[str]:
    return [f"{count} {cause}" for cause, count in causes.items() if count]
