"""Redraws docs/figures from the real loss classes and the real experiments: `python docs/draw.py`.

Any arguments say where CIFAR-10 is, in place of its download: `data.root=FOLDER`.
"""

import shutil
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from playwright.sync_api import sync_playwright

import losslab
from losslab.demo.answers import DemoModels
from losslab.demo.server import Server
from losslab.figures.style import MARKERS, canvas, render, styled
from losslab.models import losses
from losslab.models.links import LINKS
from losslab.runs.folders import SweepPlan
from losslab.studies import charts
from losslab.studies.study import Study

FIGURES = Path(__file__).with_name("figures")
SHAPES = {
    "ce, softmax": losses.CrossEntropy(),
    "bce, sigmoid": losses.BinaryCrossEntropy(),
    "mse, sigmoid": losses.SquaredError(),
    "mse, softmax": losses.SquaredError(),
    "hinge / 9, identity": losses.Hinge(),
}


def loss_shapes():
    true_score = torch.linspace(-6, 8, 281, requires_grad=True)
    z = torch.cat([true_score[None], torch.zeros(9, len(true_score))])
    t = losses.one_hot(torch.zeros(len(true_score), dtype=torch.long), 10, z.dtype)
    figure, (values, slopes) = canvas(9, 3.4, 2)
    for (name, loss), marker in zip(SHAPES.items(), MARKERS, strict=False):
        value = loss(z, t, LINKS[name.split()[-1]]) / (9 if "/ 9" in name else 1)
        (slope,) = torch.autograd.grad(value.sum(), true_score, retain_graph=True)
        for axes, y in ((values, value), (slopes, slope)):
            axes.plot(true_score.detach(), y.detach(), marker=marker, markevery=28, label=name)
            axes.set_xlabel("the true class's score")
    values.set_title("Loss")
    slopes.set_title("Its gradient")
    slopes.legend()
    (FIGURES / "losses.png").write_bytes(render(figure))


def montage(name, paths, columns):
    pictures = [Image.open(path) for path in paths]
    width, height = pictures[0].size
    sheet = Image.new("RGB", (columns * width, len(pictures) // columns * height))
    for i, picture in enumerate(pictures):
        sheet.paste(picture, (i % columns * width, i // columns * height))
    sheet.quantize(128).save(FIGURES / f"{name}.png")


def demo(sweep):
    """A screenshot from Chromium, with a 3 made of two arcs."""
    turns = np.linspace(0, 4.2, 20)
    points = [(0.5 + 0.15 * np.cos(a), 0.3 - 0.13 * np.sin(a)) for a in 2.2 - 0.9 * turns]
    points += [(0.42 + 0.22 * np.cos(a), 0.62 - 0.19 * np.sin(a)) for a in 1.4 - 0.8 * turns]
    with Server(DemoModels.of(sweep), 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 510})
        page.goto(server.url)
        page.wait_for_selector("h2")
        box = page.locator("canvas").bounding_box()
        for i, (x, y) in enumerate(points):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            if i == 0:
                page.mouse.down()
        page.mouse.up()
        page.wait_for_selector("figure img")
        page.screenshot(path=FIGURES / "demo.png")
        server.shutdown()


def experiments(scratch):
    def run(name, *arguments):
        losslab.train(f"experiment={name}", *arguments, f"hydra.run.dir={scratch / name}")
        return scratch / name

    for name in ("compare_losses", "sigmoid_mse", "svm_vs_softmax"):
        planned = SweepPlan.read(run(name))
        study = Study.of(planned, planned.jobs[0].config["compare"])
        with styled():
            figure = dict(charts.draw(study.panels[0], study.roles.tuned))["tuning"]
            (FIGURES / f"{name}.png").write_bytes(render(figure))
    demo(scratch / "compare_losses")
    montage("logistic_exam", [run("logistic_exam") / "figures/regions.png"], 1)
    folder = run("mlp_kaiming") / "figures"
    montage("mlp_kaiming", [folder / "mistakes.png", folder / "weights.png"], 2)
    folder, penalties = run("regularization"), ("none", "l2", "l1", "elastic_net")
    montage(
        "regularization", [folder / f"penalty-{name}_seed-0/figures/weights.png" for name in penalties], 2
    )
    montage("color_templates", sorted(run("color_templates", *sys.argv[1:]).glob("*/figures/weights.png")), 2)
    folder = run("linear_limits")
    names = [
        f"data-{data}_model-{model}"
        for model in ("softmax", "mlp")
        for data in ("xor", "rings", "three_modes")
    ]
    montage("linear_limits", [folder / f"{name}_seed-0/figures/regions.png" for name in names], 3)


if __name__ == "__main__":
    FIGURES.mkdir(exist_ok=True)
    with styled():
        loss_shapes()
    with tempfile.TemporaryDirectory() as scratch:
        experiments(Path(scratch))
