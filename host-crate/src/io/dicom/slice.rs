//! One frame of one file, on its way into a volume.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{fmt, io};

use rayon::prelude::*;

use super::frames::Encoded;
use super::image::{Frame, Image};
use crate::vector::Vector;

#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub image: &'a Image,
    /// The place of the image in its series, and of this frame in the image.
    pub file: usize,
    pub index: usize,
    pub position: Vector,
}

impl<'a> Slice<'a> {
    pub fn all_of(images: &[&'a Image]) -> Vec<Self> {
        let slices = images.iter().enumerate().flat_map(|(file, &image)| {
            let positions = image.frames.iter().map(|frame| frame.plane.position());
            positions.enumerate().map(move |(index, position)| Self {
                image,
                file,
                index,
                position,
            })
        });
        slices.collect()
    }

    pub fn frame(self) -> &'a Frame {
        &self.image.frames[self.index]
    }

    /// When and how the slice was taken.
    fn occasion(self) -> impl PartialOrd {
        (self.frame().moment, &self.image.kind, self.image.acquisition.0)
    }

    /// The order of two slices at one position.
    pub fn order(&self, other: &Self) -> Ordering {
        let key = |it: &Self| (it.occasion(), it.image.acquisition.1, it.image.instance, it.index);
        key(self).partial_cmp(&key(other)).expect("every number in a header is finite")
    }
}

impl fmt::Display for Slice<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.image.source.file_name(), self.image.frames.len()) {
            ("", _) => write!(formatter, "frame {}", self.index),
            (name, 1) => write!(formatter, "{name:?}"),
            (name, _) => write!(formatter, "frame {} of {name:?}", self.index),
        }
    }
}

/// What has to agree, besides the occasion and the pixels, for one slice to be a copy of another.
/// The pixels alone cannot tell, since a slice of air is the same at every time point.
#[derive(Clone, Copy)]
pub enum Identity {
    Uid,
    InstanceNumber,
    Any,
}

impl Identity {
    fn of(self, slice: Slice<'_>) -> Option<(Option<&str>, u64, usize)> {
        let (uid, instance) = match self {
            Self::Uid => (Some(slice.image.uid.as_deref()?), 0),
            Self::InstanceNumber => (None, slice.image.instance?.to_bits()),
            Self::Any => (None, 0),
        };
        Some((uid, instance, slice.index))
    }

    /// Leaves one of each set of copies among the slices at each position, which are in order.
    pub fn drop_copies(self, positions: &mut [Vec<Slice>]) -> io::Result<()> {
        let mut suspects = Vec::new();
        for run in positions.iter().flat_map(|it| it.chunk_by(|a, b| a.occasion() == b.occasion()))
        {
            let mut sets = BTreeMap::<_, Vec<Slice>>::new();
            for &slice in run {
                sets.entry(self.of(slice)).or_default().push(slice);
            }
            sets.retain(|identity, set| identity.is_some() && set.len() > 1);
            suspects.extend(sets.into_values());
        }

        // One may be compressed and the other not, so it is the decoded pixels that are compared.
        let images: BTreeMap<_, _> =
            suspects.iter().flatten().map(|it| (it.file, it.image)).collect();
        let digests = images.into_par_iter().map(|(file, image)| Ok((file, image.visit(digest)?)));
        let digests = digests.collect::<io::Result<BTreeMap<_, _>>>()?;
        let mut copies = HashSet::new();
        for set in suspects {
            let mut originals = BTreeMap::new();
            for slice in set {
                let original = originals.entry(digests[&slice.file][slice.index]).or_insert(slice);
                if original.file != slice.file && original.frame().mapping == slice.frame().mapping
                {
                    copies.insert((slice.file, slice.index));
                }
            }
        }
        for slices in positions {
            slices.retain(|slice| !copies.contains(&(slice.file, slice.index)));
        }
        Ok(())
    }
}

fn digest(frame: Encoded) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    frame.decode()?.hash(&mut hasher);
    Ok(hasher.finish())
}
