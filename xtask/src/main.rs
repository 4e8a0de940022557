//! The project's chores: `cargo xtask --help`.

mod bundle;
mod dist;
mod notices;
mod ptx;

use std::path::{Path, PathBuf};

use clap::Parser;

/// Breakeven's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Rebuild the committed PTX from the kernel crate
    BuildPtx,
    /// Run clippy on the kernel crate for the GPU target
    LintKernels,
    /// Assemble every PTX module, and a fused kernel of every template, for sm_75 and sm_90
    CheckPtx,
    /// Make an archive with the binary, shell completions and licences
    Dist,
    /// Gather the binary and the tests into a folder that runs on a GPU machine without Rust
    Bundle {
        /// The folder to fill
        #[arg(default_value = "gpu-bundle")]
        folder: PathBuf,
    },
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::BuildPtx => ptx::build(),
        Chore::LintKernels => ptx::lint(),
        Chore::CheckPtx => ptx::check(),
        Chore::Dist => dist::pack(),
        Chore::Bundle { folder } => bundle::gather(&folder),
    }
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
