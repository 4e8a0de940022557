use std::io::Cursor;

use zip::CompressionMethod::{Deflated, Stored};

use super::*;

pub fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data].concat()
}

pub fn npz(method: zip::CompressionMethod, members: &[(&str, i16)]) -> Vec<u8> {
    let ramp = |len| npy("'<i2'", "False", &format!("({len},)"), &ramp_bytes(len));
    archive(method, members.iter().map(|&(name, len)| (name, ramp(len))))
}

pub fn archive<'a>(
    method: zip::CompressionMethod,
    members: impl IntoIterator<Item = (&'a str, Vec<u8>)>,
) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(method);
    for (name, bytes) in members {
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn both_orders_keep_numpys_indexing() {
    let rows = read("a.npy", npy("'<i2'", "False", "(2, 3)", &ramp_bytes(6)));
    assert_eq!(rows.grid().shape(), [2, 3]);
    assert_eq!(values(&rows), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    assert_eq!(values(&read("a.npy", npy("'<i2'", "True", "(2, 3)", &ramp_bytes(6)))), ramp(6));
}

#[test]
fn stored_forms_are_decoded_at_any_alignment() {
    let halves = [0x3c00_u16, 0xc100, 0x0001, 0x7c00];
    let half_values = vec![1.0, -2.5, 2_f64.powi(-24), f64::INFINITY];
    let doubles = [1.5, -2.0, 1e300, 0.1];
    let cases = [
        ("'>i2'", big_endian_ramp_bytes(4), Dtype::I16, ramp(4)),
        ("'>f8'", doubles.map(f64::to_be_bytes).concat(), Dtype::F64, doubles.to_vec()),
        ("'<f2'", halves.map(u16::to_le_bytes).concat(), Dtype::F32, half_values.clone()),
        ("'>f2'", halves.map(u16::to_be_bytes).concat(), Dtype::F32, half_values),
        ("'|b1'", vec![0, 1, 2, 255], Dtype::Bool, vec![0.0, 1.0, 1.0, 1.0]),
    ];
    for (descr, data, dtype, wanted) in cases {
        for padding in 0..8 {
            let shape = format!("(4,{})", " ".repeat(padding));
            let array = read("a.npy", npy(descr, "False", &shape, &data));
            assert_eq!((array.dtype(), &values(&array)), (dtype, &wanted), "{descr}");
        }
    }
}

#[test]
fn arrays_may_be_empty_or_have_no_axes() {
    assert_eq!(values(&read("a.npy", npy("'<i2'", "False", "()", &ramp_bytes(1)))), [1.0]);
    assert_eq!(values(&read("a.npy", npy("'<f8'", "False", "(3, 0, 2)", &[]))), [0.0; 0]);
}

#[test]
fn what_is_not_a_real_number_is_refused_by_name() {
    assert_refused("a.npy", npy("'<c8'", "False", "(1,)", &[0; 8]), "complex");
    assert_refused("a.npy", npy("[('x', '<f4')]", "False", "(1,)", &[0; 4]), "structured");
    assert_refused("a.npy", npy("'|O'", "False", "(1,)", &[0; 8]), "pickled");
}

#[test]
fn members_of_an_archive_are_named_after_a_colon() {
    for method in [Stored, Deflated] {
        let folder = Folder::new();
        folder.put("one.npz", npz(method, &[("x", 2)]));
        folder.put("two.npz", npz(method, &[("x", 2), ("y:z", 3)]));
        assert_eq!(values(&folder.read("one.npz")), ramp(2));
        assert_eq!(values(&folder.read("two.npz:y:z")), ramp(3));
        folder.assert_refuses("two.npz", r#""x", "y:z""#);
        folder.assert_refuses("two.npz:w", "no array \"w\"");
    }
}

#[test]
fn a_members_checksum_is_tested() {
    let mut archive = npz(Stored, &[("x", 3)]);
    let data = archive.windows(6).position(|bytes| bytes == ramp_bytes(3)).unwrap();
    archive[data] = 9;
    assert_refused("a.npz", archive, "checksum");
}

#[test]
fn raw_binary_takes_its_type_after_a_colon() {
    let folder = Folder::new();
    folder.put("little.bin", ramp_bytes(3)).put("big", big_endian_ramp_bytes(3));
    assert_eq!(values(&folder.read("little.bin:i16")), ramp(3));
    assert_eq!(values(&folder.read("big:uint16be")), ramp(3));
    folder.assert_refuses("little.bin:f32", "not a whole number");
    folder.assert_refuses("little.bin:i17", "not a type");
    folder.assert_refuses("little.bin", "FILE:f32");
}
