#x = loc("params['w']")
module @jit_step attributes {mhlo.num_partitions = 4 : i32, mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["a"=4]>
  func.func public @main(%arg0: tensor<8x2xf32> {jax.buffer_donor = true, sdy.sharding = #sdy.sharding<@mesh, [{"a"}, {}]>} loc(#x), %arg1: tensor<?xf8E4M3FN, #stablehlo.bounds<16>> {mhlo.sharding = "{replicated}"} loc(unknown)) -> (tensor<8x2xf32> {jax.result_info = "result"}) {
    %0 = sdy.sharding_constraint %arg0 <@mesh, [{"a"}, {}]> : tensor<8x2xf32> loc(#scope)
    %1 = sdy.manual_computation(%0) in_shardings=[<@mesh, [{"a"}, {}]>] out_shardings=[<@mesh, [{"a"}, {}]>] manual_axes={"a"} (%arg2: tensor<2x2xf32>) {
      %4 = "stablehlo.all_reduce"(%arg2) <{channel_handle = #stablehlo.channel_handle<handle = 7, type = 1>, replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>, use_global_device_ids}> ({
      ^bb0(%arg3: tensor<f32>, %arg4: tensor<f32>):
        %5 = stablehlo.add %arg3, %arg4 : tensor<f32>
        stablehlo.return %5 : tensor<f32>
      }) : (tensor<2x2xf32>) -> tensor<2x2xf32> loc(fused["psum:", "jit(step)/psum"("train.py":20:1)])
      sdy.return %4 : tensor<2x2xf32>
    } : (tensor<8x2xf32>) -> tensor<8x2xf32>
    %2 = stablehlo.create_token : !stablehlo.token
    %3:2 = stablehlo.custom_call @lapack_sgeqrf_ffi(%1) {backend_config = "", mhlo.backend_config = {uplo = 76 : ui8}, output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>]} : (tensor<8x2xf32>) -> (tensor<8x2xf32>, tensor<2xf32>)
    %weights = stablehlo.constant dense_resource<weights> : tensor<2xf32>
    return %3#0 : tensor<8x2xf32>
  }
}
#outer = loc("step"("train.py":12:4 to :9))
#inner = loc("Dense.__call__"("/usr/lib/site-packages/flax/linear.py":270:8 to 271:2))
#stack = loc(callsite(#inner at #outer))
#scope = loc("constraint:"("jit(step)/bl\C3\B6ck"(#stack)))
{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
