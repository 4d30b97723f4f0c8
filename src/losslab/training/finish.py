"""The end of a run: its best checkpoint is scored once, the way that `eval` would."""

from scipy.special import expit

from losslab import build
from losslab.data.dataset import Dataset
from losslab.evaluation.assess import score_splits
from losslab.evaluation.measures import measure, sparsity
from losslab.runs.job import Job
from losslab.runs.journal import record_metrics
from losslab.runs.result import Result
from losslab.runs.scores import write_scores
from losslab.training.member import diverged


def finish(job: Job, data: Dataset, figures: bool) -> None:
    result = Result.read(job.folder)
    if diverged(result.history):
        result.status = "diverged"
    else:
        model, epoch = build.best_model(job)
        splits, record = score_splits(model, data), result.history[epoch] if epoch >= 0 else {}
        result.metrics = {key: record[key] for key in ("train/loss", "train/acc") if key in record}
        result.metrics |= measure({name: model.answers(splits[name]) for name in splits}, data.classes)
        result.metrics |= {"epoch": epoch, "weights/sparsity": sparsity(model.head)}
        if model.threshold is not None:
            result.metrics["threshold"] = float(expit(model.threshold))
        write_scores(job.folder, splits)
        record_metrics(result)
        if figures:
            from losslab.figures.gallery import draw_run

            draw_run(job.folder, result.history, model, data, splits)
        result.status = "completed"
    result.write()
