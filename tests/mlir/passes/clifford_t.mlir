// RUN: ketjit-opt %s --pass clifford-t

// CHECK-LABEL: func.func @a_rotation_becomes_a_word
// CHECK: quantum.bind
// CHECK-NOT: name = "RZ"
// CHECK: name = "T", wires = [1]
// CHECK: name = "Hadamard", wires = [1]
// CHECK: name = "T", wires = [1]
// CHECK-NOT: name = "RZ"
// CHECK: name = "CNOT"
// CHECK-NEXT: return
func.func @a_rotation_becomes_a_word(%s: !quantum.state, %x: tensor<1x4xf64>) -> !quantum.state
    attributes {quantum.device = {wires = 2},
                quantum.target = {gates = ["Hadamard", "S", "T", "CNOT"], precision = 0.01}} {
  %constants = stablehlo.constant dense<[[0.5]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants, %x) {banks = 1}
      : (!quantum.state, tensor<1x1xf64>, tensor<1x4xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "RZ", wires = [1], params = [array<i64: 0, 0, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "CNOT", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}

// CHECK-LABEL: func.func @an_angle_within_the_precision_costs_one_t
// CHECK: quantum.bind
// CHECK-NEXT: name = "T"
// CHECK-NEXT: return
func.func @an_angle_within_the_precision_costs_one_t(%s: !quantum.state, %x: tensor<1x4xf64>) -> !quantum.state
    attributes {quantum.device = {wires = 1},
                quantum.target = {gates = ["Hadamard", "S", "T"], precision = 0.01}} {
  %constants = stablehlo.constant dense<[[0.78]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants, %x) {banks = 1}
      : (!quantum.state, tensor<1x1xf64>, tensor<1x4xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "RZ", wires = [0], params = [array<i64: 0, 0, 0>]} : (!quantum.state) -> !quantum.state
  return %1 : !quantum.state
}
