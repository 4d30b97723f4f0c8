"""Tables that would give a wrong answer if they were read naively."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import torch

from commands import call
from losslab.data.splits import Splitter
from losslab.data.tables import source
from losslab.errors import LosslabError

RANDOM = np.random.RandomState(0)


def load(frame, seed=0, **options):
    frame.to_csv("a.csv", index=False)
    return source.load(Splitter(0.15, 0.2, split_seed=seed), "a.csv", **options)


def noise(rows, columns=3):
    return pd.DataFrame(np.random.RandomState(rows).normal(size=(rows, columns)).round(3)).add_prefix("x")


def features(data):
    return [column.name for column in data.encoder.columns]


def assert_apart(data, groups):
    train, val, test = (set(np.asarray(groups)[split.rows]) for split in (data.train, data.val, data.test))
    assert val and test and not (train & val or train & test or val & test)


@pytest.mark.parametrize(("cells", "value"), [(1, 999999), (1, -1e300), (8, -9999), (70, -9999)])
def test_an_outlier_leaves_the_other_values_their_spread_and_is_named(cells, value):
    frame = noise(400).assign(y=np.arange(400) % 2)
    frame.loc[load(frame).train.rows[:cells].numpy(), "x1"] = value
    data = load(frame)
    assert data.train.x[cells:, 1].std() > 0.9 and data.train.x.abs().max() <= 6
    assert f"row {data.train.rows[0] + 2}, column 'x1' ({value:g})" in " ".join(data.notes)


COUNTERS = {
    "from any start": np.arange(7001, 7121),
    "downwards in tens": np.arange(1200, 0, -10),
    "with blanks": np.where(np.arange(120) % 50, np.arange(120), np.nan),
    "with wide gaps": RANDOM.randint(1, 25, 120).cumsum(),
    "with a code for missing": np.where(np.arange(120) % 12, np.arange(500, 620), 0),
    "a range for each class": np.arange(120) + 5000 * (np.arange(120) >= 60),
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_counter_is_left_out_whatever_its_name(kind):
    frame = noise(120).assign(case=COUNTERS[kind], y=np.arange(120) >= 60)
    assert features(load(frame)) == features(load(frame.loc[frame.index.repeat(2)])) == ["x0", "x1", "x2"]
    assert kind == "with wide gaps" or "case" not in features(load(frame.sample(frac=1, random_state=0)))


def test_measured_whole_numbers_stay():
    frame = noise(120).assign(age=RANDOM.randint(18, 80, 120), pay=RANDOM.randint(10**6, size=120))
    frame = frame.assign(y=RANDOM.randint(2, size=120))
    for order in ("y", "pay", "age"):
        assert features(load(frame.sort_values(order)))[-2:] == ["age", "pay"]
    by_pay = load(frame.assign(y=frame["pay"] > 500_000).sort_values("pay"))
    assert "pay" in features(by_pay) and "'pay' alone gives the label away" in " ".join(by_pay.notes)


def test_a_feature_that_looks_like_a_counter_can_be_kept():
    frame = noise(120).assign(dose=RANDOM.permutation(120), y=np.arange(120) % 2)
    assert "data.keep=[dose]" in " ".join(load(frame).notes) and "dose" in features(
        load(frame, keep=["dose"])
    )


def test_an_oversampled_minority_stays_in_one_split():
    frame = noise(103).assign(y=np.arange(103) < 3).loc[[*range(103), *[0, 1, 2] * 18]]
    assert_apart(load(frame), frame.index)


@pytest.mark.parametrize("numbered", [False, True])
def test_copies_of_a_row_stay_in_one_split(numbered):
    frame = noise(150).assign(y=RANDOM.randint(2, size=150)).loc[RANDOM.permutation(450) % 150]
    data = load(frame.assign(row=range(450))[["row", *frame]] if numbered else frame)
    assert_apart(data, frame.index)
    assert (len(data.test), len(data.val)) == (90, 69)


def test_rows_that_are_equal_by_chance_are_separate_samples(train):
    a, b = RANDOM.randint(2, size=(2, 1000))
    pd.DataFrame({"a": a, "b": b, "y": a ^ b}).replace({0: "no", 1: "yes"}).to_csv("a.csv", index=False)
    metrics = train("data=table", "data.path=a.csv", "trainer.max_epochs=2").metrics
    assert (metrics["test/acc"], metrics["test/count"]) == (1, 200)


@pytest.mark.parametrize("spelling", ["P{}".format, lambda number: 1000 + 7 * number])
def test_subjects_that_give_the_label_away_are_named_and_kept_apart(spelling):
    subjects = RANDOM.permutation(300) % 60
    frame = noise(300).assign(who=list(map(spelling, subjects)), y=RANDOM.randint(2, size=60)[subjects])
    found, asked = load(frame), load(frame, group="who")
    assert_apart(found, subjects)
    assert torch.equal(found.test.rows, asked.test.rows) and features(found) == features(asked) == [
        "x0",
        "x1",
        "x2",
    ]
    assert "'who', which gives the label away" in " ".join(found.notes)
    assert "who" in features(load(frame, keep=["who"]))


def test_a_real_cause_is_named_and_kept():
    frame = noise(300).assign(age=RANDOM.randint(10, 60, 300))
    data = load(frame.assign(y=frame["age"] > 30))
    assert "age" in features(data) and "'age' alone gives the label away" in " ".join(data.notes)


@pytest.mark.parametrize("seed", range(5))
def test_a_few_uneven_groups_each_keep_to_one_split(seed):
    sites = np.repeat(range(4), [200, 20, 50, 5])
    frame = noise(275).assign(y=np.arange(275) % 2, site=sites)
    assert_apart(load(frame, seed, group="site"), sites)
    with pytest.raises(LosslabError, match="only 2 groups"):
        load(frame.assign(site=sites > 0), seed, group="site")


@pytest.mark.parametrize("kind", [int, bool, float])
def test_a_one_hot_label_is_one_label(kind, train, capsys):
    y = np.arange(60) % 3
    frame = noise(60, 1).assign(wet=RANDOM.randint(2, size=60)).join(pd.get_dummies(y, "tree", dtype=kind))
    against_the_rest, data = load(frame, label="tree_1"), load(frame)
    assert (
        data.classes == ["tree_0", "tree_1", "tree_2"]
        and data.train.y.tolist() == y[data.train.rows].tolist()
    )
    assert features(data) == features(against_the_rest) == ["x0", "wet"]
    run = train("data=table", "data.path=a.csv", "trainer.max_epochs=1")
    assert call("eval", f"run={run.folder}", "input=a.csv") == 0
    assert (
        f"input/acc {np.mean(np.array(run.predict('a.csv').prediction) == np.take(data.classes, y)):.2%}"
        in capsys.readouterr().out
    )


def test_a_one_hot_label_may_have_rows_without_a_class():
    frame = noise(60).join(pd.get_dummies(np.arange(60) % 3, "tree", dtype=float))
    frame.iloc[0, 3:], frame.iloc[1, 3:] = np.nan, 0
    data = load(frame)
    assert len(data.classes) == 3 and "Left out 2 rows without a label" in " ".join(data.notes)


def test_a_slip_in_a_row_that_opens_with_a_hash_is_named():
    frame = pd.DataFrame({"c": ["# of legs", "wings"] * 20, "x": ["oops", *range(39)], "y": ["a", "b"] * 20})
    with pytest.raises(LosslabError, match="row 2, column 'x'"):
        load(frame)


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("label a b", "label"),
        ("a Target b", "Target"),
        ("class a b", "class"),
        ("a Class b", "b"),
        ("label a class", "class"),
    ],
)
def test_a_column_named_as_the_label_is_the_label(header, label):
    assert load(pd.DataFrame(RANDOM.randint(3, size=(60, 3)), columns=header.split())).encoder.label == label


@pytest.mark.parametrize("cell", ["# of legs", "#1", "#", "#ff0000"])
def test_a_row_that_opens_with_a_hash_is_data(cell):
    data = load(noise(60).assign(c=[cell, cell, "wings"] * 20, y=["a", "b"] * 30)[["c", "x0", "y"]])
    assert len(data.train) + len(data.val) + len(data.test) == 60


def test_parquet_types_read_as_their_csv_would():
    def parquet(column):
        pyarrow.parquet.write_table(pa.table({"x": column, "y": ["a", "b"] * 20}), "a.parquet")
        return source.load(Splitter(), "a.parquet")

    assert parquet(pa.array([Decimal("1.025"), Decimal("1.075")] * 20)).encoder.columns[
        0
    ].mean == pytest.approx(1.05)
    texts = pa.array(["1,025", "1,075"] * 20)
    for column in (texts.cast(pa.large_string()), texts.cast(pa.string_view()), texts.dictionary_encode()):
        with pytest.raises(LosslabError, match=r"data\.decimal"):
            parquet(column)
    noise(40).assign(y=["a", "b"] * 20, site=["n", "n", "s", "s"] * 10).set_index("site").to_parquet(
        "a.parquet"
    )
    assert source.load(Splitter(), "a.parquet").encoder.label == "y"
