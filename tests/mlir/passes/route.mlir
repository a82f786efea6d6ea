// RUN: ketjit-opt %s --pass route

// CHECK-LABEL: func.func @a_layout_that_needs_no_swap
// CHECK-SAME: qubits = [1, {{[02]}}, {{[02]}}]
// CHECK: quantum.bind
// CHECK-NEXT: name = "CZ", wires = [0, 1]
// CHECK-NEXT: name = "CZ", wires = [0, 2]
// CHECK-NEXT: return
func.func @a_layout_that_needs_no_swap(%s: !quantum.state, %x: tensor<1x4xf64>) -> !quantum.state
    attributes {quantum.device = {wires = 3},
                quantum.target = {gates = ["CZ"], coupling = [[0, 1], [1, 2]]}} {
  %constants = stablehlo.constant dense<[[0.5]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants, %x) {banks = 1}
      : (!quantum.state, tensor<1x1xf64>, tensor<1x4xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "CZ", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "CZ", wires = [0, 2]} : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}

// CHECK-LABEL: func.func @a_body_ends_in_the_layout_in_which_it_began
// CHECK: scf.for
// CHECK: name = "SWAP"
// CHECK-NEXT: name = "CZ"
// CHECK-NEXT: name = "SWAP"
// CHECK-NEXT: scf.yield
// CHECK: "quantum.probs"{{.*}} {wires = [2, 0]}
func.func @a_body_ends_in_the_layout_in_which_it_began(%s: !quantum.state, %x: tensor<1x4xf64>) -> !quantum.state
    attributes {quantum.device = {wires = 3},
                quantum.target = {gates = ["CZ"], coupling = [[0, 1], [1, 2]]}} {
  %constants = stablehlo.constant dense<[[0.5]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants, %x) {banks = 1}
      : (!quantum.state, tensor<1x1xf64>, tensor<1x4xf64>) -> !quantum.state
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %1 = scf.for %i = %zero to %four step %one iter_args(%t = %0) -> (!quantum.state) : i64 {
    %2 = "quantum.gate"(%t) {name = "CZ", wires = [0, 1]} : (!quantum.state) -> !quantum.state
    %3 = "quantum.gate"(%2) {name = "CZ", wires = [1, 2]} : (!quantum.state) -> !quantum.state
    %4 = "quantum.gate"(%3) {name = "CZ", wires = [0, 2]} : (!quantum.state) -> !quantum.state
    scf.yield %4 : !quantum.state
  }
  %5 = "quantum.probs"(%1) {wires = [2, 0]} : (!quantum.state) -> !quantum.state
  return %5 : !quantum.state
}
