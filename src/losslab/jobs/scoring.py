"""The end of a run: its best checkpoint is scored once, the way that `eval` would."""

from scipy.special import expit

from losslab.errors import LosslabError
from losslab.evaluation.measures import measure, sparsity
from losslab.evaluation.model import Model
from losslab.evaluation.scoring import score_splits
from losslab.jobs.member import Member, diverged
from losslab.runs.checkpoints import Checkpoint
from losslab.runs.folders import BEST
from losslab.runs.history import record_metrics
from losslab.runs.result import Record, Result
from losslab.runs.scores import write_scores


def score_run(member: Member, figures: bool) -> Result:
    """This goes by the run's files, since under DDP another process has trained it."""
    folder, data = member.result.job.folder, member.setup.data
    result = Result.read(folder)
    if diverged(result.history):
        result.status = "diverged"
    else:
        best = Checkpoint.read(folder / BEST)
        model, epoch = Model.restore(best, member.make_head), best.snapshot.epoch
        splits, record = score_splits(model, data), result.history[epoch] if epoch >= 0 else {}
        result.metrics = {key: record[key] for key in ("train/loss", "train/acc") if key in record}
        result.metrics |= measure({name: model.answers(splits[name]) for name in splits}, data.classes)
        _require_same_model(result, record)
        result.metrics |= {"epoch": epoch, "weights/sparsity": sparsity(model.head)}
        if model.threshold is not None:
            result.metrics["threshold"] = float(expit(model.threshold))
        write_scores(folder, splits)
        record_metrics(result)
        if figures:
            from losslab.figures.gallery import draw_run

            draw_run(folder, result.history, model, data, splits)
        result.status = "completed"
    result.write()
    return result


def _require_same_model(result: Result, record: Record) -> None:
    """Beyond rounding, the checkpoint must score what it scored in training."""
    flags = result.job.config["trainer"]
    if "val/acc" not in record or any(
        flags[key] for key in ("limit_val_batches", "val_check_interval", "fast_dev_run")
    ):
        return  # the history is then of other samples, or of other weights
    trained, stored = record["val/acc"], result.metrics["val/acc"]
    if (
        abs(trained - stored) > 0.05 + 2 / result.metrics["val/count"]
        and "16" not in result.environment["precision"]
    ):
        raise LosslabError(
            f"The checkpoint has val/acc {stored:.2%}, where training measured {trained:.2%}. A run "
            "stores the head alone, so change the head's forward, and not the LightningModule's."
        )
