import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from losslab.data.splits import Splitter
from losslab.data.tables import source
from losslab.data.tables.formats import TableFile
from losslab.data.tables.reading import read_columns
from losslab.errors import LosslabError
from samples import HEADER, animals, assert_same, save

DEFAULTS = {
    "label": None,
    "drop": [],
    "categorical": [],
    "header": "auto",
    "encoding": "utf-8",
    "decimal": "auto",
}


def load(path, **options):
    return source.load(Splitter(0.15, 0.2), str(path), **DEFAULTS | options)


def changed(column, change, table=None):
    return [
        HEADER,
        *([change(c) if i == column else c for i, c in enumerate(row)] for row in table or animals()),
    ]


def with_cell(row, column, text):
    table = [HEADER, *animals()]
    table[row - 1][column] = text
    return table


CLEAN = [HEADER, *animals()]
COMMAS = [[cell.replace(".", ",") for cell in row] for row in CLEAN]
SAVED = {
    "tabs": (CLEAN, {"delimiter": "\t"}),
    "semicolons with decimal commas": (COMMAS, {"delimiter": ";"}),
    "the same without a header": (COMMAS[1:], {"delimiter": ";"}),
    "quoted decimal commas": (COMMAS, {}),
    "thousands separators": (changed(1, lambda c: f"{float(c):,.1f}"), {}),
    "currency": (changed(1, lambda c: f"${c}"), {}),
    "no header": (CLEAN[1:], {}),
    "numbered header": ([list("01234"), *CLEAN[1:]], {}),
    "title rows": ([["Survey"], ["Exported", "2020-01-01"], [], *CLEAN], {}),
    "padded title rows": ([["Survey", "", "", "", ""], [""] * 5, *CLEAN], {}),
    "comments": ([["# a comment", " with a comma"], *CLEAN[:9], ["# another"], *CLEAN[9:]], {}),
    "comments and no header": ([["# from the field", "", "", "", ""], *CLEAN[1:]], {}),
    "commented header": ([["# length", *HEADER[1:]], *CLEAN[1:]], {}),
    "byte-order mark": (CLEAN, {"encoding": "utf-8-sig"}),
    "CRLF": (CLEAN, {"lineterminator": "\r\n"}),
    "CR": (CLEAN, {"lineterminator": "\r"}),
    "blank rows": ([*CLEAN[:5], [], [""] * 5, [" "], *CLEAN[5:], [], []], {}),
    "all quoted": (CLEAN, {"quoting": csv.QUOTE_ALL}),
    "spaces": ([[f" {cell} " for cell in row] for row in CLEAN], {}),
    "trailing delimiter": ([[*row, ""] for row in CLEAN], {}),
    "upper-case booleans": (changed(3, str.upper), {}),
    "constant column": ([["same", *HEADER], *(["1", *row] for row in CLEAN[1:])], {}),
    "index column": ([["", *HEADER], *([i, *row] for i, row in enumerate(CLEAN[1:]))], {}),
    "short title above": ([["Survey of pets", " May", " 2024"], [], *CLEAN], {}),
    "comment as wide as the table": (
        [*CLEAN[:9], ["# day two", "wet", "cold", "windy", "by Ann"], *CLEAN[9:]],
        {},
    ),
    "quotes after spaces": ([[f' "{cell}"' for cell in row] for row in CLEAN], {"quotechar": "'"}),
    "mixed case": (CLEAN[:5] + changed(2, str.upper)[5:], {}),
    "rows with NaN for a label": (
        [*CLEAN, *(["1", "2", "red", "true", gap] for gap in ("NaN", "NA", "?"))],
        {},
    ),
    "row without a label": ([*CLEAN, ["1", "2", "red", "true", ""]], {}),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(name):
    table, dialect = SAVED[name]
    assert_same(load(save("a.csv", table, **dialect)), load(save("clean.csv", CLEAN)))


def test_parquet_gives_the_same_as_csv():
    frame = pd.read_csv(save("a.csv", CLEAN)).astype({"colour": "category"})
    frame.set_axis(np.arange(90)[::-1].copy()).to_parquet("a.parquet")
    assert_same(load("a.parquet"), load("a.csv"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(encoding):
    with pytest.raises(LosslabError, match=r"data\.encoding"):
        load(save("a.csv", CLEAN, encoding))
    assert_same(load("a.csv", encoding=encoding), load(save("clean.csv", CLEAN)))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (with_cell(40, 1, "12o4"), "row 40, column 'mass': '12o4' is not a number"),
        (with_cell(7, 0, "inf"), "row 7, column 'length': 'inf'"),
        ([[], ["Title"], *with_cell(40, 1, "heavy")], "row 42, column 'mass'"),
        (with_cell(2, 0, "oops")[1:], "row 1, column '0': 'oops'"),
        (changed(1, lambda c: f"{c} kg"), "row 2, column 'mass'"),
        (changed(0, lambda c: f"{c}%"), "row 2, column 'length'"),
        ([*CLEAN[:30], ["1", "2"], *CLEAN[30:]], "row 31: 2 fields"),
        ([*CLEAN, ["9", "9", "", "", "Total"]], "row 92: this looks like a summary"),
        (
            [["name", *HEADER], *([f"pet {chr(200 + i)}", *row] for i, row in enumerate(CLEAN[1:]))],
            "data.drop=[name]",
        ),
        ([["mass", *HEADER[1:]], *CLEAN[1:]], "2 columns named 'mass'"),
        ([["mass", "kind"], *([f"{i},{i:03}", i % 2] for i in range(1, 30))], "data.decimal=point or"),
        ([row[:2] for row in CLEAN], "data.label"),
        (changed(4, lambda c: "cat"), "classes in column 'kind'"),
        (changed(1, lambda c: f"{c} kilograms"), "row 2, column 'mass'"),
        (changed(1, lambda c: c if float(c) < 4000 else "unknown"), "column 'mass': 'unknown'"),
        (CLEAN[:1], "no data rows"),
        ([], "is empty"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(table, message):
    with pytest.raises(LosslabError, match=re.escape(message)):
        load(save("a.csv", table))


@pytest.mark.parametrize("quoted", [(5, 25), (5, 6)])
def test_stray_quotes_do_not_swallow_rows(quoted):
    table = [[*row[:2], '"' if i in quoted else row[2], *row[3:]] for i, row in enumerate(CLEAN)]
    with pytest.raises(LosslabError, match="row 6, column 'colour': a quote"):
        load(save("a.csv", table, quotechar="'"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["950", "900", "850", "class"], ["{}", "2.5", "{}", "spam"]),
        (["smoker", "sex", "spam"], ["yes{}", "m{}", "spam"]),
        (["# of rooms", "age", "class"], ["{}", "4{}", "spam"]),
    ],
)
def test_unusual_headers_are_headers(header, row):
    body = [[*(cell.format(i % 3) for cell in row[:-1]), ["spam", "ham"][i % 2]] for i in range(40)]
    data = load(save("a.csv", [["Survey", "by Ann", ""], header, *body]))
    assert (data.encoder.layout, data.classes) == (header, ["ham", "spam"])


def test_text_deep_in_a_large_file_is_found_with_its_row():
    Path("a.csv").write_text("x,y\n" + "1.234567890123456789,a\n\n2.5,b\n" * 200_000 + "oops,a\n")
    with pytest.raises(LosslabError, match="row 600002, column 'x'"):
        load("a.csv")


def test_preprocessing_is_fitted_on_training_rows_only():
    table = with_cell(2, 0, "")
    held_out = load(save("a.csv", table)).test.rows[0].item()
    table[held_out + 1][:3] = "1e6", "5", "unique"
    data, frame = load(save("a.csv", table)), pd.read_csv("a.csv")
    lengths = frame["length"][data.train.rows.numpy()]
    length, _, colour, _ = data.encoder.columns
    assert (length.mean, length.std) == (pytest.approx(lengths.mean()), pytest.approx(lengths.std(ddof=0)))
    assert colour.categories == ["blå", "dark green", "red"]
    assert data.test.x[0, 0] == pytest.approx(6)  # deviations, at the most
    assert data.test.x[0, 2:5].tolist() == [0, 0, 0] and data.train.x.isfinite().all()


def test_labels_keep_their_names_and_numbers_their_order():
    names = {"cat": "10", "dog": "8", "emu": "-3"}
    assert load(save("a.csv", changed(4, names.get))).classes == ["-3", "8", "10"]
    names = {"cat": "NA", "dog": "eu", "emu": "EU"}
    assert load(save("a.csv", changed(4, names.get))).classes == ["EU", "NA", "eu"]


def test_columns_go_by_name_or_index():
    data = load(save("a.csv", CLEAN), label="2", drop=["Kind", 1], categorical=["length"])
    assert data.classes == ["Blå", "dark green", "red"]
    assert [(c.name, c.categories is None) for c in data.encoder.columns] == [
        ("length", False),
        ("wild", False),
    ]


# One line break at most: a cell that holds whole rows is taken for a stray quote.
TEXTS = st.text('ab,;"\n\té<=', min_size=1).filter(lambda t: t.count("\n") < 2).map("x{}x".format)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    cells=st.lists(st.tuples(st.floats(-1e12, 1e12) | st.none(), TEXTS), min_size=3),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_what_a_csv_writer_wrote_is_read_back(cells, delimiter, ending):
    rows = [["number", "text", "k"], *([*row, "7"] for row in cells)]
    path = save("a.csv", rows, delimiter=delimiter, lineterminator=ending)
    contents = read_columns(
        TableFile(path, header=True).open(), {"number": "number", "text": "label"}, "point"
    )
    np.testing.assert_array_equal(contents.cells["number"], [np.nan if n is None else n for n, _ in cells])
    texts = contents.cells["text"]
    assert [texts.spellings[texts.values[code]].split() for code in texts.codes] == [
        t.split() for _, t in cells
    ]
