//! `breakeven bench`: the built-in cases, written with the library's public harness.

mod array;
mod axes;
mod cases;
mod classic;
mod cold;
mod data;
mod histogram;
mod jobs;
mod options;
mod pipeline;
pub mod room;
mod runs;
mod scan;
mod session;
mod sort;
mod surface;
pub mod survey;
mod ways;
mod workload;

use std::collections::HashSet;
use std::hash::Hash;
use std::time::Duration;

use anyhow::{Result, bail};
use breakeven::bench::{Harness, Setup};

pub use cases::CaseName;
pub use options::Options;
pub use session::Session;
pub use ways::WayName;

use crate::output::{self, Output};
use crate::{Usage, count};

/// The most elements that `--n` accepts: more than any memory holds.
pub const MOST_ELEMENTS: u64 = 1 << 40;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to measure [default: threshold saxpy trig-sum add jobs]
    #[arg(value_name = "CASE", value_delimiter = ',', ignore_case = true)]
    cases: Vec<CaseName>,
    /// Sizes, such as 1000000,1e7,2^24 [default: each case's own]
    #[arg(long, value_delimiter = ',', value_parser = count::up_to::<MOST_ELEMENTS>)]
    n: Vec<usize>,
    /// Also time the way `gpu` in a fresh process
    #[arg(long)]
    cold: bool,
    /// How long to sample each way [default: 0.2]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    #[command(flatten)]
    options: Options,
    /// Be that fresh process
    #[arg(long, hide = true)]
    first_call: bool,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let Arguments { mut cases, n: mut sizes, cold, time, options, first_call } = arguments;
    if first_call {
        let (&[case], &[n]) = (&cases[..], &sizes[..]) else {
            bail!(Usage("--first-call takes one case and one size".into()));
        };
        return cold::print_first_call(case, n, &options);
    }
    if cases.is_empty() {
        cases = CaseName::CLASSIC.into();
    }
    remove_repeats(&mut cases);
    remove_repeats(&mut sizes);
    options.check(&cases)?;
    // The ways are known only once the machine is measured, and that takes seconds.
    cases.iter().try_for_each(|&case| check_fit(case, &sizes, &[]))?;

    let engine = options.engine();
    let mut harness = Harness::new(&engine)?;
    if let Some(time) = time {
        harness = harness.time_per_way(time);
    }
    let setup = harness.results().setup.clone();
    let mut session = Session::new(&options, engine, &harness, output)?;

    let mut plan = Vec::new();
    for case in cases {
        let ways = options.ways_of(case, case.definition().usual_ways, &setup);
        plan.push((case, sizes_of(case, &sizes, &ways, &setup)?, ways));
    }
    session.begin(plan.iter().map(|(_, sizes, ways)| sizes.len() * ways.len()).sum())?;
    for (case, sizes, ways) in plan {
        let asks_cold = case == CaseName::TrigSum && !options.names_ways();
        for n in sizes {
            session.measure(&mut harness, case, n, &ways, cold || asks_cold)?;
        }
        session.show(harness.results())?;
    }
    session.finish(harness.results())
}

/// The sizes that were `asked` for, which must fit, or else the case's own, made to fit.
fn sizes_of(
    case: CaseName,
    asked: &[usize],
    ways: &[WayName],
    setup: &Setup,
) -> Result<Vec<usize>> {
    if !asked.is_empty() {
        return check_fit(case, asked, ways).map(|()| asked.into());
    }
    let definition = case.definition();
    let most = room::on_host(&definition, ways, 0.5).min(room::on_device(&definition, ways, setup));
    let fit = |&n: &usize| {
        if n <= most {
            return n;
        }
        let less = round_down(most, 1);
        output::note(format_args!(
            "Memory is short, so {case} runs at n = {less:e} and not {n:e}."
        ));
        less
    };
    let mut sizes = definition.sizes.iter().map(fit).collect();
    remove_repeats(&mut sizes);
    Ok(sizes)
}

fn check_fit(case: CaseName, sizes: &[usize], ways: &[WayName]) -> Result<()> {
    let most = room::on_host(&case.definition(), ways, 0.95);
    if let Some(n) = sizes.iter().find(|&&n| n > most) {
        let most = round_down(most, 2);
        bail!(
            "{case} at n = {n} does not fit in the free memory; --n can be about {most:e} at most"
        );
    }
    Ok(())
}

/// The first `figures` digits of `n`, then zeros; at least 1.
fn round_down(n: usize, figures: u32) -> usize {
    let step = 10usize.pow(n.max(1).ilog10().saturating_sub(figures - 1));
    (n / step).max(1) * step
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0 to 600")
}

fn remove_repeats<T: Copy + Eq + Hash>(items: &mut Vec<T>) {
    let mut seen = HashSet::new();
    items.retain(|&item| seen.insert(item));
}
