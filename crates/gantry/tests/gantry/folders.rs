//! `--xla_dump_to` folders.

use crate::support::{Desk, MULTIPLY_ADD, assert_has};

const SCHEDULED: &str = "HloModule jit_f, is_scheduled=true
fused {
  a = f32[2,3] parameter(0)
  b = f32[2,3] parameter(1)
  product = f32[2,3] multiply(a, b)
  ROOT sum = f32[2,3] add(product, a)
}
ENTRY main {
  x = f32[2,3] parameter(0)
  y = f32[2,3] parameter(1)
  ROOT fusion = f32[2,3] fusion(x, y), kind=kLoop, calls=fused
}";

fn desk_with_dump() -> Desk {
    let desk = Desk::new();
    desk.write("dump/module_0001.jit_f.before_optimizations.txt", MULTIPLY_ADD);
    desk.write("dump/module_0001.jit_f.cpu_after_optimizations.txt", SCHEDULED);
    desk.write("dump/module_0001.jit_f.ir-with-opt.ll", "not a module");
    desk
}

#[test]
fn the_policy_decides_which_text_is_read() {
    let desk = desk_with_dump();
    assert_eq!(desk.gantry("check dump --json").json()["computations"], 2);
    assert_eq!(desk.gantry("plan dump --device h100 --json").json()["policy"], "as-written");
    desk.gantry("plan dump --device h100 --policy best").prints(&["policy best", "model.py:8"]);
    desk.gantry("run dump --backend cpu --inputs in.npz").prints(&["1.5 2.0 0.0 12.0 20.0"]);
}

#[test]
fn run_says_when_it_replans_what_xla_scheduled() {
    let desk = Desk::new();
    desk.write("scheduled.hlo", SCHEDULED);
    assert_has(&desk.gantry("run scheduled.hlo --backend cpu").succeeds().stderr, &["replanned"]);
    assert_eq!(desk.gantry("run f.hlo --backend cpu").succeeds().stderr, "");
}

#[test]
fn several_modules_are_listed_and_picked_from() {
    let desk = desk_with_dump();
    desk.write("dump/module_0012.jit_g.before_optimizations.txt", MULTIPLY_ADD.replace("jit_f", "jit_g"));
    desk.gantry("check dump").prints(&["module_0001.jit_f", "module_0012.jit_g"]);
    desk.gantry("plan dump").fails(&["--module", "module_0001.jit_f", "module_0012.jit_g"]);
    for name in ["module_0012.jit_g", "module_0012", "12", "jit_g", "g"] {
        assert_eq!(desk.gantry(&format!("check dump --json --module {name}")).json()["name"], "jit_g");
    }
    desk.gantry("check dump --module h").fails(&["no module named `h`", "module_0012.jit_g"]);
    desk.write("dump/module_0013.jit_g.before_optimizations.txt", MULTIPLY_ADD);
    desk.gantry("check dump --module g").fails(&["several modules", "module_0012.jit_g", "module_0013.jit_g"]);
}

#[test]
fn another_folder_is_refused_with_the_flag_that_fills_one() {
    Desk::new().gantry("plan .").fails(&["--xla_dump_to"]);
}
