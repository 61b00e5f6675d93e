//! A test is an HLO or StableHLO file whose comments say what to do with it.
//!
//! | Comment | Means |
//! |---|---|
//! | `// types: A B…` | Run once for each type, which replaces `$T`. `$R` is the type of its real part |
//! | `// given: V V…` | The next parameter's values, repeated to fill it. `min` and `max` are the type's extremes |
//! | `// expect: V V…` | The value of the instruction above, as `tests/record.py` got it from XLA |
//! | `// require: V V…` | The same, written from a definition, where XLA has none or is only approximate |
//! | `// tolerance: N [SCALE]` | From here on, allow N epsilons of a float's size, or of SCALE if that is larger |
//! | `// refuse: TEXT` | Every back end must refuse the program, and say this |
//! | `// refuse-on-gpu: TEXT` | A GPU may refuse the program, if it says this |
//!
//! Types may stand before a colon, as in `// expect s8 u8: …`, to limit a comment to them. A complex number is two
//! values, a tuple's arrays follow one another, and `?` is any value. The tolerance starts at 0, where even the sign of
//! a zero counts.

use gantry_hlo::{ArrayShape, ElementType, InstructionId, Literal, Module};
use gantry_plan::device::DeviceKind;

use crate::target::{Failure, Target};
use crate::with_results;

/// A file with one of its types.
pub struct Test {
    pub module: Module,
    pub inputs: Vec<Literal>,
    expected: Vec<Expected>,
    refusal: Option<String>,
    gpu_refusal: Option<String>,
}

/// One result, with `None` for any value.
struct Expected {
    line: usize,
    bits: Vec<Option<u64>>,
    tolerance: Tolerance,
}

#[derive(Clone, Copy, Default)]
struct Tolerance {
    epsilons: f64,
    scale: f64,
}

/// A comment's keyword, the types that it is limited to, and its text.
fn directive(line: &str) -> Option<(&str, Vec<&str>, &str)> {
    let (head, text) = line.trim().strip_prefix("// ")?.split_once(':')?;
    let mut words = head.split(' ');
    let keyword = words.next().filter(|word| word.starts_with(char::is_lowercase))?;
    Some((keyword, words.collect(), text.trim()))
}

/// The types that a file runs with. If it names none, that is one empty name.
pub fn types(text: &str) -> Vec<&str> {
    let listed = text.lines().filter_map(directive).find(|(keyword, ..)| *keyword == "types");
    listed.map_or(vec![""], |(.., names)| names.split(' ').collect())
}

fn real_type(name: &str) -> &str {
    match name {
        "c64" | "complex<f32>" => "f32",
        "c128" | "complex<f64>" => "f64",
        real => real,
    }
}

/// Integers wrap, so that `-1` serves unsigned types too.
fn parse_value(word: &str, element: ElementType) -> Result<u64, String> {
    let part = element.real();
    let (least, greatest) = part.integer_range();
    let largest = part.decode_float(part.float_format().largest_bits());
    let bits = match (word, part.is_float()) {
        ("min", true) => Some(part.encode(-largest)),
        ("max", true) => Some(part.encode(largest)),
        (_, true) => word.parse().ok().map(|value| part.encode(value)),
        ("min", false) => Some(least as u64),
        ("max", false) => Some(greatest as u64),
        (_, false) => word.parse::<i128>().ok().map(|value| value as u64),
    };
    bits.map(|bits| bits & part.mask()).ok_or_else(|| format!("`{word}` is no {element}"))
}

fn value_count(shape: &ArrayShape) -> usize {
    shape.elements() as usize * if shape.element.is_complex() { 2 } else { 1 }
}

fn given(text: &str, shape: &ArrayShape) -> Result<Literal, String> {
    let (mut bytes, width) = (Vec::new(), shape.element.real().bytes() as usize);
    for word in text.split_whitespace().cycle().take(value_count(shape)) {
        bytes.extend_from_slice(&parse_value(word, shape.element)?.to_le_bytes()[..width]);
    }
    Literal::from_values(shape.element, shape.dims.clone(), &bytes).ok_or_else(|| format!("no values for {shape}"))
}

/// The entry's last instruction that comes from the nearest line above this one.
fn instruction_above(module: &Module, line: usize) -> Option<InstructionId> {
    let above = module.entry().iter().filter(|(_, instruction)| (instruction.origin.span.line as usize) < line);
    above.max_by_key(|(_, instruction)| instruction.origin.span.line).map(|(id, _)| id)
}

impl Test {
    pub fn parse(text: &str, type_name: &str) -> Result<Self, String> {
        let text = text.replace("$T", type_name).replace("$R", real_type(type_name));
        let module = gantry_hlo::read(&text).map_err(|error| format!("line {}: {error}", error.span.line))?;
        let entry = module.entry();
        let mut parameters = entry.parameters.iter().flat_map(|&id| entry[id].shape.leaves());
        let (mut inputs, mut expected, mut results) = (Vec::new(), Vec::new(), Vec::new());
        let (mut tolerance, mut refusal, mut gpu_refusal) = (Tolerance::default(), None, None);
        for (line, (keyword, types, text)) in
            (1..).zip(text.lines()).filter_map(|(n, line)| Some((n, directive(line)?)))
        {
            match keyword {
                _ if !types.is_empty() && !types.contains(&type_name) => {}
                "types" => {}
                "given" => inputs.push(given(text, parameters.next().ok_or(format!("line {line}: no parameter"))?)?),
                "tolerance" => {
                    let mut numbers = text.split(' ').map(|word| word.parse::<f64>().map_err(|e| e.to_string()));
                    let mut next = || numbers.next().unwrap_or(Ok(0.0));
                    tolerance = Tolerance { epsilons: next()?, scale: next()? };
                }
                "refuse" => refusal = Some(text.to_owned()),
                "refuse-on-gpu" => gpu_refusal = Some(text.to_owned()),
                "expect" | "require" => {
                    let id = instruction_above(&module, line).ok_or(format!("line {line}: no instruction"))?;
                    let (shapes, mut words) = (entry[id].shape.leaves(), text.split_whitespace());
                    if shapes.iter().copied().map(value_count).sum::<usize>() != words.clone().count() {
                        return Err(format!("line {line}: these values do not fill {}", entry[id].shape));
                    }
                    for shape in shapes {
                        let parse = |word| (word != "?").then(|| parse_value(word, shape.element)).transpose();
                        let bits = words.by_ref().take(value_count(shape)).map(parse).collect::<Result<_, _>>()?;
                        expected.push(Expected { line, bits, tolerance });
                    }
                    results.push(id);
                }
                _ => return Err(format!("line {line}: unknown keyword `{keyword}`")),
            }
        }
        if results.is_empty() && refusal.is_none() {
            return Err("the test expects nothing".into());
        }
        let module = if results.is_empty() { module } else { with_results(module, results) };
        Ok(Self { module, inputs, expected, refusal, gpu_refusal })
    }

    pub fn check(&self, target: &Target) -> Result<(), String> {
        let gpu = target.device().filter(|device| device.kind == DeviceKind::Wgpu);
        let allowed = [
            self.refusal.as_deref(),
            gpu.and(self.gpu_refusal.as_deref()),
            gpu.filter(|device| !device.features.f64 && self.has_f64()).map(|_| "f64"),
        ];
        match target.run(&self.module, &self.inputs) {
            Err(Failure::Refused(why)) if allowed.into_iter().flatten().any(|text| why.contains(text)) => Ok(()),
            Err(failure) => Err(failure.to_string()),
            Ok(_) if self.refusal.is_some() => Err("it ran, and should have been refused".into()),
            Ok(outputs) => {
                let outputs = outputs.filter(|outputs| outputs.len() == self.expected.len()).ok_or("results differ")?;
                let faults = self.expected.iter().zip(&outputs).filter_map(|(expected, got)| expected.fault(got));
                Some(faults.collect::<Vec<_>>().join("\n")).filter(|faults| !faults.is_empty()).map_or(Ok(()), Err)
            }
        }
    }

    fn has_f64(&self) -> bool {
        let shapes = self.module.entry().instructions.iter().flat_map(|instruction| instruction.shape.leaves());
        shapes.into_iter().any(|shape| shape.element.real() == ElementType::F64)
    }
}

/// One value as a test file spells it.
pub fn spell(part: ElementType, bits: u64) -> String {
    match part {
        ElementType::F64 => format!("{:?}", part.decode(bits)),
        _ if part.is_float() => format!("{:?}", part.decode(bits) as f32),
        _ => part.decode_integer(bits).to_string(),
    }
}

impl Expected {
    fn fault(&self, got: &Literal) -> Option<String> {
        let part = got.shape().element.real();
        let pairs = self.bits.iter().zip(got.bits()).enumerate();
        let wrong = pairs.filter_map(|(place, (expected, got))| {
            let expected = expected.filter(|&expected| !self.tolerance.allows(part, got, expected))?;
            Some(format!("value {place} is {}, not {}", spell(part, got), spell(part, expected)))
        });
        let wrong: Vec<String> = wrong.take(6).collect();
        (!wrong.is_empty()).then(|| format!("line {}: {}", self.line, wrong.join("; ")))
    }
}

impl Tolerance {
    fn allows(self, part: ElementType, got: u64, expected: u64) -> bool {
        if got == expected || !part.is_float() {
            return got == expected;
        }
        let (got, expected) = (part.decode(got), part.decode(expected));
        let allowed = self.epsilons * expected.abs().max(self.scale) / (1_u64 << part.mantissa_bits()) as f64;
        (got.is_nan() && expected.is_nan())
            || (self.epsilons > 0.0 && expected.is_finite() && (got - expected).abs() <= allowed)
    }
}
