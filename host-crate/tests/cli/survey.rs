//! `survey`.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, words};

fn cells(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_cell_is_right_on_the_cpu() {
    let run = Sandbox::new().run_without_gpu(&words("survey --n 1,1300 --time 0 --json"));
    let cells = cells(run.success());
    // Each type has 21 algorithms. Integers have 8 kinds of data, and floats 10.
    assert_eq!(cells.len(), 2 * 21 * (4 * 8 + 2 * 10));
    assert!(cells.iter().all(|cell| cell["verified"] == true && cell["way"] == "cpu"));
}

#[test]
#[ignore = "needs a GPU"]
fn cells_are_right_on_the_gpu() {
    let command = "survey --on gpu --types f32 --n 70000 --time 0 --json";
    let cells = cells(Sandbox::new().run(&words(command)).success());
    assert_eq!(cells.len(), 21 * 10);
    assert!(cells.iter().all(|cell| cell["verified"] == true && cell["way"] == "resident"));
}

#[test]
fn a_part_is_saved_and_shown_with_its_cliffs() {
    let sandbox = Sandbox::new();
    let command = "survey sort,sin --types u16,f32 --data nans --n 2^10 --time 0 --json";
    let mut cells = cells(sandbox.run_without_gpu(&words(command)).success());
    let names: Vec<_> = cells.iter().map(|cell| cell["case"].as_str().unwrap()).collect();
    let expected = "sort u16 uniform,sin f32 uniform,sort f32 uniform,sin f32 nans,sort f32 nans";
    assert_eq!(names.join(","), expected);
    assert_eq!([&cells[0]["bytes_read"], &cells[0]["bytes_written"]], [2048; 2]);

    for (cell, seconds) in cells.iter_mut().zip([1.0, 1.0, 2.0, 1.5, 9.0]) {
        cell["seconds"] = seconds.into();
    }
    let saved: String = cells.iter().map(|cell| format!("{cell}\n")).collect();
    fs::write(sandbox.path("a.jsonl"), saved).unwrap();
    let run = sandbox.run(&words("report a.jsonl"));
    let shown = run.success().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(shown.contains("uniform nans sort u16 1.00 s sort f32 2.00 s 4.5 sin f32 1.00 s 1.5"));
    assert!(shown.contains("1 of 5 cells") && shown.ends_with("sort f32 nans 2^10 9.00 s 4.5×"));
}

#[test]
fn mistakes_are_named_before_anything_is_measured() {
    for (command, status, said) in [
        ("survey sorts", 2, "sort-rows"),
        ("survey --types bool", 2, "f64"),
        ("survey sin --types u8", 2, "sin takes none of those types"),
        ("survey --n 2^40", 1, "does not fit"),
        ("survey --on gpu", 1, "no usable GPU"),
    ] {
        Sandbox::new().run_without_gpu(&words(command)).assert_fails(status, &[said]);
    }
}
