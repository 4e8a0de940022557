//! Results as one web page.

use super::chart::{self, curves, phase_bars, timeline};
use super::rows::{self, SERIES_SIDE_BY_SIDE};
use super::text::escape;
use super::units::size;
use super::verdict::Verdict;
use crate::bench::{Measurement, Results, Setup, break_evens};

/// A page that needs no other file, no script and no network.
pub fn html(results: &Results) -> String {
    let entry = |(label, text): (&str, String)| format!("<dt>{label}<dd>{}\n", escape(&text));
    let machine: String = rows::machine(&results.setup).into_iter().map(entry).collect();
    let cases: String =
        results.by_case().iter().map(|case| section(case, &results.setup)).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Breakeven report</title>
<style>
{}{}</style>
<h1>Breakeven report</h1>
<dl>
{machine}</dl>
{cases}<p class="faint">Median wall times of warm calls, measured by Breakeven {}. Phases come from
one further, recorded call. They can overlap, so their busy times can add up to more than the call.</p>
</html>
"#,
        chart::STYLE,
        include_str!("page.css"),
        escape(&results.setup.version),
    )
}

fn section(case: &[&Measurement], setup: &Setup) -> String {
    let Verdict { question, answer } = Verdict::on(case, setup);
    let mut page = format!(
        "<h2>{}</h2>\n<p class=\"faint\">{question}</p>\n<p class=\"verdict\">{}</p>\n",
        escape(&case[0].case.name),
        escape(&answer),
    );
    let (mut sizes, series) = (rows::by_size(case), rows::series(case));
    if series.iter().any(|each| each.points.len() > 1) {
        let break_evens = break_evens(case, setup);
        page += "<h3>Time against size</h3>\n";
        page += &curves(case, &break_evens).to_inline_svg("Time against size, on logarithmic axes");
        if !break_evens.is_empty() {
            page += &rows::break_evens(&break_evens).to_html();
        }
    }
    if rows::is_sweep(case) {
        let grids = series.chunks(SERIES_SIDE_BY_SIDE).map(rows::times_by_size);
        page += &folded("Every time", false, &grids.map(|grid| grid.to_html()).collect::<String>());
        // Slow ways drop out of a sweep, so this is the largest size that still has them all.
        sizes = sizes.into_iter().max_by_key(Vec::len).into_iter().collect();
    }
    page.extend(sizes.iter().map(|ways| one_size(ways, setup)));
    page
}

fn one_size(ways: &[&Measurement], setup: &Setup) -> String {
    let verified: Vec<_> = ways.iter().copied().filter(|way| way.verified).collect();
    let mut page = format!("<h3>Each way at n = {}</h3>\n", size(ways[0].case.n));
    page += &phase_bars(&verified).to_inline_svg("The time of each way, by phase");
    page += &rows::timings(ways, setup).to_html();

    let on_gpu = rows::on_gpu(ways);
    if !on_gpu.is_empty() {
        page += &rows::phases(&on_gpu).to_html();
        page.extend(
            rows::recording_note(&on_gpu).map(|note| format!("<p class=\"faint\">{note}</p>\n")),
        );
    }
    // Two timelines are open from the start, for the contrast: the slowest, and the most overlapped.
    let most = |of: fn(&Measurement) -> f64| {
        on_gpu.iter().max_by(|a, b| of(a).total_cmp(&of(b))).map(|way| &way.way)
    };
    let open = [most(|way| way.seconds), most(|way| way.phases.overlap)];
    for way in on_gpu.iter().filter(|way| way.phases.timeline.len() > 1) {
        let title = format!("Timeline of {}", way.way);
        page +=
            &folded(&title, open.contains(&Some(&way.way)), &timeline(way).to_inline_svg(&title));
    }
    page
}

fn folded(title: &str, open: bool, content: &str) -> String {
    let open = if open { " open" } else { "" };
    format!("<details{open}><summary>{}</summary>\n{content}</details>\n", escape(title))
}
