import math

import pytest
import torch
import torch.nn.functional as F

from commands import TINY, call, interrupted, result, same_weights, weights
from losslab import MLPClassifier
from losslab.errors import LosslabError
from losslab.models.links import LINKS
from losslab.models.losses import LOSSES, one_hot

NEW = ["squared_hinge", "squentropy", "focal", "mae", "gce", "sce", "forward"]
T = [[0.7, 0.3, 0.0], [0.0, 1.0, 0.0], [0.1, 0.1, 0.8]]


def ours(name, z, y, link="softmax", **options):
    return LOSSES[name](**options)(z.T, one_hot(y, max(2, z.size(1)), z.dtype), LINKS[link])


def test_values_worked_by_hand():
    z, y = torch.tensor([[0.2, 0.5, 0.3]], dtype=torch.float64).log(), torch.tensor([1])  # p is 0.5
    expected = {
        "focal": 0.25 * math.log(2),
        "mae": 1.0,
        "gce": (1 - 0.5**0.7) / 0.7,
        "sce": 0.01 * math.log(2) - 0.5 * math.log(1e-4),
        "squared_hinge": (math.log(0.4) + 1) ** 2 + (math.log(0.6) + 1) ** 2,
        "squentropy": math.log(2) + (math.log(0.2) ** 2 + math.log(0.3) ** 2) / 2,
    }
    assert {name: float(ours(name, z, y)) for name in expected} == pytest.approx(expected)
    assert float(ours("forward", z, y, transition=T)) == pytest.approx(-math.log(0.06 + 0.5 + 0.03))


def test_values_from_torch_and_from_identities():
    z, y = 3 * torch.randn(50, 3, dtype=torch.float64), torch.randint(3, (50,))
    ce, close = F.cross_entropy(z, y, reduction="none"), torch.testing.assert_close
    close(ours("squared_hinge", z, y), 3 * F.multi_margin_loss(z, y, p=2, reduction="none"))
    close(ours("mae", z, y), F.l1_loss(z.softmax(1), F.one_hot(y, 3).double(), reduction="none").sum(1))
    noisy = (z.softmax(1) @ torch.tensor(T, dtype=z.dtype)).log()
    close(ours("forward", z, y, transition=T), F.nll_loss(noisy, y, reduction="none"))
    close(ours("gce", z, y, q=1), ours("mae", z, y) / 2)
    identity = torch.eye(3).tolist()
    for name, options in [
        ("focal", {"gamma": 0}),
        ("gce", {"q": 1e-10}),
        ("forward", {"transition": identity}),
    ]:
        close(ours(name, z, y, **options), ce)


@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in NEW), ("focal", {"gamma": 0.3}), ("forward", {"transition": T})],
)
@pytest.mark.parametrize("link", LINKS)
def test_extreme_scores_are_safe(name, options, link):
    z = torch.cartesian_prod(*[torch.tensor([-1e4, -50, 0, 50, 1e4])] * 3).requires_grad_()
    losses = ours(name, z, torch.arange(len(z)) % 3, link, **options)
    assert losses.isfinite().all() and torch.autograd.grad(losses.sum(), z)[0].isfinite().all()


@pytest.mark.parametrize("model", ["logistic", "mlp"])
def test_each_trains_alike_in_both_engines(train, model, capsys):
    shared = (
        "data=xor",
        "data.samples=200",
        "trainer.max_epochs=2",
        "trainer.precision=64",
        f"model={model}",
    )
    shared += ("optimizer=adagrad", "optimizer.weight_decay=0.01")
    grid = (f"loss={','.join(NEW)}", "data.label_noise=0.1,0.3", "hydra.launcher.workers=1")
    sweep = train("-m", *shared, *grid).folder.parent
    for name in NEW:
        alone = train(*shared, f"loss={name}", "data.label_noise=0.3").folder
        same_weights(sweep / f"data.label_noise-0.3_loss-{name}", alone, tolerance=1e-9)
    assert "autograd is used" not in capsys.readouterr().out


def test_a_checkpoint_keeps_the_losses_settings(train):
    run = train(*TINY, "loss=gce", "loss.q=0.3")
    assert MLPClassifier.load_from_checkpoint(run.checkpoint).loss.q == 0.3


def test_forward_takes_its_matrix_from_the_noise_or_from_the_user(train):
    noise = (*TINY, "loss=forward", "data.label_noise=0.4", "data.label_flips=[[0,1]]")
    same_weights(train(*noise).folder, train(*noise, "loss.transition=[[0.6,0.4],[0,1]]").folder)
    with pytest.raises(LosslabError, match="2 rows of 2 chances that sum to 1"):
        train(*noise, "loss.transition=[[0.6,0.6],[0,1]]")


TEMPERED = """
import torch
from torch import nn
from losslab.models.losses import Loss

class Holding(Loss):
    def __init__(self, classes):
        self.shift = nn.Parameter(torch.zeros(classes, 1))

    def terms(self, z, t, link):
        return -t * link.log_probabilities(z + self.shift) + (self.shift - 1) ** 2

class Nesting(Holding):
    shift = property(lambda self: self.parts["all"][0])

    def __init__(self, classes):
        self.parts = {"all": [nn.Parameter(torch.zeros(classes, 1))]}

class Being(Holding, nn.Module):
    def __init__(self, classes):
        nn.Module.__init__(self)
        Holding.__init__(self, classes)
"""


@pytest.mark.parametrize("kind", ["Holding", "Nesting", "Being"])
def test_a_losses_own_parameters_are_trained_saved_and_resumed(train, tmp_path, monkeypatch, kind):
    (tmp_path / "conf/loss").mkdir(parents=True)
    (tmp_path / "conf/loss/own.yaml").write_text(f"_target_: tempered.{kind}")
    (tmp_path / "tempered.py").write_text(TEMPERED)
    monkeypatch.syspath_prepend(tmp_path)
    shared = ("--config-dir", "conf", *TINY, "trainer.precision=64", "trainer.max_epochs=4")

    def shift(folder):
        (value,) = torch.load(folder / "checkpoints/last.ckpt", weights_only=True)["loss"].values()
        return value

    whole, sweep = train(*shared, "loss=own"), train("-m", *shared, "loss=own,ce").folder.parent
    assert (shift(whole.folder) > 0.01).all() and shift(whole.folder).dtype == torch.float64
    assert [result(sweep / f"loss-{name}")["environment"]["engine"] for name in ("own", "ce")] == [
        "lightning",
        "cohort",
    ]
    interrupted(1, *shared, "loss=own", "hydra.run.dir=run")
    assert call("train", "resume=run", "--config-dir", "conf") == 0
    assert shift(tmp_path / "run").equal(shift(whole.folder)) and shift(sweep / "loss-own").equal(
        shift(whole.folder)
    )
    loss = getattr(__import__("tempered"), kind)(2)
    MLPClassifier.load_from_checkpoint(whole.folder / "checkpoints/last.ckpt", loss=loss)
    torch.testing.assert_close(loss.shift.data, shift(whole.folder).float())
    bare = MLPClassifier.load_from_checkpoint(whole.folder / "checkpoints/last.ckpt")
    torch.testing.assert_close(bare.head[0].weight.data, weights(whole.folder)["0.weight"].float())
    with pytest.raises(LosslabError, match="a loss with parameters"):
        train(*shared, "loss=own", "engine=cohort")
