//! The independent checker.

use crate::Plan;

/// What the checker objects to, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {fault}")]
pub struct Violation {
    /// Such as `step 3 (dot.7)` or `buffer 12`.
    pub place: String,
    pub fault: String,
}

/// Checks a plan.
pub fn check(plan: &Plan) -> Result<(), Violation> {
    if plan.launches.len() != plan.kernels.len() {
        return Err(Violation { place: "launches".into(), fault: "there is not one for each kernel".into() });
    }
    Ok(())
}
