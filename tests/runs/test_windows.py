"""Windows' rules, imitated: open files can be neither replaced nor deleted, and terminals have code pages."""

import io
import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from commands import TINY, call, wait_for
from losslab import files
from losslab.runs import events
from samples import save


@pytest.fixture
def open_files_are_fixed(monkeypatch):
    def guarded(function, place):
        def attempt(*paths, **options):
            if os.path.realpath(paths[place]) in {file.path for file in psutil.Process().open_files()}:
                raise PermissionError(13, "Access is denied")
            return function(*paths, **options)

        return attempt

    monkeypatch.setattr(os, "replace", guarded(os.replace, 1))
    monkeypatch.setattr(os, "unlink", guarded(os.unlink, 0))


def test_a_write_waits_for_a_reader(open_files_are_fixed):
    path = Path("result.json")
    path.write_text("old")
    with path.open() as reader:
        threading.Timer(0.1, reader.close).start()
        files.write(path, "new")
    assert path.read_text() == "new"


def test_bad_input_leaves_no_lock_behind(open_files_are_fixed, capsys):
    assert call("train", *TINY, "data.val_size=5000", "hydra.run.dir=run") == 1
    assert "Lower data.val_size" in capsys.readouterr().err and not Path("run").exists()


def test_an_event_file_that_tensorboard_has_open_is_emptied(open_files_are_fixed):
    old = events.EventFile(Path(), "curves").path
    with old.open("rb"):
        assert events.EventFile(Path(), "curves").path.stat().st_size > old.stat().st_size == 0


def test_a_worker_ends_with_the_sweep_whatever_getppid_says():
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    follow = f"""if True:
        import os
        from losslab.sweeps.workers import _follow
        os.getppid = lambda: {parent.pid}
        print(flush=True)
        _follow({parent.pid})"""
    with parent, subprocess.Popen([sys.executable, "-c", follow], stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(0.3)
        parent.kill()
        wait_for(worker.poll, 20)


def test_korean_class_names_on_a_western_terminal(monkeypatch):
    save("a.csv", [["x", "y"], *([i % 2 + i / 99, ["합격", "탈락"][i % 2]] for i in range(40))])
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", terminal)
    assert (
        call("train", "data=table", "data.path=a.csv", "model=softmax", "figures=false", "hydra.run.dir=run")
        == 0
    )
    assert call("predict", "run=run", "input=a.csv", "output=b.csv") == 0
    assert rb"\ud569\uaca9" in terminal.buffer.getvalue() and "합격" in Path("b.csv").read_text("utf-8")
