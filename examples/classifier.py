"""A circuit learns to tell two spirals apart. Its optax training loop is one compiled call."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import ketjit

try:
    import optax
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError('This example needs: pip install "ketjit[examples]"') from error

WIRES, LAYERS, BATCH = 4, 5, 64
Params = dict[str, jax.Array]


@qml.qnode(qml.device("default.qubit", wires=WIRES))
def circuit(params: Params, point: jax.Array) -> Any:
    # Every layer reads the point again, through weights of its own.
    angles = params["weights"] @ point + params["biases"]

    @ketjit.for_loop(0, LAYERS, 1)
    def layers(k: jax.Array) -> None:
        for wire in range(WIRES):
            qml.RY(angles[k, wire, 0], wire)
            qml.RZ(angles[k, wire, 1], wire)
        for wire in range(WIRES):
            qml.CZ([wire, (wire + 1) % WIRES])

    layers()
    return qml.expval(qml.Z(0))


def logits(params: Params, points: jax.Array) -> jax.Array:
    return params["gain"] * ketjit.vmap(circuit, in_axes=(None, 0))(params, points)


def loss(params: Params, points: jax.Array, labels: jax.Array) -> jax.Array:
    return optax.sigmoid_binary_cross_entropy(logits(params, points), labels).mean()


def spirals(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    labels, radii = rng.integers(2, size=count), np.sqrt(rng.uniform(0.02, 1, count))
    turns = 7 * radii + np.pi * labels
    points = radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    return points + rng.normal(0, 0.04, (count, 2)), labels


def main(steps: int = 1000, picture: str = "classifier.png") -> float:
    rng, optimizer = np.random.default_rng(0), optax.adam(0.05)

    @ketjit.qjit
    def train(params: Params, points: jax.Array, labels: jax.Array, key: jax.Array) -> Params:
        @ketjit.for_loop(0, steps, 1)
        def loop(step: jax.Array, params: Any, state: Any) -> tuple[Any, Any]:
            batch = jax.random.randint(jax.random.fold_in(key, step), BATCH, 0, len(points))
            gradient = ketjit.grad(loss)(params, points[batch], labels[batch])
            updates, state = optimizer.update(gradient, state)
            return optax.apply_updates(params, updates), state

        return loop(params, optimizer.init(params))[0]

    params = {
        "weights": jnp.asarray(rng.normal(size=(LAYERS, WIRES, 2, 2))),
        "biases": jnp.asarray(rng.normal(size=(LAYERS, WIRES, 2))),
        "gain": jnp.array(3.0, float),
    }
    params = train(params, *spirals(rng, 500), jax.random.key(0))

    predict = ketjit.qjit(lambda params, points: jax.nn.sigmoid(logits(params, points)))
    points, labels = spirals(rng, 400)
    accuracy = float(np.mean((predict(params, points) > 0.5) == labels))
    print(f"The accuracy on {len(points)} unseen points is {accuracy:.1%}.")

    x, y = np.meshgrid(*[np.linspace(-1.15, 1.15, 80)] * 2)
    field = predict(params, np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    shading = axes.contourf(x, y, field, np.linspace(0, 1, 11), cmap="RdBu", alpha=0.6)
    axes.scatter(*points.T, c=labels, cmap="RdBu", edgecolors="white")
    axes.set(aspect="equal", title=f"Unseen points: {accuracy:.1%} correct")
    figure.colorbar(shading, label="predicted probability of blue")
    figure.savefig(picture)
    print(f"Wrote {picture}.")
    return accuracy


if __name__ == "__main__":
    main()
