"""The history as people read it: TensorBoard's curves and train.log."""

from losslab import files
from losslab.runs import events
from losslab.runs.job import Job
from losslab.runs.result import Record, Result
from losslab.runs.status import LOG

# Every scalar becomes a column of the HParams tab, so only these metrics go there.
_FINAL = {"best/val_acc": "val/acc", "test/acc": "test/acc", "test/nll": "test/nll", "test/ece": "test/ece"}


def epoch_line(record: Record, monitor: str | None) -> str:
    shown: list[str] = [name for name in ("train/loss", "train/penalty", "train/acc") if name in record]
    shown += [name for name in record if name.startswith("val/") and (name == monitor or "brier" not in name)]
    values = (f"{name} {record[name]:{'7.2%' if name.endswith('acc') else '.6f'}}" for name in shown)
    return f"epoch {record['epoch']:>4}  " + "  ".join(values)


class HistoryLog:
    """Both files are written anew from the stored history, so a resumed run's have no gap and no repeat."""

    def __init__(self, job: Job, monitor: str | None) -> None:
        self.log, self.written, self.monitor = job.folder / LOG, 0, monitor
        self.curves = events.EventFile(job.folder, "curves")
        self.curves.append([(0, events.hyperparameters(job))])
        files.write(self.log, " ".join(job.overrides) + "\n")

    def catch_up(self, history: list[Record]) -> None:
        new, self.written = history[self.written :], len(history)
        self.curves.append((record["epoch"], events.scalars(record)) for record in new)
        with self.log.open("a") as log:
            log.writelines(epoch_line(record, self.monitor) + "\n" for record in new)


def record_metrics(result: Result) -> None:
    tags = _FINAL | {f"best/val_{result.metric}": f"val/{result.metric}"}
    tags[f"test/{result.metric}"] = f"test/{result.metric}"
    final = events.scalars({tag: result.metrics.get(name) for tag, name in tags.items()})
    events.EventFile(result.job.folder, "metrics").append([(max(0, int(result.metrics["epoch"])), final)])
