//! Where an attribute of one frame is found.

use std::io;

use dicom_core::Tag;

use super::attributes::*;
use super::dataset::Dataset;
use crate::io::error::refuse;

/// An enhanced image keeps attributes in functional groups: the frame's own, or ones that all
/// frames share. A classic image keeps them at the top of the file.
#[derive(Clone, Copy)]
pub struct Groups<'a> {
    own: Option<&'a Dataset>,
    shared: Option<&'a Dataset>,
    pub top: &'a Dataset,
}

impl<'a> Groups<'a> {
    /// The groups of each of the file's `frames`.
    pub fn of_frames(top: &'a Dataset, frames: usize) -> io::Result<impl Iterator<Item = Self>> {
        let own = top.items(PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE);
        if (1..frames).contains(&own.len()) {
            refuse!("has functional groups for only {} of its {frames} frames", own.len());
        }
        let shared = top.items(SHARED_FUNCTIONAL_GROUPS_SEQUENCE).first();
        Ok((0..frames).map(move |index| Self { own: own.get(index), shared, top }))
    }

    /// The nearest `group` that has one of `tags`.
    pub fn group(self, group: Tag, tags: &[Tag]) -> Option<&'a Dataset> {
        let parents = [self.own, self.shared, Some(self.top)].into_iter().flatten();
        let mut items = parents.filter_map(|parent| parent.items(group).first());
        items.find(|item| tags.iter().any(|&tag| item.has(tag)))
    }

    /// That group, or else the top of the file.
    pub fn find(self, group: Tag, tags: &[Tag]) -> &'a Dataset {
        self.group(group, tags).unwrap_or(self.top)
    }

    pub fn hint(self, group: Tag, tag: Tag) -> Option<f64> {
        self.find(group, &[tag]).hint(tag)
    }
}
