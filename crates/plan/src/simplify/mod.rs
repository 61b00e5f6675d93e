//! Prepares a module for fusion: no calls, only operations that lower natively, and nothing computed twice.

mod body;
mod counted;
mod inline;
mod narrow;
mod prune;
mod rules;
mod scalars;
mod unroll;

use gantry_hlo::Module;

pub(crate) use counted::{state_position, trips_of};
use inline::Rules;
pub(crate) use prune::has_effect;

/// Inlines calls and XLA's fusions, expands composite operations, and removes what is redundant or dead.
///
/// The entry's signature, the aliases and the results do not change.
pub fn simplify(module: &Module) -> Module {
    // Layouts give a bitcast its meaning, so nothing may be rewritten until it has been expanded.
    let inlined = prune::prune(inline::inline(module, Rules::Off));
    let expanded = crate::expand::expand(inlined);
    let mut simplified = prune::prune(inline::inline(&expanded, Rules::On));
    let narrowed = simplified.computations.iter_mut().map(narrow::narrow).filter(|&changed| changed).count();
    match unroll::unroll(&simplified) {
        None if narrowed == 0 => simplified,
        unrolled => prune::prune(inline::inline(&unrolled.unwrap_or(simplified), Rules::On)),
    }
}
