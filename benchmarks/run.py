"""`make bench`: losslab beside its peers. ARGS="epochs sweeps" picks sections, and --help lists them."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
from PIL import Image

from loops import LINEAR, MLP, mnist, tensors, tuned, tutorial
from losslab.cli.compose import Composer
from timing import command, epoch_seconds, in_turn, process, table


def epochs(options, scratch):
    """Seconds per model and epoch on MNIST."""
    x, y = data = tensors()
    np.savez(scratch / "mnist.npz", x=x, y=y)

    def peers(widths):
        script = [
            sys.executable,
            Path(__file__).with_name("peers.py"),
            scratch / "mnist.npz",
            json.dumps(widths),
        ]
        return json.loads(subprocess.run(script, capture_output=True, check=True).stdout)

    columns = []
    for model, widths, length in (("mlp", MLP, 2), ("softmax", LINEAR, 8)):
        ours = partial(epoch_seconds, f"trainer.accelerator={options.device}")
        grid = partial(ours, "experiment=compare_losses", f"model={model}", f"trainer.max_epochs={length}")
        sweep = partial(grid, "seed=0,1", *(["optimizer.lr=1e-3,2e-3,4e-3"] * (model == "mlp")), fresh=True)
        measures = {
            "Tutorial loop": partial(tutorial, widths),
            "losslab, one run": partial(ours, f"model={model}"),
            "Tuned loop": partial(tuned, widths, data=data, device=options.device, epochs=4 * length),
            "losslab, one cohort of 20": partial(grid, "seed=0", "hydra.launcher.cohort_megabytes=1000"),
            "losslab, a sweep on all cores": sweep,
            "The same in `bf16-mixed`": partial(sweep, "trainer.precision=bf16-mixed"),
        }
        times = in_turn(options.rounds, **measures, peers=partial(peers, widths))
        times |= times.pop("peers")
        columns.append({name: (f"{t:.3f}", f"{times['Tuned loop'] / t:.2f}x") for name, t in times.items()})
    header = ["", "MLP, s", "speed over the tuned loop", "Linear, s", "speed over the tuned loop"]
    table(header, [[name, *columns[0][name], *columns[1][name]] for name in columns[0]])


def sweeps(options, scratch):
    """Whole sweep commands, with start-up and report."""
    grid = partial(command, "train", "experiment=compare_losses")
    two = partial(command, "train", "-m", "loss=ce,mse")
    times = in_turn(
        options.rounds, epoch=partial(tutorial, LINEAR), sixty=grid, two=two, one=partial(command, "train")
    )
    (sixty, memory), (many, many_memory) = times["sixty"], grid("seed=range(30)")
    table(
        ["Command", "s", "Ratio", "Peak MB"],
        [
            [
                "`compare_losses`, 60 jobs",
                f"{sixty:.1f}",
                f"{sixty / times['epoch']:.1f} tutorial epochs",
                f"{memory:.0f}",
            ],
            [
                "The same with 30 seeds, 600 jobs",
                f"{many:.1f}",
                f"{many / sixty:.1f}x the 60",
                f"{many_memory:.0f}",
            ],
            [
                "`-m loss=ce,mse`, 2 jobs",
                f"{times['two'][0]:.1f}",
                f"{times['two'][0] / times['one'][0]:.1f}x one run",
                f"{times['two'][1]:.0f}",
            ],
        ],
    )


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
    many = (
        "data=table",
        f"data.path={scratch}/classes.csv",
        "data.val_size=0",
        "data.test_size=0",
        "data.batch_size=256",
    )
    cases = {
        "Batch 16": (["data.batch_size=16"], MLP, 16, data, 1),
        "Batch 4096": (["data.batch_size=4096"], MLP, 4096, data, 4),
        "784-2048-2048-10": (["model.hidden=[2048,2048]"], (784, 2048, 2048, 10), 256, data, 1),
        "50-256-256-100, from a table": (
            many,
            (50, 256, 256, 100),
            256,
            (torch.tensor(x), torch.tensor(y)),
            4,
        ),
    }
    rows = []
    for name, (arguments, widths, batch, source, length) in cases.items():
        ours = partial(epoch_seconds, *arguments, f"trainer.max_epochs={length}")
        times = in_turn(1, ours=ours, tuned=partial(tuned, widths, batch, source, epochs=length))
        rows.append(
            [name, f"{times['ours']:.2f}", f"{times['tuned']:.2f}", f"{times['tuned'] / times['ours']:.2f}x"]
        )
    table(["", "losslab, s", "Tuned loop, s", "Speed over the tuned loop"], rows)


def prediction(options, scratch):
    """Whole predict, eval and report commands."""
    process("-m", "src.train", "trainer.max_epochs=1", "figures=false", f"hydra.run.dir={scratch}/run")
    (scratch / "many").mkdir()
    for number, digit in enumerate(
        mnist().data[:10_000].numpy()
    ):  # dark on white and off centre, as people draw
        picture = Image.new("L", (48, 48), 255)
        picture.paste(Image.fromarray(255 - digit).resize((36, 36)), (number % 12, 5))
        picture.save(scratch / f"many/{number}.png")
    photo = np.asarray(picture.resize((4000, 3000), Image.Resampling.BICUBIC))[..., None] * [0.8, 0.75, 0.6]
    Image.fromarray((photo + np.random.default_rng(0).uniform(0, 30, photo.shape)).astype(np.uint8)).save(
        scratch / "photo.jpg"
    )

    def predict(path):
        return command(
            "predict", f"run={scratch}/run", f"input={scratch / path}", f"output={scratch}/out.csv"
        )[0]

    times = in_turn(
        options.rounds,
        **{
            "`import torch`": lambda: process("-c", "import torch")[0],
            "`predict`, one picture": partial(predict, "many/0.png"),
            "`predict`, a 12-megapixel photo": partial(predict, "photo.jpg"),
            "`predict`, 10,000 PNGs": partial(predict, "many"),
            "`eval`, with figures": lambda: command("eval", f"run={scratch}/run")[0],
        },
    )
    table(
        ["Command", "s", "Times `import torch`"],
        [[n, f"{t:.2f}", f"{t / times['`import torch`']:.2f}"] for n, t in times.items()],
    )


LOAD = """
import sys
from losslab.data.splits import Splitter
from losslab.data.tables.source import load
load(Splitter(0.15, 0.2), sys.argv[1], None, [], [], "auto", "utf-8", "auto")
"""


def tables(options, scratch):
    """Loading a CSV file of 50 columns into tensors, beyond loading one of 100 rows."""
    random, measured = np.random.default_rng(0), {}
    for count in (100, 100_000, 1_000_000):
        write_table(
            scratch / "a.csv",
            random.normal(size=(count, 50)).astype(np.float32),
            random.integers(3, size=count),
        )
        measured[count] = np.array(
            in_turn(options.rounds, load=partial(process, "-c", LOAD, scratch / "a.csv"))["load"]
        )
    rows = [(count, *(measured[count] - measured[100])) for count in (100_000, 1_000_000)]
    table(
        ["Rows", "s", "Peak MB", "Times its float32 size"],
        [[f"{n:,}", f"{s:.1f}", f"{mb:.0f}", f"{mb / (n * 200e-6):.1f}"] for n, s, mb in rows],
    )


def write_table(path, x, y):
    pyarrow.csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(x.T)} | {"y": y}), path)


SECTIONS = {
    section.__name__: section for section in (epochs, sweeps, commands, fast99, shapes, prediction, tables)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3, help="repeats, of which the median counts")
    parser.add_argument(
        "--device", default="cpu", help="cpu, cuda or mps, for losslab and the tuned loop in `epochs`"
    )
    options = parser.parse_args()
    print(
        f"torch {torch.__version__}, {torch.get_num_threads()} threads, "
        f"{torch.backends.cpu.get_cpu_capability()}\n"
    )
    for section in [SECTIONS[name] for name in options.sections or SECTIONS]:
        print(f"{section.__doc__}\n")
        with tempfile.TemporaryDirectory() as scratch:
            section(options, Path(scratch))
