//! Results for a terminal.

use super::legend::{Look, looks, segments};
use super::rows::{self, SERIES_SIDE_BY_SIDE, Series};
use super::text::{Grid, paragraph, plain, printable, style};
use super::units::size;
use super::verdict::Verdict;
use crate::bench::{Measurement, Phases, Results, Setup, break_evens};

const SHORTEST_BAR: usize = 20;
const LONGEST_BAR: usize = 60;

/// The machine, then each case with its verdict, in the order in which the cases were measured.
pub fn table(results: &Results) -> String {
    plain(&coloured_table(results))
}

/// [`table`] with the ANSI codes that colour it in a terminal.
pub fn coloured_table(results: &Results) -> String {
    let cases = results.by_case().into_iter().map(|case| one_case(&case, &results.setup));
    [machine(&results.setup)].into_iter().chain(cases).collect()
}

pub(super) fn machine(setup: &Setup) -> String {
    let line = |(label, text): (&str, String)| {
        paragraph(&style(format!("{label:10}")).bold().to_string(), &text)
    };
    rows::machine(setup).into_iter().map(line).collect()
}

fn one_case(case: &[&Measurement], setup: &Setup) -> String {
    let Verdict { question, answer } = Verdict::on(case, setup);
    let title = format!("{}: ", style(printable(&case[0].case.name)).bold());
    let mut text = format!("\n{}", paragraph(&title, question));
    if rows::is_sweep(case) {
        text.extend(rows::series(case).chunks(SERIES_SIDE_BY_SIDE).map(times_by_size));
        let break_evens = break_evens(case, setup);
        if !break_evens.is_empty() {
            text += &format!("\n{}", rows::break_evens(&break_evens).to_text());
        }
    } else {
        text.extend(rows::by_size(case).iter().map(|ways| one_size(ways, setup)));
    }
    let lead = format!("  {} ", style("Verdict:").bold());
    text + "\n" + &paragraph(&lead, &answer)
}

/// One grid, or several where the series do not fit side by side.
fn times_by_size(series: &[Series]) -> String {
    let grid = rows::times_by_size(series);
    if grid.room().is_some() || series.len() < 2 {
        return format!("\n{}", grid.to_text());
    }
    series.chunks(series.len().div_ceil(2)).map(times_by_size).collect()
}

fn one_size(ways: &[&Measurement], setup: &Setup) -> String {
    let mut timings = rows::timings(ways, setup);
    timings.headings[0] = format!("n = {}", size(ways[0].case.n));
    // The rate follows from the bytes and the time, and the bytes from the case.
    for spare in ["rate", "moved"] {
        let column = timings.headings.iter().position(|heading| heading == spare);
        if let Some(column) = column.filter(|_| timings.room().is_none()) {
            timings.remove(column);
        }
    }
    let mut text = format!("\n{}", timings.to_text());

    let on_gpu = rows::on_gpu(ways);
    if !on_gpu.is_empty() {
        text += &format!("\n{}", phases(&on_gpu));
        let entry = |look: Look| format!("  {} {}", paint(look, 1), style(look.name).dim());
        text.extend(looks(on_gpu.iter().map(|way| &way.phases)).into_iter().map(entry));
        text.push('\n');
        text.extend(rows::recording_note(&on_gpu).map(|note| format!("  {}\n", style(note).dim())));
    }
    text
}

/// The busy times, with the bars beside them or, where there is no room, under them.
fn phases(ways: &[&Measurement]) -> String {
    let grid = rows::phases(ways);
    let room = grid.room().unwrap_or(0).saturating_sub(2);
    if room >= SHORTEST_BAR {
        return grid.to_text_with(|row| bar(&ways[row].phases, room.min(LONGEST_BAR)));
    }
    let mut names = Grid::new([""]);
    names.rows.extend(ways.iter().map(|way| vec![way.way.clone()]));
    grid.to_text() + &names.to_text_with(|row| bar(&ways[row].phases, LONGEST_BAR))
}

/// The shares of a call, drawn in `width` cells.
fn bar(phases: &Phases, width: usize) -> String {
    let (mut share_so_far, mut drawn) = (0.0, 0);
    let segment = |(look, share)| {
        share_so_far += share;
        let end = ((share_so_far * width as f64).round() as usize).clamp(drawn, width);
        paint(look, end - std::mem::replace(&mut drawn, end))
    };
    segments(phases).into_iter().map(segment).collect()
}

fn paint(look: Look, cells: usize) -> String {
    style(look.letter.to_string().repeat(cells)).fg(look.terminal).reverse().to_string()
}
