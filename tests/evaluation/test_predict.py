import errno
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import losslab
from commands import ROOT, TINY, call, rows
from losslab import files
from losslab.config import build
from losslab.errors import LosslabError
from samples import HEADER, animals, mnist_test_set, photographed, save, seven


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    path = save(folder / "animals.csv", [HEADER, *animals()])
    return losslab.train(
        "data=table", f"data.path={path}", "model=softmax", "figures=false", f"hydra.run.dir={folder}/run"
    )


def test_mnist_pictures_keep_their_accuracy_in_either_polarity(mnist_run):
    images, labels = mnist_test_set()
    for pictures in (images, 255 - images):
        accuracy = np.mean(np.array(mnist_run.predict(pictures).prediction, int) == labels)
        assert accuracy == pytest.approx(mnist_run.metrics["test/acc"], abs=0.002)


def test_a_folder_with_a_blank_and_a_broken_picture(mnist_run, capsys):
    folder = Path("내 숫자, [1]/deeper")
    folder.mkdir(parents=True)
    seven().save(folder / "7 (1).png")
    Image.new("RGB", (50, 50), "white").save(folder / "empty.png")
    (folder / "broken.jpg").write_text("no picture")
    assert call("predict", f"run={mnist_run.folder}", f"input={folder.parent}", "output=out.csv") == 1
    digit, blank = rows("out.csv")
    assert list(digit) == ["input", "prediction", "confidence", *(f"p_{c}" for c in range(10))]
    assert (digit["input"], digit["prediction"], digit["confidence"]) == (
        str(folder / "7 (1).png"),
        "7",
        digit["p_7"],
    )
    assert (blank["prediction"], blank["confidence"]) == ("blank", "")
    assert "broken.jpg" in capsys.readouterr().err and Image.open("out.contact-sheet.png").width > 300


@pytest.mark.parametrize(("gap", "slope", "light"), [(60, 0, False), (6, 0, False), (20, 12, True)])
def test_several_digits_are_read_as_the_number(mnist_run, gap, slope, light):
    picture, left = Image.new("RGB", (620, 240), "white"), 40
    for place, digit in enumerate(mnist_test_set()[0][[0, 1, 2, 3, 4]]):
        digit = Image.fromarray(digit[:, digit.any(0)])
        digit = digit.resize((4 * digit.width, 4 * digit.height), Image.Resampling.BICUBIC)
        picture.paste("black", (left, 40 + slope * place), digit)
        left += digit.width + gap
    (photographed(picture) if light else picture).save("a.png")
    found = mnist_run.predict(["a.png", seven(), Image.new("L", (9, 9))])
    assert found.prediction == ["72104", "7", "blank"] and 0 < found.confidence[0] < 1
    assert call("predict", f"run={mnist_run.folder}", "input=a.png", "output=a.csv") == 0
    assert rows("a.csv")[0]["prediction"] == "72104"


def test_every_row_of_a_file_gets_a_prediction(table_run):
    Path("a.csv").write_text("length,mass,colour,wild\n6,1,red,true\n,,,\n\n0,1,red,true\n,,,\n\n")
    found = table_run.predict("a.csv")
    assert found.input == [1, 2, 3, 4] and (found.prediction[0], found.prediction[2]) == ("emu", "cat")


def test_a_huge_cell_gives_finite_probabilities_and_is_named(table_run, train):
    for run, row in [(table_run, [1e39, -1e300, "red", True]), (train(*TINY), [1e39, -1e300])]:
        found = run.predict([row])
        assert found.probabilities.sum() == pytest.approx(1) and "(1e+39)" in found.seen.notes[0]


def test_eval_of_a_read_only_run_draws_elsewhere(train, monkeypatch, capsys):
    run, write = train(*TINY), files.write_together

    def refusing(contents, durable=False):
        if any(path.is_relative_to(run.folder) for path in contents):
            raise OSError(errno.EROFS, "Read-only file system")
        write(contents, durable)

    monkeypatch.setattr(files, "write_together", refusing)
    assert call("eval", f"run={run.folder}") == 0 and any(Path("outputs").glob("*/figures/regions.png"))
    assert f"test/acc {run.metrics['test/acc']:.2%}" in capsys.readouterr().out


def test_a_checkpoint_alone_predicts_without_lightning(mnist_run, tmp_path):
    shutil.copy(mnist_run.checkpoint, "a.ckpt")
    seven().save("a.png")
    arguments = [
        f"{key}={tmp_path / name}"
        for key, name in [("run", "a.ckpt"), ("input", "a.png"), ("output", "a.csv")]
    ]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "src.predict", *arguments],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (
        rows("a.csv")[0]["prediction"] == "7"
        and " torch\n" in done.stderr
        and " lightning" not in done.stderr
    )


@pytest.mark.parametrize(("header", "label"), [(True, True), (True, False), (False, True), (False, False)])
def test_kaggles_mnist_csv(mnist_run, header, label):
    images, labels = (array[:30] for array in mnist_test_set())
    frame = pd.DataFrame(images.reshape(30, -1)).add_prefix("pixel")
    (pd.concat([pd.Series(labels, name="label"), frame], axis=1) if label else frame).to_csv(
        "a.csv", index=False, header=header
    )
    expected = mnist_run.module((torch.tensor(images).flatten(1) / 255 - 0.1307) / 0.3081).softmax(1).detach()
    np.testing.assert_allclose(mnist_run.predict("a.csv").probabilities, expected, atol=1e-5)


def test_arrays_of_any_usual_shape(mnist_run):
    image = mnist_test_set()[0][0]
    for array in (
        image,
        image / 255,
        image.ravel(),
        image[None, None],
        torch.tensor(image)[None],
        np.asarray(seven()),
    ):
        assert mnist_run.predict(array).prediction == ["7"]
    with pytest.raises(LosslabError, match="Do not normalise"):
        mnist_run.predict(image - 0.5)


def test_a_table_is_encoded_as_in_training_whatever_its_form(table_run):
    data = build.dataset(table_run.result.job)
    frame = pd.DataFrame(animals(), columns=HEADER).iloc[data.test.rows.numpy()]
    expected = table_run.module(data.test.x).softmax(1).detach()
    frame.to_csv("bare.csv", index=False, header=False)
    frame[HEADER[3::-1]].assign(extra="x").rename(columns=str.upper).to_csv(
        "shuffled.csv", index=False, sep=";"
    )
    for source in (
        frame,
        "bare.csv",
        "shuffled.csv",
        pd.read_csv("shuffled.csv", sep=";"),
        frame.to_numpy()[:, :4],
    ):
        np.testing.assert_allclose(table_run.predict(source).probabilities, expected, atol=1e-6)


def test_unseen_categories_are_tolerated_and_a_missing_column_is_named(table_run, capsys):
    save("a.csv", [HEADER[:4], ["6", "", "pink", "true"]])
    assert call("predict", f"run={table_run.folder}", "input=a.csv") == 0
    out = capsys.readouterr().out
    assert "never saw them: pink\n" in out and "input  prediction  confidence\n1      emu" in out
    with pytest.raises(LosslabError, match="trained on: mass"):
        table_run.predict(pd.DataFrame(animals(), columns=HEADER).drop(columns="mass"))
    with pytest.raises(LosslabError, match="row 1, column 'mass': 'big'"):
        table_run.predict([[1, "big", "red", True]])


def test_the_decimal_mark_of_training_settles_a_doubtful_file(train):
    save("a.tsv", [["x", "y"], *[["950", "low"], ["12.500", "high"]] * 30], delimiter="\t")
    with pytest.raises(LosslabError, match="decimal=comma"):
        train("data=table", "data.path=a.tsv")
    run = train("data=table", "data.path=a.tsv", "data.decimal=comma", "model=softmax")
    assert run.predict("a.tsv").prediction[:2] == ["low", "high"]


def test_output_replaces_nothing_but_predictions(table_run):
    content = save("a.csv", [HEADER, *animals()]).read_bytes()
    arguments = ("predict", f"run={table_run.folder}", "input=a.csv")
    assert call(*arguments, "output=a.csv") == 1 and Path("a.csv").read_bytes() == content
    assert call(*arguments, "output=b.csv") == call(*arguments, "output=b.csv") == 0
    assert [row["input"] for row in rows("b.csv")] == [str(number) for number in range(1, 91)]


def test_eval_scores_labelled_input(table_run, mnist_run, capsys):
    save("a.csv", [HEADER, ["0", "5000", "red", "true", "cat"], ["7", "5000", "red", "true", "cat"]])
    Path("set/7").mkdir(parents=True)
    seven().save("set/7/a.png")
    assert (
        call("eval", f"run={table_run.folder}", "input=a.csv")
        == call("eval", f"run={mnist_run.folder}", "input=set")
        == 0
    )
    out = capsys.readouterr().out
    assert "input/acc 50.00%" in out and "input/acc 100.00%" in out
    save("a.csv", [HEADER, ["0", "5000", "red", "true", "yak"]])
    assert (
        call("eval", f"run={table_run.folder}", "input=a.csv") == 1
        and "row 2, column 'kind': 'yak'" in capsys.readouterr().err
    )


def test_a_sweep_stands_for_its_best_run_by_validation(train):
    sweep = train("-m", *TINY, "optimizer.lr=1e-6,0.1,1e-5").folder.parent
    assert losslab.load(sweep).config["optimizer"]["lr"] == 0.1


def test_the_api_leaves_the_callers_random_state_alone_and_rereads_files(train):
    save("a.csv", [HEADER, *animals()])
    state = torch.get_rng_state()
    assert train("data=table", "data.path=a.csv", "trainer.max_epochs=1").metrics["test/count"] == 18
    save("a.csv", [HEADER, *animals(45)])
    assert train("data=table", "data.path=a.csv", "trainer.max_epochs=1").metrics["test/count"] == 9
    assert torch.equal(state, torch.get_rng_state())


def test_a_linear_head_on_a_wide_table_is_no_surer_than_logistic_regression(train):
    random = np.random.RandomState(1)
    x = random.normal(size=(200, 1000)).round(2)
    pd.DataFrame(x).add_prefix("g").assign(y=x[:, :5].sum(1) > 0).to_csv("a.csv", index=False)
    run = train("data=table", "data.path=a.csv", "model=softmax")
    data = build.dataset(run.result.job)
    theirs = LogisticRegression().fit(data.train.x, data.train.y).predict_proba(data.test.x)
    assert run.metrics["test/nll"] <= log_loss(data.test.y, theirs) + 0.03


@pytest.mark.parametrize("loader", [datasets.load_iris, datasets.load_wine])
def test_table_defaults_come_within_two_points_of_logistic_regression(train, loader):
    loader(as_frame=True).frame.to_csv("a.csv", index=False)
    gaps = []
    for seed in range(5):
        run = train("data=table", "data.path=a.csv", "model=softmax", f"data.split_seed={seed}")
        data = build.dataset(run.result.job)
        gaps.append(
            LogisticRegression().fit(data.train.x, data.train.y).score(data.test.x, data.test.y)
            - run.metrics["test/acc"]
        )
    assert np.mean(gaps) <= 0.02
