//! What the stored numbers of a frame stand for.

use std::io;
use std::sync::Arc;

use super::attributes::*;
use super::dataset::Dataset;
use super::groups::Groups;
use crate::Dtype;
use crate::io::error::refuse;
use crate::volume::Scale;

#[derive(Clone, PartialEq)]
pub enum Mapping {
    Linear(Option<Scale>),
    Table(Arc<Table>),
}

/// A modality lookup table. Numbers beyond its ends get the entry at that end.
#[derive(PartialEq)]
pub struct Table {
    first: f64,
    pub entries: Vec<u16>,
}

impl Mapping {
    /// The mapping of one frame of a file that may have a `table`.
    pub fn new(
        groups: Groups,
        table: Option<&Arc<Table>>,
        warn: &mut impl FnMut(&str),
    ) -> io::Result<Self> {
        let mapping = match (scale(groups, warn)?, table) {
            (None, Some(table)) => Self::Table(table.clone()),
            (scale, table) => {
                if table.is_some() {
                    warn("has both a rescale and a modality LUT; only the rescale is applied");
                }
                Self::Linear(scale)
            }
        };
        mapping.warn_of_other_scales(groups, warn);
        Ok(mapping)
    }

    #[inline]
    pub fn value(&self, stored: f64) -> f64 {
        match self {
            Self::Linear(None) => stored,
            Self::Linear(Some(scale)) => stored * scale.slope + scale.intercept,
            Self::Table(table) => {
                let index = ((stored - table.first) as usize).min(table.entries.len() - 1);
                table.entries[index].into()
            }
        }
    }

    /// Other readers leave these alone too, so that to apply them would part our values from theirs.
    fn warn_of_other_scales(&self, groups: Groups, warn: &mut impl FnMut(&str)) {
        if groups.find(PHILIPS_FRAME_SEQUENCE, &[PHILIPS_SCALE_SLOPE]).has(PHILIPS_SCALE_SLOPE) {
            warn(
                "Philips's private scale slope (2005,100E) is not applied, so the values are those \
                 on the console, and cannot be compared between scans",
            );
        }
        if groups.top.has(PHILIPS_SUV_SCALE) || groups.top.has(PHILIPS_ACTIVITY_SCALE) {
            warn("Philips's private scale to SUV or activity (7053,1000 or 1009) is not applied");
        }
        let real = groups.find(REAL_WORLD_VALUE_MAPPING_SEQUENCE, &[REAL_WORLD_VALUE_SLOPE]);
        if let Some(slope) = real.hint(REAL_WORLD_VALUE_SLOPE) {
            let intercept = real.hint(REAL_WORLD_VALUE_INTERCEPT).unwrap_or(0.0);
            let is_near = |a: f64, b: f64| (a - b).abs() <= 1e-4 * a.abs().max(b.abs());
            let (at_zero, step) = (self.value(0.0), self.value(1.0) - self.value(0.0));
            if !is_near(intercept, at_zero) || !is_near(slope, step) {
                warn("its RealWorldValueMappingSequence gives other units, and is not applied");
            }
        }
    }
}

fn scale(groups: Groups, warn: &mut impl FnMut(&str)) -> io::Result<Option<Scale>> {
    if let Some(step) = groups.top.number(DOSE_GRID_SCALING)? {
        if step == 0.0 {
            warn("DoseGridScaling is 0, so the values are left as they are stored");
        } else if groups.top.text(DOSE_UNITS).is_some_and(|units| units == "RELATIVE") {
            warn("DoseUnits is RELATIVE, so the values are not in gray");
        }
        return Ok(Scale::stated(step, 0.0));
    }
    let rescale =
        groups.find(PIXEL_VALUE_TRANSFORMATION_SEQUENCE, &[RESCALE_SLOPE, RESCALE_INTERCEPT]);
    let (slope, intercept) = (rescale.number(RESCALE_SLOPE)?, rescale.number(RESCALE_INTERCEPT)?);
    let intercept = intercept.unwrap_or(0.0);
    if slope == Some(0.0) && intercept != 0.0 {
        warn("RescaleSlope is 0; it is taken as 1, and the intercept is applied");
    }
    Ok(Scale::stated(slope.filter(|&slope| slope != 0.0).unwrap_or(1.0), intercept))
}

impl Table {
    pub fn new(dataset: &Dataset, dtype: Dtype) -> io::Result<Option<Self>> {
        let Some(item) = dataset.items(MODALITY_LUT_SEQUENCE).first() else { return Ok(None) };
        let [len, first, bits] = item.words(LUT_DESCRIPTOR)[..] else {
            refuse!("its modality LUT has no descriptor of three numbers");
        };
        let (len, mut entries) =
            (if len == 0 { 1 << 16 } else { len.into() }, item.words(LUT_DATA));
        // Entries of 8 bits should lie two in a word, but often have one each.
        if bits <= 8 && entries.len() < len {
            entries = entries.iter().flat_map(|word| word.to_le_bytes().map(u16::from)).collect();
        }
        if entries.len() < len {
            refuse!("its modality LUT has {} of the {len} entries that it declares", entries.len());
        }
        entries.truncate(len);
        Ok(Some(Self { first: as_stored(first, dtype), entries }))
    }
}

/// An attribute that has the sign of the pixels, whichever type its writer gave it.
fn as_stored(word: u16, dtype: Dtype) -> f64 {
    if dtype.is_signed() { word.cast_signed().into() } else { word.into() }
}

/// The least and the greatest stored number that marks a pixel as outside the image.
pub fn padding(dataset: &Dataset, dtype: Dtype) -> Option<[f64; 2]> {
    let [value, limit] = match dtype {
        Dtype::F32 => {
            [FLOAT_PIXEL_PADDING_VALUE, FLOAT_PIXEL_PADDING_RANGE_LIMIT].map(|it| dataset.hint(it))
        }
        Dtype::F64 => [DOUBLE_FLOAT_PIXEL_PADDING_VALUE, DOUBLE_FLOAT_PIXEL_PADDING_RANGE_LIMIT]
            .map(|tag| dataset.hint(tag)),
        _ => [PIXEL_PADDING_VALUE, PIXEL_PADDING_RANGE_LIMIT]
            .map(|tag| dataset.words(tag).first().map(|&word| as_stored(word, dtype))),
    };
    let (value, limit) = (value?, limit.or(value)?);
    Some([value.min(limit), value.max(limit)])
}
