//! The two conventions for a patient's axes.

/// The directions in which a file's coordinates grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Space {
    /// To the patient's left, back and head, as in DICOM and ITK. 3D Slicer expects this.
    #[default]
    Lps,
    /// To the patient's right, front and head, as in NIfTI.
    Ras,
}

impl Space {
    /// A point or direction of RAS in this space. The half turn keeps triangles facing outward.
    pub(crate) fn place(self, [x, y, z]: [f32; 3]) -> [f32; 3] {
        match self {
            // Negation would write zero as -0.
            Self::Lps => [0.0 - x, 0.0 - y, z],
            Self::Ras => [x, y, z],
        }
    }

    /// The comment in which 3D Slicer looks for the space.
    pub(crate) fn comment(self) -> &'static str {
        match self {
            Self::Lps => "Breakeven surface. SPACE=LPS",
            Self::Ras => "Breakeven surface. SPACE=RAS",
        }
    }
}
