//! The series of a study, and the choice of one.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::image::Image;
use super::listing::{Series, Study};
use super::sources::{self, Source};
use super::stack::Stack;
use super::survey::{File, Label, Role, survey};
use crate::io::error::{bad, quoted, refuse};
use crate::io::payload::Access;
use crate::vector::dot;
use crate::volume::Array;

/// The most series that an error lists.
const MAX_LISTED: usize = 50;

/// The files of a study, sorted into their series.
#[derive(Default)]
pub struct Contents {
    series: Vec<Members>,
    unreadable: Vec<(Arc<Source>, io::Error)>,
    foreign: usize,
    /// Files that a DICOMDIR lists, but that are not there.
    missing: usize,
}

struct Members {
    label: Label,
    images: Vec<(Role, Arc<Source>, io::Result<Box<Image>>)>,
    reports: usize,
}

impl Contents {
    /// What a folder, a zip, a DICOMDIR or one file holds. `None` for a file that is none of these.
    pub fn of(path: &Path, access: Access) -> io::Result<Option<Self>> {
        let sources = if path.is_dir() {
            sources::in_folder(path)?
        } else if sources::is_zip(path)? {
            sources::in_zip(path, access)?
        } else {
            let source = Arc::new(Source::file(path.to_owned(), String::new()));
            return match File::new(&source) {
                File::Foreign => Ok(None),
                File::Index(paths) => Self::listed_in(path, &paths).map(Some),
                file => Ok(Some(Self::sorting(&[source], vec![file]))),
            };
        };
        Self::surveying(sources).map(Some)
    }

    /// The files are looked for among those beside the index, so it can lead nowhere else.
    fn listed_in(index: &Path, paths: &[String]) -> io::Result<Self> {
        let listed: HashSet<_> = paths.iter().map(|path| on_a_disc(path)).collect();
        let mut sources = sources::in_folder(&std::path::absolute(index)?.with_file_name(""))?;
        sources.retain(|source| listed.contains(&on_a_disc(&source.name)));
        let missing = listed.len().saturating_sub(sources.len());
        Ok(Self { missing, ..Self::surveying(sources)? })
    }

    fn surveying(sources: Vec<Source>) -> io::Result<Self> {
        let sources: Vec<_> = sources.into_iter().map(Arc::new).collect();
        Ok(Self::sorting(&sources, survey(&sources)?))
    }

    fn sorting(sources: &[Arc<Source>], files: Vec<File>) -> Self {
        let present: HashSet<_> = sources.iter().map(|source| on_a_disc(&source.name)).collect();
        let (mut contents, mut series) = (Self::default(), BTreeMap::new());
        for (source, file) in sources.iter().cloned().zip(files) {
            match file {
                File::Foreign => contents.foreign += 1,
                File::Unreadable(error) => contents.unreadable.push((source, error)),
                File::Index(paths) => {
                    let whole = |path: &String| on_a_disc(&format!("{}/{path}", source.folder()));
                    contents.missing +=
                        paths.iter().filter(|it| !present.contains(&whole(it))).count();
                }
                File::Report(label) => Members::among(&mut series, label).reports += 1,
                File::Image(label, role, image) => {
                    Members::among(&mut series, label).images.push((role, source, image));
                }
            }
        }
        contents.series = series.into_values().collect();
        contents
            .series
            .sort_by_key(|members| (members.label.number.is_none(), members.label.number));
        contents
    }

    pub fn list(&self) -> io::Result<Study> {
        self.check_not_empty()?;
        let mut warnings = self.warnings(&[]);
        warnings.extend(self.unreadable.iter().map(|(file, error)| file.blame(error).to_string()));
        Ok(Study { series: self.series.iter().map(Members::describe).collect(), warnings })
    }

    /// The series whose number or UID is `choice`, or else the only one.
    pub fn read(&self, choice: Option<&str>) -> io::Result<Array> {
        self.check_not_empty()?;
        let chosen = self.choose(choice)?;
        // What lies among the slices may be one of them.
        let folders: HashSet<_> = chosen.images.iter().map(|(_, file, _)| file.folder()).collect();
        let may_belong = |file: &Source| choice.is_none() || folders.contains(file.folder());
        if let Some((file, error)) = self.unreadable.iter().find(|(file, _)| may_belong(file)) {
            return Err(file.blame(error));
        }

        let images = chosen.images()?;
        let stack = Stack::new(&images)?;
        let mut array = stack.load()?;
        let looked_at = if choice.is_some() { std::slice::from_ref(chosen) } else { &self.series };
        let sum = |count: fn(&Members) -> usize| looked_at.iter().map(count).sum::<usize>();
        array.warnings.extend(self.warnings(&[
            (sum(|members| members.reports), "with no image"),
            (
                sum(|members| members.images.len()) - images.len(),
                "with a localizer or a screenshot",
            ),
            (stack.copies, "with a copy of a slice"),
            (self.unreadable.len(), "damaged"),
        ]));
        Ok(array)
    }

    fn check_not_empty(&self) -> io::Result<()> {
        match self.unreadable.first() {
            Some((file, error)) if self.series.iter().all(|it| it.images.is_empty()) => {
                Err(file.blame(error))
            }
            None if self.series.is_empty() => refuse!("holds no DICOM files"),
            _ => Ok(()),
        }
    }

    fn choose(&self, choice: Option<&str>) -> io::Result<&Members> {
        let first_role = self.series.iter().filter_map(Members::role).min();
        let is_candidate = |members: &&Members| match choice.map(str::trim) {
            Some(choice) => {
                let Label { uid, number, .. } = &members.label;
                choice == uid || choice.parse().is_ok_and(|choice| Some(choice) == *number)
            }
            None => members.role() == first_role,
        };
        let mut candidates: Vec<_> = self.series.iter().filter(is_candidate).collect();
        if candidates.iter().any(|members| members.role().is_some()) {
            candidates.retain(|members| members.role().is_some());
        }
        let problem = match (&candidates[..], choice) {
            ([only], _) if only.role().is_some() => return Ok(only),
            (_, None) if first_role.is_none() => "holds DICOM, but no image".into(),
            (many, None) => {
                format!("mixes {} DICOM series; choose one with --series NUMBER", many.len())
            }
            ([], Some(choice)) => format!("has no series {}", quoted(choice)),
            ([first, ..], Some(choice)) if first.role().is_none() => {
                format!("its series {} holds no image", quoted(choice))
            }
            (many, Some(choice)) => {
                format!(
                    "has {} series numbered {}; choose one by its UID",
                    many.len(),
                    choice.trim()
                )
            }
        };
        let series = self.series.iter().take(MAX_LISTED).map(Members::describe).collect();
        let more = match self.series.len().saturating_sub(MAX_LISTED) {
            0 => String::new(),
            more => format!("\nand {more} more"),
        };
        refuse!("{problem}:\n{}{more}", Study { series, warnings: Vec::new() })
    }

    /// Files are counted and not named, because a name may be the patient's.
    fn warnings(&self, passed_over: &[(usize, &str)]) -> Vec<String> {
        let kinds = [&[(self.foreign, "hidden or not DICOM")], passed_over].concat();
        let counts = kinds.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, kind)| format!("{count} {kind}")).collect();
        let passed_over = match kinds.iter().map(|(count, _)| count).sum() {
            0 => None,
            1 => Some(format!("1 file is passed over: {}", counts[0])),
            files @ 2_usize.. => {
                Some(format!("{files} files are passed over: {}", counts.join(", ")))
            }
        };
        let missing =
            format!("{} of the files that the DICOMDIR lists cannot be found", self.missing);
        passed_over.into_iter().chain((self.missing > 0).then_some(missing)).collect()
    }
}

impl Members {
    fn among(series: &mut BTreeMap<(String, Option<i64>), Self>, label: Label) -> &mut Self {
        let key = (label.uid.clone(), label.number.filter(|_| label.uid.is_empty()));
        series.entry(key).or_insert(Self { label, images: Vec::new(), reports: 0 })
    }

    fn role(&self) -> Option<Role> {
        self.images.iter().map(|(role, ..)| *role).min()
    }

    /// The images that make up the volume.
    fn images(&self) -> io::Result<Vec<&Image>> {
        let role = self.role().ok_or_else(|| bad("holds no image"))?;
        let images = self.images.iter().filter(|(other, ..)| *other == role);
        let images = images.map(|(_, file, image)| image.as_deref().map_err(|it| file.blame(it)));
        let mut images = images.collect::<io::Result<Vec<&Image>>>()?;
        if let Some(index) = unmarked_localizer(&images) {
            images.remove(index);
        }
        Ok(images)
    }

    fn describe(&self) -> Series {
        let Label { uid, number, description, modality } = self.label.clone();
        let grid = self.images().and_then(|images| Ok(Stack::new(&images)?.grid));
        let (files, grid) = (self.images.len() + self.reports, grid.map_err(|it| it.to_string()));
        Series { number, uid, description, modality, files, grid }
    }
}

/// The one image that cuts across the others and is of another type. Workstations add such an
/// image to a reformatted series to show where its slices lie, and do not call it a localizer.
fn unmarked_localizer(images: &[&Image]) -> Option<usize> {
    let differ = |a: &Image, b: &Image| {
        let cosine = dot(a.frames[0].plane.normal(), b.frames[0].plane.normal());
        a.kind != b.kind && cosine.abs() < 0.9
    };
    let [first, second, third, ..] = *images else { return None };
    let usual = if differ(first, second) { third } else { first };
    let mut strays = (0..images.len()).filter(|&index| differ(images[index], usual));
    let stray = strays.next()?;
    (strays.next().is_none() && images[stray].frames.len() == 1).then_some(stray)
}

/// A path as a DICOMDIR has it. A mounted disc may show it in lower case, or with a version.
fn on_a_disc(path: &str) -> String {
    let path = path.trim_end_matches(";1").trim_end_matches('.');
    let names = path.split(['/', '\\']).map(str::trim).filter(|name| !["", "."].contains(name));
    names.collect::<Vec<_>>().join("/").to_ascii_uppercase()
}
