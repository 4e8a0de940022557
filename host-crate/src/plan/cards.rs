//! Common cards, described from their makers' published figures. Only the H100 has been measured.

use super::{GpuProfile, Machine};

struct Datasheet {
    /// What users call it, as [`simplified`] leaves that.
    key: &'static str,
    name: &'static str,
    gibibytes: usize,
    /// The memory's peak, in GB/s.
    bandwidth: f64,
    /// The peak of `f32`, in TFLOPS.
    teraflops: f64,
    f32_to_f64_ratio: f64,
    /// The generation of its PCIe link, and the lanes.
    pcie: (i32, u32),
}

macro_rules! cards {
    ($($key:literal $name:literal: $gibibytes:literal, $bandwidth:literal, $teraflops:literal, $ratio:literal, $pcie:expr;)*) => {
        &[$(Datasheet {
            key: $key,
            name: $name,
            gibibytes: $gibibytes,
            bandwidth: $bandwidth,
            teraflops: $teraflops,
            f32_to_f64_ratio: $ratio,
            pcie: $pcie,
        }),*]
    };
}

/// The first is the one that has been measured.
const CARDS: &[Datasheet] = cards! {
    "h100" "H100 80GB HBM3": 80, 3350.0, 67.0, 2.0, (5, 16);
    "a100" "A100 40GB": 40, 1555.0, 19.5, 2.0, (4, 16);
    "v100" "V100 PCIe 16GB": 16, 900.0, 14.0, 2.0, (3, 16);
    "t4" "T4": 16, 320.0, 8.1, 32.0, (3, 16);
    "l4" "L4": 24, 300.0, 30.3, 64.0, (4, 16);
    "rtx3060" "GeForce RTX 3060": 12, 360.0, 12.7, 64.0, (4, 16);
    "rtx4060" "GeForce RTX 4060": 8, 272.0, 15.1, 64.0, (4, 8);
    "rtx4090" "GeForce RTX 4090": 24, 1008.0, 82.6, 64.0, (4, 16);
    "rtx5090" "GeForce RTX 5090": 32, 1792.0, 104.8, 64.0, (5, 16);
};

impl Datasheet {
    fn pcie_bandwidth(&self) -> f64 {
        2_f64.powi(self.pcie.0) * f64::from(self.pcie.1)
    }

    /// Its profile, if it reaches the same share of each peak as the card that has been `measured`.
    fn profile(&self, measured: GpuProfile) -> GpuProfile {
        let (known, pcie) = (&CARDS[0], self.pcie_bandwidth() / CARDS[0].pcie_bandwidth());
        GpuProfile {
            name: format!("NVIDIA {} (from published figures, not measured)", self.name),
            memory_bytes: self.gibibytes << 30,
            memory_bandwidth: measured.memory_bandwidth * self.bandwidth / known.bandwidth,
            operations_per_second: measured.operations_per_second * self.teraflops
                / known.teraflops,
            // A multiply-add is one instruction, and counts as two FLOPs.
            f64_operations_per_second: Some(1e12 * self.teraflops / 2.0 / self.f32_to_f64_ratio),
            upload_bandwidth: pcie * measured.upload_bandwidth,
            download_bandwidth: pcie * measured.download_bandwidth,
            duplex_bandwidth: pcie * measured.duplex_bandwidth,
            // Staging is the host's work, and `with_gpu_of` holds it to the link.
            ..measured
        }
    }
}

/// `"NVIDIA GeForce RTX 4090"` as `"rtx4090"`.
fn simplified(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split([' ', '-', '_']);
    words.filter(|word| !["nvidia", "geforce", "tesla"].contains(word)).collect()
}

impl Machine {
    /// The names of the cards that are built in. The profile of the H100 is measured. The others' are scaled from it
    /// by their published figures, and say so.
    pub fn cards() -> impl Iterator<Item = &'static str> {
        CARDS.iter().map(|card| card.key)
    }

    pub(super) fn with_card(name: &str) -> Option<Self> {
        let (key, measured) = (simplified(name), Self::h100());
        Some(
            match CARDS.iter().position(|card| card.key == key || simplified(card.name) == key)? {
                0 => measured,
                number => {
                    let gpu = measured.gpu.map(|gpu| CARDS[number].profile(gpu));
                    Self::new(String::new(), measured.cpu, gpu)
                }
            },
        )
    }
}
