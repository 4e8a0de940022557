//! `surface`.

use std::fs;

use breakeven::io;
use breakeven::volume::{Geometry, Grid, Order};
use serde_json::{Value, json};

use crate::support::Sandbox;

pub type Triangle = [[f32; 3]; 3];

/// One bright voxel at `[1, 2, 3]`, in each of `frames` frames but the first of several. The affine
/// mirrors, and puts it at RAS `[8, 26, 42]`.
fn write_voxel(sandbox: &Sandbox, name: &str, frames: usize) {
    let affine = [
        [-2.0, 0.0, 0.0, 10.0],
        [0.0, 3.0, 0.0, 20.0],
        [0.0, 0.0, 4.0, 30.0],
        [0.0, 0.0, 0.0, 1.0],
    ];
    let grid = Grid::new(&[3, 4, 5, frames], Order::Fortran).unwrap();
    let bright = |at: usize| at % 60 == 1 + 3 * (2 + 4 * 3) && (frames == 1 || at >= 60);
    let voxels: Vec<i16> = (0..grid.len()).map(|at| if bright(at) { 0 } else { -1000 }).collect();
    io::write(sandbox.path(name), &grid.with_geometry(Geometry::new(affine).unwrap()), &voxels)
        .unwrap();
}

fn floats<const N: usize>(bytes: &[u8]) -> [f32; N] {
    std::array::from_fn(|at| f32::from_le_bytes(bytes.as_chunks().0[at]))
}

/// The header and the triangles of a mesh file.
pub fn read_mesh(sandbox: &Sandbox, name: &str) -> (String, Vec<Triangle>) {
    let bytes = fs::read(sandbox.path(name)).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    match name[name.len() - 3..].to_lowercase().as_str() {
        "stl" => {
            let count = u32::from_le_bytes(bytes[80..84].try_into().unwrap());
            assert_eq!(bytes.len(), 84 + 50 * count as usize);
            let triangle = |record: &[u8]| [12, 24, 36].map(|at| floats(&record[at..]));
            (text[..80].into(), bytes[84..].chunks(50).map(triangle).collect())
        }
        "ply" => {
            let header = text.split_inclusive("end_header\n").next().unwrap();
            let count = |element| -> usize {
                header.lines().find_map(|line| line.strip_prefix(element)).unwrap().parse().unwrap()
            };
            let (vertices, faces) = bytes[header.len()..].split_at(12 * count("element vertex "));
            assert_eq!(faces.len(), 13 * count("element face "));
            let vertex = |index| floats(&vertices[12 * i32::from_le_bytes(index) as usize..]);
            let triangle = |face: &[u8]| [0, 1, 2].map(|at| vertex(face[1..].as_chunks().0[at]));
            (header.into(), faces.chunks(13).map(triangle).collect())
        }
        _ => {
            let rows = |tag: &'static str| {
                text.lines().filter_map(move |line| line.strip_prefix(tag)).map(|row| {
                    let mut numbers = row.split(' ').map(|word| word.parse::<f32>().unwrap());
                    [(); 3].map(|()| numbers.next().unwrap())
                })
            };
            let vertices: Vec<_> = rows("v ").collect();
            let triangle = |face: [f32; 3]| face.map(|index| vertices[index as usize - 1]);
            (text.lines().next().unwrap().into(), rows("f ").map(triangle).collect())
        }
    }
}

fn bounds(triangles: &[Triangle]) -> [[f32; 3]; 2] {
    [f32::min, f32::max].map(|pick| {
        [0, 1, 2].map(|axis| triangles.iter().flatten().map(|at| at[axis]).reduce(pick).unwrap())
    })
}

/// Positive if the triangles face outward.
fn signed_volume(triangles: &[Triangle]) -> f32 {
    let tetrahedron = |&[[a, b, c], [d, e, f], [g, h, i]]: &Triangle| {
        a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    };
    triangles.iter().map(tetrahedron).sum::<f32>() / 6.0
}

#[test]
fn each_format_holds_the_mesh_in_each_space() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "voxel.nii", 1);
    for name in ["a.stl", "a.PLY", "a.obj"] {
        for (option, label, expected) in [
            (&[][..], "SPACE=LPS", [[-9.0, -27.5, 40.0], [-7.0, -24.5, 44.0]]),
            (&["--space", "RAS"], "SPACE=RAS", [[7.0, 24.5, 40.0], [9.0, 27.5, 44.0]]),
        ] {
            let command = ["surface", "voxel.nii", "--level", "-500", "-o", name];
            let result = sandbox.json(&[&command, option].concat());
            let figures =
                ["vertices", "triangles", "watertight", "volume_ml"].map(|key| &result[key]);
            assert_eq!(json!(figures), json!([6, 8, true, 0.004]));
            assert!((result["area_mm2"].as_f64().unwrap() - 244_f64.sqrt()).abs() < 1e-9);

            let (header, triangles) = read_mesh(&sandbox, name);
            assert!(header.contains(label), "{header}");
            assert_eq!((bounds(&triangles), signed_volume(&triangles)), (expected, 4.0), "{name}");
        }
    }
}

#[test]
fn a_negative_slope_turns_the_inside_round() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "voxel.nii", 1);
    let mut file = fs::read(sandbox.path("voxel.nii")).unwrap();
    file[112..120].copy_from_slice([-0.5_f32, 100.0].map(f32::to_le_bytes).as_flattened());
    fs::write(sandbox.path("voxel.nii"), file).unwrap();

    // The voxel is now 100 in a background of 600, so the triangles face into it.
    let result = sandbox.json(&["surface", "voxel.nii", "--level", "350", "-o", "a.stl"]);
    assert_eq!(result["volume_ml"], 0.004);
    assert_eq!(signed_volume(&read_mesh(&sandbox, "a.stl").1), -4.0);
}

#[test]
fn an_array_of_either_order_keeps_its_indices() {
    let sandbox = Sandbox::new();
    for (fortran, bright) in [(true, 1 + 3 * (2 + 4 * 4)), (false, 4 + 5 * (2 + 4))] {
        let mask: Vec<bool> = (0..60).map(|at| at == bright).collect();
        sandbox.write_npy_in_order("mask.npy", &[3, 4, 5], fortran, &mask);
        let open = sandbox.json(&["surface", "mask.npy", "--level", "0.5"]);
        assert_eq!((&open["watertight"], &open["triangles"]), (&json!(false), &json!(4)));

        let closed =
            sandbox.json(&["surface", "mask.npy", "--level=.5", "--closed", "-o", "a.stl"]);
        assert_eq!((&closed["watertight"], &closed["volume_ml"]), (&json!(true), &Value::Null));
        let (_, triangles) = read_mesh(&sandbox, "a.stl");
        assert_eq!(bounds(&triangles), [[0.5, 1.5, 3.5], [1.5, 2.5, 4.5]]);
        assert!(signed_volume(&triangles) > 0.0);
    }
}

#[test]
fn a_frame_must_be_chosen() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "movie.nrrd", 2);
    let command = ["surface", "movie.nrrd", "--level", "-500"];
    sandbox.run(&command).assert_fails(2, &["2 frames", "--frame"]);
    for (frame, triangles) in [("0", 0), ("1", 8)] {
        assert_eq!(
            sandbox.json(&[&command[..], &["--frame", frame]].concat())["triangles"],
            triangles
        );
    }
}

#[test]
fn an_empty_surface_is_explained_and_written() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "voxel.nii", 1);
    for name in ["a.stl", "a.ply", "a.obj"] {
        let run = sandbox.run(&[
            "surface",
            "voxel.nii",
            "--level",
            "1",
            "-o",
            name,
            "--preview",
            "a.png",
        ]);
        assert!(run.success().contains("empty") && run.stderr.contains("from -1000 to 0"));
        assert!(read_mesh(&sandbox, name).1.is_empty());
    }
    sandbox.write_npy("slice.npy", &[2, 2], &[0_u8, 9, 0, 0]);
    assert!(sandbox.run(&["surface", "slice.npy", "--level", "1"]).stderr.contains("--closed"));
    assert_eq!(sandbox.json(&["surface", "slice.npy", "--level", "1", "--closed"])["triangles"], 8);
}

#[test]
fn a_level_at_the_least_value_is_explained_under_json() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("mask.npy", &[2, 2, 2], &[0_u8, 1, 0, 0, 0, 0, 0, 0]);
    sandbox.write_npy("full.npy", &[2, 2, 2], &[true; 8]);
    for (file, reason) in [("mask.npy", "try --level 0.5"), ("full.npy", "every value is 1")] {
        let run = sandbox.run(&["surface", file, "--level", "0", "--closed", "--json"]);
        assert_eq!(serde_json::from_str::<Value>(run.success()).unwrap()["triangles"], 0);
        assert!(run.stderr.contains(reason), "{run:?}");
    }
}

#[test]
fn the_preview_shows_the_outside_in_the_middle() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "voxel.nii", 1);
    sandbox.run(&["surface", "voxel.nii", "--level", "-500", "--preview", "a.png"]).success();
    let file = std::io::Cursor::new(fs::read(sandbox.path("a.png")).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let side = reader.next_frame(&mut pixels).unwrap().width as usize;
    let (corner, [red, _, blue]) = (&pixels[..3], pixels.as_chunks().0[side / 2 * (side + 1)]);
    assert!(corner.iter().all(|&channel| channel < 50) && red > 100 && red > blue);
}

#[test]
fn many_files_carry_on_past_a_bad_one() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "first.nii.gz", 1);
    write_voxel(&sandbox, "movie.nii", 3);
    write_voxel(&sandbox, "last.nrrd", 1);
    let files = ["surface", "first.nii.gz", "movie.nii", "last.nrrd"];
    let options = ["--level", "-500", "--out-dir", "out", "--out-format", "ply", "--json"];
    let run = sandbox.run(&[&files[..], &options].concat());
    let triangles = |line| serde_json::from_str::<Value>(line).unwrap()["triangles"].as_u64();
    assert_eq!(run.stdout.lines().map(triangles).collect::<Vec<_>>(), [Some(8), None, Some(8)]);
    assert_eq!((run.status, fs::read_dir(sandbox.path("out")).unwrap().count()), (Some(1), 2));
    assert_eq!(read_mesh(&sandbox, "out/first.ply"), read_mesh(&sandbox, "out/last.ply"));
}

#[test]
fn wrong_usage_writes_nothing() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "voxel.nii", 1);
    let run = |level, name| sandbox.run(&["surface", "voxel.nii", "--level", level, "-o", name]);
    run("nan", "a.stl").assert_fails(2, &["--level", "finite"]);
    run("-500", "a.vtk").assert_fails(2, &["a.vtk", ".stl, .ply, .obj"]);
    let in_folder = ["surface", "gone.nii", "--level=0", "--out-dir=out", "--out-format=xyz"];
    sandbox.run(&in_folder).assert_fails(2, &["--out-format", "xyz"]);
    assert_eq!(sandbox.files(), ["voxel.nii"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_writes_the_same_file() {
    let sandbox = Sandbox::new();
    write_voxel(&sandbox, "voxel.nii", 1);
    let [cpu, gpu] = ["cpu", "gpu"].map(|on| {
        let command =
            ["surface", "voxel.nii", "--level", "-123", "--closed", "-o", "a.ply", "--on", on];
        assert_eq!(sandbox.json(&command)["placement"], on);
        fs::read(sandbox.path("a.ply")).unwrap()
    });
    assert_eq!(cpu, gpu);
}

#[test]
fn a_mesh_is_smoothed_and_decimated_as_far_as_it_can_be() {
    let sandbox = Sandbox::new();
    let is_in_a_block = |at: usize| {
        [at % 20, at / 20 % 20].iter().all(|part| (2..18).contains(part)) && at / 400 != 12
    };
    sandbox.write_npy("two.npy", &[20; 3], &(0..8000).map(is_in_a_block).collect::<Vec<_>>());
    let surface = |more: &[&'static str]| {
        [&["surface", "two.npy", "--level", "0.5", "--closed"], more].concat()
    };

    let plain = sandbox.json(&surface(&[]));
    let finished =
        sandbox.json(&surface(&["--smooth", "10", "--triangles", "5e2", "-o", "two.stl"]));
    let fields = ["shells", "triangles", "watertight"].map(|field| finished[field].clone());
    assert_eq!(fields, [json!(2), json!(500), json!(true)]);
    assert!(finished["area_mm2"].as_f64() < plain["area_mm2"].as_f64());
    assert_eq!(read_mesh(&sandbox, "two.stl").1.len(), 500);

    let short = sandbox.run(&surface(&["--triangles", "7"]));
    assert!(
        short.success().contains("watertight")
            && short.stderr.contains("could not reach 7 triangles")
    );
    for wrong in
        [["--smooth", "-1"], ["--smooth", "1001"], ["--triangles", "0"], ["--triangles", "-4"]]
    {
        sandbox.run(&surface(&wrong)).assert_fails(2, &wrong[..1]);
    }
}
