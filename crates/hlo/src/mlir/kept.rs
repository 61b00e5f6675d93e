//! The attributes that no [`crate::Op`] has a field for, respelled as HLO text has them.

use super::dense;
use super::dictionary::{Dictionary, string};
use crate::Attribute;
use crate::error::Result;
use crate::escape::quote;
use crate::print::{braced, joined};
use crate::scanner::{Scanner, as_word};
use crate::text::operation::CALLING_ATTRIBUTES;

/// Of an operation that Gantry interprets, only sharding, precision and the attributes of other dialects are kept.
pub(super) fn kept(attributes: Dictionary<'_>, keeps_all: bool) -> Result<Vec<Attribute>> {
    let mut kept = Vec::new();
    for (name, mut value) in attributes.entries {
        let (name, value) = match name {
            "mhlo.sharding" if value.sees("\"") => ("sharding", group_or_quoted(&string(&mut value)?)),
            "precision_config" => {
                let words = value.rest().split(|character: char| !character.is_ascii_uppercase());
                let words: Vec<String> = words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect();
                if words.iter().all(|word| word == "default") {
                    continue;
                }
                ("operand_precision", braced(&words).to_string())
            }
            "replica_groups" | "source_target_pairs" if value.sees("dense") => (name, groups(&mut value)?),
            "channel_handle" => {
                ("channel_id", Dictionary::of_fields(&mut value)?.integer::<i64>("handle")?.to_string())
            }
            "all_gather_dim" | "scatter_dimension" => ("dimensions", braced(&[value.integer::<i64>()?]).to_string()),
            "metadata" | "control-predecessors" => continue,
            _ if CALLING_ATTRIBUTES.contains(&name) => continue,
            _ if keeps_all || name.contains('.') || name.ends_with("_shardings") => (name, hlo_value(&mut value)?),
            _ => continue,
        };
        kept.push(Attribute { name: as_word(name).into_owned(), value });
    }
    Ok(kept)
}

/// `{{0,2},{1,3}}`, without the -1 that pads short groups.
fn groups(scanner: &mut Scanner<'_>) -> Result<String> {
    let (dims, members) = dense::integers(scanner)?;
    let rows = members.chunks(dims.last().map_or(1, |&width| width.clamp(1, u32::MAX.into()) as usize));
    let row = |row: &[i128]| format!("{{{}}}", joined(row.iter().filter(|&&member| member >= 0), ","));
    Ok(format!("{{{}}}", joined(rows.map(row), ",")))
}

/// A whole value: a string, number or dictionary as itself, and anything else in quotes.
pub(super) fn hlo_value(scanner: &mut Scanner<'_>) -> Result<String> {
    if scanner.sees("\"") {
        return string(scanner).map(|text| quote(&text));
    }
    let text = scanner.take_while(|_| true).trim_end().replace("\r\n", "\n");
    Ok(match text.split(" : ").next() {
        Some("") => "true".into(),
        Some(word) if as_word(word) == word => word.into(),
        _ => group_or_quoted(&text),
    })
}

fn group_or_quoted(text: &str) -> String {
    let mut scanner = Scanner::new(text);
    let is_group = text.starts_with('{') && scanner.skip_group().is_ok() && scanner.rest().is_empty();
    if is_group { text.into() } else { quote(text) }
}
