use super::*;

/// A NIfTI-1 file of 2 by 3 by 4 voxels of `i16`, to be altered field by field.
#[derive(Clone)]
pub struct Nifti {
    pub bytes: Vec<u8>,
    big_endian: bool,
}

impl Nifti {
    pub fn new(big_endian: bool) -> Self {
        let data = if big_endian { big_endian_ramp_bytes(24) } else { ramp_bytes(24) };
        let mut bytes = [vec![0; 352], data].concat();
        bytes[344..347].copy_from_slice(b"n+1");
        Self { bytes, big_endian }
            .set(0, &[348_i32.to_le_bytes()])
            .shorts(40, &[3, 2, 3, 4, 1, 1, 1, 1])
            .shorts(70, &[4, 16])
            .floats(76, &[1.0, 2.0, 3.0, 4.0])
            .floats(108, &[352.0])
    }

    fn set<const N: usize>(mut self, offset: usize, little_endian: &[[u8; N]]) -> Self {
        for (place, value) in self.bytes[offset..].chunks_mut(N).zip(little_endian) {
            place.copy_from_slice(value);
            if self.big_endian {
                place.reverse();
            }
        }
        self
    }

    pub fn shorts(self, offset: usize, values: &[i16]) -> Self {
        self.set(offset, &values.iter().map(|x| x.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn floats(self, offset: usize, values: &[f32]) -> Self {
        self.set(offset, &values.iter().map(|x| x.to_le_bytes()).collect::<Vec<_>>())
    }

    /// A quarter turn about z, with the origin at (10, 20, 30).
    pub fn with_qform(self) -> Self {
        self.shorts(252, &[1]).floats(256, &[0.0, 0.0, 0.5_f32.sqrt(), 10.0, 20.0, 30.0])
    }

    fn with_sform(self, rows: [[f64; 4]; 3]) -> Self {
        self.shorts(254, &[4]).floats(280, rows.map(|row| row.map(|x| x as f32)).as_flattened())
    }

    pub fn read(&self) -> Array {
        read("a.nii", &self.bytes)
    }
}

const QFORM: [[f64; 4]; 3] = [[0.0, -3.0, 0.0, 10.0], [2.0, 0.0, 0.0, 20.0], [0.0, 0.0, 4.0, 30.0]];
const SFORM: [[f64; 4]; 3] = [[2.0, 0.5, 0.0, 1.0], [0.0, 3.0, 0.0, 2.0], [0.0, 0.0, 4.0, 3.0]];

#[test]
fn the_data_has_the_headers_byte_order() {
    for big_endian in [false, true] {
        let array = Nifti::new(big_endian).with_qform().read();
        assert_eq!((array.grid().shape(), values(&array)), (&[2, 3, 4][..], ramp(24)));
        assert_affine(&array, QFORM);
    }
}

#[test]
fn a_slope_of_zero_or_nan_means_unscaled() {
    for scale in [[0.0, 5.0], [f32::NAN, 5.0], [f32::NAN; 2], [1.0, 0.0]] {
        let array = Nifti::new(false).floats(112, &scale).read();
        assert_eq!((array.dtype(), values(&array)), (Dtype::I16, ramp(24)));
    }
    let array = Nifti::new(true).floats(112, &[-0.1, 5.0]).read();
    let wanted: Vec<_> = ramp(24).iter().map(|x| x * f64::from(-0.1_f32) + 5.0).collect();
    assert_eq!(
        (array.dtype(), array.stored_dtype(), values(&array)),
        (Dtype::F64, Dtype::I16, wanted)
    );
}

#[test]
fn the_sform_wins_with_a_warning_and_an_output_keeps_both() {
    let file = Nifti::new(false).with_qform();
    assert_eq!(file.clone().with_sform(QFORM).read().warnings(), [""; 0]);

    let file = file.with_sform(SFORM);
    let array = file.read();
    assert_affine(&array, SFORM);
    assert!(matches!(array.warnings(), [warning] if warning.contains("sform and qform disagree")));

    let folder = Folder::new();
    io::write(folder.path("b.nii"), array.grid(), &[0_u8; 24]).unwrap();
    let written = fs::read(folder.path("b.nii")).unwrap();
    assert_eq!(
        (&written[76..108], &written[252..328]),
        (&file.bytes[76..108], &file.bytes[252..328])
    );
}

#[test]
fn an_sform_of_zeros_gives_way_to_the_qform() {
    let array = Nifti::new(false).with_qform().with_sform([[0.0; 4]; 3]).read();
    assert_affine(&array, QFORM);
    assert_eq!(array.warnings().len(), 1);
}

#[test]
fn qfac_and_units_are_honoured() {
    let file = Nifti::new(false).with_qform();
    assert_affine(
        &file.clone().floats(76, &[-1.0]).read(),
        [QFORM[0], QFORM[1], [0.0, 0.0, -4.0, 30.0]],
    );
    // The high bits say that time is in seconds.
    for (code, factor) in [(1 | 8, 1e3), (2 | 8, 1.0), (3, 1e-3)] {
        let array = file.clone().with_sform(QFORM).set(123, &[[code]]).read();
        assert_affine(&array, QFORM.map(|row| row.map(|x| x * factor)));
    }
}

#[test]
fn a_file_with_neither_form_has_only_a_spacing() {
    let array = Nifti::new(false).read();
    assert!(!array.grid().geometry().unwrap().is_anatomical());
    assert_eq!(array.grid().millilitres(1000), Some(24.0));
}

#[test]
fn a_pair_is_read_by_either_name() {
    let mut header = Nifti::new(false).floats(108, &[0.0]).bytes[..348].to_vec();
    header[345] = b'i';
    let folder = Folder::new();
    folder.put("a.1.hdr", &header).put("a.1.img", ramp_bytes(24)).put("alone.hdr", &header);
    folder.put("B.HDR", &header).put("B.IMG.GZ", gzip(&ramp_bytes(24)));
    for name in ["a.1.hdr", "a.1.img", "B.HDR", "B.IMG.GZ"] {
        assert_eq!(values(&folder.read(name)), ramp(24));
    }
    folder.assert_refuses("alone.hdr", "alone.img");
}

pub fn second_version() -> Vec<u8> {
    let mut bytes = vec![0; 560];
    let mut set =
        |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
    set(0, &540_i32.to_be_bytes());
    set(4, b"n+2\0\r\n\x1a\n\0\x04\0\x10");
    set(16, &[3, 2, 3, 4].map(i64::to_be_bytes).concat());
    set(168, &560_i64.to_be_bytes());
    set(176, &[1.0, 100.0].map(f64::to_be_bytes).concat());
    set(348, &1_i32.to_be_bytes());
    set(400, &SFORM.map(|row| row.map(f64::to_be_bytes).concat()).concat());
    [bytes, big_endian_ramp_bytes(24)].concat()
}

#[test]
fn the_second_version_is_read() {
    let array = read("a.nii", second_version());
    assert_eq!(values(&array), ramp(124)[100..]);
    assert_affine(&array, SFORM);
}

#[test]
fn every_gzip_member_is_read_and_checked() {
    let bytes = Nifti::new(false).bytes;
    let mut members = [gzip(&bytes[..100]), gzip(&bytes[100..370]), gzip(&bytes[370..])].concat();
    assert_eq!(values(&read("a.nii.gz", &members)), ramp(24));

    assert_refused("a.nii.gz", gzip(&bytes[..380]), "cut short");
    let checksum = members.len() - 8;
    members[checksum] ^= 1;
    assert_refused("a.nii.gz", members, "checksum");
}

#[test]
fn colour_and_complex_data_and_negative_lengths_are_refused() {
    let file = || Nifti::new(false);
    assert_refused("a.nii", file().shorts(70, &[128, 24]).bytes, "colour");
    assert_refused("a.nii", file().shorts(70, &[32, 64]).bytes, "complex");
    assert_refused("a.nii", file().shorts(40, &[3, 2, -3, 4]).bytes, "impossible shape");
}

#[test]
fn a_file_of_frames_is_whole_until_one_is_asked_for() {
    let array = Nifti::new(false).shorts(40, &[4, 2, 3, 2, 2]).with_qform().read();
    assert_eq!((array.grid().frames(), values(&array)), (2, ramp(24)));
    assert_eq!(array.grid().millilitres(1), None);
    for array in [array.in_order(Order::C).unwrap(), array] {
        let second = array.frame(1).unwrap();
        assert_eq!(
            (second.grid().shape(), &values(&second)[..]),
            (&[2, 3, 2][..], &ramp(24)[12..])
        );
        assert_affine(&second, QFORM);
        assert!(array.frame(2).unwrap_err().to_string().contains("no frame 2"));
    }
}
