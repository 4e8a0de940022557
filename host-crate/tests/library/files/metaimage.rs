use super::*;

pub fn header(more: &str, data_file: &str) -> String {
    format!(
        "NDims = 3\nDimSize = 2 3 4\nElementType = MET_SHORT\n{more}ElementDataFile = {data_file}\n"
    )
}

pub const PLACED: &str =
    "TransformMatrix = 0 1 0 0 0 1 1 0 0\nOffset = 10 20 30\nElementSpacing = 2 3 4\n";

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_encoding_gives_the_same_values() {
    let cases = [
        ("", ramp_bytes(24)),
        ("BinaryDataByteOrderMSB = True\n", big_endian_ramp_bytes(24)),
        ("ElementByteOrderMSB = true\r\n\r\n", big_endian_ramp_bytes(24)),
        ("CompressedData = True\n", zlib(&ramp_bytes(24))),
        ("HeaderSize = -1\n", join("abc", &ramp_bytes(24))),
        ("BinaryData = False\n", super::nrrd::ramp_text().into_bytes()),
    ];
    for (fields, data) in cases {
        let folder = Folder::new();
        folder.put("a.mha", join(&header(fields, "LOCAL"), &data));
        folder.put("a.mhd", header(fields, "a.raw")).put("a.raw", &data);
        for array in [folder.read("a.mha"), folder.read("a.mhd")] {
            assert_eq!(
                (array.grid().shape(), values(&array)),
                (&[2, 3, 4][..], ramp(24)),
                "{fields}"
            );
        }
    }
}

#[test]
fn each_row_of_the_matrix_is_an_axis_in_lps() {
    let array = read("a.mha", join(&header(PLACED, "LOCAL"), &ramp_bytes(24)));
    assert_affine(
        &array,
        [[0.0, 0.0, -4.0, -10.0], [-2.0, 0.0, 0.0, -20.0], [0.0, 3.0, 0.0, 30.0]],
    );
}

#[test]
fn what_cannot_be_read_is_named() {
    assert_refused("a.mha", header("ElementNumberOfChannels = 3\n", "LOCAL"), "colour");
    assert_refused("a.mha", header("ElementSpacing = 1 0 1\n", "LOCAL"), "no volume");
    assert_refused("a.mha", header("", "LIST") + "a.raw\n", "list of files");
    let mut packed = join(&header("CompressedData = True\n", "LOCAL"), &zlib(&ramp_bytes(24)));
    assert_refused("a.mha", &packed[..packed.len() - 2], "damaged");
    *packed.last_mut().unwrap() ^= 1;
    assert_refused("a.mha", packed, "damaged");
}
