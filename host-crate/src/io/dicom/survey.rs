//! Finding out from its header what each file of a study is.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dicom_core::dictionary::UidDictionary;
use dicom_dictionary_std::{StandardSopClassDictionary, uids};
use rayon::prelude::*;

use super::attributes::*;
use super::dataset::Dataset;
use super::header::Header;
use super::image::Image;
use super::sources::Source;
use crate::io::error::{bad, refuse};

/// The most memory for what is kept of all the headers of a study.
const MAX_FOOTPRINT: usize = 256 << 20;

/// Words in the names of the classes that are not called images, but may have pixels.
const MAY_HAVE_PIXELS: [&str; 4] = ["RT Dose", "Segmentation", "Map Storage", "Volume"];

pub enum File {
    /// A note, a viewer or anything else that is not DICOM.
    Foreign,
    /// A DICOMDIR, and the paths that it lists.
    Index(Vec<String>),
    /// A report, a plan or other DICOM that has no pixels.
    Report(Label),
    /// An image, or the reason why it cannot be read.
    Image(Label, Role, io::Result<Box<Image>>),
    /// A file that may be a slice, but is too damaged to say of which series.
    Unreadable(io::Error),
}

/// What a file says of its series.
#[derive(Clone)]
pub struct Label {
    pub uid: String,
    pub number: Option<i64>,
    pub description: String,
    pub modality: String,
}

/// An image gives way to any that has an earlier role.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Slice,
    /// A picture of a screen, such as a table of doses.
    Capture,
    Localizer,
}

/// What each of `sources` is.
pub fn survey(sources: &[Arc<Source>]) -> io::Result<Vec<File>> {
    let footprint = AtomicUsize::new(0);
    let survey = |source| {
        let file = File::new(source);
        if footprint.fetch_add(file.footprint(), Relaxed) + file.footprint() > MAX_FOOTPRINT {
            refuse!(
                "its headers need more than the limit of {} MiB; name a part of it",
                MAX_FOOTPRINT >> 20
            );
        }
        Ok(file)
    };
    crate::parallel::in_pool(|| sources.par_iter().map(survey).collect())
}

impl File {
    pub fn new(source: &Arc<Source>) -> Self {
        if source.is_hidden() || source.is_special() && !source.is_named_dicom() {
            return Self::Foreign;
        }
        let file = source.open(|file| {
            Ok(match Header::read(file)?.map(|header| Self::of(header, source)) {
                None | Some(Self::Foreign) if source.is_named_dicom() => {
                    refuse!("lacks DICOM's signature, and may be damaged")
                }
                file => file.unwrap_or(Self::Foreign),
            })
        });
        file.unwrap_or_else(Self::Unreadable)
    }

    fn of(Header { dataset, is_signed, pixels }: Header, source: &Arc<Source>) -> Self {
        let class = dataset.text(SOP_CLASS_UID).or(dataset.text(MEDIA_STORAGE_SOP_CLASS_UID));
        let (class, label) = (class.unwrap_or_default(), Label::new(&dataset));
        let class_name = StandardSopClassDictionary.by_uid(&class).map(|entry| entry.name);
        let error = match pixels {
            Ok(Some(pixels)) => {
                let image = Image::new(source.clone(), &dataset, &pixels).map(Box::new);
                return Self::Image(label, Role::new(&dataset, class_name), image);
            }
            Ok(None) if class == uids::MEDIA_STORAGE_DIRECTORY_STORAGE => {
                let records = dataset.items(DIRECTORY_RECORD_SEQUENCE).iter();
                return Self::Index(records.filter_map(|it| it.text(REFERENCED_FILE_ID)).collect());
            }
            Ok(None) => bad("is cut short: it has no PixelData"),
            Err(error) => error,
        };
        // A slice that is cut between two elements must not pass for a report.
        let is_image = match class_name {
            Some(name) if name.contains("Image Storage") => true,
            Some(name) => dataset.has(ROWS) && MAY_HAVE_PIXELS.iter().any(|it| name.contains(it)),
            None if class.is_empty() => !["SR", "PR", "KO", "DOC"].contains(&&*label.modality),
            None => dataset.has(BITS_ALLOCATED),
        };
        match (is_image, label.uid.is_empty()) {
            _ if !is_signed && class.is_empty() && label.uid.is_empty() => Self::Foreign,
            (false, _) => Self::Report(label),
            (true, false) => Self::Image(label, Role::new(&dataset, class_name), Err(error)),
            (true, true) => Self::Unreadable(error),
        }
    }

    fn footprint(&self) -> usize {
        match self {
            Self::Index(paths) => paths.iter().map(|path| size_of::<String>() + path.len()).sum(),
            Self::Image(.., Ok(image)) => {
                let texts = [&image.uid, &image.kind].into_iter().flatten().map(String::len);
                image.footprint() + texts.sum::<usize>()
            }
            _ => 0,
        }
    }
}

impl Label {
    fn new(dataset: &Dataset) -> Self {
        // The standard allows 64 characters.
        let short = |text: Option<String>| text.unwrap_or_default().chars().take(128).collect();
        Self {
            uid: short(dataset.text(SERIES_INSTANCE_UID)),
            number: dataset.hint(SERIES_NUMBER).map(|number| number as i64),
            description: short(dataset.prose(SERIES_DESCRIPTION)),
            modality: short(dataset.text(MODALITY)),
        }
    }
}

impl Role {
    fn new(dataset: &Dataset, class_name: Option<&str>) -> Self {
        let kind = dataset.text(IMAGE_TYPE).unwrap_or_default().to_ascii_uppercase();
        let is_placed = dataset.has(IMAGE_POSITION_PATIENT)
            || dataset.hint(NUMBER_OF_FRAMES).is_some_and(|frames| frames > 1.0)
            || !dataset.items(PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE).is_empty();
        if kind.split('\\').any(|word| ["LOCALIZER", "SCOUT"].contains(&word.trim())) {
            Self::Localizer
        } else if !is_placed && class_name.is_some_and(|it| it.contains("Secondary Capture")) {
            Self::Capture
        } else {
            Self::Slice
        }
    }
}
