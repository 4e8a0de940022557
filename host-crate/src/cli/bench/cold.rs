//! Cold figures: this program runs itself, so that a call pays for everything a process pays for.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::session::{Engines, Meter, Trial};
use super::{CaseName, Options, WayName};
use crate::output;

/// The time that a fresh process takes for its first call of the way `gpu`.
pub fn time(case: CaseName, n: usize, options: &Options) -> Result<Duration> {
    let child = Command::new(std::env::current_exe()?)
        .args(["bench", &case.to_string(), "--first-call", "--n", &n.to_string()])
        .args(options.device.map(|device| format!("--device={device}")))
        .output()
        .context("cannot start a fresh process for the cold figure")?;
    match String::from_utf8_lossy(&child.stdout).trim().parse() {
        Ok(nanoseconds) if child.status.success() => Ok(Duration::from_nanos(nanoseconds)),
        _ => bail!(
            "the fresh process for the cold figure failed ({}): {}",
            child.status,
            String::from_utf8_lossy(&child.stderr).trim()
        ),
    }
}

/// The other end of [`time`]. Nothing touches the GPU before the timed call does.
pub fn print_first_call(case: CaseName, n: usize, options: &Options) -> Result<()> {
    let mut time = None;
    (case.definition().measure)(&mut Trial {
        case: case.at(n),
        ways: vec![WayName::Gpu],
        engines: Engines { tuned: options.engine(), naive: options.naive_engine() },
        meter: Meter::FirstCall(&mut time),
    })?;
    output::print(time.context("the result was wrong")?.as_nanos())
}
