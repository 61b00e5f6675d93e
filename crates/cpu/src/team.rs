//! Threads that share out the pieces of a wave.
//!
//! The caller leads, and works too. Helpers are jobs on a rayon pool that keep watching for the next wave for a
//! moment, since waking a thread takes longer than many kernels run. Each thread starts on its own share of the
//! pieces, so that a loop finds its data in the same cache on every trip, and then takes what the others have left.
//!
//! Invariant: a helper touches the leader's closure only while it is counted in `inside` and has seen the wave open
//! after being counted. The leader closes the wave and waits for that count to fall to zero before it returns.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::UnsafeCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Error;

/// How long a helper watches for another wave before it sleeps.
const PATIENCE: Duration = Duration::from_micros(500);
/// Polls between two offers of the processor to another thread.
const POLLS: u32 = 256;

type Work<'a, S> = dyn Fn(usize, &mut S) + Sync + 'a;

/// Threads that each own a state `S`.
pub(crate) struct Team<S> {
    own: S,
    helpers: Option<(ThreadPool, Arc<Shared<S>>)>,
}

struct Shared<S> {
    door: Door<S>,
    /// The next piece of each thread's share.
    cursors: Vec<Cursor>,
    helpers: Vec<Helper<S>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[repr(align(128))]
struct Door<S> {
    /// Odd while a wave is open.
    wave: AtomicUsize,
    inside: AtomicUsize,
    job: UnsafeCell<Option<(*const Work<'static, S>, usize)>>,
}

// SAFETY: `job` is written only while no helper may read it, and points to a closure that is `Sync`.
unsafe impl<S: Send> Sync for Door<S> {}
// SAFETY: as above.
unsafe impl<S: Send> Send for Door<S> {}

#[repr(align(128))]
struct Cursor(AtomicUsize);

#[repr(align(128))]
struct Helper<S> {
    awake: AtomicBool,
    state: Mutex<S>,
}

/// The pieces that `thread` starts on.
pub(crate) fn share(pieces: usize, threads: usize, thread: usize) -> Range<usize> {
    (pieces * thread).div_ceil(threads)..(pieces * (thread + 1)).div_ceil(threads)
}

impl<S: Send + 'static> Team<S> {
    pub fn new(threads: usize, state: impl Fn(usize) -> Result<S, Error>) -> Result<Self, Error> {
        let own = state(0)?;
        if threads < 2 {
            return Ok(Self { own, helpers: None });
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads - 1).thread_name(|at| format!("gantry-{}", at + 1));
        let pool =
            pool.build().map_err(|error| Error::Threads { threads: threads as u32, cause: error.to_string() })?;
        let helper = |thread| Ok(Helper { awake: AtomicBool::new(false), state: Mutex::new(state(thread)?) });
        let shared = Shared {
            door: Door { wave: AtomicUsize::new(0), inside: AtomicUsize::new(0), job: UnsafeCell::new(None) },
            cursors: (0..threads).map(|_| Cursor(AtomicUsize::new(0))).collect(),
            helpers: (1..threads).map(helper).collect::<Result<_, Error>>()?,
            panic: Mutex::new(None),
        };
        Ok(Self { own, helpers: Some((pool, Arc::new(shared))) })
    }

    /// The calling thread's state.
    pub fn own(&mut self) -> &mut S {
        &mut self.own
    }

    pub fn for_each_state(&mut self, mut visit: impl FnMut(&mut S)) {
        visit(&mut self.own);
        for helper in self.helpers.iter().flat_map(|(_, shared)| &shared.helpers) {
            visit(&mut helper.state.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    /// Calls `work` once for each piece, on any thread, and returns when all calls have.
    pub fn share_out(&mut self, pieces: usize, work: &Work<'_, S>) {
        let Some((pool, shared)) = &self.helpers else {
            return (0..pieces).for_each(|piece| work(piece, &mut self.own));
        };
        for (thread, cursor) in shared.cursors.iter().enumerate() {
            cursor.0.store(share(pieces, shared.cursors.len(), thread).start, Relaxed);
        }
        // SAFETY: the wave is closed, so nobody reads `job`; and the closure outlives its use, by the invariant.
        unsafe {
            let work = std::mem::transmute::<*const Work<'_, S>, *const Work<'static, S>>(work);
            *shared.door.job.get() = Some((work, pieces));
        }
        shared.door.wave.fetch_add(1, SeqCst);
        for (position, helper) in shared.helpers.iter().enumerate().take(pieces.saturating_sub(1)) {
            if !helper.awake.load(Relaxed) && !helper.awake.swap(true, SeqCst) {
                let shared = Arc::clone(shared);
                pool.spawn(move || shared.help(position + 1));
            }
        }
        shared.drain(0, pieces, work, &mut self.own);
        shared.door.wave.fetch_add(1, SeqCst);
        while !poll(|| shared.door.inside.load(SeqCst) == 0) {}
        if let Some(panic) = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
            resume_unwind(panic);
        }
    }
}

impl<S> Shared<S> {
    /// Runs pieces until none is left. A panic is kept for the leader.
    fn drain(&self, thread: usize, pieces: usize, work: &Work<'_, S>, state: &mut S) {
        let threads = self.cursors.len();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for owner in (thread..threads).chain(0..thread) {
                let (cursor, end) = (&self.cursors[owner].0, share(pieces, threads, owner).end);
                while cursor.load(Relaxed) < end {
                    let piece = cursor.fetch_add(1, Relaxed);
                    if piece < end {
                        work(piece, state);
                    }
                }
            }
        }));
        if let Err(panic) = outcome {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }

    fn help(&self, thread: usize) {
        let (door, helper) = (&self.door, &self.helpers[thread - 1]);
        let (mut done, mut idle_since) = (0, None);
        loop {
            let mut wave = 0;
            let opened = poll(|| {
                wave = door.wave.load(Relaxed);
                wave % 2 == 1 && wave != done
            });
            if opened {
                let mut state = helper.state.lock().unwrap_or_else(PoisonError::into_inner);
                door.inside.fetch_add(1, SeqCst);
                // SAFETY: we are counted and the wave is still open, so `job` is set and its closure alive.
                if door.wave.load(SeqCst) == wave
                    && let Some((work, pieces)) = unsafe { *door.job.get() }
                {
                    self.drain(thread, pieces, unsafe { &*work }, &mut state);
                }
                door.inside.fetch_sub(1, SeqCst);
                (done, idle_since) = (wave, None);
            } else if idle_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                helper.awake.store(false, SeqCst);
                // A leader that opened a wave just now may have taken us for awake.
                let wave = door.wave.load(SeqCst);
                if wave % 2 == 0 || wave == done || helper.awake.swap(true, SeqCst) {
                    return;
                }
            }
        }
    }
}

/// Whether `ready` comes to hold within a few microseconds.
fn poll(mut ready: impl FnMut() -> bool) -> bool {
    for _ in 0..POLLS {
        if ready() {
            return true;
        }
        std::hint::spin_loop();
    }
    std::thread::yield_now();
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_piece_runs_once() {
        let mut team = Team::new(4, |_| Ok(Vec::new())).unwrap();
        for pieces in (0..300).map(|wave| wave % 23) {
            team.share_out(pieces, &|piece, seen: &mut Vec<usize>| seen.push(piece));
            let mut all = Vec::new();
            team.for_each_state(|seen| all.append(seen));
            all.sort_unstable();
            assert_eq!(all, (0..pieces).collect::<Vec<_>>());
        }
    }

    #[test]
    fn pieces_run_together() {
        let barrier = std::sync::Barrier::new(3);
        let mut team = Team::new(3, |_| Ok(0)).unwrap();
        team.share_out(3, &|_, count: &mut u32| {
            barrier.wait();
            *count += 1;
        });
        team.for_each_state(|count| assert_eq!(*count, 1));
    }

    #[test]
    fn a_panic_reaches_the_leader_and_the_team_survives() {
        let mut team = Team::new(2, |_| Ok(0)).unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| team.share_out(8, &|piece, _| assert_ne!(piece, 7)))).is_err());
        team.share_out(8, &|_, count: &mut u32| *count += 1);
        let mut total = 0;
        team.for_each_state(|count| total += *count);
        assert_eq!(total, 8);
    }
}
