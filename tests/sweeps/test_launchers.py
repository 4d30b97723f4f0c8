import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from commands import TINY, call, execute, result, rows, same_weights, wait_for

SWEEP = ("-m", *TINY, "loss=ce,mse", "figures=false", "trainer.accelerator=cpu")

SWEEPER = """
from pathlib import Path
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

class TwoTrials(Sweeper):
    def __init__(self, direction):
        assert direction == "maximize"
    def setup(self, **context):
        self.launcher = Plugins.instance().instantiate_launcher(**context)
    def sweep(self, arguments):
        done = [self.launcher.launch([[*arguments, f"optimizer.lr={i + 1}e-2"]], i)[0] for i in range(2)]
        Path(__file__).with_name("returned").write_text(str([job.return_value for job in done]))
"""


def assert_same_as_the_default_launcher(folder, train):
    expected = train(*SWEEP).folder.parent
    assert [row["run"] for row in rows(folder / "runs.csv")] == ["loss-ce", "loss-mse"]
    for name in ("loss-ce", "loss-mse"):
        same_weights(folder / name, expected / name, tolerance=1e-6)
        assert all(
            result(folder / name)[key] == result(expected / name)[key] for key in ("config", "choices")
        )
    assert (folder / "report.html").exists()


def test_another_launcher_gives_the_same_folders(train, tmp_path):
    assert call("train", *SWEEP, "hydra/launcher=basic", "hydra.sweep.dir=sweep") == 0
    assert_same_as_the_default_launcher(tmp_path / "sweep", train)


def test_a_sweeper_plugin_maximises_validation_accuracy(tmp_path):
    plugin = tmp_path / "hydra_plugins/two_trials/__init__.py"
    plugin.parent.mkdir(parents=True)
    plugin.write_text(SWEEPER)
    option = tmp_path / "conf/hydra/sweeper/two.yaml"
    option.parent.mkdir(parents=True)
    option.write_text("_target_: hydra_plugins.two_trials.TwoTrials\ndirection: minimize")  # as Optuna's has
    arguments = (*TINY, "figures=false", "hydra/sweeper=two", "--config-dir", tmp_path / "conf")
    code, _, errors = execute(
        "train",
        "-m",
        *arguments,
        f"hydra.sweep.dir={tmp_path}/s",
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert (code, errors) == (0, "")
    assert plugin.with_name("returned").read_text() == str(
        [float(row["val_acc"]) for row in rows("s/runs.csv")]
    )


FATED = """
import os, signal
from pathlib import Path
from losslab.models.losses import CrossEntropy

class Fated(CrossEntropy):
    def __init__(self, signal):
        self.signal, self.calls = signal, 0
    def terms(self, z, t, link):
        self.calls += 1
        mark = Path(__file__).with_name(self.signal)
        if self.calls == 8 and not mark.exists():  # in the second epoch, once
            mark.touch()
            os.kill(os.getpid(), getattr(signal, self.signal))
        return super().terms(z, t, link)
"""


@pytest.mark.faults
def test_a_killed_submitit_job_is_named_and_a_requeued_one_goes_on(train, tmp_path):
    Path("fated.py").write_text(FATED)
    Path("conf/loss").mkdir(parents=True)
    Path("conf/loss/fated.yaml").write_text("{_target_: fated.Fated, signal: none}")
    options = ("--config-dir", tmp_path / "conf", "hydra/launcher=submitit_local")
    arguments = (
        "-m",
        *TINY,
        "figures=false",
        "trainer.accelerator=cpu",
        "loss=fated",
        "loss.signal=SIGKILL,SIGUSR2",
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    code, _, errors = execute("train", *arguments, *options, f"hydra.sweep.dir={tmp_path}/s", env=environment)
    assert code == 1 and errors.count("\n") == 1 and "SIGKILL failed: It was killed" in errors
    assert [row["status"] for row in rows("s/runs.csv")] == ["failed", "completed"] and Path(
        "SIGUSR2"
    ).exists()
    same_weights("s/loss.signal-SIGUSR2", train(*TINY, "engine=cohort").folder, tolerance=1e-6)


SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def slurm(tmp_path):
    """A one-node cluster in a network namespace that has only loopback. Gives the prefix that enters it."""
    if os.geteuid() or not all(map(shutil.which, ["slurmctld", "munged", "ip"])):
        pytest.fail("needs root, and Debian's slurm-wlm, munge and iproute2")
    folder, namespace = tmp_path / "slurm", f"losslab-{os.getpid()}"
    folder.mkdir()
    (folder / "slurm.conf").write_text(
        SLURM_CONF.format(host=socket.gethostname().partition(".")[0], folder=folder)
    )
    (folder / "key").write_bytes(os.urandom(64))
    inside, daemons = (
        ["nsenter", f"--net=/run/netns/{namespace}", "env", f"SLURM_CONF={folder}/slurm.conf"],
        [],
    )

    def ask(*command):
        return subprocess.run([*inside, *command], capture_output=True, text=True).stdout.strip()

    subprocess.run(["ip", "netns", "add", namespace], check=True)
    try:
        ask("ip", "link", "set", "lo", "up")
        ask("ip", "addr", "add", "127.0.0.2/8", "dev", "lo")  # or the resolver finds no usable address
        munge = [
            f"--{flag}={folder}/{name}"
            for flag, name in [
                ("socket", "munge.socket"),
                ("key-file", "key"),
                ("pid-file", "munge.pid"),
                ("seed-file", "seed"),
            ]
        ]
        daemons.append(subprocess.Popen([*inside, "munged", "-F", "-f", *munge]))
        wait_for((folder / "munge.socket").exists, 20)
        daemons += [subprocess.Popen([*inside, daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
        wait_for(lambda: ask("sinfo", "-h", "-o", "%t") == "idle", 20)
        yield inside
        wait_for(lambda: not ask("squeue", "-h"), 60)
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait(30)
        subprocess.run(["ip", "netns", "delete", namespace], check=True)


@pytest.mark.slurm
def test_slurm_gives_the_same_folders_and_report(slurm, train, tmp_path):
    command = [
        Path(sys.executable).with_name("losslab"),
        "train",
        *SWEEP,
        "hydra/launcher=submitit_slurm",
        "hydra.sweep.dir=sweep",
    ]
    subprocess.run([*slurm, *command], check=True, timeout=400)
    assert "#SBATCH" in next(tmp_path.glob("sweep/.submitit/*/*_submission.sh")).read_text()
    assert_same_as_the_default_launcher(tmp_path / "sweep", train)
