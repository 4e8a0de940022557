use super::*;

pub fn header(more: &str) -> String {
    format!("NRRD0004\n# a note\ntype: short\ndimension: 3\nsizes: 2 3 4\nmine:=a: b\n{more}\n")
}

pub const PLACED: &str = "space: left-posterior-superior\nspace origin: (10, 20, 30)\n\
                          space directions: (0,2,0) (3,0,0) (0,0,4)\n";
pub const RAW: &str = "endian: little\nencoding: raw\n";

pub fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn ramp_text() -> String {
    (1..=24).map(|x| format!("{x}{}", if x % 2 == 0 { "\n" } else { " " })).collect()
}

#[test]
fn every_encoding_and_skip_gives_the_same_values() {
    let data = big_endian_ramp_bytes(24);
    let late = join("abc", &data);
    let cases = [
        ("raw", data.clone()),
        ("gzip", gzip(&data)),
        ("bz2", bzip2(&data)),
        ("ASCII", ramp_text().into_bytes()),
        ("raw\nbyte skip: 3", late.clone()),
        ("raw\nbyte skip: -1", late.clone()),
        ("gzip\nbyteskip: -1", gzip(&late)),
        ("gzip\nline skip: 2\nbyte skip: 3", join("one\ntwo\n", &gzip(&late))),
        ("text\nline skip: 1", join("a title\n", ramp_text().as_bytes())),
    ];
    for (encoding, data) in cases {
        let fields = format!("endian: big\nencoding: {encoding}\n");
        let folder = Folder::new();
        folder.put("a.nrrd", join(&header(&fields), &data)).put("the data", &data);
        folder.put("a.nhdr", header(&format!("{fields}data file: the data")));
        for array in [folder.read("a.nrrd"), folder.read("a.nhdr")] {
            assert_eq!(
                (array.grid().shape(), values(&array)),
                (&[2, 3, 4][..], ramp(24)),
                "{encoding}"
            );
        }
    }
}

#[test]
fn a_header_may_be_typed_loosely() {
    let clean = header(&format!("{RAW}data file: data\n{PLACED}"));
    let folder = Folder::new();
    let wanted = folder
        .put("data", ramp_bytes(24))
        .put("DATA", ramp_bytes(24))
        .put("a.nhdr", &clean)
        .read("a.nhdr");
    let loose = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n\n"),
        clean.to_uppercase(),
        clean.replace("space origin", "space_origin").replace("data file", "data-file"),
        format!("\u{feff}{clean}"),
    ];
    for text in loose {
        let array = folder.put("b.nhdr", &text).read("b.nhdr");
        assert_eq!((array.grid(), values(&array)), (wanted.grid(), ramp(24)), "{text:?}");
        assert_eq!(array.warnings(), [""; 0]);
    }
    let utf16: Vec<_> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused("a.nhdr", utf16, "UTF-16");
}

#[test]
fn a_mistyped_field_gets_a_warning() {
    let array = with_axes("2 3 2", "spacing: 1 2 5\nsample units: HU");
    assert_eq!(array.warnings(), ["NRRD has no field \"spacing\", so it is ignored"]);
}

#[test]
fn the_space_and_its_units_are_honoured() {
    let placed =
        |fields: &str| read("a.nrrd", join(&header(&format!("{RAW}{fields}")), &ramp_bytes(24)));
    let rows = |x: f64, y: f64, z: f64| {
        [
            [0.0, 3.0 * x, 0.0, 10.0 * x],
            [2.0 * y, 0.0, 0.0, 20.0 * y],
            [0.0, 0.0, 4.0 * z, 30.0 * z],
        ]
    };
    assert_affine(&placed(PLACED), rows(-1.0, -1.0, 1.0));
    assert_affine(
        &placed(&PLACED.replace("left-posterior", "right-anterior")),
        rows(1.0, 1.0, 1.0),
    );
    assert_affine(&placed(&PLACED.replace("left-posterior-superior", "LAS")), rows(-1.0, 1.0, 1.0));
    let centimetres = format!("{PLACED}space units: \"cm\" \"cm\" \"cm\"\n");
    assert_affine(&placed(&centimetres), rows(-10.0, -10.0, 10.0));
    assert_eq!(placed("spacings: 1 2 5\n").grid().millilitres(100), Some(1.0));
    assert_eq!(placed("").grid().geometry(), None);
}

#[test]
fn a_list_axis_that_comes_first_counts_frames() {
    let header = format!(
        "NRRD0004\ntype: int16\ndimension: 4\nsizes: 2 3 1 2\nkinds: list domain domain domain\n{RAW}{}\n",
        PLACED.replace("directions:", "directions: none")
    );
    let array = read("a.nrrd", join(&header, &ramp_bytes(12)));
    assert_eq!(array.grid().shape(), [3, 1, 2, 2]);
    assert_eq!(values(&array.frame(1).unwrap()), [2.0, 4.0, 6.0, 8.0, 10.0, 12.0]);
}

#[test]
fn what_cannot_be_read_is_named() {
    let cases = [
        ("encoding: raw\n", "`endian`"),
        ("endian: little\nencoding: hex\n", "\"hex\""),
        ("kinds: RGB-color domain domain\n", "colour"),
        ("kinds: complex domain domain\n", "complex"),
        ("sizes: 4 3 2\n", "twice"),
        ("spacings: 1,5 1 1\n", "`spacings`"),
        ("data file: slice%03d.raw 1 4 1\n", "list of files"),
        ("encoding: text\n", "declares 24 values"),
    ];
    for (fields, cause) in cases {
        assert_refused("a.nrrd", join(&header(fields), b"1 2 3"), cause);
    }
    assert_refused("a.nhdr", header("data file: gone.raw"), "gone.raw");
    let text = ramp_text().replace("17", "1.7");
    assert_refused("a.nrrd", header("encoding: text\n") + &text, "value 17");
}

fn with_axes(sizes: &str, more: &str) -> Array {
    let axes = sizes.split(' ').count();
    let header =
        format!("NRRD0004\ntype: int16\ndimension: {axes}\nsizes: {sizes}\n{RAW}{more}\n\n");
    read("a.nrrd", join(&header, &ramp_bytes(12)))
}

#[test]
fn kinds_say_which_axes_are_space() {
    let in_time = "\nspace dimension: 4\nspace directions: (0,0,0,1) (2,0,0,0) (0,2,0,0) (0,0,2,0)";
    for kind in ["list", "time"] {
        for more in ["", "\nspacings: 1 2 2 2", in_time] {
            let array = with_axes("2 3 1 2", &format!("kinds: {kind} domain domain domain{more}"));
            assert_eq!(values(&array.frame(1).unwrap()), [2.0, 4.0, 6.0, 8.0, 10.0, 12.0]);
            assert_eq!(
                array.grid().geometry().map(|it| it.spacing()),
                (!more.is_empty()).then_some([2.0; 3])
            );
        }
    }
    assert_eq!(with_axes("2 3 2", "kinds: domain domain time").grid().shape(), [2, 3, 1, 2]);
}

#[test]
fn the_ends_of_the_axes_place_the_samples() {
    let rows = [[-2.0, 0.0, 0.0, -11.0], [0.0, -4.0, 0.0, -20.0], [0.0, 0.0, 6.0, 33.0]];
    for steps in ["spacings: 2 4 6", "axis maxs: 14 28 42"] {
        let fields = format!("axis mins: 10 20 30\ncenters: cell node ???\n{steps}");
        assert_affine(&with_axes("2 3 2", &fields), rows);
    }
}

#[test]
fn the_time_step_passes_between_formats() {
    let fields =
        "kinds: time domain domain domain\nspacings: 2.5 1 1 1\nunits: \"ms\" \"\" \"\" \"\"";
    let (folder, array) = (Folder::new(), with_axes("2 3 1 2", fields));
    io::write(folder.path("a.nii"), array.grid(), &[0_u8; 12]).unwrap();
    let nifti = fs::read(folder.path("a.nii")).unwrap();
    assert_eq!((&nifti[92..96], nifti[123]), (&2.5_f32.to_ne_bytes()[..], 2 | 16));

    io::write(folder.path("b.nrrd"), folder.read("a.nii").grid(), &[0_u8; 12]).unwrap();
    let nrrd = String::from_utf8_lossy(&fs::read(folder.path("b.nrrd")).unwrap()).into_owned();
    assert!(nrrd.contains("spacings: 1 1 1 2.5\nunits: \"\" \"\" \"\" \"ms\"\n"), "{nrrd}");
}
