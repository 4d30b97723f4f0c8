"""The models on the page, and what they make of a picture."""

import io
import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from losslab import files
from losslab.api.loading import best_of, load, settings_in
from losslab.api.run import Run
from losslab.data.pictures.preprocessing import opened
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError
from losslab.evaluation.inputs import Inputs, picture_inputs
from losslab.evaluation.predictions import Predictions
from losslab.runs.folders import is_sweep
from losslab.runs.job import keys_that_differ

MOST = 12  # models side by side


@dataclass(frozen=True)
class DemoModels:
    runs: dict[str, Run]  # by their titles

    @classmethod
    def of(cls, path: Path, config_dir: str | None = None) -> "DemoModels":
        if is_sweep(path):
            runs = _of_sweep(path, config_dir)
        else:
            (run := load(path, config_dir)).require_usable()
            runs = {run.result.job.describe(["model", "loss"]) if run.result else path.name: run}
        runs = {title: run for title, run in runs.items() if isinstance(run.model.spec.encoder, Pixels)}
        if not runs:
            raise LosslabError(
                f"{path} has no model that was trained on pictures, so there is nothing to draw for."
            )
        return cls(runs)

    def description(self) -> dict[str, Any]:
        encoder = _encoder(next(iter(self.runs.values())))
        return {
            "digits": encoder.digits,
            # Only a digit run finds the ink on any paper. Others need the backdrop that they were trained on.
            "dark": not encoder.digits and max(encoder.mean) < 0.35,
            "models": [{"title": title, "classes": run.classes} for title, run in self.runs.items()],
        }

    def answer(self, content: bytes) -> dict[str, Any]:
        """For a picture file, as `predict` would answer."""

        @cache  # a sweep's models mostly share their preprocessing
        def read(encoder: Pixels) -> Inputs:
            return picture_inputs([opened(io.BytesIO(content), encoder)], encoder)

        found = [Predictions.make(run.models, lambda spec: read(spec.encoder)) for run in self.runs.values()]
        found[0].picture_seen(0).save(seen := io.BytesIO(), "png")
        answers = [
            {
                "prediction": each.prediction[0],
                "confidence": None if math.isnan(each.confidence[0]) else each.confidence[0],
                "probabilities": None if each.seen.parts else each.probabilities[0].tolist(),
            }
            for each in found
        ]
        return {"seen": files.as_uri("png", seen.getvalue()), "answers": answers}


def _encoder(run: Run) -> Pixels:
    return cast(Pixels, run.model.spec.encoder)


def _of_sweep(sweep: Path, config_dir: str | None) -> dict[str, Run]:
    """Each setting's best run by validation. Of many settings, each loss's best comes first."""
    roles, settings = settings_in(sweep)
    done = [setting for setting in settings if setting.chosen.completed]
    if not done:
        raise LosslabError(f"No run in {sweep} has completed.")
    done.sort(key=lambda setting: setting.chosen.merit, reverse=True)
    leaders = {setting.chosen.job.value("loss"): setting for setting in reversed(done)}.values()
    shown = sorted(done, key=lambda setting: setting not in leaders)[:MOST]
    keys = keys_that_differ([setting.chosen.job for setting in shown], roles.compared) or ["model", "loss"]
    # Where validation cannot choose among a setting's seeds, the first will do.
    runs = {
        s.chosen.job.describe(keys): replace(best_of([s], sweep, config_dir), refusal=None) for s in shown
    }
    return dict(sorted(runs.items()))
