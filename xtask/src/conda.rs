//! Fetches a tool that the machine lacks from conda-forge.

use std::path::Path;
use std::process::{Command, Stdio};

/// Installs `package` under `prefix`, unless `prefix/wanted` is there already. Tells whether it is
/// there afterwards, which it is not when micromamba is missing or fails.
pub fn provide(package: &str, prefix: &Path, wanted: &str) -> bool {
    let install = || {
        Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge"])
            .arg("--prefix")
            .arg(prefix)
            .arg(package)
            .stdout(Stdio::null())
            .status()
    };
    prefix.join(wanted).exists() || (install().is_ok() && prefix.join(wanted).exists())
}
