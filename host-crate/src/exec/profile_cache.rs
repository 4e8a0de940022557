//! The machine profile in the user's cache folder.

use std::path::PathBuf;
use std::{env, fs};

use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::plan::Machine;
use crate::{DeviceInfo, parallel};

fn path(ordinal: u32) -> Option<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "breakeven")?;
    // A debug build can be hundreds of times slower, so its figures must not steer other programs.
    let build = if cfg!(debug_assertions) { "-debug" } else { "" };
    let name = format!("machine-gpu{ordinal}-{}threads{build}.json", parallel::threads());
    Some(folders.cache_dir().join(name))
}

/// The stored profile, unless it is missing, damaged or of other hardware. One without a GPU
/// serves only until a driver is there.
pub fn load(ordinal: u32) -> Option<Machine> {
    let is_current = |machine: &Machine| {
        machine.hardware == hardware(ordinal)
            && (machine.gpu.is_some() || !DeviceInfo::driver_is_installed())
    };
    Machine::load(path(ordinal)?).ok().filter(is_current)
}

/// Stores a profile if the folder allows it; if not, the next process measures again.
pub fn store(ordinal: u32, machine: &Machine) {
    let _ = path(ordinal).map(|path| machine.store(&path));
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
pub fn hardware(ordinal: u32) -> String {
    let listed = fs::read_dir("/proc/driver/nvidia/gpus").into_iter().flatten().flatten();
    let model = |gpu: fs::DirEntry| {
        let information = fs::read_to_string(gpu.path().join("information")).ok()?;
        Some(information.lines().find_map(|line| line.strip_prefix("Model:"))?.trim().to_owned())
    };
    let mut gpus: Vec<_> = listed.filter_map(model).collect();
    gpus.sort();
    let visible = env::var("CUDA_VISIBLE_DEVICES")
        .map_or(String::new(), |visible| format!(", visible {visible:?}"));
    format!(
        "{}, {} threads, GPU {ordinal} of [{}]{visible}",
        cpu_name(),
        parallel::threads(),
        gpus.join(", ")
    )
}
