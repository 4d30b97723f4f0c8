"""The PyTorch loops that losslab is measured against. Each gives its seconds for one epoch."""

import time
from functools import partial
from itertools import pairwise

import torch
from lightning import LightningModule, Trainer
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from losslab.data import image_sets
from losslab.data.cache import unpacked
from losslab.models.losses import Loss
from losslab.training.quiet import quiet

MLP, LINEAR = (784, 256, 256, 10), (784, 10)
SAMPLES = 55_000


def network(widths, batch_norm=False, dropout=0.0):
    def hidden(width):
        return [*[nn.BatchNorm1d(width)] * batch_norm, nn.ReLU(), *[nn.Dropout(dropout)] * (dropout > 0)]

    layers = [layer for a, b in pairwise(widths[:-1]) for layer in (nn.Linear(a, b), *hidden(b))]
    return nn.Sequential(*layers, nn.Linear(*widths[-2:]))


def cross_entropy(model, x, y):
    return nn.functional.cross_entropy(model(x), y)


def elastic_net(model, x, y):
    weights = [w for w in model.parameters() if w.ndim > 1]
    return cross_entropy(model, x, y) + sum(1e-5 * w.abs().sum() + 1e-4 * w.square().sum() for w in weights)


def warped(model, x, y):
    """A shift and a turn for each picture."""
    angle, dx, dy = torch.empty(3, len(x)).uniform_(-0.15, 0.15)
    theta = torch.stack([angle.cos(), -angle.sin(), dx, angle.sin(), angle.cos(), dy], 1).view(-1, 2, 3)
    grid = nn.functional.affine_grid(theta, (len(x), 1, 28, 28), align_corners=False)
    x = nn.functional.grid_sample(x.view(-1, 1, 28, 28), grid, align_corners=False)
    return cross_entropy(model, x.flatten(1), y)


def poly(model, x, y):
    nll = nn.functional.cross_entropy(model(x), y, reduction="none")
    return (nll + 1 - (-nll).exp()).mean()


class Poly(Loss):
    """The same as a user's loss for losslab, without a stated gradient."""

    def terms(self, z, t, link):
        log_p = link.log_probabilities(z)
        return t * (1 - log_p.exp() - log_p)


def mnist(transform=None):
    root, _ = unpacked(image_sets.PUBLICATIONS["mnist"], image_sets.BUNDLED)
    return datasets.MNIST(root, transform=transform)


def tensors():
    data = mnist()
    return (data.data[:SAMPLES].flatten(1) / 255 - 0.1307) / 0.3081, data.targets[:SAMPLES]


def tutorial(widths, batch=256):
    """torchvision's Dataset, ToTensor and a DataLoader."""
    data = mnist(transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.1307, 0.3081)]))
    loader = DataLoader(torch.utils.data.Subset(data, range(SAMPLES)), batch, shuffle=True)
    model = network(widths)
    optimizer = torch.optim.Adam(model.parameters())
    start = time.perf_counter()
    for x, y in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x.flatten(1)), y).backward()
        optimizer.step()
    return time.perf_counter() - start


def tuned(widths, batch=256, data=None, device="cpu", epochs=3, criterion=cross_entropy, sgd=False, **layers):
    """Resident tensors, index_select, a fused optimiser, and no validation, logging or saving."""
    x, y = (tensor.to(device) for tensor in data or tensors())
    model = network(widths, **layers).to(device)
    kind = partial(torch.optim.SGD, lr=0.1, momentum=0.9) if sgd else torch.optim.AdamW
    optimizer = kind(model.parameters(), fused=True)
    start = time.perf_counter()
    for _ in range(epochs):
        for rows in torch.randperm(len(y), device=device).split(batch):
            loss = criterion(model, x.index_select(0, rows), y.index_select(0, rows))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the device
    return (time.perf_counter() - start) / epochs


class Bare(LightningModule):
    def __init__(self, widths):
        super().__init__()
        self.model = network(widths)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.model(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), fused=True)

    def on_train_start(self):
        self.start = time.perf_counter()


class Shuffled:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return -(-len(self.y) // 256)

    def __iter__(self):
        for rows in torch.randperm(len(self.y), device=self.y.device).split(256):
            yield self.x.index_select(0, rows), self.y.index_select(0, rows)


def bare_lightning(widths, data, device, epochs):
    """The tuned loop's work inside a Trainer: the least that any LightningModule can cost."""
    module, off = (
        Bare(widths),
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"),
    )
    with quiet():
        trainer = Trainer(accelerator=device, devices=1, max_epochs=epochs, **dict.fromkeys(off, False))
        trainer.fit(module, Shuffled(*(tensor.to(device) for tensor in data)))
    return (time.perf_counter() - module.start) / epochs
