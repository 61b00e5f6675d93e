use gantry_hlo::{ArrayShape, Attribute, Module, Op};

use super::module;
use crate::classic::*;

const SIXTEEN: Machine = Machine { cpus: 16, max_parallelism: None };

#[test]
fn task_counts() {
    for ((flops, transcendentals, bytes, output_bytes), expected) in [
        ((1024, 0, 12288, 4096), [1, 1, 1]),
        ((16384, 0, 196_608, 65536), [1, 16, 1]),
        ((65536, 0, 786_432, 262_144), [1, 16, 1]),
        ((0, 1_048_576, 8_388_608, 4_194_304), [16, 16, 4]),
        ((1_047_552, 0, 4_198_404, 4096), [1, 16, 1]),
        ((327_680, 0, 131_072, 65536), [1, 16, 16]),
    ] {
        let [flops, transcendentals, bytes] = [flops, transcendentals, bytes].map(f64::from);
        let work = Workload { flops, transcendentals, bytes, output_bytes };
        let models = [TaskModel::Size, TaskModel::Linear, TaskModel::MemoryBound];
        assert_eq!(models.map(|model| task_count(work, model, SIXTEEN)), expected, "{work:?}");
        assert_eq!(
            task_count(work, TaskModel::Linear, Machine { max_parallelism: Some(3), ..SIXTEEN }),
            expected[1].min(3)
        );
    }
}

#[test]
fn partitions() {
    let check = |extents: &[u64], targets: std::ops::RangeInclusive<u64>, early: &[u64], later: &[u64]| {
        for target in targets {
            let or_target = |counts: &[u64]| if counts == [0] { vec![target] } else { counts.to_vec() };
            assert_eq!(partition(extents, target, PartitionRule::Early), or_target(early), "{extents:?} in {target}");
            assert_eq!(partition(extents, target, PartitionRule::Later), or_target(later), "{extents:?} in {target}");
        }
    };
    // `[0]` stands for the target itself.
    let both = |extents: &[u64], targets, counts: &[u64]| check(extents, targets, counts, counts);
    both(&[5, 3, 2], 1..=5, &[0]);
    both(&[5, 3, 2], 6..=7, &[3, 2]);
    both(&[5, 3, 2], 8..=8, &[4, 2]);
    both(&[5, 3, 2], 9..=11, &[3, 3]);
    both(&[5, 3, 2], 12..=14, &[4, 3]);
    both(&[5, 3, 2], 15..=15, &[5, 3]);
    check(&[5, 3, 2], 16..=16, &[5, 3], &[4, 2, 2]);
    both(&[3, 5, 2], 1..=3, &[0]);
    both(&[3, 5, 2], 4..=5, &[2, 2]);
    both(&[3, 5, 2], 6..=8, &[3, 2]);
    both(&[3, 5, 2], 9..=11, &[3, 3]);
    both(&[3, 5, 2], 12..=14, &[3, 4]);
    both(&[3, 5, 2], 15..=15, &[3, 5]);
    check(&[3, 5, 2], 16..=16, &[3, 5], &[3, 2, 2]);
    both(&[1, 3], 1..=1, &[1]);
    check(&[1, 3], 2..=2, &[1], &[1, 2]);
    both(&[5, 3], 1..=5, &[0]);
    check(&[5, 3], 6..=6, &[5], &[3, 2]);
    both(&[3, 5], 1..=3, &[0]);
    check(&[3, 5], 4..=4, &[3], &[2, 2]);
    check(&[1_000_000], 8..=8, &[], &[8]);
    check(&[3, 1000], 8..=8, &[3], &[3, 2]);
    both(&[5, 5, 8, 2], 64..=64, &[5, 4, 3]);
    both(&[], 8..=8, &[]);
    both(&[0, 4, 4], 8..=8, &[]);
}

#[test]
fn pieces_tile_the_shape() {
    let pieces = |extents: &[u64], counts: &[u64]| {
        let pieces = Pieces::new(extents, counts).unwrap();
        format!("{:?}", (0..pieces.count()).map(|index| pieces.piece(index)).collect::<Vec<_>>())
    };
    assert_eq!(pieces(&[5], &[2]), "[[0..2], [2..5]]");
    assert_eq!(pieces(&[5], &[3]), "[[0..1], [1..2], [2..5]]");
    assert_eq!(pieces(&[5, 3, 2], &[2, 2]), "[[0..2, 0..1], [0..2, 1..3], [2..5, 0..1], [2..5, 1..3]]");
    assert!(pieces(&[31], &[16]).ends_with("[14..15], [15..31]]"));
    assert_eq!([Pieces::new(&[5], &[6]), Pieces::new(&[5], &[]), Pieces::new(&[5], &[1, 1])], [None, None, None]);
}

/// The members of each call of the entry.
fn groups(module: &Module) -> Vec<String> {
    let members = |callee: gantry_hlo::ComputationId| {
        let callee = &module.computations[callee];
        let inner = callee.instructions.iter().filter(|it| !matches!(it.op, Op::Parameter(_)));
        let names: String = inner.map(|it| it.name.as_str()).collect();
        assert_eq!(callee.name, format!("pp_{}", &names[..1]));
        names
    };
    module.entry().instructions.iter().flat_map(|it| it.op.computations()).map(members).collect()
}

#[test]
fn chains_are_outlined_together_and_partitioned_instructions_alone() {
    for (text, partitioned, expected) in [
        ("a=exp(x) b=add(a,y) c=neg(b)", "", vec!["abc"]),
        ("a=exp(x) b=add(a,y) c=neg(b)", "b", vec!["a", "b", "c"]),
        ("a=exp(x) b=neg(a) c=abs(a) d=add(b,c) e=neg(d)", "", vec!["a", "b", "c", "de"]),
    ] {
        let mut module = module(text, "f32[4,4]");
        for instruction in module.computations[0].instructions.iter_mut().filter(|it| it.name == partitioned) {
            instruction.attributes.push(Attribute { name: PARTITIONS_ATTRIBUTE.into(), value: "{2}".into() });
        }
        assert!(outline(&mut module));
        assert_eq!(groups(&module), expected);
    }
}

fn partition_of(root: &str, pass: CpuPreparation<'_>) -> Option<String> {
    let mut module = gantry_hlo::read(&format!("ENTRY e {{ x = f32[512,256] parameter(0) {root} }}")).unwrap();
    let changed = pass.assign_partitions(&mut module);
    let counts = module.entry()[module.entry().root].attribute(PARTITIONS_ATTRIBUTE).map(str::to_owned);
    assert_eq!(changed, counts.is_some());
    counts
}

#[test]
fn partitions_follow_the_model_the_layout_and_the_size_function() {
    let pass = CpuPreparation::new(SIXTEEN);
    let negate = "y = f32[512,256] negate(x)";
    assert_eq!(partition_of(negate, pass).as_deref(), Some("{16}"));
    assert_eq!(partition_of(negate, CpuPreparation { model: TaskModel::Size, ..pass }).as_deref(), Some("{2}"));
    let doubled = |array: &ArrayShape| 2 * array.bytes();
    let by_double_size = CpuPreparation { model: TaskModel::Size, shape_size: &doubled, ..pass };
    assert_eq!(partition_of(negate, by_double_size).as_deref(), Some("{4}"));
    assert_eq!(partition_of("y = f32[4,32768] reshape(x)", pass).as_deref(), Some("{4}"));
    assert_eq!(partition_of("y = f32[4,32768]{0,1} reshape(x)", pass).as_deref(), Some("{16}"));
    let after_custom_call = format!("c = f32[] custom-call(), custom_call_target=\"f\" {negate}");
    assert_eq!(partition_of(&after_custom_call, pass).as_deref(), Some("{2}"));
    for serial in
        ["y = f32[512,512] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}", "y = f32[512,256] rng()"]
    {
        assert_eq!(partition_of(serial, pass), None);
    }
}

#[test]
fn the_outlined_module_prints_and_gives_the_same_results() {
    let original = gantry_hlo::read(
        "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
        ENTRY e {
            x = f32[128,128] parameter(0)
            zero = f32[] constant(0)
            t = f32[128,128] tanh(x)
            sums = f32[128] reduce(t, zero), dimensions={1}, to_apply=add
            few = f32[4] slice(sums), slice={[0:4]}
            n = f32[4] negate(few)
            m = f32[4] abs(few), control-predecessors={n}
            ROOT both = f32[4] subtract(n, m)
            unused = f32[4] negate(both)
        }
        after { ROOT p = f32[] parameter(0) }
        last { p = f32[] parameter(0)  ROOT q = f32[] call(p), to_apply=after }",
    )
    .unwrap();
    let mut outlined = original.clone();
    assert!(CpuPreparation::new(SIXTEEN).run(&mut outlined));
    let reread = gantry_hlo::read(&outlined.to_string()).unwrap();
    assert!(
        reread.entry().instructions.iter().all(|it| matches!(it.op, Op::Call(_) | Op::Parameter(_) | Op::Constant(_)))
    );
    let inputs = gantry_reference::random_inputs(original.entry().instructions[0].shape.leaves(), 1);
    assert_eq!(gantry_reference::run(&reread, &inputs).unwrap(), gantry_reference::run(&original, &inputs).unwrap());
}
