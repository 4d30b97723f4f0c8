import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from losslab.data import toys
from losslab.data.augment import Augment
from losslab.data.batches import Batching, TrainingBatches
from losslab.data.columns import Column, Columns
from losslab.data.dataset import Split
from losslab.data.noise import with_label_noise
from losslab.data.pixels import Pixels
from losslab.data.splits import Splitter


@given(
    samples=st.integers(1, 300), size=st.integers(1, 400), ranks=st.integers(1, 5), epoch=st.integers(0, 9)
)
def test_an_epoch_gives_each_sample_to_exactly_one_process(samples, size, ranks, epoch):
    batching = Batching(samples, size)
    numbered = Split(torch.zeros(samples, 1), torch.arange(samples), torch.arange(samples))
    loaders = [
        TrainingBatches(numbered, Columns([Column("x")]), batching, rank=rank, ranks=ranks, epoch=epoch)
        for rank in range(ranks)
    ]
    batches = [torch.cat([y for _, y in parts]) for parts in zip(*loaders, strict=True)]
    assert len(batches) == len(batching) == -(-samples // size)
    seen = torch.cat(batches)
    assert sorted(seen.tolist()) == list(range(samples))


def test_order_follows_from_seed_and_epoch():
    def order(seed, epoch):
        return tuple(Batching(50, 8).order(seed, epoch).tolist())

    assert order(0, 1) == order(0, 1)
    assert len({order(0, 0), order(0, 1), order(1, 0)}) == 3


def test_a_short_last_batch_can_be_dropped():
    assert [len(rows) for rows in Batching(10, 4, shortest=4).order(0, 0).split(4)] == [4, 4]


@given(counts=st.lists(st.integers(1, 60), min_size=2, max_size=6), seed=st.integers(0, 99))
def test_splits_partition_the_rows_in_proportion_and_train_every_class(counts, seed):
    y = torch.repeat_interleave(torch.tensor([*counts, 30]))
    train, val, test = Splitter(0.15, 0.2, split_seed=seed)(y)
    assert sorted(torch.cat([train, val, test]).tolist()) == list(range(len(y)))
    assert y[train].unique().tolist() == y.unique().tolist()
    assert (y[test].bincount(minlength=len(counts) + 1) - 0.2 * y.bincount()).abs().max() < 2


def test_label_noise_changes_that_share_of_training_labels_only():
    clean = toys.generated(Splitter(100, 100), "xor", 1200, 0.1)
    noisy = with_label_noise(clean, 0.3, None, seed=0)
    assert (noisy.train.y != clean.train.y).sum() == 300
    assert torch.equal(noisy.val.y, clean.val.y) and torch.equal(noisy.test.y, clean.test.y)


def centres(pictures):
    ink = pictures[:, 0] / pictures.sum((1, 2, 3))[:, None, None]
    return torch.stack([ink.sum(1) @ torch.arange(28.0), ink.sum(2) @ torch.arange(28.0)], 1)


@pytest.fixture
def blobs():
    torch.manual_seed(0)
    pictures = torch.zeros(2001, 1, 28, 28, dtype=torch.uint8)
    pictures[:, :, 12:16, 12:16] = 255
    return pictures


def test_shift_and_elastic_sizes_are_in_pixels(blobs):
    assert (centres(Augment(shift=3)(blobs, 0)) - 13.5).abs().max() == pytest.approx(3, abs=0.1)
    assert (centres(Augment(elastic=1.5, smoothness=12)(blobs, 0)) - 13.5).std() == pytest.approx(
        1.5, rel=0.15
    )


def test_warps_fade_to_nothing(blobs):
    warped = Augment(shift=3, rotate=20, scale=0.2, shear=10, elastic=2, fade=0.5)(blobs, progress=1)
    torch.testing.assert_close(warped, blobs.float(), atol=0.01, rtol=0)


def test_deskewing_stands_a_slanted_stroke_upright():
    picture = torch.zeros(1, 1, 28, 28, dtype=torch.uint8)
    for row in range(4, 24):
        picture[0, 0, row, 20 - row // 2] = 255
    columns = Pixels((1, 28, 28), deskew=True).prepare(picture)[0, 0].sum(0)
    assert np.flatnonzero(columns > 0.05 * columns.sum()).tolist() == [13, 14]
