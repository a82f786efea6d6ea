"""Decoding, batches, tickets and keys."""

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit_runtime
from ketjit_mlir import contract
from ketjit_mlir.contract import Fault, Opcode
from ketjit_mlir.simulators import Feature
from ketjit_runtime import FaultError, devices, fault_of
from runtime.tables import INT, ON_ROUTES, SHIFT, Session, Traced, execute, on_simulators

X = np.random.default_rng(3).normal(size=7)


def spans(c, flush=lambda: None):
    c.gate("Hadamard", [2])
    c.emit(Opcode.ADJOINT)
    c.gate("RY", [0], 6, (-1, 0), 1)
    flush()
    c.emit(Opcode.CONTROL, 1, 2, 1, 0)
    c.emit(Opcode.REPEAT, 2)
    c.emit(Opcode.REPEAT, 3)
    c.gate("CRX", [Traced(30), 1], 0, stride=1)
    c.gate("T", [0])
    c.emit(Opcode.END_REPEAT)
    c.gate("BasisState", [0, 1], digits=[Traced(1), 0])
    c.emit(Opcode.END_REPEAT)
    c.emit(Opcode.REPEAT, 0)
    c.gate("RX", [Traced(99)], 1000)
    c.emit(Opcode.END_REPEAT)
    flush()
    c.emit(Opcode.END_CONTROL)
    c.emit(Opcode.END_ADJOINT)
    c.state(3)


@qml.qnode(qml.device("default.qubit", wires=3))
def spans_in_pennylane(x):
    def loops():
        for angles in x[:6].reshape(2, 3):
            for angle in angles:
                qml.CRX(angle, [0, 1])
                qml.T(0)
            qml.X(0)

    def body():
        qml.RY(x[6] - x[0] + x[1], 0)
        qml.ctrl(loops, 2, control_values=[0])()

    qml.Hadamard(2)
    qml.adjoint(body)()
    return qml.state()


@on_simulators(Feature.AMPLITUDES)
def test_repeats_and_spans_in_one_table_and_across_tables(simulator):
    options = {"simulator": simulator, "labels": (30, 5, -2)}
    state = np.asarray(spans_in_pennylane(X)).view(float)
    np.testing.assert_allclose(execute(spans, 3, X, **options)[0][0], state, atol=1e-14)
    (found,) = Session(3, X, **options).run(lambda c: spans(c, c.flush))
    np.testing.assert_allclose(found, state, atol=1e-14)


@pytest.mark.parametrize("order", [0, 1])
def test_a_long_tape_is_flushed(order):
    count, step = 300_000, 1e-5

    def program(c):
        c.emit(Opcode.REPEAT, count)
        c.gate("RY", [0], 0)
        c.emit(Opcode.END_REPEAT)
        c.expectation((1.0, {0: "Z"}))

    ((found,),), _, _ = execute(program, 1, [step], [[1.0]] * order)
    assert found == pytest.approx([np.cos(3), -count * np.sin(3)][order], rel=1e-8)


@ON_ROUTES
def test_branches_survive_a_flushed_tape(route):
    def turn(c, angle):
        c.emit(Opcode.REPEAT, 140_000)
        c.gate("RY", [0], angle / 140_000)
        c.emit(Opcode.END_REPEAT)

    def program(c):
        turn(c, 1.0)
        turn(c, 0.5 + c.measure(0, reset=True))
        c.mean(float(c.measure(0)))

    wanted = (np.cos(0.5) * np.sin(0.25)) ** 2 + (np.sin(0.5) * np.sin(0.75)) ** 2
    assert route(program, 1)[0][0] == pytest.approx(wanted)


def chain(c):
    for wire in range(10):
        c.gate("RY", [wire], wire % 3)
    c.expectation((1.0, {0: "Z", 4: "Z"}))
    c.expectation((2.0, {2: "X"}))


def chain_jacobian(x):
    a, b, c = np.moveaxis(x, -1, 0)
    first = np.stack([-np.sin(a) * np.cos(b), -np.cos(a) * np.sin(b), 0 * c], -1)
    return first, np.stack([0 * a, 0 * b, 2 * np.cos(c)], -1)


@pytest.mark.parametrize("method", [0, SHIFT])
def test_a_gradient_of_one_row_is_summed_over_the_batch(method):
    cotangents = [X[:3, None], X[3:6, None]]
    _, gradient, _ = execute(chain, 10, X[:3], (), cotangents, rows=3, method=method)
    first, second = chain_jacobian(X[:3])
    np.testing.assert_allclose(gradient, X[:3].sum() * first + X[3:6].sum() * second)


@pytest.mark.parametrize("shape", [(3,), (2, 3)])
def test_a_ticket_is_only_a_hint(shape):
    x = X[: np.prod(shape)].reshape(shape)

    def check(x, ticket):
        _, gradient, _ = execute(chain, 10, x, (), [[1.0], [0.5]], ticket=ticket)
        first, second = chain_jacobian(x)
        np.testing.assert_allclose(gradient, first + second / 2)

    tickets = [execute(chain, 10, x, keep=1)[2] for _ in range(2)]
    assert (0 in tickets) == (x.ndim > 1)  # A batch does not hold all its states.
    check(x, tickets[0])
    check(x, tickets[0])
    check(x + 1, tickets[1])
    check(x, -5)
    check(x, execute(lambda c: (c.gate("PauliX", [0]), chain(c)), 10, x, keep=1)[2])


def test_the_cache_tells_integer_banks_apart():
    for wire in (0, 1, 0):

        def program(c, wire=wire):
            c.gate("PauliX", [Traced(wire)])
            c.probabilities([0, 1])

        assert execute(program, 2)[0][0].argmax() == 2 - wire


FAULTS = {
    "CNOT acts on wire 5, but the device has wires 0 to 3.": lambda c: c.gate(
        "CNOT", [0, Traced(5)]
    ),
    "RX acts on wire -1,": lambda c: c.gate("RX", [Traced(-1)], 0.1),
    "SWAP has wire 2 repeated": lambda c: c.gate("SWAP", [2, Traced(2)]),
    "T has wire 1 both as a control": lambda c: (
        c.emit(Opcode.CONTROL, 1, 1, 1, 1),
        c.gate("T", [1]),
    ),
    "BasisState has the digit 2,": lambda c: c.gate("BasisState", [0], digits=[Traced(2)]),
    "S has the control value -1,": lambda c: c.gate("S", [0], controls={1: Traced(-1)}),
    "StatePrep needs a normalised state.* 1.0002": lambda c: c.gate(
        "StatePrep", [0], np.array([0, 1.0002j])
    ),
    "StatePrep must come before any gate": lambda c: (
        c.gate("Hadamard", [0]),
        c.gate("StatePrep", [0], np.array([0, 1j])),
    ),
    "StatePrep .* inside adjoint": lambda c: (
        c.emit(Opcode.ADJOINT),
        c.gate("StatePrep", [0], np.array([0, 1j])),
    ),
    "A noise channel .* default.mixed": lambda c: c.gate("QubitChannel", [0], np.eye(4) + 0j),
    "A measurement .* inside ctrl": lambda c: (c.emit(Opcode.CONTROL, 1, 1, 1, 1), c.measure(0)),
    "A measurement has wire 3 repeated": lambda c: c.probabilities([3, Traced(3)]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_names_its_site_and_cause(message):
    sessions = ketjit_runtime.live_sessions()
    with pytest.raises(Exception, match=f"train.py:31: {message}"):
        execute(FAULTS[message], 4)
    with pytest.raises(Exception, match=f"train.py:31: {message}"):
        Session(4).run(FAULTS[message])
    assert ketjit_runtime.live_sessions() == sessions


def test_a_state_that_cannot_fit_is_refused_with_both_sizes():
    with pytest.raises(Exception, match=r"45 wires needs .* GiB of memory, but .* GiB are avail"):
        execute(lambda c: c.mean(1.0), 45)


def raising(error):
    def run(circuits):
        raise error

    return devices.Registration("broken", run)


@pytest.mark.parametrize(
    ("fault", "wires", "opcode", "error"),
    [
        (Fault.REFUSED, 1, None, None),
        (Fault.MEMORY, 45, None, None),
        (Fault.MALFORMED, 2, Opcode.END_IF, None),
        (Fault.DEVICE, 2, None, OSError("CANCELLED: out of memory")),
        (Fault.INTERRUPTED, 2, None, KeyboardInterrupt()),
        (Fault.EXPORT_LIMIT, 2, None, FaultError(Fault.EXPORT_LIMIT, "Enough.")),
    ],
)
def test_a_fault_has_its_code(fault, wires, opcode, error):
    def program(c):
        if opcode:
            c.emit(opcode)
        c.probabilities([1])

    device = raising(error)
    options = {"simulator": "device", "device": device.number} if error else {}
    for _ in range(2):
        with pytest.raises(Exception) as raised:
            execute(program, wires, **options)
        assert fault_of(raised.value) == fault


def test_other_errors_have_no_code():
    assert fault_of(ValueError("UNKNOWN: why")) is fault_of(KeyError("ABORTED: why")) is None


def test_the_loader_numbers_roles_as_the_contract_does():
    assert devices.Role.__members__ == contract.Role.__members__


def test_seeded_keys_repeat_between_runs_and_differ_within_one():
    def keys(seeded, seed):
        def step(carry, _):
            draw = jax.ffi.ffi_call("ketjit_draw", INT, has_side_effect=True)
            return carry, [draw(seeded=seeded, seed=seed, site=site) for site in (0, 1)]

        compiled = jax.jit(lambda: jax.lax.scan(step, 0, length=3)[1])
        return [np.ravel(compiled()).tolist() for _ in range(2)]

    (first, again), (other, _), fresh = keys(1, 7), keys(1, 8), keys(0, 7)
    assert first == again == keys(1, 7)[0]
    assert len({*first, *other, *fresh[0], *fresh[1]}) == 24
