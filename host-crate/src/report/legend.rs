//! How each part of a call is named and drawn.

use console::Color;

use crate::bench::Phases;
use crate::profile::Phase;

/// The look of one kind of segment in a phase bar.
#[derive(Clone, Copy, PartialEq)]
pub struct Look {
    pub name: &'static str,
    /// Tells the segment from the others where there is no colour.
    pub letter: char,
    pub terminal: Color,
    /// Reads on white and on black.
    pub css: &'static str,
}

const OVERLAP: Look = Look { name: "overlap", letter: '=', terminal: Color::White, css: "#8e6fd8" };
const OTHER: Look =
    Look { name: "other", letter: '.', terminal: Color::Color256(244), css: "#a0a6ad" };

pub fn look(phase: Phase) -> Look {
    let (letter, terminal, css) = match phase {
        Phase::StartUp => ('S', Color::Red, "#b5443c"),
        Phase::Compile => ('C', Color::Red, "#a2705a"),
        Phase::Allocate => ('a', Color::Red, "#e0625a"),
        Phase::Stage => ('s', Color::Magenta, "#e08bbd"),
        Phase::Upload => ('u', Color::Blue, "#3478d4"),
        Phase::Kernel => ('K', Color::Green, "#2fa84f"),
        Phase::LinkAndKernel => ('L', Color::Green, "#128a84"),
        Phase::Download => ('d', Color::Cyan, "#6cc0ee"),
        Phase::Cpu => ('c', Color::Yellow, "#e6a532"),
    };
    Look { name: phase.name(), letter, terminal, css }
}

/// The segments of a phase bar, with their shares of the call.
pub fn segments(phases: &Phases) -> Vec<(Look, f64)> {
    let alone = phases.alone.iter().map(|(&phase, &seconds)| (look(phase), seconds));
    let all = alone.chain([(OVERLAP, phases.overlap), (OTHER, phases.other())]);
    let parts: Vec<_> = all.filter(|(_, seconds)| *seconds > 0.0).collect();
    let total: f64 = parts.iter().map(|(_, seconds)| seconds).sum();
    parts.into_iter().map(|(look, seconds)| (look, seconds / total)).collect()
}

/// Each look that the bars of `all` use, once, in the order of a bar.
pub fn looks<'a>(all: impl IntoIterator<Item = &'a Phases> + Clone) -> Vec<Look> {
    let phases: std::collections::BTreeSet<_> =
        all.clone().into_iter().flat_map(|phases| phases.alone.keys()).collect();
    let used = |look: &Look| all.clone().into_iter().flat_map(segments).any(|part| part.0 == *look);
    phases.into_iter().map(|&phase| look(phase)).chain([OVERLAP, OTHER]).filter(used).collect()
}
