//! Threads that share out the pieces of a wave.
//!
//! The caller leads, and works too. Helpers are jobs on a rayon pool that keep watching for the next wave for a
//! moment, since waking a thread takes longer than many kernels run. Each thread starts on its own share of the
//! pieces, so that a loop finds its data in the same cache on every trip, and then takes what the others have left.
//! A cache line can take as long to cross between cores as a small kernel takes to run, so a wave moves only two for
//! each helper: the door, and its tally.
//!
//! Invariant: a thread touches the job only between claiming a piece of a wave and counting that piece as done. The
//! leader neither returns nor writes another job until every piece is counted.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// How long a helper watches for another wave before it sleeps.
const PATIENCE: Duration = Duration::from_micros(500);
/// Polls between two offers of the processor to another thread.
const POLLS: u32 = 256;
/// The leader's offer may lose it the processor for milliseconds, so it makes none for so many rounds of polls.
const LEADER_ROUNDS: u64 = 32;
/// A wave's number is above so many bits, which count pieces.
const PIECE_BITS: u32 = 20;
const MOST_PIECES: usize = (1 << PIECE_BITS) - 1;

/// Threads that each own a state `S`.
pub(crate) struct Team<S> {
    own: S,
    helpers: Option<(ThreadPool, Arc<Shared<S>>)>,
    /// Those shared out so far.
    pieces: u64,
}

struct Shared<S> {
    door: Door<S>,
    tallies: Vec<Tally>,
    helpers: Vec<Helper<S>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[repr(align(128))]
struct Door<S> {
    /// The latest wave, and its count of pieces.
    wave: AtomicU64,
    job: UnsafeCell<Job<S>>,
}

/// A closure with its type erased. It lies here, and not on the leader's stack, to cross over with the wave's number.
struct Job<S> {
    call: unsafe fn(&Self, usize, &mut S),
    closure: MaybeUninit<[usize; 4]>,
    first_piece: usize,
}

// SAFETY: `job` is written only while no helper may read it, and holds a closure that is `Sync`.
unsafe impl<S: Send> Sync for Door<S> {}

#[derive(Default)]
#[repr(align(128))]
struct Tally {
    /// A wave, and how many pieces of this thread's share of it have been claimed.
    claimed: AtomicU64,
    /// The pieces that this thread has ever finished.
    done: AtomicU64,
}

struct Helper<S> {
    awake: Apart<AtomicBool>,
    state: Apart<Mutex<S>>,
}

#[repr(align(128))]
struct Apart<T>(T);

/// The pieces that `thread` starts on.
pub(crate) fn share(pieces: usize, threads: usize, thread: usize) -> Range<usize> {
    (pieces * thread).div_ceil(threads)..(pieces * (thread + 1)).div_ceil(threads)
}

impl<S: Send + 'static> Team<S> {
    /// One helper for each of the other states.
    pub fn new(own: S, others: Vec<S>) -> Result<Self, ThreadPoolBuildError> {
        if others.is_empty() {
            return Ok(Self { own, helpers: None, pieces: 0 });
        }
        let pool = ThreadPoolBuilder::new().num_threads(others.len()).thread_name(|at| format!("gantry-{}", at + 1));
        let job = Job { call: |_, _, _| {}, closure: MaybeUninit::uninit(), first_piece: 0 };
        let helper = |state| Helper { awake: Apart(AtomicBool::new(false)), state: Apart(Mutex::new(state)) };
        let shared = Shared {
            door: Door { wave: AtomicU64::new(0), job: UnsafeCell::new(job) },
            tallies: (0..=others.len()).map(|_| Tally::default()).collect(),
            helpers: others.into_iter().map(helper).collect(),
            panic: Mutex::new(None),
        };
        Ok(Self { own, helpers: Some((pool.build()?, Arc::new(shared))), pieces: 0 })
    }

    /// The calling thread's state.
    pub fn own(&mut self) -> &mut S {
        &mut self.own
    }

    pub fn for_each_state(&mut self, mut visit: impl FnMut(&mut S)) {
        visit(&mut self.own);
        for helper in self.helpers.iter().flat_map(|(_, shared)| &shared.helpers) {
            visit(&mut helper.state.0.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    /// Calls `work` once for each piece, on any thread, and returns when all calls have.
    pub fn share_out<F: Fn(usize, &mut S) + Copy + Sync>(&mut self, pieces: usize, work: F) {
        const { assert!(size_of::<F>() <= size_of::<[usize; 4]>() && align_of::<F>() <= align_of::<usize>()) };
        let Some((pool, shared)) = &self.helpers else {
            return (0..pieces).for_each(|piece| work(piece, &mut self.own));
        };
        for first_piece in (0..pieces).step_by(MOST_PIECES) {
            let count = MOST_PIECES.min(pieces - first_piece);
            // SAFETY: every earlier piece is done, so nobody reads the job; and the closure fits.
            unsafe {
                let job = &mut *shared.door.job.get();
                job.closure.as_mut_ptr().cast::<F>().write(work);
                job.call = |job, piece, state| (*job.closure.as_ptr().cast::<F>())(job.first_piece + piece, state);
                job.first_piece = first_piece;
            }
            let wave = ((shared.door.wave.load(Relaxed) >> PIECE_BITS) + 1) << PIECE_BITS | count as u64;
            shared.door.wave.store(wave, SeqCst);
            for (position, Helper { awake, .. }) in shared.helpers.iter().enumerate().take(count - 1) {
                if !awake.0.load(SeqCst) && !awake.0.swap(true, SeqCst) {
                    let shared = Arc::clone(shared);
                    pool.spawn(move || shared.help(position + 1));
                }
            }
            shared.drain(0, wave, &mut self.own);
            self.pieces += count as u64;
            let mut rounds = 0;
            while !poll(|| shared.tallies.iter().map(|tally| tally.done.load(Acquire)).sum::<u64>() == self.pieces) {
                rounds += 1;
                if rounds > LEADER_ROUNDS {
                    std::thread::yield_now();
                }
            }
        }
        if let Some(panic) = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
            resume_unwind(panic);
        }
    }
}

impl<S> Shared<S> {
    /// Runs pieces of a wave until none is left, as there is of any that is over. A panic is kept for the leader.
    fn drain(&self, thread: usize, wave: u64, state: &mut S) {
        let (threads, pieces) = (self.tallies.len(), wave as usize & MOST_PIECES);
        let (start, done) = (wave - pieces as u64, &self.tallies[thread].done);
        for owner in (thread..threads).chain(0..thread) {
            let share = share(pieces, threads, owner);
            let claim = |claimed: u64| Some(claimed.max(start) + 1).filter(|&next| next <= start + share.len() as u64);
            while let Ok(claimed) = self.tallies[owner].claimed.fetch_update(Relaxed, Relaxed, claim) {
                let piece = share.start + claimed.saturating_sub(start) as usize;
                // SAFETY: the piece is ours, so the job is this wave's, and what its closure borrows is alive.
                let run = || unsafe { ((*self.door.job.get()).call)(&*self.door.job.get(), piece, state) };
                if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
                    *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
                }
                done.store(done.load(Relaxed) + 1, Release);
            }
        }
    }

    fn help(&self, thread: usize) {
        let (door, Helper { awake, state }) = (&self.door.wave, &self.helpers[thread - 1]);
        let (mut seen, mut idle_since) = (0, None);
        loop {
            if poll(|| door.load(Relaxed) != seen) {
                (seen, idle_since) = (door.load(Acquire), None);
                self.drain(thread, seen, &mut state.0.lock().unwrap_or_else(PoisonError::into_inner));
            } else if idle_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
                std::thread::yield_now();
            } else {
                awake.0.store(false, SeqCst);
                // A leader that opened a wave just now may have taken us for awake.
                if door.load(SeqCst) == seen || awake.0.swap(true, SeqCst) {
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
    false
}
