//! Source locations: `metadata={…}` and the header's tables, which it may refer to.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::escape::{Escapes, quote, unescape};
use crate::intern::Interner;
use crate::scanner::Scanner;
use crate::{Attribute, Frame, FrameId, Origin};

/// The one field of `metadata` that is kept as an attribute.
pub(crate) const DEDUPLICATED_NAME: &str = "deduplicated_name";

/// A reference to a missing row costs only the source line, so it is not an error.
#[derive(Default)]
pub(super) struct Sources {
    pub interner: Interner,
    files: FxHashMap<i64, Arc<str>>,
    functions: FxHashMap<i64, Arc<str>>,
    locations: FxHashMap<i64, Frame>,
    frames: FxHashMap<i64, FrameId>,
    /// Some versions of XLA print every `parent_frame_id` one too high. The first frame, which has none, shows it.
    parent_excess: Option<i64>,
}

/// Calls `field` for each `name=value` between braces.
fn fields<'a>(scanner: &mut Scanner<'a>, mut field: impl FnMut(&str, Scanner<'a>) -> Result<()>) -> Result<()> {
    scanner.expect("{")?;
    while !scanner.eat("}") {
        let name = scanner.expect_word("a field's name or `}`")?;
        scanner.expect("=")?;
        let start = scanner.start();
        if scanner.word().is_empty() {
            scanner.skip_group()?;
        }
        field(name, scanner.since(start))?;
        scanner.eat(",");
    }
    Ok(())
}

fn integer_fields<const N: usize>(scanner: &mut Scanner<'_>, names: [&str; N]) -> Result<[i64; N]> {
    let mut values = [0; N];
    fields(scanner, |name, mut value| {
        if let Some(index) = names.iter().position(|&known| known == name) {
            values[index] = value.integer::<i32>()?.into();
        }
        Ok(())
    })?;
    Ok(values)
}

impl Sources {
    /// Reads one table if one is next.
    pub fn table(&mut self, scanner: &mut Scanner<'_>) -> Result<bool> {
        let title = scanner.peek_word();
        if !matches!(title, "FileNames" | "FunctionNames" | "FileLocations" | "StackFrames") {
            return Ok(false);
        }
        scanner.word();
        while scanner.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            let id = scanner.integer()?;
            match title {
                "FileNames" | "FunctionNames" => {
                    let name = self.string(scanner)?;
                    if title == "FileNames" { &mut self.files } else { &mut self.functions }.insert(id, name);
                }
                "FileLocations" => self.location(scanner, id)?,
                _ => self.frame(scanner, id)?,
            }
        }
        Ok(true)
    }

    fn string(&mut self, scanner: &mut Scanner<'_>) -> Result<Arc<str>> {
        Ok(self.interner.string(&unescape(scanner.quoted()?, Escapes::Hlo)))
    }

    fn location(&mut self, scanner: &mut Scanner<'_>, id: i64) -> Result<()> {
        let [file, function, line, column] =
            integer_fields(scanner, ["file_name_id", "function_name_id", "line", "column"])?;
        if let Some(file) = self.files.get(&file).cloned() {
            let function = self.functions.get(&function).cloned().unwrap_or_default();
            let [line, column] = [line, column].map(|number| number.max(0) as u32);
            self.locations.insert(id, Frame { file, function, line, column, parent: None });
        }
        Ok(())
    }

    fn frame(&mut self, scanner: &mut Scanner<'_>, id: i64) -> Result<()> {
        let [location, parent] = integer_fields(scanner, ["file_location_id", "parent_frame_id"])?;
        let excess = *self.parent_excess.get_or_insert(parent);
        if let Some(location) = self.locations.get(&location) {
            let parent = self.frames.get(&(parent - excess)).copied();
            self.frames.insert(id, self.interner.frame(Frame { parent, ..location.clone() }));
        }
        Ok(())
    }

    /// Reads the value of `metadata` into `origin`, and gives the name of the kernel that the instruction shares.
    pub fn metadata(&mut self, scanner: &mut Scanner<'_>, origin: &mut Origin) -> Result<Option<Attribute>> {
        let (mut file, mut line, mut column, mut shared) = (None, 0, 0, None);
        fields(scanner, |name, mut value| {
            match name {
                "op_name" => origin.scope = Some(self.string(&mut value)?).filter(|scope| !scope.is_empty()),
                DEDUPLICATED_NAME => shared = Some(quote(&self.string(&mut value)?)),
                "source_file" => file = Some(self.string(&mut value)?),
                "source_line" => line = value.integer::<i32>()?.max(0) as u32,
                "source_column" => column = value.integer::<i32>()?.max(0) as u32,
                "stack_frame_id" => origin.frame = self.frames.get(&value.integer()?).copied(),
                _ => {}
            }
            Ok(())
        })?;
        if let (None, Some(file)) = (origin.frame, file) {
            let function = self.interner.string("");
            origin.frame = Some(self.interner.frame(Frame { file, function, line, column, parent: None }));
        }
        Ok(shared.map(|value| Attribute { name: DEDUPLICATED_NAME.into(), value }))
    }
}
