//! Inclusive scans, a block of rows and a stretch of their axis at a time.

use bytemuck::Pod;
use gantry_plan::kernel::{Binary, Fold, NodeId, Type};

use super::blocks::{Blocks, matrix, narrowed};
use super::{Code, Piece, axes, points};
use crate::simd::CHUNK;
use crate::tile::{Combiner, Frame, Graph, Needs, Nest, Scope, Sink, Space};

const BLOCK_POINTS: usize = 4096;

/// Scans one row in place, from its eight bytes of carry unless this is its first stretch.
type RowScan = fn(&mut [u8], &mut [u8], bool);

pub struct Scan {
    rows: Blocks,
    stretches: Blocks,
    gather: Nest,
    /// The inputs, and then the results.
    spaces: Vec<Space>,
    /// What each row has come to by the end of the previous stretch.
    carries: Vec<Space>,
    method: Method,
    finish: Nest,
}

enum Method {
    /// Each row is adjacent in the scratch.
    ByRow(RowScan),
    /// The rows lie side by side, and take each step together.
    Together(Combiner),
}

impl Scan {
    pub fn new(scope: Scope<'_>, fold: &Fold, extents: &[u64], needs: &mut Needs) -> Self {
        let ([across, along], stage) = (axes(scope.stage, 0), scope.stage);
        let is_minor = stage.stores.iter().any(|store| store.index.stride(stage.across.len()).abs() == 1);
        let binary = fold.combiner.as_binary().filter(|_| is_minor || points(across, extents) < CHUNK);
        let by_row = binary.and_then(|op| row_scan(op, fold.combiner.parameters[0]));
        let (rows, stretches, strides);
        if by_row.is_some() {
            stretches = Blocks::new(along, extents, BLOCK_POINTS, CHUNK);
            rows = Blocks::new(across, extents, BLOCK_POINTS / stretches.points(), 1);
            strides = matrix(&rows, stretches.points(), &stretches);
        } else {
            rows = Blocks::new(across, extents, if is_minor { 64 } else { 512 }, CHUNK);
            stretches = Blocks::new(along, extents, BLOCK_POINTS / rows.points(), 1);
            strides = matrix(&stretches, rows.points(), &rows);
        }
        let block = narrowed(extents, &[&rows, &stretches]);
        let space = |&input: &NodeId| {
            needs.space(stage.nodes[input].ty.bytes() as usize, rows.points() * stretches.points(), strides.clone())
        };
        let spaces: Vec<Space> = fold.inputs.iter().map(space).collect();
        let carries = spaces.iter().map(|_| needs.space(8, rows.points(), Vec::new())).collect();

        let mut graph = Graph::new(scope);
        let method = by_row
            .map_or_else(|| Method::Together(graph.combiner(&fold.combiner, rows.points(), needs)), Method::ByRow);
        let sinks = spaces.iter().zip(&fold.inputs).map(|(space, &input)| Sink::to(space, graph.node(input))).collect();
        let gather = graph.map(sinks, across | along, &block, needs);
        let mut graph = Graph::new(scope);
        graph.results = spaces.iter().map(|space| graph.read(space)).collect();
        let sinks = graph.stores();
        let finish = graph.map(sinks, across | along, &block, needs);
        Self { rows, stretches, gather, spaces, carries, method, finish }
    }

    fn scan(&self, frame: &mut Frame<'_>, is_first: bool) {
        let (rows, steps) = (frame.points(self.rows.axes), frame.points(self.stretches.axes));
        match &self.method {
            Method::ByRow(scan) => {
                let (space, spaces) = (&self.spaces[0], [self.spaces[0].bytes.clone(), self.carries[0].bytes.clone()]);
                let [values, carries] = frame.scratch().get_disjoint_mut(spaces).expect("spaces are disjoint");
                let values = values.chunks_exact_mut(self.stretches.points() * space.size).take(rows);
                for (row, carry) in values.zip(carries.chunks_exact_mut(8)) {
                    scan(&mut row[..steps * space.size], carry, is_first);
                }
            }
            Method::Together(combiner) => {
                let (count, at) =
                    (self.spaces.len(), |space: &Space, step: usize| space.offset(step * self.rows.points()));
                for step in usize::from(is_first)..steps {
                    let parameter = |position: usize| match position.checked_sub(count) {
                        Some(input) => at(&self.spaces[input], step),
                        None if step == 0 => self.carries[position].offset(0),
                        None => at(&self.spaces[position], step - 1),
                    };
                    combiner.call(frame, parameter, |result| at(&self.spaces[result], step), rows);
                }
                for (space, carry) in self.spaces.iter().zip(&self.carries) {
                    frame.scratch().copy_within(at(space, steps - 1)..at(space, steps), carry.offset(0));
                }
            }
        }
    }
}

impl Code for Scan {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        self.rows.for_each(piece, frame, |frame, _| {
            self.stretches.for_each(piece, frame, |frame, stretch| {
                self.gather.run(frame);
                self.scan(frame, stretch == 0);
                self.finish.run(frame);
            });
        });
    }
}

/// With sums of type `S`, which may be wider than the elements.
fn scan_with<T: Pod, S: Pod + From<T>>(
    (row, carry, is_first): (&mut [u8], &mut [u8], bool),
    combine: impl Fn(S, S) -> S,
    narrow: impl Fn(S) -> T,
) {
    let (row, carry): (&mut [T], &mut [S]) = (bytemuck::cast_slice_mut(row), bytemuck::cast_slice_mut(carry));
    let mut sum = if is_first { row[0].into() } else { carry[0] };
    for value in &mut row[usize::from(is_first)..] {
        sum = combine(sum, (*value).into());
        *value = narrow(sum);
    }
    carry[0] = sum;
}

/// A running extreme seldom changes, and a branch keeps the comparisons out of its chain.
#[inline(always)]
fn rarely<T>(value: T) -> T {
    std::hint::cold_path();
    value
}

fn row_scan(op: Binary, ty: Type) -> Option<RowScan> {
    macro_rules! scan {
        ($T:ty, $S:ty, $combine:expr) => {
            |row, carry, is_first| scan_with::<$T, $S>((row, carry, is_first), $combine, |sum| sum as $T)
        };
    }
    use Binary::{Add, Maximum, Minimum, Multiply};
    use Type::{F32, F64, I32, I64, U32, U64};
    Some(match (op, ty) {
        // Summing in order in single precision would drift over a long row.
        (Add, F32) => scan!(f32, f64, |a, b| a + b),
        (Add, F64) => scan!(f64, f64, |a, b| a + b),
        (Add, I32 | U32) => scan!(u32, u32, u32::wrapping_add),
        (Add, I64 | U64) => scan!(u64, u64, u64::wrapping_add),
        (Multiply, F32) => scan!(f32, f32, |a, b| a * b),
        (Multiply, F64) => scan!(f64, f64, |a, b| a * b),
        (Maximum, F32) => scan!(f32, f32, |a, b| if a > b { a } else { rarely(extreme!(f32, a > b, &)) }),
        (Minimum, F32) => scan!(f32, f32, |a, b| if a < b { a } else { rarely(extreme!(f32, a < b, |)) }),
        (Maximum, I32) => scan!(i32, i32, i32::max),
        (Minimum, I32) => scan!(i32, i32, i32::min),
        _ => return None,
    })
}
