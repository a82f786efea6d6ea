// RUN: ketjit-opt %s --pass lower

// CHECK-LABEL: func.func @one_table_is_one_call
// CHECK: stablehlo.constant dense<[{{[0-9]+}}, 2, 0, 4, 1, {{.*}}]> : tensor<{{[0-9]+}}xi32>
// CHECK: custom_call @ketjit_execute
// CHECK-SAME: method = 1
// CHECK-SAME: pull = 1
// CHECK-NOT: @flat
func.func @one_table_is_one_call(%key: tensor<1x1xi64>, %ticket: tensor<i64>, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>,
    %cotangent: tensor<1x2xf64>) -> tensor<1x4xf64> {
  %0:4 = "gradient.parameter_shift"(%key, %ticket, %x, %w, %cotangent) {circuit = @flat, pull = true}
      : (tensor<1x1xi64>, tensor<i64>, tensor<1x4xf64>, tensor<1x4xi64>, tensor<1x2xf64>)
      -> (tensor<i64>, tensor<1x2xf64>, tensor<1x4xf64>, tensor<1x0xf64>)
  return %0#2 : tensor<1x4xf64>
}

func.func @flat(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %loop = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %0) -> !quantum.state {
    %1 = "quantum.gate"(%t) {name = "RX", wires = [0], params = [array<i64: 1, 0, 1>]} : (!quantum.state) -> !quantum.state
    scf.yield %1 : !quantum.state
  }
  %2 = "quantum.probs"(%loop) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}

// CHECK-LABEL: func.func @feedback_takes_a_session
// CHECK: custom_call @ketjit_open
// CHECK: stablehlo.while
// CHECK: call @feedback
// CHECK-NEXT: custom_call @ketjit_advance
// CHECK: custom_call @ketjit_close
func.func @feedback_takes_a_session(%key: tensor<1x1xi64>, %ticket: tensor<i64>) -> tensor<1x2xf64> {
  %0:2 = "quantum.execute"(%key, %ticket) {circuit = @feedback}
      : (tensor<1x1xi64>, tensor<i64>) -> (tensor<i64>, tensor<1x2xf64>)
  return %0#1 : tensor<1x2xf64>
}

// CHECK-LABEL: func.func @feedback(%arg0: tensor<i64>) -> tensor<i64>
// CHECK: custom_call @ketjit_record
// CHECK: stablehlo.if
// CHECK: custom_call @ketjit_record
// CHECK: custom_call @ketjit_record
// CHECK-NOT: quantum.
func.func @feedback(%s: !quantum.state) -> !quantum.state attributes {quantum.device = {wires = 2}} {
  %none = stablehlo.constant dense<> : tensor<1x0xf64>
  %0 = "quantum.bind"(%s, %none) : (!quantum.state, tensor<1x0xf64>) -> !quantum.state
  %1, %bit = "quantum.measure"(%0) {wire = 0} : (!quantum.state) -> (!quantum.state, tensor<i64>)
  %flag = stablehlo.convert %bit : (tensor<i64>) -> tensor<i1>
  %holds = builtin.unrealized_conversion_cast %flag : tensor<i1> to i1
  %2 = scf.if %holds -> !quantum.state {
    %3 = "quantum.bind"(%1, %none) : (!quantum.state, tensor<1x0xf64>) -> !quantum.state
    %4 = "quantum.gate"(%3) {name = "PauliX", wires = [1]} : (!quantum.state) -> !quantum.state
    scf.yield %4 : !quantum.state
  } else {
    scf.yield %1 : !quantum.state
  }
  %5 = "quantum.bind"(%2, %none) : (!quantum.state, tensor<1x0xf64>) -> !quantum.state
  %6 = "quantum.probs"(%5) {wires = [1]} : (!quantum.state) -> !quantum.state
  return %6 : !quantum.state
}
