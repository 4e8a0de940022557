//! `breakeven devices`.

use anyhow::Result;
use breakeven::plan::{CpuProfile, GpuProfile};
use breakeven::{DeviceInfo, Engine, Error};
use console::style;
use indicatif::BinaryBytes;
use serde_json::json;

use crate::output::{self, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The GPU whose bandwidths to measure [default: 0]
    #[arg(long, value_name = "N")]
    device: Option<u32>,
}

pub fn run(Arguments { device }: Arguments, output: Output) -> Result<()> {
    let ordinal = device.unwrap_or(0);
    let engine = Engine::builder().device(ordinal).on_warning(|text| output::warning(text)).build();
    let no_gpu = match engine.start_gpu() {
        Ok(_) => None,
        Err(Error::NoGpu(why)) if device.is_none() => Some(why.to_string()),
        Err(error) if device.is_none() => Some(error.to_string()),
        Err(error) => return Err(error.into()),
    };
    // Whatever keeps them from being listed has kept the GPU from starting, and is said below.
    let gpus = Engine::devices().unwrap_or_default();
    let machine = engine.measure_machine()?;

    let mut sections = vec![section(&format!("CPU: {}", machine.cpu.name), &host(&machine.cpu))];
    for gpu in &gpus {
        let measured = machine.gpu.iter().filter(|_| gpu.ordinal == ordinal).flat_map(ceilings);
        let lines: Vec<_> = properties(gpu).into_iter().chain(measured).collect();
        sections.push(section(&format!("GPU {}: {}", gpu.ordinal, gpu.name), &lines));
    }
    sections.extend(no_gpu.iter().map(|why| format!("No usable GPU: {why}.")));

    // The profile's fields are at the top, so that `--machine` reads this as it is.
    let mut listing = json!(machine);
    (listing["devices"], listing["no_gpu"]) = (json!(gpus), json!(no_gpu));
    output.result(&listing, sections.join("\n"))
}

type Line = (&'static str, String);

fn section(title: &str, lines: &[Line]) -> String {
    let lines: String = lines.iter().map(|(label, text)| format!("  {label:20}{text}\n")).collect();
    format!("{}\n{lines}", style(title).bold())
}

fn rate(bytes_per_second: f64) -> String {
    format!("{:.1} GB/s", bytes_per_second / 1e9)
}

fn host(cpu: &CpuProfile) -> [Line; 2] {
    let [read, copy] = [cpu.read_bandwidth, cpu.copy_bandwidth].map(rate);
    [
        ("Threads", cpu.threads.to_string()),
        ("Measured memory", format!("{read} reading, {copy} copying")),
    ]
}

fn properties(gpu: &DeviceInfo) -> [Line; 9] {
    let version = |(major, minor)| format!("{major}.{minor}");
    let size = |bytes: u32| BinaryBytes(bytes.into());
    let yes_or_no = |flag| if flag { "yes" } else { "no" };
    // The memory transfers on both edges of its clock.
    let peak = 2.0 * f64::from(gpu.memory_clock_khz) * 1e3 * f64::from(gpu.memory_bus_bits / 8);
    let memory = BinaryBytes(gpu.memory_bytes as u64);
    let kind = if gpu.integrated { " shared with the host" } else { "" };
    [
        (
            "Compute capability",
            format!(
                "{}, with a driver for CUDA {}",
                version(gpu.capability),
                version(gpu.cuda_version)
            ),
        ),
        (
            "Multiprocessors",
            format!("{} at up to {} MHz", gpu.multiprocessors, gpu.clock_khz / 1000),
        ),
        (
            "Each one holds",
            format!(
                "{} threads, {} of shared memory",
                gpu.threads_per_multiprocessor,
                size(gpu.shared_bytes_per_multiprocessor)
            ),
        ),
        (
            "A block may have",
            format!("{} threads, {} registers", gpu.threads_per_block, gpu.registers_per_block),
        ),
        (
            "Memory",
            format!("{memory}{kind}, {}-bit bus, {} in theory", gpu.memory_bus_bits, rate(peak)),
        ),
        ("L2 cache", size(gpu.l2_bytes).to_string()),
        ("Copy engines", gpu.copy_engines.to_string()),
        ("Error correction", yes_or_no(gpu.ecc).into()),
        ("Kernel time limit", yes_or_no(gpu.kernel_time_limit).into()),
    ]
}

fn ceilings(gpu: &GpuProfile) -> [Line; 5] {
    let link = |rates: [f64; 3], memory| {
        let [up, down, both] = rates.map(rate);
        format!("{up} up, {down} down, {both} both at once, {memory}")
    };
    let pinned = [gpu.upload_bandwidth, gpu.download_bandwidth, gpu.duplex_bandwidth];
    let staged =
        [gpu.staged_upload_bandwidth, gpu.staged_download_bandwidth, gpu.staged_duplex_bandwidth];
    let [start_up, launch] = [gpu.start_up_seconds * 1e3, gpu.launch_seconds * 1e6];
    let giga = |rate: f64, dtype| format!("{:.0} G operations/s in {dtype}", rate / 1e9);
    let in_f64 = gpu.f64_operations_per_second.map(|rate| format!(", {}", giga(rate, "f64")));
    [
        (
            "Measured arithmetic",
            giga(gpu.operations_per_second, "f32") + &in_f64.unwrap_or_default(),
        ),
        ("Measured memory", format!("{} copying", rate(gpu.memory_bandwidth))),
        ("Measured link", link(pinned, "pinned")),
        ("", link(staged, "ordinary memory")),
        (
            "Measured latency",
            format!("{start_up:.0} ms to start, {launch:.1} µs to launch and wait"),
        ),
    ]
}
