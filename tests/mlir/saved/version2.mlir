module @jit_circuit attributes {ketjit.version = 2 : i64, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3xf64>, %arg1: tensor<i64>) -> (tensor<3xf64> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_0 = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_1 = stablehlo.constant dense<[0, 1, 2]> : tensor<3xi64>
    %0 = stablehlo.broadcast_in_dim %c_1, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %c_2 = stablehlo.constant dense<[1, 2, 0]> : tensor<3xi64>
    %1 = stablehlo.broadcast_in_dim %c_2, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %c_3 = stablehlo.constant dense<[2, 1, 2, 0]> : tensor<4xi64>
    %2 = stablehlo.broadcast_in_dim %c_3, dims = [1] : (tensor<4xi64>) -> tensor<1x4xi64>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<1x1xf64>
    %c_4 = stablehlo.constant dense<[2, 1, 2, 0]> : tensor<4xi64>
    %c_5 = stablehlo.constant dense<[3, 1]> : tensor<2xi32>
    %c_6 = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_7 = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_8 = stablehlo.constant dense<[0, 1, 2]> : tensor<3xi64>
    %3 = stablehlo.broadcast_in_dim %c_8, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %c_9 = stablehlo.constant dense<[1, 2, 0]> : tensor<3xi64>
    %4 = stablehlo.broadcast_in_dim %c_9, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %c_10 = stablehlo.constant dense<[7, 5, 3, 1]> : tensor<4xi32>
    %c_11 = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_12 = stablehlo.constant dense<0> : tensor<1x1xi64>
    %c_13 = stablehlo.constant dense<[0, 1, 2]> : tensor<3xi64>
    %5 = stablehlo.broadcast_in_dim %c_13, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %c_14 = stablehlo.constant dense<[1, 2, 0]> : tensor<3xi64>
    %6 = stablehlo.broadcast_in_dim %c_14, dims = [1] : (tensor<3xi64>) -> tensor<1x3xi64>
    %cst_15 = stablehlo.constant dense<1.000000e+00> : tensor<4x1xf64>
    %7 = stablehlo.slice %arg0 [2:3] : (tensor<3xf64>) -> tensor<1xf64>
    %8 = stablehlo.reshape %7 : (tensor<1xf64>) -> tensor<f64>
    %cst_16 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
    %9 = stablehlo.divide %8, %cst_16 : tensor<f64>
    %10 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<3xf64>) -> tensor<3x1xf64>
    %11 = stablehlo.reshape %10 : (tensor<3x1xf64>) -> tensor<3xf64>
    %12 = stablehlo.slice %arg0 [0:2] : (tensor<3xf64>) -> tensor<2xf64>
    %13 = stablehlo.broadcast_in_dim %12, dims = [0] : (tensor<2xf64>) -> tensor<2x1xf64>
    %14 = stablehlo.reshape %13 : (tensor<2x1xf64>) -> tensor<2xf64>
    %cst_17 = stablehlo.constant dense<-5.000000e-04> : tensor<f64>
    %15 = stablehlo.compare LT, %9, %cst_17, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
    %cst_18 = stablehlo.constant dense<1.000500e+00> : tensor<f64>
    %16 = stablehlo.compare GT, %9, %cst_18, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
    %17 = stablehlo.or %15, %16 : tensor<i1>
    %c_19 = stablehlo.constant dense<false> : tensor<i1>
    %18 = stablehlo.reduce(%17 init: %c_19) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %19 = stablehlo.convert %18 : (tensor<i1>) -> tensor<i32>
    %c_20 = stablehlo.constant dense<0> : tensor<i32>
    %20 = "stablehlo.case"(%c_20) ({
      %c_87 = stablehlo.constant dense<0> : tensor<i32>
      stablehlo.return %c_87 : tensor<i32>
    }, {
      %c_87 = stablehlo.constant dense<0> : tensor<i32>
      stablehlo.return %c_87 : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    %21 = "stablehlo.case"(%20) ({
      %210 = stablehlo.custom_call @ketjit_check(%19) {backend_config = "", mhlo.backend_config = {message = "saved.py:9: AmplitudeDamping needs a strength in [0, 1]."}, operand_layouts = [dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i32>) -> tensor<i32>
      stablehlo.return %210 : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    %22 = stablehlo.convert %21 : (tensor<i32>) -> tensor<f64>
    %23 = stablehlo.subtract %9, %22 : tensor<f64>
    %24 = stablehlo.reshape %23 : (tensor<f64>) -> tensor<1xf64>
    %cst_21 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %25 = stablehlo.subtract %cst_21, %9 : tensor<f64>
    %cst_22 = stablehlo.constant dense<1.0000001000000001> : tensor<f64>
    %26 = stablehlo.compare GT, %9, %cst_22, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
    %c_23 = stablehlo.constant dense<false> : tensor<i1>
    %27 = stablehlo.reduce(%26 init: %c_23) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %28 = stablehlo.convert %27 : (tensor<i1>) -> tensor<i32>
    %c_24 = stablehlo.constant dense<0> : tensor<i32>
    %29 = "stablehlo.case"(%c_24) ({
      %c_87 = stablehlo.constant dense<0> : tensor<i32>
      stablehlo.return %c_87 : tensor<i32>
    }, {
      %c_87 = stablehlo.constant dense<0> : tensor<i32>
      stablehlo.return %c_87 : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    %30 = "stablehlo.case"(%29) ({
      %210 = stablehlo.custom_call @ketjit_check(%28) {backend_config = "", mhlo.backend_config = {message = "saved.py:9: AmplitudeDamping needs a strength in [0, 1]."}, operand_layouts = [dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i32>) -> tensor<i32>
      stablehlo.return %210 : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    %31 = stablehlo.convert %30 : (tensor<i32>) -> tensor<f64>
    %32 = stablehlo.subtract %25, %31 : tensor<f64>
    %cst_25 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %33 = stablehlo.compare GE, %9, %cst_25, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
    %c_26 = stablehlo.constant dense<1> : tensor<i64>
    %34 = call @_where(%33, %c_26, %32) : (tensor<i1>, tensor<i64>, tensor<f64>) -> tensor<f64>
    %35 = stablehlo.sqrt %34 : tensor<f64>
    %cst_27 = stablehlo.constant dense<5.000000e-01> : tensor<f64>
    %36 = stablehlo.divide %cst_27, %35 : tensor<f64>
    %c_28 = stablehlo.constant dense<0> : tensor<i32>
    %c_29 = stablehlo.constant dense<2> : tensor<i32>
    %37 = stablehlo.and %c_28, %c_29 : tensor<i32>
    %c_30 = stablehlo.constant dense<0> : tensor<i32>
    %38 = stablehlo.compare NE, %37, %c_30, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %c_31 = stablehlo.constant dense<0> : tensor<i32>
    %c_32 = stablehlo.constant dense<4> : tensor<i32>
    %39 = stablehlo.and %c_31, %c_32 : tensor<i32>
    %c_33 = stablehlo.constant dense<0> : tensor<i32>
    %40 = stablehlo.compare NE, %39, %c_33, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %41 = call @_where_0(%40, %32, %32) : (tensor<i1>, tensor<f64>, tensor<f64>) -> tensor<f64>
    %cst_34 = stablehlo.constant dense<0.34108850619643627> : tensor<f64>
    %42 = stablehlo.add %cst_34, %41 : tensor<f64>
    %c_35 = stablehlo.constant dense<0> : tensor<i64>
    %43 = call @_where_1(%38, %42, %c_35) : (tensor<i1>, tensor<f64>, tensor<i64>) -> tensor<f64>
    %44 = call @_where_2(%33, %43, %35) : (tensor<i1>, tensor<f64>, tensor<f64>) -> tensor<f64>
    %45 = stablehlo.reshape %44 : (tensor<f64>) -> tensor<1xf64>
    %c_36 = stablehlo.constant dense<2> : tensor<i64>
    %46 = stablehlo.compare GT, %arg1, %c_36, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %47 = stablehlo.reshape %46 : (tensor<i1>) -> tensor<1xi1>
    %48 = stablehlo.convert %47 : (tensor<1xi1>) -> tensor<1xi64>
    %49 = stablehlo.reshape %46 : (tensor<i1>) -> tensor<i1>
    %50 = stablehlo.not %49 : tensor<i1>
    %51 = stablehlo.reshape %50 : (tensor<i1>) -> tensor<1xi1>
    %52 = stablehlo.convert %51 : (tensor<1xi1>) -> tensor<1xi64>
    %53 = stablehlo.reshape %arg1 : (tensor<i64>) -> tensor<1xi64>
    %54 = stablehlo.broadcast_in_dim %11, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %55 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %56 = stablehlo.broadcast_in_dim %14, dims = [1] : (tensor<2xf64>) -> tensor<1x2xf64>
    %57 = stablehlo.broadcast_in_dim %24, dims = [1] : (tensor<1xf64>) -> tensor<1x1xf64>
    %58 = stablehlo.broadcast_in_dim %45, dims = [1] : (tensor<1xf64>) -> tensor<1x1xf64>
    %59 = stablehlo.broadcast_in_dim %48, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
    %60 = stablehlo.broadcast_in_dim %52, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
    %61 = stablehlo.broadcast_in_dim %53, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
    %62 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %63 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
    %64 = stablehlo.reshape %c_0 : (tensor<1x1xi64>) -> tensor<i64>
    %65:15 = call @qnode(%c, %64, %54, %55, %56, %57, %58, %0, %1, %59, %60, %61, %62, %63, %2, %cst) : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>, tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x0xf64>)
    %66 = stablehlo.broadcast_in_dim %65#0, dims = [] : (tensor<i64>) -> tensor<1x1xi64>
    %67 = stablehlo.broadcast_in_dim %9, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %cst_37 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %68 = stablehlo.broadcast_in_dim %cst_37, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %69 = stablehlo.compare GE, %67, %68, FLOAT : (tensor<1xf64>, tensor<1xf64>) -> tensor<1xi1>
    %c_38 = stablehlo.constant dense<false> : tensor<i1>
    %70 = stablehlo.reduce(%69 init: %c_38) applies stablehlo.or across dimensions = [0] : (tensor<1xi1>, tensor<i1>) -> tensor<i1>
    %c_39 = stablehlo.constant dense<false> : tensor<i1>
    %71 = stablehlo.reduce(%70 init: %c_39) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %c_40 = stablehlo.constant dense<false> : tensor<i1>
    %72 = stablehlo.or %c_40, %71 : tensor<i1>
    %73 = stablehlo.convert %72 : (tensor<i1>) -> tensor<i32>
    %74:2 = "stablehlo.case"(%73) ({
      %c_87 = stablehlo.constant dense<false> : tensor<i1>
      %210 = stablehlo.broadcast_in_dim %c_87, dims = [] : (tensor<i1>) -> tensor<3xi1>
      %c_88 = stablehlo.constant dense<false> : tensor<i1>
      %211 = stablehlo.broadcast_in_dim %c_88, dims = [] : (tensor<i1>) -> tensor<1xi1>
      stablehlo.return %210, %211 : tensor<3xi1>, tensor<1xi1>
    }, {
      %210 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<3xf64>) -> tensor<3x1xf64>
      %211 = stablehlo.reshape %210 : (tensor<3x1xf64>) -> tensor<3xf64>
      %212 = stablehlo.slice %arg0 [0:2] : (tensor<3xf64>) -> tensor<2xf64>
      %213 = stablehlo.broadcast_in_dim %212, dims = [0] : (tensor<2xf64>) -> tensor<2x1xf64>
      %214 = stablehlo.reshape %213 : (tensor<2x1xf64>) -> tensor<2xf64>
      %215 = stablehlo.slice %arg0 [2:3] : (tensor<3xf64>) -> tensor<1xf64>
      %216 = stablehlo.reshape %215 : (tensor<1xf64>) -> tensor<f64>
      %cst_87 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
      %217 = stablehlo.divide %216, %cst_87 : tensor<f64>
      %cst_88 = stablehlo.constant dense<-5.000000e-04> : tensor<f64>
      %218 = stablehlo.compare LT, %217, %cst_88, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %cst_89 = stablehlo.constant dense<1.000500e+00> : tensor<f64>
      %219 = stablehlo.compare GT, %217, %cst_89, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %220 = stablehlo.or %218, %219 : tensor<i1>
      %c_90 = stablehlo.constant dense<false> : tensor<i1>
      %221 = stablehlo.reduce(%220 init: %c_90) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
      %222 = stablehlo.convert %221 : (tensor<i1>) -> tensor<i32>
      %c_91 = stablehlo.constant dense<0> : tensor<i32>
      %223 = "stablehlo.case"(%c_91) ({
        %c_108 = stablehlo.constant dense<0> : tensor<i32>
        stablehlo.return %c_108 : tensor<i32>
      }, {
        %c_108 = stablehlo.constant dense<0> : tensor<i32>
        stablehlo.return %c_108 : tensor<i32>
      }) : (tensor<i32>) -> tensor<i32>
      %224 = "stablehlo.case"(%223) ({
        %290 = stablehlo.custom_call @ketjit_check(%222) {backend_config = "", mhlo.backend_config = {message = "saved.py:9: AmplitudeDamping needs a strength in [0, 1]."}, operand_layouts = [dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i32>) -> tensor<i32>
        stablehlo.return %290 : tensor<i32>
      }) : (tensor<i32>) -> tensor<i32>
      %225 = stablehlo.convert %224 : (tensor<i32>) -> tensor<f64>
      %226 = stablehlo.subtract %217, %225 : tensor<f64>
      %227 = stablehlo.reshape %226 : (tensor<f64>) -> tensor<1xf64>
      %cst_92 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
      %228 = stablehlo.subtract %cst_92, %217 : tensor<f64>
      %cst_93 = stablehlo.constant dense<1.0000001000000001> : tensor<f64>
      %229 = stablehlo.compare GT, %217, %cst_93, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %c_94 = stablehlo.constant dense<false> : tensor<i1>
      %230 = stablehlo.reduce(%229 init: %c_94) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
      %231 = stablehlo.convert %230 : (tensor<i1>) -> tensor<i32>
      %c_95 = stablehlo.constant dense<0> : tensor<i32>
      %232 = "stablehlo.case"(%c_95) ({
        %c_108 = stablehlo.constant dense<0> : tensor<i32>
        stablehlo.return %c_108 : tensor<i32>
      }, {
        %c_108 = stablehlo.constant dense<0> : tensor<i32>
        stablehlo.return %c_108 : tensor<i32>
      }) : (tensor<i32>) -> tensor<i32>
      %233 = "stablehlo.case"(%232) ({
        %290 = stablehlo.custom_call @ketjit_check(%231) {backend_config = "", mhlo.backend_config = {message = "saved.py:9: AmplitudeDamping needs a strength in [0, 1]."}, operand_layouts = [dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i32>) -> tensor<i32>
        stablehlo.return %290 : tensor<i32>
      }) : (tensor<i32>) -> tensor<i32>
      %234 = stablehlo.convert %233 : (tensor<i32>) -> tensor<f64>
      %235 = stablehlo.subtract %228, %234 : tensor<f64>
      %cst_96 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
      %236 = stablehlo.compare GE, %217, %cst_96, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %c_97 = stablehlo.constant dense<1> : tensor<i64>
      %237 = func.call @_where_3(%236, %c_97, %235) : (tensor<i1>, tensor<i64>, tensor<f64>) -> tensor<f64>
      %238 = stablehlo.sqrt %237 : tensor<f64>
      %c_98 = stablehlo.constant dense<2> : tensor<i32>
      %239 = stablehlo.broadcast_in_dim %c_98, dims = [] : (tensor<i32>) -> tensor<2xi32>
      %240 = stablehlo.and %c_5, %239 : tensor<2xi32>
      %c_99 = stablehlo.constant dense<0> : tensor<i32>
      %241 = stablehlo.broadcast_in_dim %c_99, dims = [] : (tensor<i32>) -> tensor<2xi32>
      %242 = stablehlo.compare NE, %240, %241, SIGNED : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
      %c_100 = stablehlo.constant dense<4> : tensor<i32>
      %243 = stablehlo.broadcast_in_dim %c_100, dims = [] : (tensor<i32>) -> tensor<2xi32>
      %244 = stablehlo.and %c_5, %243 : tensor<2xi32>
      %c_101 = stablehlo.constant dense<0> : tensor<i32>
      %245 = stablehlo.broadcast_in_dim %c_101, dims = [] : (tensor<i32>) -> tensor<2xi32>
      %246 = stablehlo.compare NE, %244, %245, SIGNED : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
      %247 = func.call @_where_4(%246, %235, %235) : (tensor<2xi1>, tensor<f64>, tensor<f64>) -> tensor<2xf64>
      %cst_102 = stablehlo.constant dense<0.34108850619643627> : tensor<f64>
      %248 = stablehlo.broadcast_in_dim %cst_102, dims = [] : (tensor<f64>) -> tensor<2xf64>
      %249 = stablehlo.add %248, %247 : tensor<2xf64>
      %c_103 = stablehlo.constant dense<0> : tensor<i64>
      %250 = func.call @_where_5(%242, %249, %c_103) : (tensor<2xi1>, tensor<2xf64>, tensor<i64>) -> tensor<2xf64>
      %251 = func.call @_where_6(%236, %250, %238) : (tensor<i1>, tensor<2xf64>, tensor<f64>) -> tensor<2xf64>
      %252 = stablehlo.reshape %251 : (tensor<2xf64>) -> tensor<2x1xf64>
      %c_104 = stablehlo.constant dense<2> : tensor<i64>
      %253 = stablehlo.compare GT, %arg1, %c_104, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %254 = stablehlo.reshape %253 : (tensor<i1>) -> tensor<1xi1>
      %255 = stablehlo.convert %254 : (tensor<1xi1>) -> tensor<1xi64>
      %256 = stablehlo.reshape %253 : (tensor<i1>) -> tensor<i1>
      %257 = stablehlo.not %256 : tensor<i1>
      %258 = stablehlo.reshape %257 : (tensor<i1>) -> tensor<1xi1>
      %259 = stablehlo.convert %258 : (tensor<1xi1>) -> tensor<1xi64>
      %260 = stablehlo.reshape %arg1 : (tensor<i64>) -> tensor<1xi64>
      %261 = stablehlo.broadcast_in_dim %211, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
      %262 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
      %263 = stablehlo.broadcast_in_dim %214, dims = [1] : (tensor<2xf64>) -> tensor<1x2xf64>
      %264 = stablehlo.broadcast_in_dim %227, dims = [1] : (tensor<1xf64>) -> tensor<1x1xf64>
      %265 = stablehlo.broadcast_in_dim %252, dims = [0, 2] : (tensor<2x1xf64>) -> tensor<2x1x1xf64>
      %266 = stablehlo.broadcast_in_dim %255, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
      %267 = stablehlo.broadcast_in_dim %259, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
      %268 = stablehlo.broadcast_in_dim %260, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
      %269 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
      %270 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
      %271 = stablehlo.broadcast_in_dim %c_4, dims = [1] : (tensor<4xi64>) -> tensor<1x4xi64>
      %272 = stablehlo.reshape %265 : (tensor<2x1x1xf64>) -> tensor<2x1xf64>
      %273 = stablehlo.reshape %c_7 : (tensor<1x1xi64>) -> tensor<i64>
      %274:2 = func.call @qnode_0(%c_6, %273, %261, %262, %263, %264, %272, %3, %4, %266, %267, %268, %269, %270, %271) : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<2x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>) -> (tensor<i64>, tensor<2x1xf64>)
      %275 = stablehlo.broadcast_in_dim %274#0, dims = [] : (tensor<i64>) -> tensor<2x1xi64>
      %276 = stablehlo.reshape %274#1 : (tensor<2x1xf64>) -> tensor<2x1x1xf64>
      %277 = stablehlo.reshape %276 : (tensor<2x1x1xf64>) -> tensor<2x1xf64>
      %278 = stablehlo.slice %277 [0:1, 0:1] : (tensor<2x1xf64>) -> tensor<1x1xf64>
      %279 = stablehlo.reshape %278 : (tensor<1x1xf64>) -> tensor<1xf64>
      %280 = stablehlo.slice %277 [1:2, 0:1] : (tensor<2x1xf64>) -> tensor<1x1xf64>
      %281 = stablehlo.reshape %280 : (tensor<1x1xf64>) -> tensor<1xf64>
      %282 = stablehlo.subtract %279, %281 : tensor<1xf64>
      %283 = stablehlo.abs %282 : tensor<1xf64>
      %cst_105 = stablehlo.constant dense<1.000000e-09> : tensor<f64>
      %284 = stablehlo.broadcast_in_dim %cst_105, dims = [] : (tensor<f64>) -> tensor<1xf64>
      %285 = stablehlo.compare GT, %283, %284, FLOAT : (tensor<1xf64>, tensor<1xf64>) -> tensor<1xi1>
      %c_106 = stablehlo.constant dense<false> : tensor<i1>
      %286 = stablehlo.reduce(%285 init: %c_106) applies stablehlo.or across dimensions = [0] : (tensor<1xi1>, tensor<i1>) -> tensor<i1>
      %c_107 = stablehlo.constant dense<false> : tensor<i1>
      %287 = stablehlo.or %c_107, %286 : tensor<i1>
      %288 = stablehlo.convert %287 : (tensor<i1>) -> tensor<i32>
      %289 = "stablehlo.case"(%288) ({
        %c_108 = stablehlo.constant dense<false> : tensor<i1>
        %290 = stablehlo.broadcast_in_dim %c_108, dims = [] : (tensor<i1>) -> tensor<3xi1>
        stablehlo.return %290 : tensor<3xi1>
      }, {
        %290 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<3xf64>) -> tensor<3x1xf64>
        %291 = stablehlo.reshape %290 : (tensor<3x1xf64>) -> tensor<3xf64>
        %292 = stablehlo.slice %arg0 [0:2] : (tensor<3xf64>) -> tensor<2xf64>
        %293 = stablehlo.broadcast_in_dim %292, dims = [0] : (tensor<2xf64>) -> tensor<2x1xf64>
        %294 = stablehlo.reshape %293 : (tensor<2x1xf64>) -> tensor<2xf64>
        %295 = stablehlo.slice %arg0 [2:3] : (tensor<3xf64>) -> tensor<1xf64>
        %296 = stablehlo.reshape %295 : (tensor<1xf64>) -> tensor<f64>
        %cst_108 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
        %297 = stablehlo.divide %296, %cst_108 : tensor<f64>
        %cst_109 = stablehlo.constant dense<-5.000000e-04> : tensor<f64>
        %298 = stablehlo.compare LT, %297, %cst_109, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
        %cst_110 = stablehlo.constant dense<1.000500e+00> : tensor<f64>
        %299 = stablehlo.compare GT, %297, %cst_110, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
        %300 = stablehlo.or %298, %299 : tensor<i1>
        %c_111 = stablehlo.constant dense<false> : tensor<i1>
        %301 = stablehlo.reduce(%300 init: %c_111) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
        %302 = stablehlo.convert %301 : (tensor<i1>) -> tensor<i32>
        %c_112 = stablehlo.constant dense<0> : tensor<i32>
        %303 = "stablehlo.case"(%c_112) ({
          %c_163 = stablehlo.constant dense<0> : tensor<i32>
          stablehlo.return %c_163 : tensor<i32>
        }, {
          %c_163 = stablehlo.constant dense<0> : tensor<i32>
          stablehlo.return %c_163 : tensor<i32>
        }) : (tensor<i32>) -> tensor<i32>
        %304 = "stablehlo.case"(%303) ({
          %476 = stablehlo.custom_call @ketjit_check(%302) {backend_config = "", mhlo.backend_config = {message = "saved.py:9: AmplitudeDamping needs a strength in [0, 1]."}, operand_layouts = [dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i32>) -> tensor<i32>
          stablehlo.return %476 : tensor<i32>
        }) : (tensor<i32>) -> tensor<i32>
        %305 = stablehlo.convert %304 : (tensor<i32>) -> tensor<f64>
        %306 = stablehlo.subtract %297, %305 : tensor<f64>
        %307 = stablehlo.reshape %306 : (tensor<f64>) -> tensor<1xf64>
        %cst_113 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
        %308 = stablehlo.subtract %cst_113, %297 : tensor<f64>
        %cst_114 = stablehlo.constant dense<1.0000001000000001> : tensor<f64>
        %309 = stablehlo.compare GT, %297, %cst_114, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
        %c_115 = stablehlo.constant dense<false> : tensor<i1>
        %310 = stablehlo.reduce(%309 init: %c_115) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
        %311 = stablehlo.convert %310 : (tensor<i1>) -> tensor<i32>
        %c_116 = stablehlo.constant dense<0> : tensor<i32>
        %312 = "stablehlo.case"(%c_116) ({
          %c_163 = stablehlo.constant dense<0> : tensor<i32>
          stablehlo.return %c_163 : tensor<i32>
        }, {
          %c_163 = stablehlo.constant dense<0> : tensor<i32>
          stablehlo.return %c_163 : tensor<i32>
        }) : (tensor<i32>) -> tensor<i32>
        %313 = "stablehlo.case"(%312) ({
          %476 = stablehlo.custom_call @ketjit_check(%311) {backend_config = "", mhlo.backend_config = {message = "saved.py:9: AmplitudeDamping needs a strength in [0, 1]."}, operand_layouts = [dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i32>) -> tensor<i32>
          stablehlo.return %476 : tensor<i32>
        }) : (tensor<i32>) -> tensor<i32>
        %314 = stablehlo.convert %313 : (tensor<i32>) -> tensor<f64>
        %315 = stablehlo.subtract %308, %314 : tensor<f64>
        %cst_117 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
        %316 = stablehlo.compare GE, %297, %cst_117, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
        %c_118 = stablehlo.constant dense<1> : tensor<i64>
        %317 = func.call @_where_7(%316, %c_118, %315) : (tensor<i1>, tensor<i64>, tensor<f64>) -> tensor<f64>
        %318 = stablehlo.sqrt %317 : tensor<f64>
        %cst_119 = stablehlo.constant dense<5.000000e-01> : tensor<f64>
        %319 = stablehlo.divide %cst_119, %318 : tensor<f64>
        %c_120 = stablehlo.constant dense<2> : tensor<i32>
        %320 = stablehlo.broadcast_in_dim %c_120, dims = [] : (tensor<i32>) -> tensor<4xi32>
        %321 = stablehlo.and %c_10, %320 : tensor<4xi32>
        %c_121 = stablehlo.constant dense<0> : tensor<i32>
        %322 = stablehlo.broadcast_in_dim %c_121, dims = [] : (tensor<i32>) -> tensor<4xi32>
        %323 = stablehlo.compare NE, %321, %322, SIGNED : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
        %c_122 = stablehlo.constant dense<4> : tensor<i32>
        %324 = stablehlo.broadcast_in_dim %c_122, dims = [] : (tensor<i32>) -> tensor<4xi32>
        %325 = stablehlo.and %c_10, %324 : tensor<4xi32>
        %c_123 = stablehlo.constant dense<0> : tensor<i32>
        %326 = stablehlo.broadcast_in_dim %c_123, dims = [] : (tensor<i32>) -> tensor<4xi32>
        %327 = stablehlo.compare NE, %325, %326, SIGNED : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
        %328 = func.call @_where_8(%327, %315, %315) : (tensor<4xi1>, tensor<f64>, tensor<f64>) -> tensor<4xf64>
        %cst_124 = stablehlo.constant dense<0.34108850619643627> : tensor<f64>
        %329 = stablehlo.broadcast_in_dim %cst_124, dims = [] : (tensor<f64>) -> tensor<4xf64>
        %330 = stablehlo.add %329, %328 : tensor<4xf64>
        %c_125 = stablehlo.constant dense<0> : tensor<i64>
        %331 = func.call @_where_9(%323, %330, %c_125) : (tensor<4xi1>, tensor<4xf64>, tensor<i64>) -> tensor<4xf64>
        %332 = func.call @_where_10(%316, %331, %318) : (tensor<i1>, tensor<4xf64>, tensor<f64>) -> tensor<4xf64>
        %333 = stablehlo.reshape %332 : (tensor<4xf64>) -> tensor<4x1xf64>
        %c_126 = stablehlo.constant dense<2> : tensor<i64>
        %334 = stablehlo.compare GT, %arg1, %c_126, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
        %335 = stablehlo.reshape %334 : (tensor<i1>) -> tensor<1xi1>
        %336 = stablehlo.convert %335 : (tensor<1xi1>) -> tensor<1xi64>
        %337 = stablehlo.reshape %334 : (tensor<i1>) -> tensor<i1>
        %338 = stablehlo.not %337 : tensor<i1>
        %339 = stablehlo.reshape %338 : (tensor<i1>) -> tensor<1xi1>
        %340 = stablehlo.convert %339 : (tensor<1xi1>) -> tensor<1xi64>
        %341 = stablehlo.reshape %arg1 : (tensor<i64>) -> tensor<1xi64>
        %342 = stablehlo.broadcast_in_dim %291, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
        %343 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
        %344 = stablehlo.broadcast_in_dim %294, dims = [1] : (tensor<2xf64>) -> tensor<1x2xf64>
        %345 = stablehlo.broadcast_in_dim %307, dims = [1] : (tensor<1xf64>) -> tensor<1x1xf64>
        %346 = stablehlo.broadcast_in_dim %333, dims = [0, 2] : (tensor<4x1xf64>) -> tensor<4x1x1xf64>
        %347 = stablehlo.broadcast_in_dim %336, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
        %348 = stablehlo.broadcast_in_dim %340, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
        %349 = stablehlo.broadcast_in_dim %341, dims = [1] : (tensor<1xi64>) -> tensor<1x1xi64>
        %350 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
        %351 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf64>) -> tensor<1x3xf64>
        %352 = stablehlo.broadcast_in_dim %c_4, dims = [1] : (tensor<4xi64>) -> tensor<1x4xi64>
        %353 = stablehlo.reshape %346 : (tensor<4x1x1xf64>) -> tensor<4x1xf64>
        %354 = stablehlo.reshape %c_12 : (tensor<1x1xi64>) -> tensor<i64>
        %355:15 = func.call @qnode_1(%c_11, %354, %342, %343, %344, %345, %353, %5, %6, %347, %348, %349, %350, %351, %352, %cst_15) : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<4x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>, tensor<4x1xf64>) -> (tensor<i64>, tensor<4x1xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<4x2xf64>, tensor<4x1xf64>, tensor<4x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<1x0xf64>)
        %356 = stablehlo.broadcast_in_dim %355#0, dims = [] : (tensor<i64>) -> tensor<4x1xi64>
        %357 = stablehlo.iota dim = 0 : tensor<1xi64>
        %c_127 = stablehlo.constant dense<1> : tensor<i64>
        %358 = stablehlo.broadcast_in_dim %c_127, dims = [] : (tensor<i64>) -> tensor<1xi64>
        %359 = stablehlo.add %358, %357 : tensor<1xi64>
        %360 = stablehlo.convert %359 : (tensor<1xi64>) -> tensor<1xf64>
        %cst_128 = stablehlo.constant dense<1.298980e+01> : tensor<f64>
        %361 = stablehlo.broadcast_in_dim %cst_128, dims = [] : (tensor<f64>) -> tensor<1xf64>
        %362 = stablehlo.multiply %361, %360 : tensor<1xf64>
        %cst_129 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %363 = stablehlo.broadcast_in_dim %cst_129, dims = [] : (tensor<f64>) -> tensor<1xf64>
        %364 = stablehlo.add %363, %362 : tensor<1xf64>
        %365 = stablehlo.sine %364 : tensor<1xf64>
        %cst_130 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
        %366 = stablehlo.broadcast_in_dim %cst_130, dims = [] : (tensor<f64>) -> tensor<1xf64>
        %367 = stablehlo.divide %365, %366 : tensor<1xf64>
        %cst_131 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
        %368 = stablehlo.broadcast_in_dim %cst_131, dims = [] : (tensor<f64>) -> tensor<1xf64>
        %369 = stablehlo.add %368, %367 : tensor<1xf64>
        %370 = stablehlo.convert %369 : tensor<1xf64>
        %371 = stablehlo.iota dim = 0 : tensor<1x1xi64>
        %372 = stablehlo.iota dim = 1 : tensor<1x1xi64>
        %c_132 = stablehlo.constant dense<0> : tensor<i64>
        %373 = stablehlo.broadcast_in_dim %c_132, dims = [] : (tensor<i64>) -> tensor<1x1xi64>
        %374 = stablehlo.add %371, %373 : tensor<1x1xi64>
        %375 = stablehlo.compare EQ, %374, %372, SIGNED : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
        %376 = stablehlo.convert %375 : (tensor<1x1xi1>) -> tensor<1x1xf64>
        %377 = stablehlo.reshape %376 : (tensor<1x1xf64>) -> tensor<1xf64>
        %378 = stablehlo.broadcast_in_dim %377, dims = [0] : (tensor<1xf64>) -> tensor<1x1xf64>
        %379 = stablehlo.broadcast_in_dim %370, dims = [1] : (tensor<1xf64>) -> tensor<1x1xf64>
        %380 = stablehlo.multiply %379, %378 : tensor<1x1xf64>
        %381 = stablehlo.broadcast_in_dim %380, dims = [0, 2] : (tensor<1x1xf64>) -> tensor<1x1x1xf64>
        %cst_133 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %382 = stablehlo.pad %381, %cst_133, low = [0, 3, 0], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<1x1x1xf64>, tensor<f64>) -> tensor<1x4x1xf64>
        %383 = stablehlo.negate %380 : tensor<1x1xf64>
        %384 = stablehlo.broadcast_in_dim %383, dims = [0, 2] : (tensor<1x1xf64>) -> tensor<1x1x1xf64>
        %cst_134 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %385 = stablehlo.pad %384, %cst_134, low = [0, 2, 0], high = [0, 1, 0], interior = [0, 0, 0] : (tensor<1x1x1xf64>, tensor<f64>) -> tensor<1x4x1xf64>
        %386 = stablehlo.add %382, %385 : tensor<1x4x1xf64>
        %387 = stablehlo.negate %380 : tensor<1x1xf64>
        %388 = stablehlo.broadcast_in_dim %387, dims = [0, 2] : (tensor<1x1xf64>) -> tensor<1x1x1xf64>
        %cst_135 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %389 = stablehlo.pad %388, %cst_135, low = [0, 1, 0], high = [0, 2, 0], interior = [0, 0, 0] : (tensor<1x1x1xf64>, tensor<f64>) -> tensor<1x4x1xf64>
        %390 = stablehlo.add %386, %389 : tensor<1x4x1xf64>
        %391 = stablehlo.broadcast_in_dim %380, dims = [0, 2] : (tensor<1x1xf64>) -> tensor<1x1x1xf64>
        %cst_136 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %392 = stablehlo.pad %391, %cst_136, low = [0, 0, 0], high = [0, 3, 0], interior = [0, 0, 0] : (tensor<1x1x1xf64>, tensor<f64>) -> tensor<1x4x1xf64>
        %393 = stablehlo.add %390, %392 : tensor<1x4x1xf64>
        %394 = stablehlo.reshape %393 : (tensor<1x4x1xf64>) -> tensor<1x4x1x1xf64>
        %395 = stablehlo.reshape %394 : (tensor<1x4x1x1xf64>) -> tensor<1x4x1xf64>
        %cst_137 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %396 = stablehlo.reduce(%395 init: %cst_137) applies stablehlo.add across dimensions = [2] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %397 = stablehlo.broadcast_in_dim %396, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x3xf64>
        %cst_138 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %398 = stablehlo.reduce(%395 init: %cst_138) applies stablehlo.add across dimensions = [2] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %399 = stablehlo.broadcast_in_dim %398, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x3xf64>
        %cst_139 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %400 = stablehlo.reduce(%395 init: %cst_139) applies stablehlo.add across dimensions = [2] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %401 = stablehlo.broadcast_in_dim %400, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x1xf64>
        %cst_140 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %402 = stablehlo.reduce(%395 init: %cst_140) applies stablehlo.add across dimensions = [2] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %403 = stablehlo.broadcast_in_dim %402, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x1xf64>
        %cst_141 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %404 = stablehlo.reduce(%395 init: %cst_141) applies stablehlo.add across dimensions = [2] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %405 = stablehlo.broadcast_in_dim %404, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x2xf64>
        %cst_142 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %406 = stablehlo.reduce(%395 init: %cst_142) applies stablehlo.add across dimensions = [2] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %407 = stablehlo.broadcast_in_dim %406, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x3xf64>
        %cst_143 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %408 = stablehlo.reduce(%395 init: %cst_143) applies stablehlo.add across dimensions = [2] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %409 = stablehlo.broadcast_in_dim %408, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x3xf64>
        %410 = stablehlo.broadcast_in_dim %355#13, dims = [1, 2] : (tensor<4x3xf64>) -> tensor<1x4x3xf64>
        %411 = stablehlo.multiply %410, %397 : tensor<1x4x3xf64>
        %cst_144 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %412 = stablehlo.reduce(%411 init: %cst_144) applies stablehlo.add across dimensions = [1] : (tensor<1x4x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %413 = stablehlo.reshape %412 : (tensor<1x3xf64>) -> tensor<1x1x3xf64>
        %414 = stablehlo.broadcast_in_dim %355#12, dims = [1, 2] : (tensor<4x3xf64>) -> tensor<1x4x3xf64>
        %415 = stablehlo.multiply %414, %399 : tensor<1x4x3xf64>
        %cst_145 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %416 = stablehlo.reduce(%415 init: %cst_145) applies stablehlo.add across dimensions = [1] : (tensor<1x4x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %417 = stablehlo.reshape %416 : (tensor<1x3xf64>) -> tensor<1x1x3xf64>
        %418 = stablehlo.broadcast_in_dim %355#6, dims = [1, 2] : (tensor<4x1xf64>) -> tensor<1x4x1xf64>
        %419 = stablehlo.multiply %418, %401 : tensor<1x4x1xf64>
        %420 = stablehlo.broadcast_in_dim %355#5, dims = [1, 2] : (tensor<4x1xf64>) -> tensor<1x4x1xf64>
        %421 = stablehlo.multiply %420, %403 : tensor<1x4x1xf64>
        %cst_146 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %422 = stablehlo.reduce(%421 init: %cst_146) applies stablehlo.add across dimensions = [1] : (tensor<1x4x1xf64>, tensor<f64>) -> tensor<1x1xf64>
        %423 = stablehlo.reshape %422 : (tensor<1x1xf64>) -> tensor<1x1x1xf64>
        %424 = stablehlo.broadcast_in_dim %355#4, dims = [1, 2] : (tensor<4x2xf64>) -> tensor<1x4x2xf64>
        %425 = stablehlo.multiply %424, %405 : tensor<1x4x2xf64>
        %cst_147 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %426 = stablehlo.reduce(%425 init: %cst_147) applies stablehlo.add across dimensions = [1] : (tensor<1x4x2xf64>, tensor<f64>) -> tensor<1x2xf64>
        %427 = stablehlo.reshape %426 : (tensor<1x2xf64>) -> tensor<1x1x2xf64>
        %428 = stablehlo.broadcast_in_dim %355#3, dims = [1, 2] : (tensor<4x3xf64>) -> tensor<1x4x3xf64>
        %429 = stablehlo.multiply %428, %407 : tensor<1x4x3xf64>
        %cst_148 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %430 = stablehlo.reduce(%429 init: %cst_148) applies stablehlo.add across dimensions = [1] : (tensor<1x4x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %431 = stablehlo.reshape %430 : (tensor<1x3xf64>) -> tensor<1x1x3xf64>
        %432 = stablehlo.broadcast_in_dim %355#2, dims = [1, 2] : (tensor<4x3xf64>) -> tensor<1x4x3xf64>
        %433 = stablehlo.multiply %432, %409 : tensor<1x4x3xf64>
        %cst_149 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %434 = stablehlo.reduce(%433 init: %cst_149) applies stablehlo.add across dimensions = [1] : (tensor<1x4x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %435 = stablehlo.reshape %434 : (tensor<1x3xf64>) -> tensor<1x1x3xf64>
        %436 = stablehlo.reshape %419 : (tensor<1x4x1xf64>) -> tensor<1x4x1x1xf64>
        %cst_150 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %437 = stablehlo.reduce(%413 init: %cst_150) applies stablehlo.add across dimensions = [1] : (tensor<1x1x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %cst_151 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %438 = stablehlo.reduce(%417 init: %cst_151) applies stablehlo.add across dimensions = [1] : (tensor<1x1x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %439 = stablehlo.add %437, %438 : tensor<1x3xf64>
        %cst_152 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %440 = stablehlo.reduce(%436 init: %cst_152) applies stablehlo.add across dimensions = [2, 3] : (tensor<1x4x1x1xf64>, tensor<f64>) -> tensor<1x4xf64>
        %441 = stablehlo.broadcast_in_dim %440, dims = [0, 1] : (tensor<1x4xf64>) -> tensor<1x4x1xf64>
        %cst_153 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %442 = stablehlo.reduce(%423 init: %cst_153) applies stablehlo.add across dimensions = [1, 2] : (tensor<1x1x1xf64>, tensor<f64>) -> tensor<1xf64>
        %443 = stablehlo.broadcast_in_dim %442, dims = [0] : (tensor<1xf64>) -> tensor<1x1xf64>
        %cst_154 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %444 = stablehlo.reduce(%427 init: %cst_154) applies stablehlo.add across dimensions = [1] : (tensor<1x1x2xf64>, tensor<f64>) -> tensor<1x2xf64>
        %cst_155 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %445 = stablehlo.reduce(%431 init: %cst_155) applies stablehlo.add across dimensions = [1] : (tensor<1x1x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %446 = stablehlo.add %439, %445 : tensor<1x3xf64>
        %cst_156 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %447 = stablehlo.reduce(%435 init: %cst_156) applies stablehlo.add across dimensions = [1] : (tensor<1x1x3xf64>, tensor<f64>) -> tensor<1x3xf64>
        %448 = stablehlo.reshape %441 : (tensor<1x4x1xf64>) -> tensor<1x4xf64>
        %449:2 = func.call @_where_11(%316, %448) : (tensor<i1>, tensor<1x4xf64>) -> (tensor<1x4xf64>, tensor<1xf64>)
        %450 = func.call @_where_12(%323, %449#0) : (tensor<4xi1>, tensor<1x4xf64>) -> tensor<1x4xf64>
        %451 = func.call @_where_13(%327, %450) : (tensor<4xi1>, tensor<1x4xf64>) -> tensor<1xf64>
        %452 = stablehlo.broadcast_in_dim %319, dims = [] : (tensor<f64>) -> tensor<1xf64>
        %453 = stablehlo.multiply %449#1, %452 : tensor<1xf64>
        %454 = func.call @_where_14(%316, %453) : (tensor<i1>, tensor<1xf64>) -> tensor<1xf64>
        %455 = stablehlo.add %451, %454 : tensor<1xf64>
        %456 = stablehlo.negate %455 : tensor<1xf64>
        %457 = stablehlo.reshape %443 : (tensor<1x1xf64>) -> tensor<1xf64>
        %458 = stablehlo.add %456, %457 : tensor<1xf64>
        %cst_157 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
        %459 = stablehlo.broadcast_in_dim %cst_157, dims = [] : (tensor<f64>) -> tensor<1xf64>
        %460 = stablehlo.divide %458, %459 : tensor<1xf64>
        %461 = stablehlo.broadcast_in_dim %460, dims = [0] : (tensor<1xf64>) -> tensor<1x1xf64>
        %cst_158 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %462 = stablehlo.pad %461, %cst_158, low = [0, 2], high = [0, 0], interior = [0, 0] : (tensor<1x1xf64>, tensor<f64>) -> tensor<1x3xf64>
        %463 = stablehlo.add %446, %462 : tensor<1x3xf64>
        %464 = stablehlo.reshape %444 : (tensor<1x2xf64>) -> tensor<1x2x1xf64>
        %cst_159 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %465 = stablehlo.reduce(%464 init: %cst_159) applies stablehlo.add across dimensions = [2] : (tensor<1x2x1xf64>, tensor<f64>) -> tensor<1x2xf64>
        %cst_160 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %466 = stablehlo.pad %465, %cst_160, low = [0, 0], high = [0, 1], interior = [0, 0] : (tensor<1x2xf64>, tensor<f64>) -> tensor<1x3xf64>
        %467 = stablehlo.add %463, %466 : tensor<1x3xf64>
        %468 = stablehlo.reshape %447 : (tensor<1x3xf64>) -> tensor<1x3x1xf64>
        %cst_161 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
        %469 = stablehlo.reduce(%468 init: %cst_161) applies stablehlo.add across dimensions = [2] : (tensor<1x3x1xf64>, tensor<f64>) -> tensor<1x3xf64>
        %470 = stablehlo.add %467, %469 : tensor<1x3xf64>
        %471 = stablehlo.transpose %470, dims = [1, 0] : (tensor<1x3xf64>) -> tensor<3x1xf64>
        %472 = stablehlo.reshape %471 : (tensor<3x1xf64>) -> tensor<3xf64>
        %473 = stablehlo.abs %472 : tensor<3xf64>
        %cst_162 = stablehlo.constant dense<1.000000e-09> : tensor<f64>
        %474 = stablehlo.broadcast_in_dim %cst_162, dims = [] : (tensor<f64>) -> tensor<3xf64>
        %475 = stablehlo.compare GT, %473, %474, FLOAT : (tensor<3xf64>, tensor<3xf64>) -> tensor<3xi1>
        stablehlo.return %475 : tensor<3xi1>
      }) : (tensor<i32>) -> tensor<3xi1>
      stablehlo.return %289, %285 : tensor<3xi1>, tensor<1xi1>
    }) : (tensor<i32>) -> (tensor<3xi1>, tensor<1xi1>)
    %75 = stablehlo.iota dim = 0 : tensor<3xi64>
    %c_41 = stablehlo.constant dense<1> : tensor<i64>
    %76 = stablehlo.broadcast_in_dim %c_41, dims = [] : (tensor<i64>) -> tensor<3xi64>
    %77 = stablehlo.add %76, %75 : tensor<3xi64>
    %78 = stablehlo.convert %77 : (tensor<3xi64>) -> tensor<3xf64>
    %cst_42 = stablehlo.constant dense<1.298980e+01> : tensor<f64>
    %79 = stablehlo.broadcast_in_dim %cst_42, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %80 = stablehlo.multiply %79, %78 : tensor<3xf64>
    %cst_43 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %81 = stablehlo.broadcast_in_dim %cst_43, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %82 = stablehlo.add %81, %80 : tensor<3xf64>
    %83 = stablehlo.sine %82 : tensor<3xf64>
    %cst_44 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
    %84 = stablehlo.broadcast_in_dim %cst_44, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %85 = stablehlo.divide %83, %84 : tensor<3xf64>
    %cst_45 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %86 = stablehlo.broadcast_in_dim %cst_45, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %87 = stablehlo.add %86, %85 : tensor<3xf64>
    %88 = stablehlo.convert %87 : tensor<3xf64>
    %c_46 = stablehlo.constant dense<false> : tensor<i1>
    %89 = stablehlo.reduce(%74#0 init: %c_46) applies stablehlo.or across dimensions = [0] : (tensor<3xi1>, tensor<i1>) -> tensor<i1>
    %c_47 = stablehlo.constant dense<false> : tensor<i1>
    %90 = stablehlo.or %c_47, %89 : tensor<i1>
    %c_48 = stablehlo.constant dense<false> : tensor<i1>
    %91 = stablehlo.reduce(%74#1 init: %c_48) applies stablehlo.or across dimensions = [0] : (tensor<1xi1>, tensor<i1>) -> tensor<i1>
    %c_49 = stablehlo.constant dense<false> : tensor<i1>
    %92 = stablehlo.or %c_49, %91 : tensor<i1>
    %93 = stablehlo.and %90, %92 : tensor<i1>
    %94 = stablehlo.and %93, %70 : tensor<i1>
    %95 = stablehlo.iota dim = 0 : tensor<1xi64>
    %c_50 = stablehlo.constant dense<1> : tensor<i64>
    %96 = stablehlo.broadcast_in_dim %c_50, dims = [] : (tensor<i64>) -> tensor<1xi64>
    %97 = stablehlo.add %96, %95 : tensor<1xi64>
    %98 = stablehlo.convert %97 : (tensor<1xi64>) -> tensor<1xf64>
    %cst_51 = stablehlo.constant dense<1.298980e+01> : tensor<f64>
    %99 = stablehlo.broadcast_in_dim %cst_51, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %100 = stablehlo.multiply %99, %98 : tensor<1xf64>
    %cst_52 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %101 = stablehlo.broadcast_in_dim %cst_52, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %102 = stablehlo.add %101, %100 : tensor<1xf64>
    %103 = stablehlo.sine %102 : tensor<1xf64>
    %cst_53 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
    %104 = stablehlo.broadcast_in_dim %cst_53, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %105 = stablehlo.divide %103, %104 : tensor<1xf64>
    %cst_54 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %106 = stablehlo.broadcast_in_dim %cst_54, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %107 = stablehlo.add %106, %105 : tensor<1xf64>
    %108 = stablehlo.convert %107 : tensor<1xf64>
    %cst_55 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %109 = stablehlo.broadcast_in_dim %cst_55, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %110 = stablehlo.multiply %108, %109 : tensor<1xf64>
    %111 = stablehlo.broadcast_in_dim %93, dims = [] : (tensor<i1>) -> tensor<1xi1>
    %112 = stablehlo.and %74#1, %111 : tensor<1xi1>
    %cst_56 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %113 = stablehlo.broadcast_in_dim %cst_56, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %114 = stablehlo.iota dim = 0 : tensor<3xi64>
    %c_57 = stablehlo.constant dense<1> : tensor<i64>
    %115 = stablehlo.broadcast_in_dim %c_57, dims = [] : (tensor<i64>) -> tensor<3xi64>
    %116 = stablehlo.add %115, %114 : tensor<3xi64>
    %117 = stablehlo.convert %116 : (tensor<3xi64>) -> tensor<3xf64>
    %cst_58 = stablehlo.constant dense<1.298980e+01> : tensor<f64>
    %118 = stablehlo.broadcast_in_dim %cst_58, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %119 = stablehlo.multiply %118, %117 : tensor<3xf64>
    %cst_59 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %120 = stablehlo.broadcast_in_dim %cst_59, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %121 = stablehlo.add %120, %119 : tensor<3xf64>
    %122 = stablehlo.sine %121 : tensor<3xf64>
    %cst_60 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
    %123 = stablehlo.broadcast_in_dim %cst_60, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %124 = stablehlo.divide %122, %123 : tensor<3xf64>
    %cst_61 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %125 = stablehlo.broadcast_in_dim %cst_61, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %126 = stablehlo.add %125, %124 : tensor<3xf64>
    %127 = stablehlo.convert %126 : tensor<3xf64>
    %cst_62 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %128 = stablehlo.reshape %cst_62 : (tensor<f64>) -> tensor<1xf64>
    %129 = stablehlo.multiply %113, %128 : tensor<1xf64>
    %cst_63 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %130 = stablehlo.reduce(%129 init: %cst_63) applies stablehlo.add across dimensions = [0] : (tensor<1xf64>, tensor<f64>) -> tensor<f64>
    %131 = stablehlo.broadcast_in_dim %130, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %132 = stablehlo.multiply %127, %131 : tensor<3xf64>
    %133 = call @_where_15(%112, %128) : (tensor<1xi1>, tensor<1xf64>) -> tensor<1xf64>
    %134 = stablehlo.multiply %110, %133 : tensor<1xf64>
    %cst_64 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %135 = stablehlo.reduce(%134 init: %cst_64) applies stablehlo.add across dimensions = [0] : (tensor<1xf64>, tensor<f64>) -> tensor<f64>
    %cst_65 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %136 = stablehlo.compare NE, %135, %cst_65, FLOAT : (tensor<f64>, tensor<f64>) -> tensor<i1>
    %137 = stablehlo.and %94, %136 : tensor<i1>
    %c_66 = stablehlo.constant dense<false> : tensor<i1>
    %138 = stablehlo.reduce(%137 init: %c_66) applies stablehlo.or across dimensions = [] : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %139 = stablehlo.convert %138 : (tensor<i1>) -> tensor<i32>
    %c_67 = stablehlo.constant dense<0> : tensor<i32>
    %140 = "stablehlo.case"(%c_67) ({
      %c_87 = stablehlo.constant dense<0> : tensor<i32>
      stablehlo.return %c_87 : tensor<i32>
    }, {
      %c_87 = stablehlo.constant dense<0> : tensor<i32>
      stablehlo.return %c_87 : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    %141 = "stablehlo.case"(%140) ({
      %210 = stablehlo.custom_call @ketjit_check(%139) {backend_config = "", mhlo.backend_config = {message = "saved.py:9: AmplitudeDamping leaves sqrt(1 - gamma) of a coherence on which the result depends, so the derivative cannot be taken at strength 1."}, operand_layouts = [dense<> : tensor<0xindex>], result_layouts = [dense<> : tensor<0xindex>]} : (tensor<i32>) -> tensor<i32>
      stablehlo.return %210 : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    %142 = stablehlo.convert %141 : (tensor<i32>) -> tensor<f64>
    %143 = stablehlo.subtract %135, %142 : tensor<f64>
    %144 = stablehlo.broadcast_in_dim %143, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %145 = stablehlo.multiply %88, %144 : tensor<3xf64>
    %146 = call @_where_16(%74#0, %145) : (tensor<3xi1>, tensor<3xf64>) -> tensor<3xf64>
    %147 = stablehlo.add %132, %146 : tensor<3xf64>
    %148 = stablehlo.reshape %128 : (tensor<1xf64>) -> tensor<1x1xf64>
    %cst_68 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %149 = stablehlo.reduce(%148 init: %cst_68) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %150 = stablehlo.broadcast_in_dim %149, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %151 = stablehlo.broadcast_in_dim %150, dims = [0] : (tensor<1xf64>) -> tensor<1x3xf64>
    %cst_69 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %152 = stablehlo.reduce(%148 init: %cst_69) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %153 = stablehlo.broadcast_in_dim %152, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %154 = stablehlo.broadcast_in_dim %153, dims = [0] : (tensor<1xf64>) -> tensor<1x3xf64>
    %cst_70 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %155 = stablehlo.reduce(%148 init: %cst_70) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %156 = stablehlo.broadcast_in_dim %155, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %157 = stablehlo.broadcast_in_dim %156, dims = [0] : (tensor<1xf64>) -> tensor<1x1xf64>
    %cst_71 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %158 = stablehlo.reduce(%148 init: %cst_71) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %159 = stablehlo.broadcast_in_dim %158, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %160 = stablehlo.broadcast_in_dim %159, dims = [0] : (tensor<1xf64>) -> tensor<1x1xf64>
    %cst_72 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %161 = stablehlo.reduce(%148 init: %cst_72) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %162 = stablehlo.broadcast_in_dim %161, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %163 = stablehlo.broadcast_in_dim %162, dims = [0] : (tensor<1xf64>) -> tensor<1x2xf64>
    %cst_73 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %164 = stablehlo.reduce(%148 init: %cst_73) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %165 = stablehlo.broadcast_in_dim %164, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %166 = stablehlo.broadcast_in_dim %165, dims = [0] : (tensor<1xf64>) -> tensor<1x3xf64>
    %cst_74 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %167 = stablehlo.reduce(%148 init: %cst_74) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %168 = stablehlo.broadcast_in_dim %167, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %169 = stablehlo.broadcast_in_dim %168, dims = [0] : (tensor<1xf64>) -> tensor<1x3xf64>
    %170 = stablehlo.multiply %65#13, %151 : tensor<1x3xf64>
    %171 = stablehlo.multiply %65#12, %154 : tensor<1x3xf64>
    %172 = stablehlo.multiply %65#6, %157 : tensor<1x1xf64>
    %173 = stablehlo.multiply %65#5, %160 : tensor<1x1xf64>
    %174 = stablehlo.multiply %65#4, %163 : tensor<1x2xf64>
    %175 = stablehlo.multiply %65#3, %166 : tensor<1x3xf64>
    %176 = stablehlo.multiply %65#2, %169 : tensor<1x3xf64>
    %cst_75 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %177 = stablehlo.reduce(%170 init: %cst_75) applies stablehlo.add across dimensions = [0] : (tensor<1x3xf64>, tensor<f64>) -> tensor<3xf64>
    %178 = stablehlo.add %147, %177 : tensor<3xf64>
    %cst_76 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %179 = stablehlo.reduce(%171 init: %cst_76) applies stablehlo.add across dimensions = [0] : (tensor<1x3xf64>, tensor<f64>) -> tensor<3xf64>
    %180 = stablehlo.add %178, %179 : tensor<3xf64>
    %cst_77 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %181 = stablehlo.reduce(%172 init: %cst_77) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %182 = stablehlo.broadcast_in_dim %181, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %cst_78 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %183 = stablehlo.reduce(%173 init: %cst_78) applies stablehlo.add across dimensions = [0, 1] : (tensor<1x1xf64>, tensor<f64>) -> tensor<f64>
    %184 = stablehlo.broadcast_in_dim %183, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %cst_79 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %185 = stablehlo.reduce(%174 init: %cst_79) applies stablehlo.add across dimensions = [0] : (tensor<1x2xf64>, tensor<f64>) -> tensor<2xf64>
    %cst_80 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %186 = stablehlo.reduce(%175 init: %cst_80) applies stablehlo.add across dimensions = [0] : (tensor<1x3xf64>, tensor<f64>) -> tensor<3xf64>
    %187 = stablehlo.add %180, %186 : tensor<3xf64>
    %cst_81 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %188 = stablehlo.reduce(%176 init: %cst_81) applies stablehlo.add across dimensions = [0] : (tensor<1x3xf64>, tensor<f64>) -> tensor<3xf64>
    %189 = stablehlo.reshape %182 : (tensor<1xf64>) -> tensor<f64>
    %190:2 = call @_where_17(%33, %189) : (tensor<i1>, tensor<f64>) -> (tensor<f64>, tensor<f64>)
    %191 = call @_where_18(%38, %190#0) : (tensor<i1>, tensor<f64>) -> tensor<f64>
    %192 = call @_where_19(%40, %191) : (tensor<i1>, tensor<f64>) -> tensor<f64>
    %193 = stablehlo.multiply %190#1, %36 : tensor<f64>
    %194 = call @_where_20(%33, %193) : (tensor<i1>, tensor<f64>) -> tensor<f64>
    %195 = stablehlo.add %192, %194 : tensor<f64>
    %196 = stablehlo.negate %195 : tensor<f64>
    %197 = stablehlo.reshape %184 : (tensor<1xf64>) -> tensor<f64>
    %198 = stablehlo.add %196, %197 : tensor<f64>
    %199 = stablehlo.reshape %185 : (tensor<2xf64>) -> tensor<2x1xf64>
    %cst_82 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %200 = stablehlo.reduce(%199 init: %cst_82) applies stablehlo.add across dimensions = [1] : (tensor<2x1xf64>, tensor<f64>) -> tensor<2xf64>
    %cst_83 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %201 = stablehlo.pad %200, %cst_83, low = [0], high = [1], interior = [0] : (tensor<2xf64>, tensor<f64>) -> tensor<3xf64>
    %202 = stablehlo.add %187, %201 : tensor<3xf64>
    %203 = stablehlo.reshape %188 : (tensor<3xf64>) -> tensor<3x1xf64>
    %cst_84 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %204 = stablehlo.reduce(%203 init: %cst_84) applies stablehlo.add across dimensions = [1] : (tensor<3x1xf64>, tensor<f64>) -> tensor<3xf64>
    %205 = stablehlo.add %202, %204 : tensor<3xf64>
    %cst_85 = stablehlo.constant dense<2.000000e+00> : tensor<f64>
    %206 = stablehlo.divide %198, %cst_85 : tensor<f64>
    %207 = stablehlo.broadcast_in_dim %206, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %cst_86 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %208 = stablehlo.pad %207, %cst_86, low = [2], high = [0], interior = [0] : (tensor<1xf64>, tensor<f64>) -> tensor<3xf64>
    %209 = stablehlo.add %205, %208 : tensor<3xf64>
    return %209 : tensor<3xf64>
  }
  func.func private @_where(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<f64>) -> tensor<f64> {
    %0 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<f64>
    %1 = stablehlo.select %arg0, %0, %arg2 : tensor<i1>, tensor<f64>
    return %1 : tensor<f64>
  }
  func.func private @_where_0(%arg0: tensor<i1>, %arg1: tensor<f64>, %arg2: tensor<f64>) -> tensor<f64> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<f64>
    return %0 : tensor<f64>
  }
  func.func private @_where_1(%arg0: tensor<i1>, %arg1: tensor<f64>, %arg2: tensor<i64>) -> tensor<f64> {
    %0 = stablehlo.convert %arg2 : (tensor<i64>) -> tensor<f64>
    %1 = stablehlo.select %arg0, %arg1, %0 : tensor<i1>, tensor<f64>
    return %1 : tensor<f64>
  }
  func.func private @_where_2(%arg0: tensor<i1>, %arg1: tensor<f64>, %arg2: tensor<f64>) -> tensor<f64> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<f64>
    return %0 : tensor<f64>
  }
  func.func private @qnode(%arg0: tensor<1x1xi64>, %arg1: tensor<i64>, %arg2: tensor<1x3xf64>, %arg3: tensor<1x3xf64>, %arg4: tensor<1x2xf64>, %arg5: tensor<1x1xf64>, %arg6: tensor<1x1xf64>, %arg7: tensor<1x3xi64>, %arg8: tensor<1x3xi64>, %arg9: tensor<1x1xi64>, %arg10: tensor<1x1xi64>, %arg11: tensor<1x1xi64>, %arg12: tensor<1x3xf64>, %arg13: tensor<1x3xf64>, %arg14: tensor<1x4xi64>, %arg15: tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x0xf64>) {
    %0:15 = "gradient.derivative"(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13, %arg14, %arg15) {circuit = @circuit, pull = true} : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>, tensor<1x1xf64>) -> (tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x0xf64>)
    return %0#0, %0#1, %0#2, %0#3, %0#4, %0#5, %0#6, %0#7, %0#8, %0#9, %0#10, %0#11, %0#12, %0#13, %0#14 : tensor<i64>, tensor<1x1xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x0xf64>
  }
  func.func private @circuit(%arg0: !quantum.state, %arg1: tensor<1x3xf64>, %arg2: tensor<1x3xf64>, %arg3: tensor<1x2xf64>, %arg4: tensor<1x1xf64>, %arg5: tensor<1x1xf64>, %arg6: tensor<1x3xi64>, %arg7: tensor<1x3xi64>, %arg8: tensor<1x1xi64>, %arg9: tensor<1x1xi64>, %arg10: tensor<1x1xi64>, %arg11: tensor<1x3xf64>, %arg12: tensor<1x3xf64>, %arg13: tensor<1x4xi64>) -> !quantum.state attributes {quantum.device = {wires = 3 : i64}} {
    %cst = stablehlo.constant dense<[[1.000000e-01, 1.000000e+00, 1.000000e+00, 1.000000e+00]]> : tensor<1x4xf64>
    %0 = "quantum.bind"(%arg0, %cst, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13) {active = [1, 2, 3, 4, 5, 11, 12], banks = 13 : i64} : (!quantum.state, tensor<1x4xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>) -> !quantum.state
    %c0_i64 = arith.constant 0 : i64
    %c3_i64 = arith.constant 3 : i64
    %c1_i64 = arith.constant 1 : i64
    %1 = scf.for %arg14 = %c0_i64 to %c3_i64 step %c1_i64 iter_args(%arg15 = %0) -> (!quantum.state)  : i64 {
      %26 = "quantum.gate"(%arg15) {name = "RY", params = [array<i64: 1, 0, 1>], wires = [array<i64: 6, 0, 1>]} : (!quantum.state) -> !quantum.state
      %27 = "quantum.gate"(%26) {name = "CNOT", wires = [array<i64: 6, 0, 1>, array<i64: 7, 0, 1>]} : (!quantum.state) -> !quantum.state
      scf.yield %27 : !quantum.state
    }
    %2 = "quantum.test"() {value = array<i64: 8, 0, 0>} : () -> i1
    %3 = scf.if %2 -> (!quantum.state) {
      %26 = "quantum.gate"(%1) {name = "CRX", params = [array<i64: 2, 1, 0>], wires = [0, 2]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %1 : !quantum.state
    }
    %4 = "quantum.test"() {value = array<i64: 9, 0, 0>} : () -> i1
    %5 = scf.if %4 -> (!quantum.state) {
      %26 = "quantum.gate"(%3) {name = "RX", params = [array<i64: 2, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %3 : !quantum.state
    }
    %6 = "quantum.ctrl"(%5) ({
    ^bb0(%arg14: !quantum.state):
      %26 = "quantum.adjoint"(%arg14) ({
      ^bb0(%arg15: !quantum.state):
        %c0_i64_3 = arith.constant 0 : i64
        %c2_i64 = arith.constant 2 : i64
        %c1_i64_4 = arith.constant 1 : i64
        %27 = scf.for %arg16 = %c0_i64_3 to %c2_i64 step %c1_i64_4 iter_args(%arg17 = %arg15) -> (!quantum.state)  : i64 {
          %28 = "quantum.gate"(%arg17) {name = "RX", params = [array<i64: 3, 0, 1>], wires = [1]} : (!quantum.state) -> !quantum.state
          scf.yield %28 : !quantum.state
        }
        "quantum.yield"(%27) : (!quantum.state) -> ()
      }, {
      }) : (!quantum.state) -> !quantum.state
      "quantum.yield"(%26) : (!quantum.state) -> ()
    }, {
    }) {values = [1], wires = [0]} : (!quantum.state) -> !quantum.state
    %7 = "quantum.gate"(%6) {name = "RZ", params = [array<i64: 2, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %8 = "quantum.gate"(%7) {inverted = true, name = "RZ", params = [array<i64: 2, 2, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %9 = "quantum.gate"(%8) {name = "AmplitudeDamping", params = [array<i64: 4, 0, 0>, array<i64: 5, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
    %10 = "quantum.gate"(%9) {name = "DepolarizingChannel", params = [array<i64: 0, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %11:2 = "quantum.measure"(%10) {wire = 1 : i64} : (!quantum.state) -> (!quantum.state, i64)
    %12 = "quantum.compute"() {function = "copy", inputs = [array<i64: 10, 0, 0>]} : () -> i64
    %13 = "quantum.compute"(%12) {function = "subtract", inputs = ["%0", 2]} : (i64) -> i64
    %14 = "quantum.compute"(%13) {function = "less", inputs = [0, "%0"]} : (i64) -> i64
    %15 = "quantum.compute"(%11#1) {function = "xor", inputs = ["%0", 1]} : (i64) -> i64
    %16 = "quantum.compute"(%15) {function = "unequal", inputs = ["%0", 0]} : (i64) -> i64
    %17 = "quantum.compute"(%14, %16) {function = "and", inputs = ["%0", "%1"]} : (i64, i64) -> i64
    %c0_i64_0 = arith.constant 0 : i64
    %18:4 = scf.while (%arg14 = %11#0, %arg15 = %17, %arg16 = %c0_i64_0, %arg17 = %11#1) : (!quantum.state, i64, i64, i64) -> (!quantum.state, i64, i64, i64) {
      %26 = "quantum.test"(%arg15) {value = "%0"} : (i64) -> i1
      scf.condition(%26) %arg14, %arg15, %arg16, %arg17 : !quantum.state, i64, i64, i64
    } do {
    ^bb0(%arg14: !quantum.state, %arg15: i64, %arg16: i64, %arg17: i64):
      %26 = "quantum.gate"(%arg14) {name = "RX", params = [array<i64: 11, 0, 0>], wires = [0]} : (!quantum.state) -> !quantum.state
      %27:2 = "quantum.measure"(%26) {reset = true, wire = 0 : i64} : (!quantum.state) -> (!quantum.state, i64)
      %28 = "quantum.compute"(%arg16) {function = "add", inputs = ["%0", 1]} : (i64) -> i64
      %29 = "quantum.compute"(%12) {function = "subtract", inputs = ["%0", 2]} : (i64) -> i64
      %30 = "quantum.compute"(%28, %29) {function = "less", inputs = ["%0", "%1"]} : (i64, i64) -> i64
      %31 = "quantum.compute"(%27#1) {function = "xor", inputs = ["%0", 1]} : (i64) -> i64
      %32 = "quantum.compute"(%31) {function = "unequal", inputs = ["%0", 0]} : (i64) -> i64
      %33 = "quantum.compute"(%30, %32) {function = "and", inputs = ["%0", "%1"]} : (i64, i64) -> i64
      scf.yield %27#0, %33, %28, %27#1 : !quantum.state, i64, i64, i64
    }
    %19 = "quantum.compute"(%18#2) {function = "subtract", inputs = [0, "%0"]} : (i64) -> i64
    %20 = "quantum.compute"(%19) {function = "divide", inputs = ["%0", 1]} : (i64) -> i64
    %21 = "quantum.compute"(%20) {function = "subtract", inputs = [0, "%0"]} : (i64) -> i64
    %c0_i64_1 = arith.constant 0 : i64
    %c1_i64_2 = arith.constant 1 : i64
    %22 = scf.for %arg14 = %c0_i64_1 to %21 step %c1_i64_2 iter_args(%arg15 = %18#0) -> (!quantum.state)  : i64 {
      %26 = "quantum.compute"(%arg14) {function = "less", inputs = ["%0", 0]} : (i64) -> i64
      %27 = "quantum.compute"(%arg14) {function = "add", inputs = ["%0", 4]} : (i64) -> i64
      %28 = "quantum.compute"(%26, %27, %arg14) {function = "select", inputs = ["%0", "%1", "%2"]} : (i64, i64, i64) -> i64
      %29 = "quantum.compute"(%28) {function = "max", inputs = ["%0", 0]} : (i64) -> i64
      %30 = "quantum.compute"(%29) {function = "min", inputs = ["%0", 3]} : (i64) -> i64
      %31 = "quantum.lookup"(%30) {index = "%0", size = 4 : i64, start = array<i64: 13, 0, 0>} : (i64) -> i64
      %32 = "quantum.gate"(%arg15, %31) {name = "RY", params = [array<i64: 12, 1, 0>], wires = ["%1"]} : (!quantum.state, i64) -> !quantum.state
      scf.yield %32 : !quantum.state
    } {quantum.in_place}
    %23 = "quantum.test"(%18#3) {value = "%0"} : (i64) -> i1
    %24 = scf.if %23 -> (!quantum.state) {
      %26 = "quantum.gate"(%22) {name = "S", wires = [2]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %22 : !quantum.state
    }
    %25 = "quantum.expval"(%24) {coefficients = [array<i64: 0, 1, 0>, array<i64: 0, 2, 0>, array<i64: 0, 3, 0>], wires = [2, 1, 0], words = ["YZI", "IIZ", "XII"]} : (!quantum.state) -> !quantum.state
    return %25 : !quantum.state
  }
  func.func private @_where_3(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<f64>) -> tensor<f64> {
    %0 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<f64>
    %1 = stablehlo.select %arg0, %0, %arg2 : tensor<i1>, tensor<f64>
    return %1 : tensor<f64>
  }
  func.func private @_where_4(%arg0: tensor<2xi1>, %arg1: tensor<f64>, %arg2: tensor<f64>) -> tensor<2xf64> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f64>) -> tensor<2xf64>
    %1 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f64>) -> tensor<2xf64>
    %2 = stablehlo.select %arg0, %1, %0 : tensor<2xi1>, tensor<2xf64>
    return %2 : tensor<2xf64>
  }
  func.func private @_where_5(%arg0: tensor<2xi1>, %arg1: tensor<2xf64>, %arg2: tensor<i64>) -> tensor<2xf64> {
    %0 = stablehlo.convert %arg2 : (tensor<i64>) -> tensor<f64>
    %1 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<f64>) -> tensor<2xf64>
    %2 = stablehlo.select %arg0, %arg1, %1 : tensor<2xi1>, tensor<2xf64>
    return %2 : tensor<2xf64>
  }
  func.func private @_where_6(%arg0: tensor<i1>, %arg1: tensor<2xf64>, %arg2: tensor<f64>) -> tensor<2xf64> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f64>) -> tensor<2xf64>
    %1 = stablehlo.select %arg0, %arg1, %0 : tensor<i1>, tensor<2xf64>
    return %1 : tensor<2xf64>
  }
  func.func private @qnode_0(%arg0: tensor<1x1xi64>, %arg1: tensor<i64>, %arg2: tensor<1x3xf64>, %arg3: tensor<1x3xf64>, %arg4: tensor<1x2xf64>, %arg5: tensor<1x1xf64>, %arg6: tensor<2x1xf64>, %arg7: tensor<1x3xi64>, %arg8: tensor<1x3xi64>, %arg9: tensor<1x1xi64>, %arg10: tensor<1x1xi64>, %arg11: tensor<1x1xi64>, %arg12: tensor<1x3xf64>, %arg13: tensor<1x3xf64>, %arg14: tensor<1x4xi64>) -> (tensor<i64>, tensor<2x1xf64>) {
    %0:2 = "quantum.execute"(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13, %arg14) {circuit = @circuit_0} : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<2x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>) -> (tensor<i64>, tensor<2x1xf64>)
    return %0#0, %0#1 : tensor<i64>, tensor<2x1xf64>
  }
  func.func private @circuit_0(%arg0: !quantum.state, %arg1: tensor<1x3xf64>, %arg2: tensor<1x3xf64>, %arg3: tensor<1x2xf64>, %arg4: tensor<1x1xf64>, %arg5: tensor<1x1xf64>, %arg6: tensor<1x3xi64>, %arg7: tensor<1x3xi64>, %arg8: tensor<1x1xi64>, %arg9: tensor<1x1xi64>, %arg10: tensor<1x1xi64>, %arg11: tensor<1x3xf64>, %arg12: tensor<1x3xf64>, %arg13: tensor<1x4xi64>) -> !quantum.state attributes {quantum.device = {wires = 3 : i64}} {
    %cst = stablehlo.constant dense<[[1.000000e-01, 1.000000e+00, 1.000000e+00, 1.000000e+00]]> : tensor<1x4xf64>
    %0 = "quantum.bind"(%arg0, %cst, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13) {banks = 13 : i64} : (!quantum.state, tensor<1x4xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>) -> !quantum.state
    %c0_i64 = arith.constant 0 : i64
    %c3_i64 = arith.constant 3 : i64
    %c1_i64 = arith.constant 1 : i64
    %1 = scf.for %arg14 = %c0_i64 to %c3_i64 step %c1_i64 iter_args(%arg15 = %0) -> (!quantum.state)  : i64 {
      %26 = "quantum.gate"(%arg15) {name = "RY", params = [array<i64: 1, 0, 1>], wires = [array<i64: 6, 0, 1>]} : (!quantum.state) -> !quantum.state
      %27 = "quantum.gate"(%26) {name = "CNOT", wires = [array<i64: 6, 0, 1>, array<i64: 7, 0, 1>]} : (!quantum.state) -> !quantum.state
      scf.yield %27 : !quantum.state
    }
    %2 = "quantum.test"() {value = array<i64: 8, 0, 0>} : () -> i1
    %3 = scf.if %2 -> (!quantum.state) {
      %26 = "quantum.gate"(%1) {name = "CRX", params = [array<i64: 2, 1, 0>], wires = [0, 2]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %1 : !quantum.state
    }
    %4 = "quantum.test"() {value = array<i64: 9, 0, 0>} : () -> i1
    %5 = scf.if %4 -> (!quantum.state) {
      %26 = "quantum.gate"(%3) {name = "RX", params = [array<i64: 2, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %3 : !quantum.state
    }
    %6 = "quantum.ctrl"(%5) ({
    ^bb0(%arg14: !quantum.state):
      %26 = "quantum.adjoint"(%arg14) ({
      ^bb0(%arg15: !quantum.state):
        %c0_i64_3 = arith.constant 0 : i64
        %c2_i64 = arith.constant 2 : i64
        %c1_i64_4 = arith.constant 1 : i64
        %27 = scf.for %arg16 = %c0_i64_3 to %c2_i64 step %c1_i64_4 iter_args(%arg17 = %arg15) -> (!quantum.state)  : i64 {
          %28 = "quantum.gate"(%arg17) {name = "RX", params = [array<i64: 3, 0, 1>], wires = [1]} : (!quantum.state) -> !quantum.state
          scf.yield %28 : !quantum.state
        }
        "quantum.yield"(%27) : (!quantum.state) -> ()
      }, {
      }) : (!quantum.state) -> !quantum.state
      "quantum.yield"(%26) : (!quantum.state) -> ()
    }, {
    }) {values = [1], wires = [0]} : (!quantum.state) -> !quantum.state
    %7 = "quantum.gate"(%6) {name = "RZ", params = [array<i64: 2, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %8 = "quantum.gate"(%7) {inverted = true, name = "RZ", params = [array<i64: 2, 2, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %9 = "quantum.gate"(%8) {name = "AmplitudeDamping", params = [array<i64: 4, 0, 0>, array<i64: 5, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
    %10 = "quantum.gate"(%9) {name = "DepolarizingChannel", params = [array<i64: 0, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %11:2 = "quantum.measure"(%10) {wire = 1 : i64} : (!quantum.state) -> (!quantum.state, i64)
    %12 = "quantum.compute"() {function = "copy", inputs = [array<i64: 10, 0, 0>]} : () -> i64
    %13 = "quantum.compute"(%12) {function = "subtract", inputs = ["%0", 2]} : (i64) -> i64
    %14 = "quantum.compute"(%13) {function = "less", inputs = [0, "%0"]} : (i64) -> i64
    %15 = "quantum.compute"(%11#1) {function = "xor", inputs = ["%0", 1]} : (i64) -> i64
    %16 = "quantum.compute"(%15) {function = "unequal", inputs = ["%0", 0]} : (i64) -> i64
    %17 = "quantum.compute"(%14, %16) {function = "and", inputs = ["%0", "%1"]} : (i64, i64) -> i64
    %c0_i64_0 = arith.constant 0 : i64
    %18:4 = scf.while (%arg14 = %11#0, %arg15 = %17, %arg16 = %c0_i64_0, %arg17 = %11#1) : (!quantum.state, i64, i64, i64) -> (!quantum.state, i64, i64, i64) {
      %26 = "quantum.test"(%arg15) {value = "%0"} : (i64) -> i1
      scf.condition(%26) %arg14, %arg15, %arg16, %arg17 : !quantum.state, i64, i64, i64
    } do {
    ^bb0(%arg14: !quantum.state, %arg15: i64, %arg16: i64, %arg17: i64):
      %26 = "quantum.gate"(%arg14) {name = "RX", params = [array<i64: 11, 0, 0>], wires = [0]} : (!quantum.state) -> !quantum.state
      %27:2 = "quantum.measure"(%26) {reset = true, wire = 0 : i64} : (!quantum.state) -> (!quantum.state, i64)
      %28 = "quantum.compute"(%arg16) {function = "add", inputs = ["%0", 1]} : (i64) -> i64
      %29 = "quantum.compute"(%12) {function = "subtract", inputs = ["%0", 2]} : (i64) -> i64
      %30 = "quantum.compute"(%28, %29) {function = "less", inputs = ["%0", "%1"]} : (i64, i64) -> i64
      %31 = "quantum.compute"(%27#1) {function = "xor", inputs = ["%0", 1]} : (i64) -> i64
      %32 = "quantum.compute"(%31) {function = "unequal", inputs = ["%0", 0]} : (i64) -> i64
      %33 = "quantum.compute"(%30, %32) {function = "and", inputs = ["%0", "%1"]} : (i64, i64) -> i64
      scf.yield %27#0, %33, %28, %27#1 : !quantum.state, i64, i64, i64
    }
    %19 = "quantum.compute"(%18#2) {function = "subtract", inputs = [0, "%0"]} : (i64) -> i64
    %20 = "quantum.compute"(%19) {function = "divide", inputs = ["%0", 1]} : (i64) -> i64
    %21 = "quantum.compute"(%20) {function = "subtract", inputs = [0, "%0"]} : (i64) -> i64
    %c0_i64_1 = arith.constant 0 : i64
    %c1_i64_2 = arith.constant 1 : i64
    %22 = scf.for %arg14 = %c0_i64_1 to %21 step %c1_i64_2 iter_args(%arg15 = %18#0) -> (!quantum.state)  : i64 {
      %26 = "quantum.compute"(%arg14) {function = "less", inputs = ["%0", 0]} : (i64) -> i64
      %27 = "quantum.compute"(%arg14) {function = "add", inputs = ["%0", 4]} : (i64) -> i64
      %28 = "quantum.compute"(%26, %27, %arg14) {function = "select", inputs = ["%0", "%1", "%2"]} : (i64, i64, i64) -> i64
      %29 = "quantum.compute"(%28) {function = "max", inputs = ["%0", 0]} : (i64) -> i64
      %30 = "quantum.compute"(%29) {function = "min", inputs = ["%0", 3]} : (i64) -> i64
      %31 = "quantum.lookup"(%30) {index = "%0", size = 4 : i64, start = array<i64: 13, 0, 0>} : (i64) -> i64
      %32 = "quantum.gate"(%arg15, %31) {name = "RY", params = [array<i64: 12, 1, 0>], wires = ["%1"]} : (!quantum.state, i64) -> !quantum.state
      scf.yield %32 : !quantum.state
    } {quantum.in_place}
    %23 = "quantum.test"(%18#3) {value = "%0"} : (i64) -> i1
    %24 = scf.if %23 -> (!quantum.state) {
      %26 = "quantum.gate"(%22) {name = "S", wires = [2]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %22 : !quantum.state
    }
    %25 = "quantum.expval"(%24) {coefficients = [array<i64: 0, 1, 0>, array<i64: 0, 2, 0>, array<i64: 0, 3, 0>], wires = [2, 1, 0], words = ["YZI", "IIZ", "XII"]} : (!quantum.state) -> !quantum.state
    return %25 : !quantum.state
  }
  func.func private @_where_7(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<f64>) -> tensor<f64> {
    %0 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<f64>
    %1 = stablehlo.select %arg0, %0, %arg2 : tensor<i1>, tensor<f64>
    return %1 : tensor<f64>
  }
  func.func private @_where_8(%arg0: tensor<4xi1>, %arg1: tensor<f64>, %arg2: tensor<f64>) -> tensor<4xf64> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %1 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %2 = stablehlo.select %arg0, %1, %0 : tensor<4xi1>, tensor<4xf64>
    return %2 : tensor<4xf64>
  }
  func.func private @_where_9(%arg0: tensor<4xi1>, %arg1: tensor<4xf64>, %arg2: tensor<i64>) -> tensor<4xf64> {
    %0 = stablehlo.convert %arg2 : (tensor<i64>) -> tensor<f64>
    %1 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %2 = stablehlo.select %arg0, %arg1, %1 : tensor<4xi1>, tensor<4xf64>
    return %2 : tensor<4xf64>
  }
  func.func private @_where_10(%arg0: tensor<i1>, %arg1: tensor<4xf64>, %arg2: tensor<f64>) -> tensor<4xf64> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %1 = stablehlo.select %arg0, %arg1, %0 : tensor<i1>, tensor<4xf64>
    return %1 : tensor<4xf64>
  }
  func.func private @qnode_1(%arg0: tensor<1x1xi64>, %arg1: tensor<i64>, %arg2: tensor<1x3xf64>, %arg3: tensor<1x3xf64>, %arg4: tensor<1x2xf64>, %arg5: tensor<1x1xf64>, %arg6: tensor<4x1xf64>, %arg7: tensor<1x3xi64>, %arg8: tensor<1x3xi64>, %arg9: tensor<1x1xi64>, %arg10: tensor<1x1xi64>, %arg11: tensor<1x1xi64>, %arg12: tensor<1x3xf64>, %arg13: tensor<1x3xf64>, %arg14: tensor<1x4xi64>, %arg15: tensor<4x1xf64>) -> (tensor<i64>, tensor<4x1xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<4x2xf64>, tensor<4x1xf64>, tensor<4x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<1x0xf64>) {
    %0:15 = "gradient.derivative"(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13, %arg14, %arg15) {circuit = @circuit_1, pull = true} : (tensor<1x1xi64>, tensor<i64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<4x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>, tensor<4x1xf64>) -> (tensor<i64>, tensor<4x1xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<4x2xf64>, tensor<4x1xf64>, tensor<4x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<1x0xf64>)
    return %0#0, %0#1, %0#2, %0#3, %0#4, %0#5, %0#6, %0#7, %0#8, %0#9, %0#10, %0#11, %0#12, %0#13, %0#14 : tensor<i64>, tensor<4x1xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<4x2xf64>, tensor<4x1xf64>, tensor<4x1xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<1x0xf64>, tensor<4x3xf64>, tensor<4x3xf64>, tensor<1x0xf64>
  }
  func.func private @circuit_1(%arg0: !quantum.state, %arg1: tensor<1x3xf64>, %arg2: tensor<1x3xf64>, %arg3: tensor<1x2xf64>, %arg4: tensor<1x1xf64>, %arg5: tensor<1x1xf64>, %arg6: tensor<1x3xi64>, %arg7: tensor<1x3xi64>, %arg8: tensor<1x1xi64>, %arg9: tensor<1x1xi64>, %arg10: tensor<1x1xi64>, %arg11: tensor<1x3xf64>, %arg12: tensor<1x3xf64>, %arg13: tensor<1x4xi64>) -> !quantum.state attributes {quantum.device = {wires = 3 : i64}} {
    %cst = stablehlo.constant dense<[[1.000000e-01, 1.000000e+00, 1.000000e+00, 1.000000e+00]]> : tensor<1x4xf64>
    %0 = "quantum.bind"(%arg0, %cst, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13) {active = [1, 2, 3, 4, 5, 11, 12], banks = 13 : i64} : (!quantum.state, tensor<1x4xf64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x2xf64>, tensor<1x1xf64>, tensor<1x1xf64>, tensor<1x3xi64>, tensor<1x3xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x1xi64>, tensor<1x3xf64>, tensor<1x3xf64>, tensor<1x4xi64>) -> !quantum.state
    %c0_i64 = arith.constant 0 : i64
    %c3_i64 = arith.constant 3 : i64
    %c1_i64 = arith.constant 1 : i64
    %1 = scf.for %arg14 = %c0_i64 to %c3_i64 step %c1_i64 iter_args(%arg15 = %0) -> (!quantum.state)  : i64 {
      %26 = "quantum.gate"(%arg15) {name = "RY", params = [array<i64: 1, 0, 1>], wires = [array<i64: 6, 0, 1>]} : (!quantum.state) -> !quantum.state
      %27 = "quantum.gate"(%26) {name = "CNOT", wires = [array<i64: 6, 0, 1>, array<i64: 7, 0, 1>]} : (!quantum.state) -> !quantum.state
      scf.yield %27 : !quantum.state
    }
    %2 = "quantum.test"() {value = array<i64: 8, 0, 0>} : () -> i1
    %3 = scf.if %2 -> (!quantum.state) {
      %26 = "quantum.gate"(%1) {name = "CRX", params = [array<i64: 2, 1, 0>], wires = [0, 2]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %1 : !quantum.state
    }
    %4 = "quantum.test"() {value = array<i64: 9, 0, 0>} : () -> i1
    %5 = scf.if %4 -> (!quantum.state) {
      %26 = "quantum.gate"(%3) {name = "RX", params = [array<i64: 2, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %3 : !quantum.state
    }
    %6 = "quantum.ctrl"(%5) ({
    ^bb0(%arg14: !quantum.state):
      %26 = "quantum.adjoint"(%arg14) ({
      ^bb0(%arg15: !quantum.state):
        %c0_i64_3 = arith.constant 0 : i64
        %c2_i64 = arith.constant 2 : i64
        %c1_i64_4 = arith.constant 1 : i64
        %27 = scf.for %arg16 = %c0_i64_3 to %c2_i64 step %c1_i64_4 iter_args(%arg17 = %arg15) -> (!quantum.state)  : i64 {
          %28 = "quantum.gate"(%arg17) {name = "RX", params = [array<i64: 3, 0, 1>], wires = [1]} : (!quantum.state) -> !quantum.state
          scf.yield %28 : !quantum.state
        }
        "quantum.yield"(%27) : (!quantum.state) -> ()
      }, {
      }) : (!quantum.state) -> !quantum.state
      "quantum.yield"(%26) : (!quantum.state) -> ()
    }, {
    }) {values = [1], wires = [0]} : (!quantum.state) -> !quantum.state
    %7 = "quantum.gate"(%6) {name = "RZ", params = [array<i64: 2, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %8 = "quantum.gate"(%7) {inverted = true, name = "RZ", params = [array<i64: 2, 2, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %9 = "quantum.gate"(%8) {name = "AmplitudeDamping", params = [array<i64: 4, 0, 0>, array<i64: 5, 0, 0>], wires = [1]} : (!quantum.state) -> !quantum.state
    %10 = "quantum.gate"(%9) {name = "DepolarizingChannel", params = [array<i64: 0, 0, 0>], wires = [2]} : (!quantum.state) -> !quantum.state
    %11:2 = "quantum.measure"(%10) {wire = 1 : i64} : (!quantum.state) -> (!quantum.state, i64)
    %12 = "quantum.compute"() {function = "copy", inputs = [array<i64: 10, 0, 0>]} : () -> i64
    %13 = "quantum.compute"(%12) {function = "subtract", inputs = ["%0", 2]} : (i64) -> i64
    %14 = "quantum.compute"(%13) {function = "less", inputs = [0, "%0"]} : (i64) -> i64
    %15 = "quantum.compute"(%11#1) {function = "xor", inputs = ["%0", 1]} : (i64) -> i64
    %16 = "quantum.compute"(%15) {function = "unequal", inputs = ["%0", 0]} : (i64) -> i64
    %17 = "quantum.compute"(%14, %16) {function = "and", inputs = ["%0", "%1"]} : (i64, i64) -> i64
    %c0_i64_0 = arith.constant 0 : i64
    %18:4 = scf.while (%arg14 = %11#0, %arg15 = %17, %arg16 = %c0_i64_0, %arg17 = %11#1) : (!quantum.state, i64, i64, i64) -> (!quantum.state, i64, i64, i64) {
      %26 = "quantum.test"(%arg15) {value = "%0"} : (i64) -> i1
      scf.condition(%26) %arg14, %arg15, %arg16, %arg17 : !quantum.state, i64, i64, i64
    } do {
    ^bb0(%arg14: !quantum.state, %arg15: i64, %arg16: i64, %arg17: i64):
      %26 = "quantum.gate"(%arg14) {name = "RX", params = [array<i64: 11, 0, 0>], wires = [0]} : (!quantum.state) -> !quantum.state
      %27:2 = "quantum.measure"(%26) {reset = true, wire = 0 : i64} : (!quantum.state) -> (!quantum.state, i64)
      %28 = "quantum.compute"(%arg16) {function = "add", inputs = ["%0", 1]} : (i64) -> i64
      %29 = "quantum.compute"(%12) {function = "subtract", inputs = ["%0", 2]} : (i64) -> i64
      %30 = "quantum.compute"(%28, %29) {function = "less", inputs = ["%0", "%1"]} : (i64, i64) -> i64
      %31 = "quantum.compute"(%27#1) {function = "xor", inputs = ["%0", 1]} : (i64) -> i64
      %32 = "quantum.compute"(%31) {function = "unequal", inputs = ["%0", 0]} : (i64) -> i64
      %33 = "quantum.compute"(%30, %32) {function = "and", inputs = ["%0", "%1"]} : (i64, i64) -> i64
      scf.yield %27#0, %33, %28, %27#1 : !quantum.state, i64, i64, i64
    }
    %19 = "quantum.compute"(%18#2) {function = "subtract", inputs = [0, "%0"]} : (i64) -> i64
    %20 = "quantum.compute"(%19) {function = "divide", inputs = ["%0", 1]} : (i64) -> i64
    %21 = "quantum.compute"(%20) {function = "subtract", inputs = [0, "%0"]} : (i64) -> i64
    %c0_i64_1 = arith.constant 0 : i64
    %c1_i64_2 = arith.constant 1 : i64
    %22 = scf.for %arg14 = %c0_i64_1 to %21 step %c1_i64_2 iter_args(%arg15 = %18#0) -> (!quantum.state)  : i64 {
      %26 = "quantum.compute"(%arg14) {function = "less", inputs = ["%0", 0]} : (i64) -> i64
      %27 = "quantum.compute"(%arg14) {function = "add", inputs = ["%0", 4]} : (i64) -> i64
      %28 = "quantum.compute"(%26, %27, %arg14) {function = "select", inputs = ["%0", "%1", "%2"]} : (i64, i64, i64) -> i64
      %29 = "quantum.compute"(%28) {function = "max", inputs = ["%0", 0]} : (i64) -> i64
      %30 = "quantum.compute"(%29) {function = "min", inputs = ["%0", 3]} : (i64) -> i64
      %31 = "quantum.lookup"(%30) {index = "%0", size = 4 : i64, start = array<i64: 13, 0, 0>} : (i64) -> i64
      %32 = "quantum.gate"(%arg15, %31) {name = "RY", params = [array<i64: 12, 1, 0>], wires = ["%1"]} : (!quantum.state, i64) -> !quantum.state
      scf.yield %32 : !quantum.state
    } {quantum.in_place}
    %23 = "quantum.test"(%18#3) {value = "%0"} : (i64) -> i1
    %24 = scf.if %23 -> (!quantum.state) {
      %26 = "quantum.gate"(%22) {name = "S", wires = [2]} : (!quantum.state) -> !quantum.state
      scf.yield %26 : !quantum.state
    } else {
      scf.yield %22 : !quantum.state
    }
    %25 = "quantum.expval"(%24) {coefficients = [array<i64: 0, 1, 0>, array<i64: 0, 2, 0>, array<i64: 0, 3, 0>], wires = [2, 1, 0], words = ["YZI", "IIZ", "XII"]} : (!quantum.state) -> !quantum.state
    return %25 : !quantum.state
  }
  func.func private @_where_11(%arg0: tensor<i1>, %arg1: tensor<1x4xf64>) -> (tensor<1x4xf64>, tensor<1xf64>) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<4xf64>) -> tensor<1x4xf64>
    %2 = stablehlo.select %arg0, %1, %arg1 : tensor<i1>, tensor<1x4xf64>
    %3 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<4xf64>) -> tensor<1x4xf64>
    %4 = stablehlo.select %arg0, %arg1, %3 : tensor<i1>, tensor<1x4xf64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %5 = stablehlo.reduce(%2 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<1x4xf64>, tensor<f64>) -> tensor<1xf64>
    return %4, %5 : tensor<1x4xf64>, tensor<1xf64>
  }
  func.func private @_where_12(%arg0: tensor<4xi1>, %arg1: tensor<1x4xf64>) -> tensor<1x4xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<4xi1>) -> tensor<1x4xi1>
    %2 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<4xf64>) -> tensor<1x4xf64>
    %3 = stablehlo.select %1, %arg1, %2 : tensor<1x4xi1>, tensor<1x4xf64>
    return %3 : tensor<1x4xf64>
  }
  func.func private @_where_13(%arg0: tensor<4xi1>, %arg1: tensor<1x4xf64>) -> tensor<1xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<4xi1>) -> tensor<1x4xi1>
    %2 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<4xf64>) -> tensor<1x4xf64>
    %3 = stablehlo.select %1, %arg1, %2 : tensor<1x4xi1>, tensor<1x4xf64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<1x4xf64>, tensor<f64>) -> tensor<1xf64>
    return %4 : tensor<1xf64>
  }
  func.func private @_where_14(%arg0: tensor<i1>, %arg1: tensor<1xf64>) -> tensor<1xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %1 = stablehlo.select %arg0, %0, %arg1 : tensor<i1>, tensor<1xf64>
    return %1 : tensor<1xf64>
  }
  func.func private @_where_15(%arg0: tensor<1xi1>, %arg1: tensor<1xf64>) -> tensor<1xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %1 = stablehlo.select %arg0, %arg1, %0 : tensor<1xi1>, tensor<1xf64>
    return %1 : tensor<1xf64>
  }
  func.func private @_where_16(%arg0: tensor<3xi1>, %arg1: tensor<3xf64>) -> tensor<3xf64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f64>) -> tensor<3xf64>
    %1 = stablehlo.select %arg0, %arg1, %0 : tensor<3xi1>, tensor<3xf64>
    return %1 : tensor<3xf64>
  }
  func.func private @_where_17(%arg0: tensor<i1>, %arg1: tensor<f64>) -> (tensor<f64>, tensor<f64>) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.select %arg0, %cst, %arg1 : tensor<i1>, tensor<f64>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %1 = stablehlo.select %arg0, %arg1, %cst_0 : tensor<i1>, tensor<f64>
    return %1, %0 : tensor<f64>, tensor<f64>
  }
  func.func private @_where_18(%arg0: tensor<i1>, %arg1: tensor<f64>) -> tensor<f64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.select %arg0, %arg1, %cst : tensor<i1>, tensor<f64>
    return %0 : tensor<f64>
  }
  func.func private @_where_19(%arg0: tensor<i1>, %arg1: tensor<f64>) -> tensor<f64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.select %arg0, %arg1, %cst : tensor<i1>, tensor<f64>
    return %0 : tensor<f64>
  }
  func.func private @_where_20(%arg0: tensor<i1>, %arg1: tensor<f64>) -> tensor<f64> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %0 = stablehlo.select %arg0, %cst, %arg1 : tensor<i1>, tensor<f64>
    return %0 : tensor<f64>
  }
}
