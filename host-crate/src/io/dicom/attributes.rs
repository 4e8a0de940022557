//! The attributes that are read. No other is ever held in memory, and so none that identifies a
//! patient can reach an output.

use dicom_core::Tag;
pub use dicom_dictionary_std::tags::*;

use super::dataset::Dataset;

pub const PHILIPS_SCALE_SLOPE: Tag = Tag(0x2005, 0x100E);
pub const PHILIPS_FRAME_SEQUENCE: Tag = Tag(0x2005, 0x140F);
pub const PHILIPS_SUV_SCALE: Tag = Tag(0x7053, 0x1000);
pub const PHILIPS_ACTIVITY_SCALE: Tag = Tag(0x7053, 0x1009);

/// Private attributes in their usual blocks, and the creator that reserves each block.
const PRIVATE: [(Tag, &str); 4] = [
    (PHILIPS_SCALE_SLOPE, "philips mr imaging dd 001"),
    (PHILIPS_FRAME_SEQUENCE, "philips mr imaging dd 005"),
    (PHILIPS_SUV_SCALE, "philips pet private group"),
    (PHILIPS_ACTIVITY_SCALE, "philips pet private group"),
];

#[rustfmt::skip]
const SEQUENCES: &[Tag] = &[
    DIRECTORY_RECORD_SEQUENCE, MODALITY_LUT_SEQUENCE, DETECTOR_INFORMATION_SEQUENCE,
    SHARED_FUNCTIONAL_GROUPS_SEQUENCE, PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE,
    // Functional groups.
    PIXEL_MEASURES_SEQUENCE, PLANE_POSITION_SEQUENCE, PLANE_ORIENTATION_SEQUENCE,
    PIXEL_VALUE_TRANSFORMATION_SEQUENCE, REAL_WORLD_VALUE_MAPPING_SEQUENCE, FRAME_CONTENT_SEQUENCE,
    CARDIAC_SYNCHRONIZATION_SEQUENCE, RESPIRATORY_SYNCHRONIZATION_SEQUENCE, MR_ECHO_SEQUENCE,
    MR_DIFFUSION_SEQUENCE, SEGMENT_IDENTIFICATION_SEQUENCE, FRAME_PIXEL_DATA_PROPERTIES_SEQUENCE,
    PHILIPS_FRAME_SEQUENCE,
];

#[rustfmt::skip]
const VALUES: &[Tag] = &[
    // The file and its series.
    MEDIA_STORAGE_SOP_CLASS_UID, TRANSFER_SYNTAX_UID, REFERENCED_FILE_ID, SPECIFIC_CHARACTER_SET,
    IMAGE_TYPE, SOP_CLASS_UID, SOP_INSTANCE_UID, MODALITY, SERIES_DESCRIPTION, SERIES_INSTANCE_UID,
    SERIES_NUMBER,
    // Pixels.
    SAMPLES_PER_PIXEL, PHOTOMETRIC_INTERPRETATION, NUMBER_OF_FRAMES, ROWS, COLUMNS, BITS_ALLOCATED,
    BITS_STORED, HIGH_BIT, PIXEL_REPRESENTATION,
    // Values.
    RESCALE_SLOPE, RESCALE_INTERCEPT, LUT_DESCRIPTOR, LUT_DATA, DOSE_GRID_SCALING, DOSE_UNITS,
    REAL_WORLD_VALUE_SLOPE, REAL_WORLD_VALUE_INTERCEPT, PIXEL_PADDING_VALUE,
    PIXEL_PADDING_RANGE_LIMIT, FLOAT_PIXEL_PADDING_VALUE, FLOAT_PIXEL_PADDING_RANGE_LIMIT,
    DOUBLE_FLOAT_PIXEL_PADDING_VALUE, DOUBLE_FLOAT_PIXEL_PADDING_RANGE_LIMIT, PHILIPS_SCALE_SLOPE,
    PHILIPS_SUV_SCALE, PHILIPS_ACTIVITY_SCALE,
    // Space.
    IMAGE_POSITION_PATIENT, IMAGE_ORIENTATION_PATIENT, PIXEL_SPACING, IMAGER_PIXEL_SPACING,
    NOMINAL_SCANNED_PIXEL_SPACING, IMAGE_PLANE_PIXEL_SPACING, SLICE_THICKNESS,
    SPACING_BETWEEN_SLICES, GRID_FRAME_OFFSET_VECTOR, SLICE_LOCATION_VECTOR, SLICE_VECTOR,
    FRAME_INCREMENT_POINTER,
    // Time, and what else tells images at one position apart.
    TEMPORAL_POSITION_IDENTIFIER, TEMPORAL_POSITION_INDEX, NOMINAL_PERCENTAGE_OF_CARDIAC_PHASE,
    NOMINAL_PERCENTAGE_OF_RESPIRATORY_PHASE, ACQUISITION_DATE, ACQUISITION_TIME,
    ACQUISITION_DATE_TIME, FRAME_ACQUISITION_DATE_TIME, TRIGGER_TIME,
    NOMINAL_CARDIAC_TRIGGER_DELAY_TIME, FRAME_REFERENCE_TIME, FRAME_TIME, REFERENCED_SEGMENT_NUMBER,
    ECHO_NUMBERS, ECHO_TIME, EFFECTIVE_ECHO_TIME, DIFFUSION_B_VALUE, ACQUISITION_NUMBER,
    CONTENT_DATE, CONTENT_TIME, INSTANCE_NUMBER,
];

pub fn is_read_as_sequence(tag: Tag) -> bool {
    SEQUENCES.contains(&tag)
}

pub fn is_read_as_value(tag: Tag) -> bool {
    let is_creator = (0x10..=0xFF).contains(&tag.element())
        && PRIVATE.iter().any(|(private, _)| private.group() == tag.group());
    is_creator || VALUES.contains(&tag)
}

/// The tag that the element `tag` of `dataset` goes by here. A private block may lie anywhere in
/// its group, and another vendor's may lie in its usual place.
pub fn usual_tag(tag: Tag, dataset: &Dataset) -> Option<Tag> {
    let Tag(group, element) = tag;
    if group.is_multiple_of(2) || element < 0x1000 {
        return Some(tag);
    }
    let is_like = |usual: Tag| usual.group() == group && usual.element() as u8 == element as u8;
    let &(usual, creator) = PRIVATE.iter().find(|&&(usual, _)| is_like(usual))?;
    let is_ours = match dataset.text(Tag(group, element >> 8)) {
        Some(stated) => stated.eq_ignore_ascii_case(creator),
        // Some anonymisers drop the creator.
        None => tag == usual && usual != PHILIPS_FRAME_SEQUENCE,
    };
    is_ours.then_some(usual)
}
