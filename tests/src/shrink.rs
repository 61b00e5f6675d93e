//! Makes a failing case small, by dropping results and turning instructions into parameters.

use std::fmt::Write;
use std::mem::{discriminant, take};

use gantry_hlo::{ComputationId, InstructionId, Literal, Module, Op};

use crate::differential::{Case, Oracle};
use crate::file::spell;
use crate::target::{Failure, Target};
use crate::with_results;

/// The smallest case found that fails in the same way.
pub fn shrink(mut case: Case, target: &Target, mut failure: Failure) -> (Case, Failure) {
    let mut try_instead = |case: &mut Case, candidate: Case| {
        let found = Oracle::new(&candidate).and_then(|oracle| oracle.check(&candidate, target).err());
        let found = found.filter(|found| discriminant(found) == discriminant(&failure));
        found.map(|found| (*case, failure) = (candidate, found)).is_some()
    };
    let mut size = usize::MAX;
    while case.module.instruction_count() < size {
        size = case.module.instruction_count();
        let mut position = 0;
        while position < results(&case).len() && results(&case).len() > 1 {
            let mut fewer = results(&case);
            fewer.remove(position);
            let candidate = rebuilt(&case, fewer, None);
            position += usize::from(!try_instead(&mut case, candidate));
        }
        // Lets each result give way to one of its operands, for as long as that still fails.
        for position in 0..results(&case).len() {
            while let Some(&result) = results(&case).get(position) {
                let earlier = |&operand: &InstructionId| {
                    let mut results = results(&case);
                    results[position] = operand;
                    rebuilt(&case, results, None)
                };
                let candidates: Vec<Case> = case.module.entry()[result].operands.iter().map(earlier).collect();
                if !candidates.into_iter().any(|candidate| try_instead(&mut case, candidate)) {
                    break;
                }
            }
        }
        let mut from_end = 1;
        while let Some(index) = case.module.entry().instructions.len().checked_sub(1 + from_end) {
            let (id, instruction) = (InstructionId::new(index), &case.module.entry().instructions[index]);
            if !instruction.operands.is_empty() && instruction.shape.as_array().is_some() {
                let candidate = rebuilt(&case, results(&case), Some(id));
                try_instead(&mut case, candidate);
            }
            from_end += 1;
        }
    }
    (case, failure)
}

fn results(case: &Case) -> Vec<InstructionId> {
    let entry = case.module.entry();
    entry[entry.root].operands.clone()
}

/// Only what `results` need. `cut` becomes a parameter that is given the value that it had.
fn rebuilt(case: &Case, results: Vec<InstructionId>, cut: Option<InstructionId>) -> Case {
    let mut values: Vec<Vec<Literal>> = vec![Vec::new(); case.module.entry().instructions.len()];
    let observed = gantry_reference::run_observed(&case.module, &case.inputs, &mut |at, arrays| {
        if at.computation == case.module.entry {
            values[at.instruction.index()] = arrays.to_vec();
        }
    });
    observed.expect("the reference runs generated programs");

    let mut module = with_results(Module { aliases: Vec::new(), ..case.module.clone() }, results);
    let entry = &mut module.computations[module.entry];
    if let Some(id) = cut {
        (entry.instructions[id].op, entry.instructions[id].operands) = (Op::Parameter(0), Vec::new());
    }
    let mut is_used = vec![false; entry.instructions.len()];
    is_used[entry.root.index()] = true;
    for (id, instruction) in entry.iter().rev() {
        instruction.operands.iter().for_each(|operand| is_used[operand.index()] |= is_used[id.index()]);
    }
    let (mut inputs, mut renamed) = (Vec::new(), Vec::new());
    entry.parameters.clear();
    for (index, mut instruction) in take(&mut entry.instructions).into_iter().enumerate() {
        renamed.push(InstructionId::new(entry.instructions.len()));
        if is_used[index] {
            instruction.operands.iter_mut().for_each(|operand| *operand = renamed[operand.index()]);
            if let Op::Parameter(number) = &mut instruction.op {
                *number = entry.parameters.len();
                entry.parameters.push(renamed[index]);
                inputs.append(&mut values[index]);
            }
            entry.root = entry.push(instruction);
        }
    }
    Case { module: without_uncalled(module), inputs }
}

fn without_uncalled(mut module: Module) -> Module {
    let mut is_called = vec![false; module.computations.len()];
    is_called[module.entry.index()] = true;
    for (index, computation) in module.computations.iter().enumerate().rev() {
        let called = computation.instructions.iter().flat_map(|instruction| instruction.op.computations());
        called.for_each(|id| is_called[id.index()] |= is_called[index]);
    }
    let renamed = |id: ComputationId| ComputationId::new(is_called[..id.index()].iter().filter(|&&kept| kept).count());
    let mut kept = is_called.iter();
    module.computations.retain(|_| kept.next() == Some(&true));
    for instruction in module.computations.iter_mut().flat_map(|computation| &mut computation.instructions) {
        instruction.op.computations_mut().into_iter().for_each(|id| *id = renamed(*id));
    }
    Module { entry: renamed(module.entry), ..module }
}

/// The program, and its inputs as a file test gives them.
pub fn reproducer(case: &Case) -> String {
    case.inputs.iter().fold(case.module.to_string(), |mut text, input| {
        let values: Vec<String> = input.bits().map(|bits| spell(input.shape().element.real(), bits)).collect();
        writeln!(text, "// given: {}", values.join(" ")).expect("a string takes any text");
        text
    })
}
