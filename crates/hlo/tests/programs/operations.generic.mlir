"builtin.module"() <{sym_name = "operations"}> ({
  "func.func"() <{arg_attrs = [{tf.aliasing_output = 0 : i32}, {}], function_type = (tensor<4x4xf32>, tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xi32>, tensor<2xui64>), sym_name = "main", sym_visibility = "public"}> ({
  ^bb0(%arg31: tensor<4x4xf32>, %arg32: tensor<4x4xf32>):
    %70 = "func.call"(%arg31, %arg32) <{callee = @movement}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %71 = "func.call"(%70) <{callee = @indexing}> : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %72 = "stablehlo.composite"(%71, %arg32) <{decomposition = @algebra, name = "my.algebra"}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %73:2 = "func.call"(%72) <{callee = @folds}> : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xi32>)
    %74 = "func.call"(%73#0, %arg32) <{callee = @control}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %75 = "stablehlo.constant"() <{value = dense<[1, 2]> : tensor<2xui64>}> : () -> tensor<2xui64>
    %76:2 = "stablehlo.rng_bit_generator"(%75) <{rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}> : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
    %77 = "stablehlo.bitcast_convert"(%76#1) : (tensor<4xui32>) -> tensor<4xi32>
    %78 = "stablehlo.xor"(%77, %73#1) : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
    "func.return"(%74, %78, %76#0) : (tensor<4x4xf32>, tensor<4xi32>, tensor<2xui64>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>, sym_name = "movement", sym_visibility = "private"}> ({
  ^bb0(%arg29: tensor<4x4xf32>, %arg30: tensor<4x4xf32>):
    %52 = "stablehlo.constant"() <{value = dense<5.000000e-01> : tensor<f32>}> : () -> tensor<f32>
    %53 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %54 = "stablehlo.transpose"(%arg29) <{permutation = array<i64: 1, 0>}> : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %55 = "stablehlo.reverse"(%54) <{dimensions = array<i64: 1>}> : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %56 = "stablehlo.slice"(%55) <{limit_indices = array<i64: 4, 4>, start_indices = array<i64: 0, 1>, strides = array<i64: 2, 1>}> : (tensor<4x4xf32>) -> tensor<2x3xf32>
    %57 = "stablehlo.pad"(%56, %52) <{edge_padding_high = array<i64: 0, 0>, edge_padding_low = array<i64: 1, -1>, interior_padding = array<i64: 1, 0>}> : (tensor<2x3xf32>, tensor<f32>) -> tensor<4x2xf32>
    %58 = "stablehlo.dynamic_slice"(%arg30, %53, %53) <{slice_sizes = array<i64: 4, 2>}> : (tensor<4x4xf32>, tensor<i32>, tensor<i32>) -> tensor<4x2xf32>
    %59 = "stablehlo.concatenate"(%57, %58) <{dimension = 1 : i64}> : (tensor<4x2xf32>, tensor<4x2xf32>) -> tensor<4x4xf32>
    %60 = "stablehlo.dynamic_update_slice"(%59, %56, %53, %53) : (tensor<4x4xf32>, tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<4x4xf32>
    %61 = "stablehlo.iota"() <{iota_dimension = 0 : i64}> : () -> tensor<4xf32>
    %62 = "stablehlo.broadcast"(%61) <{broadcast_sizes = array<i64: 4>}> : (tensor<4xf32>) -> tensor<4x4xf32>
    %63 = "stablehlo.compare"(%60, %arg30) <{compare_type = #stablehlo<comparison_type TOTALORDER>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xi1>
    %64 = "stablehlo.select"(%63, %60, %62) : (tensor<4x4xi1>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %65 = "stablehlo.reduce_precision"(%64) <{exponent_bits = 5 : i32, mantissa_bits = 4 : i32}> : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %66 = "stablehlo.tuple"(%65, %52) : (tensor<4x4xf32>, tensor<f32>) -> tuple<tensor<4x4xf32>, tensor<f32>>
    %67 = "stablehlo.get_tuple_element"(%66) <{index = 0 : i32}> : (tuple<tensor<4x4xf32>, tensor<f32>>) -> tensor<4x4xf32>
    %68:2 = "stablehlo.optimization_barrier"(%67, %arg29) : (tensor<4x4xf32>, tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>)
    %69 = "stablehlo.add"(%68#0, %68#1) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    "func.return"(%69) : (tensor<4x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x4xf32>) -> tensor<4x4xf32>, sym_name = "indexing", sym_visibility = "private"}> ({
  ^bb0(%arg26: tensor<4x4xf32>):
    %47 = "stablehlo.constant"() <{value = dense<[[3], [0], [3], [1]]> : tensor<4x1xi32>}> : () -> tensor<4x1xi32>
    %48 = "stablehlo.gather"(%arg26, %47) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<4x4xf32>, tensor<4x1xi32>) -> tensor<4xf32>
    %49 = "stablehlo.broadcast_in_dim"(%48) <{broadcast_dimensions = array<i64: 0>}> : (tensor<4xf32>) -> tensor<4x4xf32>
    %50 = "stablehlo.scatter"(%arg26, %47, %49) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%arg27: tensor<f32>, %arg28: tensor<f32>):
      %51 = "stablehlo.add"(%arg27, %arg28) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%51) : (tensor<f32>) -> ()
    }) : (tensor<4x4xf32>, tensor<4x1xi32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    "func.return"(%50) : (tensor<4x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>, sym_name = "algebra", sym_visibility = "private"}> ({
  ^bb0(%arg24: tensor<4x4xf32>, %arg25: tensor<4x4xf32>):
    %33 = "stablehlo.dot_general"(%arg24, %arg25) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [1]>, precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %34 = "stablehlo.dot"(%33, %arg25) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %35 = "stablehlo.reshape"(%34) : (tensor<4x4xf32>) -> tensor<1x4x4xf32>
    %36 = "stablehlo.reshape"(%arg25) : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
    %37 = "stablehlo.convolution"(%35, %36) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[o, i, 0]->[b, f, 0]>, feature_group_count = 2 : i64, lhs_dilation = array<i64: 2>, padding = dense<[[2, 1]]> : tensor<1x2xi64>, rhs_dilation = array<i64: 2>, window_reversal = array<i1: true>, window_strides = array<i64: 2>}> : (tensor<1x4x4xf32>, tensor<4x2x2xf32>) -> tensor<1x4x4xf32>
    %38 = "stablehlo.reshape"(%37) : (tensor<1x4x4xf32>) -> tensor<4x4xf32>
    %39 = "stablehlo.constant"() <{value = dense<[[4.000000e+00, 1.000000e+00, 0.000000e+00, 0.000000e+00], [1.000000e+00, 4.000000e+00, 1.000000e+00, 0.000000e+00], [0.000000e+00, 1.000000e+00, 4.000000e+00, 1.000000e+00], [0.000000e+00, 0.000000e+00, 1.000000e+00, 4.000000e+00]]> : tensor<4x4xf32>}> : () -> tensor<4x4xf32>
    %40 = "stablehlo.cholesky"(%39) <{lower = true}> : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %41 = "stablehlo.triangular_solve"(%40, %38) <{left_side = true, lower = true, transpose_a = #stablehlo<transpose TRANSPOSE>, unit_diagonal = false}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %42 = "stablehlo.complex"(%41, %arg24) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xcomplex<f32>>
    %43 = "stablehlo.fft"(%42) <{fft_length = array<i64: 4>, fft_type = #stablehlo<fft_type IFFT>}> : (tensor<4x4xcomplex<f32>>) -> tensor<4x4xcomplex<f32>>
    %44 = "stablehlo.imag"(%43) : (tensor<4x4xcomplex<f32>>) -> tensor<4x4xf32>
    %45 = "stablehlo.constant"() <{value = dense<1.000000e+00> : tensor<4xf32>}> : () -> tensor<4xf32>
    %46 = "stablehlo.batch_norm_inference"(%44, %45, %45, %45, %45) <{epsilon = 2.500000e-01 : f32, feature_index = 1 : i64}> : (tensor<4x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
    "func.return"(%46) : (tensor<4x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xi32>), sym_name = "folds", sym_visibility = "private"}> ({
  ^bb0(%arg6: tensor<4x4xf32>):
    %12 = "stablehlo.constant"() <{value = dense<0xFF800000> : tensor<f32>}> : () -> tensor<f32>
    %13 = "stablehlo.constant"() <{value = dense<0.000000e+00> : tensor<f32>}> : () -> tensor<f32>
    %14 = "stablehlo.constant"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
    %15 = "stablehlo.reduce_window"(%arg6, %12) <{padding = dense<[[0, 1], [0, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 2, 1>, window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>}> ({
    ^bb0(%arg22: tensor<f32>, %arg23: tensor<f32>):
      %32 = "stablehlo.maximum"(%arg22, %arg23) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%32) : (tensor<f32>) -> ()
    }) : (tensor<4x4xf32>, tensor<f32>) -> tensor<2x2xf32>
    %16 = "stablehlo.select_and_scatter"(%arg6, %15, %13) <{window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>}> ({
    ^bb0(%arg20: tensor<f32>, %arg21: tensor<f32>):
      %31 = "stablehlo.compare"(%arg20, %arg21) <{comparison_direction = #stablehlo<comparison_direction GE>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      "stablehlo.return"(%31) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg18: tensor<f32>, %arg19: tensor<f32>):
      %30 = "stablehlo.add"(%arg18, %arg19) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%30) : (tensor<f32>) -> ()
    }) : (tensor<4x4xf32>, tensor<2x2xf32>, tensor<f32>) -> tensor<4x4xf32>
    %17 = "stablehlo.sort"(%arg6) ({
    ^bb0(%arg16: tensor<f32>, %arg17: tensor<f32>):
      %29 = "stablehlo.compare"(%arg16, %arg17) <{comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      "stablehlo.return"(%29) : (tensor<i1>) -> ()
    }) : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %18 = "stablehlo.iota"() <{iota_dimension = 1 : i64}> : () -> tensor<4x4xi32>
    %19:2 = "stablehlo.reduce"(%arg6, %18, %12, %14) <{dimensions = array<i64: 1>}> ({
    ^bb0(%arg12: tensor<f32>, %arg13: tensor<i32>, %arg14: tensor<f32>, %arg15: tensor<i32>):
      %26 = "stablehlo.compare"(%arg12, %arg14) <{comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %27 = "stablehlo.select"(%26, %arg12, %arg14) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
      %28 = "stablehlo.select"(%26, %arg13, %arg15) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
      "stablehlo.return"(%27, %28) : (tensor<f32>, tensor<i32>) -> ()
    }) : (tensor<4x4xf32>, tensor<4x4xi32>, tensor<f32>, tensor<i32>) -> (tensor<4xf32>, tensor<4xi32>)
    %20 = "stablehlo.reduce"(%arg6, %13) <{dimensions = array<i64: 0, 1>}> ({
    ^bb0(%arg10: tensor<f32>, %arg11: tensor<f32>):
      %25 = "stablehlo.add"(%arg10, %arg11) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%25) : (tensor<f32>) -> ()
    }) : (tensor<4x4xf32>, tensor<f32>) -> tensor<f32>
    %21 = "stablehlo.broadcast_in_dim"(%20) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<4x4xf32>
    %22 = "stablehlo.map"(%16, %17, %21) <{dimensions = array<i64: 0, 1>}> ({
    ^bb0(%arg7: tensor<f32>, %arg8: tensor<f32>, %arg9: tensor<f32>):
      %23 = "stablehlo.subtract"(%arg7, %arg8) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      %24 = "stablehlo.add"(%23, %arg9) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%24) : (tensor<f32>) -> ()
    }) : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    "func.return"(%22, %19#1) : (tensor<4x4xf32>, tensor<4xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>, sym_name = "control", sym_visibility = "private"}> ({
  ^bb0(%arg0: tensor<4x4xf32>, %arg1: tensor<4x4xf32>):
    %0 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %1 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %2 = "stablehlo.constant"() <{value = dense<3> : tensor<i32>}> : () -> tensor<i32>
    %3:2 = "stablehlo.while"(%0, %arg0) ({
    ^bb0(%arg4: tensor<i32>, %arg5: tensor<4x4xf32>):
      %11 = "stablehlo.compare"(%arg4, %2) <{comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "stablehlo.return"(%11) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg2: tensor<i32>, %arg3: tensor<4x4xf32>):
      %4 = "stablehlo.add"(%arg2, %1) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %5 = "stablehlo.case"(%arg2) ({
        %10 = "stablehlo.add"(%arg3, %arg1) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
        "stablehlo.return"(%10) : (tensor<4x4xf32>) -> ()
      }, {
        %6 = "stablehlo.compare"(%arg2, %1) <{comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
        %7 = "stablehlo.if"(%6) ({
          %9 = "stablehlo.multiply"(%arg3, %arg0) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
          "stablehlo.return"(%9) : (tensor<4x4xf32>) -> ()
        }, {
          %8 = "stablehlo.negate"(%arg3) : (tensor<4x4xf32>) -> tensor<4x4xf32>
          "stablehlo.return"(%8) : (tensor<4x4xf32>) -> ()
        }) : (tensor<i1>) -> tensor<4x4xf32>
        "stablehlo.return"(%7) : (tensor<4x4xf32>) -> ()
      }) : (tensor<i32>) -> tensor<4x4xf32>
      "stablehlo.return"(%4, %5) : (tensor<i32>, tensor<4x4xf32>) -> ()
    }) : (tensor<i32>, tensor<4x4xf32>) -> (tensor<i32>, tensor<4x4xf32>)
    "func.return"(%3#1) : (tensor<4x4xf32>) -> ()
  }) : () -> ()
}) : () -> ()
