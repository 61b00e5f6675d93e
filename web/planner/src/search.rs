//! Finds kernels and instructions by name, operation, shape, scope or source line.

use gantry_web_protocol::{Entry, Target};

use crate::study::Study;
use crate::words;

const MOST_ENTRIES: usize = 40;

fn holds(text: &str, word: &str) -> bool {
    text.as_bytes().windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}

/// `file.py:12` must not find line 120.
fn names_place(place: &str, word: &str) -> bool {
    let ends_in_line = word.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    if ends_in_line { place.ends_with(word) } else { holds(place, word) }
}

/// The best matches of all the query's words, and the count of all matches.
pub fn search(study: &Study<'_>, query: &str) -> (Vec<Entry>, u32) {
    let query = query.trim().trim_start_matches('%').replace(", ", ",");
    let words: Vec<&str> = query.split_whitespace().collect();
    if words.is_empty() {
        return (Vec::new(), 0);
    }
    let planned = study.planned;
    let mut places: Vec<Option<String>> = vec![None; study.plan.module.frames.len()];
    let rank = |name: &str| (!name.eq_ignore_ascii_case(&query), !holds(name, &query));
    let mut found: Vec<((bool, bool), Target)> = Vec::new();
    let steps = study.steps().filter(|&step| words.iter().all(|word| holds(&study.step(step).name, word)));
    found.extend(steps.map(|step| (rank(&study.step(step).name), Target::Step(step))));

    let mut python_lines: Vec<(String, u32)> = Vec::new();
    for number in 0..planned.instructions.len() as u32 {
        let instruction = planned.instruction(number);
        let place = instruction.origin.frame.map_or("", |frame| {
            places[frame.index()].get_or_insert_with(|| study.source(number).map_or(String::new(), |at| at.to_string()))
        });
        let matches = |word: &&str| {
            holds(&instruction.name, word)
                || holds(instruction.op.opcode(), word)
                || instruction.origin.scope.as_deref().is_some_and(|scope| holds(scope, word))
                || names_place(place, word)
                || (word.contains(['[', ',']) || word.len() <= 5) && holds(&words::shape(&instruction.shape), word)
        };
        if words.iter().all(matches) {
            found.push((rank(&instruction.name), Target::Instruction(number)));
            let is_new = |lines: &[(String, u32)]| lines.iter().all(|(seen, _)| seen != place);
            if query.contains(':') && names_place(place, &query) && python_lines.len() < 3 && is_new(&python_lines) {
                python_lines.push((place.into(), number));
            }
        }
    }
    found.sort_by_key(|&(rank, _)| rank);

    let python = python_lines.iter().map(|&(_, number)| Entry {
        title: study.place(Some(number)),
        detail: "everything from this line of Python".into(),
        figure: String::new(),
        target: Some(Target::Python(number)),
    });
    let others = found.iter().take(MOST_ENTRIES).filter_map(|&(_, target)| match target {
        Target::Step(step) => {
            let entry = study.step_entry(step);
            Some(Entry { detail: format!("kernel · {}", entry.detail), ..entry })
        }
        Target::Instruction(number) => Some(study.instruction_entry(number)),
        _ => None,
    });
    (python.chain(others).collect(), (python_lines.len() + found.len()) as u32)
}
