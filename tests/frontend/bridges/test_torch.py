"""PyTorch differentiates a compiled function as it does PennyLane's own QNode."""

import copy
import types

import jax
import jax.numpy as jnp
import pennylane as qml
import pytest
import torch

import ketjit
from ketjit import qjit
from support import qnode, uneven

close = torch.testing.assert_close


@qnode(2)
def layer(inputs, weights, bias):
    qml.AngleEmbedding(inputs, range(2))
    qml.BasicEntanglerLayers(weights, range(2))
    qml.RY(bias, 0)
    return [qml.expval(qml.Z(wire)) for wire in range(2)]


@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_a_torch_layer_trains_in_float32(batch):
    def train(fn):
        torch.manual_seed(0)
        quantum = qml.qnn.TorchLayer(fn, {"weights": (2, 2), "bias": 1})
        model = copy.deepcopy(torch.nn.Sequential(torch.nn.Linear(3, 2), quantum))
        optimiser, x = torch.optim.SGD(model.parameters(), 0.3), torch.rand(*batch, 3)
        for _ in range(3):
            optimiser.zero_grad()
            model(x).square().sum().backward()
            optimiser.step()
        with torch.no_grad():
            return model(x), model.state_dict()

    close(train(qjit(layer)), train(layer))


def test_a_torch_layer_takes_any_compiled_function():
    quantum = qml.qnn.TorchLayer(qjit(lambda inputs, w: jnp.sin(inputs) * w), {"w": 2})
    quantum(torch.ones(3, 2)).sum().backward()
    close(quantum.w.grad, 3 * torch.ones(2).sin())


def test_derivatives_of_complex_functions_agree_with_differences():
    @qjit
    @qnode(1)
    def state(amplitudes, x):
        qml.StatePrep(amplitudes / jnp.linalg.norm(amplitudes), 0)
        qml.RX(x, 0)
        return qml.state()

    args = [torch.tensor(x, requires_grad=True) for x in (uneven(2) * (1 + 1j) - 1j, uneven())]
    assert torch.autograd.gradcheck(state, args, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(state, args)


def test_the_transforms_of_torch_func():
    @qjit
    @qnode(1)
    def circuit(x):
        qml.RX(x[0] * x[1], 0)
        return qml.expval(qml.Z(0))

    def derivatives(fn):
        xs = torch.tensor(uneven(3, 2))
        slopes = torch.func.vmap(torch.func.grad(fn))(xs)
        return slopes, torch.func.jacrev(torch.func.vmap(fn))(xs), torch.func.hessian(fn)(xs[0])

    close(derivatives(circuit), derivatives(lambda x: torch.cos(x[0] * x[1])))


def test_a_result_without_a_derivative_fails_only_in_the_backward_pass():
    @qjit
    @qnode(1, shots=5)
    def samples(x):
        qml.RX(x, 0)
        return qml.sample(qml.Z(0)), qml.sample(wires=0)

    values, bits = samples(torch.tensor(torch.pi, requires_grad=True))
    assert values.tolist() == [-1] * 5 and bits.dtype == torch.int64
    with pytest.raises(ketjit.DifferentiableCompileError, match="sample has no"):
        values.sum().backward()


def test_misuse_is_an_error_and_no_lost_gradient():
    square, x = qjit(lambda x: x**2), torch.ones(2, requires_grad=True)
    with pytest.raises(TypeError, match="cannot pass through JAX"):
        jax.jit(lambda: square(x))()
    copied = x.clone()
    result = square(copied)
    copied += 1
    with pytest.raises(RuntimeError, match="inplace"):
        result.sum().backward()


def test_a_key_stays_jaxs_and_a_tensor_within_an_object_is_read_in_each_call():
    step = qjit(lambda x, key, data: (key, x * data.scale.item()))
    x, key = torch.ones((), requires_grad=True), jax.random.key(0)
    data = types.SimpleNamespace(scale=torch.tensor(1.0))
    for scale in 2, 3:
        data.scale += 1
        same, y = step(x, key, data)
        assert same == key and torch.autograd.grad(y, x) == (scale,)


def test_resources_take_tensors():
    args = torch.ones(2), torch.ones(1, 2, requires_grad=True), torch.tensor(0.3)
    assert qjit(layer, passes=[]).resources(*args).gates == {"RX": 4, "CNOT": 1, "RY": 1}


def test_an_integer_tensor_decides_a_shape_and_a_closed_over_weight_draws_a_warning():
    weight = torch.tensor(0.3, requires_grad=True)
    circuit = qnode(1)(lambda: [qml.RX(weight, 0), qml.expval(qml.Z(0))][1])
    with pytest.warns(UserWarning, match="Pass it as an argument"):
        found = qjit(lambda n, x: jnp.full(n, x * circuit()))(torch.tensor(2), torch.tensor(1.0))
    close(found.float(), weight.cos().expand(2))
