//! What other programs write, and what they need to read our outputs.

use breakeven::volume::{Geometry, Grid};

use super::*;

fn grid(shape: &[usize], order: Order, rows: [[f64; 4]; 3]) -> Grid {
    let geometry = Geometry::new([rows[0], rows[1], rows[2], [0.0; 4]]).unwrap();
    Grid::new(shape, order).unwrap().with_geometry(geometry)
}

const OBLIQUE: [[f64; 4]; 3] = [[1.6, -1.8, 0.0, 5.0], [1.2, 2.4, 0.0, 6.0], [0.0, 0.0, 4.0, 7.0]];

#[test]
fn zeros_may_follow_a_compressed_stream_but_nothing_else() {
    let bytes = nifti::Nifti::new(false).bytes;
    for zeros in [1, 512] {
        let zeros = vec![0; zeros];
        let members = [gzip(&bytes[..360]), zeros.clone(), gzip(&bytes[360..]), zeros.clone()];
        let array = read("a.nii.gz", members.concat());
        assert_eq!((values(&array), array.warnings().len()), (ramp(24), 0));
        for (name, pack) in [("gzip", gzip as fn(&[u8]) -> _), ("bzip2", nrrd::bzip2)] {
            let header = nrrd::header(&format!("endian: little\nencoding: {name}\n"));
            let file = join(&header, &[pack(&ramp_bytes(24)), zeros.clone()].concat());
            assert_eq!(values(&read("a.nrrd", file)), ramp(24));
        }
    }
    assert_refused("a.nii.gz", [&gzip(&bytes)[..], b"\0\0and some text"].concat(), "damaged");
}

#[test]
fn a_pixel_is_taken_as_a_millimetre_with_a_warning() {
    let fields = format!("{}{}space units: \"pixel\" \"Pixels\" \"px\"\n", nrrd::PLACED, nrrd::RAW);
    let array = read("a.nrrd", join(&nrrd::header(&fields), &ramp_bytes(24)));
    assert_eq!(values(&array), ramp(24));
    assert!(matches!(array.warnings(), [warning] if warning.contains("pixels")));
}

#[test]
fn a_metaimage_field_may_run_over_several_lines() {
    let notes = "0020|4000 = first\r\nsecond line\r\n\r\nPosition of the arms\nDose: low\n\
                 0008|4000 = other\nDose: high\n2 4 6\n";
    let placed = metaimage::PLACED.replace("0 1 0 ", "0 1 0\n");
    let array =
        read("a.mha", join(&metaimage::header(&(placed + notes), "LOCAL"), &ramp_bytes(24)));
    assert_eq!(values(&array), ramp(24));
    let wanted = [[0.0, 0.0, -4.0, -10.0], [-2.0, 0.0, 0.0, -20.0], [0.0, 3.0, 0.0, 30.0]];
    assert_affine(&array, wanted);
    for mistyped in ["ElementSpacing 2 3 4\n", "Name = a\nElementByteOrderMSB True\n"] {
        assert_refused("a.mha", metaimage::header(mistyped, "LOCAL"), "`Name = value`");
    }
}

#[test]
fn a_sheared_volume_gets_a_square_qform_beside_its_exact_sform() {
    let sheared = [[2.0, 0.0, 0.0, 1.0], [0.0, 3.0, 1.4, 2.0], [0.0, 0.0, -4.8, 3.0]];
    let square = [[2.0, 0.0, 0.0, 1.0], [0.0, 3.0, 0.0, 2.0], [0.0, 0.0, -5.0, 3.0]];
    let folder = Folder::new();
    let written = |grid: &Grid| {
        io::write(folder.path("a.nii"), grid, &[0_u8; 24]).unwrap();
        fs::read(folder.path("a.nii")).unwrap()
    };
    let without = |mut file: Vec<u8>, code_at: usize| {
        file[code_at] = 0;
        read("a.nii", file)
    };
    let file = written(&grid(&[2, 3, 4], Order::Fortran, sheared));
    let array = read("a.nii", &file);
    assert_affine(&array, sheared);
    assert_eq!(array.warnings(), [""; 0]);
    assert_affine(&without(file.clone(), 254), square);
    // An input that had only the sform.
    assert_affine(&without(written(without(file, 252).grid()), 254), square);
}

#[test]
fn a_qform_that_only_rounds_the_sform_gives_no_warning() {
    let folder = Folder::new();
    for angle in [1e-4, 5e-4, 1e-3, 3e-3_f64] {
        // Nearly the half turn from LPS to RAS.
        let (sin, cos) = angle.sin_cos();
        let rows = [[-cos, sin, 0.0, 0.0], [-sin, -cos, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
        let grid = grid(&[512, 512, 1], Order::Fortran, rows);
        io::write(folder.path("a.nii"), &grid, &vec![0_u8; grid.len()]).unwrap();
        assert_eq!(folder.read("a.nii").warnings(), [""; 0], "{angle}");

        let mut file = fs::read(folder.path("a.nii")).unwrap();
        file[264..268].copy_from_slice(&0.9999_f32.to_le_bytes());
        assert_eq!(read("a.nii", file).warnings().len(), 1, "{angle}");
    }
}

#[test]
fn every_flip_and_exchange_of_axes_is_the_same_grid() {
    let (shape, strides) = ([2, 3, 4], [1, 2, 6]);
    let scan = grid(&shape, Order::Fortran, OBLIQUE);
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for (axes, flips) in orders.into_iter().flat_map(|axes| (0..8).map(move |flips| (axes, flips)))
    {
        let is_flipped = |axis: usize| flips >> axis & 1 == 1;
        let rows = OBLIQUE.map(|row| {
            let [i, j, k] = axes.map(|axis| if is_flipped(axis) { -row[axis] } else { row[axis] });
            let far = (0..3).filter(|&axis| is_flipped(axis));
            [i, j, k, row[3] + far.map(|axis| row[axis] * (shape[axis] - 1) as f64).sum::<f64>()]
        });
        let number = |mut at: usize| {
            let mut number = 1 + at / 24 * 24;
            for axis in axes {
                let (len, index) = (shape[axis], at % shape[axis]);
                number += strides[axis] * if is_flipped(axis) { len - 1 - index } else { index };
                at /= len;
            }
            number as i16
        };
        let [i, j, k] = axes.map(|axis| shape[axis]);
        for (frames, order) in [(1, Order::Fortran), (1, Order::C), (2, Order::C)] {
            let elements = (0..24 * frames).map(number).collect();
            let mask =
                Array::new(grid(&[i, j, k, frames], Order::Fortran, rows), elements).unwrap();
            let mask = mask.in_order(order).unwrap().aligned_with(&scan).unwrap();
            assert_eq!(values(&mask), ramp(24 * frames as i16), "{axes:?} {flips}");
            assert_affine(&mask, OBLIQUE);
            assert_eq!(mask.grid().shape() == shape, frames == 1);
        }
    }
}

#[test]
fn a_mirror_image_in_another_place_is_another_grid() {
    let scan = grid(&[2, 3, 4], Order::Fortran, OBLIQUE);
    let mirrored = grid(&[2, 3, 4], Order::Fortran, OBLIQUE.map(|[i, j, k, at]| [-i, j, k, at]));
    let mask = Array::new(mirrored, vec![0_u8; 24]).unwrap().aligned_with(&scan).unwrap();
    assert!(scan.shared_with(mask.grid()).unwrap_err().to_string().contains("different grids"));
}

#[test]
fn trailing_axes_of_one_count_only_without_a_geometry() {
    let plain = |shape: &[usize]| Grid::new(shape, Order::Fortran).unwrap();
    let scan = grid(&[2, 3, 4], Order::Fortran, OBLIQUE);
    assert_eq!(scan.shared_with(&grid(&[2, 3, 4, 1, 1], Order::Fortran, OBLIQUE)).unwrap(), scan);
    assert_eq!(plain(&[2, 3, 4, 1]).shared_with(&scan).unwrap(), scan);
    assert!(scan.shared_with(&plain(&[2, 3, 4, 2])).is_err());
    assert!(plain(&[3]).shared_with(&plain(&[3, 1])).is_err());
}
