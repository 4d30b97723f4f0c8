import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from commands import call, rows
from losslab.data import arrays
from losslab.data.splits import Splitter
from losslab.data.tables import source
from losslab.errors import LosslabError
from samples import assert_same, save

RANDOM = np.random.RandomState(0)
Y = np.arange(60) % 3
X = RANDOM.normal(Y[:, None] * 4, size=(60, 4)).round(3)
PICTURES = (RANDOM.randint(80, size=(60, 6, 8, 3)) + 170 * np.eye(3)[Y, None, None]).astype(np.uint8)


def load(**saved):
    np.savez("a.npz", **saved)
    return arrays.load(Splitter(0.15, 0.2), "a.npz")


@pytest.mark.parametrize(
    "saved",
    [
        {"X": X, "y": Y},
        {"data": np.asfortranarray(X), "target": Y[:, None].astype(float), "notes": np.array([{}])},
        {"x": X.reshape(60, 2, 2), "Y": np.eye(3)[Y]},
        {"arr_0": X.astype(str), "arr_1": Y.astype("S")},
    ],
)
def test_rows_give_what_a_table_gives(saved):
    table = save("a.csv", [[*x, y] for x, y in zip(X, Y, strict=True)])
    assert_same(load(**saved), source.load(Splitter(0.15, 0.2), str(table)))


@pytest.mark.parametrize("x", [PICTURES, PICTURES / 255, PICTURES.transpose(0, 3, 1, 2).astype(np.float32)])
def test_pictures_keep_their_pixels(x):
    data = load(X=x, y=Y, classes=["red", "green", "blue"])
    assert np.array_equal(data.test.x.permute(0, 2, 3, 1), PICTURES[data.test.rows])
    assert [data.classes[y] for y in data.test.y] == [["red", "green", "blue"][y] for y in Y[data.test.rows]]


def test_each_split_of_pictures_has_its_own_scale():
    data = load(x_train=PICTURES[:40] / 255, y_train=Y[:40], x_test=PICTURES[40:], y_test=Y[40:])
    assert np.array_equal(data.train.x.permute(0, 2, 3, 1), PICTURES[data.train.rows])


def test_an_array_of_another_width_is_refused(train):
    run = train(X[:, :3], Y, "trainer.max_epochs=1")
    with pytest.raises(LosslabError, match="4 columns, and training had 3"):
        run.predict(X)


def test_labels_that_are_among_the_class_names_are_no_indices():
    data = load(x_train=X, y_train=Y + 1, x_test=X[:2], y_test=Y[:2] + 1, classes=[1, 2, 3])
    assert [data.classes[y] for y in data.test.y] == ["1", "2"]


def test_numbered_classes_keep_their_order():
    data = load(X=PICTURES[..., 0], y=np.array([10, 2, 9])[Y])
    assert (
        data.classes == ["2", "9", "10"]
        and data.test.y.tolist() == np.array([2, 0, 1])[Y][data.test.rows].tolist()
    )


@pytest.mark.parametrize("x", [PICTURES - 99.0, PICTURES / 50, PICTURES * 200.0])
def test_values_that_bytes_would_spoil_are_read_as_rows(x):
    data = load(X=x, y=Y)
    assert data.train.x.dtype == torch.float32 and "read as rows" in data.notes[0]


@pytest.mark.parametrize("x", [X, PICTURES])
def test_the_files_own_splits_are_kept_and_eval_and_predict_take_its_test_split(x, train, capsys):
    data = load(
        train_images=x[:39],
        train_labels=Y[:39],
        X_valid=x[39:48],
        y_valid=Y[39:48],
        x_test=x[48:],
        y_test=Y[48:],
    )
    assert (data.val.rows.tolist(), data.test.rows.tolist()) == ([*range(39, 48)], [*range(48, 60)])
    run = train("data=arrays", "data.path=a.npz", "model=softmax")
    assert (run.metrics["test/count"], run.metrics["test/acc"]) == (12, 1)
    assert call("eval", f"run={run.folder}", "input=a.npz") == 0
    assert f"nll {run.metrics['test/nll']:.4f}" in capsys.readouterr().out.rpartition("input/acc")[2]
    np.savez("new.npz", X=x[:3])
    assert call("eval", f"run={run.folder}", "input=new.npz") == 1 and "predict" in capsys.readouterr().err
    assert call("predict", f"run={run.folder}", "input=new.npz", "output=a.csv") == 0
    assert [row["prediction"] for row in rows("a.csv")] == ["0", "1", "2"]
    with pytest.raises(LosslabError, match="test split is fixed"):
        train("data=arrays", "data.path=a.npz", "data.folds=3")


class Planted:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"X": X, "y": np.array([Planted()] * 60)}, "y holds Python objects"),
        ({"a": X, "b": Y}, "It has a, b"),
        ({"arr_0": X, "arr_1": Y, "arr_2": X, "arr_3": Y}, "needs either"),
        ({"X": X, "x_train": X, "y": Y}, "needs either"),
        ({"X": PICTURES, "y": np.where(Y, Y, np.nan)}, "the label 'nan'"),
        ({"X": X}, "no labels"),
        ({"X": X, "y": Y[:50]}, "60 samples need one label each"),
        ({"X": X, "y": X[:, 0]}, "number of classes"),
        ({"X": X[:0], "y": Y[:0]}, "no data rows"),
        ({"x_train": X, "y_train": Y, "x_test": X[:, :2], "y_test": Y}, "one shape"),
        ({"x_train": X, "y_train": Y, "x_test": X, "y_test": Y + 1}, "training samples lack: 3"),
    ],
)
def test_a_bad_archive_gets_a_message(saved, message):
    with pytest.raises(LosslabError, match=re.escape(message)):
        load(**saved)
    assert not Path("ran").exists()


def test_too_large_an_array_is_refused_by_its_header():
    with zipfile.ZipFile("a.npz", "w") as archive, archive.open("X.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 30)}
        )
    with pytest.raises(LosslabError, match="exceed the limit"):
        arrays.load(Splitter(), "a.npz")
