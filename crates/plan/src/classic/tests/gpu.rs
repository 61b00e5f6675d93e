use super::module;
use crate::Device;
use crate::classic::*;
use crate::plan::{Allocation, BufferKind};

const LATTICE: &str = "d00=dot(p2,p3) d10=dot(p1,d00) d11=dot(d00,p4) d20=dot(p0,d10) d21=dot(d10,d11) \
    d22=dot(d11,p5) d30=dot(d20,d21) d31=dot(d21,d22) d40=dot(d30,d31)";

fn graph(text: &str) -> Graph {
    let module = module(text, "f32[2,2]");
    Graph::of_computation(&module, module.entry)
}

fn node(graph: &Graph, name: &str) -> usize {
    graph.nodes.iter().position(|node| node.name == name).unwrap()
}

fn names(graph: &Graph, order: &[usize]) -> String {
    let launches = order.iter().map(|&node| &graph.nodes[node]).filter(|node| node.launches());
    launches.map(|node| node.name.as_str()).collect::<Vec<_>>().join(" ")
}

/// Each launch in order, with its stream and waits: `c:1<a`.
fn schedule(graph: &Graph, most: Option<u32>) -> String {
    let streams = assign_streams(graph, most);
    let order = launch_order(graph, &streams);
    let waits = cross_stream_waits(graph, &streams, &order);
    let launch = |&node: &usize| {
        let waits: String = waits[node].iter().map(|&source| format!("<{}", graph.nodes[source].name)).collect();
        format!("{}:{}{waits}", graph.nodes[node].name, streams.stream(node).unwrap())
    };
    order.iter().filter(|&&node| graph.nodes[node].launches()).map(launch).collect::<Vec<_>>().join(" ")
}

fn partial_order(graph: &Graph) -> PartialOrder {
    let streams = assign_streams(graph, None);
    let order = launch_order(graph, &streams);
    PartialOrder::new(graph, &streams, &order, &cross_stream_waits(graph, &streams, &order))
}

#[test]
fn streams_order_and_waits() {
    for (text, expected) in [
        ("a=dot(x,y) b=dot(a,z)", "a:0 b:0"),
        ("a=add(x,y) b=add(y,z) c=add(a,b)", "a:0 b:0 c:0"),
        ("a=dot(x,y) b=dot(y,x) c=add(a,b)", "a:0 b:1 c:1<a"),
        ("a=dot(x,y) b=dot(y,x) c=add(a,b) d=add(c,a)", "a:0 b:1 c:1<a d:1"),
        ("a=dot(x,y) b=dot(y,x) e=exp(a) c=f(a,e,b)", "a:0 b:1 e:0 c:1<a<e"),
        ("a=dot(x,y) b=dot(y,x) e=exp(a) c=f(e,a,b)", "a:0 b:1 e:0 c:1<e"),
        ("a=dot(x,y) e=exp(y) b=dot(e,x) c=add(a,b)", "a:0 e:0 b:1<e c:1"),
        ("a=dot(x,y) b=dot(y,x) v=bitcast(a) c=add(v,b)", "a:0 b:1 c:1<a"),
        ("a=dot(x,y) b=dot(y,x) r=rng(a) s=rng(b) c=add(r,s)", "a:0 b:1 r:0 s:0<b c:0"),
        (LATTICE, "d00:0 d10:0 d11:1<d00 d20:0 d21:1<d10 d22:2<d11 d30:0<d21 d31:1<d22 d40:0<d31"),
    ] {
        assert_eq!(schedule(&graph(text), None), expected, "{text}");
    }
}

#[test]
fn inputs_have_no_stream_and_the_count_can_be_limited() {
    let graph = graph(LATTICE);
    let streams = assign_streams(&graph, None);
    assert!(!streams.has_stream(node(&graph, "p0")) && streams.has_stream(node(&graph, "d00")));
    assert_eq!([None, Some(2), Some(1)].map(|most| assign_streams(&graph, most).count()), [3, 2, 1]);
}

#[test]
fn only_products_of_float_matrices_open_streams() {
    for (shape, count) in [("f64[2,2]", 2), ("s32[2,2]", 1), ("f32[0,0]", 1), ("bf16[2,2]", 1)] {
        let module = module("a=dot(x,y) b=dot(y,x) c=add(a,b)", shape);
        assert_eq!(assign_streams(&Graph::of_computation(&module, module.entry), None).count(), count, "{shape}");
    }
}

#[test]
fn a_control_edge_orders_and_is_waited_for() {
    let mut graph = graph("a=dot(x,y) b=dot(y,x) e=exp(a) f=exp(b) c=add(e,f)");
    let (e, f) = (node(&graph, "e"), node(&graph, "f"));
    graph.nodes[f].control_predecessors.push(e);
    assert_eq!(schedule(&graph, None), "a:0 b:1 e:0 f:1<e c:1");
}

#[test]
fn the_partial_order_is_what_streams_and_waits_enforce() {
    let before = |text: &str, a: &str, b: &str| {
        let graph = graph(text);
        partial_order(&graph).before(node(&graph, a), node(&graph, b))
    };
    assert!(before("a=dot(x,y) b=dot(a,z)", "z", "b") && !before("a=dot(x,y) b=dot(a,z)", "z", "a"));
    assert!(before("a=add(x,y) b=add(y,z) c=add(a,b)", "a", "b"));
    let concurrent = "a=dot(x,y) b=dot(y,x) c=add(a,b)";
    assert!(!before(concurrent, "a", "b") && !before(concurrent, "b", "a") && !before(concurrent, "x", "y"));

    fn reaches(graph: &Graph, a: usize, b: usize) -> bool {
        graph.nodes[b].operands.iter().any(|&operand| operand == a || reaches(graph, a, operand))
    }
    let lattice = graph(LATTICE);
    let (order, count) = (partial_order(&lattice), lattice.nodes.len());
    for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
        assert_eq!(order.before(a, b), reaches(&lattice, a, b), "{a} before {b}");
    }
}

#[test]
fn the_memory_scheduler_keeps_the_lower_of_its_two_orders() {
    let module = module("a=abs(p) e=exp(p) s=add(a,e) n=neg(e) r=subtract(s,n)", "f32[42]");
    let first = Graph::of_computation(&module, module.entry);
    let sized = |sizes: [u64; 5]| {
        let mut graph = graph("a=f(p) b=f(a) c=f(p) d=f(c) r=f(b,d)");
        graph.arrays.iter_mut().zip(sizes).for_each(|(array, bytes)| array.bytes = bytes);
        graph
    };
    for (graph, list_peak, order, peak) in [
        // A tie goes to the node that has been ready longest. XLA today takes the newest, and reaches 504.
        (first, 336, "e a s n r", 336),
        (sized([20, 10, 100, 10, 10]), 120, "c d a b r", 110),
        (sized([100, 10, 20, 30, 10]), 140, "a b c d r", 110),
    ] {
        assert_eq!(peak_bytes(&graph, &list_order(&graph)), list_peak);
        let chosen = memory_order(&graph);
        assert_eq!((names(&graph, &chosen).as_str(), peak_bytes(&graph, &chosen)), (order, peak));
    }
}

#[test]
fn launch_dimensions_on_a_v100() {
    let v100 = Device::built_in("v100").unwrap();
    for (elements, latency, throughput, unroll, unrolled) in [
        (0, (1, 1), (1, 1), 4, (1, 1)),
        (1, (1, 1), (1, 1), 1, (1, 1)),
        (100, (1, 100), (1, 100), 4, (1, 25)),
        (257, (2, 256), (1, 257), 1, (5, 64)),
        (65536, (256, 256), (64, 1024), 4, (256, 64)),
        (270_335, (1056, 256), (264, 1024), 1, (4224, 64)),
        (270_336, (1056, 256), (264, 1024), 4, (1056, 64)),
        (1_000_002, (3907, 256), (977, 1024), 2, (7813, 64)),
        (1 << 41, (1 << 33, 256), (1 << 31, 1024), 4, (1 << 33, 64)),
    ] {
        let launch =
            |rule, unroll| launch_dimensions(elements, &v100, rule, unroll).map(|it| (it.blocks, it.threads)).unwrap();
        assert_eq!((launch(LaunchRule::Latency, 1), launch(LaunchRule::Throughput, 1)), (latency, throughput));
        assert_eq!((unroll_factor(elements, 4), launch(LaunchRule::Unrolled, unroll)), (unroll, unrolled));
    }
    assert!(launch_dimensions(257, &v100, LaunchRule::Unrolled, 2).is_err());
    assert_eq!(LaunchDimensions::default().launch_bound(), 1);
}

#[test]
fn the_latency_rule_follows_the_registers() {
    let threads = |registers_per_core, registers_per_thread| {
        let mut device = Device::built_in("v100").unwrap();
        (device.occupancy.registers_per_core, device.occupancy.registers_per_thread) =
            (registers_per_core, registers_per_thread);
        launch_dimensions(1 << 20, &device, LaunchRule::Latency, 1).ok().map(|launch| launch.threads)
    };
    assert_eq!(
        [threads(131_072, 255), threads(65536, 16), threads(1000, 255), threads(100, 255)],
        [Some(512), Some(1024), Some(32), None]
    );
}

#[test]
fn grids_fold_to_fit() {
    let grid = |blocks, device| LaunchDimensions { blocks, threads: 128 }.grid(&Device::built_in(device).unwrap());
    assert_eq!(grid(1 << 32, "h100"), Some([1_431_655_766, 3, 1]));
    assert_eq!(
        [grid(65535, "webgpu"), grid(65536, "webgpu"), grid(1 << 60, "webgpu")],
        [Some([65535, 1, 1]), Some([32768, 2, 1]), None]
    );
}

#[test]
fn temporaries_are_rounded_up_to_256_bytes() {
    let hundred: Vec<u64> = (0..100).map(|index| 256 * index).collect();
    for (sizes, expected, total) in [
        (vec![], vec![], 0),
        (vec![100, 256, 257], vec![0, 256, 512], 1024),
        (vec![0, 1, 0, 4], vec![0, 0, 256, 256], 512),
        (vec![4; 100], hundred, 25600),
    ] {
        let allocations: Vec<_> = sizes.iter().map(|&size| Allocation { kind: BufferKind::Temp, size }).collect();
        let offsets = TempOffsets::new(&allocations);
        let found: Vec<u64> = (0..sizes.len()).map(|index| offsets.offset(index).unwrap()).collect();
        assert_eq!((found, offsets.total_bytes()), (expected, total));
    }
}

#[test]
fn buffers_join_the_newest_allocation_that_is_free_and_big_enough() {
    use BufferKind::{Output, Parameter, Temp};
    // Each lives from its position to the next.
    let buffers = [(Parameter, 400), (Temp, 300), (Temp, 200), (Temp, 100), (Temp, 100), (Output, 50)];
    let occupants: Vec<_> = (0..)
        .zip(buffers)
        .map(|(position, (kind, size))| Occupant { kind, size, position, operands: vec![] })
        .collect();
    let (allocations, homes) = assign_allocations(&occupants, true, |old, new| old + 1 < new);
    assert_eq!(homes.iter().map(|home| home.0).collect::<Vec<_>>(), [0, 1, 2, 1, 2, 3]);
    assert_eq!(
        allocations.iter().map(|it| (it.kind, it.size)).collect::<Vec<_>>(),
        [(Parameter, 400), (Temp, 300), (Temp, 200), (Output, 50)]
    );
}
