//! A scratch folder to run the program in.

use std::path::{Path, PathBuf};
use std::process::Command;

/// What a run of the program left.
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A working folder with a cache of its own.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fundus::write_atomically(&self.path(name), content.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fundus"));
        command.args(arguments).current_dir(self.0.path()).env("FUNDUS_CACHE", self.path(".cache"));
        // What the tests expect is the CPU's, on a machine with a card too.
        command.env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    /// Runs the program and checks its exit status.
    #[track_caller]
    pub fn run(&self, arguments: &[&str], expected_code: i32) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let ran = Ran {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        assert_eq!(ran.code, expected_code, "fundus {arguments:?}\n{}\n{}", ran.stdout, ran.stderr);
        ran
    }
}

/// A path under the folder of real data that lies beside the checkout.
pub fn shared(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../../shared")
        .join(name)
        .to_str()
        .unwrap()
        .to_owned()
}
