// RUN: ketjit-opt %s --pass remove-branching

// The first measurement becomes a control, and the second stays, since X tells that it was made.
// CHECK-LABEL: func.func @a_wire_stands_in_for_its_bit
// CHECK: quantum.bind
// CHECK-NEXT: name = "Hadamard"
// CHECK-NEXT: control_values = [1], controls = [0], name = "T", wires = [1]
// CHECK-NEXT: "quantum.measure"
// CHECK-SAME: wire = 1
// CHECK-NEXT: quantum.expval
func.func @a_wire_stands_in_for_its_bit(%s: !quantum.state) -> !quantum.state
    attributes {quantum.device = {wires = 2}} {
  %constants = stablehlo.constant dense<[[1.0]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants) : (!quantum.state, tensor<1x1xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [0]} : (!quantum.state) -> !quantum.state
  %2, %bit = "quantum.measure"(%1) {wire = 0} : (!quantum.state) -> (!quantum.state, i64)
  %test = "quantum.test"(%bit) {value = "%0"} : (i64) -> i1
  %3 = scf.if %test -> !quantum.state {
    %t = "quantum.gate"(%2) {name = "T", wires = [1]} : (!quantum.state) -> !quantum.state
    scf.yield %t : !quantum.state
  } else {
    scf.yield %2 : !quantum.state
  }
  %4, %unread = "quantum.measure"(%3) {wire = 1} : (!quantum.state) -> (!quantum.state, i64)
  %5 = "quantum.expval"(%4) {wires = [0, 1], words = ["ZX"], coefficients = [array<i64: 0, 0, 0>]} : (!quantum.state) -> !quantum.state
  return %5 : !quantum.state
}

// CHECK-LABEL: func.func @with_noise_a_reset_is_one_more_channel
// CHECK: name = "AmplitudeDamping"
// CHECK-NEXT: name = "ResetError"
// CHECK-NEXT: quantum.probs
func.func @with_noise_a_reset_is_one_more_channel(%s: !quantum.state) -> !quantum.state
    attributes {quantum.device = {wires = 1}} {
  %constants = stablehlo.constant dense<[[0.36, 0.8]]> : tensor<1x2xf64>
  %0 = "quantum.bind"(%s, %constants) : (!quantum.state, tensor<1x2xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "AmplitudeDamping", wires = [0], params = [array<i64: 0, 0, 0>, array<i64: 0, 1, 0>]} : (!quantum.state) -> !quantum.state
  %2, %unread = "quantum.measure"(%1) {wire = 0, reset = true} : (!quantum.state) -> (!quantum.state, i64)
  %3 = "quantum.probs"(%2) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %3 : !quantum.state
}
