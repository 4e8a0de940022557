//! `series`, `--series`, and volumes whose grids meet.

#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../library/files/studies/builder.rs"]
mod builder;

use std::fs;

use breakeven::io;
use breakeven::volume::{Geometry, Grid, Order};
use builder::*;
use serde_json::{Value, json};

use crate::support::{Sandbox, words};

/// A zip in which series 2 counts from 1 to 72, and series 5 is twice that, in two time points.
fn sandbox_with_study() -> Sandbox {
    let first = (0..3).map(|index| (format!("P/A/{index}"), slice(index)));
    let second = (0..6).map(|index| {
        let slice = slice(index % 3).in_series(5).numbers(TRIGGER_TIME, index / 3);
        (format!("P/B/{index}"), slice.numbers(RESCALE_SLOPE, 2 + index / 3))
    });
    let sandbox = Sandbox::new();
    let files = first.chain(second).map(|(name, file)| (name, file.bytes()));
    fs::write(sandbox.path("cd.zip"), zip(files)).unwrap();
    sandbox
}

const SUM: i32 = 72 * 73 / 2;

#[test]
fn series_lists_a_study_and_so_does_the_error_without_a_choice() {
    let sandbox = sandbox_with_study();
    let table = "\
series  description  modality  size           spacing, mm       files  UID
2       Series 2     CT        6 x 4 x 3      0.75 x 0.5 x 2.5  3      2.25.2
5       Series 5     CT        6 x 4 x 3 x 2  0.75 x 0.5 x 2.5  6      2.25.5
";
    assert_eq!(sandbox.run(&words("series cd.zip")).success(), table);
    sandbox.run(&words("info cd.zip")).assert_fails(1, &["--series", table]);

    let run = sandbox.run(&words("series cd.zip --json"));
    let lines: Vec<Value> = run.success().lines().map(|line| line.parse().unwrap()).collect();
    let first = json!({
        "number": 2, "uid": "2.25.2", "description": "Series 2", "modality": "CT", "files": 3,
        "shape": [6, 4, 3], "spacing_mm": [0.75, 0.5, 2.5], "problem": null,
    });
    assert_eq!((lines.len(), &lines[0]), (2, &first));
}

#[test]
fn every_command_that_reads_a_file_takes_a_series() {
    let sandbox = sandbox_with_study();
    for (line, key, wanted) in [
        ("info cd.zip --series 2", "sum", json!(SUM)),
        ("info cd.zip --series 2.25.5 --frame 1", "sum", json!(f64::from(3 * SUM))),
        ("threshold cd.zip --series 2 --above 70", "count", json!(2)),
        ("histogram cd.zip --series 2 --bins 2", "counts", json!([36, 36])),
        ("sort cd.zip --series 5 -o sorted.npy", "n", json!(144)),
        ("surface cd.zip --series 2 --level 24.5", "vertices", json!(24)),
        ("eval max(x) x=cd.zip --series 2", "value", json!(72)),
        ("eval sum(y-x) x=cd.zip:2 y=cd.zip:5 --frame 0", "value", json!(f64::from(SUM))),
    ] {
        assert_eq!(sandbox.json(&words(line))[key], wanted, "{line}");
    }
}

#[test]
fn a_mask_meets_its_scan_whatever_the_order_of_its_axes() {
    let sandbox = sandbox_with_study();
    // Its first axis runs up the scan's rows, and its second along them.
    let affine = [[0.0, -0.75, 0.0, 0.0], [0.5, 0.0, 0.0, -1.5], [0.0, 0.0, 2.5, 0.0], [0.0; 4]];
    let grid = Grid::new(&[4, 6, 3, 1], Order::Fortran).unwrap();
    let mask: Vec<u8> = (0..72).map(|at| u8::from(at == 4)).collect();
    io::write(sandbox.path("m.nii"), &grid.with_geometry(Geometry::new(affine).unwrap()), &mask)
        .unwrap();
    for (inputs, wanted) in [
        ("x=cd.zip m=m.nii --series 2", 20.0),
        ("m=m.nii x=cd.zip --series 2", 20.0),
        ("x=cd.zip m=m.nii --series 5 --frame 1", 60.0),
    ] {
        let result = sandbox.json(&words(&format!("eval sum(x*m) {inputs}")));
        assert_eq!(result["value"].as_f64(), Some(wanted), "{inputs}");
    }
}

#[test]
fn padding_does_not_sway_otsu_and_is_counted_if_it_is_kept() {
    let sandbox = Sandbox::new();
    let pixels = (0..24).map(|n| [0, 0, 2000, 3000][n % 4]);
    let file = slice(0).pixels(pixels).words(PIXEL_PADDING_VALUE, [0]);
    fs::write(sandbox.path("ct"), file.bytes()).unwrap();
    let run = sandbox.run(&words("threshold ct --otsu"));
    assert!(run.success().starts_with("6 of 24") && run.stderr.is_empty(), "{run:?}");
    let run = sandbox.run(&words("threshold ct --below 2500"));
    assert!(run.stderr.contains("12 of the values kept are padding"), "{run:?}");
}

#[test]
fn the_patient_reaches_no_output() {
    let sandbox = sandbox_with_study();
    for line in [
        "series cd.zip",
        "info cd.zip",
        "threshold cd.zip:2 --otsu -o m.nii --preview m.png --trace m.json",
        "eval x x=cd.zip:2 -o x.nrrd",
        "surface cd.zip:2 --level 30 -o s.ply",
    ] {
        let run = sandbox.run(&words(line));
        fs::write(sandbox.path(&format!("said {}", line.len())), run.stdout + &run.stderr).unwrap();
    }
    assert_eq!(sandbox.files().len(), 11);
    for name in sandbox.files().iter().filter(|name| *name != "cd.zip") {
        let text = String::from_utf8_lossy(&fs::read(sandbox.path(name)).unwrap()).into_owned();
        assert!(!text.contains("Jane") && !text.contains("ID-4711"), "{name}");
    }
}
