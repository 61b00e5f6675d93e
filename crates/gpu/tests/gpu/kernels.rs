//! Maps, reductions, products and attention against the reference: in both families and as planned for an H100, at
//! sizes that tiles divide and sizes that they do not.

use gantry_plan::Device;

use crate::programs::*;
use crate::support::*;

/// An H100's profile, but for what the adapter cannot do.
pub fn h100() -> Device {
    let (mut device, live) = (Device::built_in("h100").unwrap(), GPU.device());
    device.limits.loop_iterations = live.limits.loop_iterations;
    device.limits.workgroup_size = device.limits.workgroup_size.min(live.limits.workgroup_size);
    device.features = live.features.clone();
    device
}

/// The launches of all the plans, as text.
fn everywhere(text: &str) -> String {
    let devices = families().into_iter().chain([h100()]);
    devices.map(|device| format!("{:?}", agrees(text, &device, &[]).0.launches)).collect()
}

#[test]
fn maps() {
    for dims in [&[1][..], &[7, 3], &[33, 64], &[5, 4099], &[301, 7, 18]] {
        everywhere(&map("f32", "subtract", dims));
    }
}

/// Odd extents make neighbouring invocations share the words of narrow types.
#[test]
fn every_element_type() {
    for ty in ["pred", "s8", "u8", "s16", "u16", "u32", "s64", "u64", "f16", "bf16"] {
        for dims in [[19, 13], [9, 256]] {
            everywhere(&map(ty, if ty == "pred" { "xor" } else { "subtract" }, &dims));
        }
    }
    for ty in ["s8", "s64", "bf16"] {
        everywhere(&transpose(ty, &[35, 50], &[1, 0]));
    }
    for ty in ["u16", "s64"] {
        everywhere(&sum(ty, &[13, 300], &[1]));
    }
    for ty in ["f16", "bf16"] {
        everywhere(&dot(ty, [1, 33, 47, 40], [false, false]));
    }
}

#[test]
fn f64_runs_or_is_refused() {
    for text in [map("f64", "divide", &[9, 70]), sum("f64", &[9, 700], &[1]), dot("f64", [1, 40, 50, 30], [false; 2])] {
        for device in families().into_iter().chain([h100()]) {
            if device.features.f64 {
                agrees(&text, &device, &[]);
            } else {
                let refusal = try_compile(&GPU, &plan(&text, &device)).unwrap_err().to_string();
                assert!(refusal.contains("f64"), "{refusal}");
            }
        }
    }
}

#[test]
fn transposes() {
    let shapes: [(&[u64], &[u64]); 4] =
        [(&[64, 96], &[1, 0]), (&[3, 45, 70], &[2, 0, 1]), (&[50, 3], &[1, 0]), (&[6, 5, 8], &[1, 0, 2])];
    let launches: String = shapes.map(|(dims, order)| everywhere(&transpose("f32", dims, order))).concat();
    assert!(launches.contains("Transpose"));
}

#[test]
fn reductions() {
    let shapes: [(&[u64], &[u64]); 8] = [
        (&[70, 5], &[1]),
        (&[37, 1000], &[1]),
        (&[3, 20011], &[1]),
        (&[300_007], &[0]),
        (&[1001, 67], &[0]),
        (&[4096, 4], &[0]),
        (&[9, 31, 12], &[0, 2]),
        (&[6, 130, 256], &[1]),
    ];
    for (dims, axes) in shapes {
        everywhere(&sum("f32", dims, axes));
    }
}

#[test]
fn reductions_of_pairs_keep_the_first_of_equals() {
    for (dims, axis) in [([5, 777], 1), ([1300, 33], 0), ([200, 3], 1)] {
        everywhere(&argmax(&dims, axis));
    }
}

#[test]
fn rows_of_several_stages() {
    let shapes: [(&[u64], u64); 6] =
        [(&[100, 10], 1), (&[64, 128], 1), (&[37, 1021], 1), (&[3, 5000], 1), (&[1, 64], 1), (&[4, 90, 50], 1)];
    let launches: String = shapes.map(|(dims, axis)| everywhere(&softmax(dims, axis))).concat();
    assert!(launches.contains("Rows"));
    everywhere(&in_place(&softmax(&[5, 777], 1)));
}

#[test]
fn products() {
    let mut launches = String::new();
    for (sizes, turned) in [
        ([1, 128, 128, 64], [false, false]),
        ([1, 67, 131, 45], [false, false]),
        ([3, 40, 24, 33], [true, false]),
        ([2, 50, 70, 128], [false, true]),
        ([1, 33, 10, 18], [true, true]),
        ([1, 3, 200, 96], [false, false]),
        ([1, 16, 16, 5000], [false, false]),
    ] {
        launches += &everywhere(&dot("f32", sizes, turned));
    }
    assert!(launches.contains("Product"));
}

#[test]
fn matrices_times_vectors() {
    for (sizes, turned) in [([1, 1, 300, 257], false), ([1, 1, 301, 256], true), ([5, 70, 1, 64], false)] {
        everywhere(&dot("f32", sizes, [false, turned]));
    }
}

#[test]
fn convolutions() {
    for (sizes, window, stride, groups) in [
        ([12, 16, 32], 3, 1, 1),
        ([21, 3, 20], 7, 2, 1),
        ([9, 24, 8], 1, 2, 1),
        ([8, 32, 32], 3, 1, 2),
        ([7, 12, 12], 3, 1, 12),
    ] {
        everywhere(&convolution(sizes, window, stride, groups));
    }
}

#[test]
fn attention_is_one_kernel() {
    for (sizes, causal) in [([2, 128, 128, 64, 64], true), ([3, 37, 75, 18, 21], false), ([1, 70, 70, 136, 132], true)]
    {
        assert_eq!(everywhere(&attention(sizes, causal)).matches("Attention").count(), 3, "{sizes:?}");
    }
    everywhere(&attention([8, 1, 100, 32, 32], false));
}

#[test]
fn arrays_larger_than_a_binding_take_several() {
    for mut device in families() {
        device.limits.binding_bytes = 16 << 10;
        for text in
            [map("f32", "add", &[9, 1001]), map("s8", "add", &[41, 1001]), dot("f32", [1, 20, 170, 64], [false, true])]
        {
            agrees(&text, &device, &[]);
        }
    }
}

/// A shader that would pass the profile's limit is refused, so this holds on a driver that has none too.
#[test]
fn long_loops_stay_within_a_drivers_ration() {
    for mut device in families() {
        device.limits.loop_iterations = Some(1024);
        for text in [
            sum("f32", &[64, 20_000], &[1]),
            sum("f32", &[20_000, 64], &[0]),
            softmax(&[64, 7000], 1),
            dot("f32", [1, 32, 32, 12_000], [false, false]),
            attention([1, 16, 900, 8, 8], false),
        ] {
            agrees(&text, &device, &[]);
        }
    }
}
