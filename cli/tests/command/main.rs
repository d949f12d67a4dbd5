//! Runs the `warpsafe` command as a user does, in a folder with the files of `kernels/`.

mod blackwell;
mod buffers;
mod flags;
mod formats;
mod nvcc;
mod outcome;
mod plans;
mod views;

use std::{fs, path::PathBuf, process::Command};

use outcome::Outcome;
use serde_json::Value;
use tempfile::TempDir;

const PTX: &str = include_str!("../kernels/kernels.ptx");
const SOURCE: &str = include_str!("../kernels/kernels.cu");
const RACE: &str = "--kernel reverse --grid 1 --block 64 --arg i32[64]=iota --arg bool=false";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("kernels.ptx", PTX);
        folder.write("kernels.cu", SOURCE);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// `warpsafe check`, with flags that have spaces between them.
    fn command(&self, file: &str, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsafe"));
        command.current_dir(self.0.path()).args(["check", file]).args(flags.split_whitespace());
        command
    }

    fn check(&self, flags: &str) -> Outcome {
        run(&mut self.command("kernels.ptx", flags))
    }

    /// The shape and the elements of a NumPy file.
    fn load<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }
}

fn run(command: &mut Command) -> Outcome {
    let outcome = Outcome::of(command.output().unwrap());
    let is_raw = |c: char| c.is_control() && !"\n\t".contains(c);
    assert!(!outcome.stdout.contains(is_raw) && !outcome.stderr.contains(is_raw), "{outcome:?}");
    outcome
}

impl Outcome {
    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "no `{words}` in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    fn refuses(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
        assert_eq!(self.stdout, "");
        self.exits(2)
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
