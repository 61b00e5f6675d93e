//! Prepares a module for fusion: no calls, only operations that lower natively, and nothing computed twice.

mod body;
mod counted;
mod inline;
mod prune;
mod rules;
mod scalars;

use gantry_hlo::Module;

pub(crate) use counted::trip_count;
use inline::Rules;
pub(crate) use prune::has_effect;
pub(crate) use scalars::constant_integer;

/// Inlines calls and XLA's fusions, expands composite operations, and removes what is redundant or dead.
///
/// The entry's signature, the aliases and the results do not change.
pub fn simplify(module: &Module) -> Module {
    // Layouts give a bitcast its meaning, so nothing may be rewritten until it has been expanded.
    let inlined = prune::prune(inline::inline(module, Rules::Off));
    let expanded = crate::expand::expand(inlined);
    prune::prune(inline::inline(&expanded, Rules::On))
}
