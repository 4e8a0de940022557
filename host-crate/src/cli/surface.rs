//! `breakeven surface`.

use anyhow::{Result, bail};

use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments, _: Output) -> Result<()> {
    bail!("`surface` is not written yet")
}
