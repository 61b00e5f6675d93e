//! Our own library of WGSL functions, from which each shader takes only those that it calls.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// The placeholders of the generic files, and what they stand for at each width.
const WIDTHS: [[(&str, &str); 5]; 2] = [
    [("FLOAT", "f32"), ("SINT", "i32"), ("UINT", "u32"), ("WIDTH", "32u"), ("INFINITY_BITS", "0x7f800000u")],
    [("FLOAT", "f64"), ("SINT", "i64"), ("UINT", "u64"), ("WIDTH", "64u"), ("INFINITY_BITS", "0x7ff0000000000000lu")],
];

const GENERIC: [&str; 2] = [include_str!("math/float.wgsl"), include_str!("math/integer.wgsl")];
const CONCRETE: [&str; 3] =
    [include_str!("math/f32.wgsl"), include_str!("math/f64.wgsl"), include_str!("math/words.wgsl")];

/// Each function's text, with its comment, by name. In the files a blank line parts one function from the next.
static FUNCTIONS: LazyLock<FxHashMap<String, String>> = LazyLock::new(|| {
    let instances = WIDTHS.iter().flat_map(|width| {
        GENERIC.map(|file| width.iter().fold(file.to_owned(), |text, (from, to)| text.replace(from, to)))
    });
    let mut functions = FxHashMap::default();
    for file in instances.chain(CONCRETE.map(str::to_owned)) {
        for paragraph in file.replace('\r', "").split("\n\n") {
            if let Some(signature) = paragraph.lines().find_map(|line| line.strip_prefix("fn ")) {
                let name = signature.split('(').next().unwrap_or(signature);
                functions.insert(name.to_owned(), paragraph.trim().to_owned());
            }
        }
    }
    functions
});

/// The library functions that a shader calls.
#[derive(Debug, Default)]
pub struct Library {
    used: BTreeSet<&'static str>,
}

impl Library {
    /// A call of `name`, or `None` if the library has no such function.
    pub fn call(&mut self, name: &str, arguments: &[&str]) -> Option<String> {
        self.include(name).then(|| format!("{name}({})", arguments.join(", ")))
    }

    /// The text of the functions called, and of those that they call.
    pub fn text(&self) -> String {
        self.used.iter().flat_map(|&name| [FUNCTIONS[name].as_str(), "\n\n"]).collect()
    }

    pub fn uses(&self, name: &str) -> bool {
        self.used.contains(name)
    }

    fn include(&mut self, name: &str) -> bool {
        let Some((name, text)) = FUNCTIONS.get_key_value(name) else { return false };
        if self.used.insert(name) {
            for word in text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_') {
                self.include(word);
            }
        }
        true
    }
}

#[cfg(test)]
mod tests;
