//! Saved plans, whole and damaged.

use serde_json::{Value, json};

use super::generate::Random;
use super::{planned, seeds};
use crate::report::Report;
use crate::{Device, Options, Plan, diff};

/// It has a donated parameter, a constant, both kinds of loop, a branch, and most kinds of stage.
const EVERYTHING: &str = include_str!("../../tests/data/everything.hlo");

fn everything(device: &str) -> Plan {
    planned(EVERYTHING, &Device::built_in(device).unwrap(), &Options::default())
}

#[test]
fn a_plan_reads_back_as_it_was_saved() {
    for device in ["h100", "webgpu", "cpu"] {
        let plan = everything(device);
        assert_eq!(Plan::from_json(&plan.to_json()).unwrap(), plan);
        let pretty = serde_json::to_string_pretty(&plan).unwrap().replace('\n', "\r\n");
        assert_eq!(Plan::from_json(&format!("\u{feff}{pretty}")).unwrap(), plan);
    }
}

#[test]
fn other_text_is_named_for_what_it_is() {
    let plan = everything("cpu");
    let text = plan.to_json();
    for (text, words) in [
        (&text[..text.len() / 2], "not a whole saved plan"),
        ("", "not a whole saved plan"),
        (EVERYTHING, "not a whole saved plan"),
        (&"[".repeat(100_000), "not a whole saved plan"),
        (&text.replacen("\"format\":1", "\"format\":2", 1), "has format 2"),
        (&serde_json::to_string(&Report::of(&plan)).unwrap(), "`--json` only reports"),
    ] {
        let message = Plan::from_json(text).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

fn pointers(value: &Value, own: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => (0..).zip(items).for_each(|(at, item)| pointers(item, format!("{own}/{at}"), all)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| pointers(field, format!("{own}/{name}"), all)),
        _ => {}
    }
    if !value.is_object() {
        all.push(own);
    }
}

fn damage(value: &mut Value, random: &mut Random) {
    match value {
        Value::Array(items) if !items.is_empty() && random.below(2) == 0 => items.push(items[0].clone()),
        Value::Array(items) => items.truncate(random.below(items.len().max(1))),
        Value::String(_) => *value = json!(random.pick(&["", "pred", "f64", "read", "write", "update", "temp", "map"])),
        Value::Bool(flag) => *flag ^= true,
        _ => {
            let next = json!(value.as_u64().unwrap_or(0) + 1);
            let extremes = [json!(0), json!(-1), json!(u32::MAX), json!(i64::MAX), json!(u64::MAX), json!(1e308)];
            *value = extremes.get(random.below(9)).cloned().unwrap_or(next);
        }
    }
}

#[test]
fn a_damaged_plan_is_refused_or_safe_to_explain() {
    let (mut refused, mut accepted) = (0, 0);
    for device in ["webgpu", "cpu"] {
        let plan = everything(device);
        let mut saved = serde_json::to_value(&plan).unwrap();
        let mut places = Vec::new();
        pointers(&saved, String::new(), &mut places);
        for seed in 0..seeds(200) {
            let mut random = Random(seed);
            let place = &places[random.below(places.len())];
            let sound = saved.pointer(place).unwrap().clone();
            damage(saved.pointer_mut(place).unwrap(), &mut random);
            let explained = std::panic::catch_unwind(|| {
                let damaged = Plan::from_json(&saved.to_string()).ok()?;
                Some((Report::of(&damaged).peak?.to_string(), diff(&plan, &damaged), damaged.module.to_string()))
            });
            match explained {
                Ok(Some(_)) => accepted += 1,
                Ok(None) => refused += 1,
                Err(_) => panic!("{device}, seed {seed}: {place} is {}", saved.pointer(place).unwrap()),
            }
            *saved.pointer_mut(place).unwrap() = sound;
        }
    }
    assert!(refused > 100 && accepted > 20, "{refused} were refused and {accepted} accepted");
}
