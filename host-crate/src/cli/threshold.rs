//! `breakeven threshold`.

use anyhow::{Result, bail};

use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments, _: Output) -> Result<()> {
    bail!("`threshold` is not written yet")
}
