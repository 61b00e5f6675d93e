//! Fuzzes the reader of StableHLO text.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

#[path = "../oracle.rs"]
mod oracle;

fuzz_target!(|bytes: &[u8]| -> Corpus {
    match gantry_hlo::decode(bytes) {
        Ok(text) if gantry_hlo::is_mlir(text) => {
            oracle::check(text);
            Corpus::Keep
        }
        _ => Corpus::Reject,
    }
});
