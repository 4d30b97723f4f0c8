"""Optional peers (`pip install '.[bench]'`). scikit-learn always runs on the CPU.

`python peers.py DATA.npz WIDTHS DEVICE` prints each one's seconds per model and epoch as JSON.
It is a process of its own, so that JAX's threads and torch's never meet. Compilation is not counted.
"""

import json
import os
import sys
import time
import warnings
from importlib.util import find_spec
from itertools import pairwise

import numpy as np

os.environ |= {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cuda" if "cuda" in sys.argv else "cpu"}
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
BATCH = 256


def second_call(epoch):
    epoch()
    start = time.perf_counter()
    epoch()
    return time.perf_counter() - start


def jax_scan(widths, x, y, models=1):
    import jax
    import jax.numpy as jnp

    def loss(layers, x, y):
        for w, b in layers[:-1]:
            x = jax.nn.relu(x @ w + b)
        scores = x @ layers[-1][0] + layers[-1][1]
        return -jnp.take_along_axis(jax.nn.log_softmax(scores), y[:, None], 1).mean()

    def epoch(state, x, y, batches):
        def step(state, rows):
            layers, m, v, t = state
            g = jax.grad(loss)(layers, x[rows], y[rows])
            m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
            v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
            rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, m, v)
            return (layers, m, v, t + 1), None

        return jax.lax.scan(step, state, batches)[0]

    lead = (models,) if models > 1 else ()
    layers = [
        (jax.random.normal(jax.random.key(a), (*lead, a, b)) / a**0.5, jnp.zeros((*lead, b)))
        for a, b in pairwise(widths)
    ]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    run = jax.jit(jax.vmap(epoch, (0, None, None, None)) if lead else epoch)
    batches = np.random.permutation(len(y))[: len(y) // BATCH * BATCH].reshape(-1, BATCH)
    arguments = (layers, zeros, zeros, jnp.ones(lead)), *map(jnp.asarray, (x, y, batches))
    return second_call(lambda: jax.block_until_ready(run(*arguments))) / models


def jax_vmap(widths, x, y):
    return jax_scan(widths, x, y, models=20 if len(widths) == 2 else 5)


def keras_fit(widths, x, y):
    import keras

    model = keras.Sequential(
        [*(keras.layers.Dense(w, "relu") for w in widths[1:-1]), keras.layers.Dense(widths[-1])]
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return second_call(lambda: model.fit(x, y, BATCH, verbose=0))


def scikit_learn(widths, x, y):
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore")
    return second_call(lambda: MLPClassifier(widths[1:-1], batch_size=BATCH, max_iter=1).fit(x, y))


PEERS = {
    "JAX, jitted scan": (jax_scan, ["jax"]),
    "JAX, vmap": (jax_vmap, ["jax"]),
    "Keras on JAX": (keras_fit, ["jax", "keras"]),
    "scikit-learn": (scikit_learn, ["sklearn"]),
}

if __name__ == "__main__":
    data, widths = np.load(sys.argv[1]), tuple(json.loads(sys.argv[2]))
    x, y = data["x"], data["y"]
    installed = {name: time_it for name, (time_it, needs) in PEERS.items() if all(map(find_spec, needs))}
    print(json.dumps({name: time_it(widths, x, y) for name, time_it in installed.items()}))
