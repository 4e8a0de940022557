//! The machine profile in the user's cache folder.

use std::path::PathBuf;
use std::{env, fs};

use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::plan::Machine;
use crate::{DeviceInfo, NoGpu, parallel};

/// Ends the hardware's name when there is a driver, with the version that follows, but no GPU that it can use.
const UNUSABLE: &str = ", none usable with CUDA";

fn folder() -> Option<PathBuf> {
    #[cfg(test)]
    if let Some(fake) = crate::driver::fake::current() {
        return fake.state().cache_folder.clone();
    }
    Some(directories::ProjectDirs::from("", "", "breakeven")?.cache_dir().into())
}

/// A profile that `is_unusable` has a file of its own, so that hiding a GPU for one run does not lose its figures.
fn path(ordinal: u32, is_unusable: bool) -> Option<PathBuf> {
    let kind = if is_unusable { "no-gpu" } else { "gpu" };
    // A debug build can be hundreds of times slower, so its figures must not steer other programs.
    let build = if cfg!(debug_assertions) { "-debug" } else { "" };
    Some(
        folder()?
            .join(format!("machine-{kind}{ordinal}-{}threads{build}.json", parallel::threads())),
    )
}

/// The stored profile, unless it is missing, damaged or of other hardware. One without a GPU
/// serves only until a driver is installed or changed.
pub fn load(ordinal: u32) -> Option<Machine> {
    let stored = |is_unusable, cause: Option<&NoGpu>| {
        let machine = Machine::load(path(ordinal, is_unusable)?).ok()?;
        (machine.hardware == hardware(ordinal, cause)).then_some(machine)
    };
    let is_current =
        |machine: &Machine| machine.gpu.is_some() || DeviceInfo::driver_version().is_none();
    stored(false, None).filter(is_current).or_else(|| stored(true, Some(&NoGpu::NoDevice)))
}

/// Stores a profile if the folder allows it; if not, the next process measures again.
pub fn store(ordinal: u32, machine: &Machine) {
    let _ = path(ordinal, machine.hardware.contains(UNUSABLE)).map(|path| machine.store(&path));
}

/// The processor's product name.
pub fn cpu_name() -> String {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let cpu = system.as_ref().ok().and_then(|system| system.cpus().first());
    cpu.map_or("unknown processor", |cpu| cpu.brand().trim()).to_owned()
}

/// Names the hardware as far as that can be done without starting the driver. Where the system
/// does not list its GPUs, a changed one is noticed when it starts.
pub fn hardware(ordinal: u32, no_gpu: Option<&NoGpu>) -> String {
    let listed = fs::read_dir("/proc/driver/nvidia/gpus").into_iter().flatten().flatten();
    let model = |gpu: fs::DirEntry| {
        let information = fs::read_to_string(gpu.path().join("information")).ok()?;
        Some(information.lines().find_map(|line| line.strip_prefix("Model:"))?.trim().to_owned())
    };
    let mut gpus: Vec<_> = listed.filter_map(model).collect();
    gpus.sort();
    let visible = env::var("CUDA_VISIBLE_DEVICES")
        .map_or(String::new(), |visible| format!(", visible {visible:?}"));
    // A GPU that is busy, or a driver that waits for a reboot, may work the next time.
    let is_lasting = |cause: &&NoGpu| !matches!(cause, NoGpu::WillNotStart(_) | NoGpu::Forked);
    let driver = no_gpu.filter(is_lasting).and_then(|_| DeviceInfo::driver_version());
    let unusable =
        driver.map_or(String::new(), |(major, minor)| format!("{UNUSABLE} {major}.{minor}"));
    format!(
        "{}, {} threads, GPU {ordinal} of [{}]{visible}{unusable}",
        cpu_name(),
        parallel::threads(),
        gpus.join(", ")
    )
}
