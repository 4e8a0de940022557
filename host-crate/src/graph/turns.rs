//! Decides in which round each node is computed.

use super::Kind;
use super::lines::Level;
use super::pending::Pending;
use super::storing::Fates;

/// When a node is computed. Those with the same turn, length and lines can share a pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Turn {
    pub segment: usize,
    /// How many stages of its segment must finish first, one after another.
    round: usize,
    part: Part,
}

/// The parts of a round, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Part {
    #[default]
    Scalars,
    Elementwise,
    Algorithms,
}

pub(super) fn turns(graph: &Pending<'_>, segments: &[usize], fates: &Fates) -> Vec<Turn> {
    let mut turns = Vec::<Turn>::with_capacity(graph.nodes.len());
    // The round from which each node can be used in a flat pass of its own length, and in any other.
    let mut ready = Vec::<[usize; 2]>::with_capacity(graph.nodes.len());
    // The same for a pass down columns, which follows all the maps of its round.
    let mut ready_for_columns = Vec::<usize>::with_capacity(graph.nodes.len());
    for (place, node) in graph.nodes.iter().enumerate() {
        let (operands, is_free) = (&graph.operands[place], fates.levels[place] == Level::Free);
        let segment = match node.kind {
            Kind::Output(_) => turns[operands[0]].segment,
            _ => segments[place],
        };
        let in_segment = operands.iter().filter(|&&operand| turns[operand].segment == segment);
        let ready_for = |&of: &usize| {
            // Lengths that are equal only at run time have a pass each.
            let differs = node.is_fusable() && graph.nodes[of].len != node.len;
            let is_apart = differs || !is_free || matches!(node.kind, Kind::View(_));
            ready[of][usize::from(is_apart)] + usize::from(differs && is_unviewed(graph, place, of))
        };
        let behind = in_segment.clone().map(|&of| ready_for_columns[of]).max().unwrap_or(0);
        let round = match node.kind {
            Kind::Columns(_) => behind,
            _ => in_segment.clone().map(ready_for).max().unwrap_or(0),
        };
        let (part, own) = match node.kind {
            Kind::Reduce(_) => (Part::Elementwise, [round + 1; 2]),
            Kind::Call(_) | Kind::Columns(_) | Kind::Peek(_) => (Part::Algorithms, [round + 1; 2]),
            _ if !node.is_fusable() => (Part::Scalars, [round; 2]),
            _ if fates.stored[place] => (
                Part::Elementwise,
                [round + usize::from(!is_free || matches!(node.kind, Kind::View(_))), round + 1],
            ),
            _ => (
                Part::Elementwise,
                [round, in_segment.map(|&of| ready[of][1]).fold(round, usize::max)],
            ),
        };
        turns.push(Turn { segment, round, part });
        ready.push(own);
        ready_for_columns.push(match (node.is_fusable(), fates.stored[place]) {
            (true, true) => round,
            (true, false) => behind,
            (false, _) => own[0],
        });
    }
    turns
}

/// Whether a node takes the elements of a fused operand one for one. That may yet be stored.
fn is_unviewed(graph: &Pending<'_>, place: usize, operand: usize) -> bool {
    matches!(graph.nodes[place].kind, Kind::Apply(_)) && graph.nodes[operand].is_fusable()
}
