module @jit_circuit attributes {ketjit.version = 1 : i64, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3xf64>, %arg1: tensor<i64>) -> (tensor<3xf64> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<[[0.000000e+00, 1.000000e+00], [0.000000e+00, 0.000000e+00]]> : tensor<2x2xf64>
    %c = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_0 = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_1 = stablehlo.constant dense<[0, 1, 2]> : tensor<3xi64>
    %0 = stablehlo.broadcast_in_dim %c_1, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %c_2 = stablehlo.constant dense<[1, 2, 0]> : tensor<3xi64>
    %1 = stablehlo.broadcast_in_dim %c_2, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %cst_3 = stablehlo.constant dense<1.000000e+00> : tensor<1x1xf64>
    %2 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<3xf64>) -> tensor<3x1xf64>
    %3 = stablehlo.reshape %2 : (tensor<3x1xf64>) -> tensor<3xf64>
    %c_4 = stablehlo.constant dense<2> : tensor<i64>
    %4 = stablehlo.compare GT, %arg1, %c_4, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %5 = stablehlo.reshape %4 : (tensor<i1>) -> tensor<1xi1>
    %6 = stablehlo.convert %5 : (tensor<1xi1>) -> tensor<1xi64>
    %7 = stablehlo.reshape %4 : (tensor<i1>) -> tensor<i1>
    %8 = stablehlo.not %7 : tensor<i1>
    %9 = stablehlo.reshape %8 : (tensor<i1>) -> tensor<1xi1>
    %10 = stablehlo.convert %9 : (tensor<1xi1>) -> tensor<1xi64>
    %11 = stablehlo.slice %arg0 [0:2] : (tensor<3xf64>) -> tensor<2xf64>
    %12 = stablehlo.broadcast_in_dim %11, dims = [0] : (tensor<2xf64>) -> tensor<2x1xf64>
    %13 = stablehlo.reshape %12 : (tensor<2x1xf64>) -> tensor<2xf64>
    %14 = stablehlo.slice %arg0 [2:3] : (tensor<3xf64>) -> tensor<1xf64>
    %15 = stablehlo.reshape %14 : (tensor<1xf64>) -> tensor<f64>
    %cst_5 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
    %16 = stablehlo.divide %15, %cst_5 : tensor<f64>
    %cst_6 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %17 = stablehlo.subtract %cst_6, %16 : tensor<f64>
    %cst_7 = stablehlo.constant dense<9.9999999999999999E-15> : tensor<f64>
    %18 = stablehlo.add %17, %cst_7 : tensor<f64>
    %19 = stablehlo.sqrt %18 : tensor<f64>
    %cst_8 = stablehlo.constant dense<5.000000e-01> : tensor<f64>
    %20 = stablehlo.divide %cst_8, %19 : tensor<f64>
    %cst_9 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %21 = stablehlo.broadcast_in_dim %cst_9, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %22 = stablehlo.broadcast_in_dim %19, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %23 = stablehlo.concatenate %21, %22, dim = 0 : (tensor<1xf64>, tensor<1xf64>) -> tensor<2xf64>
    %24:2 = call @_diag(%23) : (tensor<2xf64>) -> (tensor<2x2xf64>, tensor<2x2xi1>)
    %cst_10 = stablehlo.constant dense<9.9999999999999999E-15> : tensor<f64>
    %25 = stablehlo.add %16, %cst_10 : tensor<f64>
    %26 = stablehlo.sqrt %25 : tensor<f64>
    %cst_11 = stablehlo.constant dense<5.000000e-01> : tensor<f64>
    %27 = stablehlo.divide %cst_11, %26 : tensor<f64>
    %28 = stablehlo.broadcast_in_dim %26, dims = [] : (tensor<f64>) -> tensor<2x2xf64>
    %29 = stablehlo.multiply %28, %cst : tensor<2x2xf64>
    %30 = stablehlo.broadcast_in_dim %24#0, dims = [1, 2] : (tensor<2x2xf64>) -> tensor<1x2x2xf64>
    %31 = stablehlo.broadcast_in_dim %29, dims = [1, 2] : (tensor<2x2xf64>) -> tensor<1x2x2xf64>
    %32 = stablehlo.concatenate %30, %31, dim = 0 : (tensor<1x2x2xf64>, tensor<1x2x2xf64>) -> tensor<2x2x2xf64>
    %33 = stablehlo.broadcast_in_dim %32, dims = [0, 1, 3] : (tensor<2x2x2xf64>) -> tensor<2x2x1x2x1xf64>
    %34 = stablehlo.broadcast_in_dim %32, dims = [0, 2, 4] : (tensor<2x2x2xf64>) -> tensor<2x1x2x1x2xf64>
    %35 = stablehlo.broadcast_in_dim %33, dims = [0, 1, 2, 3, 4] : (tensor<2x2x1x2x1xf64>) -> tensor<2x2x2x2x2xf64>
    %36 = stablehlo.broadcast_in_dim %34, dims = [0, 1, 2, 3, 4] : (tensor<2x1x2x1x2xf64>) -> tensor<2x2x2x2x2xf64>
    %37 = stablehlo.multiply %35, %36 : tensor<2x2x2x2x2xf64>
    %cst_12 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %38 = stablehlo.reduce(%37 init: %cst_12) applies stablehlo.add across dimensions = [0] : (tensor<2x2x2x2x2xf64>, tensor<f64>) -> tensor<2x2x2x2xf64>
    %39 = stablehlo.reshape %38 : (tensor<2x2x2x2xf64>) -> tensor<16xf64>
    %cst_13 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %40 = stablehlo.broadcast_in_dim %cst_13, dims = [] : (tensor<f64>) -> tensor<16xf64>
    %41 = stablehlo.broadcast_in_dim %39, dims = [0] : (tensor<16xf64>) -> tensor<16x1xf64>
    %42 = stablehlo.broadcast_in_dim %40, dims = [0] : (tensor<16xf64>) -> tensor<16x1xf64>
    %43 = stablehlo.concatenate %41, %42, dim = 1 : (tensor<16x1xf64>, tensor<16x1xf64>) -> tensor<16x2xf64>
    %44 = stablehlo.reshape %43 : (tensor<16x2xf64>) -> tensor<32xf64>
    %45 = stablehlo.broadcast_in_dim %3, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %46 = stablehlo.broadcast_in_dim %6, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
    %47 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %48 = stablehlo.broadcast_in_dim %10, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
    %49 = stablehlo.broadcast_in_dim %13, dims = [1] : (tensor<2xf64>) -> tensor<1x2xf64>
    %50 = stablehlo.broadcast_in_dim %44, dims = [1] : (tensor<32xf64>) -> tensor<1x32xf64>
    %51 = stablehlo.reshape %c_0 : (tensor<1x1xi64>) -> tensor<i64>
    %52:10 = call @qnode(%c, %51, %45, %0, %1, %46, %47, %48, %49, %50, %cst_3) : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x1xi64>, tensor<1x2xf64>, tensor<1x32xf64>, tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x2xf64>, tensor<1x32xf64>)
    %53 = stablehlo.broadcast_in_dim %52#0, dims = [] : (tensor<i64>) -> tensor<1x1xi64>
    %cst_14 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %54 = stablehlo.reshape %cst_14 : (tensor<f64>) -> tensor<1xf64>
    %55 = stablehlo.reshape %54 : (tensor<1xf64>) -> tensor<1x1xf64>
    %cst_15 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %56 = stablehlo.reduce(%55 init: %cst_15) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %57 = stablehlo.broadcast_in_dim %56, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %58 = stablehlo.broadcast_in_dim %57, dims = [0] : (tensor<1xf64>) -> tensor<1x32xf64>
    %cst_16 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %59 = stablehlo.reduce(%55 init: %cst_16) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %60 = stablehlo.broadcast_in_dim %59, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %61 = stablehlo.broadcast_in_dim %60, dims = [0] : (tensor<1xf64>) -> tensor<1x2xf64>
    %cst_17 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %62 = stablehlo.reduce(%55 init: %cst_17) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %63 = stablehlo.broadcast_in_dim %62, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %64 = stablehlo.broadcast_in_dim %63, dims = [0] : (tensor<1xf64>) -> tensor<1x3xf64>
    %cst_18 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %65 = stablehlo.reduce(%55 init: %cst_18) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %66 = stablehlo.broadcast_in_dim %65, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %67 = stablehlo.broadcast_in_dim %66, dims = [0] : (tensor<1xf64>) -> tensor<1x3xf64>
    %68 = stablehlo.multiply %52#9, %58 : tensor<1x32xf64>
    %69 = stablehlo.multiply %52#8, %61 : tensor<1x2xf64>
    %70 = stablehlo.multiply %52#6, %64 : tensor<1x3xf64>
    %71 = stablehlo.multiply %52#2, %67 : tensor<1x3xf64>
    %cst_19 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %72 = stablehlo.reduce(%68 init: %cst_19) applies stablehlo.add across dimensions = [0] : (tensor<1x32xf64>, tensor<f64>) -> tensor<32xf64>
    %cst_20 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %73 = stablehlo.reduce(%69 init: %cst_20) applies stablehlo.add across dimensions = [0] : (tensor<1x2xf64>, tensor<f64>) -> tensor<2xf64>
    %cst_21 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %74 = stablehlo.reduce(%70 init: %cst_21) applies stablehlo.add across dimensions = [0] : (tensor<1x3xf64>, tensor<f64>) -> tensor<3xf64>
    %cst_22 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %75 = stablehlo.reduce(%71 init: %cst_22) applies stablehlo.add across dimensions = [0] : (tensor<1x3xf64>, tensor<f64>) -> tensor<3xf64>
    %76 = stablehlo.reshape %72 : (tensor<32xf64>) -> tensor<16x2xf64>
    %77 = stablehlo.slice %76 [0:16, 0:1] : (tensor<16x2xf64>) -> tensor<16x1xf64>
    %78 = stablehlo.reshape %77 : (tensor<16x1xf64>) -> tensor<16xf64>
    %79 = stablehlo.slice %76 [0:16, 1:2] : (tensor<16x2xf64>) -> tensor<16x1xf64>
    %80 = stablehlo.reshape %79 : (tensor<16x1xf64>) -> tensor<16xf64>
    %81 = stablehlo.reshape %78 : (tensor<16xf64>) -> tensor<2x2x2x2xf64>
    %82 = stablehlo.broadcast_in_dim %81, dims = [1, 2, 3, 4] : (tensor<2x2x2x2xf64>) -> tensor<2x2x2x2x2xf64>
    %83 = stablehlo.broadcast_in_dim %33, dims = [0, 1, 2, 3, 4] : (tensor<2x2x1x2x1xf64>) -> tensor<2x2x2x2x2xf64>
    %84 = stablehlo.multiply %83, %82 : tensor<2x2x2x2x2xf64>
    %cst_23 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %85 = stablehlo.reduce(%84 init: %cst_23) applies stablehlo.add across dimensions = [1, 3] : (tensor<2x2x2x2x2xf64>, tensor<f64>) -> tensor<2x2x2xf64>
    %86 = stablehlo.reshape %85 : (tensor<2x2x2xf64>) -> tensor<2x1x2x1x2xf64>
    %87 = stablehlo.broadcast_in_dim %34, dims = [0, 1, 2, 3, 4] : (tensor<2x1x2x1x2xf64>) -> tensor<2x2x2x2x2xf64>
    %88 = stablehlo.multiply %82, %87 : tensor<2x2x2x2x2xf64>
    %cst_24 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %89 = stablehlo.reduce(%88 init: %cst_24) applies stablehlo.add across dimensions = [2, 4] : (tensor<2x2x2x2x2xf64>, tensor<f64>) -> tensor<2x2x2xf64>
    %90 = stablehlo.reshape %89 : (tensor<2x2x2xf64>) -> tensor<2x2x1x2x1xf64>
    %cst_25 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %91 = stablehlo.reduce(%86 init: %cst_25) applies stablehlo.add across dimensions = [1, 3] : (tensor<2x1x2x1x2xf64>, tensor<f64>) -> tensor<2x2x2xf64>
    %cst_26 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %92 = stablehlo.reduce(%90 init: %cst_26) applies stablehlo.add across dimensions = [2, 4] : (tensor<2x2x1x2x1xf64>, tensor<f64>) -> tensor<2x2x2xf64>
    %93 = stablehlo.add %91, %92 : tensor<2x2x2xf64>
    %94 = stablehlo.slice %93 [0:1, 0:2, 0:2] : (tensor<2x2x2xf64>) -> tensor<1x2x2xf64>
    %95 = stablehlo.slice %93 [1:2, 0:2, 0:2] : (tensor<2x2x2xf64>) -> tensor<1x2x2xf64>
    %cst_27 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %96 = stablehlo.reduce(%95 init: %cst_27) applies stablehlo.add across dimensions = [0] : (tensor<1x2x2xf64>, tensor<f64>) -> tensor<2x2xf64>
    %cst_28 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %97 = stablehlo.reduce(%94 init: %cst_28) applies stablehlo.add across dimensions = [0] : (tensor<1x2x2xf64>, tensor<f64>) -> tensor<2x2xf64>
    %98 = stablehlo.multiply %96, %cst : tensor<2x2xf64>
    %cst_29 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %99 = stablehlo.reduce(%98 init: %cst_29) applies stablehlo.add across dimensions = [0, 1] : (tensor<2x2xf64>, tensor<f64>) -> tensor<f64>
    %100 = stablehlo.multiply %99, %27 : tensor<f64>
    %101 = call @_diag_0(%24#1, %97) : (tensor<2x2xi1>, tensor<2x2xf64>) -> tensor<2xf64>
    %102 = stablehlo.slice %101 [0:1] : (tensor<2xf64>) -> tensor<1xf64>
    %103 = stablehlo.reshape %102 : (tensor<1xf64>) -> tensor<f64>
    %104 = stablehlo.slice %101 [1:2] : (tensor<2xf64>) -> tensor<1xf64>
    %105 = stablehlo.reshape %104 : (tensor<1xf64>) -> tensor<f64>
    %106 = stablehlo.multiply %105, %20 : tensor<f64>
    %107 = stablehlo.negate %106 : tensor<f64>
    %108 = stablehlo.add %100, %107 : tensor<f64>
    %cst_30 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
    %109 = stablehlo.divide %108, %cst_30 : tensor<f64>
    %110 = stablehlo.broadcast_in_dim %109, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %cst_31 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %111 = stablehlo.pad %110, %cst_31, low = [2], high = [0], interior = [0] : (tensor<1xf64>, tensor<f64>) -> tensor<3xf64>
    %112 = stablehlo.add %74, %111 : tensor<3xf64>
    %113 = stablehlo.reshape %73 : (tensor<2xf64>) -> tensor<2x1xf64>
    %cst_32 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %114 = stablehlo.reduce(%113 init: %cst_32) applies stablehlo.add across dimensions = [1] : (tensor<2x1xf64>, tensor<f64>) -> tensor<2xf64>
    %cst_33 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %115 = stablehlo.pad %114, %cst_33, low = [0], high = [1], interior = [0] : (tensor<2xf64>, tensor<f64>) -> tensor<3xf64>
    %116 = stablehlo.add %112, %115 : tensor<3xf64>
    %117 = stablehlo.reshape %75 : (tensor<3xf64>) -> tensor<3x1xf64>
    %cst_34 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %118 = stablehlo.reduce(%117 init: %cst_34) applies stablehlo.add across dimensions = [1] : (tensor<3x1xf64>, tensor<f64>) -> tensor<3xf64>
    %119 = stablehlo.add %116, %118 : tensor<3xf64>
    return %119 : tensor<3xf64>
  }
  func.func private @_diag(%arg0: tensor<2xf64>) -> (tensor<2x2xf64>, tensor<2x2xi1>) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.pad %arg0, %cst, low = [0], high = [0], interior = [0] : (tensor<2xf64>, tensor<f64>) -> tensor<2xf64>
    %1 = stablehlo.iota dim = 0 : tensor<2x2xi64>
    %2 = stablehlo.iota dim = 1 : tensor<2x2xi64>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %3 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i64>) -> tensor<2x2xi64>
    %4 = stablehlo.add %1, %3 : tensor<2x2xi64>
    %5 = stablehlo.compare EQ, %4, %2, SIGNED : (tensor<2x2xi64>, tensor<2x2xi64>) -> tensor<2x2xi1>
    %6 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf64>) -> tensor<2x1xf64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %7 = call @_where(%5, %6, %cst_0) : (tensor<2x2xi1>, tensor<2x1xf64>, tensor<f64>) -> tensor<2x2xf64>
    return %7, %5 : tensor<2x2xf64>, tensor<2x2xi1>
  }
  func.func private @_where(%arg0: tensor<2x2xi1>, %arg1: tensor<2x1xf64>, %arg2: tensor<f64>) -> tensor<2x2xf64> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [0, 1] : (tensor<2x1xf64>) -> tensor<2x2xf64>
    %1 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f64>) -> tensor<2x2xf64>
    %2 = stablehlo.select %arg0, %0, %1 : tensor<2x2xi1>, tensor<2x2xf64>
    return %2 : tensor<2x2xf64>
  }
  func.func private @qnode(%arg0: tensor<1x1xi64>, %arg1: tensor<i64>, %arg2: tensor<1x3xf64>, %arg3: tensor<1x3xi64>, %arg4: tensor<1x3xi64>, %arg5: tensor<1x1xi64>, %arg6: tensor<1x3xf64>, %arg7: tensor<1x1xi64>, %arg8: tensor<1x2xf64>, %arg9: tensor<1x32xf64>, %arg10: tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x2xf64>, tensor<1x32xf64>) {
    %0:10 = "gradient.derivative"(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10) {circuit = @circuit, pull = true} : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x1xi64>, tensor<1x2xf64>, tensor<1x32xf64>, tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x2xf64>, tensor<1x32xf64>)
    return %0#0, %0#1, %0#2, %0#3, %0#4, %0#5, %0#6, %0#7, %0#8, %0#9 : tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x0xf64>, tensor<1x2xf64>, tensor<1x32xf64>
  }
  func.func private @circuit(%arg0: !quantum.state, %arg1: tensor<1x3xf64>, %arg2: tensor<1x3xi64>, %arg3: tensor<1x3xi64>, %arg4: tensor<1x1xi64>, %arg5: tensor<1x3xf64>, %arg6: tensor<1x1xi64>, %arg7: tensor<1x2xf64>, %arg8: tensor<1x32xf64>) -> !quantum.state attributes {quantum.device = {mixed = true, wires = 3 : i64}} {
    %cst = stablehlo.constant dense<[[0.93333333333335333, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.066666666666686664, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.86666666666666669, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.86666666666666669, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.066666666666686664, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.93333333333335333, 0.000000e+00, 1.000000e+00, 1.000000e+00, 1.000000e+00]]> : tensor<1x35xf64>
    %0 = "quantum.bind"(%arg0, %cst, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8) {active = [1, 5, 7, 8], banks = 8 : i64} : (!quantum.state, tensor<1x35xf64>, tensor<1x3xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x1xi64>, tensor<1x2xf64>, tensor<1x32xf64>) -> !quantum.state
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c1 = arith.constant 1 : index
    %1 = scf.for %arg9 = %c0 to %c3 step %c1 iter_args(%arg10 = %0) -> (!quantum.state) {
      %18 = "quantum.gate"(%arg10) {name = "RY", params = [array<i64: 1, 0, 1>], wires = [array<i64: 2, 0, 1>]} : (!quantum.state) -> !quantum.state
      %19 = "quantum.gate"(%18) {name = "CNOT", wires = [array<i64: 2, 0, 1>, array<i64: 3, 0, 1>]} : (!quantum.state) -> !quantum.state
      scf.yield %19 : !quantum.state
    }
    %2 = "quantum.begin_if"(%1) {condition = array<i64: 4, 0, 0>} : (!quantum.state) -> !quantum.state
    %3 = "quantum.gate"(%2) {name = "CRX", params = [array<i64: 5, 1, 0>], wires = [0, 2]} : (!quantum.state) -> !quantum.state
    %4 = "quantum.end_if"(%3) : (!quantum.state) -> !quantum.state
    %5 = "quantum.begin_if"(%4) {condition = array<i64: 6, 0, 0>} : (!quantum.state) -> !quantum.state
    %6 = "quantum.gate"(%5) {name = "RX", params = [array<i64: 5, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
    %7 = "quantum.end_if"(%6) : (!quantum.state) -> !quantum.state
    %8 = "quantum.begin_control"(%7) {values = [1], wires = [0]} : (!quantum.state) -> !quantum.state
    %9 = "quantum.begin_adjoint"(%8) : (!quantum.state) -> !quantum.state
    %c0_0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c1_1 = arith.constant 1 : index
    %10 = scf.for %arg9 = %c0_0 to %c2 step %c1_1 iter_args(%arg10 = %9) -> (!quantum.state) {
      %18 = "quantum.gate"(%arg10) {name = "RX", params = [array<i64: 7, 0, 1>], wires = [1]} : (!quantum.state) -> !quantum.state
      scf.yield %18 : !quantum.state
    }
    %11 = "quantum.end_adjoint"(%10) : (!quantum.state) -> !quantum.state
    %12 = "quantum.end_control"(%11) : (!quantum.state) -> !quantum.state
    %13 = "quantum.gate"(%12) {name = "RZ", params = [array<i64: 5, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %14 = "quantum.gate"(%13) {inverted = true, name = "RZ", params = [array<i64: 5, 2, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %15 = "quantum.gate"(%14) {name = "QubitChannel", params = [array<i64: 8, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
    %16 = "quantum.gate"(%15) {name = "QubitChannel", params = [array<i64: 0, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %17 = "quantum.expval"(%16) {coefficients = [array<i64: 0, 32, 0>, array<i64: 0, 33, 0>, array<i64: 0, 34, 0>], wires = [2, 1, 0], words = ["YZI", "IIZ", "XII"]} : (!quantum.state) -> !quantum.state
    return %17 : !quantum.state
  }
  func.func private @_diag_0(%arg0: tensor<2x2xi1>, %arg1: tensor<2x2xf64>) -> tensor<2xf64> {
    %0 = call @_where_1(%arg0, %arg1) : (tensor<2x2xi1>, tensor<2x2xf64>) -> tensor<2x1xf64>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x1xf64>, tensor<f64>) -> tensor<2xf64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %2 = stablehlo.pad %1, %cst_0, low = [0], high = [0], interior = [0] : (tensor<2xf64>, tensor<f64>) -> tensor<2xf64>
    %3 = stablehlo.slice %2 [0:2] : (tensor<2xf64>) -> tensor<2xf64>
    return %3 : tensor<2xf64>
  }
  func.func private @_where_1(%arg0: tensor<2x2xi1>, %arg1: tensor<2x2xf64>) -> tensor<2x1xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<2x2xf64>
    %1 = stablehlo.select %arg0, %arg1, %0 : tensor<2x2xi1>, tensor<2x2xf64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %2 = stablehlo.reduce(%1 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x2xf64>, tensor<f64>) -> tensor<2xf64>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<2xf64>) -> tensor<2x1xf64>
    return %3 : tensor<2x1xf64>
  }
}
