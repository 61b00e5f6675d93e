//! What can be planned, but would not run as the program means it.

use crate::graph::{Graph, Item, Kind};

/// Kernels index with 32-bit signed integers.
const MOST_ELEMENTS: u64 = i32::MAX as u64;

pub fn refusal(graph: &Graph, item: &Item) -> Option<String> {
    match &item.kind {
        Kind::Opaque(reason) => return Some(reason.clone()),
        Kind::Constant(None) if graph.shape(item.outputs[0]).bytes() > 0 => {
            return Some(
                "the text leaves out this constant's values; dump it again with `--xla_dump_large_constants=true`"
                    .into(),
            );
        }
        Kind::Light | Kind::Heavy | Kind::Logit | Kind::Attention(_) => {}
        _ => return None,
    }
    item.outputs.iter().chain(&item.operands).map(|&array| graph.shape(array)).find_map(|shape| {
        if shape.element.is_tiny() {
            Some(format!("kernels cannot compute with {}", shape.element))
        } else if !shape.dynamic.is_empty() {
            Some(format!("{shape} has a dynamic dimension, which is planned at its bound"))
        } else {
            (shape.elements() > MOST_ELEMENTS)
                .then(|| format!("{shape} has more than {MOST_ELEMENTS} elements, which a kernel cannot index"))
        }
    })
}
