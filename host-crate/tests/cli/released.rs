//! The flags and the JSON fields that have been released, which scripts may count on.
//!
//! `stored/interface.json` was written from the released binary. A release adds to it, and nothing is taken away.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Sandbox, words};

#[derive(Deserialize)]
struct Interface {
    /// For each command, its flags and the words that they take, between spaces.
    flags: BTreeMap<String, String>,
    /// For each command line, the path and the type of each field of its lines, likewise.
    fields: BTreeMap<String, String>,
}

fn released() -> Interface {
    serde_json::from_str(include_str!("../stored/interface.json")).unwrap()
}

/// Adds an entry such as `.profile.findings:array` for each value within one.
fn list_fields(path: &str, value: &Value, fields: &mut Vec<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| list_fields(&format!("{path}[]"), item, fields));
            "array"
        }
        Value::Object(members) => {
            members
                .iter()
                .for_each(|(name, item)| list_fields(&format!("{path}.{name}"), item, fields));
            "object"
        }
    };
    fields.push(format!("{path}:{kind}"));
}

#[test]
fn every_released_flag_is_still_offered() {
    for (command, flags) in released().flags {
        let run = Sandbox::new().run(&[&command, "--help"]);
        let offered: Vec<_> =
            run.success().split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        for flag in flags.split(' ') {
            assert!(offered.contains(&flag), "`{command}` has lost {flag}");
        }
    }
}

#[test]
fn every_released_field_is_still_there_with_its_type() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &[4; 3], &Vec::from_iter(0..64_i16));
    let scan = "NRRD0004\ntype: uchar\nencoding: ascii\ndimension: 3\nsizes: 2 1 1\nspace: RAS\n\
                space directions: (1,0,0) (0,2,0) (0,0,3)\n\n0 9\n";
    fs::write(sandbox.path("scan.nrrd"), scan).unwrap();
    fs::write(sandbox.path("saved.jsonl"), include_str!("../stored/results-1.jsonl")).unwrap();
    for (line, fields) in released().fields {
        let (run, mut found) =
            (sandbox.run_without_gpu(&words(&format!("{line} --json"))), Vec::new());
        for result in run.success().lines() {
            list_fields("", &serde_json::from_str(result).unwrap(), &mut found);
        }
        for field in fields.split(' ') {
            assert!(found.iter().any(|it| it == field), "`{line}` has lost {field}: {run:?}");
        }
    }
}
