import gc
import itertools
import os

# One thread, so that test processes do not fight over cores and every process rounds alike.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

import losslab

gc.set_threshold(200_000, 20, 100)  # as the commands do
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("commands", "samples")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["LOSSLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def unrendered_charts(request, monkeypatch):
    """Rendering a report's charts takes longer than a small sweep, and only these folders test them."""
    if request.path.parent.name not in ("studies", "figures"):
        monkeypatch.setattr("losslab.studies.html.render", lambda figure, kind: b"")


@pytest.fixture
def train(tmp_path):
    """Trains in this process, each time in a new folder."""
    numbers = itertools.count()

    def run(*arguments):
        folder = tmp_path / f"run{next(numbers)}"
        return losslab.train(
            "figures=false", "trainer.accelerator=cpu", *arguments, f"hydra.run.dir={folder}"
        )

    return run


@pytest.fixture(scope="session")
def mnist_run(own_cache, tmp_path_factory):
    """A small MLP of about 96%."""
    folder = tmp_path_factory.mktemp("mnist") / "run"
    return losslab.train(
        "model.hidden=[64]", "trainer.max_epochs=2", "optimizer.lr=0.01", f"hydra.run.dir={folder}"
    )
