//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Result;
use crate::error::cannot_write;

pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    write_with(path, |file| file.write_all(text.as_bytes()))
}

pub(crate) fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut buffered = BufWriter::new(file);
        fill(&mut buffered)?;
        buffered.flush()
    };
    let written = Destination::open(path).and_then(|destination| match destination {
        Destination::Stream => fill(&File::create(path)?),
        Destination::Replace { draft, target } => {
            fill(draft.as_file())?;
            draft.persist(target)?;
            Ok(())
        }
    });
    written.map_err(|error| cannot_write(path, error))
}

/// Fails now, and not after a long run, if a path could not be written, or names `read` or another of the paths.
pub(crate) fn check_writable(paths: &[&Option<PathBuf>], read: Option<&Path>) -> Result<()> {
    let mut taken: Vec<PathBuf> = read.and_then(|path| fs::canonicalize(path).ok()).into_iter().collect();
    for path in paths.iter().copied().flatten() {
        if let Destination::Replace { target, .. } =
            Destination::open(path).map_err(|error| cannot_write(path, error))?
        {
            if taken.contains(&target) {
                return Err(cannot_write(path, "it would replace another file of this command"));
            }
            taken.push(target);
        }
    }
    Ok(())
}

enum Destination {
    /// A pipe or device, which must not be replaced by a file.
    Stream,
    Replace {
        draft: NamedTempFile,
        target: PathBuf,
    },
}

impl Destination {
    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        let target = match &existing {
            Some(metadata) if metadata.is_dir() => return Err(io::Error::other("it is a folder")),
            Some(metadata) if !metadata.is_file() => return Ok(Self::Stream),
            Some(_) => fs::canonicalize(path)?,
            None => std::path::absolute(path)?,
        };
        let folder = target.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::other("its folder does not exist"))?;
        // Made as any new file is, since a temporary file would be private to its owner.
        let draft = tempfile::Builder::new().prefix(".gantry-").make_in(folder, |path| File::create_new(path))?;
        if let Some(metadata) = existing {
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        Ok(Self::Replace { draft, target })
    }
}
