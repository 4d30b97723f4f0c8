"""The peers, of which those that are installed count. scikit-learn always runs on the CPU.

`python peers.py DATA.npz WIDTHS BATCH DEVICE [PEER ...]` prints seconds per model and epoch as JSON.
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


def later_calls(epoch):
    """The mean of those after the first, over two seconds or more."""
    epoch()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < 2:
        epoch()
        calls += 1
    return (time.perf_counter() - start) / calls


def jax_scan(widths, batch, x, y, models=1):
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
    batches = np.random.permutation(len(y))[: len(y) // batch * batch].reshape(-1, batch)
    arguments = (layers, zeros, zeros, jnp.ones(lead)), *map(jnp.asarray, (x, y, batches))
    return later_calls(lambda: jax.block_until_ready(run(*arguments))) / models


def jax_vmap(widths, batch, x, y):
    return jax_scan(widths, batch, x, y, models=20 if len(widths) == 2 else 5)


def keras_fit(widths, batch, x, y):
    import keras

    model = keras.Sequential(
        [*(keras.layers.Dense(w, "relu") for w in widths[1:-1]), keras.layers.Dense(widths[-1])]
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return later_calls(lambda: model.fit(x, y, batch, verbose=0))


def scikit_learn(widths, batch, x, y):
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore")
    return later_calls(lambda: MLPClassifier(widths[1:-1], batch_size=batch, max_iter=1).fit(x, y))


PEERS = {
    "JAX, jitted scan": (jax_scan, ["jax"]),
    "JAX, vmap": (jax_vmap, ["jax"]),
    "Keras on JAX": (keras_fit, ["jax", "keras"]),
    "scikit-learn": (scikit_learn, ["sklearn"]),
}

if __name__ == "__main__":
    path, widths, batch, _, *asked = sys.argv[1:]
    data = np.load(path)
    work = tuple(json.loads(widths)), int(batch), data["x"], data["y"]
    installed = [name for name in asked or PEERS if all(map(find_spec, PEERS[name][1]))]
    print(json.dumps({name: PEERS[name][0](*work) for name in installed}))
