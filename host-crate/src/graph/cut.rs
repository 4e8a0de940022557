//! Cuts a long graph into segments that each fit in a kernel.
//!
//! A cut goes where the fewest bytes cross it, and among such places by the shape of the work
//! around them alone. So a loop is cut at the same point of its body each time, and its segments
//! share their kernels.

use std::hash::BuildHasher;
use std::mem::discriminant;

use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::pending::Pending;
use super::{Kind, Length, Node};

/// The work in one segment. A plain operation counts [`PLAIN`]; the compile time grows with it.
const MOST_WORK: usize = 200 * PLAIN;

/// Operations on arrays too large to store count 1, which puts a cut off as long as can be.
const PLAIN: usize = 40;

/// Arrays and scalars that a segment reads. With its outputs they fit in a kernel's parameters.
const MOST_OPERANDS: usize = 400;

/// The segment of each node. `is_storable` tells whether a cut just after a node would be cheap.
pub(super) fn segments(graph: &Pending<'_>, is_storable: impl Fn(&Node) -> bool) -> Vec<usize> {
    let work = |place: usize| {
        let node = graph.nodes[place];
        match node.kind {
            Kind::Apply(_) if node.len == Length::Single => 0,
            Kind::Apply(_) if !is_storable(node) => 1,
            Kind::Apply(callee) => PLAIN * (1 + callee.cost().min(200) as usize / 4),
            Kind::Reduce(_) | Kind::Call(_) | Kind::Columns(_) | Kind::Fill | Kind::Lines(..) => {
                PLAIN
            }
            Kind::View(_) if !is_storable(node) => 1,
            Kind::View(ref mapping) => PLAIN * (1 + mapping.axes().len()),
            _ => 0,
        }
    };
    let steps: Vec<usize> = (0..graph.nodes.len()).filter(|&place| work(place) > 0).collect();
    let (mut segments, mut merits) = (vec![0; graph.nodes.len()], Vec::new());
    let mut start = 0;
    loop {
        let (mut total, mut read) = (0, FxHashSet::<usize>::default());
        let mut fits = |&place: &usize| {
            let is_inside =
                |operand: usize| operand >= steps[start] && graph.nodes[operand].is_fusable();
            read.extend(graph.operands[place].iter().filter(|&&operand| !is_inside(operand)));
            total += work(place);
            total <= MOST_WORK && read.len() <= MOST_OPERANDS
        };
        let Some(room) = steps[start..].iter().position(|place| !fits(place)) else { break };
        if merits.is_empty() {
            merits = merits_of_cuts(graph, &steps);
        }
        let candidates = (start + room / 2..start + room).rev();
        start = 1 + candidates.min_by_key(|&step| merits[step]).expect("one step always fits");
        segments[steps[start]] = 1;
    }
    let mut cuts = 0;
    for segment in &mut segments {
        cuts += *segment;
        *segment = cuts;
    }
    segments
}

/// For a cut after each step: how many bytes would have to be stored, and a hash of the last few
/// steps. Less is better.
fn merits_of_cuts(graph: &Pending<'_>, steps: &[usize]) -> Vec<(u128, u64)> {
    let mut last_use = vec![0; graph.nodes.len()];
    let mut number = vec![None; graph.nodes.len()];
    for (step, &place) in steps.iter().enumerate() {
        number[place] = Some(step);
        graph.operands[place].iter().for_each(|&operand| last_use[operand] = step);
    }
    let mut ending = vec![0; steps.len()];
    let (mut alive, mut shape) = (0, 0_u64);
    let merit = |(step, &place): (usize, &usize)| {
        let node = graph.nodes[place];
        if node.is_fusable() && last_use[place] > step {
            alive += node.bytes() as u128;
            ending[last_use[place]] += node.bytes() as u128;
        }
        alive -= ending[step];
        let callee = if let Kind::Apply(callee) = node.kind { Some(callee) } else { None };
        // A value from before the loop lies ever further back.
        let distance = |&operand: &usize| number[operand].map_or(0, |made| (step - made).min(8));
        let distances: SmallVec<[usize; 4]> = graph.operands[place].iter().map(distance).collect();
        let own = FxBuildHasher.hash_one((discriminant(&node.kind), callee, distances));
        // Each step's part is shifted out after sixteen more.
        shape = (shape << 4).wrapping_add(own);
        (alive, shape)
    };
    steps.iter().enumerate().map(merit).collect()
}
