# l1 * sum|w| + l2 * sum(w^2), over weights and not biases.
l1: 0.0
l2: 2e-2
