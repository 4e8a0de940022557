//! Decides which views are pushed down to the loads, and what is stored for a view to show instead.
//!
//! The work behind a view is done once for each distinct way in which it is looked at. So a stencil
//! or a broadcast of anything but a load has that stored, and a stencil of a stencil does not grow.

use smallvec::SmallVec;

use super::lines::Level;
use super::pending::Pending;
use super::{Kind, Length, Node};
use crate::program::{Callee, Mapping};

/// The weight of a load from memory, beside a [cost](Callee::cost) of arithmetic.
const LOAD: usize = 4;

/// Work this light is repeated rather than stored: a load and a cast.
const LIGHT: usize = LOAD + 2;
/// But not for so many elements, if a few would do.
const MANY: usize = 1 << 24;

/// The most copies of one node that a program may have, and of weight in all of them.
const MOST_COPIES: usize = 64;
const MOST_WEIGHT: usize = 1000;

/// Stores what views should not be pushed through. It gives which nodes they are pushed through.
pub(super) fn push_down(
    graph: &Pending<'_>,
    levels: &[Level],
    stored: &mut [bool],
    is_storable: impl Fn(&Node) -> bool,
) -> Vec<bool> {
    let weights = weights(graph, levels, stored, &is_storable);
    // How each node is looked at, where `None` is as it lies.
    let mut ways = vec![SmallVec::<[Option<Mapping>; 1]>::new(); graph.nodes.len()];
    let mut is_viewed = vec![false; graph.nodes.len()];
    for (place, node) in graph.nodes.iter().enumerate().rev() {
        let mut own = std::mem::take(&mut ways[place]);
        let view = match &node.kind {
            Kind::View(mapping) if levels[place] == Level::Free => Some(&**mapping),
            _ => None,
        };
        if !stored[place] && own.iter().any(Option::is_some) {
            let is_wasteful =
                matches!(node.kind, Kind::Apply(_)) && is_wasteful(node, &own, weights[place]);
            // Padding has arbitrary elements, on which a user's function could panic.
            let may_panic = matches!(node.kind, Kind::Apply(Callee::Custom(_)))
                && own.iter().flatten().any(Mapping::is_padded);
            let has_too_many = own.len() > MOST_COPIES && !node.operands().is_empty();
            stored[place] = may_panic || has_too_many || is_wasteful && is_storable(node);
            is_viewed[place] = !stored[place];
        }
        if let Some(view) = view {
            let operand = graph.nodes[graph.operands[place][0]];
            let composed = own.iter().map(|way| look_through(way.as_ref(), view, operand));
            own = match composed.collect::<Option<_>>().filter(|_| !stored[place]) {
                Some(composed) => composed,
                None => {
                    (stored[place], is_viewed[place]) = (true, false);
                    look_through(None, view, operand).into_iter().collect()
                }
            };
        } else if stored[place] {
            own = [None].into();
        }
        for &operand in graph.operands[place].iter().filter(|&&operand| !stored[operand]) {
            for way in &own {
                if ways[operand].len() <= MOST_COPIES && !ways[operand].contains(way) {
                    ways[operand].push(way.clone());
                }
            }
        }
    }
    is_viewed
}

/// How a view's operand is looked at if the view is looked at through `way`, unless strides cannot say.
pub(super) fn look_through(
    way: Option<&Mapping>,
    view: &Mapping,
    operand: &Node,
) -> Option<Option<Mapping>> {
    let mapping = way.map_or_else(|| Some(view.clone()), |way| way.then(view))?;
    let is_whole = matches!(operand.len, Length::Known(len) if mapping.as_run() == Some(0..len));
    Some((!is_whole).then_some(mapping))
}

fn is_wasteful(node: &Node, ways: &[Option<Mapping>], weight: usize) -> bool {
    let lens = ways.iter().map(|way| way.as_ref().map_or(node.len.most(), Mapping::len));
    let (len, is_too_long) = (
        lens.fold(0, usize::saturating_add),
        ways.len() > 1 && weight.saturating_mul(ways.len()) > MOST_WEIGHT,
    );
    let is_broadcast_widely = len >= MANY && len / MOST_COPIES > node.len.most();
    weight > LIGHT && (repeats(len, node) || is_too_long) || weight > LOAD && is_broadcast_widely
}

/// Whether so many elements are well more than a node has.
fn repeats(len: usize, node: &Node) -> bool {
    len / 3 * 2 > node.len.most()
}

/// The work for one element of each node, back to what is stored or is likely to be.
fn weights(
    graph: &Pending<'_>,
    levels: &[Level],
    stored: &[bool],
    is_storable: impl Fn(&Node) -> bool,
) -> Vec<usize> {
    let mut weights = Vec::<usize>::with_capacity(graph.nodes.len());
    for (place, node) in graph.nodes.iter().enumerate() {
        let operands = &graph.operands[place];
        let distinct = operands
            .iter()
            .enumerate()
            .filter(|&(position, of)| !operands[..position].contains(of));
        let behind = distinct.fold(0, |sum: usize, (_, &of)| sum.saturating_add(weights[of]));
        weights.push(match &node.kind {
            _ if node.len == Length::Single => 0,
            _ if stored[place] || levels[place] != Level::Free => LOAD,
            Kind::Apply(callee) => behind.saturating_add(callee.cost() as usize),
            // What a broadcast reads stays in the cache.
            Kind::View(mapping)
                if repeats(mapping.valid_len(), graph.nodes[operands[0]])
                    && is_storable(graph.nodes[operands[0]]) =>
            {
                1
            }
            _ => behind.max(1),
        });
    }
    weights
}
