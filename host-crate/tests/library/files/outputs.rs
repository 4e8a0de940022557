use std::io::Read;

use breakeven::volume::{Geometry, Grid};
use breakeven::{Element, with_dtype};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

const NAMES: [&str; 4] = ["a.npy", "a.nii", "a.nii.gz", "a.nrrd"];

fn grid(shape: &[usize], rows: [[f64; 4]; 3]) -> Grid {
    let geometry = Geometry::new([rows[0], rows[1], rows[2], [0.0, 0.0, 0.0, 1.0]]).unwrap();
    Grid::new(shape, Order::Fortran).unwrap().with_geometry(geometry)
}

#[test]
fn every_type_and_order_comes_back_from_every_format() {
    let folder = Folder::new();
    for (name, order) in
        NAMES.into_iter().flat_map(|name| [(name, Order::C), (name, Order::Fortran)])
    {
        let grid = Grid::new(&[2, 3, 2, 2], order).unwrap();
        for &dtype in Dtype::ALL {
            let original = with_dtype!(dtype, T => {
                let elements: Vec<T> = (0..24).map(|n| T::from_word(n * 5 / 3)).collect();
                let mut writer = io::Writer::<T>::create(folder.path(name), &grid).unwrap();
                writer.as_mut_slice().copy_from_slice(&elements);
                writer.finish().unwrap();
                Array::new(grid.clone(), elements).unwrap()
            });
            let array = folder.read(name);
            let stored = if dtype == Dtype::Bool && name != "a.npy" { Dtype::U8 } else { dtype };
            assert_eq!((array.grid().shape(), array.dtype()), (grid.shape(), stored), "{name}");
            assert_eq!(values(&array), values(&original), "{name} {dtype}");
        }
    }
}

#[test]
fn an_axis_too_long_for_nifti_1_is_written_in_one_gzip_member() {
    let folder = Folder::new();
    let elements: Vec<u32> = (0..600_000).map(|n| n / 7).collect();
    io::write(folder.path("a.nii.gz"), &Grid::new(&[600_000], Order::C).unwrap(), &elements)
        .unwrap();
    assert_eq!(folder.read("a.nii.gz").stored_slice(), Some(&elements[..]));
    let mut first = flate2::read::GzDecoder::new(fs::File::open(folder.path("a.nii.gz")).unwrap());
    assert_eq!(first.read_to_end(&mut Vec::new()).unwrap(), 544 + 4 * 600_000);
}

#[test]
fn any_rotation_or_mirroring_comes_back_and_both_forms_agree() {
    let (folder, mut random) = (Folder::new(), StdRng::seed_from_u64(1));
    for case in 0..40 {
        let mut rows = [[0.5, 0.0, 0.0, 10.0], [0.0, 2.0, 0.0, -20.0], [0.0, 0.0, 3.0, 30.0]];
        for (axis, row) in rows.iter_mut().enumerate().filter(|(axis, _)| case >> axis & 1 == 1) {
            row[axis] *= -1.0;
        }
        for (a, b) in [(0, 1), (1, 2), (2, 0)].into_iter().filter(|_| case >= 8) {
            let ((sin, cos), old) = (random.random_range(-3.0..3.0_f64).sin_cos(), rows);
            rows[a] = [0, 1, 2, 3].map(|n| cos * old[a][n] - sin * old[b][n]);
            rows[b] = [0, 1, 2, 3].map(|n| sin * old[a][n] + cos * old[b][n]);
        }
        for name in ["a.nrrd", "a.nii"] {
            io::write(folder.path(name), &grid(&[2, 3, 4], rows), &[0_u8; 24]).unwrap();
            assert_affine(&folder.read(name), rows);
        }
        let mut only_qform = fs::read(folder.path("a.nii")).unwrap();
        only_qform[254] = 0;
        assert_affine(&read("a.nii", only_qform), rows);
    }
}

#[test]
fn a_change_of_order_moves_every_element_to_its_place() {
    let [ni, nj, nk] = [67, 5, 131];
    let elements: Vec<u32> = (0..ni * nj * nk).collect();
    let shape = [ni, nj, nk].map(|len| len as usize);
    let array = Array::new(Grid::new(&shape, Order::C).unwrap(), elements.clone()).unwrap();
    let turned = array.in_order(Order::Fortran).unwrap();
    let wanted = elements.iter().map(|n| (n % ni * nj + n / ni % nj) * nk + n / (ni * nj));
    assert_eq!(turned.stored_slice::<u32>().unwrap(), wanted.collect::<Vec<_>>());
    assert_eq!(turned.in_order(Order::C).unwrap().stored_slice(), Some(&elements[..]));
}

#[test]
fn volumes_must_share_a_grid() {
    let at = |x| grid(&[2, 3, 4], [[1.0, 0.0, 0.0, x], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]]);
    let plain = |shape| Grid::new(shape, Order::C).unwrap();
    assert_eq!(at(0.0).shared_with(&at(1e-5)).unwrap(), at(0.0));
    assert_eq!(plain(&[2, 3, 4]).shared_with(&at(7.0)).unwrap(), at(7.0));
    assert!(at(0.0).shared_with(&at(0.5)).unwrap_err().to_string().contains("0.500 mm"));
    let message = at(0.0).shared_with(&plain(&[4, 3, 2])).unwrap_err().to_string();
    assert!(message.contains("[2, 3, 4] and [4, 3, 2]"), "{message}");
}

#[test]
fn an_unfinished_output_has_no_name_and_harms_nothing() {
    let folder = Folder::new();
    let path = folder.put("a.npy", "old").path("a.npy");
    let is_untouched = || {
        fs::read(&path).unwrap() == b"old" && fs::read_dir(folder.path("")).unwrap().count() == 1
    };
    let writer = io::Writer::<u8>::create(&path, &Grid::new(&[9], Order::C).unwrap()).unwrap();
    assert!(is_untouched());
    drop(writer);
    let full = io::write_atomically(&path, |file| {
        file.write_all(&[0; 2 << 20])?;
        Err(std::io::ErrorKind::StorageFull.into())
    });
    assert_eq!(full.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    assert!(is_untouched());
}

#[test]
fn an_output_may_be_an_input() {
    let (folder, grid) = (Folder::new(), Grid::new(&[3], Order::C).unwrap());
    io::write(folder.path("a.npy"), &grid, &[1_u8, 2, 3]).unwrap();
    let old = folder.read("a.npy");
    io::write(folder.path("a.npy"), &grid, &[7_u8; 3]).unwrap();
    assert_eq!((values(&old), values(&folder.read("a.npy"))), (ramp(3), vec![7.0; 3]));
}

#[test]
#[cfg(unix)]
fn outputs_have_ordinary_permissions_and_keep_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
    let write = |name| io::write_atomically(folder.path(name), |file| file.write_all(b"new"));
    folder.put("ordinary", "").put("private", "old");
    write("fresh").unwrap();
    assert_eq!(mode("fresh"), mode("ordinary"));

    fs::set_permissions(folder.path("private"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("private", folder.path("link")).unwrap();
    write("link").unwrap();
    assert_eq!(
        (mode("private"), fs::read(folder.path("private")).unwrap()),
        (0o600, b"new".to_vec())
    );
    assert!(write("").unwrap_err().to_string().contains("not an ordinary file"));
}

#[test]
fn a_slice_in_space_has_three_axes_in_nrrd() {
    let rows = [[2.0, 0.0, 0.0, 1.0], [0.0, 0.0, 4.0, 2.0], [0.0, 3.0, 0.0, 3.0]];
    let folder = Folder::new();
    io::write(folder.path("a.nrrd"), &grid(&[2, 3], rows), &[1_u8, 2, 3, 4, 5, 6]).unwrap();
    let array = folder.read("a.nrrd");
    assert_eq!((array.grid().shape(), values(&array)), (&[2, 3, 1][..], ramp(6)));
    assert_affine(&array, rows);
}

#[test]
fn an_array_that_was_read_outlives_a_change_to_its_file() {
    let folder = Folder::new();
    let array = folder.put("a.bin", [1, 2, 3]).read("a.bin:u8");
    folder.put("a.bin", [9]);
    assert_eq!(array.stored_slice::<u8>().unwrap(), [1, 2, 3]);
}

#[test]
fn decoding_gives_plain_numbers() {
    let folder = Folder::new();
    let numbers: Vec<u32> = (0..300_000).collect();
    folder.put("long", numbers.iter().flat_map(|n| n.to_be_bytes()).collect::<Vec<_>>());
    folder.put("half", [0, 0x3e, 0, 0xc0]).put("bits", [0, 1]).put("truths", [0, 7]);
    let decoded = |name| folder.read(name).decoded().unwrap();
    assert_eq!(decoded("long:u32be").stored_slice(), Some(&numbers[..]));
    assert_eq!(decoded("half:f16").stored_slice::<f32>().unwrap(), [1.5, -2.0]);
    for name in ["bits:bool", "truths:bool"] {
        assert_eq!(decoded(name).stored_slice::<u8>().unwrap(), [0, 1]);
    }
}
