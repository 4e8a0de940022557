//! What lies beyond an image's edges, and the type of a result.

use kernels::image::{self, Mode};

use crate::Dtype;

/// How an axis that holds `a b c` goes on. The names are SciPy's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Border {
    /// `b a | a b c | c b`.
    #[default]
    Reflect,
    /// `c b | a b c | b a`.
    Mirror,
    /// `a a | a b c | c c`.
    Nearest,
    /// For a filter, as the next. In resampling, the first sample and the last are at one place.
    Wrap,
    /// `b c | a b c | a b`.
    GridWrap,
    /// This value. In resampling, it is the result as soon as a place is past the first sample or the last.
    Constant(f64),
    /// This value, which resampling interpolates towards like any sample.
    GridConstant(f64),
    /// This value, but in resampling the nearest sample within half a voxel of the image, as in ITK.
    HalfVoxel(f64),
}

impl Border {
    /// With a result of this type.
    pub fn to(self, output: Dtype) -> Options {
        Options { border: self, output: Some(output) }
    }

    pub(super) fn for_kernels(self) -> image::Border {
        let (mode, value) = match self {
            Self::Reflect => (Mode::Reflect, 0.0),
            Self::Mirror => (Mode::Mirror, 0.0),
            Self::Nearest => (Mode::Nearest, 0.0),
            Self::Wrap => (Mode::Wrap, 0.0),
            Self::GridWrap => (Mode::GridWrap, 0.0),
            Self::Constant(value) => (Mode::Constant, value),
            Self::GridConstant(value) => (Mode::GridConstant, value),
            Self::HalfVoxel(value) => (Mode::HalfVoxel, value),
        };
        image::Border { mode, value }
    }
}

/// A [`Border`], and the type of the result. A border alone leaves that the image's own.
///
/// A filter's integer result is truncated and wraps, after each axis if it is separable. That of resampling is
/// rounded and saturates. Both are SciPy's ways.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    pub(super) border: Border,
    pub(super) output: Option<Dtype>,
}

impl From<Border> for Options {
    fn from(border: Border) -> Self {
        Self { border, output: None }
    }
}
