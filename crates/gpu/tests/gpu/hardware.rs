//! What can be known without hardware of the kernels planned for an H100: the addresses that their shaders touch.

use std::collections::BTreeSet;

use gantry_gpu::wgsl::shader;
use gantry_plan::launch::Launch;
use gantry_plan::plan::{Action, BufferKind};

use crate::addresses::{Site, record};
use crate::kernels::h100;
use crate::programs::*;
use crate::support::plan;

/// Memory is fetched in sectors of this many bytes, for a warp at a time.
const SECTOR: u64 = 32;
const WARP: usize = 32;

/// A warp may waste a quarter of what it fetches, and one sector, on rows that start in the middle of one.
fn is_coalesced(site: &Site) -> bool {
    site.items.chunks(WARP).all(|warp| {
        let items: BTreeSet<u64> = warp.iter().flatten().copied().collect();
        let sectors: BTreeSet<u64> = items.iter().map(|item| item * site.item_bytes / SECTOR).collect();
        sectors.len() as u64 <= (items.len() as u64 * site.item_bytes * 5 / 4).div_ceil(SECTOR) + 1
    })
}

/// Checks every kernel of the program. If it `streams`, gives the bytes that they move over those of its ports.
fn examine(text: &str, streams: bool) -> f64 {
    let plan = plan(text, &h100());
    let mut moved = 0;
    for (number, step) in plan.steps.iter().enumerate() {
        let Action::Kernel { kernel, arguments } = &step.action else { panic!("{} is no kernel", step.name) };
        let Launch::Gpu(launch) = &plan.launches[kernel.index()] else { panic!("{} is not for a GPU", step.name) };
        let (shader, workgroups) = (shader(&plan, *kernel, arguments).unwrap(), launch.workgroups[0]);
        // A later kernel only folds the pieces of a split reduction.
        assert!(number > 0 || workgroups >= plan.device.cores, "{workgroups} workgroups\n{}", shader.source);
        let recording = record(&shader, launch, if streams { workgroups } else { 1 });
        assert!(recording.sites.iter().filter(|site| site.items.iter().any(Option::is_some)).count() >= 2);
        for site in &recording.sites {
            assert!(is_coalesced(site), "`{}` touches {:?}\n{}", site.line, site.items, shader.source);
        }
        // What is broadcast comes from the cache.
        let is_small = |size: u64| size <= 16 << 10;
        let traffic = recording.traffic.iter().zip(&shader.bindings);
        moved +=
            traffic.map(|(&bytes, binding)| if is_small(binding.size) { binding.size } else { bytes }).sum::<u64>();
    }
    moved as f64 / (plan.allocated_bytes(BufferKind::Parameter) + plan.allocated_bytes(BufferKind::Output)) as f64
}

#[test]
fn streaming_kernels_are_coalesced_fill_the_chip_and_move_each_byte_once() {
    for text in [
        map("f32", "add", &[1024, 1024]),
        map("f32", "add", &[1001, 1021]),
        map("bf16", "add", &[1024, 1024]),
        softmax(&[1024, 1024], 1),
        softmax(&[1024, 768], 1),
        softmax(&[1000, 1021], 1),
        sum("f32", &[1024, 1024], &[1]),
        sum("f32", &[4099, 1021], &[0]),
        sum("f32", &[1 << 22], &[0]),
        argmax(&[4099, 1021], 0),
        transpose("f32", &[64, 128, 128], &[2, 0, 1]),
        dot("f32", [1, 1, 2048, 4096], [false, false]),
        dot("f32", [1, 1, 2048, 1024], [false, true]),
    ] {
        let ratio = examine(&text, true);
        assert!((0.999..1.08).contains(&ratio), "{ratio} times the bytes of the ports are moved\n{text}");
    }
}

#[test]
fn products_are_coalesced_and_fill_the_chip() {
    for turned in [[false, false], [false, true], [true, false], [true, true]] {
        examine(&dot("f32", [1, 1024, 1024, 1024], turned), false);
    }
    examine(&convolution([56, 64, 64], 3, 1, 1), false);
    examine(&attention([8, 512, 512, 64, 64], false), false);
}

#[test]
fn a_strided_access_is_not_coalesced() {
    let site = |stride| Site {
        line: String::new(),
        item_bytes: 4,
        items: (0..64_u64).map(|it| Some(it * stride + 3)).collect(),
    };
    assert!(is_coalesced(&site(1)) && is_coalesced(&site(0)) && !is_coalesced(&site(2)));
}
