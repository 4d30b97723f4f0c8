"""Predictions, and the files that show them."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from losslab import files
from losslab.data.columns import Columns
from losslab.errors import listed, optional
from losslab.evaluation.inputs import PREVIEW_SIDE, Inputs
from losslab.evaluation.model import Model, classify_together, for_each
from losslab.runs.checkpoints import ModelSpec

BLANK = "blank"


@dataclass(frozen=True, repr=False)
class Predictions:
    """What `Run.predict` returns: one entry for each input in each field."""

    input: list[str] | list[int]  # paths, or row numbers from 1
    prediction: list[str]  # classes as the user named them, a number of several digits, or "blank"
    confidence: np.ndarray  # the probability of the prediction
    probabilities: np.ndarray  # [inputs, classes]; NaN for a blank picture and for a number
    classes: list[str]
    unreadable: list[str]  # a message for each file that was left out
    seen: Inputs
    label: str = "label"  # what training's table called the prediction
    index: Any = None  # of the pandas data frame that was predicted on

    @classmethod
    def make(cls, models: Sequence[Model], read: Callable[[ModelSpec], Inputs]) -> "Predictions":
        each, spec = for_each(models, read), models[0].spec
        inputs, classes = next(each), spec.classes
        log_p, indices = classify_together(models, (found.x for found in chain([inputs], each)))
        probabilities = np.exp(log_p, out=log_p).T
        names = [classes[i] for i in indices.tolist()]
        confidence = probabilities[np.arange(len(indices)), indices]
        for place, digits in inputs.parts.items():
            names[place] = "".join(names[row] for row in digits) or BLANK
            confidence[place] = confidence[digits].prod() if digits else math.nan
            probabilities[place] = math.nan
        n = len(inputs.names)
        label = (
            spec.encoder.label if isinstance(spec.encoder, Columns) and not spec.encoder.one_hot else "label"
        )
        return cls(
            inputs.names,
            names[:n],
            confidence[:n],
            probabilities[:n],
            classes,
            inputs.unreadable,
            inputs,
            label,
        )

    @property
    def identifier(self) -> dict[str, list[str]]:
        """The name and the cells of the input's column that names its rows, if it has one."""
        return self.seen.identifier

    @property
    def notes(self) -> list[str]:
        """On cells that were clipped or read as blank."""
        return self.seen.notes

    def __repr__(self) -> str:
        return f"<{len(self):,} predictions: {listed(self.prediction, 10)}>"

    def __len__(self) -> int:
        return len(self.input)

    @property
    def _header(self) -> list[str]:
        return [
            "input",
            "prediction",
            "confidence",
            *(f"p_{name}" for name in self.classes),
            *self.identifier,
        ]

    def to_frame(self) -> Any:
        """A pandas data frame with the CSV file's columns, and the index of any that was the input."""
        columns = [
            self.input,
            self.prediction,
            self.confidence,
            *self.probabilities.T,
            *self.identifier.values(),
        ]
        frame = optional("pandas", "notebook").DataFrame(dict(enumerate(columns)), self.index)
        return frame.set_axis(self._header, axis=1)

    def picture_seen(self, place: int) -> Image.Image:
        """What the model saw of one input; of a number, its digits side by side."""
        parts = self.seen.x[list(self.seen.parts.get(place) or [place])]
        return Image.fromarray(np.hstack(list(parts.permute(0, 2, 3, 1).squeeze(3).numpy())))

    def write_csv(self, path: str | Path) -> None:
        numbers = _lines(np.vstack([self.confidence, self.probabilities.T]).round(6))
        for cells in self.identifier.values():
            numbers = [f"{line},{files.csv_line([cell])}" for line, cell in zip(numbers, cells, strict=True)]
        rows = zip(self.input, self.prediction, numbers, strict=True)
        lines = [f"{files.csv_line(texts)},{rest}" for *texts, rest in rows]
        files.write(Path(path), "\r\n".join([files.csv_line(self._header), *lines, ""]))

    def write_submission(self, path: str | Path) -> None:
        """The identifier and the label alone."""
        name, cells = next(iter(self.identifier.items()), ("input", self.input))
        files.write_csv(Path(path), [name, self.label], zip(cells, self.prediction, strict=True))

    def write_contact_sheet(self, path: str | Path) -> None:
        """Each of the first pictures beside what the model saw."""
        side, previews = PREVIEW_SIDE, self.seen.previews
        width, height, columns = 2 * side + 20, side + 40, min(6, len(previews))
        sheet = Image.new("RGB", (columns * width, math.ceil(len(previews) / columns) * height), "#dddddd")
        draw = ImageDraw.Draw(sheet)
        for i, preview in enumerate(previews):
            left, top = i % columns * width + 8, i // columns * height + 6
            seen = self.picture_seen(i)
            sheet.paste(preview, (left, top))
            sheet.paste(
                ImageOps.contain(seen, (side, side), Image.Resampling.NEAREST), (left + side + 4, top)
            )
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
