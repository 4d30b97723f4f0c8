"""`compare.search=staged`: tune each setting on the first seed, and repeat only the choice on the others.

Every decision follows from the validation measures in the run folders, by the same rule for each setting.
A resumed search goes through its stages again, finds the finished ones done, and decides as it did before.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from losslab.config import build
from losslab.config.keys import KEYS
from losslab.errors import LosslabError
from losslab.evaluation.metrics import METRICS, gain
from losslab.evaluation.selection import ENOUGH, effective_samples
from losslab.runs.folders import SweepPlan
from losslab.runs.job import Job, grouped, override_key, varying
from losslab.runs.result import Result
from losslab.studies.trials import Trial, trials_of
from losslab.sweeps.stages import Stage

RATE = "optimizer.lr"
PROBATION = 0.3  # the share of the epochs after which a rate can be stopped
HOPELESS = 3  # standard errors behind the leading rate
# Each fold searches for itself and the folds are averaged, so a fold's search can be rougher.
FOLD_PROBATION, FOLD_SURVIVORS = 0.15, 2
TUNING_SEEDS = 5  # at most, where the validation samples are few
EXTENSIONS = 4  # of one setting's grid, at most


def stages(planned: SweepPlan) -> Iterator[Stage]:
    """Each stage must have been run before the next is asked for."""
    jobs = planned.listed
    compare, varied = jobs[0].config["compare"], varying(jobs)
    tuned = [key for key in varied if key in compare["tune"] and key not in compare["within"]]
    if compare["search"] == "grid" or not tuned:
        yield Stage(jobs)
        return
    compared = [key for key in varied if key not in (*tuned, "seed")]
    searches = [_Search(group, tuned) for group in grouped(jobs, lambda job: job.describe(compared))]

    yield Stage([job for search in searches for job in search.tuning], _probation)
    if survivors := [job for search in searches for job in search.stop_hopeless_rates()]:
        yield Stage(survivors)
    while wanted := [(search, job) for search in searches for job in search.beyond_the_edge()]:
        added = list(
            zip((search for search, _ in wanted), planned.add([job for _, job in wanted]), strict=True)
        )
        for search, job in added:
            search.jobs.append(job)
        yield Stage([job for search, job in added if job.value("seed") in search.seeds])
    while repeats := [job for search in searches for job in search.repeat_the_best()]:
        yield Stage(repeats)
    _prune(job for search in searches for job in search.jobs)


def _probation(job: Job) -> float:
    epochs = job.value("trainer.max_epochs") or -1
    known = epochs > 0 and job.value("trainer.max_steps") == -1
    share = PROBATION if job.value("data.fold") is None else FOLD_PROBATION
    return max(2, math.ceil(share * epochs - 1e-9)) if known else math.inf


class _Search:
    """One setting's jobs: each value of the tuned keys, with each seed."""

    def __init__(self, jobs: list[Job], tuned: Sequence[str]) -> None:
        self.jobs, self.tuned = list(jobs), tuned
        self.extensions, self.stopped = 0, set[str]()
        self.repeated: list[str] = []
        seeds = sorted({job.value("seed") for job in jobs})
        try:
            data = build.dataset(jobs[0])
        except LosslabError:  # its jobs will say so
            self.samples = 0
        else:
            counts = np.bincount(data.val.y, minlength=len(data.classes))
            self.samples = effective_samples(counts, build.metric(jobs[0], data))
        self.seeds = seeds[: min(TUNING_SEEDS, math.ceil(ENOUGH / self.samples))] if self.samples else seeds

    @property
    def tuning(self) -> list[Job]:
        return [job for job in self.jobs if job.value("seed") in self.seeds]

    def trials(self) -> list[Trial]:
        """Those that have not been stopped, over the tuning seeds, the best first."""
        going = [Result.of(job) for job in self.tuning if self.name(job) not in self.stopped]
        return sorted(trials_of(going, self.tuned), key=lambda trial: trial.merit, reverse=True)

    def name(self, job: Job) -> str:
        return job.describe(self.tuned)

    def stop_hopeless_rates(self) -> list[Job]:
        """Returns the jobs that go on. Only rates are judged this early, and only against each other:
        a penalty that wins in the end can trail for long."""
        others = [key for key in self.tuned if key != RATE]
        for rivals in grouped(self.trials(), lambda trial: trial.job.describe(others)):
            early = [(trial, found) for trial in rivals if (found := _early_standing(trial))]
            best, _, leading = max((found for _, found in early), default=(0, 0, 0))
            for trial, (merit, _, score) in early:
                error = math.sqrt((score * (1 - score) + leading * (1 - leading)) / max(1, self.samples))
                if merit < best and leading - score > HOPELESS * error:
                    self.stopped.add(self.name(trial.job))
            if self.samples and self.jobs[0].value("data.fold") is not None:
                trailing = sorted(early, key=lambda entry: entry[1])[:-FOLD_SURVIVORS]
                self.stopped |= {self.name(trial.job) for trial, _ in trailing}
        _prune(job for job in self.jobs if self.name(job) in self.stopped)
        going = [job for job in self.tuning if self.name(job) not in self.stopped]
        # One that failed within its probation cannot join the others in theirs; resuming tries it again.
        return [job for job in going if not Stage(going, _probation).is_due(job)]

    def beyond_the_edge(self) -> list[Job]:
        """If the best value lies at an edge of the grid, the jobs of the next one."""
        best = self.trials()[0]
        if not self.samples or self.extensions == EXTENSIONS or not all(run.finished for run in best.runs):
            return []
        for key in self.tuned:
            value = _beyond(
                best.job.value(key), {job.text(key): job.value(key) for job in self.jobs}.values()
            )
            if value and key in KEYS and KEYS[key].rule.allows(value):
                self.extensions += 1
                return [_with(job, key, value) for job in self.jobs if self.name(job) == self.name(best.job)]
        return []

    def repeat_the_best(self) -> list[Job]:
        """Its other seeds. Should one of those diverge, the next call gives the next best's."""
        latest = [job for job in self.jobs if self.name(job) in self.repeated[-1:]]
        if latest and not any(Result.of(job).status == "diverged" for job in latest):
            return []
        for trial in self.trials():
            if trial.completed and (name := self.name(trial.job)) not in self.repeated:
                self.repeated.append(name)
                return [j for j in self.jobs if self.name(j) == name and j.value("seed") not in self.seeds]
        return []


def _early_standing(trial: Trial) -> tuple[float, float, float] | None:
    """The best metric within the probation, the best Brier score for ties, and the score by which a gap is
    measured: the metric, or beside NLL and Brier score the accuracy. All are means over the seeds."""
    if not trial.metric:
        return None
    names = trial.metric, "brier", trial.metric if METRICS[trial.metric].is_score else "acc"
    probation = _probation(trial.job)
    histories = [[record for record in run.history if record["epoch"] < probation] for run in trial.runs]
    merit, brier, score = (
        float(np.mean([max((gain(key, r.get(key)) for r in h), default=-math.inf) for h in histories]))
        for key in (f"val/{name}" for name in names)
    )
    return (merit, brier, score) if math.isfinite(merit + score) else None


def _beyond(chosen: object, grid: Iterable[object]) -> float | None:
    """The next value at the grid's spacing, and at least a factor of two away. Counts, such as the epochs,
    set a budget, and their keys refuse a float."""
    values = sorted(value for value in grid if isinstance(value, int | float))
    if len(values) < 2 or not chosen:
        return None
    if chosen == values[0]:
        return float(f"{values[0] / max(2, values[1] / values[0]):.3g}")
    if chosen == values[-1]:
        return float(f"{values[-1] * max(2, values[-1] / (values[-2] or values[-1])):.3g}")
    return None


def _with(job: Job, key: str, value: float) -> Job:
    config, (group, name) = copy.deepcopy(job.config), key.split(".")
    config[group][name] = value
    overrides = [f"{key}={value}" if override_key(typed) == key else typed for typed in job.overrides]
    return replace(job, config=config, overrides=overrides)


def _prune(jobs: Iterable[Job]) -> None:
    for result in map(Result.of, jobs):
        if result.status in ("running", "interrupted"):
            result.status = "pruned"
            result.write()
