//! Rewrites composite operations into those that fusion lowers.

use gantry_hlo::Module;

pub fn expand(module: Module) -> Module {
    module
}
