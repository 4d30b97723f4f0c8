"""Each member's own loss and penalty. A loss is computed once for all the members that share it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from losslab import terminal
from losslab.cohorts.stack import Stack
from losslab.models.criterion import Criterion
from losslab.models.links import LINKS, Link
from losslab.models.losses import Loss, one_hot
from losslab.models.penalties import Penalty


@dataclass(frozen=True)
class _Part:
    """A loss that some of the members share."""

    loss: Loss
    link: Link
    closed: bool  # whether its gradient is known in closed form


def _part(criterion: Criterion, outputs: int, classes: int) -> _Part:
    closed = criterion.states_gradient and criterion.gradient_is_right(outputs, classes)
    if criterion.states_gradient and not closed:
        name = type(criterion.loss).__name__
        terminal.say(f"{name}.gradient is not the derivative of its terms, so autograd is used instead.")
    return _Part(criterion.loss, LINKS[criterion.link], closed)


class Objective:
    """Scores z are [members, outputs, batch]. Labels y are [batch], or each member's own."""

    def __init__(
        self, criteria: Sequence[Criterion], outputs: int, classes: int, device: torch.device
    ) -> None:
        settings = [criterion.settings for criterion in criteria]
        kinds = torch.tensor([settings.index(setting) for setting in settings])
        first, counts = kinds.unique(return_counts=True)
        self.parts, self.counts = [_part(criteria[i], outputs, classes) for i in first], counts.tolist()
        self.order = kinds.argsort(stable=True).to(device)  # brings those that share a loss together
        self.back, self.classes = self.order.argsort(), classes
        self.in_order = bool((kinds.diff() >= 0).all())
        weights = [torch.ones(classes) if c.class_weights is None else c.class_weights for c in criteria]
        weighted = any(criterion.class_weights is not None for criterion in criteria)
        self.class_weights = torch.stack(weights).to(device) if weighted else None  # [members, classes]
        self.closed = all(part.closed for part in self.parts)

    def losses(self, z: Tensor, y: Tensor) -> Tensor:
        """Each member's loss, summed over the batch."""
        return self._summed(self._by_part(z, y, lambda part, z, t: part.loss(z, t, part.link)), y)

    def gradient(self, z: Tensor, y: Tensor) -> tuple[Tensor, Tensor | None]:
        """That of the batch's mean loss. Where autograd is needed, the `losses` come with it."""
        if self.closed:
            dz = self._by_part(z, y, lambda part, z, t: part.loss.backward(z, t, part.link))
            share = (
                1 / y.size(-1) if self.class_weights is None else self._weights(y, z)[:, None] / y.size(-1)
            )
            return dz * share, None
        with torch.enable_grad():
            losses = self.losses(z := z.detach().requires_grad_(), y)
            return torch.autograd.grad(losses.sum() / y.size(-1), z)[0], losses.detach()

    def _by_part(self, z: Tensor, y: Tensor, compute: Callable[[_Part, Tensor, Tensor], Tensor]) -> Tensor:
        t = one_hot(y, self.classes, z.dtype)
        if len(self.parts) == 1:
            return compute(self.parts[0], z, t)
        targets = [t] * len(self.parts) if y.ndim == 1 else self._divided(t)
        results = torch.cat(list(map(compute, self.parts, self._divided(z), targets)))
        return results if self.in_order else results.index_select(0, self.back)

    def _divided(self, values: Tensor) -> Sequence[Tensor]:
        return (values if self.in_order else values.index_select(0, self.order)).split_with_sizes(self.counts)

    def _summed(self, losses: Tensor, y: Tensor) -> Tensor:
        return (losses if self.class_weights is None else losses * self._weights(y, losses)).sum(-1)

    def _weights(self, y: Tensor, like: Tensor) -> Tensor:
        assert self.class_weights is not None
        return self.class_weights.gather(1, y.expand(len(like), -1)).to(like.dtype)


class Penalties:
    """Each member's l1·Σ|w| + l2·Σw², whose gradient is l1·sign(w) + 2·l2·w."""

    def __init__(self, penalties: Sequence[Penalty], stack: Stack) -> None:
        pairs = zip(stack.parameters.values(), stack.gradients.values(), strict=True)
        self.matrices = [(w.flatten(1), dw.flatten(1)) for w, dw in pairs if w.ndim > 2]
        strengths = [penalty.l1 for penalty in penalties], [penalty.l2 for penalty in penalties]
        self.l1, self.l2 = (self.matrices[0][0].new_tensor(s)[:, None] if any(s) else None for s in strengths)

    def __bool__(self) -> bool:
        return self.l1 is not None or self.l2 is not None

    def apply(self) -> Tensor:
        """Add to the stack's gradients, and return the penalties."""
        terms = []
        for w, dw in self.matrices:
            if self.l1 is not None:
                dw.addcmul_(sign := w.sign(), self.l1)
                terms.append(self.l1 * sign.mul_(w).sum(1, keepdim=True))
            if self.l2 is not None:
                dw.addcmul_(w, self.l2, value=2)
                terms.append(self.l2 * torch.linalg.vector_norm(w, dim=1, keepdim=True).square_())
        return torch.cat(terms, 1).sum(1)
