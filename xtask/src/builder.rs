//! The cargo invocation that turns a crate into PTX.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use crate::conda;

const TARGET: &str = "nvptx64-nvidia-cuda";
const LIBRARY_SOURCE: &str = "lib/rustlib/src/rust/library";

const RUSTFLAGS: [&str; 4] = [
    "-Ctarget-cpu=sm_70",
    // Users' inline PTX may have `activemask` or `nanosleep`, which that target's first version lacks.
    "-Ctarget-feature=+ptx63",
    // A loop over a small array that is not fully unrolled puts the array in local memory.
    "-Cllvm-args=-unroll-threshold=4000",
    // `simt` states which kind of memory a pointer is to, in assumptions that this pass would drop.
    "-Cllvm-args=-opt-disable=drop-unnecessary-assumes",
];

/// Given in full, so that nothing depends on the crate's own manifest or on the calling build.
const PROFILE: [&str; 10] = [
    "inherits='release'",
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='abort'",
    "debug=false",
    "debug-assertions=false",
    "overflow-checks=false",
    "incremental=false",
    "strip=false",
];

/// Why no PTX was made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The standard library's source is not installed and could not be fetched.
    #[error(
        "building for the GPU needs Rust's library source: run `rustup component add rust-src`"
    )]
    NoRustSource,
    /// Cargo failed, and has printed why.
    #[error("the kernel crate in {} does not build for the GPU; see cargo's messages", .0.display())]
    Cargo(PathBuf),
    /// A file or program could not be used.
    #[error("could not build PTX: {0}")]
    Io(#[from] io::Error),
}

/// Builds a kernel crate to one PTX module for sm_70 and newer. It has `cuda_builder`'s form.
#[derive(Clone, Debug)]
#[must_use = "nothing is built until `build` is called"]
pub struct PtxBuilder {
    crate_dir: PathBuf,
    target_dir: PathBuf,
    cfgs: Vec<String>,
    destination: Option<PathBuf>,
}

impl PtxBuilder {
    /// A builder for the crate in the folder `crate_dir`.
    pub fn new(crate_dir: impl AsRef<Path>) -> Self {
        let crate_dir = crate_dir.as_ref().to_owned();
        let base = env::var_os("OUT_DIR").map_or_else(|| crate_dir.join("target"), PathBuf::from);
        Self { target_dir: base.join("ptx"), crate_dir, cfgs: Vec::new(), destination: None }
    }

    /// Where intermediate files go. The default is under a build script's `OUT_DIR`.
    pub fn target_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.target_dir = folder.as_ref().to_owned();
        self
    }

    /// Passes `--cfg spec` to the kernel crate, and to none of its dependencies.
    pub fn cfg(mut self, spec: impl Into<String>) -> Self {
        self.cfgs.push(spec.into());
        self
    }

    /// Also writes the PTX to `path`.
    pub fn copy_to(mut self, path: impl AsRef<Path>) -> Self {
        self.destination = Some(path.as_ref().to_owned());
        self
    }

    /// Builds the crate and returns the path of its PTX.
    ///
    /// In a build script, it also hands the PTX to `breakeven::include_ptx!`, and tells cargo to
    /// run the script again when one of its sources changes.
    pub fn build(&self) -> Result<PathBuf, BuildError> {
        // A name for each set of options: cargo skips a build whose options it has seen.
        let name: String = self.cfgs.concat().chars().filter(|c| c.is_alphanumeric()).collect();
        let built = std::path::absolute(self.target_dir.join(format!("module-{name}.ptx")))?;
        let mut cargo = self.cargo("rustc")?;
        cargo.args(["--lib", "--crate-type", "staticlib", "--"]);
        cargo.arg(format!("--emit=asm={}", built.display()));
        self.run(cargo)?;
        if env::var_os("OUT_DIR").is_some() {
            println!("cargo::rustc-env=BREAKEVEN_PTX={}", built.display());
            self.watch_sources()?;
        }
        let Some(destination) = &self.destination else { return Ok(built) };
        fs::copy(built, destination)?;
        Ok(destination.clone())
    }

    /// Runs clippy on the crate as the GPU target sees it, with warnings denied.
    pub fn lint(&self) -> Result<(), BuildError> {
        let mut cargo = self.cargo("clippy")?;
        cargo.args(["--", "--deny", "warnings"]);
        self.run(cargo)
    }

    /// Cargo lists the sources of the crate and of its local dependencies, as a rule for `make`.
    fn watch_sources(&self) -> io::Result<()> {
        println!("cargo::rerun-if-changed={}", self.crate_dir.join("Cargo.toml").display());
        for entry in fs::read_dir(self.target_dir.join(TARGET).join("ptx"))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "d") {
                // An escaped space belongs to a path; the first word is the rule's target.
                let rule = fs::read_to_string(path)?.replace("\\ ", "\0");
                for source in rule.split_whitespace().skip(1) {
                    println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
                }
            }
        }
        Ok(())
    }

    fn cargo(&self, subcommand: &str) -> Result<Command, BuildError> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args([subcommand, "--quiet", "--profile", "ptx", "--target", TARGET]);
        cargo.arg("-Zbuild-std=core").arg("--manifest-path").arg(self.crate_dir.join("Cargo.toml"));
        cargo.arg("--target-dir").arg(&self.target_dir);
        for setting in PROFILE {
            cargo.arg("--config").arg(format!("profile.ptx.{setting}"));
        }
        // A build script inherits an empty CARGO_ENCODED_RUSTFLAGS, which would override RUSTFLAGS.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"));
        cargo.env("RUSTC_BOOTSTRAP", "1").env_remove("RUSTC_WORKSPACE_WRAPPER");
        cargo.env_remove("CARGO_INCREMENTAL");
        if let Some(source) = self.fetched_rust_source()? {
            cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
        }
        Ok(cargo)
    }

    fn run(&self, mut cargo: Command) -> Result<(), BuildError> {
        for spec in &self.cfgs {
            cargo.args(["--cfg", spec]);
        }
        let succeeded = cargo.stdout(Stdio::null()).status()?.success();
        succeeded.then_some(()).ok_or_else(|| BuildError::Cargo(self.crate_dir.clone()))
    }

    /// Where the library source was fetched to, if the toolchain does not have its own.
    fn fetched_rust_source(&self) -> Result<Option<PathBuf>, BuildError> {
        if Path::new(&rustc("--print=sysroot")?).join(LIBRARY_SOURCE).exists() {
            return Ok(None);
        }
        let banner = rustc("--version")?;
        let version = banner.split(' ').nth(1).unwrap_or_default();
        let prefix = std::path::absolute(self.target_dir.join(format!("rust-src-{version}")))?;
        if conda::provide(&format!("rust-src={version}"), &prefix, LIBRARY_SOURCE) {
            Ok(Some(prefix.join(LIBRARY_SOURCE)))
        } else {
            Err(BuildError::NoRustSource)
        }
    }
}

fn rustc(flag: &str) -> io::Result<String> {
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg(flag).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
