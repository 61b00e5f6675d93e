//! From a simplified module to a [`Program`] of kernels.
//!
//! Each block goes through the same steps. `attention` finds its pattern. `demand` and `materialise` choose the arrays that go to
//! memory, and `block` lowers each to a stage that computes all others inline. `vertical` then joins stages that share
//! points or rows, `split` reshapes those that would leave the device idle, and `horizontal` puts small independent
//! kernels in one launch. `tasks` numbers their arguments.

mod attention;
mod axes;
mod block;
mod control;
mod counter;
mod demand;
mod digits;
mod draft;
mod horizontal;
mod jobs;
mod join;
mod locals;
mod long_rows;
mod materialise;
mod order;
mod overlay;
mod prices;
mod rebuild;
mod refusals;
mod split;
mod tasks;
#[cfg(test)]
mod tests;
mod values;
mod vertical;

use gantry_hlo::{ArrayShape, InstructionRef, Module};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{self, ArrayId, Graph};
use crate::kernel::{Access, Argument, Kernel};
use crate::program::{Cost, KernelId, Program, Refusal, Signature, Source, UnfusedEdge, Value, ValueId};
use crate::{Device, Fusion};

/// Groups the instructions of a module, as [`crate::simplify::simplify`] leaves it, into kernels for a device.
///
/// What cannot run becomes an opaque task with a refusal, so every module gives a program.
pub fn fuse(module: &Module, device: &Device, fusion: Fusion) -> Program {
    fuse_with(module, device, fusion, true)
}

/// As [`fuse`], but independent kernels keep launches of their own, which leaves an order the most freedom to save memory.
pub fn fuse_apart(module: &Module, device: &Device, fusion: Fusion) -> Program {
    fuse_with(module, device, fusion, false)
}

fn fuse_with(module: &Module, device: &Device, fusion: Fusion, shares_launches: bool) -> Program {
    let mut graph = graph::build(module);
    let mut fuser = Fuser {
        module,
        device,
        fusion,
        shares_launches,
        values: Vec::new(),
        kernels: FxHashMap::default(),
        unfused: Vec::new(),
        refusals: Vec::new(),
    };
    let parameters: Vec<ValueId> =
        graph.parameters.iter().map(|&array| fuser.value_for(&graph, array, Source::Variable)).collect();
    let donated =
        module.aliases.iter().filter_map(|alias| Some((*parameters.get(alias.parameter)?, alias.result))).collect();
    let (signatures, results) =
        (signatures(module, &graph, &graph.parameters), signatures(module, &graph, &graph.results));
    let scope = block::Scope {
        arguments: parameters.iter().copied().map(Some).collect(),
        parameters,
        results: graph.results.clone(),
        reusable: donated,
    };
    let entry = fuser.block(&mut graph, scope);

    let mut kernels: Vec<(Kernel, (KernelId, Cost))> = fuser.kernels.into_iter().collect();
    kernels.sort_by_key(|(_, (id, _))| *id);
    let mut program = Program {
        module: module.clone(),
        values: fuser.values,
        kernels: kernels.into_iter().map(|(kernel, _)| kernel).collect(),
        entry,
        parameters: signatures,
        results,
        unfused: fuser.unfused,
        refusals: fuser.refusals,
    };
    values::remove_unused(&mut program);
    program
}

/// What all blocks of a program share.
struct Fuser<'m> {
    module: &'m Module,
    device: &'m Device,
    fusion: Fusion,
    shares_launches: bool,
    values: Vec<Value>,
    kernels: FxHashMap<Kernel, (KernelId, Cost)>,
    unfused: Vec<UnfusedEdge>,
    refusals: Vec<Refusal>,
}

impl Fuser<'_> {
    fn add_value(&mut self, shape: ArrayShape, instruction: InstructionRef, source: Source) -> ValueId {
        self.values.push(Value { shape: ArrayShape { layout: None, ..shape }, instruction, source });
        ValueId::new(self.values.len() - 1)
    }

    fn value_for(&mut self, graph: &Graph, array: ArrayId, source: Source) -> ValueId {
        self.add_value(graph.shape(array).clone(), graph.maker(array).at, source)
    }

    fn bytes(&self, value: ValueId) -> u64 {
        self.values[value].shape.bytes()
    }

    fn argument(&self, value: ValueId, access: Access) -> Argument {
        let shape = &self.values[value].shape;
        Argument { element: shape.element, elements: shape.elements(), access }
    }

    /// Whether a kernel may have these arguments, with a binding to spare for its working space.
    fn can_bind(&self, values: impl IntoIterator<Item = ValueId>) -> bool {
        let limits = &self.device.limits;
        let mut values: SmallVec<[ValueId; 32]> = values.into_iter().collect();
        values.sort_unstable();
        values.dedup();
        values.into_iter().map(|value| self.bytes(value).div_ceil(limits.binding_bytes)).sum::<u64>()
            <= u64::from(limits.bindings)
    }
}

/// An array of a tuple is named by its position among the tuple's arrays.
fn signatures(module: &Module, graph: &Graph, arrays: &[ArrayId]) -> Vec<Signature> {
    let signature = |&array: &ArrayId| {
        let maker = graph.maker(array);
        let name = &module[maker.at].name;
        let name =
            if maker.outputs.len() > 1 { format!("{name}.{}", array.0 - maker.outputs[0].0) } else { name.clone() };
        Signature { name, shape: ArrayShape { layout: None, ..graph.shape(array).clone() } }
    };
    arrays.iter().map(signature).collect()
}
