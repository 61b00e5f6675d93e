//! HLO text from a module. Reading it back gives the same module, but for the spans.

mod literal;
mod operation;

use std::fmt::{self, Display, Formatter, Result};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::escape::quote;
use crate::scanner::as_word;
use crate::text::aliases::Leaves;
use crate::text::metadata::DEDUPLICATED_NAME;
use crate::{Attribute, Computation, Frame, Instruction, Module, Op, Shape};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        header(f, self)?;
        frame_tables(f, &self.frames)?;
        let computations = unique_names(self.computations.iter().map(|computation| &computation.name));
        for (index, computation) in self.computations.iter().enumerate() {
            let names = unique_names(computation.instructions.iter().map(|instruction| &instruction.name));
            let printer = Printer { computation, names: &names, computations: &computations };
            let mark = if index == self.entry.index() { "ENTRY " } else { "" };
            writeln!(f, "\n{mark}%{} {{", computations[index])?;
            for (id, instruction) in computation.iter() {
                write!(f, "  {}%{} = ", if id == computation.root { "ROOT " } else { "" }, names[id.index()])?;
                printer.instruction(f, instruction)?;
            }
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

/// Items with a separator between them.
pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone, separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { separator } else { "" }))
    })
}

/// `{0,2}`
pub(crate) fn braced<T: Display>(items: &[T]) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{{{}}}", joined(items, ",")))
}

/// The first bearer of each name keeps it, and later ones get a number that no other name has.
fn unique_names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut names: Vec<String> = names.map(|name| as_word(name).into_owned()).collect();
    let mut taken: FxHashSet<String> = FxHashSet::default();
    let repeats: Vec<usize> = (0..names.len()).filter(|&index| !taken.insert(names[index].clone())).collect();
    for (number, index) in repeats.into_iter().enumerate() {
        while !taken.insert(names[index].clone()) {
            names[index] += &format!(".{}", number + 1);
        }
    }
    names
}

fn header(f: &mut Formatter<'_>, module: &Module) -> Result {
    write!(f, "HloModule {}", as_word(&module.name))?;
    if module.is_scheduled {
        write!(f, ", is_scheduled=true")?;
    }
    let entry = module.entry();
    let parameters = Leaves::of(entry.parameters.iter().map(|&id| &entry[id].shape));
    let pairs: Vec<_> = module.aliases.iter().filter_map(|alias| Some((alias.result?, alias.parameter))).collect();
    if !pairs.is_empty() {
        write!(f, ", input_output_alias={}", alias_pairs(&pairs, &entry[entry.root].shape, &parameters))?;
    }
    let donors = module.aliases.iter().filter(|alias| alias.result.is_none());
    let donors: Vec<_> = donors.map(|alias| alias_input(&parameters, alias.parameter)).collect();
    if !donors.is_empty() {
        write!(f, ", buffer_donor={{ {} }}", donors.join(", "))?;
    }
    kept(f, &module.attributes)?;
    writeln!(f)
}

fn alias_input(inputs: &Leaves, leaf: usize) -> String {
    format!("({}, {})", inputs.0[leaf][0], braced(&inputs.0[leaf][1..]))
}

fn alias_pairs(pairs: &[(usize, usize)], result: &Shape, inputs: &Leaves) -> String {
    let results = result.leaf_paths();
    let pair =
        |&(result, input): &(usize, usize)| format!("{}: {}", braced(&results[result]), alias_input(inputs, input));
    format!("{{ {} }}", joined(pairs.iter().map(pair), ", "))
}

fn kept(f: &mut Formatter<'_>, attributes: &[Attribute]) -> Result {
    attributes.iter().try_for_each(|Attribute { name, value }| write!(f, ", {name}={value}"))
}

/// Writes a table of the distinct strings, and returns each one's row.
fn string_table<'a>(
    f: &mut Formatter<'_>,
    title: &str,
    strings: impl Iterator<Item = &'a str>,
) -> std::result::Result<FxHashMap<&'a str, usize>, fmt::Error> {
    writeln!(f, "\n{title}")?;
    let mut rows = FxHashMap::default();
    for string in strings {
        let next = rows.len() + 1;
        if *rows.entry(string).or_insert(next) == next {
            writeln!(f, "{next} {}", quote(string))?;
        }
    }
    Ok(rows)
}

fn frame_tables(f: &mut Formatter<'_>, frames: &[Frame]) -> Result {
    if frames.is_empty() {
        return Ok(());
    }
    let files = string_table(f, "FileNames", frames.iter().map(|frame| &*frame.file))?;
    let functions = string_table(f, "FunctionNames", frames.iter().map(|frame| &*frame.function))?;
    writeln!(f, "\nFileLocations")?;
    for (row, Frame { file, function, line, column, .. }) in (1..).zip(frames) {
        write!(f, "{row} {{file_name_id={} function_name_id={}", files[&**file], functions[&**function])?;
        writeln!(f, " line={line} end_line={line} column={column} end_column={column}}}")?;
    }
    writeln!(f, "\nStackFrames")?;
    for (row, frame) in (1..).zip(frames) {
        let parent = frame.parent.map_or(0, |parent| parent.index() + 1);
        writeln!(f, "{row} {{file_location_id={row} parent_frame_id={parent}}}")?;
    }
    Ok(())
}

/// Writes a shape with its layouts, but for row-major ones.
fn shape(f: &mut Formatter<'_>, written: &Shape) -> Result {
    match written {
        Shape::Tuple(parts) => {
            write!(f, "({})", joined(parts.iter().map(|part| fmt::from_fn(|f| shape(f, part))), ", "))
        }
        Shape::Array(array) => {
            write!(f, "{array}")?;
            let Some(layout) = &array.layout else { return Ok(()) };
            write!(f, "{{{}", joined(&layout.minor_to_major, ","))?;
            layout.details.iter().try_for_each(|details| write!(f, ":{details}"))?;
            write!(f, "}}")
        }
    }
}

struct Printer<'a> {
    computation: &'a Computation,
    names: &'a [String],
    computations: &'a [String],
}

impl Printer<'_> {
    fn instruction(&self, f: &mut Formatter<'_>, instruction: &Instruction) -> Result {
        let name = |id: &crate::InstructionId| {
            let name = &self.names[id.index()];
            fmt::from_fn(move |f| write!(f, "%{name}"))
        };
        shape(f, &instruction.shape)?;
        write!(f, " {}(", instruction.op.opcode())?;
        match &instruction.op {
            Op::Parameter(number) => write!(f, "{number}")?,
            Op::Constant(None) => write!(f, "{{...}}")?,
            Op::Constant(Some(literals)) => literal::constant(f, &instruction.shape, &mut literals.iter())?,
            _ => write!(f, "{}", joined(instruction.operands.iter().map(name), ", "))?,
        }
        write!(f, ")")?;
        self.operation(f, instruction)?;
        if !instruction.control_predecessors.is_empty() {
            write!(
                f,
                ", control-predecessors={{{}}}",
                joined(instruction.control_predecessors.iter().map(name), ", ")
            )?;
        }
        let scope = instruction.origin.scope.iter().map(|scope| format!("op_name={}", quote(scope)));
        let frame = instruction.origin.frame.map(|frame| format!("stack_frame_id={}", frame.index() + 1));
        let (attributes, shared_kernel) = match &instruction.attributes[..] {
            [others @ .., last] if last.name == DEDUPLICATED_NAME && last.value.starts_with('"') => {
                (others, Some(format!("{}={}", last.name, last.value)))
            }
            all => (all, None),
        };
        let metadata: Vec<String> = scope.chain(frame).chain(shared_kernel).collect();
        if !metadata.is_empty() {
            write!(f, ", metadata={{{}}}", metadata.join(" "))?;
        }
        kept(f, attributes)?;
        writeln!(f)
    }
}
