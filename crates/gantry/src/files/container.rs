//! A file of arrays, whose headers can be judged before any data is read.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use gantry_hlo::{ElementType, Literal};
use zip::ZipArchive;

use super::{npy, safetensors};

/// How one array is stored.
pub(super) struct Header {
    pub element: Stored,
    pub dims: Vec<u64>,
    pub fortran_order: bool,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stored {
    Typed(ElementType),
    /// NumPy's void of this many bytes, which stands for a type that it lacks.
    Raw(u64),
}

pub(super) struct Entry {
    pub name: String,
    pub header: Header,
    /// An index into a zip archive, or the offset of the data in any other file.
    pub position: u64,
}

pub(super) enum Container {
    Npz(ZipArchive<BufReader<File>>),
    Npy(BufReader<File>),
    Safetensors(BufReader<File>),
}

impl Container {
    /// Recognises the format by content.
    pub fn open(path: &Path) -> io::Result<(Self, Vec<Entry>)> {
        if super::is_standard_input(path) || !path.metadata()?.is_file() {
            return Err(io::Error::other("arrays are read from a file, not from a folder or a pipe"));
        }
        let mut file = BufReader::new(File::open(path)?);
        let mut start = Vec::new();
        file.by_ref().take(9).read_to_end(&mut start)?;
        file.rewind()?;
        match start.as_slice() {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::open_npz(file),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
                let header = npy::read_header(&mut file)?;
                let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let position = file.stream_position()?;
                Ok((Self::Npy(file), vec![Entry { name, header, position }]))
            }
            [_, _, _, _, 0, 0, 0, 0, b'{'] => {
                let entries = safetensors::entries(&mut file)?;
                Ok((Self::Safetensors(file), entries))
            }
            [] => Err(io::Error::other("the file is empty")),
            _ => Err(io::Error::other(
                "this is not an .npz, .npy or safetensors file\nhelp: save the inputs with numpy.savez(path, *arrays)",
            )),
        }
    }

    fn open_npz(file: BufReader<File>) -> io::Result<(Self, Vec<Entry>)> {
        let mut archive = ZipArchive::new(file)
            .map_err(|error| io::Error::other(format!("the archive is damaged or cut off ({error})")))?;
        let mut entries = Vec::new();
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            let path = member.name().to_owned();
            // Archives that were zipped by hand hold folders and macOS's resource forks too.
            if member.is_dir() || path.starts_with("__MACOSX/") {
                continue;
            }
            let Some(name) = path.strip_suffix(".npy") else {
                return Err(io::Error::other(format!("it holds `{path}`, which is not an .npy array")));
            };
            let header = npy::read_header(&mut member).map_err(|error| io::Error::other(format!("{name}: {error}")))?;
            entries.push(Entry { name: name.to_owned(), header, position: index as u64 });
        }
        Ok((Self::Npz(archive), entries))
    }

    /// Reads the entry's bytes straight into `literal`, which has their size.
    pub fn read(&mut self, entry: &Entry, literal: &mut Literal) -> io::Result<()> {
        let read = match self {
            Self::Npz(archive) => {
                let mut member = archive.by_index(entry.position as usize)?;
                npy::read_header(&mut member)?;
                // Only reading to the end tests the checksum.
                member.read_exact(literal.bytes_mut()).and_then(|()| io::copy(&mut member, &mut io::sink()).map(drop))
            }
            Self::Npy(file) | Self::Safetensors(file) => {
                file.seek(SeekFrom::Start(entry.position))?;
                file.read_exact(literal.bytes_mut())
            }
        };
        read.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the data is cut off"),
            _ => error,
        })
    }
}
