//! The text around a kernel's parts: declarations, and the entry point that finds each workgroup's part.

use std::fmt::Write;

use gantry_plan::launch::gpu::{GpuLaunch, volume};

use super::emitter::{Emitter, Subgroups};
use super::{Error, Shader};

/// The shader whose parts have these bodies.
pub fn assemble(emit: Emitter, launch: &GpuLaunch, bodies: &[String]) -> Result<Shader, Error> {
    let locals = || emit.arrays.iter().filter(|array| array.bindings.is_empty());
    let shared = emit.shared.values().map(|shared| shared.items * shared.item_bytes);
    let bytes: u64 = locals().map(|array| 4 * array.words).chain(shared).map(|bytes| bytes.next_multiple_of(16)).sum();
    let allowed = emit.device.limits.local_bytes;
    if bytes > allowed {
        return Err(Error(format!("the kernel needs {bytes} bytes of workgroup memory, and the device has {allowed}")));
    }

    let any_array = emit.arrays.first().map(|array| array.pieces().swap_remove(0).0).unwrap_or_default();
    let prelude = emit.scalars.finish(&any_array).map_err(Error)?;
    let mut source = prelude.enables;
    let mut bindings = Vec::new();
    for array in &emit.arrays {
        source += &array.declare(bindings.len());
        bindings.extend(&array.bindings);
    }
    for array in locals() {
        _ = writeln!(source, "var<workgroup> {}: array<{}, {}>;", array.name, array.item_type(), array.items());
    }
    for (name, shared) in &emit.shared {
        _ = writeln!(source, "var<workgroup> {name}: array<{}, {}>;", shared.item, shared.items);
    }
    source += "\n";
    source += &prelude.functions;
    for function in emit.arrays.iter().filter_map(|array| array.loader()).chain(emit.functions.into_values()) {
        _ = writeln!(source, "{function}");
    }
    source += &entry_point(launch, bodies, emit.subgroups, &prelude.setup);
    let least_subgroup = match emit.subgroups {
        Subgroups::Unused => None,
        Subgroups::AnySize => Some(4),
        Subgroups::One => Some(launch.workgroup_size[0]),
    };
    Ok(Shader { source, bindings, least_subgroup })
}

fn entry_point(launch: &GpuLaunch, bodies: &[String], subgroups: Subgroups, setup: &str) -> String {
    let [x, y, z] = launch.workgroups.map(u64::from);
    let group = match (y, z) {
        (1, 1) => "id.x".into(),
        (_, 1) => format!("id.y * {x} + id.x"),
        _ => format!("(id.z * {y} + id.y) * {x} + id.x"),
    };
    let uses_size = subgroups != Subgroups::Unused && bodies.iter().any(|body| body.contains("subgroup_size"));
    let (builtins, thread, size) = match subgroups {
        _ if uses_size => (
            "\n    @builtin(workgroup_id) id: vec3<u32>,\n    @builtin(subgroup_id) subgroup: u32,\n    \
             @builtin(subgroup_size) subgroup_size: u32,\n    @builtin(subgroup_invocation_id) lane: u32,\n",
            "    let thread = subgroup * subgroup_size + lane;\n",
            ", subgroup_size",
        ),
        Subgroups::One => {
            ("@builtin(workgroup_id) id: vec3<u32>, @builtin(subgroup_invocation_id) thread: u32", "", "")
        }
        _ => ("@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32", "", ""),
    };
    let threads = launch.workgroup_size[0];
    let start = format!(
        "@compute @workgroup_size({threads})\nfn main({builtins}) {{\n    let group = {group};\n{thread}{setup}"
    );

    if let ([part], [body]) = (launch.parts.as_slice(), bodies) {
        let count = part.workgroups;
        let is_exact = volume(&[x, y, z]) == count;
        let spare =
            if is_exact { String::new() } else { format!("    if group >= {count} {{\n        return;\n    }}\n") };
        return format!("// {}\n{start}{spare}{body}}}\n", sentence(&part.tiling.to_string()));
    }
    let (mut functions, mut calls, mut first) = (String::new(), Vec::new(), 0);
    for (number, (part, body)) in launch.parts.iter().zip(bodies).enumerate() {
        let parameters = format!("group: u32, thread: u32{}", if uses_size { ", subgroup_size: u32" } else { "" });
        _ = writeln!(
            functions,
            "// {}\nfn part{number}({parameters}) {{\n{body}}}\n",
            sentence(&part.tiling.to_string())
        );
        let own = if first == 0 { "group".into() } else { format!("group - {first}") };
        first += part.workgroups;
        calls.push(format!(
            "    if group < {first} {{\n        part{number}({own}, thread{size});\n        return;\n    }}\n"
        ));
    }
    format!("{functions}{start}{}}}\n", calls.concat())
}

fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
