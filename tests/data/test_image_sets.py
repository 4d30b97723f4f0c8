import functools
import gzip
import hashlib
import http.server
import io
import pickle
import socket
import tarfile
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from losslab.data import download, image_sets
from losslab.data.publications import PUBLICATIONS
from losslab.data.splits import Splitter
from losslab.errors import LosslabError
from samples import mnist_test_set

DEBIAN = Path("/usr/share/datasets/fashion-mnist")


def load(name, root=None, mirror=None, val_size=0, normalize=True):
    return image_sets.load(Splitter(val_size), name, root and str(root), mirror, normalize, deskew=False)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOSSLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A folder of tiny files that pass for KMNIST's."""
    folder, archives = tmp_path / "published", []
    folder.mkdir()
    for archive in PUBLICATIONS["kmnist"].archives:
        name = archive.name
        values = np.arange(20 * 784).reshape(20, 28, 28) if "images" in name else np.arange(20) % 10
        header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">i4").tobytes()
        (folder / name).write_bytes(gzip.compress(header + values.astype(np.uint8).tobytes()))
        archives.append(replace(archive, md5=hashlib.md5((folder / name).read_bytes()).hexdigest()))
    monkeypatch.setitem(PUBLICATIONS, "kmnist", replace(PUBLICATIONS["kmnist"], archives=archives))
    return folder


@pytest.fixture
def mirror(published):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=published)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_mnist_has_its_published_splits_and_statistics():
    data = load("mnist", val_size=5000)
    assert (len(data.train), len(data.val), len(data.test)) == (55_000, 5_000, 10_000)
    assert np.array_equal(data.test.x[:, 0], mnist_test_set()[0]) and data.classes == list("0123456789")
    x = data.encoder.features(data.val.x)
    assert (x.mean(), x.std()) == (pytest.approx(0, abs=0.01), pytest.approx(1, abs=0.01))
    raw = load("mnist", normalize=False)
    assert len(raw.train) == 60_000 and raw.encoder.features(raw.test.x).max() == pytest.approx(1)


@pytest.mark.parametrize("damage", [lambda b: b[:-5], lambda b: b[:100] + b"\7" + b[101:]])
def test_a_damaged_cache_is_repaired(empty_cache, published, damage):
    before = load("kmnist", published)
    (file,) = empty_cache.rglob("train-images-idx3-ubyte")
    file.write_bytes(damage(file.read_bytes()))
    assert torch.equal(load("kmnist", published).train.x, before.train.x)


def test_packed_and_unpacked_files_give_the_same_data(empty_cache, published):
    packed = load("kmnist", published)
    for path in list(published.iterdir()):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    assert load("kmnist", published).checksum == packed.checksum
    (published / "t10k-images-idx3-ubyte").write_bytes(b"\0\0\x08\x03 cut short")
    with pytest.raises(LosslabError, match="damaged"):
        load("kmnist", published)


def test_dotted_names_are_read_and_other_content_is_named(empty_cache, published):
    packed = load("kmnist", published)
    for path in list(published.iterdir()):
        (published / path.stem.replace("-idx", ".idx")).write_bytes(gzip.decompress(path.read_bytes()))
        path.rename(published / f"emnist-{path.name}")
    data = load("mnist", published, val_size=5000)
    assert (len(data.train), len(data.val)) == (17, 3)
    assert data.checksum == packed.checksum and "are not mnist's" in data.notes[0] and not load("mnist").notes
    (published / "train-images.idx3-ubyte").unlink()
    with pytest.raises(LosslabError, match=r"IDX files are another set's.*emnist-t10k"):
        load("mnist", published)


def test_another_sets_files_are_refused():
    with pytest.raises(LosslabError, match="holds mnist, not fashion_mnist"):
        load("fashion_mnist", image_sets.BUNDLED)


def test_a_download_happens_once(empty_cache, mirror, capsys):
    assert len(load("kmnist", mirror=mirror).test) == len(load("kmnist", mirror=mirror).test) == 20
    assert capsys.readouterr().out.count("Downloading") == 4


def test_a_wrong_download_says_which_files_go_where(empty_cache, published, mirror):
    (published / "train-labels-idx1-ubyte.gz").write_bytes(b"<html>Sign in</html>")
    with pytest.raises(
        LosslabError, match=f"(?s)MD5 differs.*t10k-labels-idx1-ubyte.gz in {empty_cache}/kmnist"
    ):
        load("kmnist", mirror=mirror)


def test_a_silent_server_times_out(empty_cache, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(LosslabError, match="timed out"):
        load("kmnist", mirror=f"http://127.0.0.1:{server.getsockname()[1]}")


def test_cifar_is_unpacked_in_colour(empty_cache, tmp_path, monkeypatch, train):
    red = np.tile(np.repeat(np.uint8([200, 10, 0]), 1024), (10, 1))
    batch = pickle.dumps({"data": red, "labels": list(range(10))})
    with tarfile.open(tmp_path / "cifar-10-python.tar.gz", "w:gz") as tar:
        for name in image_sets.CIFAR_MEMBERS:
            member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            member.size = len(batch)
            tar.addfile(member, io.BytesIO(batch))
    with pytest.raises(LosslabError, match="are not cifar10"):  # only the published bytes are unpickled
        load("cifar10", tmp_path)
    for name in image_sets.CIFAR_MEMBERS:
        monkeypatch.setitem(image_sets.CIFAR_MEMBERS, name, hashlib.md5(batch).hexdigest())
    assert load("cifar10", tmp_path).train.x[0, :, 5, 5].tolist() == [200, 10, 0]
    run = train(
        "data=cifar10",
        f"data.root={tmp_path}",
        "data.val_size=0",
        "model=softmax",
        "augment.shift=1",
        "figures=true",
    )
    assert (run.folder / "figures/weights.png").exists()


@pytest.mark.recipes
@pytest.mark.skipif(not DEBIAN.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_defaults_reach_89_percent_on_fashion_mnist(train):
    assert train("data=fashion_mnist", f"data.root={DEBIAN}").metrics["test/acc"] >= 0.89
