//! Transposing four-byte elements, in square blocks that stay in registers.

/// Copies `rows` rows of `columns` adjacent words so that each column becomes a row. Strides are in words.
///
/// On x86-64, `wide` says that the processor has AVX.
#[inline(always)]
pub unsafe fn words(
    from: *const u32,
    from_row: isize,
    to: *mut u32,
    to_row: isize,
    (rows, columns): (usize, usize),
    wide: bool,
) {
    let blocks = Blocks { from, from_row, to, to_row, rows, columns };
    unsafe {
        match rows.min(columns) {
            #[cfg(target_arch = "x86_64")]
            8.. if wide => x86::by_eights(blocks),
            4.. => blocks.for_each(4, |from, to| {
                let row = |row: isize| from.offset(row * from_row).cast::<[u32; 4]>().read_unaligned();
                for (row, values) in (0..).zip(four_by_four([row(0), row(1), row(2), row(3)])) {
                    to.offset(row * to_row).cast::<[u32; 4]>().write_unaligned(values);
                }
            }),
            _ => blocks.for_each(1, |from, to| to.write_volatile(from.read())),
        }
    }
    let _ = wide;
}

#[derive(Clone, Copy)]
struct Blocks {
    from: *const u32,
    from_row: isize,
    to: *mut u32,
    to_row: isize,
    rows: usize,
    columns: usize,
}

impl Blocks {
    /// The last block of each side overlaps its neighbour.
    #[inline(always)]
    fn for_each(self, side: usize, visit: impl Fn(*const u32, *mut u32)) {
        let starts = |extent: usize| (0..extent.div_ceil(side)).map(move |at| (at * side).min(extent - side) as isize);
        for row in starts(self.rows) {
            for column in starts(self.columns) {
                let from = self.from.wrapping_offset(row * self.from_row + column);
                visit(from, self.to.wrapping_offset(column * self.to_row + row));
            }
        }
    }
}

#[inline(always)]
fn four_by_four([a, b, c, d]: [[u32; 4]; 4]) -> [[u32; 4]; 4] {
    let low = |x: [u32; 4], y: [u32; 4]| [x[0], y[0], x[1], y[1]];
    let high = |x: [u32; 4], y: [u32; 4]| [x[2], y[2], x[3], y[3]];
    let (ac, bd, ac_high, bd_high) = (low(a, c), low(b, d), high(a, c), high(b, d));
    [low(ac, bd), high(ac, bd), low(ac_high, bd_high), high(ac_high, bd_high)]
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub unsafe fn by_eights(blocks: super::Blocks) {
        let (from_row, to_row) = (blocks.from_row, blocks.to_row);
        blocks.for_each(8, |from, to| unsafe {
            for half in [0, 4] {
                // Rows `row` and `row + 4` share a vector, so shuffles within its halves finish the job.
                let at = |row: isize| from.offset(row * from_row + half).cast::<f32>();
                let pair = |row: isize| _mm256_loadu2_m128(at(row + 4), at(row));
                let (a, b, c, d) = (pair(0), pair(1), pair(2), pair(3));
                let (ac, bd) = (_mm256_unpacklo_ps(a, c), _mm256_unpacklo_ps(b, d));
                let (ac_high, bd_high) = (_mm256_unpackhi_ps(a, c), _mm256_unpackhi_ps(b, d));
                let store = |row: isize, values| _mm256_storeu_ps(to.offset((half + row) * to_row).cast(), values);
                store(0, _mm256_unpacklo_ps(ac, bd));
                store(1, _mm256_unpackhi_ps(ac, bd));
                store(2, _mm256_unpacklo_ps(ac_high, bd_high));
                store(3, _mm256_unpackhi_ps(ac_high, bd_high));
            }
        });
    }
}
