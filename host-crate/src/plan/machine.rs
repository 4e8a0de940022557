//! A machine's measured ceilings, and their stored form.

use std::io::{Read, Write};
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Version 1 lacks the rate of `f64`.
const FORMAT_VERSION: u32 = 2;
const LARGEST_FILE: u64 = 1 << 20;

/// What a machine can do, as [`Engine::machine`](crate::Engine::machine) measures it.
/// Rates are in bytes a second, and times in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Machine {
    /// The version of the stored format.
    pub version: u32,
    /// Names the hardware. When it changes, the profile is measured again.
    pub hardware: String,
    /// The processor and its memory.
    pub cpu: CpuProfile,
    /// The GPU, if one can be used.
    pub gpu: Option<GpuProfile>,
}

/// The ceilings of a processor and its memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CpuProfile {
    /// Its product name.
    pub name: String,
    /// Threads that compute.
    pub threads: usize,
    /// Reading memory, on all threads.
    pub read_bandwidth: f64,
    /// Copying memory, on all threads, counting bytes read and written.
    pub copy_bandwidth: f64,
    /// Reading and writing cached data, on one thread.
    pub cache_bandwidth: f64,
    /// Additions of `f32` a second, or their worth in other work, on each thread when all work.
    pub operations_per_second: f64,
    /// Setting all threads to work and waiting for them.
    pub wake_seconds: f64,
}

/// The ceilings of a GPU and its PCIe link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GpuProfile {
    /// Its product name.
    pub name: String,
    /// Bytes of device memory.
    pub memory_bytes: usize,
    /// Starting the driver and the GPU.
    pub start_up_seconds: f64,
    /// Compiling a small kernel that the driver's cache does not have.
    pub compile_seconds: f64,
    /// One launch and the wait for it.
    pub launch_seconds: f64,
    /// Copying device memory, counting bytes read and written.
    pub memory_bandwidth: f64,
    /// As [`CpuProfile::operations_per_second`], for the whole GPU.
    pub operations_per_second: f64,
    /// Instructions in `f64` a second, if that has been measured: a profile of version 1 lacks it. Most cards
    /// have a 32nd or a 64th of their rate in `f32`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub f64_operations_per_second: Option<f64>,
    /// Uploading pinned memory.
    pub upload_bandwidth: f64,
    /// Downloading to pinned memory.
    pub download_bandwidth: f64,
    /// Both at once, in total.
    pub duplex_bandwidth: f64,
    /// Uploading pageable memory, staged by all threads.
    pub staged_upload_bandwidth: f64,
    /// Downloading to pageable memory, likewise.
    pub staged_download_bandwidth: f64,
    /// Both at once, in total.
    pub staged_duplex_bandwidth: f64,
    /// The host's memory, in total, when the CPU and the GPU share a job on pinned memory.
    pub shared_bandwidth: f64,
}

impl Machine {
    pub(crate) fn new(hardware: String, cpu: CpuProfile, gpu: Option<GpuProfile>) -> Self {
        Self { version: FORMAT_VERSION, hardware, cpu, gpu }
    }

    /// The measured profile of a machine with an H100 on PCIe 5 and 16 Xeon cores.
    pub fn h100() -> Self {
        Self::parse(include_bytes!("../../profiles/h100.json"))
            .expect("the shipped profile is valid")
    }

    /// The machine of [`h100`](Self::h100) with the [card](Self::cards) of this name, or else the profile that is
    /// stored at this path.
    ///
    /// # Errors
    /// There is neither, or as for [`load`](Self::load).
    pub fn named(name: &str) -> Result<Self> {
        match Self::with_card(name) {
            Some(machine) => Ok(machine),
            None if Path::new(name).exists() => Self::load(name),
            None => Err(Error::Invalid(format!(
                "{name:?} is neither the path of a machine profile nor one of the cards {}",
                Self::cards().collect::<Vec<_>>().join(", ")
            ))),
        }
    }

    /// This machine's processor with the GPU that [`named`](Self::named) finds.
    ///
    /// ```
    /// # use breakeven::{Engine, Tensor, plan::Machine};
    /// # let engine = Engine::builder().machine(Machine::h100()).build();
    /// let total = Tensor::from(breakeven::random::<f64>(1, 1 << 20).exp()).sum(..);
    /// let upgraded = engine.machine()?.with_gpu("rtx4090")?;
    /// println!("{}", engine.plan(&[&total])?.for_machine(&upgraded));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for that, or the profile has no GPU.
    pub fn with_gpu(&self, name: &str) -> Result<Self> {
        let other = Some(Self::named(name)?).filter(|other| other.gpu.is_some());
        let other =
            other.ok_or_else(|| Error::Invalid(format!("the profile {name} has no GPU")))?;
        Ok(self.with_gpu_of(&other))
    }

    /// This machine's processor with another's GPU. Its own memory limits how fast it can feed that.
    #[must_use]
    pub fn with_gpu_of(&self, other: &Self) -> Self {
        let share = (self.cpu.copy_bandwidth / other.cpu.copy_bandwidth).min(1.0);
        let gpu = other.gpu.clone().map(|gpu| GpuProfile {
            staged_upload_bandwidth: gpu.upload_bandwidth.min(share * gpu.staged_upload_bandwidth),
            staged_download_bandwidth: gpu
                .download_bandwidth
                .min(share * gpu.staged_download_bandwidth),
            staged_duplex_bandwidth: gpu.duplex_bandwidth.min(share * gpu.staged_duplex_bandwidth),
            shared_bandwidth: share * gpu.shared_bandwidth,
            ..gpu
        });
        Self { version: FORMAT_VERSION, gpu, ..self.clone() }
    }

    /// The same with a rate for `f64`, if it lacks one, from how many times slower than `f32` that is at its peak.
    pub(crate) fn with_f64_ratio(&self, ratio: u32) -> Option<Self> {
        // Mixed arithmetic reaches about a quarter of the peak in `f32`, while the few units for `f64` stay busy.
        const PEAK: f64 = 4.0;
        let gpu = self.gpu.as_ref().filter(|gpu| gpu.f64_operations_per_second.is_none())?;
        // At half the rate of `f32`, those units never limit a kernel by the model.
        let rate = (ratio > 2).then(|| PEAK * gpu.operations_per_second / f64::from(ratio))?;
        let gpu = GpuProfile { f64_operations_per_second: Some(rate), ..gpu.clone() };
        Some(Self { gpu: Some(gpu), ..self.clone() })
    }

    /// Figures for a middling workstation with `threads` threads, which serve until this machine
    /// has been measured.
    pub(crate) fn assumed(threads: usize) -> Self {
        let memory = (8e9 * threads as f64).min(50e9);
        let cpu = CpuProfile {
            name: "a typical processor".into(),
            threads,
            read_bandwidth: memory,
            copy_bandwidth: memory,
            cache_bandwidth: 40e9,
            operations_per_second: 12e9,
            wake_seconds: 30e-6,
        };
        let gpu = GpuProfile {
            name: "a typical GPU".into(),
            memory_bytes: 8 << 30,
            start_up_seconds: 0.3,
            compile_seconds: 0.03,
            launch_seconds: 12e-6,
            memory_bandwidth: 700e9,
            operations_per_second: 3e12,
            f64_operations_per_second: None,
            upload_bandwidth: 24e9,
            download_bandwidth: 24e9,
            duplex_bandwidth: 36e9,
            staged_upload_bandwidth: (0.4 * memory).min(20e9),
            staged_download_bandwidth: (0.4 * memory).min(20e9),
            staged_duplex_bandwidth: 0.45 * memory,
            shared_bandwidth: 1.2 * memory,
        };
        Self::new(String::new(), cpu, Some(gpu))
    }

    /// Its processor, and its GPU if that counts.
    pub(super) fn describe(&self, with_gpu: bool) -> String {
        let gpu = self.gpu.as_ref().filter(|_| with_gpu);
        let gpu = gpu.map_or(String::new(), |gpu| format!(" and {}", gpu.name));
        let plural = if self.cpu.threads == 1 { "" } else { "s" };
        format!("{} ({} thread{plural}){gpu}", self.cpu.name, self.cpu.threads)
    }

    /// Reads a stored profile.
    ///
    /// # Errors
    /// The file cannot be read, is damaged, or comes from a later release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut json) = (path.as_ref(), Vec::new());
        let unusable =
            |cause| format!("{} is not a usable machine profile: {cause}", path.display());
        fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut json))
            .map_err(|error| Error::Io(unusable(error.to_string())))?;
        Self::parse(&json).map_err(|cause| Error::Invalid(unusable(cause)))
    }

    fn parse(json: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let Versioned { version } =
            serde_json::from_slice(json).map_err(|error| error.to_string())?;
        if !(1..=FORMAT_VERSION).contains(&version) {
            return Err(format!(
                "it has format version {version}, and this release reads versions 1 to {FORMAT_VERSION}"
            ));
        }
        let machine: Self = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        let figures = serde_json::json!([machine.cpu, machine.gpu]);
        let mut fields =
            [&figures[0], &figures[1]].into_iter().filter_map(|part| part.as_object()).flatten();
        match fields.find(|(_, figure)| figure.as_f64().is_some_and(|figure| figure <= 0.0)) {
            Some((name, figure)) => Err(format!("`{name}` is {figure}, and must be above zero")),
            None => Ok(machine),
        }
    }

    /// Writes the profile whole or not at all, even while another process does the same.
    pub(crate) fn store(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
        file.persist(path)?;
        Ok(())
    }
}
