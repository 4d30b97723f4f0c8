"""`make bench`: losslab beside its peers. ARGS="epochs sweeps" picks sections, and --help lists them."""

import argparse
import contextlib
import io
import itertools
import json
import math
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
from PIL import Image
from sklearn.datasets import make_classification

import grid_search
import loops
import losslab
from loops import LINEAR, MLP, bare_lightning, mnist, tensors, tuned, tutorial
from losslab.jobs import crowding
from losslab.jobs.devices import choose
from timing import command, epoch_seconds, from_commands, in_turn, process, table

HERE = Path(__file__).parent
SCAN, VMAP = "JAX, jitted scan", "JAX, vmap"


def peers(scratch, device, widths, batch=256, *names):
    if not (scratch / "mnist.npz").exists():
        np.savez(scratch / "mnist.npz", **dict(zip("xy", tensors(), strict=True)))
    line = [sys.executable, HERE / "peers.py", scratch / "mnist.npz", json.dumps(widths), str(batch), device]
    return json.loads(subprocess.run([*line, *names], capture_output=True, check=True).stdout)


def epochs(options, scratch):
    """Seconds per model and epoch on MNIST, and the speed over the tuned loop. In brackets, with start-up."""
    data, device, columns = tensors(), options.device, {}
    rates = {"mlp": "1e-3", "softmax": "2e-4,1e-3,4e-3,2e-2,1e-1"}
    for title, model, widths, batch, length in [
        ("MLP", "mlp", MLP, 256, 16),
        ("MLP, batch 64", "mlp", MLP, 64, 11),
        ("Linear", "softmax", LINEAR, 256, 41),
    ]:
        shared = f"model={model}", f"data.batch_size={batch}", f"trainer.accelerator={device}"
        grid = "-m", *shared, "loss=mse,bce,ce,hinge", f"optimizer.lr={rates[model]}", "seed=0,1"
        sweep = partial(from_commands, *((5, 8) if model == "mlp" else (26, 40)), *grid)
        measures = {
            "Tutorial loop": partial(tutorial, widths),
            "Tuned loop": partial(tuned, widths, batch, data, device, length // 3),
            "A bare LightningModule": partial(bare_lightning, widths, data, device, length // 3),
            "losslab, `engine=lightning`": partial(from_commands, length, 1, *shared),
            "losslab, `engine=cohort`": partial(from_commands, length, 1, *shared, "engine=cohort"),
            "losslab, a sweep of the four losses": sweep,
            "peers": partial(peers, scratch, device, widths, batch, *[SCAN] * (batch != 256)),
        }
        if batch != 256:
            measures = {key: measures[key] for key in ("Tuned loop", "losslab, `engine=cohort`", "peers")}
        elif choose(device, 1, "auto").precision == "bf16-mixed":  # or it would take hours
            measures["The sweep in `bf16-mixed`"] = partial(sweep, "trainer.precision=bf16-mixed")
        times = in_turn(options.rounds, **measures)
        times |= times.pop("peers")
        columns[title] = {name: _epoch_cell(found, times["Tuned loop"]) for name, found in times.items()}
    table(["", *columns], [[name, *(c.get(name, "") for c in columns.values())] for name in columns["MLP"]])


def _epoch_cell(found, tuned_loop):
    seconds, *whole = found if isinstance(found, tuple) else [found]
    return f"{seconds:#.3g}, {tuned_loop / seconds:.2f}x" + "".join(f" ({s:#.3g})" for s in whole)


def sweeps(options, scratch):
    """Whole commands, with start-up, figures and report."""
    x, y = make_classification(1000, 20, n_informative=10, n_classes=3, random_state=0)
    write_table(scratch / "a.csv", x, y)
    train, rates = partial(command, "train"), ",".join(map(str, grid_search.RATES))
    hundred = f"optimizer.lr={rates}", f"seed=range({grid_search.SEEDS})"
    hundred += "data=table", f"data.path={scratch}/a.csv", f"data.split_seed=range({grid_search.SPLITS})"
    times = in_turn(
        options.rounds,
        torch=partial(process, "-c", "import torch"),
        staged=partial(train, "experiment=compare_losses"),
        fast=partial(train, "experiment=fast99"),
    )
    times |= in_turn(  # these are long enough to average the machine's moods out by themselves
        1,
        grid=partial(train, "experiment=compare_losses", "compare.search=grid"),
        mlp=partial(train, "experiment=compare_losses", "model=mlp"),
        jax=partial(peers, scratch, "cpu", MLP, 256, SCAN, VMAP),
        table=partial(train, "-m", *hundred),
        search=partial(process, HERE / "grid_search.py", scratch / "a.csv"),
    )
    jax = 600 * min(times.pop("jax").values(), default=math.nan)

    def imports(name):
        return f"{times[name][0] / times['torch'][0]:.1f}x the time of `import torch`"

    cases = {
        "torch": ("`import torch`", ""),
        "staged": ("`experiment=compare_losses`", imports("staged")),
        "grid": ("The same with `compare.search=grid`", imports("grid")),
        "mlp": (
            "`experiment=compare_losses model=mlp`",
            f"{jax / times['mlp'][0]:.2f}x the speed of JAX's 600 epochs",
        ),
        "search": ("`GridSearchCV`, 100 MLP runs on 1,000 rows", ""),
        "table": ("The same runs as a sweep", f"{times['search'][0] / times['table'][0]:.2f}x its speed"),
        "fast": ("`experiment=fast99`", imports("fast")),
    }
    rows = [[title, f"{times[k][0]:.1f}", ratio, f"{times[k][1]:.0f}"] for k, (title, ratio) in cases.items()]
    table(["Command", "s", "Ratio", "Peak MB"], rows)


def commands(options, scratch):
    """Start-up, memory and small runs."""
    train = partial(command, "train")
    times = in_turn(
        options.rounds,
        **{
            "`import lightning`": partial(process, "-c", "import lightning"),
            "`train --help`": partial(train, "--help"),
            "A config error": partial(train, "trainer.acelerator=gpu"),
            "The default run": train,
            "The default run, `figures=false`": partial(train, "figures=false"),
            "`experiment=softmax_toy`, 1,001 epochs": partial(train, "experiment=softmax_toy"),
        },
    )
    table(["Command", "s", "Peak MB"], [[name, f"{s:.2f}", f"{mb:.0f}"] for name, (s, mb) in times.items()])


def shapes(options, scratch):
    """Seconds an epoch of a single run, away from the defaults."""
    random, data = np.random.default_rng(0), tensors()
    x, y = random.normal(size=(55_000, 50)).astype(np.float32), random.integers(100, size=55_000)
    write_table(scratch / "classes.csv", x, y)
    many = f"data=table data.path={scratch}/classes.csv data.val_size=0 data.test_size=0"
    fifth = "data.train_size=11000 data.val_size=1000", {"data": (data[0][:11_000], data[1][:11_000])}
    cases = {  # overrides, and the same for the tuned loop
        "Batch 16": (fifth[0], fifth[1] | {"batch": 16}),
        "Batch 4096": ("", {"batch": 4096}),
        "2 hidden layers of 2,048": (
            f"{fifth[0]} model.hidden=[2048,2048]",
            fifth[1] | {"widths": (784, 2048, 2048, 10), "epochs": 1},
        ),
        "8 hidden layers of 64": (
            f"model.hidden={[64] * 8}".replace(" ", ""),
            {"widths": (784, *[64] * 8, 10)},
        ),
        "Batch norm": ("model.batch_norm=true", {"batch_norm": True}),
        "Dropout": ("model.dropout=0.2", {"dropout": 0.2}),
        "Shifts and turns": ("augment.shift=2 augment.rotate=9", {"criterion": loops.warped}),
        "Elastic net": ("penalty=elastic_net", {"criterion": loops.elastic_net}),
        "SGD with momentum": ("optimizer=sgd optimizer.momentum=0.9", {"sgd": True}),
        "A user's loss": ("loss._target_=loops.Poly", {"criterion": loops.poly}),
        "100 classes, from a table": (
            many,
            {"widths": (50, 256, 256, 100), "data": (torch.tensor(x), torch.tensor(y))},
        ),
    }
    rows = []
    for name, (overrides, same) in cases.items():
        same = {"widths": MLP, "batch": 256, "data": data, "epochs": 2} | same
        length = f"data.batch_size={same['batch']}", f"trainer.max_epochs={same['epochs']}"
        ours = partial(epoch_seconds, *overrides.split(), *length)
        theirs, *engines = in_turn(
            options.rounds,
            tuned=partial(tuned, **same),
            lightning=ours,
            cohort=partial(ours, "engine=cohort"),
        ).values()
        rows.append([name, f"{theirs:.2f}", *(f"{theirs / seconds:.2f}x" for seconds in engines)])
    table(["", "Tuned loop, s", "Speed of `engine=lightning`", "Of `engine=cohort`"], rows)


def crowded(options, scratch):
    """Seconds an epoch with `engine=cohort`, also while another program keeps one core busy."""

    def seconds(busy, threshold):
        rival = subprocess.Popen([sys.executable, "-c", "while True: pass" if busy else ""])
        try:
            with mock.patch.object(crowding, "CROWDED", threshold):
                return epoch_seconds("engine=cohort", "trainer.max_epochs=4")
        finally:
            rival.kill()
            rival.wait()

    ways = {"losslab": crowding.CROWDED, "Without adapting": math.inf}
    cases = {f"{way} {busy}": partial(seconds, busy, ways[way]) for busy in (0, 1) for way in ways}
    times = in_turn(options.rounds, **cases)
    rows = [[way, *(f"{times[f'{way} {busy}']:.2f}" for busy in (0, 1))] for way in ways]
    table(["", "Idle machine", "One core busy"], rows)


def prediction(options, scratch):
    """Whole predict, eval and report commands."""
    quick = ("-m", "src.train", "trainer.max_epochs=1", "figures=false")
    process(*quick, f"hydra.run.dir={scratch}/run")
    process(*quick, "experiment=compare_losses", f"hydra.run.dir={scratch}/sweep")
    (scratch / "many").mkdir()
    for number, digit in enumerate(mnist().data[:10_000].numpy()):
        picture = Image.new("L", (48, 48), 255)  # dark on white and off centre, as people draw
        picture.paste(Image.fromarray(255 - digit).resize((36, 36)), (number % 12, 5))
        picture.save(scratch / f"many/{number}.png")
    photo = np.asarray(picture.resize((4000, 3000), Image.Resampling.BICUBIC))[..., None] * [0.8, 0.75, 0.6]
    photo += np.random.default_rng(0).uniform(0, 30, photo.shape)
    Image.fromarray(photo.astype(np.uint8)).save(scratch / "photo.jpg")

    predict = partial(command, "predict", f"run={scratch}/run", f"output={scratch}/out.csv")
    measures = {
        "`import torch`": partial(process, "-c", "import torch"),
        "`predict`, one picture": partial(predict, f"input={scratch}/many/0.png"),
        "`predict`, a 12-megapixel photo": partial(predict, f"input={scratch}/photo.jpg"),
        "`predict`, 10,000 PNGs": partial(predict, f"input={scratch}/many"),
        "`eval`, with figures": partial(command, "eval", f"run={scratch}/run"),
        "`report`, 60 jobs": partial(command, "report", f"run={scratch}/sweep"),
    }
    times = {name: seconds for name, (seconds, _) in in_turn(options.rounds, **measures).items()}
    rows = [[name, f"{s:.2f}", f"{s / times['`import torch`']:.2f}"] for name, s in times.items()]
    table(["Command", "s", "Times `import torch`"], rows)


def reports(options, scratch):
    """The report of many settings, with two seeds each."""
    rows = []
    for count in (100, 1000):
        grid = (
            "data=xor",
            "model=softmax",
            "trainer.max_epochs=1",
            "data.batch_size=full",
            "seed=0,1",
            "figures=false",
        )
        strengths = ",".join(str(number / 1e4) for number in range(count))
        process("-m", "src.train", "-m", *grid, f"penalty.l2={strengths}", f"hydra.run.dir={scratch}/{count}")
        seconds, _ = in_turn(options.rounds, report=partial(command, "report", f"run={scratch}/{count}"))[
            "report"
        ]
        rows.append([f"{count:,}", f"{seconds:.1f}"])
    table(["Settings", "`report`, s"], rows)


def api(options, scratch):
    """The Python API, once it is imported."""
    random, digits, folders = np.random.default_rng(0), mnist().data[:10_000].numpy(), itertools.count()
    x = random.normal(size=(1_000_000, 50)).astype(np.float32)
    write_table(scratch / "a.csv", x[:1000], random.integers(10, size=1000))

    def train(*overrides):
        with contextlib.redirect_stdout(io.StringIO()):
            return losslab.train(*overrides, "figures=false", f"hydra.run.dir={scratch}/{next(folders)}")

    small = partial(train, "data=table", f"data.path={scratch}/a.csv")
    pictures, rows = train("trainer.max_epochs=1"), small()
    calls = {
        "`train`, a table of 1,000 rows": small,
        "`load`": partial(losslab.load, pictures.folder),
        "`predict`, one digit": partial(pictures.predict, digits[0]),
        "`predict`, an array of 10,000 digits": partial(pictures.predict, digits),
        "`predict`, one row of 50 columns": partial(rows.predict, x[0]),
        "`predict`, a million rows": partial(rows.predict, x),
        "`write_csv` of those, 10 classes": partial(rows.predict(x).write_csv, scratch / "out.csv"),
    }
    times = in_turn(options.rounds, **{name: partial(timeit, call, number=1) for name, call in calls.items()})
    table(["Call", "s"], [[name, f"{seconds:.3f}"] for name, seconds in times.items()])


LOAD = """
from losslab.data.splits import Splitter
from losslab.data.tables.source import load
load(Splitter(0.15, 0.2), {!r}, None, [], [], "auto", "utf-8", "auto")
"""


def tables(options, scratch):
    """Loading a CSV file of 50 columns into tensors. Memory is beyond that for 100 rows."""
    random, code, measured = np.random.default_rng(0), LOAD.format(str(scratch / "a.csv")), {}
    for count in (100, 100_000, 1_000_000):
        x, y = random.normal(size=(count, 50)).astype(np.float32), random.integers(3, size=count)
        write_table(scratch / "a.csv", x, y)
        seconds = in_turn(options.rounds, load=partial(timeit, code, number=1))["load"]
        measured[count] = seconds, process("-c", code)[1]
    _, idle = measured.pop(100)
    rows = [
        [f"{count:,}", f"{s:.2f}", f"{mb - idle:.0f}", f"{(mb - idle) / (count * 200e-6):.1f}"]
        for count, (s, mb) in measured.items()
    ]
    table(["Rows", "s", "Peak MB", "Times its float32 size"], rows)


def write_table(path, x, y):
    pyarrow.csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(x.T)} | {"y": y}), path)


SECTIONS = {
    section.__name__: section
    for section in (epochs, sweeps, commands, shapes, crowded, prediction, reports, api, tables)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3, help="repeats, of which the median counts")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or mps, for `epochs`")
    options = parser.parse_args()
    print(
        f"torch {torch.__version__}, {torch.get_num_threads()} threads, "
        f"{torch.backends.cpu.get_cpu_capability()}\n"
    )
    for section in [SECTIONS[name] for name in options.sections or SECTIONS]:
        print(f"{section.__doc__}\n")
        with tempfile.TemporaryDirectory() as scratch:
            section(options, Path(scratch))
