"""Lightning's side of a run's checkpoints."""

import io
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins import CheckpointIO, MixedPrecision

from losslab import files
from losslab.jobs.member import Member
from losslab.lit.hyperparameters import state_dict


class RunCheckpointIO(CheckpointIO):
    """Resumes a Trainer from a run's last.ckpt, which either engine may have written, and writes the
    checkpoints of a user's own callbacks atomically."""

    def __init__(self, member: Member) -> None:
        self.member = member
        self.loops: dict[str, Any] = {}  # the state of the Trainer's fit loop before it has run

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        """The member has read the file already. `Recorder` restores the optimiser, once there is one."""
        checkpoint, progress = self.member.checkpoint, self.member.progress
        epochs, loops = len(progress.history), self.loops
        for counts in loops["epoch_progress"].values():
            counts.update(dict.fromkeys(counts, epochs))
        steps = loops["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]["step"]["total"]
        for counts in (steps, loops["epoch_loop.state_dict"]):
            counts.update(dict.fromkeys(counts, progress.step))
        return {
            "pytorch-lightning_version": lightning.__version__,
            "state_dict": state_dict(checkpoint.snapshot),
            "loops": {"fit_loop": loops},
            "callbacks": progress.callbacks,
            "optimizer_states": [],
            "lr_schedulers": [],
            **({MixedPrecision.__name__: progress.scaler} if progress.scaler else {}),
        }

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        files.write(Path(path), content.getvalue(), durable=True)

    def remove_checkpoint(self, path: Any) -> None:
        files.remove(Path(path))
