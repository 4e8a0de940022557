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

/// The round from which a node can be used, by the kind of pass that uses it.
#[derive(Clone, Copy)]
struct Ready {
    /// A flat pass of its own length.
    alike: usize,
    /// A pass down columns, which follows all the maps of its round.
    columns: usize,
    others: usize,
}

impl Ready {
    fn for_all(round: usize) -> Self {
        Self { alike: round, columns: round, others: round }
    }
}

pub(super) fn turns(graph: &Pending<'_>, segments: &[usize], fates: &Fates) -> Vec<Turn> {
    let mut turns = Vec::<Turn>::with_capacity(graph.nodes.len());
    let mut ready = Vec::<Ready>::with_capacity(graph.nodes.len());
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
            let round = if is_apart { ready[of].others } else { ready[of].alike };
            round + usize::from(differs && is_unviewed(graph, place, of))
        };
        let behind = in_segment.clone().map(|&of| ready[of].columns).max().unwrap_or(0);
        let round = match node.kind {
            Kind::Columns(_) => behind,
            _ => in_segment.clone().map(ready_for).max().unwrap_or(0),
        };
        let (part, own) = match node.kind {
            Kind::Reduce(_) => (Part::Elementwise, Ready::for_all(round + 1)),
            Kind::Call(_) | Kind::Columns(_) | Kind::Peek(_) => {
                (Part::Algorithms, Ready::for_all(round + 1))
            }
            _ if !node.is_fusable() => (Part::Scalars, Ready::for_all(round)),
            _ if fates.stored[place] => {
                let alike = round + usize::from(!is_free || matches!(node.kind, Kind::View(_)));
                (Part::Elementwise, Ready { alike, columns: round, others: round + 1 })
            }
            _ => {
                let others = in_segment.map(|&of| ready[of].others).fold(round, usize::max);
                (Part::Elementwise, Ready { alike: round, columns: behind, others })
            }
        };
        turns.push(Turn { segment, round, part });
        ready.push(own);
    }
    turns
}

/// Whether a node takes the elements of a fused operand one for one. That may yet be stored.
fn is_unviewed(graph: &Pending<'_>, place: usize, operand: usize) -> bool {
    matches!(graph.nodes[place].kind, Kind::Apply(_)) && graph.nodes[operand].is_fusable()
}
