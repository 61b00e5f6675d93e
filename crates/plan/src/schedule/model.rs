//! One block as far as memory is concerned, and the bytes that are live under an order of its tasks.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Block, Program, ValueId};
use crate::timetable::{predecessors, successors};

/// Sizes are capped so that sums of them cannot overflow.
pub(super) const LARGEST: u64 = 1 << 42;

/// A value that counts towards the peak.
pub(super) struct Counted {
    pub size: i64,
    /// `None` for a parameter.
    pub writer: Option<usize>,
    pub readers: Vec<usize>,
    pub is_result: bool,
}

#[derive(Default)]
pub(super) struct Node {
    /// Indices into the model's values.
    pub reads: Vec<usize>,
    /// Those of them that it can write over.
    overwrites: Vec<(usize, ValueId)>,
    pub written: i64,
    /// Bytes that are needed only while it runs: scratch, and the inside of a loop or branch.
    passing: i64,
}

pub(super) struct Model {
    pub values: Vec<Counted>,
    pub nodes: Vec<Node>,
    pub earlier: Vec<Vec<usize>>,
    pub later: Vec<Vec<usize>>,
    /// The work of one pass over it.
    pub extent: u64,
}

impl Model {
    /// `inside` has the peak of each task's own blocks, and `free` the values that cost nothing.
    pub fn new(program: &Program, block: &Block, inside: &[i64], free: &FxHashSet<ValueId>) -> Self {
        let size = |value: ValueId| program.values[value].shape.bytes().min(LARGEST) as i64;
        let parameters = block.parameters.iter().map(|&value| (value, None));
        let writes =
            block.tasks.iter().enumerate().flat_map(|(at, task)| task.writes.iter().map(move |&it| (it, Some(at))));
        let mut indices: FxHashMap<ValueId, usize> = FxHashMap::default();
        let mut values = Vec::new();
        for (value, writer) in parameters.chain(writes).filter(|(value, _)| !free.contains(value)) {
            indices.insert(value, values.len());
            values.push(Counted { size: size(value), writer, readers: Vec::new(), is_result: false });
        }
        block.results.iter().filter_map(|result| indices.get(result)).for_each(|&at| values[at].is_result = true);

        let mut nodes: Vec<Node> = Vec::with_capacity(block.tasks.len());
        for (at, task) in block.tasks.iter().enumerate() {
            let reads: Vec<usize> = task.reads.iter().filter_map(|read| indices.get(read).copied()).collect();
            reads.iter().for_each(|&read| values[read].readers.push(at));
            let shares = task.sharing.iter().filter(|share| indices.contains_key(&share.write));
            let mut overwrites: Vec<_> = shares.filter_map(|it| Some((*indices.get(&it.read)?, it.write))).collect();
            overwrites.sort_by_key(|&(_, write)| write);
            let passing = (inside[at] - task.writes.iter().map(|&write| size(write)).sum::<i64>()).max(0);
            nodes.push(Node { reads, overwrites, written: 0, passing });
        }
        for value in &values {
            match value.writer {
                Some(writer) if value.is_result || !value.readers.is_empty() => nodes[writer].written += value.size,
                Some(writer) => nodes[writer].passing += value.size,
                None => {}
            }
        }
        let earlier = predecessors(block);
        let extent = nodes.iter().zip(&earlier).map(|(node, earlier)| 2 + node.reads.len() + earlier.len());
        Self { extent: extent.sum::<usize>() as u64, values, nodes, later: successors(&earlier), earlier }
    }

    /// The bytes live during each task of an order.
    pub fn profile(&self, order: &[usize]) -> Vec<i64> {
        let mut unread: Vec<usize> =
            self.values.iter().map(|it| it.readers.len() + usize::from(it.is_result)).collect();
        let parameters = self.values.iter().zip(&unread).filter(|&(value, &uses)| value.writer.is_none() && uses > 0);
        let mut live: i64 = parameters.map(|(value, _)| value.size).sum();
        let during = order.iter().map(|&task| {
            let node = &self.nodes[task];
            let mut freed = 0;
            for &read in &node.reads {
                unread[read] -= 1;
                freed += if unread[read] == 0 { self.values[read].size } else { 0 };
            }
            let dying = |shares: &[(usize, ValueId)]| shares.iter().find(|(read, _)| unread[*read] == 0).copied();
            let shared = node.overwrites.chunk_by(|a, b| a.1 == b.1).filter_map(dying);
            let reused = shared.map(|(read, _)| self.values[read].size).sum::<i64>().min(freed);
            let during = live + node.written + node.passing - reused;
            live += node.written - freed;
            during
        });
        during.collect()
    }
}
