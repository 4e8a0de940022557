//! Which format a file's name stands for.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Npy,
    Npz,
    Nifti,
    NiftiGz,
    NiftiHeader,
    NiftiImage,
    Nrrd,
    NrrdHeader,
    MetaImage,
}

const ENDINGS: [(&str, Format); 12] = [
    (".npy", Format::Npy),
    (".npz", Format::Npz),
    (".nii", Format::Nifti),
    (".nii.gz", Format::NiftiGz),
    (".hdr", Format::NiftiHeader),
    (".hdr.gz", Format::NiftiHeader),
    (".img", Format::NiftiImage),
    (".img.gz", Format::NiftiImage),
    (".nrrd", Format::Nrrd),
    (".nhdr", Format::NrrdHeader),
    (".mha", Format::MetaImage),
    (".mhd", Format::MetaImage),
];

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        ENDINGS.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
    }
}
