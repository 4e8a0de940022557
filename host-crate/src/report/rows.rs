//! The cells of the tables that the terminal and the page share.

use std::collections::BTreeSet;

use super::ceiling::traffic;
use super::text::Grid;
use super::units::{bytes, percent, rate, rough_size, size, time, times};
use crate::bench::{BASELINES, BreakEven, Crossing, Measurement, Setup, group_by};

/// From this many sizes on, a case is shown as a sweep and not size by size.
const SWEEP_SIZES: usize = 4;
/// The most series in one grid of times.
pub const SERIES_SIDE_BY_SIDE: usize = 16;

/// The measurements of one case, a group for each size, smallest first.
pub fn by_size<'a>(case: &[&'a Measurement]) -> Vec<Vec<&'a Measurement>> {
    let mut sizes = group_by(case.iter().copied(), |each| each.case.n);
    sizes.sort_by_key(|ways| ways[0].case.n);
    sizes
}

pub fn is_sweep(case: &[&Measurement]) -> bool {
    by_size(case).len() >= SWEEP_SIZES
}

/// Lines about the machine, each under a label.
pub fn machine(setup: &Setup) -> Vec<(&'static str, String)> {
    let Setup { cpu, threads, host_bandwidth, .. } = setup;
    let mut lines =
        vec![("CPU", format!("{cpu}, {threads} threads, memory {}", rate(*host_bandwidth)))];
    if let Some(gpu) = &setup.gpu {
        let [up, down, both] =
            [gpu.upload_bandwidth, gpu.download_bandwidth, gpu.duplex_bandwidth].map(rate);
        let memory = format!("{} of memory at {}", bytes(gpu.memory), rate(gpu.device_bandwidth));
        lines.push(("GPU", format!("{}, {memory}", gpu.name)));
        lines.push(("Link", format!("{up} up, {down} down, {both} both at once")));
        let start_up = time(gpu.start_up);
        lines.push((
            "Start-up",
            format!("{start_up}, once in each process; only cold times include it"),
        ));
    }
    lines.extend(
        setup.no_gpu.iter().map(|why| ("GPU", format!("none, so only CPU ways ran: {why}"))),
    );
    lines
}

/// What speed-ups are stated against: the first baselines, and then Breakeven's own CPU code, so that the
/// GPU gets no credit for what better CPU code does too.
pub fn rivals<'a>(ways: &[&'a Measurement]) -> Vec<&'a Measurement> {
    let verified = || ways.iter().copied().filter(|way| way.verified);
    let own_cpu = verified().find(|way| !way.baseline && way.way == "cpu");
    let own_cpu = own_cpu.filter(|_| verified().any(|way| way.phases.uses_gpu()));
    verified().filter(|way| way.baseline).take(BASELINES).chain(own_cpu).collect()
}

/// Time, speed-up and traffic of each way at one size.
pub fn timings(ways: &[&Measurement], setup: &Setup) -> Grid {
    let rivals = rivals(ways);
    let mut grid = Grid::new(["way", "median", "±", "first"]);
    grid.headings.extend(rivals.iter().map(|rival| format!("vs {}", rival.way)));
    grid.headings.extend(["moved", "rate", "of ceiling"].map(String::from));
    for way in ways {
        let mut row = vec![way.way.clone()];
        if way.verified {
            row.extend([time(way.seconds), percent(way.spread), time(way.first_call)]);
            row.extend(rivals.iter().map(|rival| times(rival.seconds / way.seconds)));
            if let Some(traffic) = traffic(way, setup) {
                let beside_resource = |share| format!("{share} {:>6}", traffic.resource);
                let ceiling = traffic.share_as_text().map(beside_resource).unwrap_or_default();
                row.extend([
                    bytes(traffic.bytes),
                    rate(traffic.bytes as f64 / way.seconds),
                    ceiling,
                ]);
            }
        } else {
            row.push("WRONG".into());
        }
        row.resize(grid.headings.len(), String::new());
        grid.rows.push(row);
    }
    grid.compact()
}

/// The length of each way's recorded call, and the busy time of each of its phases.
pub fn phases(ways: &[&Measurement]) -> Grid {
    let phases: BTreeSet<_> = ways.iter().flat_map(|way| way.phases.busy.keys()).collect();
    let mut grid = Grid::new(
        ["phases", "recorded"].into_iter().chain(phases.iter().map(|phase| phase.name())),
    );
    for way in ways {
        let cell = |phase| way.phases.busy.get(phase).map(|&busy| time(busy)).unwrap_or_default();
        grid.rows.push(
            [way.way.clone(), time(way.phases.seconds)]
                .into_iter()
                .chain(phases.iter().copied().map(cell))
                .collect(),
        );
    }
    grid
}

/// A warning, if recording slowed any of `ways` enough to mislead.
pub fn recording_note(ways: &[&Measurement]) -> Option<&'static str> {
    let note =
        "Recording adds to each launch and copy: read phases as shares of the recorded call.";
    // A resident way's recording is longer anyway: it waits after one call, and its samples do not.
    let mut copying = ways.iter().filter(|way| way.phases.crosses_link());
    copying.any(|way| way.phases.seconds > 1.5 * way.seconds).then_some(note)
}

/// The ways whose phases say more than their wall time does.
pub fn on_gpu<'a>(ways: &[&'a Measurement]) -> Vec<&'a Measurement> {
    ways.iter().copied().filter(|way| way.verified && way.phases.uses_gpu()).collect()
}

/// The time of one way against size.
pub struct Series<'a> {
    pub way: &'a str,
    pub cold: bool,
    pub points: Vec<(usize, f64)>,
}

impl Series<'_> {
    pub fn name(&self) -> String {
        series_name(self.way, self.cold)
    }
}

fn series_name(way: &str, cold: bool) -> String {
    if cold { format!("{way}, cold") } else { way.into() }
}

/// The verified times of a case: a series for each way, and another where it was measured cold.
pub fn series<'a>(case: &[&'a Measurement]) -> Vec<Series<'a>> {
    let mut all = Vec::new();
    for mut way in group_by(case.iter().copied().filter(|each| each.verified), |each| &each.way) {
        way.sort_by_key(|each| each.case.n);
        for cold in [false, true] {
            let point = |each: &&Measurement| {
                Some((each.case.n, if cold { each.cold? } else { each.seconds }))
            };
            all.push(Series {
                way: &way[0].way,
                cold,
                points: way.iter().filter_map(point).collect(),
            });
        }
    }
    all.retain(|series| !series.points.is_empty());
    all
}

/// A row for each size and a column for each series.
pub fn times_by_size(series: &[Series]) -> Grid {
    let sizes: BTreeSet<_> =
        series.iter().flat_map(|each| &each.points).map(|point| point.0).collect();
    let mut grid = Grid::new(["n".into()].into_iter().chain(series.iter().map(Series::name)));
    for n in sizes {
        let cell = |each: &Series| match each.points.binary_search_by_key(&n, |point| point.0) {
            Ok(position) => time(each.points[position].1),
            Err(_) => String::new(),
        };
        grid.rows.push([size(n)].into_iter().chain(series.iter().map(cell)).collect());
    }
    grid
}

/// A row for each GPU way, warm and cold, and a column for each rival.
pub fn break_evens(all: &[BreakEven]) -> Grid {
    let mut rivals = Vec::new();
    for each in all {
        if !rivals.contains(&&each.against) {
            rivals.push(&each.against);
        }
    }
    let mut grid = Grid::new(["breaks even"]);
    grid.headings.extend(rivals.iter().map(|rival| format!("with {rival}")));
    for way in all.chunk_by(|a, b| (&a.way, a.cold) == (&b.way, b.cold)) {
        let cell = |rival: &&String| match way.iter().find(|each| each.against == **rival) {
            None => String::new(),
            Some(each) => match each.crossing {
                Crossing::Below { n } => format!("below {}", size(n)),
                Crossing::At { n } => format!("at {}", rough_size(n)),
                Crossing::Beyond { n } => format!("{}, projected", rough_size(n)),
                Crossing::Never { slower_by, .. } => format!("never: {} slower", times(slower_by)),
            },
        };
        let name = series_name(&way[0].way, way[0].cold);
        grid.rows.push([name].into_iter().chain(rivals.iter().map(cell)).collect());
    }
    grid
}
