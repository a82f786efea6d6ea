// RUN: ketjit-opt %s --pass attach-noise

// CHECK-LABEL: func.func @noise_follows_native_gates_into_a_loop
// CHECK-NOT: quantum.noise
// CHECK: scf.for
// CHECK-NEXT: name = "CZ", wires = [1, 0]
// CHECK-NEXT: name = "BitFlip", params = [array<i64: 1, 3, 0>], wires = [0]
// CHECK-NEXT: name = "SX", wires = [0]
// CHECK-NEXT: name = "SX", wires = [1]
// CHECK-NEXT: name = "PhaseFlip", params = [array<i64: 0, 0, 0>], wires = [1]
// CHECK-NEXT: scf.yield
func.func @noise_follows_native_gates_into_a_loop(%s: !quantum.state, %x: tensor<1x4xf64>) -> !quantum.state
    attributes {quantum.device = {wires = 2},
                quantum.target = {gates = ["SX", "CZ"]}} {
  %constants = stablehlo.constant dense<[[0.5]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants, %x) {banks = 1}
      : (!quantum.state, tensor<1x1xf64>, tensor<1x4xf64>) -> !quantum.state
  %1 = "quantum.noise"(%0) {of = "CZ", name = "BitFlip", qubits = [1], params = [array<i64: 1, 3, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.noise"(%1) {of = "SX", on = [1], name = "PhaseFlip", qubits = [1], params = [array<i64: 0, 0, 0>]} : (!quantum.state) -> !quantum.state
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %3 = scf.for %i = %zero to %four step %one iter_args(%t = %2) -> (!quantum.state) : i64 {
    %4 = "quantum.gate"(%t) {name = "CZ", wires = [1, 0]} : (!quantum.state) -> !quantum.state
    %5 = "quantum.gate"(%4) {name = "SX", wires = [0]} : (!quantum.state) -> !quantum.state
    %6 = "quantum.gate"(%5) {name = "SX", wires = [1]} : (!quantum.state) -> !quantum.state
    scf.yield %6 : !quantum.state
  }
  return %3 : !quantum.state
}
