// RUN: ketjit-opt %s --pass cancel-inverses

// CHECK-LABEL: func.func @nested_pairs
// CHECK: quantum.bind
// CHECK-NEXT: return
func.func @nested_pairs(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [0]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "T", wires = [0]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "T", wires = [0], inverted = true} : (!quantum.state) -> !quantum.state
  %4 = "quantum.gate"(%3) {name = "Hadamard", wires = [0]} : (!quantum.state) -> !quantum.state
  %5 = "quantum.gate"(%4) {name = "CZ", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  %6 = "quantum.gate"(%5) {name = "CZ", wires = [1, 0]} : (!quantum.state) -> !quantum.state
  return %6 : !quantum.state
}

// CHECK-LABEL: func.func @across_gates_that_commute
// CHECK: quantum.bind
// CHECK-NEXT: name = "RZ"
// CHECK-NEXT: name = "RX"
// CHECK-NEXT: return
func.func @across_gates_that_commute(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "CNOT", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "RZ", wires = [0], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "RX", wires = [1], params = [array<i64: 1, 1, 0>]} : (!quantum.state) -> !quantum.state
  %4 = "quantum.gate"(%3) {name = "CNOT", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  return %4 : !quantum.state
}

// CHECK-LABEL: func.func @not_across_others
// CHECK: quantum.bind
// CHECK-NEXT: name = "CNOT"
// CHECK-NEXT: name = "RZ"
// CHECK-NEXT: name = "CNOT"
// CHECK-NEXT: name = "CNOT"
// CHECK-NEXT: return
func.func @not_across_others(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "CNOT", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "RZ", wires = [1], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "CNOT", wires = [0, 1]} : (!quantum.state) -> !quantum.state
  %4 = "quantum.gate"(%3) {name = "CNOT", wires = [1, 0]} : (!quantum.state) -> !quantum.state
  return %4 : !quantum.state
}

// CHECK-LABEL: func.func @only_angles_from_one_place
// CHECK: quantum.bind
// CHECK-NEXT: name = "RY"
// CHECK-NEXT: name = "RY"
// CHECK-NEXT: return
func.func @only_angles_from_one_place(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "RX", wires = [0], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "RX", wires = [0], params = [array<i64: 1, 0, 0>], inverted = true} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "RY", wires = [1], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %4 = "quantum.gate"(%3) {name = "RY", wires = [1], params = [array<i64: 1, 1, 0>], inverted = true} : (!quantum.state) -> !quantum.state
  return %4 : !quantum.state
}

// CHECK-LABEL: func.func @computed_wires_may_be_equal
// CHECK: quantum.bind
// CHECK-NEXT: name = "Hadamard"
// CHECK-NEXT: name = "PauliZ"
// CHECK-NEXT: name = "Hadamard"
// CHECK-NEXT: return
func.func @computed_wires_may_be_equal(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [array<i64: 2, 0, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "PauliZ", wires = [array<i64: 2, 1, 0>]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "Hadamard", wires = [array<i64: 2, 0, 0>]} : (!quantum.state) -> !quantum.state
  return %3 : !quantum.state
}

// CHECK-LABEL: func.func @computed_wires_stay_checked
// CHECK: quantum.bind
// CHECK-NEXT: "quantum.check"{{.*}}gate = "CNOT", wires = [array<i64: 2, 0, 0>, 1]
// CHECK-NEXT: return
func.func @computed_wires_stay_checked(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "CNOT", wires = [array<i64: 2, 0, 0>, 1]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "CNOT", wires = [array<i64: 2, 0, 0>, 1]} : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}
