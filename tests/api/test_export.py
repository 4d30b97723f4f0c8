import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

import losslab
from commands import ROOT, TINY, call
from losslab.errors import LosslabError
from losslab.evaluation.pipeline import Pipeline
from samples import HEADER, animals, mnist_test_set, save

HEADS = [
    ["model=logistic", "loss=bce"],
    ["model=softmax", "loss=hinge"],
    [
        "model=mlp",
        "loss=mse",
        "model.hidden=[16]",
        "model.batch_norm=true",
        "model.activation=gelu",
        "model.dropout=0.1",
    ],
]


def exported(run):
    assert losslab.export(run, "a.onnx") < 1e-5
    session = onnxruntime.InferenceSession("a.onnx")
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    return lambda raw: session.run(["probabilities"], {"input": np.float32(raw)})[0], metadata


def raw_values(frame, metadata):
    """As the docs say to."""
    frame = frame[metadata["columns"]].copy()
    for name, categories in metadata["categories"].items():
        frame[name] = (
            frame[name]
            .map(lambda cell: str(cell).lower() if isinstance(cell, bool) else cell)
            .map({c: i for i, c in enumerate(categories)})
        )
    return frame.to_numpy(np.float32)


@pytest.mark.parametrize("head", HEADS)
def test_an_exported_table_run_gives_predicts_probabilities_and_classes(head, train):
    frame = pd.read_csv(save("a.csv", [HEADER, *animals(200)]))
    frame["kind"] = np.where(frame["kind"] == "emu", "에뮤", "other")
    run = train(frame, *head, "metric=balanced_acc", "trainer.max_epochs=2")
    frame.loc[:5, ["length", "colour"]] = np.nan
    frame.loc[6:8, ["mass", "colour"]] = 1e9, "unseen"
    infer, metadata = exported(run)
    found, expected = infer(raw_values(frame, metadata)), run.predict(frame)
    np.testing.assert_allclose(found, expected.probabilities, atol=1e-5, rtol=0)
    assert metadata["columns"] == HEADER[:4] and metadata["categories"]["wild"] == ["false", "true"]
    assert metadata["categories"]["colour"] == ["Blå", "dark green", "red"]
    threshold = 0.5 if metadata["threshold"] is None else metadata["threshold"]
    assert [metadata["classes"][int(p >= threshold)] for p in found[:, 1]] == expected.prediction


@pytest.mark.parametrize(("head", "deskew"), list(zip(HEADS, ["false", "true", "true"], strict=True)))
def test_an_exported_digit_run_gives_predicts_probabilities(head, deskew, train):
    run = train(*head, f"data.deskew={deskew}", "data.train_size=2000", "trainer.max_epochs=1")
    pixels = mnist_test_set()[0][:1000]
    infer, metadata = exported(run)
    expected = run.predict(pd.DataFrame(pixels.reshape(1000, -1))).probabilities
    np.testing.assert_allclose(infer(pixels[:, None]), expected, atol=1e-5, rtol=0)
    assert metadata["classes"] == list("0123456789") and infer(pixels[:1, None]).shape == (1, 10)


def test_the_command_exports_a_colour_run_and_leaves_no_paths_in_it(train):
    pixels = np.random.RandomState(0).randint(256, size=(40, 6, 9, 3), dtype=np.uint8)
    run = train(pixels, np.arange(40) % 4, "model.hidden=[8]", "trainer.max_epochs=1")
    Path("a.onnx").write_bytes(b"\x08\x0a\x12\x07losslab")  # an earlier export
    assert call("export", f"run={run.folder}", "output=a.onnx") == 0
    (found,) = onnxruntime.InferenceSession("a.onnx").run(
        None, {"input": np.float32(pixels.transpose(0, 3, 1, 2))}
    )
    np.testing.assert_allclose(
        found, run.predict(list(map(Image.fromarray, pixels))).probabilities, atol=1e-5, rtol=0
    )
    assert str(ROOT).encode() not in Path("a.onnx").read_bytes() and b".py" not in Path("a.onnx").read_bytes()


def test_the_models_of_folds_are_averaged_although_they_know_different_columns(train):
    frame = pd.read_csv(save("a.csv", [HEADER, *animals()]))
    frame.loc[0, "colour"], frame["rare"] = "Null", np.arange(90) == 1
    run = train(frame, "data.label=kind", "model=softmax", "data.folds=3", "trainer.max_epochs=2")
    assert len({model.spec.encoder.width for model in run.models}) > 1
    infer, metadata = exported(run)
    np.testing.assert_allclose(
        infer(raw_values(frame, metadata)), run.predict(frame).probabilities, atol=1e-5, rtol=0
    )


def test_a_graph_that_differs_from_predict_is_not_written_and_no_other_file_is_replaced(
    train, monkeypatch, capsys
):
    run, forward = train(*TINY), Pipeline.forward
    monkeypatch.setattr(Pipeline, "forward", lambda self, raw: forward(self, raw * 1.01))
    with pytest.raises(LosslabError, match="differs from predict"):
        losslab.export(run.folder, "a.onnx")
    Path("mine.onnx").write_text("another model")
    with pytest.raises(LosslabError, match="is not overwritten"):
        losslab.export(run, "mine.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert call("export", f"run={run.folder}", "output=a.onnx") == 1 and not Path("a.onnx").exists()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("pip install '.[onnx]'")
