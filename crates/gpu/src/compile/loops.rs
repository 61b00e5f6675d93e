//! Drivers that cut loops short.
//!
//! Old lavapipe gives each invocation one ration of iterations for all its loops. Once that is spent, every loop ends
//! after one iteration, in silence. So a last loop of two iterations, the canary, shows whether any loop was cut.

use gantry_hlo::{ArrayShape, ElementType};

use super::Source;
use crate::array::Lease;
use crate::{Error, Gpu};

const PROBE_ITERATIONS: u32 = 1 << 18;

/// The loop's end depends on memory, so that the compiler cannot work it out.
const PROBE: &str = "
@group(0) @binding(0) var<storage, read_write> state: array<u32>;

@compute @workgroup_size(1)
fn main() {
    var count = 0u;
    var hash = 1u;
    while count < state[0] && hash != state[1] {
        count += 1u;
        hash = hash * 3u + 2u;
    }
    state[0] = count;
}
";

/// The iterations after which this driver ends an invocation's loops, if it does.
pub async fn loop_limit(gpu: &Gpu) -> Result<Option<u64>, Error> {
    let state = Lease::new(gpu, 8).await?;
    gpu.write(state.buffer(), 0, bytemuck::bytes_of(&[PROBE_ITERATIONS, 0])).await?;
    gpu.run_once(Source::new("the loop probe", PROBE.into(), vec![false]), &[state.buffer()], 1).await?;
    let count = gpu.read(state.buffer(), 0, &ArrayShape::scalar(ElementType::U32)).await?.values::<u32>()[0];
    Ok((count < PROBE_ITERATIONS).then_some(count.into()))
}

/// The shader with a canary after its entry point, or `None` if it has no loop.
///
/// The canary's binding holds 2, and then a word that it sets to 1 if a loop was cut.
pub fn with_canary(source: &str, binding: usize) -> Option<String> {
    let is_loop = |word: &str| matches!(word, "for" | "while" | "loop");
    let mut code = source.lines().flat_map(|line| line.split("//").next());
    code.any(|line| line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').any(is_loop))
        .then_some(())?;

    let (before, entry) = source.rsplit_once("@compute")?;
    let (signature, body) = entry.split_once('{')?;
    let parameters = signature.split_once("fn main(")?.1.trim_end().strip_suffix(')')?;
    let plain: Vec<&str> = parameters.split(',').filter_map(|parameter| parameter.rsplit(')').next()).collect();
    let names: Vec<&str> = plain.iter().filter_map(|parameter| parameter.split(':').next()).collect();
    let (plain, names) = (plain.join(","), names.join(","));
    Some(format!(
        "{before}fn watched({plain}) {{{body}
@group(0) @binding({binding}) var<storage, read_write> canary: array<u32>;

@compute{signature}{{
    watched({names});
    var canary_count = 0u;
    var canary_hash = 1u;
    while canary_hash <= canary[0] {{
        canary_count += 1u;
        canary_hash *= 2u;
    }}
    if canary_count != 2u {{
        canary[1] = 1u;
    }}
}}
"
    ))
}
