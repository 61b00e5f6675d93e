//! Damaged programs are read or refused, and never panic. `MUTANTS=100000` runs more of them.

use std::panic::catch_unwind;

use crate::PROGRAMS;

#[path = "../../fuzz/oracle.rs"]
mod oracle;

const NUMBERS: [&str; 8] = ["0", "1", "2", "-1", "64", "4294967296", "9223372036854775807", "18446744073709551615"];
const PIECES: [&str; 16] = ["(", ")", "{", "}", "[", "]", "<", ">", "\"", "\\", ",", "?", "é", "/*", "\n", "..."];

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// Runs of digits, runs of letters, and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic() || *byte == b'_' || !byte.is_ascii());
    let runs = text.as_bytes().chunk_by(|a, b| class(a) == class(b) && class(a) != (false, false));
    runs.map(|run| std::str::from_utf8(run).unwrap()).collect()
}

fn mutant(original: &[&str], random: &mut Random) -> String {
    let mut tokens = original.to_vec();
    for _ in 0..=random.below(2) {
        let at = random.below(tokens.len());
        let starts_like = |test: fn(&u8) -> bool| move |token: &&str| token.bytes().next().as_ref().is_some_and(test);
        let (is_number, is_word) = (starts_like(u8::is_ascii_digit), starts_like(u8::is_ascii_alphabetic));
        match (random.below(8), tokens[at..].iter().position(is_number), tokens[at..].iter().position(is_word)) {
            (0..3, Some(ahead), _) => tokens[at + ahead] = random.pick(&NUMBERS),
            (3..5, _, Some(ahead)) => {
                tokens[at + ahead] =
                    original[random.below(original.len())..].iter().copied().find(is_word).unwrap_or("");
            }
            (5, ..) => tokens.insert(at, random.pick(&PIECES)),
            (6, ..) => tokens[at] = random.pick(original),
            _ => _ = tokens.drain(at..tokens.len().min(at + 1 + random.below(6))),
        }
    }
    tokens.concat()
}

#[test]
fn mutants_are_read_or_refused() {
    let (programs, mut accepted) = (PROGRAMS.map(tokens), 0);
    let count = std::env::var("MUTANTS").map_or(1000, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut random = Random(seed);
        random.below(2);
        let text = mutant(&programs[seed as usize % programs.len()], &mut random);
        accepted += u64::from(catch_unwind(|| oracle::check(&text)).unwrap_or_else(|_| panic!("seed {seed}:\n{text}")));
    }
    assert!((count / 50..count / 2).contains(&accepted), "{accepted} of {count} mutants are programs");
}
