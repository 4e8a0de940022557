//! The nodes that some roots still need, as a list.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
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
    pub roots: Vec<usize>,
    /// A node that has been evaluated is at the place of its value.
    places: FxHashMap<*const Node, usize>,
}

impl<'g> Pending<'g> {
    pub fn behind(roots: &[&'g Node]) -> Self {
        // Another thread may be evaluating the same nodes, so each cache is looked at once.
        let mut substitutes = FxHashMap::<*const Node, &Node>::default();
        let mut arrays = FxHashMap::default();
        let (mut unseen, mut nodes) = (roots.to_vec(), Vec::new());
        while let Some(node) = unseen.pop() {
            let Entry::Vacant(entry) = substitutes.entry(node) else { continue };
            let substitute: &Node = match (node.cache().get(), &node.kind) {
                (Some(value), _) => value,
                (_, Kind::Array(array)) => {
                    arrays.entry((array.identity(), array.len())).or_insert(node)
                }
                _ => node,
            };
            if std::ptr::eq(*entry.insert(substitute), node) {
                nodes.push(node);
                unseen.extend(node.operands().iter().map(|operand| &**operand));
            } else {
                unseen.push(substitute);
            }
        }
        // A value may have been made long after the nodes that use it.
        nodes.sort_by_key(|node| (!node.operands().is_empty(), node.serial));

        let mut places: FxHashMap<*const Node, usize> = nodes
            .iter()
            .enumerate()
            .map(|(place, &node)| (std::ptr::from_ref(node), place))
            .collect();
        for (node, substitute) in substitutes {
            places.insert(node, places[&std::ptr::from_ref(substitute)]);
        }
        let place = |node: &Node| places[&std::ptr::from_ref(node)];
        let operands =
            nodes.iter().map(|node| node.operands().iter().map(|of| place(of)).collect());
        Self {
            operands: operands.collect(),
            roots: roots.iter().map(|root| place(root)).collect(),
            nodes,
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
        self.places[&std::ptr::from_ref(node)]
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
