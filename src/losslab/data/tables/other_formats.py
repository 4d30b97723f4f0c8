"""Files that are no table which losslab reads, named as what they are."""

import re
from pathlib import Path

from losslab.data.tables import json_lines, workbooks
from losslab.errors import LosslabError

_SAVE = "Save the table as CSV, Parquet or a workbook."
_BY_SUFFIX = {
    "npz": ("a NumPy archive", "Use data=arrays."),
    "npy": ("a single NumPy array", "Save it with np.savez(FILE, X=X, y=y), and use data=arrays."),
    "png|jpe?g|gif|bmp|tiff?|webp": ("a picture", "Use data=folder, with a subfolder for each class."),
    r".*idx\d-ubyte": ("an IDX file", "Give its folder as data=mnist data.root=FOLDER."),
    "tar|tgz|7z|rar": ("an archive", "Unpack it first."),
    "z?sav|por": ("an SPSS file", _SAVE),
    "dta": ("a Stata file", _SAVE),
    "sas7bdat|xpt": ("a SAS file", _SAVE),
    "rds|rda|rdata": ("an R data file", _SAVE),
    "mat": ("a MATLAB file", _SAVE),
    "h5|hdf5?|nc": ("an HDF5 or NetCDF file", _SAVE),
    "pkl|pickle|joblib|pth?": ("a pickle, which could run code", _SAVE),
    "feather|arrow|orc|avro|dbf|numbers|pdf|docx?|mdb|accdb|ya?ml|sql": ("a {} file", _SAVE),
}
_BY_START = {
    rb"SQLite format": ("an SQLite database", _SAVE),
    rb"(\xef\xbb\xbf)?\s*<(\?xml|!(?i:doctype)|(?i:html|table))": ("XML or a web page", _SAVE),
    rb"version https://git-lfs": ("a Git LFS pointer", "Fetch the data with git lfs pull."),
    rb"(\xef\xbb\xbf)?\s*\[\s*[{\[]|\s*\{\s*\n|\{.[^:]*: ?[{\[].*\s*$": (
        "JSON, and not JSON Lines",
        json_lines.HOW,
    ),
    rb"(#.*\n)*[+-]?[\d.]+[ \t]+(\d+:[-+.\deE]+[ \t]*)+\r?\n": (
        "in LIBSVM's sparse format",
        "Read it with scikit-learn's load_svmlight_file, and save np.savez(FILE, X=X.toarray(), y=y) for "
        "data=arrays.",
    ),
    rb"\x1f\x8b|\xfd7zXZ|BZh\d1AY": ("compressed", "Give it the ending .gz, .xz or .bz2, or unpack it."),
}


def refuse_other_formats(path: Path, head: bytes, encoding: str) -> None:
    """`head` is the start of the file, unpacked."""
    name = re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", path.name.lower())
    suffix = name.rpartition(".")[2]
    by_start = (kind for pattern, kind in _BY_START.items() if re.match(pattern, head))
    by_suffix = (kind for pattern, kind in _BY_SUFFIX.items() if re.fullmatch(pattern, suffix))
    found = (
        next(by_start, None) or next(by_suffix, None) or _binary(head, encoding, name != path.name.lower())
    )
    if found:
        raise LosslabError(f"{path} is {found[0].format(suffix.upper())}. {found[1]}")


def _binary(head: bytes, encoding: str, packed: bool) -> tuple[str, str] | None:
    if head.startswith((*workbooks.SIGNATURES, b"PAR1")):
        return ("a packed workbook or Parquet file", "Unpack it first.") if packed else None
    if "\0" not in head.decode(encoding, "ignore")[:4096]:
        return None
    if re.match(rb"\xff\xfe|\xfe\xff|([ -~]\0){4}", head):
        return "UTF-16 text", "Add data.encoding=utf-16"
    return "a binary file, or text with NUL bytes in it", _SAVE
