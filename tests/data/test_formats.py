import bz2
import gzip
import json
import lzma
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import losslab
from commands import call, rows
from losslab.data import dataset
from losslab.data.splits import Splitter
from losslab.data.tables import formats, reading, source, workbooks
from losslab.errors import LosslabError, suggest
from samples import HEADER, animals, assert_same, save

CLEAN = [HEADER, *animals()]
TYPED = [HEADER, *([float(a), float(b), c, d == "true", e] for a, b, c, d, e in animals())]


def load(path, **options):
    return source.load(Splitter(0.15, 0.2), str(path), **options)


def written(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def lines(template, table=CLEAN):
    return "".join(template.format(*row) + "\n" for row in table)


def workbook(name="a.xlsx", **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(name)
    return name


def zipped(name, **members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return name


CSV = lines("{},{},{},{},{}").encode()
ARFF = """% Pets, by 'anyone'
@RELATION 'pets: a survey'

@attribute length REAL
@Attribute\t'mass'\tinteger [1000, 9000]
@attribute "colour" { red, 'dark green', Blå }
% @attribute age numeric
@attribute wild{true,false}
@attribute kind {cat,dog,emu}
@DATA
% a,b,c,d,e
"""
JSON_LINES = "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in TYPED[1:])
FILES = {
    "gzip": lambda: written("a.csv.gz", gzip.compress(CSV)),
    "bzip2": lambda: written("a.csv.bz2", bz2.compress(CSV)),
    "xz": lambda: written("a.csv.XZ", lzma.compress(CSV)),
    "zstd": lambda: written("a.csv.zst", pa.compress(CSV, "zstd", asbytes=True)),
    "a Mac's zip": lambda: zipped("a.zip", **{"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "\0"}),
    "CSV that is called a workbook": lambda: written("a.xls", CSV),
    "workbook": lambda: workbook(Data=TYPED),
    "workbook that is called CSV": lambda: workbook("a.csv", Data=TYPED),
    "workbook of text": lambda: workbook(Data=CLEAN),
    "workbook with a title, margins and gaps": lambda: workbook(
        Empty=[],
        Title=[["Read me"]],
        Data=[[], [None, "Pets"], *([None, *row] for row in [*TYPED[:9], [], *TYPED[9:]])],
        Notes=[["x"]],
    ),
    "spaces": lambda: written("a.data", lines('{} {} "{}" {} {} ')),
    "spaces with decimal commas": lambda: written("a.data", lines('{} {} "{}" {} {}').replace(".", ",")),
    "aligned": lambda: written("a.txt", lines("{:>8} {:>9}  {:<12} {:<7} {}")),
    "aligned by spaces and a tab": lambda: written("a.data", lines('{:<8} {}\t"{}" {} {}', CLEAN[1:])),
    "uneven tabs": lambda: written("a.txt", lines('{}\t{}\t"{}"\t{}\t{}').replace("\temu", "\t\temu")),
    "NumPy's header": lambda: written("a.txt", "# By Ann\n# " + lines('{} {} "{}" {} {}')),
    "single quotes": lambda: written("a.csv", lines("'{}','{}','{}','{}','{}'")),
    "single quotes where needed": lambda: written("a.csv", lines("{}, {}, '{}', {}, {}")),
    "R's row numbers": lambda: written(
        "a.txt",
        " ".join(HEADER) + "\n" + lines('"{}" {} {} "{}" {} {}', [[i, *r] for i, r in enumerate(CLEAN)][1:]),
    ),
    "R's row names": lambda: written(
        "a.csv",
        ",".join(HEADER) + "\n" + lines("pet {}a,{},{},{},{},{}", [[i, *r] for i, r in enumerate(CLEAN)][1:]),
    ),
    "an unnamed label first": lambda: written(
        "a.data", "wild,colour,mass,length\n" + lines("{4},{3},{2},{1},{0}", CLEAN[1:])
    ),
    "ARFF": lambda: written("a.arff", ARFF + lines("{}, {},\t'{}', {} ,{} % it is\r", CLEAN[1:]) + "%\n%\n"),
    "ARFF with double quotes": lambda: written("a.arff", ARFF + lines('{},{},"{}",{},{}', CLEAN[1:])),
    "packed ARFF with spaces": lambda: written(
        "a.arff.gz", gzip.compress((ARFF + lines("{} {}  '{}' {} {}", CLEAN[1:])).encode())
    ),
    "JSON Lines": lambda: written("a.jsonl", JSON_LINES),
    "JSON Lines from Windows": lambda: written("a.json", "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n")),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_what_a_clean_csv_file_gives(name):
    reversed_ = name == "an unnamed label first"
    clean = [[*row[3::-1], row[4]] for row in CLEAN] if reversed_ else CLEAN
    assert_same(load(FILES[name]()), load(save("clean.csv", clean)))


def test_a_run_predicts_on_any_format(train):
    run = train("data=table", f"data.path={save('a.tsv', CLEAN, delimiter=chr(9))}", "model=softmax")
    expected = run.predict("a.tsv").probabilities
    for make in FILES.values():
        found = run.predict(make()).probabilities
        np.testing.assert_array_equal(np.delete(found, 8, 0) if len(found) > 90 else found, expected)


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("cell", ["rock 'n' roll", "'n'", "Model 3  2020", "06 12 34 56 78"])
def test_apostrophes_and_spaces_within_cells_are_letters(cell, delimiter):
    texts = [cell, "'til dawn", "jazz, cool", 'a 12" single', "the Smiths'"] * 8
    data = load(
        save("a.csv", [["x", "y"], *([i % 7, text] for i, text in enumerate(texts))], delimiter=delimiter)
    )
    assert (
        set(data.classes) == {"n" if text == "'n'" else text for text in texts}
        and sum(data.class_totals) == 40
    )


def test_one_column_of_texts_is_not_parted_at_spaces(train):
    run = train(
        pd.DataFrame({"home city": ["New York", "San Jose"] * 20, "y": ["east", "west"] * 20}),
        "model=softmax",
    )
    for header in ("", "Home City\n", '"home city"\n'):
        assert run.predict(written("a.csv", f"{header}New York\nSan Jose\nNew York\n")).prediction == [
            "east",
            "west",
            "east",
        ]


def test_a_workbooks_numbers_stay_numbers_and_its_merged_cells_fill_their_rows():
    book = openpyxl.Workbook()
    for row in [
        ["a", "b", "c", "y"],
        *([5.065 + i % 2, f"{i % 3},2", f"1.00{i % 2}", "pq"[i // 20]] for i in range(40)),
    ]:
        book.active.append([None, *row])
    book.active.merge_cells("E2:E21")
    book.save("a.xlsx")
    data = load("a.xlsx")
    assert [column.mean for column in data.encoder.columns] == pytest.approx([5.5, 1.2, 1000.5], abs=0.4)
    assert data.class_totals.tolist() == [20, 20]


@pytest.mark.parametrize("table", [[list("ABCDE"), *CLEAN], [*CLEAN, ["Source: a survey", "", "", "", ""]]])
def test_a_second_header_or_a_footer_is_not_blamed_on_its_columns(table):
    with pytest.raises(
        LosslabError, match=r"If row \d+ is a second header, the units or a note, remove it.$"
    ):
        load(save("a.csv", table))


def test_a_row_that_holds_only_a_spreadsheets_error_or_a_number_sign_is_no_comment():
    table = formats.TableFile(Path(written("a.csv", "x,y\n1,a\n#N/A,\n#2,\n#note,\n2,b\n"))).open()
    assert reading.read_columns(table, {"y": "text"}, "auto").rows.tolist() == [2, 3, 4, 6]


def test_edition_1_reads_as_version_0_1_0_did():
    path = written("a.mat", "tag,x,y\n" + "'a',1,0\n # one,2,1\n# two,3,1\n#5,4\n'b',5,<null>\n" * 10)
    data = load(path, edition=1, header=True)
    assert data.class_totals.tolist() == [10, 10, 10] and data.encoder.columns[0].categories == [
        "# one",
        "'a'",
        "'b'",
    ]


def test_a_sheet_is_chosen_by_name_or_index_and_remembered(train):
    workbook(Notes=[["Read", "me"]], **{"2024, all": TYPED})
    with pytest.raises(LosslabError, match=r"sheet 'Notes' \(data.sheet chooses among Notes, 2024, all\)"):
        load("a.xlsx")
    with pytest.raises(LosslabError, match="Did you mean 'Notes'"):
        load("a.xlsx", sheet="notes")
    assert_same(load("a.xlsx", sheet=1), load(save("clean.csv", CLEAN)))
    run = train("data=table", "data.path=a.xlsx", "data.sheet=2024, all", "model=softmax")
    assert len(run.predict("a.xlsx")) == 90
    assert len(run.predict(workbook("b.xlsx", One=TYPED[:2], Two=TYPED[:3]), sheet="Two")) == 2


def test_arff_declares_codes_to_be_categories_and_escapes_quotes():
    head = "@relation r\n@attribute code {1,2,3}\n@attribute n numeric\n@attribute y {a,b}\n@data\n"
    data = load(written("a.arff", head + "1,1,'it\\'s, 5%'\n2,?,\"b\"\n3,2,b % it's b\n" * 10))
    assert [column.categories for column in data.encoder.columns] == [["1", "2", "3"], None]
    assert data.classes == ["b", "it's, 5%"]


def test_json_lines_may_leave_keys_out():
    records = [
        {"x": i % 7 or "NA", "y": i % 2} | ({"late": i % 3 > 0 or [i % 2]} if i > 300 else {})
        for i in range(400)
    ]
    data = load(written("a.jsonl", "\n".join(map(json.dumps, [{"y": 0}, *records]))))
    assert [(c.name, c.categories) for c in data.encoder.columns] == [
        ("late", ['["0"]', '["1"]', "true"]),
        ("x", None),
    ]
    assert data.encoder.label == "y"


@pytest.mark.parametrize(
    "cells",
    [
        ["< 100 DM", "100 <= x < 500 DM", "no savings"],
        ["2", "3", "4", "5more"],
        ["2", "4", "more"],
        ["0", "1", "2", "3+", ""],
        ["0", "1", "2-3"],
        ["1 - Never", "2", "3", "4 - Always"],
        ["36 months", "60 months"],
    ],
)
def test_bands_are_categories(cells):
    data = load(save("a.csv", [["band", "y"], *([cell, y] for cell in cells for y in "ab" * 10)]))
    assert len(data.encoder.columns[0].categories) == len(list(filter(None, cells)))


def test_a_band_deep_in_a_large_file_leaves_the_earlier_cells_as_written():
    written("a.csv", "band,note,y\n" + f"1.50,{'x' * 200},a\n02,z,b\n" * 25_000 + "5more,z,a\n" * 99)
    assert load("a.csv").encoder.columns[0].categories == ["02", "1.50", "5more"]


@pytest.mark.parametrize("stray", ["oops", "<5", "#DIV/0!", "2020-01-05", "3 kg"])
def test_a_stray_text_among_few_numbers_still_stops(stray):
    table = [["stars", "y"], *([i % 5, i % 2] for i in range(60)), [stray, 1]]
    for path in (save("a.csv", table), workbook(Data=table)):
        with pytest.raises(LosslabError, match=re.escape(f"row 62, column 'stars': '{stray}'")):
            load(path)


@pytest.mark.parametrize("strays", [["under review"] * 3, ["Moreno"] * 3, [">5"] * 3 + ["#DIV/0!"]])
def test_neither_repeats_nor_bands_excuse_a_stray_text(strays):
    with pytest.raises(LosslabError, match="is not a number"):
        load(
            save(
                "a.csv", [["stars", "y"], *([cell, i % 2] for i, cell in enumerate([1, 2, 3] * 30 + strays))]
            )
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npz", b"PK\3\4", "data=arrays"),
        ("a.sav", b"$FL2\xff", "is an SPSS file"),
        ("a.dta.gz", gzip.compress(b"<stata_dta>"), "is a Stata file"),
        ("a.pkl", b"\x80\4", "is a pickle"),
        ("a.tar.gz", gzip.compress(b"a.csv\0"), "is an archive"),
        ("a.db", b"SQLite format 3\0", "SQLite"),
        ("a.xls", "<html><table>", "a web page"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.json", '[\n  {"a": 1}]', "JSON, and not JSON Lines"),
        ("a.json", pd.DataFrame(TYPED).to_json(), "JSON, and not JSON Lines"),
        ("a.json", pd.DataFrame(TYPED).to_json(indent=2), "JSON, and not JSON Lines"),
        ("a.json", pd.DataFrame(TYPED * 30).to_json(), "JSON, and not JSON Lines"),
        ("a.txt", 'x y\n1 a\n2 "b\n3 a\n4 b"\n' + "5 a\n" * 9, "a quote opens"),
        ("a.csv", "id,x,y\n" + "".join(f"{i},1.5,3,{i % 2}\n" for i in range(30)), "has 3 fields"),
        ("a.csv", CSV.decode() + '# later,"new\n' + CSV.decode(), "row 92: a quote in this comment"),
        ("a.csv", CSV.decode() + "#00ff00,2,3\n", "row 92: 3 fields"),
        ("a.csv", 'x, "z\nmm", y\n' + "1,2,a\n" * 9 + "1,2\n", "row 11: 2 fields"),
        ("a.jsonl", JSON_LINES + '{"length": 1', "line 91"),
        ("a.txt", "+1 1:0.5 3:1 \n-1 2:4\n", "LIBSVM"),
        ("a.arff", ARFF + "{0 1.5, 4 cat}\n", "sparse ARFF"),
        ("a.arff", ARFF + "1,2,red,true,cat\n1,2,red\n", "row 13: 3 fields"),
        ("a.txt", CSV.decode().encode("utf-16"), "UTF-16 text. Add data.encoding=utf-16"),
        ("a.bin", bytes(range(256)), "a binary file"),
        ("a.csv", gzip.compress(CSV), "is compressed"),
        ("a.csv.gz", gzip.compress(CSV)[:-40], "cannot be read: Compressed file ended"),
        ("a.xlsx", b"PK\3\4 cut short", "as a workbook"),
        ("a.csv", "length,mass,colour,wild\n" + lines("{},{},{},{},{}", CLEAN[1:]), "has 4 fields"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_cannot_be_read_is_named_as_what_it_is(name, content, message):
    with pytest.raises(LosslabError, match=re.escape(message)):
        load(written(name, content))


def test_a_table_of_long_lines_is_read_and_matched_whatever_the_case():
    table = [[f"gene{i}" for i in range(300)], *[[f"{0.5:.500f}"] * 300] * 3]
    opened = formats.TableFile(save("a.csv", table)).open()
    assert [opened.find(name.upper()) for name in table[0]] == table[0]


def test_a_zip_of_several_files_is_not_guessed_at():
    with pytest.raises(LosslabError, match=r"2 files \(train, test\)"):
        load(zipped("a.zip", train=CSV, test=CSV))


@pytest.mark.parametrize("name", ["gzip", "workbook", "aligned", "ARFF", "JSON Lines"])
def test_too_many_values_are_refused_before_they_are_typed(name, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_VALUES", 300)
    monkeypatch.setattr(reading, "UNCOUNTED", 10)
    monkeypatch.delattr(reading, "parse_numbers")
    with pytest.raises(LosslabError, match="exceed the limit of 300 values"):
        load(FILES[name]())


def test_small_files_that_unpack_to_too_much_are_refused(monkeypatch):
    with pytest.raises(LosslabError, match="a line of more than"):
        load(written("a.csv.gz", gzip.compress(b"1," * 3_000_000)))
    with pytest.raises(LosslabError, match="21,000 columns"):
        load(written("a.jsonl", "".join(f'{{"k{i}": 1}}\n' for i in range(30_000))))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("a.xlsx")
    with pytest.raises(LosslabError, match="limit"):
        load("a.xlsx")
    monkeypatch.setattr(workbooks, "MAX_BYTES", 1000)
    with pytest.raises(LosslabError, match="unpacks to"):
        load(workbook(Data=TYPED))


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_one_message_covers_all_columns_and_its_advice_works_as_printed(flags, capsys):
    names = ["If so, why?", "Ann's [note] $HOME", 'say "when"', "two\nlines", "이름"]
    table = [[*names, "stars", "plot", *HEADER]]
    for i, row in enumerate(animals()):
        table.append(
            [*[f"text {chr(97 + i % 26)}{chr(97 + i // 26)}"] * 5, i % 4 or "oops", i * i or "N/500", *row]
        )
    typed = ["train", *flags, "data=table", f"data.path={save('a.csv', table)}", "data.drop=[mass]"]
    typed += ["data.categorical=[length]", "trainer.max_epochs=1", "figures=false", "hydra.run.dir=run"]
    assert call(*typed[:-1]) == 1
    message = "".join(capsys.readouterr())
    assert all(f"column '{name}'" in message for name in [*names, "stars", "plot"])
    assert call(*typed, *shlex.split(re.search("or add: (.*)", message)[1])) == 0
    (checkpoint,) = Path("run").rglob("best.ckpt")
    columns = losslab.load(checkpoint).model.spec.encoder.columns
    assert (
        [c.name for c in columns if c.categories]
        == [c.name for c in columns]
        == ["stars", "length", "colour", "wild"]
    )


def test_only_a_near_miss_is_suggested():
    assert suggest("speces", ["island", "species"]).startswith("Did you mean 'species'?")
    assert suggest("target", ["island", "species"]) == "Choices: island, species."
    assert "Did you" not in suggest("trainer.banana", ["trainer.benchmark", "trainer.max_time"])
    assert suggest("y", [f"p{i}" for i in range(20)]).endswith("p15, and 4 more.")


@pytest.mark.parametrize("ids", [[f"{i:04}_01" for i in range(90)], [f"{7 * i:05}" for i in range(90)]])
def test_a_kaggle_pair_gives_a_submission(ids, train, capsys):
    table = [[name, *row] for name, row in zip(["PetId", *ids], CLEAN, strict=True)]
    run = train("data=table", f"data.path={save('train.csv', table)}", "model=softmax")
    save("my test.csv", [row[:-1] for row in table[:4]])
    assert call("eval", f"run={run.folder}", "input=my test.csv") == 1
    program, *advice = shlex.split(capsys.readouterr().err.partition("To predict its classes: ")[2])
    assert program == "losslab" and call(*advice) == 0
    assert [(row["PetId"], row["prediction"]) for row in rows("predictions.csv")] == [
        (r[0], r[-1]) for r in table[1:4]
    ]
    assert call(*advice, "submission=true") == 0
    assert rows("predictions.csv") == [{"PetId": row[0], "kind": row[-1]} for row in table[1:4]]
