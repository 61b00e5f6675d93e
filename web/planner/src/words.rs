//! Figures and names as the views print them.

use gantry_hlo::Shape;
use gantry_plan::explain::{Bytes, Seconds, SourceLine};

pub const UNKNOWN: &str = "unknown";

pub fn bytes(bytes: u64) -> String {
    Bytes(bytes).to_string()
}

pub fn traffic(amount: Option<f64>) -> String {
    amount.map_or(UNKNOWN.into(), |amount| bytes(amount as u64))
}

pub fn seconds(seconds: Option<f64>) -> String {
    seconds.map_or(UNKNOWN.into(), |seconds| Seconds(seconds).to_string())
}

/// Three digits and a metric prefix, such as `1.25 G`.
pub fn metric(amount: Option<f64>, unit: &str) -> String {
    let Some(mut amount) = amount else { return UNKNOWN.into() };
    let mut prefixes = ["k", "M", "G", "T", "P", "E"].into_iter();
    let mut prefix = "";
    while amount >= 999.5
        && let Some(next) = prefixes.next()
    {
        (amount, prefix) = (amount / 1e3, next);
    }
    let is_whole = prefix.is_empty() && amount.fract() == 0.0;
    let decimals = if is_whole { 0 } else { usize::from(amount < 9.995) + usize::from(amount < 99.95) };
    format!("{amount:.decimals$} {prefix}{unit}").trim_end().into()
}

/// With commas between the thousands.
pub fn number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

/// `1 kernel`, `2 kernels`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as u64), if count == 1 { "" } else { "s" })
}

pub fn percent(share: f64) -> String {
    let decimals = usize::from(share.abs() < 0.0995);
    format!("{:.decimals$}%", share * 100.0)
}

/// `4 × 2`, without trailing ones.
pub fn extents<T: Copy + Into<u64>>(extents: &[T]) -> String {
    let kept = extents.iter().rposition(|&extent| extent.into() != 1).map_or(0, |last| last + 1);
    let words: Vec<String> = extents[..kept].iter().map(|&extent| extent.into().to_string()).collect();
    if words.is_empty() { "1".into() } else { words.join(" × ") }
}

pub fn shape(shape: &Shape) -> String {
    match shape {
        Shape::Array(array) => array.to_string(),
        Shape::Tuple(_) => match shape.leaves().as_slice() {
            few @ ([] | [_] | [_, _]) => {
                format!("({})", few.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
            }
            many => format!("({})", count(many.len(), "array")),
        },
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// `model.py:12`.
pub fn place(source: &SourceLine) -> String {
    format!("{}:{}", file_name(&source.file), source.line)
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{first}{}.", letters.as_str().trim_end_matches('.'))
}
