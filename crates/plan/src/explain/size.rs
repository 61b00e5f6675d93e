//! Sizes as people type them.

use std::str::FromStr;

use super::Bytes;

/// Reads `4096`, `16GiB`, `1.5 GB` or `512m`. `GB` is a power of ten, while `GiB` and a bare `G` are powers of two.
impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase().replace('_', "");
        let number = lower.trim_end_matches(char::is_alphabetic);
        let size = unit(&lower[number.len()..]).and_then(|unit| match number.trim_end().parse::<u64>() {
            Ok(whole) => whole.checked_mul(unit),
            Err(_) => {
                let bytes = number.trim_end().parse::<f64>().ok()? * unit as f64;
                ((0.0..u64::MAX as f64).contains(&bytes) && (unit > 1 || bytes.fract() == 0.0))
                    .then_some(bytes.round() as u64)
            }
        });
        size.map(Self).ok_or_else(|| format!("`{text}` is not a size such as 4096, 512MiB or 1.5GB"))
    }
}

fn unit(name: &str) -> Option<u64> {
    if matches!(name, "" | "b") {
        return Some(1);
    }
    let (prefix, rest) = name.split_at_checked(1)?;
    let base: u64 = match rest {
        "b" => 1000,
        "" | "i" | "ib" => 1024,
        _ => return None,
    };
    Some(base.pow("kmgtp".find(prefix)? as u32 + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_decimal_or_binary() {
        let sizes = [("4096", 4096), ("16GiB", 16 << 30), ("1.5 GB", 1_500_000_000), ("2m", 2 << 20), ("1e3", 1000)];
        for (text, bytes) in sizes {
            assert_eq!(text.parse::<Bytes>().unwrap().0, bytes, "{text}");
        }
    }

    #[test]
    fn what_is_no_size_is_refused() {
        for text in ["", "GB", "-1", "1.5", "1,5GB", "3 apples", "nan", "99999999PiB", "1é"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }
}
