// RUN: ketjit-opt %s --pass choose-simulator

// CHECK-LABEL: func.func @gates_alone
// CHECK-SAME: simulator = "statevector"
func.func @gates_alone(%s: !quantum.state) -> !quantum.state attributes {quantum.device = {wires = 2}} {
  %constants = stablehlo.constant dense<[[0.1]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants) : (!quantum.state, tensor<1x1xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "Hadamard", wires = [0]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.probs"(%1) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}

// CHECK-LABEL: func.func @noise_after_one_outcome
// CHECK-SAME: reason = "It takes a density matrix to run the channel BitFlip
// CHECK-SAME: simulator = "density"
func.func @noise_after_one_outcome(%s: !quantum.state) -> !quantum.state attributes {quantum.device = {wires = 2}} {
  %constants = stablehlo.constant dense<[[0.1]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants) : (!quantum.state, tensor<1x1xf64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "T", wires = [0]} : (!quantum.state) -> !quantum.state
  %2, %bit = "quantum.measure"(%1) {wire = 0} : (!quantum.state) -> (!quantum.state, i64)
  %flipped = "quantum.compute"(%bit) {function = "xor", inputs = ["%0", 1]} : (i64) -> i64
  %holds = "quantum.test"(%flipped) {value = "%0"} : (i64) -> i1
  %3 = scf.if %holds -> !quantum.state {
    %4 = "quantum.gate"(%2, %bit) {name = "BitFlip", wires = ["%1"], params = [array<i64: 0, 0, 0>]} : (!quantum.state, i64) -> !quantum.state
    scf.yield %4 : !quantum.state
  } else {
    scf.yield %2 : !quantum.state
  }
  %5 = "quantum.probs"(%3) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %5 : !quantum.state
}

// CHECK-LABEL: func.func @a_request_stands
// CHECK-SAME: reason = "The simulator 'density' was asked for."
// CHECK-SAME: simulator = "density"
func.func @a_request_stands(%s: !quantum.state) -> !quantum.state
    attributes {quantum.device = {wires = 2, simulator = "density"}} {
  %constants = stablehlo.constant dense<[[0.1]]> : tensor<1x1xf64>
  %0 = "quantum.bind"(%s, %constants) : (!quantum.state, tensor<1x1xf64>) -> !quantum.state
  %1 = "quantum.probs"(%0) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %1 : !quantum.state
}
