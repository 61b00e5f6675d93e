//! What a launch promises beyond its results: that it covers its kernel, and fits the device.

use gantry_gpu::wgsl::{Shader, shader};
use gantry_plan::launch::Launch;
use gantry_plan::launch::gpu::{GpuLaunch, Tiling};
use gantry_plan::plan::Action;
use gantry_plan::{Device, Plan};

use crate::programs::*;
use crate::support::*;

fn shaders(plan: &Plan) -> Vec<Shader> {
    let kernels = plan.steps.iter().filter_map(|step| match &step.action {
        Action::Kernel { kernel, arguments } => Some(shader(plan, *kernel, arguments).unwrap()),
        _ => None,
    });
    kernels.collect()
}

fn first_launch(plan: &mut Plan) -> &mut GpuLaunch {
    let Launch::Gpu(launch) = &mut plan.launches[0] else { panic!("the plan is not for a GPU") };
    launch
}

#[test]
fn a_software_device_meets_no_barrier_in_common_kernels() {
    for text in [
        softmax(&[4096, 1024], 1),
        softmax(&[3, 3001], 1),
        in_place(&softmax(&[64, 2000], 1)),
        sum("f32", &[1 << 20], &[0]),
        dot("f32", [1, 100, 200, 300], [false; 2]),
        attention([4, 128, 128, 64, 64], true),
    ] {
        for shader in shaders(&plan(&text, &Device::lavapipe(2))) {
            assert!(!shader.source.contains("Barrier"), "{}", shader.source);
        }
    }
}

/// Together their tiles would need more workgroup memory than a browser has.
#[test]
fn the_parts_of_one_launch_share_workgroup_memory() {
    let text = "add {
          a = f32[] parameter(0)
          b = f32[] parameter(1)
          ROOT c = f32[] add(a, b)
        }
        ENTRY main {
          a = f32[64,40] parameter(0)
          b = f32[40,64] parameter(1)
          product = f32[64,64] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
          x = f32[40,50] parameter(2)
          y = f32[40,50] parameter(3)
          z = f32[40,50] parameter(4)
          two = f32[40,50] add(x, y)
          three = f32[40,50] multiply(two, z)
          turned = f32[50,40] transpose(three), dimensions={1,0}
          zero = f32[] constant(0)
          sums = f32[40] reduce(b, zero), dimensions={1}, to_apply=add
          ROOT all = (f32[64,64], f32[50,40], f32[40]) tuple(product, turned, sums)
        }";
    let (mut plan, _) = agrees(text, &families()[0], &[]);
    assert_eq!(first_launch(&mut plan).parts.len(), 3);
}

#[test]
fn a_launch_that_does_not_cover_its_kernel_is_refused() {
    let mut plan = plan(&map("f32", "add", &[100, 1000]), &families()[0]);
    let Tiling::Blocks(blocks) = &mut first_launch(&mut plan).parts[0].tiling else { panic!("a map is in blocks") };
    blocks.block[1] = 1;
    let refusal = try_compile(&GPU, &plan).unwrap_err().to_string();
    assert!(refusal.contains("do not cover"), "{refusal}");
}

#[test]
fn a_plan_for_wider_subgroups_is_refused() {
    let mut device = families()[1].clone();
    (device.occupancy.warp, device.features.subgroups) = (128, true);
    let refusal = try_compile(&GPU, &plan(&softmax(&[4, 2048], 1), &device)).unwrap_err().to_string();
    assert!(refusal.contains("subgroup"), "{refusal}");
}

#[test]
fn a_grid_beyond_one_dimensions_limit_is_folded() {
    for mut device in families() {
        device.limits.grid = [5, 3, 1000];
        let (mut plan, _) = agrees(&map("s32", "add", &[301, 1001]), &device, &[]);
        assert!(first_launch(&mut plan).workgroups[2] > 1);
    }
}

#[test]
fn a_thin_reduction_is_split_to_fill_an_h100_and_a_small_one_is_not() {
    let device = Device::built_in("h100").unwrap();
    let large = plan(&sum("f32", &[20_000, 1000], &[0]), &device);
    assert_eq!(large.steps.len(), 2);
    assert!(large.allocated_bytes(gantry_plan::plan::BufferKind::Temp) <= 20_000 * 1000 * 4 / 64);
    assert_eq!(plan(&sum("f32", &[200, 100], &[0]), &device).steps.len(), 1);
}
