//! Round figures along an axis.

use gantry_web_protocol::Unit;

const BYTES: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const PREFIXES: [&str; 7] = ["", " k", " M", " G", " T", " P", " E"];

/// About `count` places within a range, with their labels.
pub fn ticks([low, high]: [f64; 2], unit: Unit, count: f64) -> Vec<(f64, String)> {
    let rough = (high - low) / count.max(1.5);
    let decade = 10_f64.powf(rough.log10().floor());
    let round = decade * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0);
    let step = match unit {
        Unit::Lanes => return Vec::new(),
        Unit::Bytes => rough.log2().ceil().exp2().max(1.0),
        Unit::Steps => round.max(1.0),
        Unit::Decades if high - low > 2.0 => round.max(1.0),
        Unit::Decades | Unit::Seconds => round,
    };
    if !(step > 0.0 && step.is_finite()) {
        return Vec::new();
    }
    let places = (0..64).map(|number| ((low / step).ceil() + f64::from(number)) * step);
    places
        .take_while(|&place| place <= high + step * 1e-6)
        .map(|place| (place, label(place, step, high, unit)))
        .collect()
}

fn label(place: f64, step: f64, high: f64, unit: Unit) -> String {
    let scaled = |scale: f64, name: &str| {
        let decimals = (-(step / scale).log10() - 1e-9).ceil().max(0.0) as usize;
        let decimals = if unit == Unit::Bytes && decimals > 0 { decimals + 1 } else { decimals };
        format!("{:.decimals$} {name}", place / scale)
    };
    match unit {
        Unit::Decades => {
            let prefix = ((place + 1e-9) / 3.0).floor().clamp(0.0, 6.0);
            let digits = place - 3.0 * prefix;
            let decimals = ((if step < 1.0 { 2.0 } else { 0.0 }) - (digits + 1e-9).floor()).max(0.0) as usize;
            format!("{:.decimals$}{}", 10_f64.powf(digits), PREFIXES[prefix as usize])
        }
        _ if place == 0.0 => "0".into(),
        Unit::Steps | Unit::Lanes => format!("{place:.0}"),
        Unit::Bytes => {
            let power =
                (high.min(step * 4.0).log2() / 10.0).floor().max((high.log2() / 10.0).floor() - 1.0).clamp(0.0, 6.0);
            scaled((power * 10.0).exp2(), BYTES[power as usize])
        }
        Unit::Seconds => {
            let larger = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter().find(|&(scale, _)| high >= 2.0 * scale);
            let (scale, name) = larger.unwrap_or((1e-9, "ns"));
            scaled(scale, name)
        }
    }
}
