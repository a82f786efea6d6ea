"""What each process of `test_two_processes.py` runs."""

import jax
import numpy as np
import pennylane as qml
from two_processes import join_on_loopback

import ketjit
from ketjit_runtime._library import library

ANGLES = np.linspace(0.2, 2.9, 14).reshape(2, 7)
DEVICE = qml.device("default.qubit", wires=7)


@qml.qnode(DEVICE)
def energy(angles):
    qml.BasicEntanglerLayers(angles, range(7), rotation=qml.RY)
    return qml.expval(qml.sum(*(qml.X(k) @ qml.X(k + 1) for k in range(6))))


@qml.qnode(DEVICE, shots=50)
def samples():
    ketjit.for_loop(0, 7, 1)(qml.Hadamard)()
    return qml.sample()


def error_of(call):
    try:
        jax.block_until_ready(call())
    except KeyboardInterrupt:
        return "interrupted"
    except jax.errors.JaxRuntimeError as error:
        return str(error)
    return ""


def work(rank, port):
    join_on_loopback(rank, 2, port)
    mesh = jax.sharding.Mesh(jax.devices(), ["shards"])
    rows = jax.NamedSharding(mesh, jax.P("shards"))
    wires = jax.make_array_from_process_local_data(rows, np.array([9 * rank]))
    batch = ketjit.vmap(qml.QNode(lambda wire: qml.expval(qml.Z(wire)), DEVICE))
    split = ketjit.qjit(energy, shard_state=mesh)
    found = {
        "batch": error_of(lambda: ketjit.qjit(lambda wires: batch(wires).sum())(wires)),
        "energy": np.asarray(split(ANGLES)),
        "samples": np.asarray(ketjit.qjit(samples, shard_state=mesh)()),
    }
    if rank == 1:
        library().ketjit_stop_all_runs()
    found["interrupt"] = error_of(lambda: split(ANGLES))
    jax.distributed.shutdown()
    return found
