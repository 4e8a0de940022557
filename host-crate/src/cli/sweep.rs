//! `breakeven sweep`.

use std::iter::successors;
use std::time::{Duration, Instant};

use anyhow::Result;
use breakeven::bench::Harness;

use crate::bench::WayName::{self, *};
use crate::bench::{CaseName, MOST_ELEMENTS, Options, Session, room};
use crate::count;
use crate::output::Output;

const SMALLEST: usize = 1 << 10;
/// From here on time grows in step with size, so every other power of two is enough.
const STEADY: usize = 1 << 24;
/// Leaves a margin to the minute, since the time of the last size is only an estimate.
const TIME_LIMIT: Duration = Duration::from_secs(50);
const TIME_PER_WAY: Duration = Duration::from_millis(30);
const WAYS: &[WayName] = &[OneThread, Rayon, NaiveGpu, Cpu, Gpu, Auto, GpuPinned, Resident];

#[derive(clap::Args)]
pub struct Arguments {
    /// What to measure
    #[arg(ignore_case = true)]
    case: CaseName,
    /// The largest size [default: what memory and a minute allow]
    #[arg(long, value_name = "N", value_parser = count::up_to::<MOST_ELEMENTS>)]
    up_to: Option<usize>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Arguments { case, up_to, options }: Arguments, output: Output) -> Result<()> {
    let start = Instant::now();
    options.check(&[case])?;
    let engine = options.engine();
    let mut harness = Harness::new(&engine)?.time_per_way(TIME_PER_WAY);
    let setup = harness.results().setup.clone();
    let mut session = Session::new(&options, engine, &harness, output)?;

    let (definition, ways) = (case.definition(), options.ways_of(case, WAYS, &setup));
    let fits =
        room::on_host(&definition, &ways, 0.5).min(room::on_device(&definition, &ways, &setup));
    let largest = up_to.unwrap_or(usize::MAX).min(fits).max(1);
    let grow = |&n: &usize| n.checked_mul(if n < STEADY { 2 } else { 4 });
    let all = successors(Some(SMALLEST.min(largest)), grow);
    let mut sizes: Vec<_> = all.take_while(|&n| n <= largest).collect();
    sizes.push(1 << largest.ilog2());
    sizes.dedup_by(|next, kept| next <= kept);

    session.begin(sizes.len() * ways.len())?;
    let time_left = TIME_LIMIT.saturating_sub(start.elapsed());
    let left_out = harness.sweep(sizes, time_left, |harness, n| {
        // Start-up dwarfs small jobs, so few of them need a process of their own.
        let cold = n == SMALLEST || n >= STEADY || (n >= 1 << 18 && n.ilog2().is_multiple_of(2));
        session.measure(harness, case, n, &ways, cold)
    })?;

    let results = harness.results();
    session.show(results)?;
    if output.is_json() {
        // The measurements have been printed as they came; the break-even sizes follow them.
        let saved = results.to_json_lines();
        let mut break_evens = saved.lines().skip(results.measurements.len());
        break_evens.try_for_each(|line| session.print(line.into()))?;
    }
    if let Some(n) = left_out {
        let n = format!("2^{}", n.ilog2());
        session.note(format!(
            "\nThe minute had no room for {n}; `breakeven bench {case} --n {n}` measures it."
        ));
    } else if largest == fits {
        session.note("\nThe next size would not fit in memory.".into());
    }
    session.finish(results)
}
