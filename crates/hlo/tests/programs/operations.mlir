// Every kind of attribute and region. operations.generic.mlir is this program as MLIR prints it in the generic form, and
// operations.hlo is what XLA makes of it.
!m = tensor<4x4xf32>
!s = tensor<f32>
!i = tensor<i32>
module @operations {
  func.func public @main(%x: !m {tf.aliasing_output = 0 : i32}, %y: !m) -> (!m, tensor<4xi32>, tensor<2xui64>) {
    %0 = call @movement(%x, %y) : (!m, !m) -> !m
    %1 = call @indexing(%0) : (!m) -> !m
    %2 = stablehlo.composite "my.algebra" %1, %y {decomposition = @algebra} : (!m, !m) -> !m
    %3:2 = call @folds(%2) : (!m) -> (!m, tensor<4xi32>)
    %4 = call @control(%3#0, %y) : (!m, !m) -> !m
    %seed = stablehlo.constant dense<[1, 2]> : tensor<2xui64>
    %state, %bits = stablehlo.rng_bit_generator %seed, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
    %5 = stablehlo.bitcast_convert %bits : (tensor<4xui32>) -> tensor<4xi32>
    %6 = stablehlo.xor %5, %3#1 : tensor<4xi32>
    return %4, %6, %state : !m, tensor<4xi32>, tensor<2xui64>
  }
  func.func private @movement(%x: !m, %y: !m) -> !m {
    %half = stablehlo.constant dense<0.5> : !s
    %one = stablehlo.constant dense<1> : !i
    %0 = stablehlo.transpose %x, dims = [1, 0] : (!m) -> !m
    %1 = stablehlo.reverse %0, dims = [1] : !m
    %2 = stablehlo.slice %1 [0:4:2, 1:4] : (!m) -> tensor<2x3xf32>
    %3 = stablehlo.pad %2, %half, low = [1, -1], high = [0, 0], interior = [1, 0] : (tensor<2x3xf32>, !s) -> tensor<4x2xf32>
    %4 = stablehlo.dynamic_slice %y, %one, %one, sizes = [4, 2] : (!m, !i, !i) -> tensor<4x2xf32>
    %5 = stablehlo.concatenate %3, %4, dim = 1 : (tensor<4x2xf32>, tensor<4x2xf32>) -> !m
    %6 = stablehlo.dynamic_update_slice %5, %2, %one, %one : (!m, tensor<2x3xf32>, !i, !i) -> !m
    %7 = stablehlo.iota dim = 0 : tensor<4xf32>
    %8 = stablehlo.broadcast %7, sizes = [4] : (tensor<4xf32>) -> !m
    %9 = stablehlo.compare GT, %6, %y, TOTALORDER : (!m, !m) -> tensor<4x4xi1>
    %10 = stablehlo.select %9, %6, %8 : tensor<4x4xi1>, !m
    %11 = stablehlo.reduce_precision %10, format = e5m4 : !m
    %12 = stablehlo.tuple %11, %half : tuple<!m, !s>
    %13 = stablehlo.get_tuple_element %12[0] : (tuple<!m, !s>) -> !m
    %14:2 = stablehlo.optimization_barrier %13, %x : !m, !m
    %15 = stablehlo.add %14#0, %14#1 : !m
    return %15 : !m
  }
  func.func private @indexing(%x: !m) -> !m {
    %rows = stablehlo.constant dense<[[3], [0], [3], [1]]> : tensor<4x1xi32>
    %0 = "stablehlo.gather"(%x, %rows) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (!m, tensor<4x1xi32>) -> tensor<4xf32>
    %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<4xf32>) -> !m
    %2 = "stablehlo.scatter"(%x, %rows, %1) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%a: !s, %b: !s):
      %sum = stablehlo.add %a, %b : !s
      stablehlo.return %sum : !s
    }) : (!m, tensor<4x1xi32>, !m) -> !m
    return %2 : !m
  }
  func.func private @algebra(%x: !m, %y: !m) -> !m {
    %0 = stablehlo.dot_general %x, %y, contracting_dims = [0] x [1], precision = [HIGHEST, HIGHEST] : (!m, !m) -> !m
    %1 = stablehlo.dot %0, %y : (!m, !m) -> !m
    %2 = stablehlo.reshape %1 : (!m) -> tensor<1x4x4xf32>
    %3 = stablehlo.reshape %y : (!m) -> tensor<4x2x2xf32>
    %4 = stablehlo.convolution(%2, %3) dim_numbers = [b, 0, f]x[o, i, 0]->[b, f, 0],
      window = {stride = [2], pad = [[2, 1]], lhs_dilate = [2], rhs_dilate = [2], reverse = [true]}
      {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x4x4xf32>, tensor<4x2x2xf32>) -> tensor<1x4x4xf32>
    %5 = stablehlo.reshape %4 : (tensor<1x4x4xf32>) -> !m
    %spd = stablehlo.constant dense<[[4.0, 1.0, 0.0, 0.0], [1.0, 4.0, 1.0, 0.0], [0.0, 1.0, 4.0, 1.0], [0.0, 0.0, 1.0, 4.0]]> : !m
    %6 = stablehlo.cholesky %spd, lower = true : !m
    %7 = "stablehlo.triangular_solve"(%6, %5) <{left_side = true, lower = true, transpose_a = #stablehlo<transpose TRANSPOSE>, unit_diagonal = false}> : (!m, !m) -> !m
    %8 = stablehlo.complex %7, %x : tensor<4x4xcomplex<f32>>
    %9 = stablehlo.fft %8, type = IFFT, length = [4] : (tensor<4x4xcomplex<f32>>) -> tensor<4x4xcomplex<f32>>
    %10 = stablehlo.imag %9 : (tensor<4x4xcomplex<f32>>) -> !m
    %ones = stablehlo.constant dense<1.0> : tensor<4xf32>
    %11 = "stablehlo.batch_norm_inference"(%10, %ones, %ones, %ones, %ones) <{epsilon = 0.25 : f32, feature_index = 1 : i64}> : (!m, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> !m
    return %11 : !m
  }
  func.func private @folds(%x: !m) -> (!m, tensor<4xi32>) {
    %low = stablehlo.constant dense<0xFF800000> : !s
    %zero = stablehlo.constant dense<0.0> : !s
    %none = stablehlo.constant dense<-1> : !i
    %0 = "stablehlo.reduce_window"(%x, %low) <{padding = dense<[[0, 1], [0, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 2, 1>, window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>}> ({
    ^bb0(%a: !s, %b: !s):
      %most = stablehlo.maximum %a, %b : !s
      stablehlo.return %most : !s
    }) : (!m, !s) -> tensor<2x2xf32>
    %1 = "stablehlo.select_and_scatter"(%x, %0, %zero) <{window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>}> ({
    ^bb0(%a: !s, %b: !s):
      %wins = stablehlo.compare GE, %a, %b : (!s, !s) -> tensor<i1>
      stablehlo.return %wins : tensor<i1>
    }, {
    ^bb0(%a: !s, %b: !s):
      %sum = stablehlo.add %a, %b : !s
      stablehlo.return %sum : !s
    }) : (!m, tensor<2x2xf32>, !s) -> !m
    %2 = "stablehlo.sort"(%x) ({
    ^bb0(%a: !s, %b: !s):
      %less = stablehlo.compare LT, %a, %b : (!s, !s) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) : (!m) -> !m
    %3 = stablehlo.iota dim = 1 : tensor<4x4xi32>
    %4:2 = stablehlo.reduce(%x init: %low), (%3 init: %none) across dimensions = [1] : (!m, tensor<4x4xi32>, !s, !i) -> (tensor<4xf32>, tensor<4xi32>)
     reducer(%a: !s, %b: !s) (%p: !i, %q: !i) {
      %wins = stablehlo.compare GT, %a, %b : (!s, !s) -> tensor<i1>
      %value = stablehlo.select %wins, %a, %b : tensor<i1>, !s
      %place = stablehlo.select %wins, %p, %q : tensor<i1>, !i
      stablehlo.return %value, %place : !s, !i
    }
    %5 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0, 1] : (!m, !s) -> !s
    %6 = stablehlo.broadcast_in_dim %5, dims = [] : (!s) -> !m
    %7 = "stablehlo.map"(%1, %2, %6) <{dimensions = array<i64: 0, 1>}> ({
    ^bb0(%a: !s, %b: !s, %c: !s):
      %less = stablehlo.subtract %a, %b : !s
      %more = stablehlo.add %less, %c : !s
      stablehlo.return %more : !s
    }) : (!m, !m, !m) -> !m
    return %7, %4#1 : !m, tensor<4xi32>
  }
  func.func private @control(%x: !m, %y: !m) -> !m {
    %zero = stablehlo.constant dense<0> : !i
    %one = stablehlo.constant dense<1> : !i
    %three = stablehlo.constant dense<3> : !i
    %0:2 = stablehlo.while(%count = %zero, %sum = %x) : !i, !m
    cond {
      %more = stablehlo.compare LT, %count, %three : (!i, !i) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = stablehlo.add %count, %one : !i
      %new = "stablehlo.case"(%count) ({
        %a = stablehlo.add %sum, %y : !m
        stablehlo.return %a : !m
      }, {
        %is_one = stablehlo.compare EQ, %count, %one : (!i, !i) -> tensor<i1>
        %b = "stablehlo.if"(%is_one) ({
          %c = stablehlo.multiply %sum, %x : !m
          stablehlo.return %c : !m
        }, {
          %d = stablehlo.negate %sum : !m
          stablehlo.return %d : !m
        }) : (tensor<i1>) -> !m
        stablehlo.return %b : !m
      }) : (!i) -> !m
      stablehlo.return %next, %new : !i, !m
    }
    return %0#1 : !m
  }
}
