//! Building, testing and linting the Python package, in a virtual environment of its own.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{notices, root};

/// Builds a wheel, installs it, and runs pytest on it with these arguments.
pub fn test(arguments: &[OsString]) -> Result<()> {
    let environment = Environment::prepare()?;
    let wheels = environment.folder.join("wheels");
    if wheels.exists() {
        fs::remove_dir_all(&wheels)?;
    }
    // This profile checks for overflow, and shares most dependencies with the Rust tests.
    environment.build_wheel("dev", &wheels)?;
    let wheel = fs::read_dir(&wheels)?.next().context("maturin made no wheel")??.path();
    run(environment.install().args(["--force-reinstall", "--no-deps"]).arg(wheel))?;
    run(environment.tool("pytest").args(arguments))
}

/// Checks the style and the layout of all Python, and the types of what is not a test.
pub fn lint() -> Result<()> {
    let environment = Environment::prepare()?;
    run(environment.tool("ruff").arg("check"))?;
    run(environment.tool("ruff").args(["format", "--check"]))?;
    run(&mut environment.tool("mypy"))
}

/// Writes an optimised wheel, with the licences of the crates in it, to `target/dist/`.
pub fn pack() -> Result<()> {
    let environment = Environment::prepare()?;
    // maturin takes licences only from beside `pyproject.toml`.
    let licences = root().join("LICENSE-THIRD-PARTY");
    fs::write(&licences, notices::third_party("python")?)?;
    let built = environment.build_wheel("wheel", &root().join("target/dist"));
    fs::remove_file(licences)?;
    built
}

/// `target/python/`, with the group `dev` of `pyproject.toml` installed.
struct Environment {
    folder: PathBuf,
}

impl Environment {
    fn prepare() -> Result<Self> {
        let environment = Self { folder: root().join("target/python") };
        if !environment.program("python").exists() || !environment.program("pip").exists() {
            let usual = if cfg!(windows) { "python" } else { "python3" };
            let mut create = Command::new(env::var_os("PYTHON").unwrap_or(usual.into()));
            run(create.args(["-m", "venv", "--clear"]).arg(&environment.folder)).context(
                "the Python package needs Python 3.11 or later with `venv`, which PYTHON may name; \
                 `cargo test` tests the rest without it",
            )?;
        }
        // An older pip knows no groups.
        run(environment.install().arg("pip>=25.1"))?;
        run(environment.install().args(["--group", "dev"]))?;
        Ok(environment)
    }

    fn program(&self, name: &str) -> PathBuf {
        let programs = if cfg!(windows) { "Scripts" } else { "bin" };
        self.folder.join(programs).join(format!("{name}{EXE_SUFFIX}"))
    }

    /// One of its modules as a program, at the root of the checkout.
    fn tool(&self, module: &str) -> Command {
        let mut tool = Command::new(self.program("python"));
        tool.current_dir(root()).env_remove("PYTHONPATH").args(["-m", module]);
        tool
    }

    fn install(&self) -> Command {
        let mut pip = self.tool("pip");
        pip.args(["install", "--quiet", "--disable-pip-version-check"]);
        pip
    }

    fn build_wheel(&self, profile: &str, folder: &Path) -> Result<()> {
        let mut maturin = self.tool("maturin");
        maturin.args(["build", "--profile", profile, "--interpreter"]).arg(self.program("python"));
        run(maturin.arg("--out").arg(folder))
    }
}

fn run(command: &mut Command) -> Result<()> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let status = command.status().with_context(|| format!("`{line}` does not start"))?;
    ensure!(status.success(), "`{line}` failed");
    Ok(())
}
