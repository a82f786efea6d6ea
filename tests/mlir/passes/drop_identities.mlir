// RUN: ketjit-opt %s --pass drop-identities

// CHECK-LABEL: func.func @only_constant_zeros
// CHECK: quantum.bind
// CHECK-NEXT: name = "RY"
// CHECK-NEXT: name = "RZ"
// CHECK-NEXT: return
func.func @only_constant_zeros(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Identity", wires = [0]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "RX", wires = [0], params = [array<i64: 0, 0, 0>]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "RY", wires = [0], params = [array<i64: 0, 1, 0>]} : (!quantum.state) -> !quantum.state
  %4 = "quantum.gate"(%3) {name = "RZ", wires = [0], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  return %4 : !quantum.state
}
