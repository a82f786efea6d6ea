// RUN: ketjit-opt %s --pass gradient

// CHECK-LABEL: func.func @best_when_exact
// CHECK-NEXT: "gradient.adjoint"{{.*}}circuit = @exact, pull = true
func.func @best_when_exact(%key: tensor<1x1xi64>, %ticket: tensor<i64>, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>,
    %cotangent: tensor<1x2xf64>) -> tensor<1x4xf64> {
  %0:4 = "gradient.derivative"(%key, %ticket, %x, %w, %cotangent) {circuit = @exact, pull = true}
      : (tensor<1x1xi64>, tensor<i64>, tensor<1x4xf64>, tensor<1x4xi64>, tensor<1x2xf64>)
      -> (tensor<i64>, tensor<1x2xf64>, tensor<1x4xf64>, tensor<1x0xf64>)
  return %0#2 : tensor<1x4xf64>
}

// CHECK-LABEL: func.func @best_with_shots
// CHECK-NEXT: "gradient.parameter_shift"
func.func @best_with_shots(%key: tensor<1x1xi64>, %ticket: tensor<i64>, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>,
    %cotangent: tensor<1x2xf64>) -> tensor<1x4xf64> {
  %0:4 = "gradient.derivative"(%key, %ticket, %x, %w, %cotangent) {circuit = @sampled, pull = true}
      : (tensor<1x1xi64>, tensor<i64>, tensor<1x4xf64>, tensor<1x4xi64>, tensor<1x2xf64>)
      -> (tensor<i64>, tensor<1x2xf64>, tensor<1x4xf64>, tensor<1x0xf64>)
  return %0#2 : tensor<1x4xf64>
}

// CHECK-LABEL: func.func @differences_get_a_step
// CHECK-NEXT: "gradient.finite_diff"{{.*}}step = 5.0{{0*}}e-06
func.func @differences_get_a_step(%key: tensor<1x1xi64>, %ticket: tensor<i64>, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>,
    %cotangent: tensor<1x2xf64>) -> tensor<1x4xf64> {
  %0:4 = "gradient.derivative"(%key, %ticket, %x, %w, %cotangent) {circuit = @exact, method = "finite-diff", pull = true}
      : (tensor<1x1xi64>, tensor<i64>, tensor<1x4xf64>, tensor<1x4xi64>, tensor<1x2xf64>)
      -> (tensor<i64>, tensor<1x2xf64>, tensor<1x4xf64>, tensor<1x0xf64>)
  return %0#2 : tensor<1x4xf64>
}

func.func @exact(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "RX", wires = [0], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.probs"(%1) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}

func.func @sampled(%s: !quantum.state, %x: tensor<1x4xf64>, %w: tensor<1x4xi64>) -> !quantum.state
    attributes {quantum.device = {shots = 100, wires = 3}} {
  %constants = stablehlo.constant dense<[[0.0, 0.5, 1.0]]> : tensor<1x3xf64>
  %0 = "quantum.bind"(%s, %constants, %x, %w) {banks = 2}
      : (!quantum.state, tensor<1x3xf64>, tensor<1x4xf64>, tensor<1x4xi64>) -> !quantum.state
  %1 = "quantum.gate"(%0) {name = "RX", wires = [0], params = [array<i64: 1, 0, 0>]} : (!quantum.state) -> !quantum.state
  %2 = "quantum.probs"(%1) {wires = [0]} : (!quantum.state) -> !quantum.state
  return %2 : !quantum.state
}
