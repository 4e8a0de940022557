//! Decides which nodes are computed in a pass over lines, where a total is used without being stored.

use super::pending::Pending;
use super::{Kind, Length, Node};

/// What a node needs of the pass that computes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Free,
    /// It uses the totals of lines of this length, and has an element for each of theirs.
    Elements(usize),
    /// It has one element for each line of this length.
    Lines(usize),
}

impl Level {
    pub fn line(self) -> Option<usize> {
        match self {
            Self::Free => None,
            Self::Elements(line) | Self::Lines(line) => Some(line),
        }
    }
}

/// The lines that all the passes which use a node could have.
#[derive(Clone, Copy, PartialEq)]
enum Allowed {
    Any,
    Only(usize),
    None,
}

/// Each node's level. One that a user cannot have in its own pass becomes `stored`.
pub(super) fn levels(graph: &Pending<'_>, stored: &mut [bool]) -> Vec<Level> {
    let (allowed, mut levels) = (allowed(graph, stored), vec![Level::Free; graph.nodes.len()]);
    // Storing a node frees those of its users that have been looked at already.
    let mut has_stored = true;
    while std::mem::take(&mut has_stored) {
        for (place, node) in graph.nodes.iter().enumerate() {
            let arrays = || {
                graph.operands[place]
                    .iter()
                    .copied()
                    .filter(|&of| graph.nodes[of].len != Length::Single)
            };
            let seen = |of: usize| if stored[of] { Level::Free } else { levels[of] };
            let (level, taken) = level(node, arrays().map(seen), allowed[place]);
            for operand in arrays() {
                if !stored[operand] && ![Level::Free, taken].contains(&levels[operand]) {
                    (stored[operand], has_stored) = (true, true);
                }
            }
            levels[place] = level;
        }
    }
    levels
}

/// A node's level, and that of the operands which it can have in its own pass besides free ones.
fn level(
    node: &Node,
    mut operands: impl Iterator<Item = Level> + Clone,
    allowed: Allowed,
) -> (Level, Level) {
    let first = operands.clone().next().unwrap_or(Level::Free);
    match (&node.kind, first) {
        (&Kind::Lines(_, line), _) => (Level::Lines(line), Level::Elements(line)),
        (Kind::View(mapping), Level::Lines(line))
            if mapping.as_spread() == Some(line)
                && Length::Known(mapping.len() / line) == node.operands()[0].len
                && [Allowed::Any, Allowed::Only(line)].contains(&allowed) =>
        {
            (Level::Elements(line), first)
        }
        (Kind::Apply(_), Level::Lines(_)) if operands.clone().all(|level| level == first) => {
            (first, first)
        }
        (Kind::Apply(_), _) => {
            let level =
                operands.find(|level| matches!(level, Level::Elements(_))).unwrap_or(Level::Free);
            (level, level)
        }
        _ => (Level::Free, Level::Free),
    }
}

/// Where some user could not run over lines, it is cheaper to store their totals than what is made
/// from them.
fn allowed(graph: &Pending<'_>, stored: &[bool]) -> Vec<Allowed> {
    let mut allowed = vec![Allowed::Any; graph.nodes.len()];
    for (place, node) in graph.nodes.iter().enumerate().rev() {
        let asked = match node.kind {
            Kind::Apply(_) => allowed[place],
            Kind::Lines(_, line) => Allowed::Only(line),
            _ => Allowed::None,
        };
        for &operand in graph.operands[place].iter().filter(|&&operand| !stored[operand]) {
            allowed[operand] = match (allowed[operand], asked) {
                (Allowed::Any, one) | (one, Allowed::Any) => one,
                (one, other) if one == other => one,
                _ => Allowed::None,
            };
        }
    }
    allowed
}
