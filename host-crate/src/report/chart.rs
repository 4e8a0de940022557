//! Charts in SVG. Horizontal positions are percentages, so a chart fills any width while its text
//! keeps its size.

use std::collections::HashMap;

use super::legend::{look, looks, segments};
use super::rows::{self, Series};
use super::text::escape;
use super::units::{percent, rough_size, size, time};
use crate::bench::{BreakEven, Crossing, Measurement, Results};

pub(super) const STYLE: &str = include_str!("chart.css");
const LINE_COLOURS: [&str; 10] = [
    "#e6a532", "#d9622b", "#a2705a", "#e0529c", "#3478d4", "#18a5a0", "#2fa84f", "#8e6fd8",
    "#6cc0ee", "#8a9099",
];
const TEXT_LINE: f64 = 20.0;

/// A stand-alone picture of one case: time against size for a sweep, and otherwise the phase bars
/// of its largest size. Gives `None` if the case has no verified measurement.
pub fn svg(results: &Results, case: &str) -> Option<String> {
    let mut all = results.of_case(case);
    all.retain(|each| each.verified);
    let largest = rows::by_size(&all).pop()?;
    let (subject, chart) = match rows::is_sweep(&all) {
        true => ("time against size".into(), curves(&all, &results.break_evens(case))),
        false => (format!("n = {}", size(largest[0].case.n)), phase_bars(&largest)),
    };
    let setup = &results.setup;
    let gpu = setup.gpu.as_ref().map(|gpu| format!("{} and ", gpu.name)).unwrap_or_default();
    let machine = escape(&format!("{gpu}{} threads of {}", setup.threads, setup.cpu));
    let (title, height) = (escape(&format!("{case}, {subject}")), chart.height + 80.0);
    Some(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img" viewBox="0 0 760 {height}" width="760" height="{height}">
<title>{title}</title><style>{STYLE}</style>
<rect class="paper" width="760" height="{height}" rx="8"/>
<text class="title" x="20" y="30">{title}</text><text class="faint" x="20" y="50">{machine}</text>
<svg x="20" y="66" width="720" height="{}" overflow="visible">
{}</svg></svg>
"#,
        chart.height, chart.shapes,
    ))
}

/// Shapes stacked from the top down.
#[derive(Default)]
pub(super) struct Chart {
    shapes: String,
    height: f64,
}

impl Chart {
    pub fn to_inline_svg(&self, label: &str) -> String {
        let (label, Self { shapes, height }) = (escape(label), self);
        format!(
            "<svg class=\"chart\" role=\"img\" aria-label=\"{label}\" width=\"100%\" \
             height=\"{height}\" overflow=\"visible\">\n{shapes}</svg>\n"
        )
    }

    /// `x` is a share of the width.
    fn text(&mut self, class: &str, x: f64, y: f64, text: &str) {
        let (x, text) = (x * 100.0, escape(text));
        self.shapes +=
            &format!("<text class=\"{class}\" x=\"{x:.2}%\" y=\"{y:.1}\">{text}</text>\n");
    }

    fn rectangle(&mut self, [x, width]: [f64; 2], [y, height]: [f64; 2], fill: &str, tip: &str) {
        let (x, width, tip) = (x * 100.0, width * 100.0, escape(tip));
        self.shapes += &format!(
            "<rect x=\"{x:.2}%\" width=\"{width:.2}%\" y=\"{y:.1}\" height=\"{height:.1}\" \
             fill=\"{fill}\"><title>{tip}</title></rect>\n"
        );
    }

    fn line(&mut self, attributes: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        let [x1, x2] = [x1, x2].map(|share| share * 100.0);
        self.shapes += &format!(
            "<line {attributes} x1=\"{x1:.2}%\" y1=\"{y1:.1}\" x2=\"{x2:.2}%\" y2=\"{y2:.1}\"/>\n"
        );
    }

    /// Names, each after a swatch of its colour, in three columns: as many as a phone has room for.
    fn legend(&mut self, entries: &[(String, &str)]) {
        for row in entries.chunks(3) {
            self.height += TEXT_LINE;
            for (column, (name, colour)) in row.iter().enumerate() {
                let (x, y, name) = (column * 34, self.height - 5.0, escape(name));
                self.shapes += &format!(
                    "<circle cx=\"{x}%\" cy=\"{}\" r=\"5\" fill=\"{colour}\" transform=\"translate(5)\"/>\
                     <text x=\"{x}%\" dx=\"15\" y=\"{y}\">{name}</text>\n",
                    y - 4.5,
                );
            }
        }
    }
}

/// A bar for each way, all on one scale, divided by phase.
pub(super) fn phase_bars(ways: &[&Measurement]) -> Chart {
    let mut chart = Chart::default();
    let longest = ways.iter().map(|way| way.seconds).fold(0.0, f64::max);
    for way in ways {
        let top = chart.height;
        chart.text("", 0.0, top + 13.0, &format!("{}: {}", way.way, time(way.seconds)));
        // However fast the way, its bar can be seen.
        let (length, mut x) = ((way.seconds / longest).max(0.003), 0.0);
        for (look, share) in segments(&way.phases) {
            let tip = format!("{}: {}", look.name, percent(share));
            chart.rectangle([x, share * length], [top + 18.0, 14.0], look.css, &tip);
            x += share * length;
        }
        chart.height += 38.0;
    }
    let looks = looks(ways.iter().map(|way| &way.phases));
    chart.legend(&looks.iter().map(|look| (look.name.into(), look.css)).collect::<Vec<_>>());
    chart
}

/// A lane for each phase of one call. Its height shows how busy the phase was at that moment.
pub(super) fn timeline(way: &Measurement) -> Chart {
    const LANE: f64 = 16.0;
    let mut chart = Chart::default();
    for (&phase, digits) in &way.phases.timeline {
        let (look, floor) = (look(phase), chart.height + 18.0 + LANE);
        let label = format!("{}: busy for {}", look.name, time(way.phases.time(phase)));
        chart.text("faint", 0.0, chart.height + 13.0, &label);
        chart.line("class=\"grid\"", (0.0, floor), (1.0, floor));
        let mut x = 0.0;
        for run in digits.as_bytes().chunk_by(u8::eq) {
            let width = run.len() as f64 / digits.len() as f64;
            if let Some(ninths @ 1..) = char::from(run[0]).to_digit(10) {
                let height = LANE * f64::from(ninths) / 9.0;
                chart.rectangle([x, width], [floor - height, height], look.css, look.name);
            }
            x += width;
        }
        chart.height = floor + 8.0;
    }
    chart.height += TEXT_LINE;
    chart.text("faint", 0.0, chart.height - 6.0, "0");
    chart.text("faint end", 1.0, chart.height - 6.0, &time(way.phases.seconds));
    chart
}

/// Logarithmic axes, in powers of two across and of ten up.
struct Axes {
    sizes: [f64; 2],
    decades: [f64; 2],
}

impl Axes {
    const TOP: f64 = 16.0;
    const HEIGHT: f64 = 340.0;

    fn around(series: &[Series]) -> Self {
        let range = |of: fn(&(usize, f64)) -> f64| {
            let values = series.iter().flat_map(|each| &each.points).map(of);
            let [low, high] = values
                .fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
            [low.floor(), high.ceil().max(low.floor() + 1.0)]
        };
        Self {
            sizes: range(|point| (point.0 as f64).log2()),
            decades: range(|point| point.1.log10()),
        }
    }

    fn place(&self, n: f64, seconds: f64) -> (f64, f64) {
        let share = |value: f64, [low, high]: [f64; 2]| (value - low) / (high - low);
        // The left margin is for the times' labels.
        let x = 0.14 + 0.82 * share(n.log2(), self.sizes);
        (x, Self::TOP + Self::HEIGHT * (1.0 - share(seconds.log10(), self.decades)))
    }

    fn draw(&self, chart: &mut Chart) {
        let bottom = Self::TOP + Self::HEIGHT;
        for decade in self.decades[0] as i32..=self.decades[1] as i32 {
            let seconds = 10f64.powi(decade);
            let (_, y) = self.place(1.0, seconds);
            chart.line("class=\"grid\"", (0.0, y), (1.0, y));
            chart.text(
                "faint",
                0.0,
                y - 4.0,
                &time(seconds).replace(".00", "").replace(".0 ", " "),
            );
        }
        let [first, last] = self.sizes.map(|power| power as i32);
        for power in (first..=last).step_by(((last - first) as usize).div_ceil(6)) {
            let (x, _) = self.place(2f64.powi(power), 1.0);
            chart.line("class=\"grid\"", (x, Self::TOP), (x, bottom + 4.0));
            chart.text("faint middle", x, bottom + 18.0, &format!("2^{power}"));
        }
        chart.height = bottom + 28.0;
    }
}

/// Time against size for each way, with a ring wherever a GPU way overtakes one on the CPU.
pub(super) fn curves(case: &[&Measurement], break_evens: &[BreakEven]) -> Chart {
    let (mut chart, series) = (Chart::default(), rows::series(case));
    let axes = Axes::around(&series);
    axes.draw(&mut chart);
    let colours = || series.iter().zip(LINE_COLOURS.into_iter().cycle());
    for (each, colour) in colours() {
        let class = if each.cold { "curve cold" } else { "curve" };
        if let [(n, seconds)] = each.points[..] {
            let dot = axes.place(n as f64, seconds);
            chart.line(&format!("class=\"curve dot\" stroke=\"{colour}\""), dot, dot);
        }
        for pair in each.points.windows(2) {
            let [from, to] = [pair[0], pair[1]].map(|(n, seconds)| axes.place(n as f64, seconds));
            chart.line(&format!("class=\"{class}\" stroke=\"{colour}\""), from, to);
        }
    }

    let drawn: HashMap<_, _> = colours().map(|line| ((line.0.way, line.0.cold), line)).collect();
    let mut marked = false;
    for each in break_evens {
        let Crossing::At { n } = each.crossing else { continue };
        let Some(&(way, colour)) = drawn.get(&(&*each.way, each.cold)) else { continue };
        let Some(seconds) = time_at(way, n) else { continue };
        let (x, y) = axes.place(n as f64, seconds);
        let tip = format!("{} overtakes {} at {}", way.name(), each.against, rough_size(n));
        chart.shapes += &format!(
            "<circle class=\"paper\" cx=\"{:.2}%\" cy=\"{y:.1}\" r=\"4.5\" stroke=\"{colour}\" \
                 stroke-width=\"2.5\"><title>{}</title></circle>\n",
            x * 100.0,
            escape(&tip),
        );
        // Labels on every ring would run into each other.
        if each.way == "gpu" {
            chart.text("halo end", x - 0.01, y - 9.0, &rough_size(n));
        }
        marked = true;
    }
    chart.legend(&colours().map(|(each, colour)| (each.name(), colour)).collect::<Vec<_>>());
    if marked {
        chart.height += TEXT_LINE;
        chart.text(
            "faint",
            0.0,
            chart.height - 3.0,
            "Rings: where a GPU way overtakes one on the CPU",
        );
    }
    chart
}

/// The height of a series' line at `n`.
fn time_at(series: &Series, n: usize) -> Option<f64> {
    let pair = series.points.windows(2).find(|pair| (pair[0].0..=pair[1].0).contains(&n))?;
    let [(from, before), (to, after)] = [pair[0], pair[1]].map(|(n, seconds)| (n as f64, seconds));
    Some(before * (after / before).powf((n as f64 / from).ln() / (to / from).ln()))
}
