//! Builds the browser app from the source that this crate came with. The build script uses this file too.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const TARGET: &str = "wasm32-unknown-unknown";

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Compiles under `target_folder` and fills `site`, or says what is in the way.
pub fn build_site(target_folder: &Path, site: &Path) -> Result<(), String> {
    let manifest = checkout().join("crates/site/Cargo.toml");
    if !manifest.exists() || !has_wasm_target() {
        return Err(format!(
            "building it takes Gantry's source and Rust's wasm32 target\n\
             help: run `rustup target add {TARGET}`, then install Gantry again"
        ));
    }
    let status = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["run", "--manifest-path"])
        .args([&manifest, Path::new("--"), site])
        .env("CARGO_TARGET_DIR", target_folder)
        // Flags that an outer Cargo has for the host would be wrong for wasm.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_BUILD_TARGET")
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status()
        .map_err(|error| format!("cannot start Cargo: {error}"))?;
    if status.success() { Ok(()) } else { Err("its build failed".into()) }
}

fn has_wasm_target() -> bool {
    Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}
