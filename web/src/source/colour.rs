//! Colours a line of HLO or StableHLO by the look of its words.

/// The rest of a longer line is left plain.
const MOST_COLOURED: usize = 1500;

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.' | '%')
}

/// The line in pieces, each with its class in the style sheet.
pub fn pieces(line: &str) -> Vec<(&'static str, &str)> {
    let mut pieces = Vec::new();
    let (mut plain_from, mut at) = (0, 0);
    while let Some(first) = line[at..].chars().next().filter(|_| at < MOST_COLOURED) {
        let rest = &line[at..];
        let through = |end: &str| rest[1..].find(end).map_or(rest.len(), |found| 1 + found + end.len());
        let word = rest.split(|letter| !is_word(letter)).next().unwrap_or_default();
        let (class, length) = match (word, rest[word.len()..].chars().next()) {
            _ if rest.starts_with("//") => ("aside", rest.len()),
            _ if rest.starts_with("/*") => ("aside", through("*/")),
            ("", Some('"')) => ("quoted", through("\"")),
            ("", _) => ("", first.len_utf8()),
            ("metadata", Some('=')) => ("aside", through("}")),
            ("loc", Some('(')) => ("aside", rest.len()),
            ("tensor", Some('<')) => ("shape", through(">")),
            (_, Some('[')) if first.is_ascii_lowercase() => ("shape", through("]")),
            (_, Some('(')) if first.is_ascii_lowercase() => ("operation", word.len()),
            _ if ["stablehlo.", "chlo.", "mhlo.", "func."].iter().any(|dialect| word.starts_with(dialect)) => {
                ("operation", word.len())
            }
            _ => ("", word.len()),
        };
        if !class.is_empty() {
            pieces.extend([("", &line[plain_from..at]), (class, &rest[..length])]);
            plain_from = at + length;
        }
        at += length;
    }
    pieces.push(("", &line[plain_from..]));
    pieces
}
