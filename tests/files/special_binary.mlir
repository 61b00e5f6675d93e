// CHLO's functions of two operands.
// types: f32 f64
func.func @main(%s: tensor<8x$T>, %q: tensor<8x$T>, %from: tensor<6x$T>, %toward: tensor<6x$T>) {
  // given: 2 3 1 0 4 2.5 2 3
  // given: 1 0.25 2 3.5 20 1.5 -1.5 -2
  // given: 1 1 max inf -2 nan
  // given: 2 1 inf 0 0 1
  %0 = chlo.next_after %from, %toward : tensor<6x$T>, tensor<6x$T> -> tensor<6x$T>
  // expect f32: 1.0000001 1 inf 3.4028235e+38 -1.9999999 nan
  // expect f64: 1.0000000000000002 1 inf 1.7976931348623157e+308 -1.9999999999999998 nan
  // tolerance: 64
  %1 = chlo.zeta %s, %q : tensor<8x$T>, tensor<8x$T> -> tensor<8x$T>
  // expect f32: 1.644934 64.66387 inf nan 4.48957e-05 0.59025645 9.379247 nan
  // expect f64: 1.6449340668482264 64.66386996876847 inf nan 4.4895703556606484e-05 0.5902563850764314 9.379246644989122 nan
  %2 = chlo.polygamma %s, %q : tensor<8x$T>, tensor<8x$T> -> tensor<8x$T>
  // expect f32: -2.4041145 1538.7834 0.64493406 1.1031563 -4.1406016e-05 nan -0.23620448 inf
  // expect f64: -2.4041138063191854 1538.7821440091898 0.6449340668482265 1.1031566406452429 -4.14059777263967e-05 nan -0.23620405164172797 inf
  return
}
