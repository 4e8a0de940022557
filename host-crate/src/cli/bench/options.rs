//! The options that `bench` and `sweep` share.

use std::path::PathBuf;

use anyhow::{Result, bail};
use breakeven::bench::Setup;
use breakeven::{Engine, Placement};

use super::{CaseName, WayName};
use crate::{Usage, compute, output, report};

#[derive(clap::Args)]
pub struct Options {
    /// The ways to measure [default: each case's own]
    #[arg(long, value_name = "WAY,…", value_delimiter = ',', ignore_case = true)]
    ways: Vec<WayName>,
    /// Only the baselines and the ways with this placement
    #[arg(long, value_name = "PLACEMENT", conflicts_with = "ways", ignore_case = true)]
    #[arg(value_parser = compute::placement())]
    on: Option<Placement>,
    /// The GPU to use, as numbered by `breakeven devices`
    #[arg(long, value_name = "N")]
    pub device: Option<u32>,
    /// Write the results as a web page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write one call of each way as a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Show the phases and findings of one call of each way, on stderr
    #[arg(long)]
    pub profile: bool,
    /// Show the planner's predictions for each way that it places, on stderr
    #[arg(long)]
    pub explain: bool,
}

impl Options {
    /// Refuses what would otherwise fail only after the measuring.
    pub fn check(&self, cases: &[CaseName]) -> Result<()> {
        let has = |way| cases.iter().any(|case| case.definition().ways.contains(way));
        if let Some(way) = self.ways.iter().find(|way| !has(way)) {
            let known: Vec<_> = cases[0].definition().ways.iter().map(WayName::to_string).collect();
            bail!(Usage(format!("{} has no way {way}; it has {}", cases[0], known.join(", "))));
        }
        report::check_outputs([&self.html, &self.trace], None)
    }

    pub fn engine(&self) -> Engine {
        self.builder().build()
    }

    pub fn naive_engine(&self) -> Engine {
        self.builder().naive(true).build()
    }

    fn builder(&self) -> breakeven::EngineBuilder {
        Engine::builder().device(self.device.unwrap_or(0)).on_warning(|text| output::warning(text))
    }

    pub fn names_ways(&self) -> bool {
        !self.ways.is_empty()
    }

    /// Whether the user asked for something that only a GPU can give.
    pub fn needs_gpu(&self) -> bool {
        self.device.is_some()
            || self.ways.iter().any(|way| way.needs_gpu())
            || matches!(self.on, Some(Placement::Gpu | Placement::Both))
    }

    /// The ways of `case` to measure on this machine; the `usual` ones unless the user chose.
    pub fn ways_of(&self, case: CaseName, usual: &[WayName], setup: &Setup) -> Vec<WayName> {
        let is_chosen = |way: &WayName| match self.on {
            Some(on) => way.is_baseline() || way.placement() == on,
            None if self.names_ways() => self.ways.contains(way),
            // With no GPU, pinned memory is ordinary memory.
            None => usual.contains(way) && (setup.gpu.is_some() || *way != WayName::AutoPinned),
        };
        let can_run = |way: &WayName| setup.gpu.is_some() || !way.needs_gpu();
        case.definition().ways.iter().copied().filter(is_chosen).filter(can_run).collect()
    }
}
