//! Embeds the browser app in release builds. `GANTRY_EMBED_VIEWER` chooses how:
//!
//! - unset or `yes`: build it from source, if the wasm32 target is installed;
//! - `no`: leave it out, as the checkout's `.cargo/config.toml` does;
//! - the absolute path of a folder: take the site that `gantry-site` has built there.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

#[path = "src/viewer/source.rs"]
mod source;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=GANTRY_EMBED_VIEWER");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let wanted = env::var_os("CARGO_FEATURE_EMBED_VIEWER").is_some() && env::var("PROFILE").as_deref() == Ok("release");
    let site = match env::var("GANTRY_EMBED_VIEWER").as_deref().unwrap_or("yes") {
        "no" => None,
        "yes" => wanted.then(|| build_site(&out)).flatten(),
        folder => {
            println!("cargo::rerun-if-changed={folder}");
            Some(PathBuf::from(folder))
        }
    };
    let mut files = Vec::new();
    if let Some(site) = site {
        list_files(&site, "", &mut files)?;
    }
    files.sort();
    fs::write(out.join("site.rs"), format!("&[{}]", files.concat()))
}

fn build_site(out: &Path) -> Option<PathBuf> {
    for path in ["../../web", "../../index.html", "../../examples", "../hlo", "../plan", "../gpu", "../reference"] {
        println!("cargo::rerun-if-changed={path}");
    }
    // The outer Cargo has locked only its own profile's folder, so a target folder that the user names can be shared.
    let shared = env::var_os("CARGO_TARGET_DIR").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let site = out.join("site");
    source::build_site(&shared.unwrap_or_else(|| out.join("target")), &site)
        .map(|()| site)
        .inspect_err(|cause| println!("cargo::warning=the viewer is left out: {}", cause.replace('\n', "; ")))
        .ok()
}

/// Adds a Rust `(name, bytes),` for each file.
fn list_files(folder: &Path, prefix: &str, files: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (format!("{prefix}{}", entry.file_name().to_string_lossy()), entry.path());
        if path.is_dir() {
            list_files(&path, &format!("{name}/"), files)?;
        } else {
            files.push(format!("({name:?}, include_bytes!({path:?})),\n"));
        }
    }
    Ok(())
}
