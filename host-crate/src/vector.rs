//! Arithmetic in three dimensions.
//!
//! Inner loops use these in place of an array's `map`, whose closure the compiler often leaves as a call.

pub(crate) type Vector = [f64; 3];

#[inline]
pub(crate) fn widened([x, y, z]: [f32; 3]) -> Vector {
    [x.into(), y.into(), z.into()]
}

#[inline]
pub(crate) fn narrowed([x, y, z]: Vector) -> [f32; 3] {
    [x as f32, y as f32, z as f32]
}

#[inline]
pub(crate) fn sum([a, b, c]: Vector, [x, y, z]: Vector) -> Vector {
    [a + x, b + y, c + z]
}

#[inline]
pub(crate) fn difference([a, b, c]: Vector, [x, y, z]: Vector) -> Vector {
    [a - x, b - y, c - z]
}

#[inline]
pub(crate) fn scaled([x, y, z]: Vector, factor: f64) -> Vector {
    [x * factor, y * factor, z * factor]
}

#[inline]
pub(crate) fn dot([a, b, c]: Vector, [x, y, z]: Vector) -> f64 {
    a * x + b * y + c * z
}

#[inline]
pub(crate) fn cross([a, b, c]: Vector, [x, y, z]: Vector) -> Vector {
    [b * z - c * y, c * x - a * z, a * y - b * x]
}

#[inline]
pub(crate) fn length(vector: Vector) -> f64 {
    dot(vector, vector).sqrt()
}

/// The same direction with length one. Zero stays zero.
#[cfg(feature = "files")]
pub(crate) fn unit(vector: Vector) -> Vector {
    let length = length(vector);
    if length > 0.0 { vector.map(|part| part / length) } else { vector }
}
