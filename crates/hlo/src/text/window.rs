//! The small languages of windows, paddings, slices and convolution labels.

use crate::error::Result;
use crate::scanner::Scanner;
use crate::{Convolution, PadDim, SliceDim, WindowDim};

/// Items joined by `x`, one for each dimension.
fn by_dimension<'a, T>(scanner: &mut Scanner<'a>, item: impl Fn(&mut Scanner<'a>) -> Result<T>) -> Result<Vec<T>> {
    let mut items = vec![item(scanner)?];
    while scanner.eat("x") {
        items.push(item(scanner)?);
    }
    Ok(items)
}

/// `0_1x2_2_1`
pub(super) fn padding(scanner: &mut Scanner<'_>) -> Result<Vec<PadDim>> {
    by_dimension(scanner, |scanner| {
        let low = scanner.integer()?;
        scanner.expect("_")?;
        let high = scanner.integer()?;
        Ok(PadDim { low, high, interior: if scanner.eat("_") { scanner.integer()? } else { 0 } })
    })
}

/// `{[0:4], [0:8:2]}`
pub(super) fn slice(scanner: &mut Scanner<'_>) -> Result<Vec<SliceDim>> {
    scanner.list("{", "}", |scanner| {
        scanner.expect("[")?;
        let dim = slice_range(scanner)?;
        scanner.expect("]")?;
        Ok(dim)
    })
}

/// `0:8:2`, as both dialects write it.
pub(crate) fn slice_range(scanner: &mut Scanner<'_>) -> Result<SliceDim> {
    let start = scanner.integer()?;
    scanner.expect(":")?;
    let limit = scanner.integer()?;
    Ok(SliceDim { start, limit, stride: if scanner.eat(":") { scanner.integer()? } else { 1 } })
}

/// `{size=3x3 stride=2x2 pad=1_1x1_1}`
pub(super) fn window(scanner: &mut Scanner<'_>) -> Result<Vec<WindowDim>> {
    scanner.expect("{")?;
    let mut window: Vec<WindowDim> = Vec::new();
    while !scanner.eat("}") {
        let start = scanner.start();
        let field = scanner.expect_word("a window's field")?;
        scanner.expect("=")?;
        let count =
            by_dimension(&mut { *scanner }, |scanner| Ok(scanner.take_while(|b| b"0123456789_-".contains(&b))))?;
        if window.is_empty() {
            window = vec![WindowDim::UNIT; count.len()];
        } else if window.len() != count.len() {
            return Err(scanner.error_since(start, format!("`{field}` should have {} dimensions", window.len())));
        }
        for (index, dim) in window.iter_mut().enumerate() {
            if index > 0 {
                scanner.expect("x")?;
            }
            match field {
                "size" => dim.size = scanner.integer()?,
                "stride" => dim.stride = scanner.integer()?,
                "lhs_dilate" => dim.base_dilation = scanner.integer()?,
                "rhs_dilate" => dim.window_dilation = scanner.integer()?,
                "rhs_reversal" => dim.reversed = scanner.integer::<u8>()? != 0,
                "pad" => {
                    dim.pad_low = scanner.integer()?;
                    scanner.expect("_")?;
                    dim.pad_high = scanner.integer()?;
                }
                _ => return Err(scanner.error_since(start, format!("a window has no field `{field}`"))),
            }
        }
    }
    Ok(window)
}

/// `b01f_01io->b01f`
pub(super) fn dim_labels(scanner: &mut Scanner<'_>) -> Result<Convolution> {
    let mut labels = |names: [u8; 2], separator: &str| {
        let start = scanner.start();
        let labels = scanner.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'?');
        let roles = dimension_roles(labels.as_bytes(), names).ok_or_else(|| {
            let [first, second] = names.map(char::from);
            scanner
                .error_since(start, format!("expected the labels {first} and {second}, and digits from 0, once each"))
        })?;
        scanner.expect(separator).map(|()| roles)
    };
    Ok(Convolution::with_roles([labels(*b"bf", "_")?, labels(*b"io", "->")?, labels(*b"bf", "")?]))
}

/// The places of the two named dimensions and of the spatial ones.
pub(crate) type Roles = (usize, usize, Vec<usize>);

pub(crate) fn dimension_roles(labels: &[u8], names: [u8; 2]) -> Option<Roles> {
    let place = |label: u8| labels.iter().position(|&other| other == label);
    let spatial = (b'0'..=b'9').take(labels.len().checked_sub(2)?).map(place).collect::<Option<Vec<_>>>()?;
    (spatial.len() + 2 == labels.len()).then_some((place(names[0])?, place(names[1])?, spatial))
}

impl WindowDim {
    /// A window of one element that visits every element.
    pub const UNIT: Self =
        Self { size: 1, stride: 1, pad_low: 0, pad_high: 0, base_dilation: 1, window_dilation: 1, reversed: false };
}

impl Convolution {
    /// An ungrouped convolution, as yet without a window, from the roles of its input, kernel and output.
    pub(crate) fn with_roles([input, kernel, output]: [Roles; 3]) -> Self {
        Self {
            window: Vec::new(),
            input_batch: input.0,
            input_feature: input.1,
            input_spatial: input.2,
            kernel_input_feature: kernel.0,
            kernel_output_feature: kernel.1,
            kernel_spatial: kernel.2,
            output_batch: output.0,
            output_feature: output.1,
            output_spatial: output.2,
            feature_groups: 1,
            batch_groups: 1,
        }
    }
}
