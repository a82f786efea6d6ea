// RUN: ketjit-opt %s --pass merge-rotations

// CHECK-LABEL: func.func @lists_every_part
// CHECK: quantum.bind
// CHECK-NEXT: name = "RZ", params = [array<i64: 1, 0, 0>, array<i64: 0, 1, 0>], signs = [1, -1]
// CHECK-NEXT: name = "CZ"
// CHECK-NEXT: return
func.func @lists_every_part(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "RZ", wires = [0], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "CZ", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "RZ", wires = [0], params = [array<i64: 0, 1, 0>], inverted = true} : (!quantum.state) -> !quantum.state
  return %3 : !quantum.state
}

// CHECK-LABEL: func.func @in_a_loop
// CHECK: scf.for
// CHECK-NEXT: params = [array<i64: 1, 0, 2>, array<i64: 1, 1, 2>]
// CHECK-NEXT: scf.yield
func.func @in_a_loop(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %loop = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %0) -> !quantum.state {
    %1 = "quantum.gate"(%t) {name = "RX", wires = [0], params = [array<i64: 1, 0, 2>]} : (!quantum.state) -> !quantum.state
    %2 = "quantum.gate"(%1) {name = "RX", wires = [0], params = [array<i64: 1, 1, 2>]} : (!quantum.state) -> !quantum.state
    scf.yield %2 : !quantum.state
  }
  return %loop : !quantum.state
}

// CHECK-LABEL: func.func @not_about_other_axes
// CHECK: quantum.bind
// CHECK-NEXT: name = "CRX"
// CHECK-NEXT: name = "CRX"
// CHECK-NEXT: name = "CRY"
// CHECK-NEXT: return
func.func @not_about_other_axes(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "CRX", wires = [0, 1], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "CRX", wires = [1, 0], params = [array<i64: 1, 1, 0>]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "CRY", wires = [1, 0], params = [array<i64: 1, 2, 0>]} : (!quantum.state) -> !quantum.state
  return %3 : !quantum.state
}
