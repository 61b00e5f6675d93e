//! Profiles as TOML, and the values that make sense in one.

use toml::{Table, Value};

use super::{BUILT_IN, Device};
use crate::Error;

/// The largest integer that TOML, JSON and JavaScript all hold.
const LARGEST: u64 = 1 << 53;

impl Device {
    pub fn to_toml(&self) -> String {
        toml::to_string(self).unwrap_or_else(|error| format!("# The profile cannot be written: {error}\n"))
    }

    /// Reads and validates a profile. One that names a built-in `base` need only give the fields that differ.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        let invalid = |error: toml::de::Error| Error::Options(format!("this is not a device profile: {error}"));
        let mut table: Table = text.parse().map_err(invalid)?;
        let device: Self = match table.remove("base") {
            None => toml::from_str(text).map_err(invalid)?,
            Some(base) => {
                let mut whole = base.as_str().and_then(Self::built_in).and_then(|base| Table::try_from(base).ok());
                let whole = whole.as_mut().ok_or_else(|| {
                    Error::Options(format!(
                        "the profile's `base` is {base}, but must be one of {}",
                        BUILT_IN.join(", ")
                    ))
                })?;
                overlay(whole, table);
                whole.clone().try_into().map_err(invalid)?
            }
        };
        device.validate()?;
        Ok(device)
    }

    /// Refuses values that no device has, and that the planner cannot work with.
    pub fn validate(&self) -> Result<(), Error> {
        let Self { rates, limits, occupancy, .. } = self;
        let refuse = |field: &str, value: &dyn std::fmt::Display, rule: String| {
            Err(Error::Options(format!("the device profile's `{field}` is {value}, but must be {rule}")))
        };
        let counts = [
            ("cores", self.cores.into(), 1, 1 << 16),
            ("memory_bytes", self.memory_bytes.unwrap_or(1), 1, LARGEST),
            ("limits.binding_bytes", limits.binding_bytes, limits.alignment.clamp(256, 1 << 16), LARGEST),
            ("limits.bindings", limits.bindings.into(), 4, 1 << 16),
            ("limits.alignment", limits.alignment, 4, 1 << 16),
            ("limits.workgroup_size", limits.workgroup_size.into(), 32, 1 << 16),
            ("limits.local_bytes", limits.local_bytes, 1 << 10, 1 << 32),
            ("limits.grid", limits.grid.into_iter().min().unwrap_or(0).into(), 1, u32::MAX.into()),
            ("limits.loop_iterations", limits.loop_iterations.unwrap_or(LARGEST), 1 << 10, LARGEST),
            ("occupancy.warp", occupancy.warp.into(), 1, 128),
            ("occupancy.threads_per_core", occupancy.threads_per_core.into(), 1, 1 << 16),
            ("occupancy.blocks_per_core", occupancy.blocks_per_core.into(), 1, 1 << 16),
            ("occupancy.registers_per_core", occupancy.registers_per_core.into(), 1, 1 << 24),
            ("occupancy.registers_per_thread", occupancy.registers_per_thread.into(), 1, 1 << 16),
        ];
        for (field, value, least, most) in counts {
            if !(least..=most).contains(&value) {
                return refuse(field, &value, format!("from {least} to {most}"));
            }
        }
        for (field, value) in [("limits.alignment", limits.alignment), ("occupancy.warp", occupancy.warp.into())] {
            if !value.is_power_of_two() {
                return refuse(field, &value, "a power of two".into());
            }
        }
        let speeds = [
            ("rates.flops", rates.flops, 1.0, 1e30),
            ("rates.bandwidth", rates.bandwidth, 1.0, 1e30),
            ("rates.launch_seconds", rates.launch_seconds, 0.0, 1e3),
            ("rates.tensor_flops", rates.tensor_flops.unwrap_or(1.0), 1.0, 1e30),
            ("rates.tf32_flops", rates.tf32_flops.unwrap_or(1.0), 1.0, 1e30),
            ("rates.link_bandwidth", rates.link_bandwidth.unwrap_or(1.0), 1.0, 1e30),
            ("tiles.flops", self.tiles.map_or(1.0, |tiles| tiles.flops), 1.0, 1e30),
        ];
        for (field, value, least, most) in speeds {
            if !(least..=most).contains(&value) {
                return refuse(field, &value, format!("from {least} to {most:e}"));
            }
        }
        Ok(())
    }
}

fn overlay(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Table(inner)), Value::Table(changes)) => overlay(inner, changes),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_profile_reads_back_as_people_save_it() {
        for device in BUILT_IN.map(|name| Device::built_in(name).unwrap()) {
            let saved = format!("\u{feff}{}", device.to_toml().replace('\n', "\r\n"));
            assert_eq!(Device::from_toml(&saved).unwrap(), device);
        }
    }

    #[test]
    fn a_base_supplies_what_is_left_out() {
        let mut expected = Device::webgpu();
        expected.rates.flops = 3000.0;
        assert_eq!(Device::from_toml("base = 'webgpu'\n[rates]\nflops = 3000").unwrap(), expected);
    }

    #[test]
    fn a_bad_field_is_named() {
        for (text, cause) in [
            ("base = 'h100'\ncores = 0", "`cores` is 0"),
            ("base = 'h100'\nlimits.alignment = 48", "power of two"),
            ("base = 'h100'\nrates.bandwidth = nan", "`rates.bandwidth` is NaN"),
            ("base = 'h100'\nlimits.bindngs = 8", "bindngs"),
            ("base = 'h100'\ntiles = { registers = [4, 4], depth = 8, flops = 0 }", "`tiles.flops` is 0"),
            ("base = 'h1000'", "h100, a100"),
            ("name = 'mine'", "missing field"),
            ("\ncores = ", "line 2"),
        ] {
            let message = Device::from_toml(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }
}
