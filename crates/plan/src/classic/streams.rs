//! Stream assignment: concurrent matrix products go on different streams.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Graph, Role};

/// A stream for each node but the parameters and constants. Stream 0 is the main one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamAssignment(Vec<Option<u32>>);

impl StreamAssignment {
    /// The highest stream plus one, and at least 1.
    pub fn count(&self) -> u32 {
        self.0.iter().flatten().max().map_or(1, |highest| highest + 1)
    }

    pub fn stream(&self, node: usize) -> Option<u32> {
        *self.0.get(node)?
    }

    pub fn has_stream(&self, node: usize) -> bool {
        self.stream(node).is_some()
    }
}

/// For each stream, how many of its products a node follows.
type Followed = Rc<BTreeMap<u32, u32>>;

fn merge(into: &mut Followed, other: &Followed) {
    if Rc::ptr_eq(into, other) {
        return;
    }
    let mut other = other.clone();
    if other.len() > into.len() {
        std::mem::swap(into, &mut other);
    }
    for (&stream, &count) in other.iter() {
        if into.get(&stream).is_none_or(|&known| known < count) {
            Rc::make_mut(into).insert(stream, count);
        }
    }
}

/// Visits the nodes in post-order. A product takes the lowest stream that no concurrent product holds, every `rng`
/// takes the first one's, and anything else takes the highest stream of its operands.
///
/// XLA has no limit, only a switch for one stream. With `most`, further streams wrap around to 0.
pub fn assign_streams(graph: &Graph, most: Option<u32>) -> StreamAssignment {
    let mut streams: Vec<Option<u32>> = vec![None; graph.nodes.len()];
    // The products of one stream form a chain, so whatever follows the last of them is concurrent with none.
    let mut products_on: Vec<u32> = Vec::new();
    let mut followed = vec![Followed::default(); graph.nodes.len()];
    let mut uses_left = vec![0_usize; graph.nodes.len()];
    graph.nodes.iter().flat_map(|node| node.predecessors()).for_each(|earlier| uses_left[earlier] += 1);
    let (nothing, mut rng_stream) = (Followed::default(), None);
    for number in graph.post_order() {
        let (node, mut seen) = (&graph.nodes[number], nothing.clone());
        for earlier in node.predecessors() {
            uses_left[earlier] -= 1;
            merge(&mut seen, &followed[earlier]);
            if uses_left[earlier] == 0 {
                followed[earlier] = nothing.clone();
            }
        }
        let inherited = node.operands.iter().filter_map(|&operand| streams[operand]).max().unwrap_or(0);
        streams[number] = match node.role {
            Role::Input => None,
            Role::Gemm => {
                let free = seen.iter().find(|&(&stream, &count)| products_on[stream as usize] == count);
                let stream = free.map_or(products_on.len() as u32, |(&stream, _)| stream);
                products_on.resize(products_on.len().max(stream as usize + 1), 0);
                products_on[stream as usize] += 1;
                Rc::make_mut(&mut seen).insert(stream, products_on[stream as usize]);
                Some(most.map_or(stream, |most| stream % most.max(1)))
            }
            Role::Rng => Some(*rng_stream.get_or_insert(inherited)),
            Role::Forward | Role::Other => Some(inherited),
        };
        if uses_left[number] > 0 {
            followed[number] = seen;
        }
    }
    StreamAssignment(streams)
}
