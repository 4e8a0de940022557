//! Arithmetic in three dimensions.

pub(crate) type Vector = [f64; 3];

pub(crate) fn sum([a, b, c]: Vector, [x, y, z]: Vector) -> Vector {
    [a + x, b + y, c + z]
}

pub(crate) fn difference([a, b, c]: Vector, [x, y, z]: Vector) -> Vector {
    [a - x, b - y, c - z]
}

pub(crate) fn dot([a, b, c]: Vector, [x, y, z]: Vector) -> f64 {
    a * x + b * y + c * z
}

pub(crate) fn cross([a, b, c]: Vector, [x, y, z]: Vector) -> Vector {
    [b * z - c * y, c * x - a * z, a * y - b * x]
}

pub(crate) fn length(vector: Vector) -> f64 {
    dot(vector, vector).sqrt()
}

/// The same direction with length one. Zero stays zero.
#[cfg(feature = "files")]
pub(crate) fn unit(vector: Vector) -> Vector {
    let length = length(vector);
    if length > 0.0 { vector.map(|part| part / length) } else { vector }
}
