"""Unpacking a published set once into the user's cache."""

import gzip
import hashlib
import os
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import platformdirs
from filelock import FileLock

from losslab import files
from losslab.data.download import DownloadError, download, intact
from losslab.data.publications import Archive, Publication
from losslab.errors import LosslabError, listed


def unpacked(publication: Publication, source: Path | None) -> tuple[Path, str]:
    """The folder of the unpacked set, and the checksum of its files, from `source` or else from the web."""
    home = Path(os.environ.get("LOSSLAB_CACHE") or platformdirs.user_cache_dir("losslab")) / publication.name
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / ".lock"):
        found = []
        for archive in publication.archives:
            found += _find(publication, archive, source) if source else [_fetch(publication, archive, home)]
        root = home / _checksum(found)[:16]  # by content, so that other files never get this copy
        names = [name for archive in publication.archives for name in archive.members]
        members, seal = [root / publication.subfolder / name for name in names], root / "checksum"
        if all(path.is_file() for path in [seal, *members]):
            checksum = _checksum(members)
            if seal.read_bytes() == checksum.encode():
                return root, checksum
        for path in found:
            for name, content in _contents(path, names):
                files.write(root / publication.subfolder / name.replace(".idx", "-idx"), content)
        checksum = _checksum(members)
        files.write(seal, checksum)
        return root, checksum


def _checksum(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _find(publication: Publication, archive: Archive, source: Path) -> list[Path]:
    for folder in (source / publication.subfolder, source / "raw", source):
        for names in ([archive.name], archive.members):
            # Some tools unpack train-images-idx3-ubyte as train-images.idx3-ubyte, or into a folder.
            places = [[name, name.replace("-idx", ".idx"), f"{name}/{name}"] for name in names]
            paths = [next((folder / p for p in each if (folder / p).is_file()), None) for each in places]
            if all(paths):
                return paths  # type: ignore[return-value]
    message = f"data.root: {source} holds neither {archive.name} nor {listed(archive.members, 10)}."
    if others := sorted(path.name for path in source.glob("*idx?-ubyte*")):
        names = [name for archive in publication.archives for name in archive.members]
        message += (
            f"\nIts IDX files are another set's, or not all there: {listed(others, 4)}. To train on another "
            f"set, save it as an .npz for data=arrays, or name its files {listed(names, 4)} (.gz if packed)."
        )
    raise LosslabError(message)


def _fetch(publication: Publication, archive: Archive, home: Path) -> Path:
    path = home / archive.name
    try:
        if not (path.is_file() and intact(path.read_bytes(), archive.md5)):
            download(publication.mirrors, path, archive.md5)
    except DownloadError as error:
        names = ", ".join(archive.name for archive in publication.archives)
        raise LosslabError(
            f"Could not download {publication.name}: {error}.\n"
            f"Put {names} in {home}, or in any folder that you then give as data.root=FOLDER."
        ) from error
    return path


def _contents(path: Path, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    try:
        if path.name.endswith(".tar.gz"):
            with tarfile.open(path) as tar:
                for member in tar:
                    if Path(member.name).name in names and (content := tar.extractfile(member)):
                        yield Path(member.name).name, content.read()
        elif path.suffix == ".gz":
            yield path.stem, gzip.decompress(path.read_bytes())
        else:
            yield path.name, path.read_bytes()
    except (EOFError, gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise LosslabError(f"{path} is damaged: {error}.") from error
