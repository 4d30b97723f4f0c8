import itertools
import threading
from unittest import mock

import pytest
import torch

from commands import same_weights
from losslab.jobs import crowding


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_crowded_cores_start_a_sleeping_team_and_leave_the_weights_alone(train, two_threads, monkeypatch):
    arguments = ("engine=cohort", "data.train_size=3000", "data.val_size=0", "trainer.max_epochs=2")
    monkeypatch.setattr(crowding, "INTERVAL", 0.001)
    folders, threads = [], threading.active_count()
    for waiting in (0, 1):
        monkeypatch.setattr(crowding, "_waited", itertools.count(0, waiting).__next__)
        with mock.patch.object(crowding, "torch", wraps=torch) as watched:
            folders.append(train(*arguments).folder)
        assert watched.ones.call_count == waiting and threading.active_count() <= threads
    same_weights(*folders)
