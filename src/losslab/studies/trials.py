"""Runs that are repeats of each other: they differ only in their seed, or also in their split."""

import hashlib
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from losslab.evaluation.metrics import METRICS, Answers, gain
from losslab.evaluation.model import answers_of
from losslab.runs.job import SPLIT_KEYS, Job, grouped
from losslab.runs.result import Result
from losslab.runs.scores import read_scores
from losslab.studies.statistics import Estimate

# These keys of `data` have no say in which samples are validated and tested on.
_OF_TRAINING = ("batch_size", "drop_last", "train_size", "label_noise", "label_flips", "normalize", "deskew")


def split_of(job: Job) -> str:
    return job.describe(SPLIT_KEYS)


@dataclass(frozen=True)
class Trial:
    """Runs whose measures are averaged."""

    runs: list[Result]

    @property
    def job(self) -> Job:
        return self.runs[0].job

    @cached_property
    def completed(self) -> list[Result]:
        return [run for run in self.runs if run.status == "completed"]

    @property
    def metric(self) -> str | None:
        return next((run.metric for run in self.runs if run.metric), None)

    @cached_property
    def splits(self) -> list["Trial"]:
        """Its runs, by their split."""
        return [Trial(runs) for runs in grouped(self.runs, lambda run: split_of(run.job))]

    @cached_property
    def overlap(self) -> float | None:
        """If its splits test on different samples: the size of a test split over that of the rest."""
        if len(self.splits) < 2 or len({split.samples("test") for split in self.splits} - {None}) < 2:
            return None
        if self.job.value("data.fold") is not None:
            return 1 / (self.job.value("data.folds") - 1)
        tested = self.mean("test/count")
        return tested / max(1, self.distinct_rows[1] - tested)

    @cached_property
    def distinct_rows(self) -> tuple[int, int]:
        """How many samples it was tested on, and from their places about how many the data have."""
        found = [read_scores(run.job.folder, "test") for split in self.splits for run in split.completed[:1]]
        rows = {row for scored in found if scored for row in scored.rows.tolist()}
        return len(rows), max(rows, default=0) + 1

    def mean(self, key: str) -> float:
        values = self._values(key)
        return round(math.fsum(values) / len(values), 12) if values else math.nan

    def estimate(self, key: str) -> Estimate:
        """Where a run's interval for the luck of the sample is lopsided, its longer side counts."""
        mean = self.mean(key)
        split, name, *of_class = key.split("/", 2)
        low, high = (self.mean("/".join([split, f"{name}_{end}", *of_class])) for end in ("low", "high"))
        sampling = 0 if math.isnan(high - low) else max(high - mean, mean - low)
        if self.overlap is None:
            return Estimate.of(self._values(key), sampling)
        # All its test samples together are luck too, however well the splits agree.
        together = sampling * math.sqrt(self.mean("test/count") / self.distinct_rows[0])
        found = Estimate.over_splits(self._values(key), self.overlap, together)
        widest = max(mean, 1 - mean) if name in METRICS and METRICS[name].is_score else math.inf
        return Estimate(found.mean, min(found.margin, widest))  # two folds would give a score ± 170%

    @cached_property
    def merit(self) -> tuple[float, ...]:
        """By validation alone, a tie going to the better Brier score. A trial that lost runs has only
        its luckier seeds left, so it ranks last; damage to a folder says nothing about the trial."""
        counted = [run for run in self.runs if run.status != "damaged"]
        keys = f"val/{self.metric}", "val/brier"
        return len(self.completed) / max(1, len(counted)), *(gain(key, self.mean(key)) for key in keys)

    def samples(self, split: str) -> Hashable:
        """Equal for trials that were scored on the same samples with the same labels."""
        for run in self.completed[:1]:
            if not (scored := read_scores(run.job.folder, split)):
                return None
            if len(self.splits) == 1:
                digest = hashlib.sha256(scored.rows.tobytes() + scored.labels.tobytes()).digest()
                return run.environment["data_checksum"], digest
            data = run.job.config["data"] | dict.fromkeys([*_OF_TRAINING, "split_seed", "fold"])
            return run.environment["data_checksum"], str(sorted(data.items()))
        return None

    def tests(self) -> Iterator[tuple[Result, Answers]]:
        """Each completed run's answers on its test split."""
        for run in self.completed:
            if scored := read_scores(run.job.folder, "test"):
                yield run, answers_of(scored, run.link or "", run.positive)

    def by_split(self, key: str) -> dict[str, float]:
        """The mean of each split that has one."""
        if key in ("test/balanced_acc", "test/f1") and self._pooled:
            return self._pooled[key]
        means = {split_of(split.job): split.mean(key) for split in self.splits}
        return {name: mean for name, mean in means.items() if not math.isnan(mean)}

    @cached_property
    def _pooled(self) -> dict[str, dict[str, float]]:
        """A fold that lacks a rare class would score as if that class did not exist. The metrics that count
        by class are then taken over all folds' samples together, and each fold gets its pull on them."""
        if self.overlap is None:
            return {}
        found = [(split_of(run.job), answers) for run, answers in self.tests()]
        if len({tuple(answers.counts > 0) for _, answers in found}) < 2:
            return {}
        arrays = zip(*((a.log_p, a.predictions, a.labels) for _, a in found), strict=True)
        log_p, predictions, labels = (np.concatenate(parts, -1) for parts in arrays)
        together = Answers(log_p, predictions, labels, found[0][1].positive)
        names, place = np.unique([name for name, a in found for _ in a.labels], return_inverse=True)
        pooled = {}
        for name in ("balanced_acc", "f1"):
            shares = METRICS[name].shares(together)
            pulls = np.bincount(place, shares - shares.mean()) * len(names) / len(shares)
            pooled[f"test/{name}"] = dict(zip(names.tolist(), (shares.mean() + pulls).tolist(), strict=True))
        return pooled

    def _values(self, key: str) -> list[float]:
        """One for each seed; or of several splits, one for each of those."""
        if len(self.splits) > 1:
            return list(self.by_split(key).values())
        return [value for run in self.completed if (value := run.metrics.get(key)) is not None]


def trials_of(runs: Iterable[Result], varied: Sequence[str]) -> list[Trial]:
    """One for each value of the varied keys, over its seeds. They come in the order of their values, so
    that the first of several equals is always the same one."""

    def values(run: Result) -> tuple[tuple[float, str], ...]:
        pairs = ((run.job.value(key), run.job.text(key)) for key in varied if key != "seed")
        return tuple((value if isinstance(value, int | float) else math.inf, text) for value, text in pairs)

    ordered = sorted(runs, key=lambda run: (values(run), run.job.value("seed")))
    return [Trial(group) for group in grouped(ordered, values)]
