//! `info`, `threshold`, and many files at once.

use std::fs;

use breakeven::io;
use breakeven::volume::{Geometry, Grid, Order};
use serde_json::{Value, json};

use crate::support::{Sandbox, words};

const AFFINE: [[f64; 4]; 4] =
    [[-2.0, 0.0, 0.0, 1.0], [0.0, 0.0, 10.0, 2.0], [0.0, 5.0, 0.0, 3.0], [0.0, 0.0, 0.0, 1.0]];

/// Writes the values from -10 to 13, in voxels of 0.1 mL.
fn write_scan(sandbox: &Sandbox, name: &str, shape: &[usize]) {
    let grid =
        Grid::new(shape, Order::Fortran).unwrap().with_geometry(Geometry::new(AFFINE).unwrap());
    io::write(sandbox.path(name), &grid, &(-10..14).collect::<Vec<i16>>()).unwrap();
}

fn sandbox_with_scan() -> Sandbox {
    let sandbox = Sandbox::new();
    write_scan(&sandbox, "scan.nii.gz", &[2, 3, 4]);
    sandbox
}

#[track_caller]
fn assert_holds(got: &Value, wanted: Value) {
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(got.get(key), Some(value), "{key} in {got}");
    }
}

#[test]
fn info_describes_a_volume() {
    let sandbox = sandbox_with_scan();
    assert_holds(
        &sandbox.json(&words("info scan.nii.gz")),
        json!({"shape": [2, 3, 4], "dtype": "i16", "min": -10, "max": 13, "sum": 36, "affine": AFFINE}),
    );
    assert!(sandbox.run(&words("info scan.nii.gz")).success().contains("spacing  2 x 5 x 10 mm"));
}

#[test]
fn info_skips_and_counts_nans() {
    let cases = [
        (
            vec![1.5, f32::NAN, f32::INFINITY],
            json!({"min": 1.5, "max": "inf", "sum": "inf", "nan_count": 1}),
        ),
        (vec![f32::NAN], json!({"min": null, "sum": 0.0, "nan_count": 1, "affine": null})),
        (vec![], json!({"max": null, "sum": 0.0, "nan_count": 0})),
    ];
    let sandbox = Sandbox::new();
    for (values, wanted) in cases {
        sandbox.write_npy("a.npy", &[values.len()], &values);
        assert_holds(&sandbox.json(&words("info a.npy")), wanted);
    }
}

fn check_thresholds(placement: &str) {
    let sandbox = sandbox_with_scan();
    let cases = [
        ("--below -5", json!(-5), 0..5),
        ("--above 1.5", json!(1.5), 12..24),
        ("--between -2 2", json!([-2, 2]), 8..13),
        ("--otsu", json!(1), 12..24),
    ];
    for (range, threshold, kept) in cases {
        let line = format!("threshold scan.nii.gz {range} -o mask.nrrd --on {placement}");
        let (count, millilitres) = (kept.len(), kept.len() as f64 / 10.0);
        assert_holds(
            &sandbox.json(&words(&line)),
            json!({"threshold": threshold, "count": count, "total": 24, "volume_ml": millilitres}),
        );
        let mask = io::read(sandbox.path("mask.nrrd")).unwrap();
        let wanted: Vec<u8> = (0..24).map(|index| kept.contains(&index).into()).collect();
        assert_eq!((mask.stored_slice(), mask.scale()), (Some(&wanted[..]), None));
        assert_eq!(mask.grid().geometry().unwrap().affine(), AFFINE);
    }
}

#[test]
fn threshold_writes_a_mask_with_the_inputs_geometry() {
    check_thresholds("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn threshold_writes_the_same_mask_on_the_gpu() {
    check_thresholds("gpu");
}

#[test]
fn a_file_of_frames_is_whole_unless_one_is_chosen() {
    let sandbox = Sandbox::new();
    write_scan(&sandbox, "a.nii", &[2, 3, 2, 2]);
    let count = |more: &str| sandbox.json(&words(&format!("threshold a.nii --below 5{more}")));
    assert_holds(&count(""), json!({"count": 15, "total": 24, "volume_ml": null}));
    assert_holds(&count(" --frame 1"), json!({"count": 3, "total": 12, "volume_ml": 0.3}));
    sandbox.run(&words("info a.nii --frame 2")).assert_fails(1, &["a.nii", "no frame 2"]);
    sandbox.run(&words("threshold a.nii --otsu --preview a.png")).assert_fails(1, &["one frame"]);
}

#[test]
fn a_failure_names_file_and_cause_and_leaves_no_output() {
    let sandbox = sandbox_with_scan();
    fs::write(sandbox.path("bad.nii"), "not a scan").unwrap();
    let cases = [
        ("gone.nii --below 1 -o m.nii", 1, "gone.nii: "),
        ("bad.nii --below 1 -o m.nii", 1, "bad.nii: is not a NIfTI file"),
        ("scan.nii.gz --below 1 -o m.tiff", 2, "must end in one of"),
        ("gone.nii --below 1 --out-dir out --out-format xyz", 2, "--out-format"),
        ("scan.nii.gz --below 1 -o m.nii --preview no/p.png", 1, "there is no folder"),
        ("scan.nii.gz --below 1 --preview scan.nii.gz", 2, ".png"),
        ("scan.nii.gz --between 2 1", 2, "lower level first"),
        ("scan.nii.gz --below nan", 2, "NaN"),
        ("scan.nii.gz --below 1 --otsu", 2, "cannot be used with"),
        ("scan.nii.gz bad.nii --otsu -o m.nii", 2, "--out-dir"),
        ("scan.nii.gz other/scan.nrrd --otsu --out-dir masks", 2, "would both give"),
        ("scan.nii.gz --otsu --out-dir .", 2, "would be replaced"),
    ];
    for (line, status, cause) in cases {
        sandbox.run(&words(&format!("threshold {line}"))).assert_fails(status, &[cause]);
        assert_eq!(sandbox.files(), ["bad.nii", "scan.nii.gz"]);
    }
}

#[test]
fn many_files_carry_on_past_a_bad_one() {
    let sandbox = sandbox_with_scan();
    sandbox.write_npy("v1.2.npy", &[2, 2], &[-1.0, 1.0, 2.0, -3.0]);
    let run = sandbox.run(&words(
        "threshold scan.nii.gz gone.nii v1.2.npy --below 0 --out-dir out --out-format npy --preview out --json",
    ));
    assert!(run.status == Some(1) && run.stderr.contains("1 of 3 files failed"), "{run:?}");
    let lines: Vec<Value> =
        run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [scan, gone, array] = &lines[..] else { panic!("{run:?}") };
    assert_holds(scan, json!({"file": "scan.nii.gz", "count": 10}));
    assert!(gone["file"] == "gone.nii" && gone["error"].is_string());
    assert_holds(array, json!({"file": "v1.2.npy", "count": 2}));
    assert_eq!(sandbox.read_npy::<u8>("out/v1.2.npy"), (vec![2, 2], vec![1, 0, 0, 1]));
    assert!(fs::read(sandbox.path("out/scan.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 4);
}

#[test]
#[ignore = "needs a GPU"]
fn many_files_start_the_gpu_once() {
    let sandbox = sandbox_with_scan();
    write_scan(&sandbox, "other.nrrd", &[4, 3, 2]);
    for command in ["threshold --above 0", "surface --level 0"] {
        let line = format!("{command} scan.nii.gz other.nrrd --on gpu --trace trace.json --json");
        assert_eq!(sandbox.run(&words(&line)).success().matches(r#""placement":"gpu""#).count(), 2);
        let trace = fs::read_to_string(sandbox.path("trace.json")).unwrap();
        assert_eq!(trace.matches("driver and context").count(), 1, "{trace}");
    }
}
