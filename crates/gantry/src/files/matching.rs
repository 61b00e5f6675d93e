//! Which array is which parameter.

use std::collections::HashMap;

use crate::signature::{KEEP_UNUSED, check_count};
use crate::text::some_of;
use crate::{ErrorKind, Parameter, Result};

/// The parameter of each named array, or `None` for one that the program does not take.
///
/// `arr_N` is parameter N, and any other name is a parameter's. Where `ordered`, the arrays are files of their own
/// whose names need mean nothing, and then their order counts.
pub(super) fn positions(names: &[&str], ordered: bool, parameters: &[Parameter]) -> Result<Vec<Option<usize>>> {
    let index = NameIndex::new(parameters);
    let found: Vec<Option<usize>> = names.iter().map(|name| index.find(name)).collect();
    let by_name = !ordered && names.iter().any(|name| position_in_name(name).is_none());
    if !by_name {
        check_count(parameters, names.len())?;
    }
    if ordered && found.contains(&None) {
        return in_order(names, &found, parameters);
    }

    let mut owners = vec![None; parameters.len()];
    for (name, &position) in names.iter().zip(&found) {
        if let Some(position) = position
            && let Some(other) = owners[position].replace(name)
        {
            let parameter = &parameters[position].name;
            let message = format!("`{other}` and `{name}` are both given for parameter {position} ({parameter})");
            return Err(ErrorKind::Input.error(message));
        }
    }
    // A checkpoint may hold more than the program takes. Among numbered arrays, a spare one may have shifted the others.
    let any_numbered = names.iter().any(|name| position_in_name(name).is_some());
    let may_be_shifted = any_numbered && found.contains(&None);
    if !owners.contains(&None) && !may_be_shifted {
        return Ok(found);
    }
    let unknown = names.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(name, _)| format!("`{name}`"));
    let missing = parameters.iter().zip(&owners).enumerate().filter(|(_, (_, owner))| owner.is_none());
    let missing = missing.map(|(position, (parameter, _))| format!("{position} (`{}`)", parameter.name));
    let faults: Vec<String> =
        [("no parameter is named", some_of(unknown)), ("no array is given for parameter", some_of(missing))]
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(fault, list)| format!("{fault} {list}"))
            .collect();
    Err(ErrorKind::Input.error(format!(
        "{}\nhelp: name each array as `gantry check --parameters` lists them, or arr_0, arr_1 and so on. {KEEP_UNUSED}",
        faults.join(", and ")
    )))
}

fn in_order(names: &[&str], found: &[Option<usize>], parameters: &[Parameter]) -> Result<Vec<Option<usize>>> {
    for (given, (name, found)) in names.iter().zip(found).enumerate() {
        if let Some(named) = found.filter(|&named| named != given) {
            return Err(ErrorKind::Input.error(format!(
                "`{name}` is named after parameter {named}, but stands in the place of parameter {given} ({})\n\
                 help: give the files in the parameters' order, or name every one after its parameter",
                parameters[given].name
            )));
        }
    }
    Ok((0..names.len()).map(Some).collect())
}

fn position_in_name(name: &str) -> Option<usize> {
    name.strip_prefix("arr_")?.parse().ok()
}

/// Spellings of the parameters' names. One that fits several parameters maps to `None`.
struct NameIndex {
    count: usize,
    exact: HashMap<String, Option<usize>>,
    loose: HashMap<String, Option<usize>>,
    /// Without the argument's own name, as a file of one dictionary of weights has them.
    inner: HashMap<String, Option<usize>>,
}

impl NameIndex {
    fn new(parameters: &[Parameter]) -> Self {
        let index = |spell: fn(&str) -> String| {
            let mut positions = HashMap::new();
            for (position, parameter) in parameters.iter().enumerate() {
                positions.entry(spell(&parameter.name)).and_modify(|known| *known = None).or_insert(Some(position));
            }
            positions
        };
        let loose = index(|name| words(without_serial_number(name)));
        let inner = index(|name| words(name.find('[').map_or("", |start| &name[start..])));
        Self { count: parameters.len(), exact: index(str::to_owned), loose, inner }
    }

    fn find(&self, name: &str) -> Option<usize> {
        match position_in_name(name) {
            Some(position) => (position < self.count).then_some(position),
            None => {
                let words = Some(words(name)).filter(|words| !words.is_empty());
                let loosely = || words.and_then(|words| self.loose.get(&words).or(self.inner.get(&words)));
                *self.exact.get(name).or_else(loosely)?
            }
        }
    }
}

/// XLA makes `x` unique as `x.1`.
fn without_serial_number(name: &str) -> &str {
    name.rsplit_once('.').filter(|(_, number)| number.parse::<u64>().is_ok()).map_or(name, |(stem, _)| stem)
}

/// One spelling for `layers[0]['w']`, `layers.0.w`, `layers/0/w` and `layers_0___w__`.
fn words(name: &str) -> String {
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(".")
}
