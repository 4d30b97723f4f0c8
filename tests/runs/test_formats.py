import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import losslab
from commands import call, result, rows, same_weights
from losslab import files
from losslab.errors import LosslabError
from samples import seven

FORMAT_1 = Path(__file__).with_name("format1")  # never regenerate it: every later version must open it


@pytest.fixture
def old():
    return Path(shutil.copytree(FORMAT_1, "old"))


def test_a_format_1_sweep_opens_predicts_reports_and_resumes(old):
    run = losslab.load(old / "sweep/seed-0")
    assert run.predict([[1, 1], [-1, 1], [-1, -1], [1, -1]]).prediction == ["0", "1", "0", "1"]
    assert call("eval", "run=old/sweep/seed-0") == call("report", "run=old/sweep") == 0
    assert [row["status"] for row in rows(old / "sweep/runs.csv")] == ["completed", "interrupted"]
    assert float(rows(old / "sweep/summary.csv")[0]["test_acc_mean"]) == run.metrics["test/acc"]
    assert call("train", "resume=old/sweep") == 0 and len(result(old / "sweep/seed-1")["history"]) == len(
        run.history
    )


def test_format_1_checkpoints_predict_by_themselves(old):
    assert losslab.load(old / "digits.ckpt").predict(seven()).prediction == ["7"]
    frame = {"length": [0.0, 3.0, 6.5], "mass": [4000] * 3, "colour": ["red"] * 3, "wild": [True] * 3}
    assert losslab.load(old / "table.ckpt").predict(frame).prediction == ["cat", "dog", "emu"]
    row = {name: values[1] for name, values in frame.items()}
    assert losslab.load(old / "table.ckpt").predict(row).prediction == ["dog"]


@pytest.mark.parametrize("source", ["quirks.csv", "repeats.csv", "types.parquet"])
def test_a_format_1_table_run_repeats_its_numbers(old, source, capsys):
    """Today's rules would choose another label, other rows, other columns and another scaling."""
    table = old / "tables" / source
    folder = table.with_suffix("")
    metrics, stored = result(folder)["metrics"], np.load(folder / "scores.npz")
    assert call("eval", f"run={folder}", f"data.path={table}") == 0
    out = capsys.readouterr().out
    for split in ("val", "test"):
        assert f"{metrics[f'{split}/acc']:.2%} (" in out and f"nll {metrics[f'{split}/nll']:.4f}" in out
    probabilities = losslab.load(folder).predict(table).probabilities[stored["test_rows"]]
    np.testing.assert_allclose(probabilities, torch.from_numpy(stored["test_scores"]).softmax(1), atol=1e-6)


def test_an_interrupted_format_1_sweep_ends_as_it_would_have(old):
    assert call("train", "resume=old/tables/stopped", "data.path=old/tables/repeats.csv") == 0
    for job in ("seed-0", "seed-1"):  # one had started, and one had not
        resumed, whole = old / "tables/stopped" / job, old / "tables/whole" / job
        for name in ("best", "last"):
            same_weights(resumed, whole, name, tolerance=1e-4)
        assert result(resumed)["metrics"]["epoch"] == result(whole)["metrics"]["epoch"]
        assert call("eval", f"run={resumed}") == 0


class Planted:
    def __reduce__(self):
        return open, ("ran", "w")


def flipped(content):
    return content[:9000] + bytes([content[9000] ^ 1]) + content[9001:]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "truncated"),
        (lambda path: path.write_bytes(flipped(path.read_bytes())), "damaged"),
        (lambda path: path.write_text(""), "not a checkpoint"),
        (lambda path: torch.save({"state_dict": {}}, path), "not written by losslab"),
        (lambda path: torch.save({"format": 1}, path), "not written by losslab"),
        (lambda path: torch.save(torch.load(path) | {"format": 99}, path), "format 99, newer"),
        (lambda path: torch.save(torch.load(path) | {"extra": Planted()}, path), "pickled object"),
    ],
)
def test_a_bad_checkpoint_says_what_it_is(old, spoil, message):
    spoil(old / "digits.ckpt")
    with pytest.raises(LosslabError, match=message):
        losslab.load(old / "digits.ckpt")
    assert not Path("ran").exists()


def test_a_checkpoints_head_is_never_imported(old):
    stored = torch.load(old / "table.ckpt")
    stored["model"]["head"]["_target_"] = "os.system"
    torch.save(stored, "a.ckpt")
    with pytest.raises(LosslabError, match="never imported"):
        losslab.load("a.ckpt")


def test_a_newer_result_is_refused(old):
    (old / "sweep/seed-0/result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(LosslabError, match="Upgrade losslab"):
        losslab.load(old / "sweep/seed-0")


def test_csv_cells_stay_text_and_numbers_stay_numbers():
    files.write_csv(Path("a.csv"), ["=h"], [["=1+1"], ["@x"], ["-2+3"], ["-1"], ["+"], ["a=b"], [-0.5]])
    assert [row["'=h"] for row in rows("a.csv")] == ["'=1+1", "'@x", "'-2+3", "-1", "+", "a=b", "-0.5"]


@pytest.fixture
def format_2():
    return Path(shutil.copytree(FORMAT_1.with_name("format2"), "old"))  # never regenerate this either


@pytest.mark.parametrize("name", ["run", "sweep/data.fold-1", "arrays"])
def test_a_format_2_run_repeats_its_numbers(format_2, name, capsys):
    folder = format_2 / name
    source = next(folder.glob("data-*.npz"), format_2 / "pets.xlsx")
    metrics, stored = result(folder)["metrics"], np.load(folder / "scores.npz")
    assert call("eval", f"run={folder}", f"data.path={source}") == 0
    out = capsys.readouterr().out
    for split in ("val", "test"):
        assert f"{metrics[f'{split}/acc']:.2%} (" in out and f"nll {metrics[f'{split}/nll']:.4f}" in out
    found, rows_ = losslab.load(folder).predict(source), stored["test_rows"]
    np.testing.assert_allclose(
        found.probabilities[rows_], torch.from_numpy(stored["test_scores"]).softmax(1), atol=1e-6
    )
    assert [found.prediction[row] for row in rows_] == [found.classes[c] for c in stored["test_predictions"]]


@pytest.mark.parametrize("name", ["run", "sweep"])
def test_interrupted_format_2_work_ends_as_it_would_have(format_2, name):
    whole, stopped = format_2 / name, format_2 / f"{name}_stopped"
    assert call("train", f"resume={stopped}", "data.path=old/pets.xlsx") == 0
    jobs = [path.parent.relative_to(whole) for path in whole.rglob("result.json")]
    assert jobs
    for job in jobs:
        for checkpoint in ("best", "last"):
            same_weights(stopped / job, whole / job, checkpoint, tolerance=1e-4)


def test_a_format_2_sweep_and_checkpoint_open(format_2):
    (stored,), summary = rows(format_2 / "sweep/summary.csv"), losslab.compare(format_2 / "sweep").summary
    assert summary["test_acc_mean"][0] == pytest.approx(float(stored["test_acc_mean"]))
    assert len(losslab.load(format_2 / "sweep").models) == 2
    assert losslab.load(format_2 / "digits.ckpt").predict(seven()).prediction == ["7"]
