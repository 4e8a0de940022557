//! A folder with the binary and the tests, for a GPU machine that has no Rust.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::cargo;

const RUNNER: &str = r#"#!/bin/sh
# Runs the tests that need a GPU. Arguments go to each test binary, to choose tests by name.
here=$(cd "$(dirname "$0")" && pwd)
export BREAKEVEN="$here/breakeven"
status=0
for tests in "$here"/tests/*; do
    "$tests" --ignored --skip assembles "$@" || status=1
done
exit $status
"#;

/// Fills `folder` with `breakeven`, `tests/*` and the script `run-tests`.
pub fn gather(folder: &Path) -> Result<()> {
    let mut build = cargo();
    build.args(["test", "--release", "--no-run", "--package", "host", "--lib"]);
    build.args(["--test", "library", "--test", "cli"]);
    let output =
        build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the tests do not build");

    fs::create_dir_all(folder.join("tests"))?;
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = message?;
        let name = message["target"]["name"].as_str();
        if let Some((built, name)) = message["executable"].as_str().zip(name) {
            let subfolder = if message["profile"]["test"] == true { "tests" } else { "" };
            fs::copy(built, folder.join(subfolder).join(name))?;
        }
    }
    fs::write(folder.join("run-tests"), RUNNER)?;
    println!("Copy {} to the GPU machine and run `sh run-tests` in it.", folder.display());
    Ok(())
}
