# l1 * sum|w| + l2 * sum(w^2), over weights and not biases.
l1: 5e-4
l2: 1e-2
