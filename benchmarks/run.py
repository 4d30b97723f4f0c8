"""`make bench`: losslab beside its peers. ARGS="epochs sweeps" picks sections, and --help lists them."""

import argparse
import contextlib
import io
import itertools
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
from PIL import Image

import losslab
from loops import LINEAR, MLP, bare_lightning, mnist, tensors, tuned, tutorial
from losslab.config.compose import Composer
from losslab.jobs.devices import choose
from timing import command, epoch_seconds, in_turn, process, table


def epochs(options, scratch):
    """Seconds per model and epoch on MNIST."""
    x, y = data = tensors()
    np.savez(scratch / "mnist.npz", x=x, y=y)

    def peers(widths):
        script = Path(__file__).with_name("peers.py")
        line = [sys.executable, script, scratch / "mnist.npz", json.dumps(widths), options.device]
        return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)

    columns = []
    for model, widths, length in (("mlp", MLP, 2), ("softmax", LINEAR, 8)):
        ours = partial(epoch_seconds, f"trainer.accelerator={options.device}")
        grid = partial(ours, "experiment=compare_losses", f"model={model}", f"trainer.max_epochs={length}")
        sweep = partial(grid, "seed=0,1", *(["optimizer.lr=1e-3,2e-3,4e-3"] * (model == "mlp")), fresh=True)
        measures = {
            "Tutorial loop": partial(tutorial, widths),
            "A bare LightningModule": partial(bare_lightning, widths, data, options.device, 2 * length),
            "losslab, one run": partial(ours, f"model={model}", f"trainer.max_epochs={2 * length}"),
            "The same with `engine=cohort`": partial(
                ours, f"model={model}", f"trainer.max_epochs={2 * length}", "engine=cohort"
            ),
            "Tuned loop": partial(tuned, widths, data=data, device=options.device, epochs=2 * length),
            "losslab, one cohort of 20": partial(grid, "seed=0", "hydra.launcher.cohort_megabytes=1000"),
            "losslab, a sweep on all cores": sweep,
        }
        if choose(options.device, 1, "auto").precision == "bf16-mixed":  # or it would take hours
            measures["The same in `bf16-mixed`"] = partial(sweep, "trainer.precision=bf16-mixed")
        times = in_turn(options.rounds, **measures, peers=partial(peers, widths))
        times |= times.pop("peers")
        columns.append({name: (f"{t:.3f}", f"{times['Tuned loop'] / t:.2f}x") for name, t in times.items()})
    header = ["", "MLP, s", "speed over the tuned loop", "Linear, s", "speed over the tuned loop"]
    table(header, [[name, *columns[0][name], *columns[1][name]] for name in columns[0]])


def sweeps(options, scratch):
    """Whole sweep commands, with start-up and report."""
    grid = partial(command, "train", "experiment=compare_losses")
    two, one = partial(command, "train", "-m", "loss=ce,mse"), partial(command, "train")
    times = in_turn(options.rounds, epoch=partial(tutorial, LINEAR), sixty=grid, two=two, one=one)
    cases = [
        ("`compare_losses`, 60 jobs", times["sixty"], times["epoch"], " tutorial epochs"),
        ("The same with 30 seeds, 600 jobs", grid("seed=range(30)"), times["sixty"][0], "x the 60"),
        ("`-m loss=ce,mse`, 2 jobs", times["two"], times["one"][0], "x one run"),
    ]
    rows = [[name, f"{s:.1f}", f"{s / base:.1f}{unit}", f"{mb:.0f}"] for name, (s, mb), base, unit in cases]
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


def fast99(options, scratch):
    """Training time to 99%."""
    times = in_turn(
        options.rounds, epoch=partial(tutorial, MLP, 64), ours=partial(epoch_seconds, "experiment=fast99")
    )
    seconds = times["ours"] * Composer.create().job(["experiment=fast99"]).value("trainer.max_epochs")
    table(
        ["`fast99`, s", "One tutorial epoch at batch 64, s", "Ratio"],
        [[f"{seconds:.2f}", f"{times['epoch']:.2f}", f"{seconds / times['epoch']:.2f}"]],
    )


def shapes(options, scratch):
    """Seconds an epoch, away from the defaults."""
    random, data = np.random.default_rng(0), tensors()
    x, y = random.normal(size=(55_000, 50)).astype(np.float32), random.integers(100, size=55_000)
    write_table(scratch / "classes.csv", x, y)
    many = ["data=table", f"data.path={scratch}/classes.csv", "data.val_size=0", "data.test_size=0"]
    hundred = torch.tensor(x), torch.tensor(y)
    fifth = data[0][:11_000], data[1][:11_000]
    cases = {  # overrides, widths, batch size, data, epochs
        "Batch 16": ([], MLP, 16, data, 1),
        "Batch 64": ([], MLP, 64, data, 2),
        "Batch 4096": ([], MLP, 4096, data, 4),
        "784-2048-2048-10, 11,000 images": (
            ["model.hidden=[2048,2048]", "data.train_size=11000", "data.val_size=1000"],
            (784, 2048, 2048, 10),
            256,
            fifth,
            1,
        ),
        "50-256-256-100, from a table": (many, (50, 256, 256, 100), 256, hundred, 4),
    }
    rows = []
    for name, (overrides, widths, batch, source, length) in cases.items():
        ours = partial(epoch_seconds, *overrides, f"data.batch_size={batch}", f"trainer.max_epochs={length}")
        theirs, *engines = in_turn(
            options.rounds,
            tuned=partial(tuned, widths, batch, source, epochs=length),
            lightning=ours,
            cohort=partial(ours, "engine=cohort"),
        ).values()
        rows.append([name, f"{theirs:.2f}", *(f"{theirs / seconds:.2f}x" for seconds in engines)])
    table(["", "Tuned loop, s", "Speed of `engine=lightning`", "Of `engine=cohort`"], rows)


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
    for section in (epochs, sweeps, commands, fast99, shapes, prediction, reports, api, tables)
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
