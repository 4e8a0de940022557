//! Many variants of many jobs, each held against its job's ordinary one.

use super::ceiling::traffic;
use super::table::machine;
use super::text::{Grid, paragraph, plain};
use super::units::{size, time, times};
use crate::bench::{Measurement, Results, Setup, group_by};

/// A variant that takes this many times as long as the ordinary one is a cliff.
const CLIFF: f64 = 2.0;
/// The most rows in a list of the worst.
const WORST: usize = 40;

/// The tables of `breakeven survey`, and its lists of the worst cells.
///
/// The last word of a case's name is its *variant*, and the rest its job, as in `sort f32 skewed`. The
/// first variant of each job is the ordinary one. Each way and size gets a table, with a row for each job
/// and a column for each variant.
pub fn survey(results: &Results) -> String {
    let mut text = machine(&results.setup);
    let ways = group_by(&results.measurements, |each| &each.way);
    for way in &ways {
        for size in group_by(way.iter().copied(), |each| each.case.n) {
            text += &table(&jobs(&size), &results.setup);
        }
    }
    text.extend(ways.iter().map(|way| worst(way, &results.setup)));
    plain(&text)
}

fn job_and_variant(cell: &Measurement) -> (&str, &str) {
    cell.case.name.rsplit_once(' ').unwrap_or((&cell.case.name, ""))
}

fn first_word(cell: &Measurement) -> Option<&str> {
    cell.case.name.split(' ').next()
}

/// The variants of each job at each size. Jobs that begin with one word are together.
fn jobs<'a>(cells: &[&'a Measurement]) -> Vec<Vec<&'a Measurement>> {
    let together = group_by(cells.iter().copied(), first_word).into_iter().flatten();
    group_by(together, |cell| (job_and_variant(cell).0, cell.case.n))
}

fn share(cell: &Measurement, setup: &Setup) -> String {
    traffic(cell, setup).and_then(|traffic| traffic.share_as_text()).unwrap_or_default()
}

fn table(jobs: &[Vec<&Measurement>], setup: &Setup) -> String {
    let first = jobs[0][0];
    let mut fullest_first: Vec<_> = jobs.iter().collect();
    fullest_first.sort_by_key(|job| std::cmp::Reverse(job.len()));
    let others = fullest_first.into_iter().flat_map(|job| job[1..].iter().copied());
    let variants = group_by(others, |cell| job_and_variant(cell).1);
    let variants: Vec<_> = variants.iter().map(|cells| job_and_variant(cells[0]).1).collect();

    let ordinary = job_and_variant(first).1;
    let mut grid = Grid::new(["", ordinary, "share"].iter().chain(&variants).copied());
    for job in jobs {
        let ratio = |variant: &&str| match job.iter().find(|it| job_and_variant(it).1 == *variant) {
            Some(cell) if !cell.verified => "WRONG".into(),
            Some(cell) if job[0].verified => match cell.seconds / job[0].seconds {
                ratio @ ..9.95 => format!("{ratio:.1}"),
                ratio => format!("{ratio:.0}"),
            },
            _ => String::new(),
        };
        let mut row = vec![job_and_variant(job[0]).0.into()];
        row.extend(match job[0].verified {
            true => [time(job[0].seconds), share(job[0], setup)],
            false => ["WRONG".into(), String::new()],
        });
        row.extend(variants.iter().map(ratio));
        grid.rows.push(row);
    }
    let title = format!(
        "{} at n = {}: the time of {ordinary} with its share of the memory ceiling, and how many times \
         as long the others take.",
        first.way,
        size(first.case.n),
    );
    format!("\n{}\n{}", paragraph("", &title), grid.compact().to_text())
}

/// The cliffs of one way, steepest first, and the cells that are furthest from the ceiling.
fn worst(way: &[&Measurement], setup: &Setup) -> String {
    let mut cells = Vec::new();
    for job in jobs(way).into_iter().filter(|job| job[0].verified) {
        let verified = job.iter().filter(|cell| cell.verified);
        cells.extend(verified.map(|&cell| (cell, cell.seconds / job[0].seconds)));
    }
    let list = |title: String, cells: &[(&Measurement, f64)]| {
        let mut grid = Grid::new(["job", "variant", "n", "time", "vs ordinary", "of ceiling"]);
        grid.rows.extend(cells.iter().take(WORST).map(|&(cell, ratio)| {
            let ((job, variant), n) = (job_and_variant(cell), size(cell.case.n));
            vec![
                job.into(),
                variant.into(),
                n,
                time(cell.seconds),
                times(ratio),
                share(cell, setup),
            ]
        }));
        let grid = if cells.is_empty() {
            String::new()
        } else {
            format!("\n{}", grid.compact().to_text())
        };
        format!("\n{}{grid}", paragraph("", &title))
    };

    cells.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (name, cliffs) = (&way[0].way, cells.partition_point(|cell| cell.1 >= CLIFF));
    let shown =
        if cliffs > WORST { format!(" These are the worst {WORST}.") } else { String::new() };
    let title = format!(
        "{name}: {cliffs} of {} cells take at least {CLIFF} times as long as their ordinary one.{shown}",
        cells.len(),
    );
    let text = list(title, &cells[..cliffs]);

    let with_share = |&cell: &(_, f64)| Some((traffic(cell.0, setup)?.share?, cell));
    let mut shares: Vec<_> = cells.iter().filter_map(with_share).collect();
    shares.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut seen = std::collections::HashSet::new();
    let furthest = shares.into_iter().map(|(_, cell)| cell);
    let furthest: Vec<_> = furthest.filter(|cell| seen.insert(first_word(cell.0))).collect();
    if furthest.is_empty() {
        return text;
    }
    text + &list(
        format!("{name}: the cell of each kind of job that is furthest from the ceiling."),
        &furthest,
    )
}
