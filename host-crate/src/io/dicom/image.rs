//! One file that holds pixels, as its header describes it.

use std::io;
use std::sync::Arc;

use super::attributes::*;
use super::dataset::Dataset;
use super::frames::{self, Encoded};
use super::groups::Groups;
use super::header::{Header, PixelData};
use super::layout::Layout;
use super::moment::{Moment, date_and_time};
use super::plane::Plane;
use super::sources::Source;
use super::values::{self, Mapping, Table};
use crate::io::error::refuse;

pub struct Image {
    pub source: Arc<Source>,
    pub layout: Layout,
    pub frames: Vec<Frame>,
    pub padding: Option<[f64; 2]>,
    pub uid: Option<String>,
    /// The `ImageType`, which tells magnitude from phase.
    pub kind: Option<String>,
    /// The number of the acquisition, and when the image was made from it.
    pub acquisition: (Option<f64>, Option<(u32, f64)>),
    pub instance: Option<f64>,
    pub warnings: Vec<String>,
}

pub struct Frame {
    pub plane: Plane,
    pub mapping: Mapping,
    pub moment: Moment,
}

impl Image {
    pub fn new(source: Arc<Source>, dataset: &Dataset, pixels: &PixelData) -> io::Result<Self> {
        let mut warnings = Vec::new();
        let layout = Layout::new(dataset, pixels, &source, &mut warnings)?;
        let mut warn = |warning: &str| {
            if !warnings.iter().any(|known| known == warning) {
                warnings.push(warning.to_owned());
            }
        };
        let groups: Vec<_> = Groups::of_frames(dataset, layout.frames)?.collect();
        let table = Table::new(dataset, layout.dtype)?.map(Arc::new);
        let planes = Plane::of_frames(&groups, &mut warn)?;
        let frames = groups.into_iter().zip(planes).enumerate().map(|(index, (groups, plane))| {
            let mapping = Mapping::new(groups, table.as_ref(), &mut warn)?;
            Ok(Frame { plane, mapping, moment: Moment::new(groups, index) })
        });
        Ok(Self {
            frames: frames.collect::<io::Result<_>>()?,
            padding: values::padding(dataset, layout.dtype),
            uid: dataset.text(SOP_INSTANCE_UID),
            kind: dataset.text(IMAGE_TYPE),
            acquisition: (
                dataset.hint(ACQUISITION_NUMBER),
                date_and_time(dataset, CONTENT_DATE, CONTENT_TIME),
            ),
            instance: dataset.hint(INSTANCE_NUMBER),
            source,
            layout,
            warnings,
        })
    }

    /// About how much memory this takes.
    pub fn footprint(&self) -> usize {
        let table = self.frames.iter().find_map(|frame| match &frame.mapping {
            Mapping::Table(table) => Some(size_of_val(&table.entries[..])),
            Mapping::Linear(_) => None,
        });
        size_of_val(&self.frames[..]) + table.unwrap_or(0)
    }

    /// Opens the file again, and gives what `visit` does for each frame.
    pub fn visit<T: Send>(
        &self,
        visit: impl Fn(Encoded) -> io::Result<T> + Sync,
    ) -> io::Result<Vec<T>> {
        let decoded = self.source.open(|file| {
            if let Some(Header { dataset, pixels, .. }) = Header::read(file)?
                && let Some(pixels) = pixels?
                && Layout::new(&dataset, &pixels, &self.source, &mut Vec::new())? == self.layout
            {
                return frames::visit(pixels, self.layout, visit);
            }
            refuse!("changed while it was read")
        });
        decoded.map_err(|error| self.source.blame(&error))
    }
}
