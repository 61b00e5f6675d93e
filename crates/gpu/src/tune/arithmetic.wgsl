// Multiply-adds and nothing else. Twelve independent chains hide each one's latency, and fit in sixteen registers.

// The trips to make, and a word that keeps the sums alive.
@group(0) @binding(0) var<storage, read_write> state: array<u32>;

fn four_steps(x: vec4<f32>, factor: f32) -> vec4<f32> {
    return (((x * factor + 0.25) * factor + 0.25) * factor + 0.25) * factor + 0.25;
}

fn sixteen_steps(x: vec4<f32>, factor: f32) -> vec4<f32> {
    return four_steps(four_steps(four_steps(four_steps(x, factor), factor), factor), factor);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let factor = 1.0 / f32(thread + 2u);
    var a = vec4(1.0, 2.0, 3.0, 4.0) * factor;
    var b = a + 4.0;
    var c = a + 8.0;
    let trips = state[0];
    for (var trip = 0u; trip < trips; trip++) {
        a = sixteen_steps(a, factor);
        b = sixteen_steps(b, factor);
        c = sixteen_steps(c, factor);
    }
    if dot(a + b, c) < 0.0 {
        state[1] = 1u;
    }
}
