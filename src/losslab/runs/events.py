"""TensorBoard's event files.

Each append is one write of whole records. Unlike a SummaryWriter this needs no thread and no open
file for each of a sweep's hundreds of runs, and a kill cannot leave half a buffer behind.
"""

import io
import json
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from losslab import files
from losslab.runs.job import Job, flatten


class EventFile:
    def __init__(self, folder: Path, kind: str) -> None:
        """Start the folder's file of this kind afresh."""
        for old in folder.glob(f"events.out.tfevents.*.{kind}"):
            files.remove(old)
            if old.exists():  # TensorBoard has it open, on Windows
                old.write_bytes(b"")
        self.path = folder / f"events.out.tfevents.{time.time_ns()}.{kind}"
        files.write(self.path, _records([Event(wall_time=time.time(), file_version="brain.Event:2")]))

    def append(self, summaries: Iterable[tuple[int, Summary]]) -> None:
        events = (Event(wall_time=time.time(), step=step, summary=summary) for step, summary in summaries)
        with self.path.open("ab") as file:
            file.write(_records(events))


def _records(events: Iterable[Event]) -> bytes:
    buffer = io.BytesIO()
    writer = RecordWriter(buffer)
    for event in events:
        writer.write(event.SerializeToString())
    return buffer.getvalue()


def scalars(values: Mapping[str, float | None]) -> Summary:
    known = {tag: value for tag, value in values.items() if "/" in tag and value is not None}
    return Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in known.items()])


def hyperparameters(job: Job) -> Summary:
    """Only the run's own settings. With no experiment summary, the HParams tab puts the keys that
    vary first, takes its metrics from the scalars, and leaves missing ones blank."""
    settings = {
        key: value if isinstance(value, str | float | int) else json.dumps(value, ensure_ascii=False)
        for key, value in (job.choices | flatten(job.config)).items()
        if value is not None and not key.endswith("_target_") and not key.startswith(("compare.", "figures"))
    }
    return hparams_pb(settings, trial_id="/".join(job.folder.parts[-2:]))


def image(tag: str, png: bytes) -> Summary:
    width, height = int.from_bytes(png[16:20]), int.from_bytes(png[20:24])
    picture = Summary.Image(width=width, height=height, colorspace=3, encoded_image_string=png)
    return Summary(value=[Summary.Value(tag=tag, image=picture)])


def histogram(tag: str, values: np.ndarray) -> Summary:
    counts, edges = np.histogram(values, bins=60)
    shape = HistogramProto(
        min=edges[0], max=edges[-1], num=values.size, bucket_limit=edges[1:], bucket=counts
    )
    return Summary(value=[Summary.Value(tag=tag, histo=shape)])
