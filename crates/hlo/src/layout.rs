//! What the details of a layout, such as `T(8,128)(2,1)E(4)S(1)`, mean for memory.

use crate::ArrayShape;

/// XLA's number for the host's memory.
const HOST_SPACE: u64 = 5;

impl ArrayShape {
    /// The numbers in the first parentheses after `letter`. A `*` counts as 1.
    fn detail(&self, letter: &str) -> Option<Vec<u64>> {
        let details = self.layout.as_ref()?.details.as_ref()?;
        let inside = details.split(')').find_map(|part| part.strip_prefix(letter)?.strip_prefix('('))?;
        Some(inside.split(',').map(|number| number.trim().parse().unwrap_or(1)).collect())
    }

    pub fn is_on_host(&self) -> bool {
        self.detail("S").is_some_and(|space| space == [HOST_SPACE])
    }

    /// Whether the array is in neither the host's memory nor a TPU's on-chip memories.
    pub fn is_in_device_memory(&self) -> bool {
        !self.is_on_host() && (self.detail("T").is_none() || self.detail("S").is_none_or(|space| space == [0]))
    }

    /// The bytes that XLA gives the array: its minor dimensions padded to whole tiles, and narrow elements packed.
    ///
    /// ```
    /// let module = gantry_hlo::read("ENTRY e { ROOT x = f32[3,100]{1,0:T(8,128)} parameter(0) }")?;
    /// assert_eq!(module.entry().instructions[0].shape.leaves()[0].laid_out_bytes(), 8 * 128 * 4);
    /// # Ok::<(), gantry_hlo::Error>(())
    /// ```
    pub fn laid_out_bytes(&self) -> u64 {
        let Some(layout) = &self.layout else { return self.bytes() };
        let mut tile = self.detail("T").unwrap_or_default();
        let mut elements = 1_u64;
        for &dim in &layout.minor_to_major {
            let step = tile.pop().unwrap_or(1).max(1);
            elements = elements.saturating_mul(self.dims[dim].div_ceil(step).saturating_mul(step));
        }
        let elements = tile.into_iter().fold(elements, u64::saturating_mul);
        let bits = self.detail("E").and_then(|mut bits| bits.pop()).unwrap_or(8 * self.element.bytes());
        elements.saturating_mul(bits).div_ceil(8).min(crate::limits::ARRAY_BYTES)
    }
}
