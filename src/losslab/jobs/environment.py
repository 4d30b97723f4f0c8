"""What a result was computed with."""

import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

from losslab import __version__


@cache
def software() -> dict[str, str | None]:
    versions = {name: version(name) for name in ("torch", "lightning", "hydra-core", "numpy")}
    return {"losslab": __version__, "commit": _commit(), "python": platform.python_version(), **versions}


def _commit() -> str | None:
    checkout = Path(__file__).parents[3]
    if not ((checkout / ".git").exists() and shutil.which("git")):
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
