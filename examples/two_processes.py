"""Spreads a batch of circuits over two local processes, and gets the gradient of one process.

The script starts both processes itself. They listen and connect only on the loopback address.
"""

from __future__ import annotations

import functools
import multiprocessing
import socket
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import jaxlib._jax
import numpy as np
import pennylane as qml
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import ketjit

LOOPBACK = "127.0.0.1"


def join_on_loopback(rank: int, processes: int, port: int) -> None:
    """Joins a cluster on this machine. It must come before anything that uses a JAX device."""
    # The collectives listen wherever the host's name resolves to, and JAX has no option for that.
    jaxlib._jax.make_gloo_tcp_collectives = functools.partial(
        jaxlib._jax.make_gloo_tcp_collectives, hostname=LOOPBACK
    )
    jax.config.update("jax_platforms", "cpu")
    jax.distributed.initialize(
        f"{LOOPBACK}:{port}",
        num_processes=processes,
        process_id=rank,
        coordinator_bind_address=f"{LOOPBACK}:{port}",
        cluster_detection_method="deactivate",
        initialization_timeout=120,
    )


def problem(wires: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.normal(size=(3, wires)), rng.normal(size=(inputs, wires))


@ketjit.qjit
@ketjit.grad
def gradient(weights: jax.Array, inputs: jax.Array) -> jax.Array:
    wires = weights.shape[1]

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(x: jax.Array) -> Any:
        qml.AngleEmbedding(x, range(wires), rotation="Y")
        qml.BasicEntanglerLayers(weights, range(wires), rotation=qml.RY)
        return qml.expval(qml.Z(0))

    return jnp.mean((ketjit.vmap(circuit)(inputs) - jnp.sin(inputs[:, 0])) ** 2)


def work(rank: int, port: int, wires: int, inputs: int) -> np.ndarray:
    join_on_loopback(rank, 2, port)
    weights, batch = problem(wires, inputs)
    rows = NamedSharding(Mesh(jax.devices(), ["batch"]), PartitionSpec("batch"))
    # Each process holds, and simulates, only its own rows.
    share = jax.make_array_from_process_local_data(rows, np.split(batch, 2)[rank])
    result = np.asarray(gradient(weights, share))
    jax.distributed.shutdown()
    return result


def main(wires: int = 14, inputs: int = 64) -> tuple[list[np.ndarray], np.ndarray]:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(work, rank, port, wires, inputs) for rank in range(2)]
        shared = [job.result() for job in jobs]
    alone = np.asarray(gradient(*problem(wires, inputs)))
    for rank, result in enumerate(shared):
        print(f"Process {rank} is within {np.abs(result - alone).max():.1e} of one process.")
    return shared, alone


if __name__ == "__main__":
    main()
