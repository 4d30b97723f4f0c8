import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from commands import ROOT, result, rows
from samples import seven

pytestmark = pytest.mark.install


def run(*command):
    subprocess.run([str(part) for part in command], check=True)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_losslab_works_from_any_folder(programs, origin):
    run(programs / "pip", "uninstall", "--quiet", "--yes", "losslab")
    if origin == "wheel":
        run(programs / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist", ROOT)
    run(
        programs / "pip",
        "install",
        "--quiet",
        next(Path("dist").glob("*.whl")) if origin == "wheel" else f"git+{ROOT.as_uri()}",
    )

    losslab = programs / "losslab"
    run(losslab, "train", "trainer.max_epochs=1", "hydra.run.dir=run")
    assert result("run")["metrics"]["test/acc"] > 0.95
    run(
        losslab,
        "train",
        "-m",
        "model=softmax",
        "loss=ce,mse",
        "seed=0,1",
        "trainer.max_epochs=1",
        "hydra.sweep.dir=sweep",
    )
    Path("sweep/summary.csv").unlink()
    run(losslab, "report", "run=sweep")
    assert [row["n"] for row in rows("sweep/summary.csv")] == ["2", "2"]
    seven().save("a.png")
    run(losslab, "predict", "run=run", "input=a.png", "output=a.csv")
    assert rows("a.csv")[0]["prediction"] == "7"

    with subprocess.Popen(
        [losslab, "demo", "run=sweep", "port=0"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            url = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
            fetch = build_opener(ProxyHandler({})).open
            assert all(fetch(url + name).read() for name in ("", "page.js", "page.css"))
            assert len(json.load(fetch(url + "predict", Path("a.png").read_bytes()))["answers"]) == 2
        finally:
            demo.terminate()
    run(programs / "python", "-c", "import losslab; assert 'img' in losslab.compare('sweep')._repr_html_()")

    export = [losslab, "export", "run=run", "output=a.onnx"]
    if origin == "wheel":  # which comes first, and so has no extra yet
        (line,) = subprocess.run(export, capture_output=True, text=True).stderr.splitlines()
        assert "[onnx]" in line
        run(programs / "pip", "install", "--quiet", f"{next(Path('dist').glob('*.whl'))}[onnx]")
    run(*export)
    assert Path("a.onnx").stat().st_size > 1_000_000
