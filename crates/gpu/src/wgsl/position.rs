//! Sums of a shader's `u32` variables, kept symbolic so that alignment and bounds are known while spelling.

use std::ops::{Add, Mul};
use std::rc::Rc;

/// A named `u32` of the shader.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub name: Rc<str>,
    /// What its value is below, if that is known.
    pub bound: Option<u64>,
}

/// `offset` plus variables times their strides. The shader computes it modulo 2^32.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub offset: i64,
    /// Sorted by name, each once, no stride 0.
    pub terms: Vec<(Variable, i64)>,
}

impl Position {
    pub fn constant(offset: u64) -> Self {
        Self { offset: offset as i64, terms: Vec::new() }
    }

    /// The `u32` called `name`, whose value is always below `bound`.
    pub fn below(name: &str, bound: u64) -> Self {
        if bound == 1 { Self::default() } else { Self::variable(name, Some(bound)) }
    }

    /// The `u32` called `name`, of which nothing is known.
    pub fn named(name: &str) -> Self {
        Self::variable(name, None)
    }

    fn variable(name: &str, bound: Option<u64>) -> Self {
        Self { offset: 0, terms: vec![(Variable { name: name.into(), bound }, 1)] }
    }

    pub fn shifted(mut self, by: i64) -> Self {
        self.offset = self.offset.wrapping_add(by);
        self
    }

    /// This position plus `factor` times `other`.
    pub fn plus(mut self, other: &Self, factor: i64) -> Self {
        for (variable, stride) in &other.terms {
            let stride = stride.wrapping_mul(factor);
            match self.terms.binary_search_by(|(own, _)| own.name.cmp(&variable.name)) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(stride),
                Err(at) => self.terms.insert(at, (variable.clone(), stride)),
            }
        }
        self.terms.retain(|&(_, stride)| stride != 0);
        self.shifted(other.offset.wrapping_mul(factor))
    }

    /// The least and the greatest value, if they are known.
    pub fn range(&self) -> Option<(i64, i64)> {
        self.terms.iter().try_fold((self.offset, self.offset), |(low, high), (variable, stride)| {
            let reach = i64::try_from(variable.bound?.checked_sub(1)?).ok()?.checked_mul(*stride)?;
            Some((low.checked_add(reach.min(0))?, high.checked_add(reach.max(0))?))
        })
    }

    /// What the value is always below, if it is known never to be negative.
    pub fn bound(&self) -> Option<u64> {
        self.range().filter(|&(low, _)| low >= 0).map(|(_, high)| high as u64 + 1)
    }

    pub fn is_below(&self, limit: u64) -> bool {
        self.bound().is_some_and(|bound| bound <= limit)
    }

    /// The quotient and the remainder, if they can be told without dividing at run time.
    pub fn split(&self, divisor: u64) -> Option<(Self, Self)> {
        let by = i64::try_from(divisor).ok()?;
        let mut quotient = Self { offset: self.offset.div_euclid(by), terms: Vec::new() };
        let mut remainder = Self { offset: self.offset.rem_euclid(by), terms: Vec::new() };
        for (variable, stride) in &self.terms {
            match stride % by {
                0 => quotient.terms.push((variable.clone(), stride / by)),
                _ => remainder.terms.push((variable.clone(), *stride)),
            }
        }
        remainder.is_below(divisor).then_some((quotient, remainder))
    }

    /// The largest divisor of `number` that [`Self::split`] is likely to take.
    pub fn splitting_factor(&self, number: u64) -> u64 {
        let mut strides: Vec<u64> = self.terms.iter().map(|(_, stride)| stride.unsigned_abs()).collect();
        strides.sort_unstable_by(|a, b| b.cmp(a));
        let mut factor = number;
        for stride in strides {
            factor = gcd(factor, stride);
            if self.split(factor).is_some() {
                return factor;
            }
        }
        1
    }

    /// The largest divisor of `number` that divides every stride.
    pub fn alignment(&self, number: u64) -> u64 {
        self.terms.iter().fold(number, |common, (_, stride)| gcd(common, stride.unsigned_abs()))
    }
}

pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Add<&Position> for Position {
    type Output = Self;

    fn add(self, other: &Self) -> Self {
        self.plus(other, 1)
    }
}

impl Add<u64> for Position {
    type Output = Self;

    fn add(self, by: u64) -> Self {
        self.shifted(by as i64)
    }
}

impl Mul<u64> for &Position {
    type Output = Position;

    fn mul(self, factor: u64) -> Position {
        Position::default().plus(self, factor as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_only_where_the_remainder_cannot_carry() {
        let (step, lane) = (Position::below("step", 10), Position::below("lane", 8));
        let position = &step * 32 + &lane + 24;
        assert_eq!(position.split(32), Some((step.clone(), lane.clone() + 24)));
        assert_eq!((position.clone() + 1).split(32), None);
        assert_eq!(position.splitting_factor(96), 32);
        assert_eq!((&step * 32 + &Position::named("loaded")).split(32), None);
    }

    #[test]
    fn a_position_that_may_be_negative_has_no_bound() {
        let position = Position::below("row", 5).shifted(-1);
        assert_eq!(position.range(), Some((-1, 3)));
        assert!(!position.is_below(100));
    }
}
