//! Where slices and frames lie, in space and in time.

use super::*;

const PLACE: [dicom_core::Tag; 2] = [IMAGE_POSITION_PATIENT, IMAGE_ORIENTATION_PATIENT];

/// The values of `slices` of a series that counts up from 1.
fn in_order(slices: &[usize]) -> Vec<f64> {
    slices.iter().flat_map(|&index| ramp(240)[24 * index..][..24].to_vec()).collect()
}

fn enhanced(own: Vec<Dataset>) -> Dataset {
    let orientation = item().numbers(IMAGE_ORIENTATION_PATIENT, r"1\0\0\0\1\0");
    let shared = (item().items(PLANE_ORIENTATION_SEQUENCE, [orientation]))
        .items(PIXEL_MEASURES_SEQUENCE, [item().numbers(PIXEL_SPACING, r"0.5\0.75")]);
    (frames(own.len() as u16).without(&PLACE).without(&[PIXEL_SPACING]))
        .items(SHARED_FUNCTIONAL_GROUPS_SEQUENCE, [shared])
        .items(PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, own)
}

fn placed(z: f64) -> Dataset {
    item().items(PLANE_POSITION_SEQUENCE, [item().at(z)])
}

#[test]
fn enhanced_frames_lie_where_their_groups_say() {
    let array = read("a", enhanced([5.0, 0.0, 2.5].map(placed).into()).bytes());
    assert_eq!(values(&array), in_order(&[1, 2, 0]));
    assert_affine(&array, AXIAL);
    let gap = enhanced([0.0, 2.5, 7.5].map(placed).into()).bytes();
    assert_refused("a", gap, "between frame 1 and frame 2 is 5.000 mm, from 2.500 to 7.500 mm");

    let timed = [(0.0, 2), (0.0, 1), (2.5, 1), (2.5, 2)].map(|(z, time): (f64, u32)| {
        let content = item().plain(TEMPORAL_POSITION_INDEX, "UL", 4, time.to_le_bytes().into());
        placed(z).items(FRAME_CONTENT_SEQUENCE, [content])
    });
    let array = read("a", enhanced(timed.into()).bytes());
    assert_eq!(
        (array.grid().shape(), values(&array)),
        (&[6, 4, 2, 2][..], in_order(&[1, 2, 0, 3]))
    );
}

#[test]
fn classic_frames_lie_where_their_offsets_or_spacing_say() {
    let detector = item().at(0.0).numbers(IMAGE_ORIENTATION_PATIENT, r"1\0\0\0\1\0");
    let nuclear = frames(3).without(&PLACE).items(DETECTOR_INFORMATION_SEQUENCE, [detector]);
    for (image, order) in [
        (frames(3).numbers(GRID_FRAME_OFFSET_VECTOR, r"0\2.5\5"), [0, 1, 2]),
        (frames(3).at(5.0).numbers(GRID_FRAME_OFFSET_VECTOR, r"5\2.5\0"), [2, 1, 0]),
        (frames(3).at(5.0).numbers(SPACING_BETWEEN_SLICES, -2.5), [2, 1, 0]),
        (nuclear.numbers(SPACING_BETWEEN_SLICES, 2.5).words(SLICE_VECTOR, [1, 3, 2]), [0, 2, 1]),
    ] {
        let array = read("a", image.bytes());
        assert_eq!((values(&array), array.warnings()), (in_order(&order), &[][..]));
        assert_affine(&array, AXIAL);
    }
    assert_warns(&read("a", frames(3).bytes()), "1 mm is assumed");
    let uneven = frames(3).numbers(GRID_FRAME_OFFSET_VECTOR, r"0\2\6").bytes();
    assert_refused("a", uneven, "not evenly spaced");
}

#[test]
fn a_cine_has_frames_in_time() {
    let cine = frames(3).words(FRAME_INCREMENT_POINTER, [0x0018, 0x1063]).numbers(FRAME_TIME, 40);
    let array = read("a", cine.bytes());
    assert_ramp(&array, &[6, 4, 1, 3]);
    assert_eq!(time_step(&array), (40.0, 2 | 16));
}

/// The step in time, and the code of the units, that a NIfTI output gets.
fn time_step(array: &Array) -> (f32, u8) {
    let folder = Folder::new();
    io::write(folder.path("a.nii"), array.grid(), &values(array)).unwrap();
    let file = fs::read(folder.path("a.nii")).unwrap();
    (f32::from_ne_bytes(*file[92..].first_chunk().unwrap()), file[123])
}

#[test]
fn images_need_no_geometry() {
    let array = read("a", frames(2).without(&PLACE).without(&[PIXEL_SPACING]).bytes());
    assert_ramp(&array, &[6, 4, 2]);
    assert_eq!(array.grid().geometry(), None);

    let array = series_of(|slice, _| slice.without(&PLACE).numbers(SLICE_THICKNESS, 2.5)).read("");
    let geometry = array.grid().geometry().unwrap();
    assert_eq!((geometry.spacing(), geometry.is_anatomical()), ([0.75, 0.5, 2.5], false));
    assert_eq!(values(&array), ramp(72));
    assert_warns(&array, "InstanceNumber");

    let mixed = |slice: Dataset, index| if index == 2 { slice.without(&PLACE[..1]) } else { slice };
    series_of(mixed).assert_refuses("", "ImagePositionPatient");
}

#[test]
fn orientation_and_position_may_be_rounded() {
    let rounded = |slice: Dataset, index: u16| {
        let cosines = [r"1\0\0\0\1\0", r"0.9999\0.0005\0\-0.0005\1\0", r"1\-0\0\0\1.0001\1e-5"];
        let slice = slice.numbers(IMAGE_ORIENTATION_PATIENT, cosines[usize::from(index)]);
        slice.at([0.0, 2.51, 5.0][usize::from(index)])
    };
    assert_ramp(&series_of(rounded).read(""), &[6, 4, 3]);
    let aside = |slice: Dataset, index| match index {
        1 => slice.numbers(IMAGE_POSITION_PATIENT, r"3\0\2.5"),
        _ => slice,
    };
    series_of(aside).assert_refuses("", "\"c\" lies 3.000 mm out of line");
}

/// Two positions at three times. Neither names nor instance numbers are in the order of time.
fn in_time(stamp: impl Fn(Dataset, usize) -> Dataset) -> Folder {
    let folder = Folder::new();
    for index in 0..6 {
        let z = 2.5 * f64::from(index % 2) + 0.001 * f64::from(index / 2);
        let slice = slice(index).at(z).numbers(INSTANCE_NUMBER, 9 - index);
        folder.put(&format!("{}", 9 - index), stamp(slice, usize::from(index / 2)).bytes());
    }
    folder
}

#[test]
fn repeated_positions_are_frames_in_the_order_of_time() {
    type Stamp = fn(Dataset, usize) -> Dataset;
    let stamps: [Stamp; 5] = [
        |slice, time| slice.numbers(TEMPORAL_POSITION_IDENTIFIER, 9 + time),
        |slice, time| slice.numbers(TRIGGER_TIME, 80 * time),
        |slice, time| slice.numbers(ACQUISITION_NUMBER, time),
        |slice, time| slice.text(CONTENT_TIME, ["09", "09:30:00", "1000"][time]),
        |slice, time| {
            let (date, time) = [(1, "235959"), (2, "000000.5"), (2, "000002")][time];
            slice.text(ACQUISITION_DATE, 20240100 + date).text(ACQUISITION_TIME, time)
        },
    ];
    for stamp in stamps {
        let array = in_time(stamp).read("");
        assert_ramp(&array, &[6, 4, 2, 3]);
        assert_eq!(values(&array.frame(1).unwrap()), in_order(&[2, 3]));
        assert_affine(&array, AXIAL);
    }
    let timed = in_time(|it, time| it.text(ACQUISITION_TIME, ["095958", "100000", "100002"][time]));
    assert_eq!(time_step(&timed.read("")), (2.0, 2 | 8));
    assert_warns(&in_time(|slice, echo| slice.numbers(ECHO_NUMBERS, echo)).read(""), "echo");
}

#[test]
fn blank_time_points_are_not_taken_for_copies() {
    let blank = in_time(|slice, _| slice.pixels([0; 24]));
    assert_eq!(blank.read("").grid().shape(), [6, 4, 2, 3]);
}

#[test]
fn frames_that_are_not_whole_or_have_no_order_are_refused() {
    let folder = in_time(|slice, time| slice.numbers(TRIGGER_TIME, time));
    fs::remove_file(folder.path("4")).unwrap();
    folder.assert_refuses("", "which has 3 images, but that of \"8\" has 2");
    in_time(|slice, _| slice.without(&[INSTANCE_NUMBER])).assert_refuses("", "which comes first");
}

#[test]
fn slices_with_no_position_lie_their_stated_spacing_apart() {
    let overlapping = series_of(|slice, _| {
        slice.without(&PLACE).numbers(SLICE_THICKNESS, 5).numbers(SPACING_BETWEEN_SLICES, 2)
    });
    assert_eq!(overlapping.read("").grid().geometry().unwrap().spacing(), [0.75, 0.5, 2.0]);
}

#[test]
fn thin_slices_may_be_rounded_to_one_decimal_but_may_not_be_missing() {
    let at = |places: &[f64]| {
        let folder = Folder::new();
        for (index, &z) in (0_u16..).zip(places) {
            folder.put(&index.to_string(), slice(index).at(z).bytes());
        }
        folder
    };
    // From 0.04 mm, in steps of 0.625 mm.
    let array = at(&[0.0, 0.7, 1.3, 1.9, 2.5]).read("");
    assert_affine(&array, [AXIAL[0], AXIAL[1], [0.0, 0.0, 0.625, 0.0]]);
    assert_warns(&array, "0.075 mm off an even spacing");
    at(&[0.0, 0.1, 0.3, 0.4]).assert_refuses("", "not evenly spaced");
}

#[test]
fn air_is_not_taken_for_a_copy_when_time_points_share_their_instance_numbers() {
    let folder = Folder::new();
    for index in 0..4_u16 {
        let (position, time) = (index % 2, index / 2);
        let image = (slice(index).at(2.5 * f64::from(position)))
            .numbers(INSTANCE_NUMBER, position)
            .text(CONTENT_TIME, 10 + time);
        let image = if position == 0 { image.pixels([0; 24]) } else { image };
        folder.put(&index.to_string(), image.bytes());
    }
    let array = folder.read("");
    assert_eq!(array.grid().shape(), [6, 4, 2, 2]);
    assert_eq!(values(&array)[72..], in_order(&[3]));
}
