import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from losslab.models.criterion import Criterion
from losslab.models.links import LINKS, predicted
from losslab.models.losses import BinaryCrossEntropy, CrossEntropy, Hinge, SquaredError, one_hot

LOSSES = {"mse": SquaredError, "bce": BinaryCrossEntropy, "ce": CrossEntropy, "hinge": Hinge}
PAIRINGS = [
    (loss, link) for loss in LOSSES for link in LINKS if link != "identity" or loss in ("mse", "hinge")
]


def draw(rows=5, batch=7, seed=0, scale=2):
    generator = torch.Generator().manual_seed(seed)
    z = scale * torch.randn(batch, rows, dtype=torch.float64, generator=generator)
    return z.requires_grad_(), torch.randint(max(rows, 2), (batch,), generator=generator)


def ours(loss, link, z, y, smoothing=0.0):
    return LOSSES[loss](smoothing)(z.T, one_hot(y, max(z.size(1), 2), z.dtype), LINKS[link]).mean()


def formula(loss, link, z, y, smoothing=0.0):
    t = (1 - smoothing) * F.one_hot(y, z.size(1)).double() + smoothing / z.size(1)
    p = {"sigmoid": 1 / (1 + (-z).exp()), "softmax": z.exp() / z.exp().sum(1, True), "identity": z}[link]
    if loss == "hinge":
        return sum(
            max(0 * s[j], s[j] - s[c] + 1) for s, c in zip(z, y, strict=True) for j in range(len(s)) if j != c
        ) / len(z)
    terms = {
        "mse": lambda: (p - t) ** 2,
        "bce": lambda: -(t * p.log() + (1 - t) * (1 - p).log()),
        "ce": lambda: -t * (p / p.sum(1, True)).log(),
    }
    return terms[loss]().sum() / len(z)


def assert_same_with_gradient(a, b, z):
    torch.testing.assert_close(a, b, rtol=1e-10, atol=1e-12)
    torch.testing.assert_close(
        *(torch.autograd.grad(v, z, retain_graph=True) for v in (a, b)), rtol=1e-9, atol=1e-11
    )


@pytest.mark.parametrize(("loss", "link"), PAIRINGS)
@given(seed=st.integers(0, 999), classes=st.integers(2, 12), smoothing=st.sampled_from([0, 0.1]))
def test_value_and_gradient_follow_the_formula(loss, link, seed, classes, smoothing):
    z, y = draw(classes, seed=seed)
    smoothing = 0 if loss == "hinge" else smoothing
    assert_same_with_gradient(ours(loss, link, z, y, smoothing), formula(loss, link, z, y, smoothing), z)


@pytest.mark.parametrize(("loss", "link"), PAIRINGS)
@pytest.mark.parametrize("outputs", [1, 2, 7])
@pytest.mark.parametrize("scale", [0, 1e-3, 3, 30, 1e4])
def test_the_stated_gradient_is_autograds(loss, link, outputs, scale):
    if outputs == 1 and link != "sigmoid":
        outputs = 3
    z, y = draw(outputs, batch=200, scale=scale)
    z, t = z.detach().float().double().T.requires_grad_(), one_hot(y, max(outputs, 2), torch.float64)
    for smoothing in (0, 0.1)[: 1 + (loss != "hinge")]:
        stated = LOSSES[loss](smoothing)
        (expected,) = torch.autograd.grad(stated(z, t, LINKS[link]).sum(), z)
        for dtype, tolerance in [(torch.float64, 1e-11), (torch.float32, 1e-5)]:
            found = stated.backward(z.detach().to(dtype), t.to(dtype), LINKS[link])
            torch.testing.assert_close(found.double(), expected, rtol=tolerance, atol=tolerance)


def test_a_gradient_counts_only_for_the_terms_that_it_was_written_for():
    class Renamed(CrossEntropy):
        pass

    class Changed(CrossEntropy):
        def terms(self, z, t, link):
            return super().terms(z, t, link).clamp(max=50)

    class Wrong(Changed):
        gradient = CrossEntropy.gradient

    renamed, changed, wrong = (Criterion(kind(), "softmax", None, "") for kind in (Renamed, Changed, Wrong))
    assert renamed.states_gradient and renamed.gradient_is_right(3, 3) and not changed.states_gradient
    assert wrong.states_gradient and not wrong.gradient_is_right(3, 3)


def test_losses_equal_pytorchs_own():
    z, y = draw()
    t = F.one_hot(y, 5).double()
    assert_same_with_gradient(ours("ce", "softmax", z, y, 0.2), F.cross_entropy(z, y, label_smoothing=0.2), z)
    assert_same_with_gradient(ours("bce", "sigmoid", z, y), 5 * F.binary_cross_entropy_with_logits(z, t), z)
    assert_same_with_gradient(ours("bce", "softmax", z, y), 5 * F.binary_cross_entropy(z.softmax(1), t), z)
    assert_same_with_gradient(ours("mse", "identity", z, y), 5 * F.mse_loss(z, t), z)
    assert_same_with_gradient(ours("hinge", "softmax", z, y), 5 * F.multi_margin_loss(z, y), z)


@pytest.mark.parametrize(
    ("loss", "link", "expected"),
    [
        ("mse", "sigmoid", 10 / 4),
        ("mse", "softmax", 9 / 10),
        ("bce", "sigmoid", 10 * math.log(2)),
        ("ce", "softmax", math.log(10)),
        ("ce", "sigmoid", math.log(10)),
        ("hinge", "softmax", 9),
    ],
)
def test_value_at_zero_scores(loss, link, expected):
    assert ours(loss, link, *draw(10, scale=0)).item() == pytest.approx(expected)


def test_two_class_softmax_is_logistic_regression():
    z, y = draw(2)
    row = z[:, 1:] - z[:, :1]
    assert_same_with_gradient(ours("ce", "softmax", z, y), ours("bce", "sigmoid", row, y), z)
    assert_same_with_gradient(ours("ce", "sigmoid", row, y, 0.1), ours("bce", "sigmoid", row, y, 0.1), z)


def test_a_single_row_has_one_output_and_a_virtual_negative_class():
    z, y = draw(1)
    assert_same_with_gradient(ours("mse", "sigmoid", z, y), ((z[:, 0].sigmoid() - y) ** 2).mean(), z)
    assert_same_with_gradient(ours("hinge", "sigmoid", z, y), (1 - (2 * y - 1) * z[:, 0]).relu().mean(), z)
    assert predicted(torch.tensor([[-1e-9, 0.0, 2.0]])).tolist() == [0, 1, 1]


def test_cross_entropy_is_entropy_plus_kl_divergence():
    z, y = draw()
    t = 0.7 * F.one_hot(y, 5).double() + 0.3 / 5
    entropy, kl = -(t * t.log()).sum(1).mean(), F.kl_div(z.log_softmax(1), t, reduction="batchmean")
    assert_same_with_gradient(ours("ce", "softmax", z, y, 0.3), entropy + kl, z)


@pytest.mark.parametrize(("loss", "link"), PAIRINGS)
@given(scores=st.lists(st.sampled_from([-1e4, -30.0, 0.0, 30.0, 1e4]), min_size=2, max_size=4))
def test_extreme_scores_give_finite_losses_and_gradients(loss, link, scores):
    z = torch.tensor([scores] * len(scores), requires_grad=True)
    value = ours(loss, link, z, torch.arange(len(scores)))
    assert value >= 0 and value.isfinite() and torch.autograd.grad(value, z)[0].isfinite().all()


def test_a_confident_mistake_costs_its_full_size():
    z, y = torch.tensor([[1e4, 0.0, -1e4]]), torch.tensor([1])
    assert ours("ce", "softmax", z, y) == 1e4
    assert ours("bce", "softmax", z, y) == 2e4  # −log p_1 − log(1 − p_0)


def test_predictions_do_not_tie_where_sigmoids_saturate():
    assert predicted(torch.tensor([[50.0], [60.0], [40.0]])).item() == 1
