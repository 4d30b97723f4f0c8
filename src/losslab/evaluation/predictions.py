"""Predictions, and the files that show them."""

import io
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from losslab.evaluation.inputs import PREVIEW_SIDE, Inputs
from losslab.evaluation.model import Model, log_probabilities
from losslab.models.links import predicted
from losslab.runs import files

BLANK = "blank"


@dataclass(frozen=True)
class Predictions:
    input: list[str] | list[int]  # paths, or row numbers from 1
    prediction: list[str]  # classes as the user named them, or "blank"
    confidence: np.ndarray
    probabilities: np.ndarray  # [inputs, classes]; NaN for a blank picture
    classes: list[str]
    unreadable: list[str]  # a message for each file that was left out
    seen: Inputs = field(repr=False)

    @classmethod
    def make(cls, model: Model, inputs: Inputs) -> "Predictions":
        z, classes = model.scores(inputs.x), model.blueprint.classes
        probabilities = log_probabilities(z.numpy(), model.blueprint.link).exp().T.numpy()
        names = [classes[index] for index in predicted(z.T).tolist()]
        probabilities[inputs.blank] = math.nan
        for index in inputs.blank:
            names[index] = BLANK
        return cls(
            inputs.names, names, probabilities.max(1), probabilities, classes, inputs.unreadable, inputs
        )

    def __len__(self) -> int:
        return len(self.input)

    def write_csv(self, path: str | Path) -> None:
        header = ["input", "prediction", "confidence", *(f"p_{name}" for name in self.classes)]
        numbers = _lines(np.vstack([self.confidence, self.probabilities.T]).round(6))
        rows = zip(self.input, self.prediction, numbers, strict=True)
        lines = [files.csv_line(header), *(f"{files.csv_line(texts)},{rest}" for *texts, rest in rows)]
        files.write(Path(path), "\r\n".join([*lines, ""]))

    def write_contact_sheet(self, path: str | Path) -> None:
        """Each of the first pictures beside what the model saw."""
        side, previews = PREVIEW_SIDE, self.seen.previews
        width, height, columns = 2 * side + 20, side + 40, min(6, len(previews))
        sheet = Image.new("RGB", (columns * width, math.ceil(len(previews) / columns) * height), "#dddddd")
        draw = ImageDraw.Draw(sheet)
        for i, preview in enumerate(previews):
            left, top = i % columns * width + 8, i // columns * height + 6
            seen = Image.fromarray(self.seen.x[i].permute(1, 2, 0).squeeze(2).numpy())
            sheet.paste(preview, (left, top))
            sheet.paste(seen.resize((side, side), Image.Resampling.NEAREST), (left + side + 4, top))
            sure = "" if math.isnan(self.confidence[i]) else f"  {self.confidence[i]:.0%}"
            name = Path(str(self.input[i])).name[-26:].encode(errors="replace").decode()
            caption = f"{self.prediction[i][:20]}{sure}\n{i + 1}. {name}"
            draw.text((left, top + side + 2), caption, "black", spacing=2)
        content = io.BytesIO()
        sheet.save(content, "png", compress_level=1)
        files.write(Path(path), content.getvalue())


def _lines(columns: np.ndarray) -> list[str]:
    """As CSV, a NaN being a blank. Arrow spells numbers several times faster than Python."""
    import pyarrow as pa
    import pyarrow.csv

    table = pa.table({str(i): pa.array(column, mask=np.isnan(column)) for i, column in enumerate(columns)})
    content = io.BytesIO()
    pyarrow.csv.write_csv(table, content, pyarrow.csv.WriteOptions(include_header=False))
    return content.getvalue().decode().splitlines()
