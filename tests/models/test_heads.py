import pytest
import torch

from losslab.cli.rules import RULES
from losslab.models.heads import ACTIVATIONS, INITS, MLP, Logistic, Softmax
from losslab.models.links import LINKS
from losslab.models.penalties import Penalty
from losslab.models.stack import Single, Stack


def test_shapes():
    assert Logistic(4, 2)(torch.ones(3, 4)).shape == (3, 1)
    assert Logistic(4, 5)(torch.ones(3, 4)).shape == Softmax(4, 5)(torch.ones(3, 4)).shape == (3, 5)
    assert sum(p.numel() for p in MLP(784, 10, [256]).parameters()) == 203_530


@pytest.mark.parametrize(
    ("init", "variance"), [("zeros", 0), ("kaiming", 2 / 400), ("xavier", 2 / 700), ("default", 1 / 1200)]
)
def test_initial_variance(init, variance):
    assert Softmax(400, 300, init=init)[0].weight.var().item() == pytest.approx(variance, rel=0.03)


def test_the_config_checks_know_every_option():
    assert set(RULES["model.activation"].options) == set(ACTIVATIONS)
    assert set(RULES["model.init"].options) == {"default", *INITS}
    assert set(RULES["model.link"].options) == {"auto", *LINKS}


def test_penalties_cover_weights_and_not_biases():
    head = Softmax(2, 2)
    head.load_state_dict({"0.weight": torch.tensor([[1.0, -2], [0, 3]]), "0.bias": torch.tensor([9.0, 9])})
    assert Penalty(l1=0.5, l2=0.25)(head.parameters()) == 0.5 * 6 + 0.25 * 14


@pytest.mark.parametrize("members", [1, 3])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("batch", [1, 30, 400])  # each takes another way to its products
def test_a_stack_gives_each_heads_own_scores_and_gradients(members, bias, batch):
    torch.manual_seed(0)
    heads, x = [MLP(200, 7, [400, 350], "tanh", bias=bias) for _ in range(members)], torch.randn(batch, 200)
    stack = Stack(heads) if members > 1 else Single(heads[0])
    together, apart = stack(x), torch.stack([head(x).T for head in heads])
    torch.testing.assert_close(together, apart)
    together.square().mean().backward()
    found = [gradient.clone() for gradient in stack.gradients()]
    expected = torch.autograd.grad(apart.square().mean(), [p for head in heads for p in head.parameters()])
    for i, gradient in enumerate(found):
        torch.testing.assert_close(gradient, torch.stack(expected[i :: len(found)]).flatten(1))
