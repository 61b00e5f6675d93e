//! The memory peak as a terminal shows it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::{Bytes, KeptBy, LiveBuffer, Peak, SourceLine};

/// How many buffers are listed, unless a precision such as `{:.20}` says otherwise.
const LISTED: usize = 8;

/// A longer scope keeps only its start, which tells the forward pass from the backward, and its end.
const SCOPE_START: usize = 24;
const SCOPE_END: usize = 48;

/// Without the `jit(name)` that all of a program's scopes start with, or the `[axis=0]` that older JAX ends them with.
pub(super) fn inner_scope(scope: &str) -> &str {
    let Some((_, inner)) = scope.split_once('/').filter(|(root, _)| root.starts_with("jit(")) else { return scope };
    let inner = inner.strip_prefix("jit(main)/").unwrap_or(inner);
    inner.split_once('[').filter(|(_, rest)| rest.contains('=') && !rest.contains('/')).map_or(inner, |(path, _)| path)
}

/// A scope that fits a column.
pub fn short_scope(scope: &str) -> String {
    let characters: Vec<char> = inner_scope(scope).chars().collect();
    match characters.len().checked_sub(SCOPE_END).filter(|&cut| cut > SCOPE_START + 1) {
        Some(cut) => characters[..SCOPE_START].iter().chain(&['…']).chain(&characters[cut..]).collect(),
        None => characters.into_iter().collect(),
    }
}

impl SourceLine {
    /// Without the file's folders, as in `model.py:7`.
    pub fn short(&self) -> String {
        format!("{}:{}", self.file.rsplit(['/', '\\']).next().unwrap_or_default(), self.line)
    }
}

/// Lists the largest buffers; the precision says how many.
impl fmt::Display for Peak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = f.precision().unwrap_or(LISTED);
        write!(f, "{} is live at the peak, during step {} ({})", Bytes(self.live_bytes), self.step, self.step_name)?;
        write_buffers(f, &self.buffers, listed)?;
        write_owners(f, &self.buffers, listed)?;
        if self.resident_bytes > 0 {
            write!(f, "\n{} of parameters and constants is held throughout", Bytes(self.resident_bytes))?;
            write_buffers(f, &self.resident, listed.div_ceil(3))?;
        }
        Ok(())
    }
}

/// Size, shape or reason, source line, name and scope.
type Row = [String; 5];

fn write_buffers(f: &mut fmt::Formatter<'_>, buffers: &[LiveBuffer], listed: usize) -> fmt::Result {
    let (largest, rest) = buffers.split_at(listed.min(buffers.len()));
    let mut rows: Vec<Row> = largest.iter().flat_map(|buffer| [Some(made(buffer)), kept(buffer)]).flatten().collect();
    if !rest.is_empty() {
        let bytes = crate::plan::total(rest.iter().map(|buffer| buffer.size));
        rows.push(row(Some(bytes), format!("in {} more", rest.len()), None, "", None));
    }
    write_rows(f, &rows)
}

/// In a deep model no one buffer matters, and what many have in common does.
fn write_owners(f: &mut fmt::Formatter<'_>, buffers: &[LiveBuffer], listed: usize) -> fmt::Result {
    let mut owners: BTreeMap<_, Vec<&LiveBuffer>> = BTreeMap::new();
    for buffer in buffers {
        let owner = buffer.source.as_ref().map_or((&buffer.shape, None), |source| (&source.file, Some(source.line)));
        owners.entry(owner).or_default().push(buffer);
    }
    if buffers.len() <= listed || owners.len() == buffers.len() {
        return Ok(());
    }
    let size = |owned: &[&LiveBuffer]| crate::plan::total(owned.iter().map(|buffer| buffer.size));
    let mut owners: Vec<_> = owners.into_values().collect();
    owners.sort_by_cached_key(|owned| Reverse(size(owned)));
    let rows = owners.iter().take(listed).map(|owned| {
        let count = format!("in {} buffer{}", owned.len(), if owned.len() == 1 { "" } else { "s" });
        match &owned[0].source {
            Some(source) => row(Some(size(owned)), count, Some(source), &source.function, None),
            None => row(Some(size(owned)), count, None, &owned[0].shape, None),
        }
    });
    let by = if buffers.iter().any(|buffer| buffer.source.is_some()) { "source line" } else { "shape" };
    write!(f, "\nThe same bytes, by {by}")?;
    write_rows(f, &rows.collect::<Vec<_>>())
}

fn write_rows(f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = [1, 2, 3, 4].map(width);
    for [size, cells @ ..] in rows {
        let padded = (cells.iter().zip(widths).filter(|&(_, width)| width > 0))
            .map(|(cell, width)| format!("  {cell}{}", " ".repeat(width - cell.chars().count())));
        write!(f, "\n{size:>11}{}", padded.collect::<String>().trim_end())?;
    }
    Ok(())
}

fn made(buffer: &LiveBuffer) -> Row {
    let (size, shape, scope) = (Some(buffer.size), buffer.shape.clone(), buffer.scope.as_deref());
    match (&buffer.kept_by, &buffer.source) {
        // A parameter's scope is its name in Python, which its name in the text only mangles.
        (KeptBy::Resident, None) => row(size, shape, None, scope.unwrap_or(&buffer.name), None),
        (_, source) => row(size, shape, source.as_ref(), &buffer.name, scope),
    }
}

fn kept(buffer: &LiveBuffer) -> Option<Row> {
    Some(match &buffer.kept_by {
        KeptBy::Use { step, name, scope, source } => {
            row(None, format!("  kept for step {step}"), source.as_ref(), name, scope.as_deref())
        }
        KeptBy::Result => row(None, "  kept as a result".into(), None, "", None),
        KeptBy::Writer => row(None, "  held by its writer".into(), None, "", None),
        KeptBy::Resident => return None,
    })
}

fn row(size: Option<u64>, what: String, source: Option<&SourceLine>, name: &str, scope: Option<&str>) -> Row {
    [
        size.map(|size| Bytes(size).to_string()).unwrap_or_default(),
        what,
        source.map(SourceLine::short).unwrap_or_default(),
        name.to_owned(),
        scope.map(short_scope).unwrap_or_default(),
    ]
}
