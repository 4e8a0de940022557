//! What the stored numbers stand for.

use dicom_core::Tag;

use super::*;

fn rescale(slope: f64, intercept: f64) -> Dataset {
    let rescale = item().numbers(RESCALE_SLOPE, slope).numbers(RESCALE_INTERCEPT, intercept);
    item().items(PIXEL_VALUE_TRANSFORMATION_SEQUENCE, [rescale])
}

fn mapped(len: i16, map: impl Fn(f64) -> f64) -> Vec<f64> {
    ramp(len).into_iter().map(map).collect()
}

#[test]
fn a_dose_is_in_gray() {
    let dose = slice(0).numbers(DOSE_GRID_SCALING, "2.5e-1").numbers(RESCALE_SLOPE, 1);
    let array = read("a", dose.clone().text(DOSE_UNITS, "GY").bytes());
    assert_eq!((values(&array), array.warnings()), (mapped(24, |x| x / 4.0), &[][..]));
    assert_warns(&read("a", dose.text(DOSE_UNITS, "RELATIVE").bytes()), "not in gray");
}

#[test]
fn a_frames_own_rescale_comes_before_the_shared_one_and_that_before_the_files() {
    let shared = (frames(2).numbers(RESCALE_SLOPE, 9))
        .items(SHARED_FUNCTIONAL_GROUPS_SEQUENCE, [rescale(1.0, -1024.0)]);
    let own =
        shared.clone().items(PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, [item(), rescale(2.0, 1.0)]);
    for syntax in [IMPLICIT, EXPLICIT, BIG_ENDIAN] {
        let array = read("a", shared.file(syntax));
        assert_eq!(
            (array.stored_dtype(), values(&array)),
            (Dtype::U16, mapped(48, |x| x - 1024.0))
        );
        let wanted = mapped(48, |x| if x > 24.0 { 2.0 * x + 1.0 } else { x - 1024.0 });
        assert_eq!(values(&read("a", own.file(syntax))), wanted);
    }
    let short = shared.items(PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, [item()]);
    assert_refused("a", short.bytes(), "only 1 of its 2 frames");
}

#[test]
fn a_slope_of_zero_keeps_the_intercept() {
    let flat = slice(0).numbers(RESCALE_SLOPE, 0);
    assert_ramp(&read("a", flat.bytes()), &[6, 4, 1]);
    let array = read("a", flat.numbers(RESCALE_INTERCEPT, -1024).bytes());
    assert_eq!(values(&array), mapped(24, |x| x - 1024.0));
    assert_warns(&array, "RescaleSlope is 0");
}

#[test]
fn a_scale_that_is_not_applied_is_named() {
    let private = |dataset: Dataset, block: u16, creator| {
        let slope = 0.5_f32.to_le_bytes().into();
        dataset.text(Tag(0x2005, block), creator).plain(
            Tag(0x2005, block << 8 | 0x0E),
            "FL",
            4,
            slope,
        )
    };
    let philips = |dataset, block| private(dataset, block, "Philips MR Imaging DD 001");
    let group = item().text(Tag(0x2005, 0x14), "Philips MR Imaging DD 005");
    let group = group.items(Tag(0x2005, 0x140F), [philips(item(), 0x10)]);
    let real = |slope: f64| {
        let map = item().plain(REAL_WORLD_VALUE_SLOPE, "FD", 8, slope.to_le_bytes().into());
        slice(0).items(REAL_WORLD_VALUE_MAPPING_SEQUENCE, [map])
    };
    for (image, name) in [
        (philips(slice(0), 0x10), "Philips"),
        (philips(slice(0), 0x12), "Philips"),
        (slice(0).items(PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, [group]), "Philips"),
        (slice(0).numbers(Tag(0x7053, 0x1000), 0.001), "SUV"),
        (real(3.0), "RealWorldValue"),
    ] {
        for syntax in [IMPLICIT, EXPLICIT] {
            let array = read("a", image.file(syntax));
            assert_eq!(values(&array), ramp(24));
            assert_warns(&array, name);
        }
    }
    for harmless in [private(slice(0), 0x10, "Another vendor"), real(1.0)] {
        assert_ramp(&read("a", harmless.bytes()), &[6, 4, 1]);
    }
}

#[test]
fn a_modality_lut_is_applied_and_clamped_at_its_ends() {
    let with_table = |descriptor: [u16; 3], entries: &[u16]| {
        let table = item().words(LUT_DESCRIPTOR, descriptor).words(LUT_DATA, entries.to_vec());
        let pixels = (-4..20_i16).map(i16::cast_unsigned);
        slice(0).bits(16, 16, true).pixels(pixels).items(MODALITY_LUT_SEQUENCE, [table]).bytes()
    };
    let first = (-2_i16).cast_unsigned();
    for (bits, entries) in [(16, &[9, 7, 5, 3][..]), (8, &[9, 7, 5, 3]), (8, &[0x0709, 0x0305])] {
        let array = read("a", with_table([4, first, bits], entries));
        assert_eq!(array.dtype(), Dtype::U16);
        assert_eq!(values(&array)[..7], [9.0, 9.0, 9.0, 7.0, 5.0, 3.0, 3.0]);
    }
    assert_refused("a", with_table([0, 0, 16], &[1, 2]), "2 of the 65536 entries");
}

#[test]
fn declared_padding_is_left_out_of_otsu() {
    let stored = |n: usize| [-3024_i16, -3000, -3024, -1000, -990, 40][n % 6].cast_unsigned();
    let padded = |slice: Dataset| {
        let [value, limit] = [-3000_i16, -3024].map(|end| [end.cast_unsigned()]);
        (slice.bits(16, 16, true).pixels((0..24).map(stored)))
            .words(PIXEL_PADDING_VALUE, value)
            .words(PIXEL_PADDING_RANGE_LIMIT, limit)
    };
    for slope in [1.0, 0.5] {
        let array = series_of(|slice, _| padded(slice).numbers(RESCALE_SLOPE, slope)).read("");
        let level = array.otsu(&cpu()).unwrap().to_f64() / slope;
        assert!((-995.0..40.0).contains(&level), "{level}");
        assert!(
            breakeven::volume::otsu(&cpu(), &array.values()).unwrap().to_f64() / slope < -1000.0
        );
        assert_eq!(cpu().reduce(array.is_padding().unwrap().count()).unwrap(), 36);
    }
    let blank = read("a", slice(0).pixels([7; 24]).words(PIXEL_PADDING_VALUE, [7]).bytes());
    assert_eq!(blank.otsu(&cpu()).unwrap(), 7.into());
    let uneven = series_of(|slice, index| padded(slice).numbers(RESCALE_SLOPE, index + 1));
    assert_warns(&uneven.read(""), "padding");
}

#[test]
fn slices_may_differ_in_their_type() {
    let array = series_of(|slice, index| slice.bits(16, 16, index == 1)).read("");
    assert_ramp(&array, &[6, 4, 3]);
}
