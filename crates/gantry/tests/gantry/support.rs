use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gantry::files::{Conversion, read_inputs};
use gantry::{Array, Program};
use serde_json::Value;

/// `x * y + x`, with Python names and lines.
pub const MULTIPLY_ADD: &str = r#"HloModule jit_f
ENTRY main {
  x.1 = f32[2,3] parameter(0), metadata={op_name="p['x']"}
  y.1 = f32[2,3] parameter(1), metadata={op_name="y"}
  product = f32[2,3] multiply(x.1, y.1), metadata={op_name="jit(f)/mul" source_file="model.py" source_line=7}
  ROOT sum = f32[2,3] add(product, x.1), metadata={op_name="jit(f)/add" source_file="model.py" source_line=8}
}
"#;
pub const X: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
pub const Y: [f32; 6] = [0.5, 0.0, -1.0, 2.0, 3.0, 10.0];
pub const SUM: [f32; 6] = [1.5, 2.0, 0.0, 12.0, 20.0, 66.0];

pub fn example(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)).unwrap()
}

/// An empty folder to run the command in.
pub struct Desk(tempfile::TempDir);

pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    /// It holds [`MULTIPLY_ADD`] as `f.hlo`, and [`X`] and [`Y`] as `in.npz`.
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("f.hlo", MULTIPLY_ADD);
        gantry::files::write_arrays(desk.path("in.npz"), &[matrix(X), matrix(Y)]).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The one array of an `.npz`, which must have this shape.
    pub fn array(&self, name: &str, shape: &str) -> Array {
        let taker = Program::read(format!("ENTRY e {{ ROOT p = {shape} parameter(0) }}")).unwrap();
        read_inputs(&[self.path(name)], &taker.parameters(), Conversion::Refuse).unwrap().remove(0)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gantry"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn gantry(&self, line: &str) -> Outcome {
        finish(&mut self.command(line), "")
    }
}

pub fn finish(command: &mut Command, input: &str) -> Outcome {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code(), stdout, stderr }
}

pub fn matrix(values: [f32; 6]) -> Array {
    Array::new(&[2, 3], &values).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, parts: &[&str]) {
        assert_has(&self.succeeds().stdout, parts);
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.succeeds().stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(self, parts: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(1), ""), "{}", self.stderr);
        assert_has(&self.stderr, parts);
    }
}
