//! Where the browser app's files come from.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use super::source;
use crate::{ErrorKind, Result};

/// Empty unless the build script has embedded the app.
static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/site.rs"));

pub(super) enum Site {
    Embedded,
    Folder(PathBuf),
}

impl Site {
    /// The folder that `GANTRY_SITE` names, or else the embedded app, or else one built from the source.
    pub fn find() -> Result<Self> {
        if let Some(folder) = env::var_os("GANTRY_SITE").map(PathBuf::from) {
            if !folder.join("index.html").is_file() {
                let message = format!("GANTRY_SITE names {}, which has no index.html", folder.display());
                return Err(ErrorKind::Io.error(message));
            }
            return Ok(Self::Folder(folder));
        }
        if !EMBEDDED.is_empty() {
            return Ok(Self::Embedded);
        }
        crate::text::note("this build has no viewer in it, so it is built from source; the first time takes minutes");
        let target = source::checkout().join("target");
        let site = target.join("site");
        source::build_site(&target, &site)
            .map(|()| Self::Folder(site))
            .map_err(|cause| ErrorKind::Io.error(format!("the viewer is missing: {cause}")))
    }

    pub fn file(&self, name: &str) -> Option<Cow<'static, [u8]>> {
        match self {
            Self::Embedded => EMBEDDED.iter().find(|(known, _)| *known == name).map(|&(_, bytes)| bytes.into()),
            Self::Folder(folder) => {
                let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
                inside.then(|| fs::read(folder.join(name)).ok()).flatten().map(Cow::Owned)
            }
        }
    }
}
