import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from losslab import FolderDataModule
from losslab.data.pictures import folder
from losslab.data.pictures.preprocessing import model_input, opened
from losslab.data.pixels import Pixels
from losslab.data.splits import Splitter
from losslab.errors import LosslabError
from samples import photographed, seven

DIGITS = Pixels((1, 28, 28), digits=True)


def seen(picture, name="a.png", **options):
    picture.save(name, **options)
    found = model_input(opened(Path(name), DIGITS), DIGITS, several=True)
    assert len(found) <= 1
    return found[0] if found else None


def on_a_desk():
    desk = Image.new("RGB", (420, 360), "#403020")
    desk.paste(seven(frame=(300, 260), at=(80, 60)), (50, 40))
    return desk


def with_specks():
    picture = seven(frame=(500, 400))
    picture.paste("black", (450, 350, 454, 354))
    return picture


def ruled(picture):
    for y in range(10, 200, 35):
        ImageDraw.Draw(picture).line([(0, y), (200, y + 3)], "#a0b8e0", 1)
    return picture


def boxed():
    picture = seven(frame=(240, 240), at=(50, 50))
    ImageDraw.Draw(picture).rectangle((10, 10, 230, 230), outline="black", width=3)
    return picture


KINDS = {
    "ruled paper": lambda: ruled(seven(pen=5)),
    "in a box": boxed,
    "white on black": lambda: seven(paper="black", ink="white"),
    "blue on yellow": lambda: seven(paper="#d8d060", ink="#204080"),
    "dark ink on a clear canvas": lambda: seven("RGBA", (0, 0, 0, 0), "black"),
    "white ink on a clear canvas": lambda: seven("RGBA", (255, 255, 255, 0), "white"),
    "palette": lambda: seven().quantize(4),
    "one bit": lambda: seven().convert("1"),
    "16 bits": lambda: Image.fromarray(np.asarray(seven("L", 250, 20)).astype(np.uint16) * 257),
    "thin pen": lambda: seven(pen=1),
    "small in a large frame": lambda: seven(frame=(1600, 1200), size=90, at=(1200, 200), pen=6),
    "specks": with_specks,
    "uneven light": lambda: photographed(seven(frame=(500, 400), at=(200, 100), pen=5)),
    "chalk": lambda: photographed(seven(paper="#284030", ink="white", pen=8)),
    "on a desk": on_a_desk,
    "photographed on a desk": lambda: photographed(on_a_desk()),
}


def assert_like_the_clean_seven(digit):
    clean = seen(seven(), "clean.png")
    shifted = (np.roll(clean, (dy, dx), (1, 2)) for dy in (-1, 0, 1) for dx in (-1, 0, 1))  # centring rounds
    assert max(np.corrcoef(digit.ravel(), other.ravel())[0, 1] for other in shifted) > 0.85


def test_a_digit_gets_mnists_size_and_place():
    digit = seen(seven())[0] / 255
    assert digit.any(1).sum() == 20 and digit.max() == 1 and digit[0, 0] == 0
    assert digit.sum(0) @ np.arange(28) / digit.sum() == pytest.approx(14, abs=0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_picture_gives_the_same_digit(kind):
    assert_like_the_clean_seven(seen(KINDS[kind]()))


@pytest.mark.parametrize("suffix", ["jpg", "gif", "bmp", "tif", "webp"])
def test_common_formats(suffix):
    assert_like_the_clean_seven(seen(seven(), f"a.{suffix}"))


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert_like_the_clean_seven(seen(seven().rotate(90), "a.jpg", exif=exif))


@pytest.mark.parametrize(
    "picture",
    [
        Image.new("L", (28, 28)),
        ruled(Image.new("RGB", (200, 200), "white")),
        Image.new("L", (1, 1), 9),
        Image.new("RGBA", (90, 90)),
        Image.new("RGB", (300, 200), "white"),
        photographed(Image.new("RGB", (600, 400), "white")),
    ],
)
def test_a_blank_picture_has_no_digit(picture):
    assert seen(picture) is None


@pytest.fixture
def pictures(tmp_path):
    for name in ("red", "blue"):
        (tmp_path / "set" / name / "more").mkdir(parents=True)
        for i in range(10):
            Image.new("RGB", (20 + i, 30), name).save(
                tmp_path / "set" / name / ("more" * (i % 2)) / f"{i}.PNG"
            )
        (tmp_path / "set" / name / "._0.png").write_text("a resource fork")
    (tmp_path / "set/notes.txt").write_text("not a picture")
    return tmp_path / "set"


def test_a_folder_has_a_class_for_each_subfolder(pictures):
    data = folder.load(Splitter(), str(pictures), 8, "rgb", False)
    assert data.classes == ["blue", "red"] and data.train.x.shape == (20, 3, 8, 8)
    assert data.train.x[data.train.y == 1, :, 4, 4].unique(dim=0).tolist() == [[255, 0, 0]]
    assert folder.load(Splitter(), str(pictures), 5, "gray", False).encoder.width == 25


def test_split_folders_are_not_taken_for_classes(pictures):
    (pictures / "red").rename(pictures / "train")
    (pictures / "blue").rename(pictures / "Valid")
    with pytest.raises(LosslabError, match="splits and not classes"):
        folder.load(Splitter(), str(pictures), 8, "rgb", False)


def test_the_owners_splits_are_used_and_other_folders_left_out(pictures):
    for part in ("Training", "test_set"):
        shutil.copytree(pictures, f"data/{part}")
    shutil.rmtree("data/test_set/red/more")
    shutil.copytree(pictures / "red", "data/to_predict")
    data = folder.load(Splitter(0.2, 0.2), "data", 8, "rgb", False)
    assert data.classes == ["blue", "red"] and "to_predict/" in " ".join(data.notes)
    assert (len(data.train), len(data.val), data.test.y.tolist()) == (16, 4, [0] * 10 + [1] * 5)


def test_a_class_may_be_called_train(pictures):
    (pictures / "red").rename(pictures / "train")
    assert folder.load(Splitter(), str(pictures), 8, "rgb", False).classes == ["blue", "train"]


def test_copies_of_a_picture_stay_in_one_split():
    for i, noise in enumerate(np.random.RandomState(0).randint(256, size=(40, 4, 4), dtype=np.uint8)):
        Path(f"set/{i % 2}").mkdir(parents=True, exist_ok=True)
        for name in (f"{i}.png", f"{i} copy.png"):
            Image.fromarray(noise).save(f"set/{i % 2}/{name}")
    data = folder.load(Splitter(0.15, 0.2), "set", 4, "gray", False)
    assert len(data.test) == 16 and len(data.test.x.unique(dim=0)) == 8


def test_a_broken_zero_is_one_digit():
    picture = Image.new("L", (200, 200), 255)
    for start, end in [(100, 260), (280, 80)]:
        ImageDraw.Draw(picture).arc((55, 30, 145, 170), start, end, 0, 9)
    assert seen(picture) is not None


def test_a_square_zero_is_no_frame():
    picture = Image.new("L", (200, 200), 255)
    ImageDraw.Draw(picture).rectangle((45, 30, 155, 170), outline=0, width=12)
    middle = seen(picture)[0, 14]
    assert middle[:14].max() > 200 < middle[14:].max() and middle[14] == 0


def test_a_broken_training_picture_is_named(pictures):
    (pictures / "red/cut.png").write_bytes((pictures / "red/0.PNG").read_bytes()[:50])
    with pytest.raises(LosslabError, match=r"red/cut\.png"):
        folder.load(Splitter(), str(pictures), 8, "rgb", False)


def test_a_folder_run_predicts_with_its_own_preprocessing(pictures, train):
    run = train("data=folder", f"data.path={pictures}", "data.size=4", "model=logistic", "augment.rotate=5")
    assert run.predict([Image.new("RGB", (99, 50), c) for c in ("#e01010", "#1010e0")]).prediction == [
        "red",
        "blue",
    ]


def test_deep_pictures_share_one_scale_in_training_and_prediction(train):
    for name, level in [("dim", 200), ("bright", 3000)]:
        Path("set", name).mkdir(parents=True)
        for i in range(10):
            Image.fromarray(np.full((8, 8), level + i * 5, np.uint16)).save(f"set/{name}/{i}.png")
    run = train("data=folder", "data.path=set", "data.color=gray", "model=softmax")
    found = run.predict(["set/dim/0.png", Image.open("set/bright/0.png")])
    assert found.seen.x[:, 0, 0, 0].tolist() == [round(255 * level / 4095) for level in (200, 3000)]
    assert found.prediction == ["dim", "bright"]


@pytest.mark.parametrize(
    ("train", "test"), [("seg_train/seg_train", "seg_test/seg_test"), ("TrainImages", "TestImages")]
)
def test_wrapped_and_joined_split_folders_are_splits_and_a_hot_pixel_sets_no_scale(train, test):
    for i in range(30):
        (folder := Path("set", test if i < 6 else train, "ab"[i % 2])).mkdir(parents=True, exist_ok=True)
        pixels = np.full((8, 8), 90 + i, np.uint16)
        pixels[0, 0] = 65535
        Image.fromarray(pixels).save(folder / f"{i}.png")
    data = FolderDataModule("set").data
    assert (data.classes, len(data.test), data.encoder.white) == (["a", "b"], 6, 127)


@pytest.mark.parametrize("names", [["bullet train", "fish", "test tube"], ["test_negative", "test_positive"]])
def test_a_class_may_have_a_splits_word_in_its_name(names):
    for i in range(30):
        (folder := Path("set", names[i % len(names)])).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), i).save(folder / f"{i}.png")
    assert FolderDataModule("set").classes == names
