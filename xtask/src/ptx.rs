//! Building, stamping and checking the committed PTX.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use xtask::{PtxBuilder, conda};

use crate::{cargo, root};

/// The values of `ptx_module` in the kernel crate. Each becomes `ptx/NAME.ptx`.
const MODULES: &[&str] = &[
    "ops",
    "elementwise",
    "scan",
    "select",
    "histogram",
    "sort",
    "indexing",
    "surface",
    "axis",
    "accumulate",
    "matmul",
    "image",
];

fn builder() -> PtxBuilder {
    PtxBuilder::new(root().join("kernels-crate")).target_dir(root().join("target/ptx"))
}

fn cfg(module: &str) -> String {
    format!("ptx_module=\"{module}\"")
}

fn committed(module: &str) -> PathBuf {
    root().join(format!("kernels-crate/ptx/{module}.ptx"))
}

/// Rebuilds every module, and stamps it with its sources.
pub fn build() -> Result<()> {
    let stamp = stamp()?;
    for module in MODULES {
        let ptx = fs::read_to_string(builder().cfg(cfg(module)).build()?)?;
        fs::write(committed(module), format!("{stamp}\n{ptx}"))?;
    }
    Ok(())
}

/// Lints the kernel crate with all of its entry points.
pub fn lint() -> Result<()> {
    Ok(MODULES.iter().fold(builder(), |builder, module| builder.cfg(cfg(module))).lint()?)
}

/// Assembles the committed modules, then runs the host's tests that assemble fused kernels.
pub fn check() -> Result<()> {
    // CUDA 13 has dropped Volta.
    let (for_volta, ptxas) = (ptxas("12.9", "sm_70")?, ptxas("13.0", "sm_90")?);
    for module in MODULES {
        for (architecture, ptxas) in [("sm_70", &for_volta), ("sm_75", &ptxas), ("sm_90", &ptxas)] {
            let mut assemble = Command::new(ptxas);
            assemble.args(["--gpu-name", architecture, "--output-file"]);
            assemble.arg(root().join("target/checked.cubin")).arg(committed(module));
            ensure!(assemble.status()?.success(), "{module}.ptx fails for {architecture}");
        }
    }
    let mut tests = cargo();
    tests.args(["test", "--package", "host", "--lib", "--", "--ignored", "assembles"]);
    ensure!(
        tests.env("PTXAS", ptxas).env("PTXAS_FOR_VOLTA", for_volta).status()?.success(),
        "a fused kernel fails its checks"
    );
    Ok(())
}

/// The ptxas on the path if it knows `architecture`, and otherwise that of this CUDA `version`.
fn ptxas(version: &str, architecture: &str) -> Result<PathBuf> {
    let help = Command::new("ptxas").arg("--help").output();
    if help.is_ok_and(|help| {
        String::from_utf8_lossy(&help.stdout).contains(&format!("'{architecture}'"))
    }) {
        return Ok("ptxas".into());
    }
    let prefix = root().join(format!("target/cuda-tools-{version}"));
    conda::provide(&format!("cuda-nvcc-tools={version}"), &prefix, "bin/ptxas")
        .then(|| prefix.join("bin/ptxas"))
        .with_context(|| format!("no ptxas on PATH knows {architecture}: install CUDA {version}, or micromamba to fetch it"))
}

/// The first line of each module: a hash of all that the PTX is made from.
///
/// The PTX itself cannot be compared, as its mangled names depend on where `rust-src` lies.
fn stamp() -> Result<String> {
    let recipe = ["kernels-crate/Cargo.toml", "rust-toolchain.toml", "xtask/src/builder.rs"];
    let mut sources = BTreeSet::from(recipe.map(|path| root().join(path)));
    collect_files(&root().join("kernels-crate/src"), &mut sources)?;
    let mut hash = Sha256::new();
    for source in sources {
        fs::read_to_string(source)?.lines().for_each(|line| hash.update(format!("{line}\n")));
    }
    let digits: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("// Made by `cargo xtask build-ptx` from sources {digits}"))
}

fn collect_files(folder: &Path, files: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            collect_files(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.insert(path);
        }
    }
    Ok(())
}

#[test]
fn the_committed_ptx_is_fresh() {
    let stamp = stamp().unwrap();
    for module in MODULES {
        let ptx = fs::read_to_string(committed(module)).unwrap();
        let found = ptx.lines().next().unwrap();
        assert_eq!(found, stamp, "{module}.ptx is stale: run `cargo xtask build-ptx`");
    }
}
