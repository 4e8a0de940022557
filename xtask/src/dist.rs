//! An archive with the binary, its shell completions, the manual and the licences; and one with the source.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{cargo, notices, root};

const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "breakeven.bash"),
    ("fish", "breakeven.fish"),
    ("powershell", "_breakeven.ps1"),
    ("zsh", "_breakeven"),
];

/// Writes both to `target/dist/`.
pub fn pack() -> Result<()> {
    pack_binary().and_then(|()| pack_source())
}

/// The latest commit, as `breakeven-VERSION-source.tar.gz`. The library needs the crates beside it, so it is no `.crate`.
fn pack_source() -> Result<()> {
    let name = format!("breakeven-{}", env!("CARGO_PKG_VERSION"));
    let archive = root().join(format!("target/dist/{name}-source.tar.gz"));
    let mut git = Command::new("git");
    git.current_dir(root()).args(["archive", &format!("--prefix={name}/"), "HEAD", "--output"]);
    ensure!(git.arg(&archive).status()?.success(), "git could not pack the source");
    println!("{}", archive.display());
    Ok(())
}

/// Writes `breakeven-VERSION-ARCH-OS.tar.gz`.
fn pack_binary() -> Result<()> {
    let (target, name) =
        (root().join("target"), format!("breakeven-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION")));
    let mut build = cargo();
    build
        .args(["build", "--release", "--locked", "--package", "host", "--target-dir"])
        .arg(&target);
    ensure!(build.status()?.success(), "the binary does not build");

    let (dist, program) = (target.join("dist"), format!("breakeven{EXE_SUFFIX}"));
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("completions"))?;
    fs::create_dir(folder.join("docs"))?;
    fs::copy(target.join("release").join(&program), folder.join(&program))?;
    for file in ["README.md", "ARCHITECTURE.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(root().join(file), folder.join(file))?;
    }
    fs::write(folder.join("LICENSE-THIRD-PARTY"), notices::third_party("host")?)?;
    for page in fs::read_dir(root().join("docs"))? {
        let page = page?;
        fs::copy(page.path(), folder.join("docs").join(page.file_name()))?;
    }
    for (shell, file) in COMPLETIONS {
        let script = Command::new(folder.join(&program)).args(["completions", shell]).output()?;
        ensure!(script.status.success(), "there are no completions for {shell}");
        fs::write(folder.join("completions").join(file), script.stdout)?;
    }

    let archive = format!("{name}.tar.gz");
    ensure!(
        Command::new("tar").current_dir(&dist).args(["czf", &archive, &name]).status()?.success(),
        "tar failed"
    );
    println!("{}", dist.join(archive).display());
    Ok(())
}
