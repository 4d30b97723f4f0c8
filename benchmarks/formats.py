"""Reading a table in each format, beside pandas: python benchmarks/formats.py"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff

from losslab import terminal
from losslab.data import arrays
from losslab.data.splits import Splitter
from losslab.data.tables import source
from losslab.data.tables.formats import TableFile
from losslab.data.tables.reading import read_columns


def write_arff(frame, path):
    head = "".join(f"@attribute {name} numeric\n" for name in frame.columns[:-1])
    rows = frame.to_csv(index=False, header=False)
    path.write_text(f"@relation r\n{head}@attribute label {{ash,oak}}\n@data\n{rows}")


def write_npz(frame, path):
    np.savez(path, X=frame.iloc[:, :-1], y=frame["label"].to_numpy(str))


to_csv = partial(pd.DataFrame.to_csv, index=False)
FORMATS = {  # how to write each, and the peer that reads it
    "csv": (to_csv, pd.read_csv),
    "csv.gz": (to_csv, pd.read_csv),
    "csv.xz": (to_csv, pd.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "xlsx": (partial(pd.DataFrame.to_excel, index=False), partial(pd.read_excel, engine="calamine")),
    "txt": (partial(pd.DataFrame.to_string, index=False), partial(pd.read_csv, sep=r"\s+")),
    "jsonl": (partial(pd.DataFrame.to_json, orient="records", lines=True), partial(pd.read_json, lines=True)),
    "arff": (write_arff, arff.loadarff),
    "npz": (write_npz, None),
}


def read(path):
    table = TableFile(path).open()
    read_columns(table, dict.fromkeys(table.names, "either"), "auto")


def milliseconds(action, *arguments):
    return f"{1000 * min(timeit.repeat(partial(action, *arguments), number=1, repeat=3)):.0f}"


def main():
    random, lines = np.random.RandomState(0), []
    for length in (1000, 100_000):
        frame = pd.DataFrame(random.normal(size=(length, 10)).round(4)).add_prefix("x")
        frame["label"] = random.choice(["ash", "oak"], length)
        for suffix, (write, peer) in FORMATS.items():
            with tempfile.TemporaryDirectory() as folder:
                write(frame, path := Path(folder, f"a.{suffix}"))
                whole = milliseconds(source.load if peer else arrays.load, Splitter(0.15, 0.2), str(path))
                times = [milliseconds(read, path), milliseconds(peer, path)] if peer else ["", ""]
            lines.append([length, suffix, *times, whole])
    terminal.table(["rows", "format", "reading, ms", "peer", "to tensors"], lines)


if __name__ == "__main__":
    main()
