//! The cleaning options, `surface --labels`, `measure` and `convert`.

use std::collections::HashSet;
use std::fs;

use breakeven::volume::{Geometry, Grid, Order};
use breakeven::{Dtype, Element, io};
use serde_json::{Value, json};

use crate::support::{Sandbox, words};
use crate::surface::read_mesh;

const SHAPE: [usize; 3] = [48, 40, 14];

fn grid(shape: &[usize], steps: [f64; 3], origin: [f64; 3]) -> Grid {
    let row = |axis: usize| {
        std::array::from_fn(|column| {
            if column == axis {
                steps[axis]
            } else if column == 3 {
                origin[axis]
            } else {
                0.0
            }
        })
    };
    Grid::new(shape, Order::Fortran)
        .unwrap()
        .with_geometry(Geometry::new([row(0), row(1), row(2), [0.0; 4]]).unwrap())
}

/// A volume with voxels of 0.5 by 0.5 by 2 mm, from each one's place in millimetres.
fn write<T: Element>(sandbox: &Sandbox, name: &str, value: impl Fn([f64; 3]) -> T) {
    let ([nx, ny, _], grid) = (SHAPE, grid(&SHAPE, [0.5, 0.5, 2.0], [0.0; 3]));
    let place = |at: usize| {
        [(at % nx) as f64 / 2.0, (at / nx % ny) as f64 / 2.0, (at / nx / ny) as f64 * 2.0]
    };
    io::write(
        sandbox.path(name),
        &grid,
        &(0..grid.len()).map(|at| value(place(at))).collect::<Vec<_>>(),
    )
    .unwrap();
}

fn from(centre: [f64; 3], place: [f64; 3]) -> f64 {
    (0..3).map(|axis| (place[axis] - centre[axis]).powi(2)).sum::<f64>().sqrt()
}

/// Above 0 in a hollow ball, in a speck of one voxel, and in a lump at the edge.
fn scan(place: [f64; 3]) -> i16 {
    let shell = 2.2 - (from([12.0, 10.0, 12.0], place) - 5.0).abs();
    let (speck, lump) = (0.2 - from([22.0, 2.0, 22.0], place), 2.1 - from([0.0, 2.0, 2.0], place));
    (100.0 * shell.max(speck).max(lump)).floor() as i16
}

fn voxels(is_in: impl Fn([f64; 3]) -> bool) -> usize {
    let places = (0..SHAPE[2])
        .flat_map(|z| (0..SHAPE[1]).flat_map(move |y| (0..SHAPE[0]).map(move |x| [x, y, z])));
    places
        .filter(|place| {
            is_in([place[0] as f64 / 2.0, place[1] as f64 / 2.0, place[2] as f64 * 2.0])
        })
        .count()
}

fn rows(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    sandbox
        .run(&words(line))
        .success()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn cleaning_works(on: &str) {
    let sandbox = Sandbox::new();
    write(&sandbox, "scan.nii", scan);
    let count = |options: &str| {
        sandbox.json(&words(&format!("threshold scan.nii --above -1 --on {on} {options}")))["count"]
            .clone()
    };
    let near = |place| from([12.0, 10.0, 12.0], place) < 8.0;
    let (all, shell) =
        (voxels(|place| scan(place) >= 0), voxels(|place| near(place) && scan(place) >= 0));
    assert_eq!(count("--clear-border"), shell + 1);
    assert_eq!([count("--min-volume 0.0005"), count("--min-volume 0.0006")], [all, all - 1]);
    let solid =
        voxels(|place| near(place) && scan(place) >= 0 || from([12.0, 10.0, 12.0], place) < 5.0);
    assert_eq!(count("--largest --fill-holes -o mask.nii --preview mask.png"), solid);
    assert_eq!(sandbox.json(&words("threshold mask.nii --above 0"))["count"], solid);
    assert!(count("--closing 3.5 --largest").as_u64() >= Some(solid as u64));
    assert_eq!(count("--opening 0.5 --clear-border"), count("--opening 0.5 --largest"));
    assert_eq!(count("--blur 0.5 --clear-border"), count("--blur 0.5 --largest"));

    let surface = |options: &str| {
        sandbox.json(&words(&format!("surface scan.nii --level -0.5 --closed --on {on} {options}")))
    };
    assert_eq!(surface("-o all.ply")["shells"], 4);
    let part = surface("--largest --fill-holes -o part.ply");
    assert_eq!((&part["shells"], &part["watertight"]), (&json!(1), &json!(true)));
    let vertices = |name| {
        read_mesh(&sandbox, name)
            .1
            .as_flattened()
            .iter()
            .map(|it| it.map(f32::to_bits))
            .collect::<HashSet<_>>()
    };
    assert!(vertices("part.ply").is_subset(&vertices("all.ply")));
    surface("--min-volume 0.001 -o capped.ply");
    assert!(vertices("capped.ply").is_subset(&vertices("all.ply")));
}

#[test]
fn a_mask_is_cleaned_in_millimetres_and_its_vertices_stay() {
    cleaning_works("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn a_mask_is_cleaned_on_the_gpu_with_one_upload() {
    cleaning_works("gpu");
    let sandbox = Sandbox::new();
    write(&sandbox, "scan.nii", scan);
    let line = "surface scan.nii --level 0 --closed --blur 0.4 --closing 1 --largest --fill-holes --on gpu --explain";
    let stages = sandbox.json(&words(line))["plan"]["stages"].clone();
    let uploaded: u64 = stages
        .as_array()
        .unwrap()
        .iter()
        .map(|stage| stage["uploaded_bytes"].as_u64().unwrap())
        .sum();
    assert_eq!(uploaded, 2 * SHAPE.iter().product::<usize>() as u64);
}

#[test]
fn what_empties_a_mask_is_named() {
    let sandbox = Sandbox::new();
    write(&sandbox, "scan.nii", scan);
    let cases = [
        (
            "threshold scan.nii --above 999 --largest",
            "the mask is empty, as no value is in the range",
        ),
        ("threshold scan.nii --above 0 --opening 9 --largest", "--opening"),
        ("threshold scan.nii --below 999 --clear-border", "--clear-border"),
        (
            "surface scan.nii --level 0 --min-volume 50",
            "no surface, as every piece is smaller than --min-volume",
        ),
        ("surface scan.nii --level 200 --blur 9", "the blur"),
    ];
    for (line, cause) in cases {
        let run = sandbox.run(&words(line));
        assert!(!run.success().is_empty() && run.stderr.contains(cause), "{run:#?}");
    }
    for option in ["--blur", "--opening", "--closing", "--min-volume"] {
        sandbox
            .run(&["threshold", "scan.nii", "--above", "0", option, "-1"])
            .assert_fails(2, &[option, "negative"]);
    }
    sandbox
        .run(&words("threshold scan.nii --above 0 --closing 1e9"))
        .assert_fails(2, &["ball", "voxels"]);
}

#[test]
fn a_blur_does_not_spread_nans() {
    let sandbox = Sandbox::new();
    write(&sandbox, "gap.nii", |place| if place == [12.0, 10.0, 12.0] { f32::NAN } else { 100.0 });
    let kept = sandbox.json(&words("threshold gap.nii --between 99.99 100.01 --blur 2"));
    assert_eq!(kept["count"], SHAPE.iter().product::<usize>() - 1);
}

#[test]
fn many_steps_of_smoothing_add_no_area_and_a_ruinous_decimation_is_named() {
    let sandbox = Sandbox::new();
    write(&sandbox, "plate.nii", |[x, y, z]| u8::from(x > 1.0 && y > 1.0 && z == 12.0));
    let line = |options: &str| format!("surface plate.nii --level 0.5 --closed {options}");
    let area =
        |steps| sandbox.json(&words(&line(&format!("--smooth {steps}"))))["area_mm2"].as_f64();
    assert!(area(1000) < area(20));
    let ruined = sandbox.run(&words(&line("--triangles 4")));
    assert!(
        ruined.stderr.contains("changed the volume by")
            && ruined.stderr.contains("more --triangles"),
        "{ruined:#?}"
    );
}

#[test]
fn otsu_takes_the_blurred_values() {
    let sandbox = Sandbox::new();
    write(&sandbox, "noisy.nii", |[x, y, _]| {
        100 * i16::from(x >= 12.0) + if (2.0 * (x + y)) % 2.0 == 0.0 { 900 } else { -900 }
    });
    assert_eq!(
        sandbox.json(&words("threshold noisy.nii --otsu --blur 1.5 --largest"))["count"]
            .as_u64()
            .unwrap()
            / 1000,
        13
    );
}

fn organs(place: [f64; 3]) -> u16 {
    match place {
        [0.0..2.0, 0.0..1.0, 0.0..4.0] => 700,
        _ => 3 * u16::from(from([12.0, 10.0, 12.0], place) < 5.0),
    }
}

#[test]
fn each_label_gets_the_mesh_of_its_own_mask() {
    let sandbox = Sandbox::new();
    write(&sandbox, "organs.nii", organs);
    let found = rows(
        &sandbox,
        "surface organs.nii --labels --closed --blur 0.3 -o organ.stl --preview all.png --json",
    );
    assert_eq!(
        found.iter().map(|row| (row["label"].clone(), row["output"].clone())).collect::<Vec<_>>(),
        [(json!(3), json!("organ-3.stl")), (json!(700), json!("organ-700.stl"))]
    );
    for label in [3, 700] {
        write(&sandbox, "one.nii", |place| u8::from(organs(place) == label));
        sandbox.json(&words("surface one.nii --level 0.5 --closed --blur 0.3 -o one.stl"));
        let [own, whole] = [&format!("organ-{label}.stl"), "one.stl"]
            .map(|name| read_mesh(&sandbox, name).1.concat().concat());
        assert!(
            own.len() == whole.len() && own.iter().zip(whole).all(|(a, b)| (a - b).abs() < 1e-4),
            "{label}"
        );
    }
    sandbox.run(&words("surface organs.nii")).assert_fails(2, &["--level"]);
}

#[test]
fn measure_gives_a_row_for_each_label() {
    let sandbox = Sandbox::new();
    write(&sandbox, "image.nii", |[x, ..]| (4.0 * x) as i16 - 2);
    write(&sandbox, "organs.nrrd", |place| f32::from(organs(place)) - f32::from(place[2] > 25.0));
    let found = rows(&sandbox, "measure image.nii --labels organs.nrrd --json -o rows.csv");
    assert_eq!((found.len(), &found[0]["count"]), (2, &json!(voxels(|place| organs(place) == 3))));
    let corner = json!({
        "label": 700, "count": 16, "volume_ml": 0.008, "mean": 1.0, "std": 5_f64.sqrt(), "min": -2, "max": 4, "placement": "cpu",
    });
    assert_eq!(found[1], corner);
    let csv = fs::read_to_string(sandbox.path("rows.csv")).unwrap();
    assert_eq!(
        csv.lines().step_by(2).collect::<Vec<_>>(),
        ["label,count,volume_ml,mean,std,min,max", "700,16,0.008,1.0,2.23606797749979,-2,4"]
    );
    let table = sandbox.run(&words("measure image.nii --labels organs.nrrd"));
    assert_eq!(
        table.success().lines().last().unwrap().split_whitespace().collect::<Vec<_>>(),
        words("700 16 8.000e-3 1.000 2.236 -2 4")
    );

    write(&sandbox, "blend.nii", |place| f32::from(organs(place)) / 2.0);
    sandbox
        .run(&words("measure image.nii --labels blend.nii"))
        .assert_fails(1, &["whole numbers", "1.5", "--nearest"]);
    write(&sandbox, "none.nii", |_| 0_u8);
    sandbox
        .run(&words("measure image.nii --labels none.nii"))
        .assert_fails(1, &["no value is above 0"]);
    io::write(sandbox.path("coarse.nii"), &grid(&[2, 2, 2], [9.0; 3], [0.0; 3]), &[1_u8; 8])
        .unwrap();
    sandbox
        .run(&words("measure image.nii --labels coarse.nii"))
        .assert_fails(1, &["differ", "--like"]);
}

#[test]
fn convert_keeps_values_at_their_places_in_the_world() {
    let sandbox = Sandbox::new();
    let ramp = |[x, y, z]: [f64; 3]| x + 2.0 * y - z / 4.0 + 100.0;
    write(&sandbox, "ramp.nii.gz", ramp);
    sandbox.json(&words("convert ramp.nii.gz -o copy.nrrd"));
    let [given, copy] =
        ["ramp.nii.gz", "copy.nrrd"].map(|name| io::read(sandbox.path(name)).unwrap());
    assert_eq!(
        (copy.stored_slice::<f64>(), copy.grid().geometry().map(Geometry::affine)),
        (given.stored_slice(), given.grid().geometry().map(Geometry::affine))
    );

    // It runs against x, and its first voxel lies outside.
    io::write(
        sandbox.path("other.nii"),
        &grid(&[3, 1, 2], [-10.25, 1.0, 3.0], [24.0, 1.125, 1.0]),
        &[0_u8; 6],
    )
    .unwrap();
    let onto = |options: &str| {
        sandbox.json(&words(&format!("convert ramp.nii.gz -o moved.nrrd {options}")));
        io::read(sandbox.path("moved.nrrd")).unwrap()
    };
    let inside = |z| [0.0, ramp([13.75, 1.125, z]), ramp([3.5, 1.125, z])];
    assert_eq!(
        onto("--like other.nii").stored_slice(),
        Some([inside(1.0), inside(4.0)].as_flattened())
    );
    assert_eq!(
        onto("--like other.nii --nearest").stored_slice::<f64>().unwrap()[5],
        ramp([3.5, 1.0, 4.0])
    );
    let even = onto("--spacing 1");
    assert_eq!(
        (even.grid().shape(), even.grid().geometry().unwrap().affine()[2]),
        (&[24, 20, 28][..], [0.0, 0.0, 1.0, -0.5])
    );
    assert_eq!(even.stored_slice::<f64>().unwrap()[24 * 20], ramp([0.25, 0.25, 0.5]));
    assert_eq!(onto("--spacing 0.5,0.5,2").stored_slice::<f64>(), given.stored_slice());

    io::write(sandbox.path("far.nii"), &grid(&[2; 3], [1.0; 3], [500.0, 0.0, 0.0]), &[0_u8; 8])
        .unwrap();
    sandbox
        .run(&words("convert ramp.nii.gz --like far.nii -o lost.nii"))
        .assert_fails(1, &["do not meet", "mm apart"]);
    sandbox
        .run(&words("convert ramp.nii.gz --spacing -1 -o lost.nii"))
        .assert_fails(2, &["positive"]);
    sandbox.write_npy("bare.npy", &[2, 2], &[0_u8; 4]);
    sandbox
        .run(&words("convert bare.npy --spacing 1 -o lost.nii"))
        .assert_fails(2, &["where its voxels lie"]);
    assert!(!sandbox.path("lost.nii").exists());
}

#[test]
fn each_frame_is_resampled_and_integers_stay_integers() {
    let sandbox = Sandbox::new();
    io::write(
        sandbox.path("film.nii"),
        &grid(&[2, 1, 1, 2], [2.0; 3], [0.0; 3]),
        &[0_i16, 10, -8, 0],
    )
    .unwrap();
    assert_eq!(
        sandbox.json(&words("convert film.nii --spacing 1 -o fine.nii"))["shape"],
        json!([4, 1, 1, 2])
    );
    let fine = io::read(sandbox.path("fine.nii")).unwrap();
    assert_eq!(
        (fine.dtype(), fine.stored_slice::<i16>()),
        (Dtype::I16, Some(&[0, 3, 8, 10, -8, -6, -2, 0][..]))
    );
}
