"""A study's findings in plain words."""

import math

from losslab.studies.study import Pair, Panel, Study, count_lost

RIVALS = 8  # named in a verdict
_RATE_SENSITIVE = {"loss", "model", "model.link", "optimizer"}


def verdict(panel: Panel) -> list[str]:
    """A headline, then a sentence for each rival of the most accurate setting."""
    leader = panel.settings[0]
    if not leader.tests:
        return ["No test split to compare on." if leader.chosen.completed else "No run has completed."]
    accuracy = f"{leader.chosen.rank('test/acc'):.2%}"
    pairs = [pair for pair in panel.pairs if pair.first is leader]
    if not pairs:
        return [f"Test accuracy is {accuracy}. There is no other completed setting to compare with."]
    if all(pair.difference.seeds < 2 for pair in pairs):
        advice = "Add seed=0,1,2." if len(leader.chosen.runs) == 1 else "The other seeds have not completed."
        return [f"One seed cannot tell a difference from noise, so nothing is claimed. {advice}"]
    beaten = sum(pair.decided and pair.difference.mean > 0 for pair in pairs)
    highest = f"{leader.name} has the highest test accuracy, {accuracy}"
    if beaten == len(pairs):
        headline = f"{leader.name} wins, with {accuracy} test accuracy."
    elif beaten:
        headline = f"{highest}, but beats only {beaten} of its {len(pairs)} rivals beyond noise."
    else:
        headline = f"No winner: {highest}, but its lead may be noise."
    more = [f"... and {len(pairs) - RIVALS} more in the report."] if len(pairs) > RIVALS else []
    return [headline, *map(sentence, pairs[:RIVALS]), *more]


def sentence(pair: Pair) -> str:
    gap, first, second = pair.difference, pair.first.name, pair.second.name
    if math.isnan(gap.margin):
        return f"{first} and {second}: too few seeds in common to say."
    mean = abs(gap.mean) if pair.decided else gap.mean
    low, high = 100 * (mean - gap.margin), 100 * (mean + gap.margin)
    size = f"{100 * mean:+.2f} points (95% interval {low:+.2f} to {high:+.2f})"
    if not pair.decided:
        why = " That is not sure enough once all pairs are allowed for." if low * high > 0 else ""
        return f"{first} and {second}: no detectable difference, {size}.{why}"
    better, worse = (first, second) if gap.mean > 0 else (second, first)
    return f"{better} is better than {worse}: {size}."


def caveats(study: Study) -> list[str]:
    found = []
    if "optimizer.lr" not in study.varied and _RATE_SENSITIVE & set(study.compared):
        found.append(
            "The learning rate was not tuned, so this partly shows which setting the given rate suits. "
            "For a fair verdict sweep optimizer.lr too, as experiment=compare_losses does."
        )
    for panel in study.panels:
        for setting in panel.settings:
            name, trial = f"{panel.title} {setting.name}".strip(), setting.chosen
            found += [
                f"{name}: the chosen {key}={trial.text(key)} is at the edge of its grid, "
                "so a better one may lie beyond."
                for key in study.tuned
                if setting.at_edge(key)
            ]
            if 0 < len(trial.completed) < len(trial.runs):
                share = f"{len(trial.completed)} of {len(trial.runs)}"
                found.append(f"{name}: its means cover only the {share} runs that completed.")
    if counts := counted(count_lost(study.runs)):
        found.append(f"Of {len(study.runs)} runs, {' and '.join(counts)}.")
    return found


def counted(causes: dict[str, int]) -> list[str]:
    return [f"{count} {cause}" for cause, count in causes.items() if count]
