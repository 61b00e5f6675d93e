//! `gantry-site FOLDER [--dev]` builds the browser app into a static site.
//!
//! It does what `trunk build` does with the links in `index.html`, but needs no tool besides Cargo, so installing
//! Gantry and testing it can use it anywhere.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use wasm_bindgen_cli_support::Bindgen;

const TARGET: &str = "wasm32-unknown-unknown";

/// Each package with its binary.
const PROGRAMS: [(&str, &str); 3] =
    [("gantry-web", "app"), ("gantry-web-planner", "planner"), ("gantry-web-runner", "runner")];

/// Each folder of the checkout with its name in the site.
const FOLDERS: [(&str, &str); 2] = [("web/static", "static"), ("examples", "examples")];

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (site, profile, profile_folder) = match arguments.as_slice() {
        [site] if !site.starts_with('-') => (Path::new(site), "wasm", "wasm"),
        [site, flag] if flag == "--dev" => (Path::new(site), "dev", "debug"),
        _ => bail!("usage: gantry-site FOLDER [--dev]"),
    };
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let compiled = compile(&checkout, profile)?.join(profile_folder);

    fs::create_dir_all(site).with_context(|| format!("cannot make {}", site.display()))?;
    for (_, name) in PROGRAMS {
        bind(&compiled.join(format!("{name}.wasm")), name, site)?;
    }
    for (from, to) in FOLDERS {
        copy_folder(&checkout.join(from), &site.join(to)).with_context(|| format!("cannot copy {from}"))?;
    }
    fs::copy(checkout.join("index.html"), site.join("index.html"))?;
    Ok(())
}

/// Returns the target's folder of build output.
fn compile(checkout: &Path, profile: &str) -> Result<PathBuf> {
    let target_folder = env::var_os("CARGO_TARGET_DIR").map_or_else(|| checkout.join("target"), PathBuf::from);
    let target_folder = std::path::absolute(target_folder)?;
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(checkout).args(["build", "--target", TARGET, "--profile", profile]);
    cargo.arg("--target-dir").arg(&target_folder);
    for (package, binary) in PROGRAMS {
        cargo.args(["--package", package, "--bin", binary]);
    }
    ensure!(cargo.status().context("cannot start Cargo")?.success(), "the browser app did not compile");
    Ok(target_folder.join(TARGET))
}

/// Writes `NAME.js` and `NAME_bg.wasm`, unless they were made from this very `wasm`.
fn bind(wasm: &Path, name: &str, site: &Path) -> Result<()> {
    let bound = site.join(format!("{name}_bg.wasm"));
    let compiled_at = fs::metadata(wasm)?.modified()?;
    if fs::metadata(&bound).and_then(|bound| bound.modified()).is_ok_and(|stamp| stamp == compiled_at) {
        return Ok(());
    }
    Bindgen::new()
        .input_path(wasm)
        .out_name(name)
        .web(true)?
        .omit_default_module_path(false)
        .demangle(false)
        .remove_name_section(true)
        .generate(site)?;
    fs::File::options().write(true).open(bound)?.set_modified(compiled_at)?;
    Ok(())
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        if !entry.file_type()?.is_dir() {
            fs::copy(entry.path(), to.join(name))?;
        } else if name != "__pycache__" {
            copy_folder(&entry.path(), &to.join(name))?;
        }
    }
    Ok(())
}
