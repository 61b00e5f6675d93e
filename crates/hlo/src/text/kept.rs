//! What the attributes that are kept as text say.

use std::borrow::Cow;

use super::attributes::{Attributes, integers};
use super::operation::convolution;
use crate::escape::{Escapes, unescape};
use crate::scanner::Scanner;
use crate::{Convolution, Instruction, Module};

impl Instruction {
    /// An attribute's value, without its quotes and escapes if it is a string.
    pub fn attribute_text(&self, name: &str) -> Option<Cow<'_, str>> {
        let value = self.attribute(name)?;
        Some(Scanner::new(value).quoted().map_or(value.into(), |inside| unescape(inside, Escapes::Hlo)))
    }

    /// An integer of a `backend_config` such as `{mode = 86 : ui8, uplo = 76 : ui8}`.
    pub fn setting(&self, name: &str) -> Option<u32> {
        crate::library::setting(self, name)
    }

    /// The `window`, `dim_labels` and group counts of a custom call. They are not verified against its shapes.
    pub fn convolution_numbers(&self) -> Option<Convolution> {
        convolution(&mut Attributes::of_kept(&self.attributes)).ok()
    }

    /// How many devices are in the largest of a collective's `replica_groups`, if the text lists them.
    pub fn group_size(&self) -> Option<u64> {
        let mut scanner = Scanner::new(self.attribute("replica_groups")?);
        if scanner.sees("[") {
            // `[groups,size]<=[devices]`
            return scanner.list("[", "]", Scanner::integer).ok()?.pop();
        }
        let groups = scanner.list("{", "}", integers::<i64>).ok()?;
        groups.iter().map(|group| group.len() as u64).max()
    }
}

impl Module {
    /// Whether arrays are marked to be split over devices, and XLA has not split them yet, so that shapes are global.
    pub fn is_unpartitioned(&self) -> bool {
        let is_split = |instruction: &Instruction| {
            instruction.attributes.iter().any(|attribute| match attribute.name.as_str() {
                "sharding" => attribute.value.contains("devices="),
                // Shardy names a mesh axis in quotes, and here the quotes are escaped.
                "sdy.sharding" | "in_shardings" | "out_shardings" => attribute.value.contains("{\\\""),
                "frontend_attributes" => attribute.value.contains("sdy.sharding<") && attribute.value.contains("{\\\""),
                _ => false,
            })
        };
        let mut instructions = self.computations.iter().flat_map(|computation| &computation.instructions);
        // XLA's partitioner leaves the parameters their shardings, and marks the entry.
        let is_partitioned = self.is_scheduled || self.entry().name.contains("_spmd");
        !is_partitioned && instructions.any(is_split)
    }
}
