//! The nodes that some roots still need, as a list.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Kind, Length, Node};
use crate::{Error, Result};

/// Each node is named by its place in the list.
///
/// They are in the order in which the program made them. So a loop gives a sequence that repeats,
/// and no more is alive at once than if each operation had run when it was written.
pub(super) struct Pending<'g> {
    pub nodes: Vec<&'g Node>,
    pub operands: Vec<SmallVec<[usize; 3]>>,
    pub roots: SmallVec<[usize; 2]>,
    /// Whether something outside the list still needs each: a user, or a node that the roots do not need.
    pub is_held: Vec<bool>,
    /// The turn at which each node was found, and the place for each turn. A node that has been
    /// evaluated is at the place of its value.
    turns: FxHashMap<*const Node, usize>,
    places: Vec<usize>,
}

impl<'g> Pending<'g> {
    pub fn behind(roots: &[&'g Node]) -> Self {
        let expected =
            8 + 3 * roots.iter().map(|root| root.backlog() % 1024).max().unwrap_or(0) as usize;
        let mut turns = FxHashMap::with_capacity_and_hasher(expected, FxBuildHasher);
        let (mut found, mut arrays) = (Vec::<&Node>::with_capacity(expected), FxHashMap::default());
        // Another thread may be evaluating the same nodes, so each cache is looked at once.
        let mut find = |found: &mut Vec<&'g Node>, node: &'g Node| {
            let entry = match turns.entry(std::ptr::from_ref(node)) {
                Entry::Occupied(known) => return *known.get(),
                Entry::Vacant(entry) => entry,
            };
            let substitute: &Node = match (node.cache().get(), &node.kind) {
                (Some(value), _) => value,
                (_, Kind::Array(array)) => {
                    arrays.entry((array.identity(), array.len())).or_insert(node)
                }
                _ => node,
            };
            let mut add = || (found.len(), found.push(substitute)).0;
            if std::ptr::eq(substitute, node) {
                return *entry.insert(add());
            }
            let turn = *turns.entry(substitute).or_insert_with(add);
            turns.insert(node, turn);
            turn
        };
        let mut roots: SmallVec<_> = roots.iter().map(|root| find(&mut found, root)).collect();
        let mut operands = Vec::<SmallVec<[usize; 3]>>::with_capacity(expected);
        // For each turn, the references to its node, and how many of those are the list's own.
        let mut references = Vec::with_capacity(expected);
        while let Some(&node) = found.get(operands.len()) {
            let mut own = SmallVec::new();
            for operand in node.operands() {
                let turn = find(&mut found, operand);
                references.resize(found.len(), (0, 0));
                references[turn] = (Arc::strong_count(operand), references[turn].1 + 1);
                own.push(turn);
            }
            operands.push(own);
        }

        // A value may have been made long after the nodes that use it, so leaves come first, as they were found.
        let time = |node: &Node| if node.operands().is_empty() { 0 } else { node.serial };
        let mut order: Vec<_> =
            found.iter().zip(0..).map(|(node, turn)| (time(node), turn)).collect();
        order.sort_unstable();
        let mut places = vec![0; found.len()];
        order.iter().enumerate().for_each(|(place, &(_, turn))| places[turn] = place);
        operands.iter_mut().flatten().chain(&mut roots).for_each(|turn| *turn = places[*turn]);
        let is_held = |&(_, turn): &(_, usize)| {
            let is_shared = references.get(turn).is_some_and(|(all, own)| all > own);
            is_shared && !found[turn].operands().is_empty() || found[turn].handles.load(Relaxed) > 0
        };
        Self {
            is_held: order.iter().map(is_held).collect(),
            nodes: order.iter().map(|&(_, turn)| found[turn]).collect(),
            operands: order.iter().map(|&(_, turn)| std::mem::take(&mut operands[turn])).collect(),
            roots,
            turns,
            places,
        }
    }

    /// Refuses operands of different lengths. A stage would notice only those that are arrays.
    pub fn check_lengths(&self) -> Result<()> {
        for (node, operands) in self.nodes.iter().zip(&self.operands) {
            let values = match &node.kind {
                Kind::Apply(_) => &operands[..],
                Kind::Call(call) => &operands[..call.inputs.values.len()],
                _ => continue,
            };
            let mut lens = values.iter().filter_map(|&value| match self.nodes[value].len {
                Length::Known(len) => Some(len),
                _ => None,
            });
            if let Some(len) = lens.next()
                && let Some(other) = lens.find(|&other| other != len)
            {
                return Err(Error::LengthMismatch(len, other));
            }
        }
        Ok(())
    }

    pub fn place(&self, node: &Node) -> usize {
        self.places[self.turns[&std::ptr::from_ref(node)]]
    }

    /// The operands of a node that it needs as whole arrays.
    pub fn whole_operand(&self, place: usize) -> Option<usize> {
        let position = match &self.nodes[place].kind {
            Kind::Call(call) => call.inputs.table.map(|_| call.inputs.values.len())?,
            Kind::Peek(_) => 0,
            _ => return None,
        };
        Some(self.operands[place][position])
    }
}
