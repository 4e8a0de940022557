//! The cost model: how long a stage takes on each placement.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::{CpuProfile, GpuProfile, Machine, Placement, Prediction};
use crate::DeviceInfo;
use crate::phase::Phase;

/// Where an array lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Pageable,
    Pinned,
    Device,
}

/// Bytes of a stage's inputs, or of its outputs, by where they lie.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    pub pageable: f64,
    pub pinned: f64,
    pub device: f64,
}

impl Traffic {
    pub fn add(&mut self, memory: Memory, bytes: f64) {
        *match memory {
            Memory::Pageable => &mut self.pageable,
            Memory::Pinned => &mut self.pinned,
            Memory::Device => &mut self.device,
        } += bytes;
    }

    pub fn on_host(self) -> f64 {
        self.pageable + self.pinned
    }

    pub fn total(self) -> f64 {
        self.on_host() + self.device
    }
}

/// What the planner knows of a stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Work {
    /// What to call it, such as `"sort"`.
    pub name: &'static str,
    /// With the name, tells jobs that cost the same for each element from others.
    pub variant: u64,
    pub len: usize,
    pub reads: Traffic,
    pub writes: Traffic,
    /// Arithmetic for each element on the CPU, in additions of `f32`.
    pub cpu_cost: f64,
    /// The same on the GPU.
    pub gpu_cost: f64,
    /// The instructions among those that work on `f64`, for which a GPU has units of their own.
    pub gpu_f64_cost: f64,
    /// Bytes that the CPU moves besides reading the inputs and writing the outputs once.
    pub cpu_extra_bytes: f64,
    /// The same in device memory.
    pub gpu_extra_bytes: f64,
    /// Launches and waits besides the first.
    pub extra_launches: u32,
    /// Whether the upload, the kernels and the download overlap, rather than follow each other.
    pub overlaps: bool,
    /// Whether the CPU and the GPU can share it.
    pub splits: bool,
    /// Device memory without which it cannot run there.
    pub device_bytes: usize,
    /// The time to compile those of its kernels that need it, in units of the profile's compile time.
    pub compile_effort: usize,
}

impl Work {
    pub fn has_device_data(&self) -> bool {
        self.reads.device + self.writes.device > 0.0
    }

    /// Equal for stages that should cost the same for each element: it has the name, the variant,
    /// the size class, and where the data lies.
    pub fn kind(&self) -> u64 {
        let [reads, writes] =
            [self.reads, self.writes].map(|Traffic { pageable, pinned, device }| {
                [pageable, pinned, device].map(|bytes| bytes > 0.0)
            });
        FxBuildHasher.hash_one((self.name, self.variant, self.len.max(1).ilog2(), reads, writes))
    }

    pub fn bytes(&self) -> f64 {
        self.reads.total() + self.writes.total()
    }

    /// Its time on one thread with everything in the caches.
    pub fn serial_seconds(&self, cpu: &CpuProfile) -> f64 {
        let moving = (self.bytes() + self.cpu_extra_bytes) / cpu.cache_bandwidth;
        moving.max(self.len as f64 * self.cpu_cost / cpu.operations_per_second)
    }
}

/// The state of the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    NotStarted,
    Started,
    Unusable,
}

/// Threads that a job keeps busy for longer than it takes to wake them.
pub(crate) fn threads_for(work: &Work, cpu: &CpuProfile) -> usize {
    let shares = work.serial_seconds(cpu) / cpu.wake_seconds;
    if shares < 1.5 { 1 } else { ((3.0 * shares) as usize).min(cpu.threads) }
}

/// A prediction for each placement that can run the job: the CPU's first.
pub(crate) fn predict(
    work: &Work,
    machine: &Machine,
    readiness: Readiness,
) -> SmallVec<[Prediction; 3]> {
    let Some(gpu) = machine
        .gpu
        .as_ref()
        .filter(|gpu| readiness != Readiness::Unusable && work.device_bytes <= gpu.memory_bytes)
    else {
        return smallvec![on_cpu(work, machine)];
    };
    let mut predictions: SmallVec<[Prediction; 3]> =
        smallvec![on_cpu(work, machine), on_gpu(work, &machine.cpu, gpu)];
    if work.splits && !work.has_device_data() {
        let (both, _) = on_both(work, &machine.cpu, gpu, &predictions[0], &predictions[1]);
        predictions.push(both);
    }
    for prediction in &mut predictions[1..] {
        let first_use = [
            (
                Phase::Compile,
                work.compile_effort.max(1) as f64 * gpu.compile_seconds,
                work.compile_effort > 0 || readiness == Readiness::NotStarted,
            ),
            (Phase::StartUp, gpu.start_up_seconds, readiness == Readiness::NotStarted),
        ];
        for (phase, seconds, _) in first_use.into_iter().filter(|(.., due)| *due) {
            prediction.phases.insert(0, (phase, seconds));
            prediction.first_use_seconds += seconds;
        }
    }
    predictions
}

fn prediction(
    placement: Placement,
    seconds: f64,
    phases: &[(Phase, f64)],
    limits: &[(&'static str, f64)],
) -> Prediction {
    let bottleneck = limits.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or("", |limit| limit.0);
    let phases = phases.iter().copied().filter(|(_, seconds)| *seconds > 0.0).collect();
    Prediction { placement, seconds, first_use_seconds: 0.0, phases, bottleneck }
}

/// The time of two things that overlap, but never perfectly.
fn overlapped(a: f64, b: f64) -> f64 {
    (a * a).hypot(b * b).sqrt()
}

pub(super) fn on_cpu(work: &Work, machine: &Machine) -> Prediction {
    const CACHE_BYTES_PER_THREAD: f64 = 2e6;
    // The shared cache keeps about this much from one call to the next, at twice the memory's speed.
    const KEPT_BYTES_PER_THREAD: f64 = 1.2e6;
    let cpu = &machine.cpu;
    let threads = threads_for(work, cpu) as f64;
    let arithmetic = work.len as f64 * work.cpu_cost / (cpu.operations_per_second * threads);
    let moved = work.bytes() + work.cpu_extra_bytes;
    let memory = if moved <= CACHE_BYTES_PER_THREAD * threads {
        moved / (cpu.cache_bandwidth * threads)
    } else {
        let copied = 2.0 * work.writes.total() + work.cpu_extra_bytes;
        let uncached = copied / cpu.copy_bandwidth
            + (work.reads.total() - work.writes.total()).max(0.0) / cpu.read_bandwidth;
        uncached * (1.0 - 0.5 * KEPT_BYTES_PER_THREAD * threads / moved)
    };
    let waking = if threads > 1.0 { cpu.wake_seconds } else { 0.0 };
    let (fetch, put_back) = machine.gpu.as_ref().map_or((0.0, 0.0), |gpu| {
        let copying = |bytes: f64, bandwidth: f64| {
            if bytes > 0.0 { gpu.launch_seconds + bytes / bandwidth } else { 0.0 }
        };
        (
            copying(work.reads.device, gpu.staged_download_bandwidth),
            copying(work.writes.device, gpu.staged_upload_bandwidth),
        )
    });
    let computing = overlapped(arithmetic, memory) + waking;
    prediction(
        Placement::Cpu,
        fetch + computing + put_back,
        &[(Phase::Download, fetch), (Phase::Cpu, computing), (Phase::Upload, put_back)],
        &[
            ("arithmetic", arithmetic),
            ("host memory", memory),
            ("waking threads", waking),
            ("the link", fetch + put_back),
        ],
    )
}

/// The time that the threads of the host spend staging.
fn staging_seconds(work: &Work, gpu: &GpuProfile) -> f64 {
    let (up, down) = (work.reads.pageable, work.writes.pageable);
    let apart = [up / gpu.staged_upload_bandwidth, down / gpu.staged_download_bandwidth];
    if work.overlaps {
        apart[0].max(apart[1]).max((up + down) / gpu.staged_duplex_bandwidth)
    } else {
        apart[0] + apart[1]
    }
}

/// What the first and the last chunks of a pipeline add, when not all of its stages have work.
fn unoverlapped(seconds: f64, gpu: &GpuProfile) -> f64 {
    (seconds / 4.0).min(25.0 * gpu.launch_seconds)
}

pub(super) fn on_gpu(work: &Work, cpu: &CpuProfile, gpu: &GpuProfile) -> Prediction {
    let (up, down) = (work.reads.on_host(), work.writes.on_host());
    let (upload, download) = (up / gpu.upload_bandwidth, down / gpu.download_bandwidth);
    let staging = staging_seconds(work, gpu);
    let memory = (work.bytes() + work.gpu_extra_bytes) / gpu.memory_bandwidth;
    let arithmetic = work.len as f64 * work.gpu_cost / gpu.operations_per_second;
    let in_f64 = gpu
        .f64_operations_per_second
        .map_or(0.0, |rate| work.len as f64 * work.gpu_f64_cost / rate);
    let kernel = memory.max(arithmetic).max(in_f64);
    let launching = f64::from(work.extra_launches + 1) * gpu.launch_seconds
        + staging.min(cpu.wake_seconds)
        + unoverlapped(staging, gpu);
    let link = if work.overlaps {
        upload.max(download).max((up + down) / gpu.duplex_bandwidth)
    } else {
        upload + download
    };
    let moving = link.max(staging);
    prediction(
        Placement::Gpu,
        launching + if work.overlaps { moving.max(kernel) } else { moving + kernel },
        &[
            (Phase::Stage, staging),
            (Phase::Upload, upload),
            (Phase::Kernel, kernel + launching),
            (Phase::Download, download),
        ],
        &[
            ("staging", staging),
            ("the link", link),
            ("device memory", memory),
            ("f64 arithmetic", in_f64),
            ("arithmetic", arithmetic),
            ("launching", launching),
        ],
    )
}

/// The time that kernels may take for `work`, of whose bytes some are pinned. It errs on the long side, with
/// rates that are about half of what such a GPU reaches.
pub(crate) fn longest_kernel_seconds(work: &Work, pinned_bytes: usize, gpu: &DeviceInfo) -> f64 {
    const OPERATIONS_PER_CYCLE: f64 = 12.0;
    // Four lanes of PCIe 3.
    const PCIE_BANDWIDTH: f64 = 1.5e9;
    let cycles = f64::from(gpu.multiprocessors) * f64::from(gpu.clock_khz) * 1e3;
    let f64_per_cycle = 32.0 / f64::from(gpu.f32_to_f64_ratio.max(1)).min(32.0);
    let bandwidth = f64::from(gpu.memory_clock_khz) * 1e3 * f64::from(gpu.memory_bus_bits / 8);
    let each = (work.gpu_cost / OPERATIONS_PER_CYCLE).max(work.gpu_f64_cost / f64_per_cycle);
    let moving = (work.bytes() + work.gpu_extra_bytes) / bandwidth.max(20e9);
    (work.len as f64 * each / cycles).max(moving).max(pinned_bytes as f64 / PCIE_BANDWIDTH)
}

/// Both finish together, and they share the host's memory. If anything is staged, half of the
/// threads do that. It also gives the GPU's share of the elements.
pub(super) fn on_both(
    work: &Work,
    cpu: &CpuProfile,
    gpu: &GpuProfile,
    on_cpu: &Prediction,
    on_gpu: &Prediction,
) -> (Prediction, f64) {
    let staging = staging_seconds(work, gpu);
    let cpu_alone = on_cpu.seconds * if staging > 0.0 { 1.9 } else { 1.0 };
    let gpu_alone = on_gpu.seconds.max(1.7 * staging);
    let share = cpu_alone / (cpu_alone + gpu_alone);
    let together = share * gpu_alone;
    let memory = work.bytes() / gpu.shared_bandwidth;
    let mut phases: Vec<_> =
        on_gpu.phases.iter().map(|&(phase, seconds)| (phase, share * seconds)).collect();
    phases.push((Phase::Cpu, together));
    let seconds = together.max(memory)
        + unoverlapped(together, gpu) / 2.0
        + cpu.wake_seconds
        + 2.0 * gpu.launch_seconds;
    let limits = [(on_gpu.bottleneck, together), ("host memory", memory)];
    (prediction(Placement::Both, seconds, &phases, &limits), share)
}
