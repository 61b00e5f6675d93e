//! Moving tiles between arrays and registers. Nothing here leaves an [`Array`]: a load from outside gives zero, as
//! it must under a false guard, and a store there is dropped.

use super::{CHUNK, VectorSet, View, chunk, for_each_chunk, prefetch, transpose};

/// Elements that may be read, or written if the array is the target of a store.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub start: *mut u8,
    pub elements: usize,
}

/// The elements of an array that a tile covers. No stride is so large that it overflows across a tile.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub array: Array,
    pub first: i64,
    pub row: i64,
    pub lane: i64,
    pub rows: usize,
    pub lanes: usize,
}

impl Window {
    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        let (down, along) = (self.row * (self.rows as i64 - 1), self.lane * (self.lanes as i64 - 1));
        let holds = |reach: i64| (self.first.wrapping_add(reach) as u64) < self.array.elements as u64;
        holds(down.min(0) + along.min(0)) && holds(down.max(0) + along.max(0))
    }

    /// The address of its first element of so many bytes, if all of it is inside the array.
    #[inline(always)]
    pub fn inside(&self, bytes: usize) -> Option<*mut u8> {
        self.is_inside().then(|| self.array.start.wrapping_add(self.first as usize * bytes))
    }

    #[inline(always)]
    fn one_row(&self, row: usize, offsets: Option<&View>) -> Self {
        let offset = offsets.map_or(0, |offsets| unsafe { offsets.from(row, 0).read::<i32>(0) });
        Self { first: self.first.wrapping_add(self.row * row as i64).wrapping_add(offset.into()), rows: 1, ..*self }
    }

    #[inline(always)]
    fn element<T>(&self, reach: i64) -> Option<*mut T> {
        let index = self.first.wrapping_add(reach) as u64;
        (index < self.array.elements as u64).then(|| self.array.start.cast::<T>().wrapping_add(index as usize))
    }

    #[inline(always)]
    fn start<T>(&self) -> *mut T {
        self.array.start.cast::<T>().wrapping_add(self.first as usize)
    }
}

/// A tile, its place in an array, and a tile of `I32` to add to that place.
pub type Routine = unsafe fn(&View, &Window, Option<&View>);

/// Copies adjacent elements to where they do not overlap, touching no others.
#[inline(always)]
unsafe fn copy<T: Copy>(from: *const T, to: *mut T, count: usize) {
    unsafe {
        if count >= CHUNK {
            for_each_chunk(count, |at| {
                to.add(at).cast::<[T; CHUNK]>().write_unaligned(from.add(at).cast::<[T; CHUNK]>().read_unaligned())
            });
        } else if count >= 4 {
            for at in [0, 4.min(count - 4), 8.min(count - 4), count - 4] {
                to.add(at).cast::<[T; 4]>().write_unaligned(from.add(at).cast::<[T; 4]>().read_unaligned());
            }
        } else if count > 0 {
            for at in [0, count / 2, count - 1] {
                to.add(at).write(from.add(at).read());
            }
        }
    }
}

#[inline(always)]
unsafe fn fetch<T: Copy + Default>(out: View, window: Window, offsets: Option<&View>, wide: bool) {
    let Window { rows, lanes, lane: stride, .. } = window;
    let read = |row: &Window, reach| row.element::<T>(reach).map_or(T::default(), |at| unsafe { at.read() });
    unsafe {
        if out.lane == 0 {
            return (0..rows)
                .for_each(|row| out.from(row, 0).write(0, [read(&window.one_row(row, offsets), 0); CHUNK]));
        }
        if let Some(offsets) = offsets.filter(|offsets| offsets.lane != 0) {
            let mut extremes = [0; 2];
            for number in 0..rows {
                let (out, offsets, row) = (out.from(number, 0), offsets.from(number, 0), window.one_row(number, None));
                let each = || (0..lanes).map(|lane| offsets.at.cast::<i32>().add(lane).read_unaligned());
                if number == 0 || offsets.row != 0 {
                    extremes = each().fold([i32::MAX, i32::MIN], |[least, most], it| [least.min(it), most.max(it)]);
                }
                if stride == 0 && extremes.iter().all(|&offset| row.element::<T>(offset.into()).is_some()) {
                    let (from, to) = (row.start::<T>(), out.at.cast::<T>());
                    // Volatile, since a gather instruction is slower than single loads on most processors.
                    for (lane, offset) in each().enumerate() {
                        to.add(lane).write_volatile(from.wrapping_offset(offset as isize).read());
                    }
                    continue;
                }
                for lane in 0..lanes {
                    out.write(lane, read(&row, stride * lane as i64 + i64::from(offsets.read::<i32>(lane))));
                }
            }
            return;
        }
        if size_of::<T>() == 4 && window.row == 1 && offsets.is_none() && rows >= 4 && window.is_inside() {
            return transpose::words(window.start(), stride as isize, out.at.cast(), out.row / 4, (lanes, rows), wide);
        }
        if stride == 1 && offsets.is_some() {
            // Rows that were looked up are asked for all at once, so that their cache misses overlap.
            for row in (0..rows).map(|row| window.one_row(row, offsets).start::<T>()) {
                (0..lanes.min(4 * CHUNK)).step_by(CHUNK).for_each(|lane| prefetch(row.wrapping_add(lane)));
            }
        }
        for row in 0..rows {
            let (out, row) = (out.from(row, 0), window.one_row(row, offsets));
            let (from, to) = (row.start::<T>(), out.at.cast::<T>());
            let strided = |stride: isize, lane: usize| from.offset(stride * lane as isize).read();
            match (stride, row.is_inside()) {
                (1, true) => copy(from, to, lanes),
                (1, false) => {
                    let clipped = |index: i64| index.saturating_sub(row.first).clamp(0, lanes as i64) as usize;
                    let (start, end) = (clipped(0), clipped(row.array.elements as i64));
                    for_each_chunk(lanes, |lane| out.write(lane, [T::default(); CHUNK]));
                    copy(from.wrapping_add(start), to.add(start), end - start);
                }
                (0, true) => for_each_chunk(lanes, |lane| out.write(lane, [from.read(); CHUNK])),
                (_, true) => (0..lanes).for_each(|lane| to.add(lane).write_volatile(strided(stride as isize, lane))),
                (_, false) => (0..lanes).for_each(|lane| out.write(lane, read(&row, stride * lane as i64))),
            }
        }
    }
}

#[inline(always)]
unsafe fn put<T: Copy + Default>(values: View, window: Window, offsets: Option<&View>, wide: bool) {
    /// How many rows ahead a short row is asked for, where the hardware cannot see it coming.
    const AHEAD: isize = 16;
    let Window { rows, lanes, lane: stride, .. } = window;
    let scattered = offsets.filter(|offsets| offsets.lane != 0);
    unsafe {
        if stride == 1 && values.lane != 0 && offsets.is_none() && window.is_inside() {
            for row in 0..rows {
                let (from, to) =
                    (values.from(row, 0).at, window.start::<T>().offset(window.row as isize * row as isize));
                if values.row.unsigned_abs() > 4 * lanes * size_of::<T>() {
                    let ahead = from.wrapping_offset(AHEAD * values.row).cast::<T>();
                    (0..lanes.min(8 * CHUNK)).step_by(CHUNK).for_each(|lane| prefetch(ahead.wrapping_add(lane)));
                }
                copy(from.cast::<T>(), to, lanes);
            }
            return;
        }
        let across = window.row == 1 && rows >= 4 && values.lane != 0 && offsets.is_none();
        if size_of::<T>() == 4 && across && window.is_inside() {
            let (from, to) = (values.at.cast(), window.start());
            return transpose::words(from, values.row / 4, to, stride as isize, (rows, lanes), wide);
        }
        for row in 0..rows {
            let (values, offsets_here) = (values.from(row, 0), scattered.map(|offsets| offsets.from(row, 0)));
            let row = window.one_row(row, if scattered.is_some() { None } else { offsets });
            let to = row.start::<T>();
            match (stride, scattered.is_none() && row.is_inside()) {
                (1, true) if values.lane != 0 => copy(values.at.cast::<T>(), to, lanes),
                (1, true) if lanes >= CHUNK => {
                    let same = chunk(|_| values.read::<T>(0));
                    for_each_chunk(lanes, |lane| to.add(lane).cast::<[T; CHUNK]>().write_unaligned(same));
                }
                (_, true) => (0..lanes)
                    .for_each(|lane| to.offset(stride as isize * lane as isize).write_volatile(values.read(lane))),
                (_, false) => {
                    for lane in 0..lanes {
                        let offset = offsets_here.map_or(0, |offsets| offsets.read::<i32>(lane));
                        if let Some(to) = row.element::<T>(stride * lane as i64 + i64::from(offset)) {
                            to.write(values.read(lane));
                        }
                    }
                }
            }
        }
    }
}

macro_rules! by_size {
    ($set:expr, $bytes:expr, $routine:ident) => {
        match $bytes {
            1 => |tile, window, offsets| unsafe { $routine::<u8>(*tile, *window, offsets, false) },
            2 => |tile, window, offsets| unsafe { $routine::<u16>(*tile, *window, offsets, false) },
            4 => compiled_for!($set, |tile: &View, window: &Window, offsets: Option<&View>| {
                $routine::<u32>(*tile, *window, offsets, FMA)
            }),
            _ => |tile, window, offsets| unsafe { $routine::<u64>(*tile, *window, offsets, false) },
        }
    };
}

/// With a constant stride the compiler loads whole vectors, and shuffles them.
#[inline(always)]
unsafe fn fetch_every<T: Copy + Default, const STRIDE: isize>(out: View, window: &Window, offsets: Option<&View>) {
    for row in 0..window.rows {
        let (out, row) = (out.from(row, 0), window.one_row(row, offsets));
        let (from, to) = (row.start::<T>(), out.at.cast::<T>());
        unsafe {
            if row.is_inside() {
                (0..row.lanes).for_each(|lane| to.add(lane).write(from.offset(STRIDE * lane as isize).read()));
            } else {
                loader(VectorSet::Baseline, size_of::<T>(), None)(&out, &row, None);
            }
        }
    }
}

/// Fills a register with elements of 1, 2, 4 or 8 bytes. `stride` is that of the lanes, if they have no offsets.
pub fn loader(set: VectorSet, bytes: usize, stride: Option<i64>) -> Routine {
    macro_rules! every {
        ($T:ty, $stride:literal) => {
            compiled_for!(set, |tile: &View, window: &Window, offsets: Option<&View>| {
                fetch_every::<$T, $stride>(*tile, window, offsets)
            })
        };
    }
    match (bytes, stride) {
        (1, Some(3)) => every!(u8, 3),
        (1, Some(4)) => every!(u8, 4),
        (2, Some(2)) => every!(u16, 2),
        (4, Some(-1)) => every!(u32, -1),
        (4, Some(2)) => every!(u32, 2),
        (4, Some(3)) => every!(u32, 3),
        (4, Some(4)) => every!(u32, 4),
        (8, Some(2)) => every!(u64, 2),
        _ => by_size!(set, bytes, fetch),
    }
}

/// Stores exactly the lanes that the window has.
pub fn storer(set: VectorSet, bytes: usize) -> Routine {
    by_size!(set, bytes, put)
}
