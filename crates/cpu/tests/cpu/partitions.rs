//! How the planner cuts kernels for threads.

use gantry_plan::launch::Launch;
use gantry_plan::launch::cpu::cut;

use crate::support::{module, plan};

fn partitions(body: &str, threads: u32) -> Vec<Vec<u64>> {
    let launches = plan(&module(body), threads).launches.into_iter();
    launches
        .flat_map(|launch| if let Launch::Cpu(launch) = launch { launch.partitions } else { unreachable!() })
        .collect()
}

fn pieces(body: &str, threads: u32) -> Vec<u64> {
    partitions(body, threads).iter().map(|counts| counts.iter().product()).collect()
}

#[test]
fn pieces_are_even_and_start_on_cache_lines() {
    for (extent, count) in [(1000, 7), (4099, 2), (100_003, 16), (64, 4)] {
        let ranges: Vec<_> = (0..count).map(|piece| cut(extent, count, piece, true)).collect();
        assert_eq!((ranges[0].start, ranges[ranges.len() - 1].end), (0, extent));
        assert!(ranges.windows(2).all(|pair| pair[0].end == pair[1].start && pair[1].start % 16 == 0));
        assert!(ranges.iter().all(|range| (range.end - range.start).abs_diff(extent / count) <= 80));
    }
}

#[test]
fn small_kernels_stay_whole_and_large_ones_fill_the_threads() {
    let negate = |count: u64| format!("x = f32[{count}] parameter(0)  ROOT r = f32[{count}] negate(x)");
    assert_eq!(pieces(&negate(2000), 8), [1]);
    assert_eq!(pieces(&negate(1 << 22), 1), [1]);
    for threads in [2, 7, 16] {
        assert_eq!(pieces(&negate(1 << 22), threads)[0] % u64::from(threads), 0);
    }
}

#[test]
fn a_sum_of_everything_is_split() {
    let body = "x = f32[4000000] parameter(0)  zero = f32[] constant(0)
                ROOT r = f32[] reduce(x, zero), dimensions={0}, to_apply=add";
    let mut pieces = pieces(body, 4);
    pieces.sort_unstable();
    assert_eq!(pieces, [1, 4]);
}

#[test]
fn threads_share_the_smaller_operand_of_a_product() {
    let dot = |[m, k, n]: [u64; 3]| {
        let operands = format!("a = f32[{m},{k}] parameter(0)  b = f32[{k},{n}] parameter(1)");
        format!("{operands} ROOT d = f32[{m},{n}] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}")
    };
    assert_eq!(partitions(&dot([16, 384, 1024]), 2), [[1, 2]]);
    assert_eq!(partitions(&dot([900, 384, 128]), 2), [[2]]);
}
