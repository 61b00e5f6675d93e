//! Shows on standard error that long work is going on. Short work shows nothing.

use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::text;

const QUIET_AT_FIRST: Duration = Duration::from_millis(500);
const BETWEEN_FRAMES: Duration = Duration::from_millis(200);
const BETWEEN_LOG_LINES: Duration = Duration::from_secs(15);

pub fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    counting(doing, |_| work())
}

/// `work` is given a function to call with how many of how many things are done.
pub fn counting<T>(doing: &str, work: impl FnOnce(&mut dyn FnMut(u64, u64)) -> T) -> T {
    let counts = Mutex::new(None);
    let message = || match counts.lock().ok().and_then(|counts| *counts) {
        Some((done, total)) => format!("{doing}, {done} of {total}"),
        None => doing.to_owned(),
    };
    thread::scope(|scope| {
        let (_working, finished) = mpsc::channel::<()>();
        let still_working = move |wait| finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        scope.spawn(move || show(&message, &still_working));
        work(&mut |done, total| {
            if let Ok(mut counts) = counts.lock() {
                *counts = Some((done, total));
            }
        })
    })
}

fn show(message: &dyn Fn() -> String, still_working: &dyn Fn(Duration) -> bool) {
    let started = Instant::now();
    if !io::stderr().is_terminal() {
        while still_working(BETWEEN_LOG_LINES) {
            text::tell("progress", format!("{} ({} s)", message(), started.elapsed().as_secs()));
        }
    } else if still_working(QUIET_AT_FIRST) {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("the template is valid");
        let spinner = ProgressBar::new_spinner().with_style(style).with_elapsed(started.elapsed());
        while still_working(BETWEEN_FRAMES) {
            spinner.set_message(message());
            spinner.tick();
        }
        spinner.finish_and_clear();
    }
}
