//! A position that fills one vector register.

use std::ops::{Add, Mul, Sub};

use crate::vector::{Vector, widened};

/// Three coordinates and a spare, so that one instruction loads, adds or scales them all.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub(super) struct Position([f32; 4]);

impl Position {
    #[inline]
    pub fn coordinates(self) -> [f32; 3] {
        let Self([x, y, z, _]) = self;
        [x, y, z]
    }

    #[inline]
    pub fn widened(self) -> Vector {
        widened(self.coordinates())
    }

    #[inline]
    fn zip(self, Self([x, y, z, w]): Self, op: impl Fn(f32, f32) -> f32) -> Self {
        let Self([a, b, c, d]) = self;
        Self([op(a, x), op(b, y), op(c, z), op(d, w)])
    }
}

impl From<[f32; 3]> for Position {
    #[inline]
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self([x, y, z, 0.0])
    }
}

impl Add for Position {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, f32::add)
    }
}

impl Sub for Position {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, f32::sub)
    }
}

impl Mul<f32> for Position {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f32) -> Self {
        self.zip(Self([factor; 4]), f32::mul)
    }
}
