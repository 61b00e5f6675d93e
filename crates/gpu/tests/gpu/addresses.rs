//! Runs a shader on zeroed buffers with every index into device memory passed through a function that records it.

use std::fmt::Write;
use std::sync::LazyLock;

use gantry_gpu::block_on;
use gantry_gpu::wgsl::Shader;
use gantry_plan::launch::gpu::GpuLaunch;
use wgpu::BufferUsages;

static RAW: LazyLock<(wgpu::Device, wgpu::Queue)> = LazyLock::new(|| {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = block_on(instance.request_adapter(&Default::default())).expect("these tests need an adapter");
    let descriptor = wgpu::DeviceDescriptor {
        required_features: adapter.features() & (wgpu::Features::SUBGROUP | wgpu::Features::SHADER_INT64),
        required_limits: adapter.limits(),
        ..Default::default()
    };
    block_on(adapter.request_device(&descriptor)).unwrap()
});

/// One place in the text that loads or stores.
pub struct Site {
    pub line: String,
    pub item_bytes: u64,
    /// For each invocation of the first workgroup, the lowest item that it touched there.
    pub items: Vec<Option<u64>>,
}

pub struct Recording {
    pub sites: Vec<Site>,
    /// For each binding, the bytes that all the invocations loaded from it or stored to it.
    pub traffic: Vec<u64>,
}

/// Runs the first `workgroups` of the launch.
pub fn record(shader: &Shader, launch: &GpuLaunch, workgroups: u32) -> Recording {
    let threads = launch.workgroup_size[0] as usize;
    let (source, sites) = instrument(&shader.source, threads);
    let log = run(&source, shader, workgroups, sites.len() * (threads + 1));
    let mut recording = Recording { sites: Vec::new(), traffic: vec![0; shader.bindings.len()] };
    for ((binding, mut site), log) in sites.into_iter().zip(log.chunks(threads + 1)) {
        recording.traffic[binding] += u64::from(log[threads]) * site.item_bytes;
        site.items = log[..threads].iter().map(|&inverse| (inverse > 0).then_some(u64::from(!inverse))).collect();
        recording.sites.push(site);
    }
    recording
}

/// Each site has a word for each invocation, and then a count.
fn instrument(source: &str, threads: usize) -> (String, Vec<(usize, Site)>) {
    let declarations = source.lines().filter(|line| line.starts_with("@group(0)"));
    let arrays: Vec<(&str, u64)> = declarations
        .map(|line| {
            let (name, ty) = line.split_once("> ").unwrap().1.split_once(':').unwrap();
            (name, if ty.contains("vec4") { 16 } else { 4 + 4 * u64::from(ty.contains("vec2")) })
        })
        .collect();
    let (mut text, mut sites) = (String::new(), Vec::new());
    let marker = if source.contains("let thread = ") { "let thread = " } else { "let group = " };
    for original in source.lines() {
        let mut line = original.to_owned();
        for (binding, &(name, item_bytes)) in arrays.iter().enumerate() {
            if let Some((before, after)) = line.split_once(&format!(" {name}[")) {
                let (index, rest) = after.split_once(']').unwrap();
                line = format!("{before} {name}[seen({}, {index})]{rest}", sites.len() * (threads + 1));
                sites.push((binding, Site { line: original.trim().into(), item_bytes, items: Vec::new() }));
            }
        }
        writeln!(text, "{line}{}", if line.contains(marker) { " who = vec2(group, thread);" } else { "" }).unwrap();
    }
    let recorder = format!(
        "@group(0) @binding({}) var<storage, read_write> record: array<atomic<u32>>;
        var<private> who: vec2<u32>;
        fn seen(site: u32, item: u32) -> u32 {{
            atomicAdd(&record[site + {threads}], 1u);
            if who.x == 0 {{ atomicMax(&record[site + who.y], ~item); }}
            return item;
        }}",
        arrays.len()
    );
    (text + &recorder, sites)
}

fn run(source: &str, shader: &Shader, workgroups: u32, words: usize) -> Vec<u32> {
    let (device, queue) = &*RAW;
    let buffer = |size, usage| {
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    };
    let bytes = 4 * words as u64;
    let sizes = shader.bindings.iter().map(|binding| binding.size).chain([bytes]);
    let buffers: Vec<_> = sizes.map(|size| buffer(size, BufferUsages::STORAGE | BufferUsages::COPY_SRC)).collect();
    let copy = buffer(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let module = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(module),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let entries =
        (0..).zip(&buffers).map(|(binding, it)| wgpu::BindGroupEntry { binding, resource: it.as_entire_binding() });
    let (layout, entries) = (&pipeline.get_bind_group_layout(0), &entries.collect::<Vec<_>>());
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(workgroups, 1, 1);
    drop(pass);
    encoder.copy_buffer_to_buffer(&buffers[buffers.len() - 1], 0, &copy, 0, bytes);
    queue.submit([encoder.finish()]);
    let (sender, mapped) = std::sync::mpsc::channel();
    copy.map_async(wgpu::MapMode::Read, .., move |result| sender.send(result).unwrap());
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    mapped.recv().unwrap().unwrap();
    bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..).unwrap())
}
