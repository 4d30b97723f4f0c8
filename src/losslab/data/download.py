"""Fetching a published archive, with progress and a time limit."""

import hashlib
import http.client
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from losslab import files, interrupts, terminal

TIMEOUT = 20  # seconds of silence


class DownloadError(Exception):
    pass


def intact(content: bytes, md5: str) -> bool:
    return hashlib.md5(content, usedforsecurity=False).hexdigest() == md5


def download(mirrors: Sequence[str], path: Path, md5: str) -> None:
    failures = []
    for url in (f"{mirror.rstrip('/')}/{path.name}" for mirror in mirrors):
        terminal.say(f"Downloading {url}")
        try:
            content = _read(url)
        except (OSError, ValueError, http.client.HTTPException) as error:
            failures.append(f"{url}: {getattr(error, 'reason', error)}")
            continue
        if intact(content, md5):
            files.write(path, content)
            return
        failures.append(f"{url}: not the published file (its MD5 differs)")
    raise DownloadError("; ".join(failures))


def _read(url: str) -> bytes:
    chunks = []
    with urllib.request.urlopen(url, timeout=TIMEOUT) as response, terminal.progress_bar() as bar:
        task = bar.add_task("", total=int(response.headers.get("Content-Length", 0)) or None)
        while chunk := response.read1(1 << 16):
            interrupts.check()
            chunks.append(chunk)
            bar.advance(task, len(chunk))
    return b"".join(chunks)
