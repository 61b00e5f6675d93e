//! The reader of HLO text. It makes one pass, and recurses only into tuple shapes.

pub(crate) mod aliases;
mod attributes;
mod computation;
mod kept;
mod literal;
pub(crate) mod metadata;
pub(crate) mod operation;
mod shape;
pub(crate) mod window;

use rustc_hash::FxHashMap;

use self::aliases::Leaves;
use self::attributes::Attributes;
use self::metadata::Sources;
use crate::error::Result;
use crate::read::{cut_off, several_modules};
use crate::scanner::{Locator, Scanner};
use crate::{Alias, ComputationId, Module};

struct Reader<'a> {
    scanner: Scanner<'a>,
    locator: Locator<'a>,
    sources: Sources,
    module: Module,
    computations: FxHashMap<&'a str, ComputationId>,
    instruction_count: u64,
}

pub(crate) fn parse(text: &str) -> Result<Module> {
    let mut reader = Reader {
        scanner: Scanner::new(text),
        locator: Locator::new(text),
        sources: Sources::default(),
        module: Module::default(),
        computations: FxHashMap::default(),
        instruction_count: 0,
    };
    if reader.scanner.eat_word("HloModule") {
        reader.module.name = attributes::name(&mut reader.scanner, "the module's name")?.to_owned();
        // Written by XLA until 2018.
        reader.scanner.eat(":");
    }
    let mut header = Attributes::parse(&mut reader.scanner, 0)?;
    reader.module.is_scheduled = header.flag("is_scheduled")?;
    let entry = reader.computations()?;

    let Reader { mut module, mut locator, sources, .. } = reader;
    // Hand-written text may leave ENTRY out. XLA, which prints the entry's layout, never does.
    let is_from_xla = header.entries.iter().any(|(name, _)| *name == "entry_computation_layout");
    module.entry = match (entry, module.computations.len().checked_sub(1)) {
        (Some(entry), _) => entry,
        (None, Some(last)) if !is_from_xla => ComputationId::new(last),
        (None, _) => return Err(cut_off(locator.locate(text.trim_end().len()))),
    };
    if module.name.is_empty() {
        module.name = module.entry().name.clone();
    }
    module.aliases = donations(&module, &mut header)?;
    module.attributes = header.into_kept();
    module.frames = sources.interner.frames;
    Ok(module)
}

impl Reader<'_> {
    /// Reads to the end of the text, and returns the computation marked `ENTRY`.
    fn computations(&mut self) -> Result<Option<ComputationId>> {
        let mut entry = None;
        while !self.scanner.at_end() {
            match self.scanner.peek_word() {
                "HloModule" => return Err(several_modules(self.scanner)),
                "module" if entry.is_some() => return Err(several_modules(self.scanner)),
                "ENTRY" if entry.is_some() => return Err(several_modules(self.scanner)),
                "ENTRY" => {
                    self.scanner.word();
                    entry = Some(self.computation()?);
                }
                _ if self.sources.table(&mut self.scanner)? => {}
                _ => _ = self.computation()?,
            }
        }
        Ok(entry)
    }
}

fn donations(module: &Module, header: &mut Attributes<'_>) -> Result<Vec<Alias>> {
    let entry = module.entry();
    let parameters = Leaves::of(entry.parameters.iter().map(|&id| &entry[id].shape));
    let pairs = header
        .optional("input_output_alias", |scanner| aliases::pairs(scanner, &entry[entry.root].shape, &parameters))?;
    let donors =
        header.optional("buffer_donor", |scanner| scanner.list("{", "}", |scanner| parameters.input(scanner)))?;
    let aliased = pairs.into_iter().flatten().map(|(result, parameter)| Alias { parameter, result: Some(result) });
    let donated = donors.into_iter().flatten().flatten().map(|parameter| Alias { parameter, result: None });
    Ok(aliased.chain(donated).collect())
}
