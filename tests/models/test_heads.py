import pytest
import torch

from losslab.config.keys import KEYS
from losslab.models.heads import ACTIVATIONS, INITS, MLP, Logistic, Softmax
from losslab.models.links import LINKS
from losslab.models.penalties import Penalty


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
    assert set(KEYS["model.activation"].rule.options) == set(ACTIVATIONS)
    assert set(KEYS["model.init"].rule.options) == {"default", *INITS}
    assert set(KEYS["model.link"].rule.options) == {"auto", *LINKS}


def test_penalties_cover_weights_and_not_biases():
    head = Softmax(2, 2)
    head.load_state_dict({"0.weight": torch.tensor([[1.0, -2], [0, 3]]), "0.bias": torch.tensor([9.0, 9])})
    assert Penalty(l1=0.5, l2=0.25)(head.parameters()) == 0.5 * 6 + 0.25 * 14
