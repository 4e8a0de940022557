//! The limits of the GPUs that the fake driver can pass for, from NVIDIA's table of compute capabilities.

#[derive(Clone, Copy, Debug)]
pub struct Card {
    pub capability: (i32, i32),
    /// KiB of shared memory in a multiprocessor.
    pub shared_kib: i32,
    pub f32_to_f64_ratio: i32,
    /// Whether it drives a display.
    pub has_time_limit: bool,
}

impl Card {
    pub const H100: Self =
        Self { capability: (9, 0), shared_kib: 228, f32_to_f64_ratio: 2, has_time_limit: false };
    pub const V100: Self = Self { capability: (7, 0), shared_kib: 96, ..Self::H100 };
    pub const T4: Self =
        Self { capability: (7, 5), shared_kib: 64, f32_to_f64_ratio: 32, ..Self::H100 };
    pub const RTX_4060: Self =
        Self { capability: (8, 9), shared_kib: 100, f32_to_f64_ratio: 64, has_time_limit: true };

    /// The most shared memory that a block can ask for. Since Ampere the driver keeps 1 KiB.
    pub(super) fn shared_bytes_per_block(self) -> usize {
        (self.shared_kib as usize - usize::from(self.capability.0 >= 8)) << 10
    }

    /// The answer to `cuDeviceGetAttribute`.
    pub(super) fn attribute(self, number: u32) -> i32 {
        match number {
            // The clocks, in kHz.
            13 | 36 => 1_500_000,
            // Multiprocessors.
            16 => 4,
            17 => self.has_time_limit.into(),
            75 => self.capability.0,
            76 => self.capability.1,
            81 => self.shared_kib << 10,
            87 => self.f32_to_f64_ratio,
            _ => 1024,
        }
    }
}
