//! Runs the binary in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use breakeven::{Dtype, Element};
use serde_json::Value;
use tempfile::TempDir;

/// An empty working folder, with a cache folder that no other test shares.
pub struct Sandbox {
    folder: TempDir,
    cache: TempDir,
}

/// What a finished run left behind.
#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), cache: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The names in the working folder, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The binary named by `BREAKEVEN`, so that the tests can travel, or else the one just built.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary =
            std::env::var_os("BREAKEVEN").unwrap_or(env!("CARGO_BIN_EXE_breakeven").into());
        let mut command = Command::new(std::path::absolute(binary).unwrap());
        command.args(arguments).current_dir(&self.folder);
        command.env("XDG_CACHE_HOME", self.cache.path()).env("NO_COLOR", "1");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs as on a machine that has no GPU.
    pub fn run_without_gpu(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(arguments).env("CUDA_VISIBLE_DEVICES", ""))
    }

    /// The one JSON object that a successful run prints under `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(self.run(&[arguments, &["--json"]].concat()).success()).unwrap()
    }

    /// Writes a little-endian `.npy` file in C order.
    pub fn write_npy<T: Element>(&self, name: &str, shape: &[usize], values: &[T]) {
        self.write_npy_in_order(name, shape, false, values);
    }

    pub fn write_npy_in_order<T: Element>(
        &self,
        name: &str,
        shape: &[usize],
        fortran: bool,
        values: &[T],
    ) {
        let header = format!(
            "{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}",
            npy_type(T::DTYPE),
            if fortran { "True" } else { "False" },
            shape.iter().map(|len| format!("{len}, ")).collect::<String>(),
        );
        let mut bytes = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
        bytes.extend(format!("{header:117}\n").bytes());
        for value in values {
            bytes.extend(&value.to_word().to_le_bytes()[..size_of::<T>()]);
        }
        fs::write(self.path(name), bytes).unwrap();
    }

    /// The shape of a `.npy` file that must hold `T`, and its values in C order.
    #[track_caller]
    pub fn read_npy<T: Element>(&self, name: &str) -> (Vec<usize>, Vec<T>) {
        let bytes = fs::read(self.path(name)).unwrap();
        let mut data = &bytes[..];
        let header = npyz::NpyHeader::from_reader(&mut data).unwrap();
        assert_eq!(header.dtype().descr(), format!("'{}'", npy_type(T::DTYPE)));
        let shape: Vec<_> = header.shape().iter().map(|&len| len as usize).collect();
        let len = shape.iter().product();
        assert_eq!(data.len(), len * size_of::<T>());
        let element = |mut index: usize| {
            let mut position = 0;
            for (len, &stride) in shape.iter().zip(header.strides()).rev() {
                position += index % len * stride as usize;
                index /= len;
            }
            let bytes = &data[position * size_of::<T>()..][..size_of::<T>()];
            T::from_word(bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
        };
        let values = (0..len).map(element).collect();
        (shape, values)
    }
}

/// A command line that needs no quoting.
pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn npy_type(dtype: Dtype) -> String {
    let order = if dtype.size() == 1 { '|' } else { '<' };
    format!("{order}{}{}", &dtype.name()[..1], dtype.size())
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// The stdout of a run that must have succeeded.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert_eq!(self.status, Some(0), "{self:#?}");
        &self.stdout
    }

    /// Checks that the run ended with `status`, printed no result, and said all of `words`.
    #[track_caller]
    pub fn assert_fails(&self, status: i32, words: &[&str]) {
        assert_eq!((self.status, &*self.stdout), (Some(status), ""), "{self:#?}");
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in:\n{}", self.stderr);
        }
    }
}
