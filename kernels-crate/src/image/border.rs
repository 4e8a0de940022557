//! What lies beyond an image's edges.

use super::OUTSIDE;
use crate::ops::math::{floor, trunc};

/// How an axis goes on past its ends. The host's `Border` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the host's `Border` has the same variants")]
#[repr(u8)]
pub enum Mode {
    Reflect,
    Mirror,
    Nearest,
    Wrap,
    GridWrap,
    Constant,
    GridConstant,
    HalfVoxel,
}

/// A mode, with the value that the constant ones put outside.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Border {
    /// How each axis goes on.
    pub mode: Mode,
    /// The constant.
    pub value: f64,
}

impl Mode {
    /// The index that stands for `at` on an axis of `len` samples, of which there is at least one.
    #[inline(always)]
    pub fn index(self, at: isize, len: usize) -> Option<usize> {
        if (at as usize) < len {
            return Some(at as usize);
        }
        let (period, turn) = match self {
            Self::Constant | Self::GridConstant | Self::HalfVoxel => return None,
            Self::Nearest => return Some(if at < 0 { 0 } else { len - 1 }),
            Self::Wrap | Self::GridWrap => (len, 0),
            Self::Reflect => (2 * len, 2 * len - 1),
            Self::Mirror => (2 * len - 2, 2 * len - 2),
        };
        let (period, is_before) = (period.max(1), at < 0);
        let phase = (if is_before { !at } else { at }) as usize % period;
        let phase = if is_before { period - 1 - phase } else { phase };
        Some(if phase < len { phase } else { turn - phase })
    }

    /// The same as an offset among elements, or [`OUTSIDE`].
    #[inline(always)]
    pub fn offset(self, at: isize, len: usize, stride: usize) -> isize {
        self.index(at, len).map_or(OUTSIDE, |index| (index * stride) as isize)
    }

    /// A coordinate, brought to within a sample of the axis. `None` if it gets the constant, as a NaN does.
    #[inline(always)]
    pub fn coordinate(self, at: f64, len: usize) -> Option<f64> {
        /// Beyond this an `f64` has no fraction left to interpolate by.
        const FARTHEST: f64 = (1_u64 << 52) as f64;
        let (count, last) = (len as f64, (len - 1) as f64);
        if (at >= 0.0) & (at <= last) {
            return Some(at);
        }
        let is_near = (at > -FARTHEST) & (at < FARTHEST);
        let period = match self {
            Self::GridConstant => return ((at > -1.0) & (at < count)).then_some(at),
            Self::HalfVoxel if (at < -0.5) | (at >= last + 0.5) => return None,
            Self::Constant => return None,
            _ if at.is_nan() => return None,
            Self::Nearest | Self::HalfVoxel => return Some(if at < 0.0 { 0.0 } else { last }),
            _ if !is_near | (len == 1) => return Some(0.0),
            Self::Wrap => last,
            Self::GridWrap => count,
            Self::Mirror => 2.0 * last,
            Self::Reflect => 2.0 * count,
        };
        let phase = at - period * trunc(at / period);
        // Halfway between two samples, the side from which a coordinate is folded decides which is nearest.
        Some(match self {
            Self::Mirror if phase <= -last => phase + period,
            Self::Mirror if phase < 0.0 => -phase,
            Self::Mirror if phase >= count => period - phase,
            Self::Reflect if phase < -count => phase + period,
            Self::Reflect if at < 0.0 => -phase - 1.0,
            Self::Reflect if phase >= count => period - phase - 1.0,
            Self::Wrap if at < 0.0 => phase + period,
            Self::GridWrap => at - period * floor(at / period),
            _ => phase,
        })
    }
}

#[test]
fn each_mode_continues_an_axis_in_its_own_way() {
    let around = |mode: Mode, len| [-4, -3, -2, -1, 3, 4, 5, 6].map(|at| mode.index(at, len));
    assert_eq!(around(Mode::Reflect, 3), [2, 2, 1, 0, 2, 1, 0, 0].map(Some));
    assert_eq!(around(Mode::Mirror, 3), [0, 1, 2, 1, 1, 0, 1, 2].map(Some));
    assert_eq!(around(Mode::Wrap, 3), [2, 0, 1, 2, 0, 1, 2, 0].map(Some));
    assert_eq!(around(Mode::Nearest, 3), [0, 0, 0, 0, 2, 2, 2, 2].map(Some));
    assert_eq!(around(Mode::Mirror, 1), [Some(0); 8]);
    assert_eq!(around(Mode::Constant, 3), [None; 8]);
}
