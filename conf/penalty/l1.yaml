# l1 * sum|w| + l2 * sum(w^2), over weights and not biases.
l1: 1e-3
l2: 0.0
