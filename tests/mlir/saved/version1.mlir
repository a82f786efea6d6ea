module @jit_circuit attributes {ketjit.version = 1 : i64, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3xf64>, %arg1: tensor<i64>) -> (tensor<3xf64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_0 = stablehlo.constant dense<0> : tensor<1x1xi64>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<1x1xf64>
    %0 = stablehlo.reshape %c_0 : (tensor<1x1xi64>) -> tensor<i64>
    %1:3 = call @qnode(%c, %0, %arg0, %arg1, %cst) : (tensor<1x1xi64>, tensor<i64>, tensor<3xf64>, tensor<i64>, tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<3xf64>)
    %2 = stablehlo.broadcast_in_dim %1#0, dims = [] : (tensor<i64>) -> tensor<1x1xi64>
    %cst_1 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %3 = stablehlo.reshape %cst_1 : (tensor<f64>) -> tensor<1xf64>
    %4 = stablehlo.reshape %3 : (tensor<1xf64>) -> tensor<1x1xf64>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %5 = stablehlo.reduce(%4 init: %cst_2) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %6 = stablehlo.broadcast_in_dim %5, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0] : (tensor<1xf64>) -> tensor<1x3xf64>
    %8 = stablehlo.reshape %7 : (tensor<1x3xf64>) -> tensor<3xf64>
    %9 = stablehlo.multiply %1#2, %8 : tensor<3xf64>
    return %9 : tensor<3xf64>
  }
  func.func private @qnode(%arg0: tensor<1x1xi64>, %arg1: tensor<i64>, %arg2: tensor<3xf64>, %arg3: tensor<i64>, %arg4: tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<3xf64>) {
    %0:3 = "gradient.derivative"(%arg0, %arg1, %arg2, %arg3, %arg4) {circuit = @circuit, pull = true, replay = @replay} : (tensor<1x1xi64>, tensor<i64>, tensor<3xf64>, tensor<i64>, tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<3xf64>)
    return %0#0, %0#1, %0#2 : tensor<i64>, tensor<1x1xf64>, tensor<3xf64>
  }
  func.func private @circuit(%arg0: !quantum.state, %arg1: tensor<3xf64>, %arg2: tensor<i64>) -> !quantum.state attributes {quantum.device = {wires = 3 : i64}} {
    %0 = stablehlo.slice %arg1 [0:3] : (tensor<3xf64>) -> tensor<3xf64>
    %1 = stablehlo.slice %0 [0:3] : (tensor<3xf64>) -> tensor<3xf64>
    %2 = stablehlo.broadcast_in_dim %1, dims = [0] : (tensor<3xf64>) -> tensor<3x1xf64>
    %3 = stablehlo.reshape %2 : (tensor<3x1xf64>) -> tensor<3xf64>
    %4 = stablehlo.iota dim = 0 : tensor<3xi64>
    %5 = stablehlo.broadcast_in_dim %3, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %6 = stablehlo.broadcast_in_dim %4, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %cst = stablehlo.constant dense<> : tensor<1x0xf64>
    %7 = "quantum.bind"(%arg0, %cst, %5, %6) {active = [1], banks = 2 : i64} : (!quantum.state, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x3xi64>) -> !quantum.state
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c1 = arith.constant 1 : index
    %8 = scf.for %arg3 = %c0 to %c3 step %c1 iter_args(%arg4 = %7) -> (!quantum.state) {
      %30 = "quantum.gate"(%arg4) {name = "RX", params = [array<i64: 1, 0, 1>], wires = [array<i64: 2, 0, 1>]} : (!quantum.state) -> !quantum.state
      scf.yield %30 : !quantum.state
    }
    %9 = "quantum.begin_control"(%8) {values = [1], wires = [0]} : (!quantum.state) -> !quantum.state
    %10 = "quantum.begin_adjoint"(%9) : (!quantum.state) -> !quantum.state
    %11 = stablehlo.convert %arg2 : tensor<i64>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %12 = stablehlo.subtract %c, %11 : tensor<i64>
    %c_0 = stablehlo.constant dense<1> : tensor<i64>
    %13 = call @floor_divide(%12, %c_0) : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %14 = stablehlo.negate %13 : tensor<i64>
    %c_1 = stablehlo.constant dense<false> : tensor<i1>
    %c_2 = stablehlo.constant dense<0> : tensor<i64>
    %15 = call @_where_0(%c_1, %c_2, %14) : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %c_3 = stablehlo.constant dense<0> : tensor<i64>
    %16:2 = scf.while (%arg3 = %10, %arg4 = %c_3) : (!quantum.state, tensor<i64>) -> (!quantum.state, tensor<i64>) {
      %30 = stablehlo.compare LT, %arg4, %15, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %31 = stablehlo.reshape %30 : (tensor<i1>) -> tensor<i1>
      %32 = builtin.unrealized_conversion_cast %31 : tensor<i1> to i1
      scf.condition(%32) %arg3, %arg4 : !quantum.state, tensor<i64>
    } do {
    ^bb0(%arg3: !quantum.state, %arg4: tensor<i64>):
      %30 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
      %cst_12 = stablehlo.constant dense<> : tensor<1x0xf64>
      %31 = "quantum.bind"(%arg3, %cst_12, %30) {active = [1], banks = 1 : i64} : (!quantum.state, tensor<1x0xf64>, tensor<1x3xf64>) -> !quantum.state
      %32 = "quantum.gate"(%31) {name = "RY", params = [array<i64: 1, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
      %c_13 = stablehlo.constant dense<1> : tensor<i64>
      %33 = stablehlo.add %arg4, %c_13 : tensor<i64>
      scf.yield %32, %33 : !quantum.state, tensor<i64>
    }
    %cst_4 = stablehlo.constant dense<> : tensor<1x0xf64>
    %17 = "quantum.bind"(%16#0, %cst_4) : (!quantum.state, tensor<1x0xf64>) -> !quantum.state
    %18 = "quantum.end_adjoint"(%17) : (!quantum.state) -> !quantum.state
    %19 = "quantum.end_control"(%18) : (!quantum.state) -> !quantum.state
    %20:2 = "quantum.measure"(%19) {wire = 0 : i64} : (!quantum.state) -> (!quantum.state, tensor<i64>)
    %c_5 = stablehlo.constant dense<0> : tensor<i64>
    %21 = stablehlo.compare NE, %20#1, %c_5, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %22 = stablehlo.reshape %21 : (tensor<i1>) -> tensor<i1>
    %c_6 = stablehlo.constant dense<1> : tensor<i32>
    %c_7 = stablehlo.constant dense<0> : tensor<i32>
    %23 = stablehlo.select %22, %c_7, %c_6 : tensor<i1>, tensor<i32>
    %c_8 = stablehlo.constant dense<0> : tensor<i32>
    %c_9 = stablehlo.constant dense<1> : tensor<i32>
    %24 = stablehlo.clamp %c_8, %23, %c_9 : tensor<i32>
    %c_10 = stablehlo.constant dense<0> : tensor<i32>
    %25 = stablehlo.compare EQ, %24, %c_10 : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %26 = builtin.unrealized_conversion_cast %25 : tensor<i1> to i1
    %27 = scf.if %26 -> (!quantum.state) {
      %cst_12 = stablehlo.constant dense<> : tensor<1x0xf64>
      %30 = "quantum.bind"(%20#0, %cst_12) : (!quantum.state, tensor<1x0xf64>) -> !quantum.state
      %31 = "quantum.gate"(%30) {name = "S", wires = [2]} : (!quantum.state) -> !quantum.state
      scf.yield %31 : !quantum.state
    } else {
      scf.yield %20#0 : !quantum.state
    }
    %cst_11 = stablehlo.constant dense<1.000000e+00> : tensor<1x1xf64>
    %28 = "quantum.bind"(%27, %cst_11) : (!quantum.state, tensor<1x1xf64>) -> !quantum.state
    %29 = "quantum.expval"(%28) {coefficients = [array<i64: 0, 0, 0>], wires = [2, 1], words = ["YZ"]} : (!quantum.state) -> !quantum.state
    return %29 : !quantum.state
  }
  func.func private @floor_divide(%arg0: tensor<i64>, %arg1: tensor<i64>) -> tensor<i64> {
    %0 = stablehlo.convert %arg1 : tensor<i64>
    %1 = stablehlo.divide %arg0, %0 : tensor<i64>
    %2 = stablehlo.sign %arg0 : tensor<i64>
    %3 = stablehlo.sign %0 : tensor<i64>
    %4 = stablehlo.compare NE, %2, %3, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %5 = stablehlo.remainder %arg0, %0 : tensor<i64>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %6 = stablehlo.compare NE, %5, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %7 = stablehlo.and %4, %6 : tensor<i1>
    %c_0 = stablehlo.constant dense<1> : tensor<i64>
    %8 = stablehlo.subtract %1, %c_0 : tensor<i64>
    %9 = call @_where(%7, %8, %1) : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %9 : tensor<i64>
  }
  func.func private @_where(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<i64>) -> tensor<i64> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<i64>
    return %0 : tensor<i64>
  }
  func.func private @_where_0(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<i64>) -> tensor<i64> {
    %0 = stablehlo.convert %arg1 : tensor<i64>
    %1 = stablehlo.select %arg0, %0, %arg2 : tensor<i1>, tensor<i64>
    return %1 : tensor<i64>
  }
  func.func private @replay(%arg0: tensor<i64>, %arg1: tensor<3xf64>, %arg2: tensor<i64>) -> tensor<3xf64> {
    %0 = stablehlo.slice %arg1 [0:3] : (tensor<3xf64>) -> tensor<3xf64>
    %1 = stablehlo.slice %0 [0:3] : (tensor<3xf64>) -> tensor<3xf64>
    %2 = stablehlo.broadcast_in_dim %1, dims = [0] : (tensor<3xf64>) -> tensor<3x1xf64>
    %3 = stablehlo.reshape %2 : (tensor<3x1xf64>) -> tensor<3xf64>
    %4 = stablehlo.iota dim = 0 : tensor<3xi64>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %5 = stablehlo.custom_call @ketjit_gradient(%arg0, %c) {backend_config = "", mhlo.backend_config = {component = 0 : i64}, operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], result_layouts = [dense<0> : tensor<1xindex>]} : (tensor<i64>, tensor<i64>) -> tensor<3xf64>
    %6 = stablehlo.multiply %5, %3 : tensor<3xf64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %7 = stablehlo.reduce(%6 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %8 = stablehlo.add %cst_1, %7 : tensor<f64>
    %c_2 = stablehlo.constant dense<0> : tensor<i64>
    %c_3 = stablehlo.constant dense<3> : tensor<i64>
    %9 = stablehlo.add %c_2, %c_3 : tensor<i64>
    %10 = stablehlo.convert %arg2 : tensor<i64>
    %c_4 = stablehlo.constant dense<0> : tensor<i64>
    %11 = stablehlo.subtract %c_4, %10 : tensor<i64>
    %c_5 = stablehlo.constant dense<1> : tensor<i64>
    %12 = call @floor_divide(%11, %c_5) : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %13 = stablehlo.negate %12 : tensor<i64>
    %c_6 = stablehlo.constant dense<false> : tensor<i1>
    %c_7 = stablehlo.constant dense<0> : tensor<i64>
    %14 = call @_where_0(%c_6, %c_7, %13) : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %cst_8 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %c_9 = stablehlo.constant dense<0> : tensor<i64>
    %c_10 = stablehlo.constant dense<0> : tensor<i64>
    %15:8 = stablehlo.while(%iterArg = %14, %iterArg_30 = %c_9, %iterArg_31 = %arg0, %iterArg_32 = %cst_8, %iterArg_33 = %arg1, %iterArg_34 = %8, %iterArg_35 = %9, %iterArg_36 = %c_10) : tensor<i64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<f64>, tensor<i64>, tensor<i64>
    cond {
      %39 = stablehlo.compare LT, %iterArg_36, %iterArg, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %40 = stablehlo.reshape %39 : (tensor<i1>) -> tensor<i1>
      stablehlo.return %40 : tensor<i1>
    } do {
      %39 = stablehlo.custom_call @ketjit_gradient(%iterArg_31, %iterArg_35) {backend_config = "", mhlo.backend_config = {component = 0 : i64}, operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], result_layouts = [dense<0> : tensor<1xindex>]} : (tensor<i64>, tensor<i64>) -> tensor<3xf64>
      %40 = stablehlo.multiply %39, %iterArg_33 : tensor<3xf64>
      %cst_37 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
      %41 = stablehlo.reduce(%40 init: %cst_37) applies stablehlo.add across dimensions = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
      %42 = stablehlo.add %iterArg_34, %41 : tensor<f64>
      %c_38 = stablehlo.constant dense<3> : tensor<i64>
      %43 = stablehlo.add %iterArg_35, %c_38 : tensor<i64>
      %c_39 = stablehlo.constant dense<1> : tensor<i64>
      %44 = stablehlo.add %iterArg_36, %c_39 : tensor<i64>
      stablehlo.return %iterArg, %iterArg_30, %iterArg_31, %iterArg_32, %iterArg_33, %42, %43, %44 : tensor<i64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<f64>, tensor<i64>, tensor<i64>
    }
    %16 = stablehlo.custom_call @ketjit_outcome(%arg0, %c_9) {backend_config = "", mhlo.backend_config = {}, operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %c_11 = stablehlo.constant dense<1> : tensor<i64>
    %17 = stablehlo.add %c_9, %c_11 : tensor<i64>
    %c_12 = stablehlo.constant dense<0> : tensor<i64>
    %18 = stablehlo.compare NE, %16, %c_12, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %19 = stablehlo.reshape %18 : (tensor<i1>) -> tensor<i1>
    %c_13 = stablehlo.constant dense<1> : tensor<i32>
    %c_14 = stablehlo.constant dense<0> : tensor<i32>
    %20 = stablehlo.select %19, %c_14, %c_13 : tensor<i1>, tensor<i32>
    %c_15 = stablehlo.constant dense<0> : tensor<i32>
    %c_16 = stablehlo.constant dense<1> : tensor<i32>
    %21 = stablehlo.clamp %c_15, %20, %c_16 : tensor<i32>
    "stablehlo.case"(%21) ({
      stablehlo.return 
    }, {
      stablehlo.return 
    }) : (tensor<i32>) -> ()
    %cst_17 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %c_18 = stablehlo.constant dense<0> : tensor<i64>
    %c_19 = stablehlo.constant dense<0> : tensor<i64>
    %cst_20 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %c_21 = stablehlo.constant dense<0> : tensor<i64>
    %22:9 = stablehlo.while(%iterArg = %14, %iterArg_30 = %c_18, %iterArg_31 = %arg0, %iterArg_32 = %cst_17, %iterArg_33 = %arg1, %iterArg_34 = %c_21, %iterArg_35 = %8, %iterArg_36 = %9, %iterArg_37 = %c_19) : tensor<i64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<f64>, tensor<i64>, tensor<i64>
    cond {
      %39 = stablehlo.compare LT, %iterArg_37, %iterArg, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %40 = stablehlo.reshape %39 : (tensor<i1>) -> tensor<i1>
      stablehlo.return %40 : tensor<i1>
    } do {
      %c_38 = stablehlo.constant dense<1> : tensor<i64>
      %39 = stablehlo.add %iterArg_34, %c_38 : tensor<i64>
      %40 = stablehlo.custom_call @ketjit_gradient(%iterArg_31, %iterArg_36) {backend_config = "", mhlo.backend_config = {component = 0 : i64}, operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], result_layouts = [dense<0> : tensor<1xindex>]} : (tensor<i64>, tensor<i64>) -> tensor<3xf64>
      %41 = stablehlo.multiply %40, %iterArg_33 : tensor<3xf64>
      %cst_39 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
      %42 = stablehlo.reduce(%41 init: %cst_39) applies stablehlo.add across dimensions = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
      %43 = stablehlo.add %iterArg_35, %42 : tensor<f64>
      %c_40 = stablehlo.constant dense<3> : tensor<i64>
      %44 = stablehlo.add %iterArg_36, %c_40 : tensor<i64>
      %c_41 = stablehlo.constant dense<1> : tensor<i64>
      %45 = stablehlo.add %iterArg_37, %c_41 : tensor<i64>
      stablehlo.return %iterArg, %iterArg_30, %iterArg_31, %iterArg_32, %iterArg_33, %39, %43, %44, %45 : tensor<i64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<f64>, tensor<i64>, tensor<i64>
    }
    %23 = stablehlo.broadcast_in_dim %8, dims = [] : (tensor<f64>) -> tensor<64xf64>
    %24 = stablehlo.broadcast_in_dim %9, dims = [] : (tensor<i64>) -> tensor<64xi64>
    %25 = stablehlo.broadcast_in_dim %c_18, dims = [] : (tensor<i64>) -> tensor<64xi64>
    %26 = stablehlo.broadcast_in_dim %c_19, dims = [] : (tensor<i64>) -> tensor<64xi64>
    %c_22 = stablehlo.constant dense<0> : tensor<i64>
    %27 = stablehlo.broadcast_in_dim %c_22, dims = [] : (tensor<i64>) -> tensor<64xi64>
    %cst_23 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %28 = stablehlo.broadcast_in_dim %cst_23, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %c_24 = stablehlo.constant dense<1> : tensor<i64>
    %29 = stablehlo.subtract %22#5, %c_24 : tensor<i64>
    %c_25 = stablehlo.constant dense<0> : tensor<i64>
    %30:12 = stablehlo.while(%iterArg = %cst_20, %iterArg_30 = %arg0, %iterArg_31 = %cst_17, %iterArg_32 = %arg1, %iterArg_33 = %29, %iterArg_34 = %c_25, %iterArg_35 = %27, %iterArg_36 = %23, %iterArg_37 = %24, %iterArg_38 = %25, %iterArg_39 = %26, %iterArg_40 = %28) : tensor<f64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<i64>, tensor<64xi64>, tensor<64xf64>, tensor<64xi64>, tensor<64xi64>, tensor<64xi64>, tensor<3xf64>
    cond {
      %c_41 = stablehlo.constant dense<0> : tensor<i64>
      %39 = stablehlo.compare GE, %iterArg_33, %c_41, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %39 : tensor<i1>
    } do {
      %39:11 = stablehlo.while(%iterArg_54 = %iterArg_33, %iterArg_55 = %iterArg_33, %iterArg_56 = %iterArg_30, %iterArg_57 = %iterArg_31, %iterArg_58 = %iterArg_32, %iterArg_59 = %iterArg_34, %iterArg_60 = %iterArg_35, %iterArg_61 = %iterArg_36, %iterArg_62 = %iterArg_37, %iterArg_63 = %iterArg_38, %iterArg_64 = %iterArg_39) : tensor<i64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<64xi64>, tensor<64xf64>, tensor<64xi64>, tensor<64xi64>, tensor<64xi64>
      cond {
        %c_65 = stablehlo.constant dense<0> : tensor<i64>
        %75 = stablehlo.compare LT, %iterArg_59, %c_65, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %76 = stablehlo.convert %iterArg_59 : tensor<i64>
        %c_66 = stablehlo.constant dense<64> : tensor<i64>
        %77 = stablehlo.add %76, %c_66 : tensor<i64>
        %78 = stablehlo.select %75, %77, %iterArg_59 : tensor<i1>, tensor<i64>
        %79 = stablehlo.dynamic_slice %iterArg_60, %78, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
        %80 = stablehlo.reshape %79 : (tensor<1xi64>) -> tensor<i64>
        %81 = stablehlo.convert %iterArg_54 : tensor<i64>
        %82 = stablehlo.compare LT, %80, %81, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        stablehlo.return %82 : tensor<i1>
      } do {
        %c_65 = stablehlo.constant dense<0> : tensor<i64>
        %75 = stablehlo.compare LT, %iterArg_59, %c_65, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %76 = stablehlo.convert %iterArg_59 : tensor<i64>
        %c_66 = stablehlo.constant dense<64> : tensor<i64>
        %77 = stablehlo.add %76, %c_66 : tensor<i64>
        %78 = stablehlo.select %75, %77, %iterArg_59 : tensor<i1>, tensor<i64>
        %79 = stablehlo.dynamic_slice %iterArg_60, %78, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
        %80 = stablehlo.reshape %79 : (tensor<1xi64>) -> tensor<i64>
        %81 = stablehlo.convert %iterArg_55 : tensor<i64>
        %82 = stablehlo.subtract %81, %80 : tensor<i64>
        %c_67 = stablehlo.constant dense<64> : tensor<i64>
        %83 = stablehlo.subtract %c_67, %iterArg_59 : tensor<i64>
        %84 = stablehlo.convert %83 : tensor<i64>
        %85 = stablehlo.compare LT, %82, %84, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %c_68 = stablehlo.constant dense<1> : tensor<i64>
        %86 = stablehlo.add %82, %c_68 : tensor<i64>
        %c_69 = stablehlo.constant dense<2> : tensor<i64>
        %87 = func.call @floor_divide_1(%86, %c_69) : (tensor<i64>, tensor<i64>) -> tensor<i64>
        %c_70 = stablehlo.constant dense<1> : tensor<i64>
        %88 = func.call @_where_3(%85, %c_70, %87) : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
        %c_71 = stablehlo.constant dense<0> : tensor<i64>
        %89 = stablehlo.compare LT, %iterArg_59, %c_71, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %90 = stablehlo.convert %iterArg_59 : tensor<i64>
        %c_72 = stablehlo.constant dense<64> : tensor<i64>
        %91 = stablehlo.add %90, %c_72 : tensor<i64>
        %92 = stablehlo.select %89, %91, %iterArg_59 : tensor<i1>, tensor<i64>
        %93 = stablehlo.dynamic_slice %iterArg_61, %92, sizes = [1] : (tensor<64xf64>, tensor<i64>) -> tensor<1xf64>
        %94 = stablehlo.reshape %93 : (tensor<1xf64>) -> tensor<f64>
        %c_73 = stablehlo.constant dense<0> : tensor<i64>
        %95 = stablehlo.compare LT, %iterArg_59, %c_73, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %96 = stablehlo.convert %iterArg_59 : tensor<i64>
        %c_74 = stablehlo.constant dense<64> : tensor<i64>
        %97 = stablehlo.add %96, %c_74 : tensor<i64>
        %98 = stablehlo.select %95, %97, %iterArg_59 : tensor<i1>, tensor<i64>
        %99 = stablehlo.dynamic_slice %iterArg_62, %98, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
        %100 = stablehlo.reshape %99 : (tensor<1xi64>) -> tensor<i64>
        %c_75 = stablehlo.constant dense<0> : tensor<i64>
        %101 = stablehlo.compare LT, %iterArg_59, %c_75, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %102 = stablehlo.convert %iterArg_59 : tensor<i64>
        %c_76 = stablehlo.constant dense<64> : tensor<i64>
        %103 = stablehlo.add %102, %c_76 : tensor<i64>
        %104 = stablehlo.select %101, %103, %iterArg_59 : tensor<i1>, tensor<i64>
        %105 = stablehlo.dynamic_slice %iterArg_63, %104, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
        %106 = stablehlo.reshape %105 : (tensor<1xi64>) -> tensor<i64>
        %c_77 = stablehlo.constant dense<0> : tensor<i64>
        %107 = stablehlo.compare LT, %iterArg_59, %c_77, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %108 = stablehlo.convert %iterArg_59 : tensor<i64>
        %c_78 = stablehlo.constant dense<64> : tensor<i64>
        %109 = stablehlo.add %108, %c_78 : tensor<i64>
        %110 = stablehlo.select %107, %109, %iterArg_59 : tensor<i1>, tensor<i64>
        %111 = stablehlo.dynamic_slice %iterArg_64, %110, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
        %112 = stablehlo.reshape %111 : (tensor<1xi64>) -> tensor<i64>
        %c_79 = stablehlo.constant dense<0> : tensor<i64>
        %113:9 = stablehlo.while(%iterArg_98 = %106, %iterArg_99 = %iterArg_56, %iterArg_100 = %iterArg_57, %iterArg_101 = %iterArg_58, %iterArg_102 = %c_79, %iterArg_103 = %88, %iterArg_104 = %94, %iterArg_105 = %100, %iterArg_106 = %112) : tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<i64>, tensor<i64>
        cond {
          %157 = stablehlo.compare LT, %iterArg_102, %iterArg_103, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
          stablehlo.return %157 : tensor<i1>
        } do {
          %c_107 = stablehlo.constant dense<1> : tensor<i64>
          %157 = stablehlo.add %iterArg_102, %c_107 : tensor<i64>
          %158 = stablehlo.custom_call @ketjit_gradient(%iterArg_99, %iterArg_105) {backend_config = "", mhlo.backend_config = {component = 0 : i64}, operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], result_layouts = [dense<0> : tensor<1xindex>]} : (tensor<i64>, tensor<i64>) -> tensor<3xf64>
          %159 = stablehlo.multiply %158, %iterArg_101 : tensor<3xf64>
          %cst_108 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
          %160 = stablehlo.reduce(%159 init: %cst_108) applies stablehlo.add across dimensions = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
          %161 = stablehlo.add %iterArg_104, %160 : tensor<f64>
          %c_109 = stablehlo.constant dense<3> : tensor<i64>
          %162 = stablehlo.add %iterArg_105, %c_109 : tensor<i64>
          %c_110 = stablehlo.constant dense<1> : tensor<i64>
          %163 = stablehlo.add %iterArg_106, %c_110 : tensor<i64>
          stablehlo.return %iterArg_98, %iterArg_99, %iterArg_100, %iterArg_101, %157, %iterArg_103, %161, %162, %163 : tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<i64>, tensor<i64>
        }
        %c_80 = stablehlo.constant dense<1> : tensor<i64>
        %114 = stablehlo.add %iterArg_59, %c_80 : tensor<i64>
        %c_81 = stablehlo.constant dense<0> : tensor<i64>
        %115 = stablehlo.compare LT, %114, %c_81, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %c_82 = stablehlo.constant dense<64> : tensor<i64>
        %116 = stablehlo.add %114, %c_82 : tensor<i64>
        %117 = stablehlo.select %115, %116, %114 : tensor<i1>, tensor<i64>
        %118 = stablehlo.convert %117 : (tensor<i64>) -> tensor<i32>
        %119 = stablehlo.broadcast_in_dim %118, dims = [] : (tensor<i32>) -> tensor<1xi32>
        %120 = "stablehlo.scatter"(%iterArg_61, %119, %113#6) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
        ^bb0(%arg3: tensor<f64>, %arg4: tensor<f64>):
          stablehlo.return %arg4 : tensor<f64>
        }) : (tensor<64xf64>, tensor<1xi32>, tensor<f64>) -> tensor<64xf64>
        %c_83 = stablehlo.constant dense<1> : tensor<i64>
        %121 = stablehlo.add %iterArg_59, %c_83 : tensor<i64>
        %c_84 = stablehlo.constant dense<0> : tensor<i64>
        %122 = stablehlo.compare LT, %121, %c_84, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %c_85 = stablehlo.constant dense<64> : tensor<i64>
        %123 = stablehlo.add %121, %c_85 : tensor<i64>
        %124 = stablehlo.select %122, %123, %121 : tensor<i1>, tensor<i64>
        %125 = stablehlo.convert %124 : (tensor<i64>) -> tensor<i32>
        %126 = stablehlo.broadcast_in_dim %125, dims = [] : (tensor<i32>) -> tensor<1xi32>
        %127 = "stablehlo.scatter"(%iterArg_62, %126, %113#7) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
        ^bb0(%arg3: tensor<i64>, %arg4: tensor<i64>):
          stablehlo.return %arg4 : tensor<i64>
        }) : (tensor<64xi64>, tensor<1xi32>, tensor<i64>) -> tensor<64xi64>
        %c_86 = stablehlo.constant dense<1> : tensor<i64>
        %128 = stablehlo.add %iterArg_59, %c_86 : tensor<i64>
        %c_87 = stablehlo.constant dense<0> : tensor<i64>
        %129 = stablehlo.compare LT, %128, %c_87, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %c_88 = stablehlo.constant dense<64> : tensor<i64>
        %130 = stablehlo.add %128, %c_88 : tensor<i64>
        %131 = stablehlo.select %129, %130, %128 : tensor<i1>, tensor<i64>
        %132 = stablehlo.convert %131 : (tensor<i64>) -> tensor<i32>
        %133 = stablehlo.broadcast_in_dim %132, dims = [] : (tensor<i32>) -> tensor<1xi32>
        %134 = "stablehlo.scatter"(%iterArg_63, %133, %106) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
        ^bb0(%arg3: tensor<i64>, %arg4: tensor<i64>):
          stablehlo.return %arg4 : tensor<i64>
        }) : (tensor<64xi64>, tensor<1xi32>, tensor<i64>) -> tensor<64xi64>
        %c_89 = stablehlo.constant dense<1> : tensor<i64>
        %135 = stablehlo.add %iterArg_59, %c_89 : tensor<i64>
        %c_90 = stablehlo.constant dense<0> : tensor<i64>
        %136 = stablehlo.compare LT, %135, %c_90, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %c_91 = stablehlo.constant dense<64> : tensor<i64>
        %137 = stablehlo.add %135, %c_91 : tensor<i64>
        %138 = stablehlo.select %136, %137, %135 : tensor<i1>, tensor<i64>
        %139 = stablehlo.convert %138 : (tensor<i64>) -> tensor<i32>
        %140 = stablehlo.broadcast_in_dim %139, dims = [] : (tensor<i32>) -> tensor<1xi32>
        %141 = "stablehlo.scatter"(%iterArg_64, %140, %113#8) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
        ^bb0(%arg3: tensor<i64>, %arg4: tensor<i64>):
          stablehlo.return %arg4 : tensor<i64>
        }) : (tensor<64xi64>, tensor<1xi32>, tensor<i64>) -> tensor<64xi64>
        %c_92 = stablehlo.constant dense<1> : tensor<i64>
        %142 = stablehlo.add %iterArg_59, %c_92 : tensor<i64>
        %c_93 = stablehlo.constant dense<1> : tensor<i64>
        %143 = stablehlo.add %iterArg_59, %c_93 : tensor<i64>
        %c_94 = stablehlo.constant dense<0> : tensor<i64>
        %144 = stablehlo.compare LT, %iterArg_59, %c_94, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %145 = stablehlo.convert %iterArg_59 : tensor<i64>
        %c_95 = stablehlo.constant dense<64> : tensor<i64>
        %146 = stablehlo.add %145, %c_95 : tensor<i64>
        %147 = stablehlo.select %144, %146, %iterArg_59 : tensor<i1>, tensor<i64>
        %148 = stablehlo.dynamic_slice %iterArg_60, %147, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
        %149 = stablehlo.reshape %148 : (tensor<1xi64>) -> tensor<i64>
        %150 = stablehlo.add %149, %88 : tensor<i64>
        %c_96 = stablehlo.constant dense<0> : tensor<i64>
        %151 = stablehlo.compare LT, %143, %c_96, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %c_97 = stablehlo.constant dense<64> : tensor<i64>
        %152 = stablehlo.add %143, %c_97 : tensor<i64>
        %153 = stablehlo.select %151, %152, %143 : tensor<i1>, tensor<i64>
        %154 = stablehlo.convert %153 : (tensor<i64>) -> tensor<i32>
        %155 = stablehlo.broadcast_in_dim %154, dims = [] : (tensor<i32>) -> tensor<1xi32>
        %156 = "stablehlo.scatter"(%iterArg_60, %155, %150) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
        ^bb0(%arg3: tensor<i64>, %arg4: tensor<i64>):
          stablehlo.return %arg4 : tensor<i64>
        }) : (tensor<64xi64>, tensor<1xi32>, tensor<i64>) -> tensor<64xi64>
        stablehlo.return %iterArg_54, %iterArg_55, %iterArg_56, %iterArg_57, %iterArg_58, %142, %156, %120, %127, %134, %141 : tensor<i64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<64xi64>, tensor<64xf64>, tensor<64xi64>, tensor<64xi64>, tensor<64xi64>
      }
      %c_41 = stablehlo.constant dense<0> : tensor<i64>
      %40 = stablehlo.compare LT, %39#5, %c_41, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %41 = stablehlo.convert %39#5 : tensor<i64>
      %c_42 = stablehlo.constant dense<64> : tensor<i64>
      %42 = stablehlo.add %41, %c_42 : tensor<i64>
      %43 = stablehlo.select %40, %42, %39#5 : tensor<i1>, tensor<i64>
      %44 = stablehlo.dynamic_slice %39#7, %43, sizes = [1] : (tensor<64xf64>, tensor<i64>) -> tensor<1xf64>
      %45 = stablehlo.reshape %44 : (tensor<1xf64>) -> tensor<f64>
      %c_43 = stablehlo.constant dense<0> : tensor<i64>
      %46 = stablehlo.compare LT, %39#5, %c_43, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %47 = stablehlo.convert %39#5 : tensor<i64>
      %c_44 = stablehlo.constant dense<64> : tensor<i64>
      %48 = stablehlo.add %47, %c_44 : tensor<i64>
      %49 = stablehlo.select %46, %48, %39#5 : tensor<i1>, tensor<i64>
      %50 = stablehlo.dynamic_slice %39#8, %49, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
      %51 = stablehlo.reshape %50 : (tensor<1xi64>) -> tensor<i64>
      %c_45 = stablehlo.constant dense<0> : tensor<i64>
      %52 = stablehlo.compare LT, %39#5, %c_45, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %53 = stablehlo.convert %39#5 : tensor<i64>
      %c_46 = stablehlo.constant dense<64> : tensor<i64>
      %54 = stablehlo.add %53, %c_46 : tensor<i64>
      %55 = stablehlo.select %52, %54, %39#5 : tensor<i1>, tensor<i64>
      %56 = stablehlo.dynamic_slice %39#9, %55, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
      %57 = stablehlo.reshape %56 : (tensor<1xi64>) -> tensor<i64>
      %c_47 = stablehlo.constant dense<0> : tensor<i64>
      %58 = stablehlo.compare LT, %39#5, %c_47, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %59 = stablehlo.convert %39#5 : tensor<i64>
      %c_48 = stablehlo.constant dense<64> : tensor<i64>
      %60 = stablehlo.add %59, %c_48 : tensor<i64>
      %61 = stablehlo.select %58, %60, %39#5 : tensor<i1>, tensor<i64>
      %62 = stablehlo.dynamic_slice %39#10, %61, sizes = [1] : (tensor<64xi64>, tensor<i64>) -> tensor<1xi64>
      %63 = stablehlo.reshape %62 : (tensor<1xi64>) -> tensor<i64>
      %64 = stablehlo.custom_call @ketjit_gradient(%iterArg_30, %51) {backend_config = "", mhlo.backend_config = {component = 0 : i64}, operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], result_layouts = [dense<0> : tensor<1xindex>]} : (tensor<i64>, tensor<i64>) -> tensor<3xf64>
      %65 = stablehlo.multiply %64, %iterArg_32 : tensor<3xf64>
      %cst_49 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
      %66 = stablehlo.reduce(%65 init: %cst_49) applies stablehlo.add across dimensions = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
      %67 = stablehlo.add %45, %66 : tensor<f64>
      %c_50 = stablehlo.constant dense<3> : tensor<i64>
      %68 = stablehlo.add %51, %c_50 : tensor<i64>
      %c_51 = stablehlo.constant dense<1> : tensor<i64>
      %69 = stablehlo.add %63, %c_51 : tensor<i64>
      %70 = stablehlo.broadcast_in_dim %iterArg, dims = [] : (tensor<f64>) -> tensor<3xf64>
      %71 = stablehlo.multiply %64, %70 : tensor<3xf64>
      %72 = stablehlo.add %iterArg_40, %71 : tensor<3xf64>
      %c_52 = stablehlo.constant dense<1> : tensor<i64>
      %73 = stablehlo.subtract %iterArg_33, %c_52 : tensor<i64>
      %c_53 = stablehlo.constant dense<1> : tensor<i64>
      %74 = stablehlo.subtract %39#5, %c_53 : tensor<i64>
      stablehlo.return %iterArg, %iterArg_30, %iterArg_31, %iterArg_32, %73, %74, %39#6, %39#7, %39#8, %39#9, %39#10, %72 : tensor<f64>, tensor<i64>, tensor<f64>, tensor<3xf64>, tensor<i64>, tensor<i64>, tensor<64xi64>, tensor<64xf64>, tensor<64xi64>, tensor<64xi64>, tensor<64xi64>, tensor<3xf64>
    }
    %cst_26 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %31 = stablehlo.broadcast_in_dim %cst_26, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %32 = stablehlo.broadcast_in_dim %cst_20, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %33 = stablehlo.multiply %5, %32 : tensor<3xf64>
    %34 = stablehlo.reshape %33 : (tensor<3xf64>) -> tensor<3x1xf64>
    %cst_27 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %35 = stablehlo.reduce(%34 init: %cst_27) applies stablehlo.add across dimensions = [1] : (tensor<3x1xf64>, tensor<f64>) -> tensor<3xf64>
    %cst_28 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %36 = stablehlo.pad %35, %cst_28, low = [0], high = [0], interior = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<3xf64>
    %cst_29 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %37 = stablehlo.pad %36, %cst_29, low = [0], high = [0], interior = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<3xf64>
    %38 = stablehlo.add %30#11, %37 : tensor<3xf64>
    return %38 : tensor<3xf64>
  }
  func.func private @floor_divide_1(%arg0: tensor<i64>, %arg1: tensor<i64>) -> tensor<i64> {
    %0 = stablehlo.convert %arg1 : tensor<i64>
    %1 = stablehlo.divide %arg0, %0 : tensor<i64>
    %2 = stablehlo.sign %arg0 : tensor<i64>
    %3 = stablehlo.sign %0 : tensor<i64>
    %4 = stablehlo.compare NE, %2, %3, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %5 = stablehlo.remainder %arg0, %0 : tensor<i64>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %6 = stablehlo.compare NE, %5, %c, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %7 = stablehlo.and %4, %6 : tensor<i1>
    %c_0 = stablehlo.constant dense<1> : tensor<i64>
    %8 = stablehlo.subtract %1, %c_0 : tensor<i64>
    %9 = call @_where_2(%7, %8, %1) : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %9 : tensor<i64>
  }
  func.func private @_where_2(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<i64>) -> tensor<i64> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<i64>
    return %0 : tensor<i64>
  }
  func.func private @_where_3(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<i64>) -> tensor<i64> {
    %0 = stablehlo.convert %arg1 : tensor<i64>
    %1 = stablehlo.select %arg0, %0, %arg2 : tensor<i1>, tensor<i64>
    return %1 : tensor<i64>
  }
}
