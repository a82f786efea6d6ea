// RUN: ketjit-opt %s --pass light-cone

// CHECK-LABEL: func.func @shrinks_to_what_is_seen
// CHECK-SAME: quantum.device = {wires = 2 : i64}
// CHECK: quantum.bind
// CHECK-NEXT: name = "Hadamard", wires = [0]
// CHECK-NEXT: name = "CNOT", wires = [0, 1]
// CHECK-NEXT: "quantum.probs"{{.*}}wires = [1]
func.func @shrinks_to_what_is_seen(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 60}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [41]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "Hadamard", wires = [7]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "CNOT", wires = [41, 50]} : (!quantum.state) -> !quantum.state
  %4 = "quantum.gate"(%3) {name = "CNOT", wires = [41, 7]} : (!quantum.state) -> !quantum.state
  %5 = "quantum.probs"(%4) {wires = [50]} : (!quantum.state) -> !quantum.state
  return %5 : !quantum.state
}

// CHECK-LABEL: func.func @an_adjoint_stays_whole
// CHECK: quantum.adjoint
// CHECK-NEXT: ^bb0
// CHECK-NEXT: name = "CNOT"
// CHECK-NEXT: name = "Hadamard"
func.func @an_adjoint_stays_whole(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %4 = "quantum.adjoint"(%0) ({
  ^bb0(%1: !quantum.state):
    %2 = "quantum.gate"(%1) {name = "CNOT", wires = [1, 0]} : (!quantum.state) -> !quantum.state
    %3 = "quantum.gate"(%2) {name = "Hadamard", wires = [1]} : (!quantum.state) -> !quantum.state
    "quantum.yield"(%3) : (!quantum.state) -> ()
  }, {}) : (!quantum.state) -> !quantum.state
  %5 = "quantum.probs"(%4) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %5 : !quantum.state
}

// CHECK-LABEL: func.func @a_computed_wire_may_be_any
// CHECK-SAME: wires = 3
// CHECK: quantum.bind
// CHECK-NEXT: name = "Hadamard"
func.func @a_computed_wire_may_be_any(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [2]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "CNOT", wires = [array<i64: 2, 0, 0>, 0]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.probs"(%2) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %3 : !quantum.state
}

// CHECK-LABEL: func.func @the_state_sees_all
// CHECK: quantum.bind
// CHECK-NEXT: name = "Hadamard"
func.func @the_state_sees_all(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [2]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.state"(%1) : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}

// CHECK-LABEL: func.func @what_commutes_does_not_widen_it
// CHECK-SAME: quantum.device = {wires = 2 : i64}
// CHECK: quantum.bind
// CHECK-NEXT: name = "CZ", wires = [0, 1]
// CHECK-NEXT: name = "Hadamard", wires = [0]
// CHECK-NEXT: "quantum.probs"
func.func @what_commutes_does_not_widen_it(%s: !quantum.state) -> !quantum.state
    attributes {quantum.device = {wires = 4}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5]]> : tensor<1x2xf64>
  %0 = "quantum.bind"(%s, %constants) : (!quantum.state, tensor<1x2xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "CZ", wires = [2, 3]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "CZ", wires = [1, 2]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "Hadamard", wires = [1]} : (!quantum.state) -> !quantum.state
  %4 = "quantum.gate"(%3) {name = "CNOT", wires = [1, 0]} : (!quantum.state) -> !quantum.state
  %5 = "quantum.probs"(%4) {wires = [1]} : (!quantum.state) -> !quantum.state
  return %5 : !quantum.state
}
