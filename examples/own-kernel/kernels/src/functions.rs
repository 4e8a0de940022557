//! Level 1: functions on elements, in safe Rust.

#![forbid(unsafe_code)]

use kernels::ops::math;

kernels::element_function! {
    /// The steps that the point `(x, y)` takes to escape from the Mandelbrot set, up to `limit`.
    pub fn escape(x: f32, y: f32, limit: u32) -> u32 {
        let (mut real, mut imaginary, mut steps) = (0.0, 0.0, 0);
        while steps < limit && real * real + imaginary * imaginary <= 4.0 {
            (real, imaginary) = (real * real - imaginary * imaginary + x, 2.0 * real * imaginary + y);
            steps += 1;
        }
        steps
    }

    /// `sin(x) / x`, with the gap at zero filled.
    pub fn sinc(x: f64) -> f64 {
        if x == 0.0 { 1.0 } else { math::sin(x) / x }
    }

    /// Whether `total` splits evenly into `parts`. Like any division, it panics on zero.
    pub fn divides(parts: u8, total: u64) -> bool {
        total / parts as u64 * parts as u64 == total
    }
}
