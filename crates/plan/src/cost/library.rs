//! The arithmetic of the library calls in XLA:GPU's modules: cuBLAS, cuDNN and Transformer Engine.

use gantry_hlo::{ArrayShape, Computation, ElementType, Instruction, Op};
use serde_json::Value;

use super::counts::convolution_flops;

/// Attention's backward pass computes the scores again and four more products, against the two of the forward pass.
const BACKWARD_ATTENTION: f64 = 2.5;

/// A `backend_config` that is JSON, bare or in a string.
pub(super) fn config(instruction: &Instruction) -> Option<Value> {
    serde_json::from_str(&instruction.attribute_text("backend_config")?).ok()
}

/// Protocol buffers print a 64-bit integer as a string.
pub(super) fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn target(instruction: &Instruction) -> &str {
    if let Op::CustomCall(call) = &instruction.op { &call.target } else { "" }
}

/// The scratch space that a call is given as its last result, and may never touch.
pub(super) fn workspace_bytes(instruction: &Instruction) -> f64 {
    let is_library = ["__cublas$", "__cudnn$", "te_"].iter().any(|prefix| target(instruction).starts_with(prefix));
    match instruction.shape.leaves()[..] {
        [_, .., last]
            if is_library && last.rank() == 1 && matches!(last.element, ElementType::S8 | ElementType::U8) =>
        {
            last.bytes() as f64
        }
        _ => 0.0,
    }
}

/// `None` for a call that is not known.
pub(super) fn flops(computation: &Computation, instruction: &Instruction) -> Option<f64> {
    let operand = |number: usize| computation[*instruction.operands.get(number)?].shape.as_array();
    let result = *instruction.shape.leaves().first()?;
    let convolution = |input, output| convolution_flops(&instruction.convolution_numbers()?, input, output);
    match target(instruction) {
        "__cublas$gemm" | "__cublas$lt$matmul" | "__cublas$lt$matmul$f8" => gemm(instruction, operand(0)?, result),
        // The backward calls carry the numbers of the forward convolution.
        "__cudnn$convBackwardInput" => convolution(result, operand(0)?),
        "__cudnn$convBackwardFilter" => convolution(operand(0)?, operand(1)?),
        name if name.starts_with("__cudnn$conv") => convolution(operand(0)?, result),
        name if name.starts_with("__cudnn$fmha") => {
            let config = config(instruction)?;
            let config = config.get("cudnn_fmha_backend_config").unwrap_or(&config);
            let scores = config.pointer("/intermediate_tensor_shape/dimensions")?.as_array()?;
            let scores: f64 = scores.iter().map(|extent| number(extent).map(|it| it as f64)).product::<Option<_>>()?;
            let depths = (operand(0)?.dims.last()? + operand(2)?.dims.last()?) as f64;
            let is_causal = config["mask_type"].as_str().is_some_and(|mask| mask.ends_with("CAUSAL"));
            Some(attention(scores, depths, is_causal, name.contains("Backward")))
        }
        name if name.starts_with("te_fused_attn_") => {
            let setting = |name: &str| instruction.setting(name).map(f64::from);
            let scores = ["input_batch", "attn_heads", "q_max_seqlen", "kv_max_seqlen"].map(setting);
            let depths = setting("qk_head_dim").zip(setting("v_head_dim")).map(|(keys, values)| keys + values);
            let depths = depths.or_else(|| Some(2.0 * setting("head_dim")?))?;
            let is_causal = setting("mask_type")? >= 2.0;
            Some(attention(scores.into_iter().product::<Option<f64>>()?, depths, is_causal, name.contains("backward")))
        }
        _ => None,
    }
}

fn gemm(instruction: &Instruction, lhs: &ArrayShape, result: &ArrayShape) -> Option<f64> {
    let config = config(instruction)?;
    let config = config.get("gemm_backend_config").unwrap_or(&config);
    let contracted = config.pointer("/dot_dimension_numbers/lhs_contracting_dimensions")?.as_array()?;
    let extent = |dim: &Value| Some(*lhs.dims.get(usize::try_from(number(dim)?).ok()?)? as f64);
    Some(2.0 * result.elements() as f64 * contracted.iter().map(extent).product::<Option<f64>>()?)
}

fn attention(scores: f64, depths: f64, is_causal: bool, is_backward: bool) -> f64 {
    2.0 * scores * depths * if is_causal { 0.5 } else { 1.0 } * if is_backward { BACKWARD_ATTENTION } else { 1.0 }
}
