//! The project's chores: `cargo xtask --help`.

mod bundle;
mod dist;
mod notices;
mod ptx;
mod python;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Parser;

/// Breakeven's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run the Rust tests, and then those of the Python package
    Test,
    /// Build the Python package and run its tests, installing what they need in target/python
    TestPython {
        /// Arguments for pytest
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run ruff and mypy
    LintPython,
    /// Rebuild the committed PTX from the kernel crate
    BuildPtx,
    /// Run clippy on the kernel crate for the GPU target
    LintKernels,
    /// Assemble every PTX module, and a fused kernel of every template, for sm_70, sm_75 and sm_90
    CheckPtx,
    /// Make an archive with the binary, shell completions and licences, and one with the source
    Dist,
    /// Make the Python package's wheel, with the licences of the crates in it
    Wheel,
    /// Gather the binary and the tests into a folder that runs on a GPU machine without Rust
    Bundle {
        /// The folder to fill
        #[arg(default_value = "gpu-bundle")]
        folder: PathBuf,
    },
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Test => test(),
        Chore::TestPython { arguments } => python::test(&arguments),
        Chore::LintPython => python::lint(),
        Chore::BuildPtx => ptx::build(),
        Chore::LintKernels => ptx::lint(),
        Chore::CheckPtx => ptx::check(),
        Chore::Dist => dist::pack(),
        Chore::Wheel => python::pack(),
        Chore::Bundle { folder } => bundle::gather(&folder),
    }
}

fn test() -> anyhow::Result<()> {
    let status = cargo().args(["test", "--workspace"]).status()?;
    anyhow::ensure!(status.success(), "a Rust test failed");
    python::test(&[])
}

/// The root of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

/// Cargo, at the root of the checkout.
fn cargo() -> std::process::Command {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.current_dir(root());
    cargo
}
