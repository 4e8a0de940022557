//! `breakeven bench`.

use anyhow::{Result, bail};

use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments, _: Output) -> Result<()> {
    bail!("`bench` is not written yet")
}
