//! The licences of the crates that are linked into the binary or the wheel, which must travel with it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo;

/// Each crate in `package` with its licence's name, and then each distinct text with its crates.
pub fn third_party(package: &str) -> Result<String> {
    let tree = output(&format!(
        "tree --locked --package {package} --edges normal,no-proc-macro --prefix none"
    ))?;
    let linked: BTreeSet<&str> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let metadata: Value = serde_json::from_str(&output(
        "metadata --locked --format-version 1 --filter-platform host-tuple",
    )?)?;

    let mut notices = String::from("This build of Breakeven contains these crates:\n\n");
    let mut texts = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        // Ours are listed with their folders, and so do not match.
        let name = format!("{} v{}", field("name"), field("version"));
        if linked.contains(&*name) {
            writeln!(notices, "{name}: {}, {}", field("license"), field("repository"))?;
            for text in licence_texts(&Path::new(field("manifest_path")).with_file_name(""))? {
                texts.entry(text).or_default().push(name.clone());
            }
        }
    }
    for (text, crates) in texts {
        write!(notices, "\n{}\n{}\n\n{text}\n", "=".repeat(80), crates.join(", "))?;
    }
    Ok(notices)
}

fn licence_texts(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let is_licence =
            ["LICEN", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|word| name.starts_with(word));
        if is_licence && entry.path().is_file() {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim_end().to_owned());
        }
    }
    Ok(texts)
}

fn output(arguments: &str) -> Result<String> {
    let output = cargo().args(arguments.split(' ')).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

#[test]
fn linked_crates_are_credited_and_no_others() {
    for (package, expected) in [("host", ["rayon", "clap"]), ("python", ["rayon", "pyo3"])] {
        let notices = third_party(package).unwrap();
        let mut names = vec!["rayon", "clap", "pyo3", "proptest", "kernels"];
        names.retain(|name| notices.lines().any(|line| line.starts_with(&format!("{name} v"))));
        assert_eq!(names, expected);
        assert!(notices.contains("Permission is hereby granted"));
    }
}
