from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import torch
from nbclient import NotebookClient

import losslab
from commands import ROOT, call, same_weights
from losslab.errors import LosslabError
from samples import HEADER, animals, save

QUICK = ("model=softmax", "trainer.max_epochs=2")


@pytest.fixture
def frame():
    return pd.read_csv(save("a.csv", [HEADER, *animals()]))


def test_a_data_frame_trains_as_its_file_does_and_stays_with_the_run(frame, train):
    expected = train("data=table", "data.path=a.csv", *QUICK)
    frame.index = frame.index[::-1]
    for data in ([frame], [frame[HEADER[:4]], frame["kind"]], [frame.astype(object).to_dict("list")]):
        run = train(*data, *QUICK)
        same_weights(run.folder, expected.folder)
    assert call("eval", f"run={run.folder.rename('moved')}") == 0


def test_frames_in_a_dictionary_match_by_name_and_predictions_keep_their_index(frame, train, capsys):
    x, y = (
        frame[HEADER[:4]].assign(
            band=pd.cut(frame["mass"], 3), wait=pd.to_timedelta(frame["length"].round(), "s")
        ),
        frame["kind"],
    )
    run = train(
        {"X_train": x[:60], "y_train": y[:60], "X_test": x[60:].iloc[:, ::-1], "y_test": y[60:]},
        "model=softmax",
    )
    shuffled = x[60:].sample(frac=1, random_state=0)
    found = run.predict(shuffled).to_frame()
    assert (found["prediction"].sort_index() == y[60:]).mean() == run.metrics["test/acc"] > 0.9
    plain = shuffled.astype({"band": str}).assign(wait=shuffled["wait"].dt.total_seconds())
    for source in (
        shuffled.astype({"wild": float, "wait": "timedelta64[ns]"}),
        plain.to_dict(),
        plain.to_dict("records"),
    ):
        np.testing.assert_array_equal(run.predict(source).probabilities, found.filter(like="p_"))
    run.predict(shuffled.assign(colour="pink"))
    assert capsys.readouterr().out.count("never saw them") == 1


def test_arrays_may_be_tensors_lists_or_objects(frame, train):
    x, y = frame[HEADER[:2]].to_numpy(), frame["kind"]
    expected = train(frame[["length", "mass", "kind"]], *QUICK)
    for data in (
        [x, y],
        [torch.tensor(x, requires_grad=True), list(y)],
        [x.astype(object), y.to_numpy(object)],
    ):
        same_weights(train(*data, *QUICK).folder, expected.folder)
    own = train({"x_train": x[:60], "y_train": y[:60], "x_test": x[60:], "y_test": y[60:]}, *QUICK)
    assert own.metrics["test/count"] == 30


def test_names_with_commas_and_quotes_and_rows_that_mix_types(frame):
    y = frame["kind"].rename("a, b")
    run = losslab.train(frame[HEADER[:4]], y, "-m", *QUICK, "figures=false", "hydra.sweep.dir='my ce,hinge'")
    assert run.sweep.name == "my ce,hinge" and Path(run.config["data"]["path"]).exists()
    assert len(run.predict([[1, "?", "red", True], [2, 3000, np.nan, False]])) == 2


def test_bad_data_get_a_message_and_leave_nothing(frame):
    mixed = frame.astype(object)
    mixed.loc[4, "mass"] = "heavy"
    for arguments, message in [
        ([mixed], "(?s)^the data cannot.*row 5, column 'mass': 'heavy'"),
        ([frame, "model=nothing"], "Unknown option"),
        ([frame, "data=mnist"], "names data already"),
        ([frame, frame["kind"]], "has a column 'kind' too"),
        ([frame, [1, 2]], "one label each"),
        ([np.zeros((9, 2))], "Give the data first"),
        ([["model=mlp"]], "its own string"),
    ]:
        with pytest.raises(LosslabError, match=message):
            losslab.train(*arguments)
    assert not list(Path("outputs").glob("*"))


def test_a_run_and_a_comparison_display_themselves_and_give_data_frames(frame, train):
    frame["kind"] = frame["kind"].replace("emu", "<b>emu")
    run = train(frame, "-m", "loss=ce,hinge", "seed=0,1", *QUICK, "hydra.launcher.workers=1")
    assert f"{run.metrics['test/acc']:.2%}" in run._repr_html_() and "data:image/png" in run._repr_html_()
    comparison, folder = run.comparison, run.folder.parent
    written = pd.read_csv(folder / "summary.csv")
    pd.testing.assert_frame_equal(comparison.summary, written, check_dtype=False)
    assert sorted(comparison.runs["seed"]) == [0, 0, 1, 1] and str(losslab.compare(run)).startswith(
        comparison.verdict
    )
    headline = comparison.verdict.splitlines()[0]
    assert headline in (folder / "report.html").read_text() and headline in comparison._repr_html_()
    assert list(comparison.figures) == ["curves", "tuning"]
    assert comparison.figures["curves"]._repr_png_().startswith(b"\x89PNG")

    found = run.predict(frame.assign(PetId=[f"p{i}" for i in range(90)]))
    found.write_csv("found.csv")
    pd.testing.assert_frame_equal(found.to_frame(), pd.read_csv("found.csv"), check_dtype=False, atol=1e-6)
    with pytest.raises(LosslabError, match="no comparison"):
        _ = losslab.load(run.folder).comparison


def test_the_notebook_runs_from_a_first_run_to_a_verdict():
    notebook = nbformat.read(ROOT / "notebooks/first_steps.ipynb", 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": "."}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.data.get("text/html", "") for output in outputs if "data" in output]
    assert any("95% interval" in page and "<img" in page for page in pages)
    assert any("<strong>" in page and "loss=hinge" in page for page in pages)
    assert not [output for output in outputs if output.get("name") == "stderr"]
