// RUN: ketjit-opt %s --pass decompose

// CHECK-LABEL: func.func @a_loop_stays_and_its_angle_is_scaled
// CHECK: scf.for
// CHECK-NEXT: name = "RZ", params = [array<i64: 1, 0, 1>], scales = [5.000000e-01], wires = [1]
// CHECK-NEXT: name = "CNOT", wires = [0, 1]
// CHECK-NEXT: name = "RZ", params = [array<i64: 1, 0, 1>], scales = [-5.000000e-01], wires = [1]
// CHECK-NEXT: name = "CNOT", wires = [0, 1]
// CHECK-NEXT: scf.yield
func.func @a_loop_stays_and_its_angle_is_scaled(%s: !quantum.state, %x: tensor<1x4xf64>) -> !quantum.state
    attributes {quantum.device = {wires = 2},
                quantum.target = {gates = ["RZ", "SX", "CNOT"]}} {
  %constants = stablehlo.constant dense<[[0.5]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants, %x) {banks = 1}
      : (!quantum.state, tensor<1x1xf64>, tensor<1x4xf64>) -> !quantum.state
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %1 = scf.for %i = %zero to %four step %one iter_args(%t = %0) -> (!quantum.state) : i64 {
    %2 = "quantum.gate"(%t) {name = "CRZ", wires = [0, 1], params = [array<i64: 1, 0, 1>]} : (!quantum.state) -> !quantum.state
    scf.yield %2 : !quantum.state
  }
  return %1 : !quantum.state
}

// CHECK-LABEL: func.func @constants_fuse_and_a_state_keeps_its_phase
// CHECK: quantum.bind
// CHECK-NEXT: name = "SX"
// CHECK-NEXT: name = "GlobalPhase"
// CHECK-NEXT: quantum.state
func.func @constants_fuse_and_a_state_keeps_its_phase(%s: !quantum.state, %x: tensor<1x4xf64>) -> !quantum.state
    attributes {quantum.device = {wires = 1},
                quantum.target = {gates = ["RZ", "SX"]}} {
  %constants = stablehlo.constant dense<[[1.5707963267948966]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants, %x) {banks = 1}
      : (!quantum.state, tensor<1x1xf64>, tensor<1x4xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [0]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.gate"(%1) {name = "RZ", wires = [0], params = [array<i64: 0, 0, 0>]} : (!quantum.state) -> !quantum.state
  %3 = "quantum.gate"(%2) {name = "Hadamard", wires = [0]} : (!quantum.state) -> !quantum.state
  %4 = "quantum.state"(%3) {} : (!quantum.state) -> !quantum.state
  return %4 : !quantum.state
}
