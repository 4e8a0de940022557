//! The machine profile in the user's cache folder.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::{env, fs};

use rustc_hash::FxBuildHasher;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::parallel;
use crate::plan::Machine;

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

fn folder() -> Option<PathBuf> {
    #[cfg(test)]
    if let Some(fake) = crate::driver::fake::current() {
        return fake.state().cache_folder.clone();
    }
    Some(directories::ProjectDirs::from("", "", "breakeven")?.cache_dir().into())
}

/// Each choice of `visible` GPUs has a file of its own, so that processes which differ in that lose no figures.
fn path(ordinal: u32, visible: Option<OsString>) -> Option<PathBuf> {
    let among = visible.map_or(String::new(), |visible| {
        format!("-of-{:08x}", FxBuildHasher.hash_one(visible) as u32)
    });
    // A debug build can be hundreds of times slower, so its figures must not steer other programs.
    let build = if cfg!(debug_assertions) { "-debug" } else { "" };
    Some(
        folder()?.join(format!(
            "machine-gpu{ordinal}{among}-{}threads{build}.json",
            parallel::threads()
        )),
    )
}

/// The stored profile, unless it is missing, damaged or of other hardware.
pub fn load(ordinal: u32) -> Option<Machine> {
    let stored = |visible| {
        Machine::load(path(ordinal, visible)?)
            .ok()
            .filter(|machine| machine.hardware == hardware(ordinal))
    };
    // Those of version 1 all have the plain name.
    env::var_os(VISIBLE).and_then(|visible| stored(Some(visible))).or_else(|| stored(None))
}

/// Stores a profile if the folder allows it; if not, the next process measures again.
pub fn store(ordinal: u32, machine: &Machine) {
    let _ = path(ordinal, env::var_os(VISIBLE)).map(|path| machine.store(&path));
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
    let visible =
        env::var(VISIBLE).map_or(String::new(), |visible| format!(", visible {visible:?}"));
    format!(
        "{}, {} threads, GPU {ordinal} of [{}]{visible}",
        cpu_name(),
        parallel::threads(),
        gpus.join(", ")
    )
}
