//! Decides in which round each node is computed, which are stored, and which are remembered.
//!
//! A value is computed again where that is cheaper than storing it, and stored where it is not.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::pending::Pending;
use super::{Kind, Length, Node, cut};

/// Arithmetic, in additions of `f32`, that takes as long as writing and reading a byte.
const COST_OF_A_BYTE: usize = 16;

/// What an evaluation is for.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    /// Whether the roots are remembered, or only handed to the caller.
    pub keeps_roots: bool,
    /// Whether every node that a user holds is remembered too.
    pub keeps_held: bool,
    /// An array larger than this is stored only if it must be.
    pub most_stored_bytes: usize,
}

/// When a node is computed. Those with the same turn, and the same length, can share a pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Turn {
    pub segment: usize,
    /// How many reductions and algorithms of its segment must finish first, one after another.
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

/// What becomes of each pending node.
pub(super) struct Fates {
    pub turns: Vec<Turn>,
    /// Whether it exists between stages. The others are fused into each stage that uses them.
    pub stored: Vec<bool>,
    /// Whether it outlives the evaluation.
    pub kept: Vec<bool>,
}

impl Fates {
    pub fn decide(graph: &Pending<'_>, policy: Policy) -> Self {
        let is_storable = |node: &Node| node.bytes() <= policy.most_stored_bytes;
        let turns = turns(graph, &cut::segments(graph, is_storable));
        let stored = graph.nodes.iter().map(|node| !node.is_fusable()).collect();
        let mut fates = Self { turns, stored, kept: vec![false; graph.nodes.len()] };
        fates.store_what_must_be(graph, policy);
        fates.keep_the_state_of_loops(graph, policy, is_storable);
        fates.store_what_is_dear_to_repeat(graph, is_storable);
        fates.keep_what_held_nodes_need(graph);
        fates
    }

    fn store_what_must_be(&mut self, graph: &Pending<'_>, policy: Policy) {
        for &root in &graph.roots {
            self.stored[root] = true;
            self.kept[root] = policy.keeps_roots || graph.nodes[root].len == Length::Single;
        }
        for (place, operands) in graph.operands.iter().enumerate() {
            let is_cut_off = |&&operand: &&usize| {
                matches!(graph.nodes[operand].kind, Kind::Apply(_))
                    && self.turns[operand].segment < self.turns[place].segment
            };
            for operand in
                operands.iter().filter(is_cut_off).copied().chain(graph.whole_operand(place))
            {
                self.stored[operand] = true;
            }
        }
    }

    /// A new node that a user holds, and that builds on what an earlier evaluation computed and
    /// let go, is the state of a loop. Unless it is kept, each turn repeats all those before.
    fn keep_the_state_of_loops(
        &mut self,
        graph: &Pending<'_>,
        policy: Policy,
        is_storable: impl Fn(&Node) -> bool,
    ) {
        let mut repeats = vec![false; graph.nodes.len()];
        for (place, node) in graph.nodes.iter().enumerate() {
            let is_new = !node.was_computed.load(Relaxed);
            repeats[place] = !is_new || graph.operands[place].iter().any(|&of| repeats[of]);
            if is_held(node) && is_storable(node) && (policy.keeps_held || is_new && repeats[place])
            {
                (self.stored[place], self.kept[place]) = (true, true);
            }
        }
    }

    /// A node that several stages use is computed in each, if that is cheap. But repeating what
    /// itself repeats something would make the work grow with the square of a program's length.
    fn store_what_is_dear_to_repeat(
        &mut self,
        graph: &Pending<'_>,
        is_storable: impl Fn(&Node) -> bool,
    ) {
        // The first stage that computes each node, and whether its own users are in different ones.
        let mut stages: Vec<Option<(Turn, usize)>> = vec![None; graph.nodes.len()];
        let mut forks = vec![false; graph.nodes.len()];
        for (place, node) in graph.nodes.iter().enumerate().rev() {
            let own = (self.turns[place], if let Kind::Call(_) = node.kind { place } else { 0 });
            let stage = stages[place].filter(|_| !self.stored[place]).unwrap_or(own);
            for &operand in &graph.operands[place] {
                let first = stages[operand].get_or_insert(stage);
                forks[operand] |= *first != stage;
                *first = stage.min(*first);
            }
        }

        #[derive(Clone, Copy, Default)]
        struct Recipe {
            cost: usize,
            reads_memory: bool,
            repeats: bool,
        }
        let mut recipes = vec![Recipe::default(); graph.nodes.len()];
        for (place, node) in graph.nodes.iter().enumerate() {
            let mut recipe = Recipe::default();
            if let (Kind::Apply(callee), false) = (&node.kind, self.stored[place]) {
                recipe.cost = callee.cost() as usize;
                let operands = &graph.operands[place];
                for (position, &operand) in operands.iter().enumerate() {
                    let Recipe { cost, reads_memory, repeats } = recipes[operand];
                    let cost = if operands[..position].contains(&operand) { 0 } else { cost };
                    recipe.cost = recipe.cost.saturating_add(cost);
                    recipe.reads_memory |= reads_memory;
                    recipe.repeats |= repeats;
                }
                let is_dear =
                    recipe.reads_memory && recipe.cost > COST_OF_A_BYTE * node.dtype.size();
                self.stored[place] =
                    forks[place] && is_storable(node) && (is_dear || recipe.repeats);
                recipe.repeats |= forks[place];
            }
            let read = Recipe { reads_memory: node.len != Length::Single, ..Recipe::default() };
            recipes[place] = if self.stored[place] { read } else { recipe };
        }
    }

    /// Whatever is stored anyway is kept if a user can still ask for it, or for a fused node that
    /// reads it. A root that is handed to the caller is not asked for again.
    fn keep_what_held_nodes_need(&mut self, graph: &Pending<'_>) {
        let mut wanted: Vec<bool> = graph.nodes.iter().map(|node| is_held(node)).collect();
        graph.roots.iter().for_each(|&root| wanted[root] = false);
        for place in (0..graph.nodes.len()).rev() {
            match (wanted[place], self.stored[place]) {
                (false, _) => {}
                (true, true) => self.kept[place] = true,
                (true, false) => graph.operands[place].iter().for_each(|&of| wanted[of] = true),
            }
        }
    }
}

fn is_held(node: &Node) -> bool {
    node.handles.load(Relaxed) > 0
}

/// Whether a call has outputs that are not among the `pending` ones, and so may be asked for later.
pub(super) fn has_other_outputs(call: &Arc<Node>, pending: usize) -> bool {
    Arc::strong_count(call) > pending
}

fn turns(graph: &Pending<'_>, segments: &[usize]) -> Vec<Turn> {
    let mut turns = Vec::<Turn>::with_capacity(graph.nodes.len());
    // The round from which each node can be used.
    let mut ready = Vec::<usize>::with_capacity(graph.nodes.len());
    for (place, node) in graph.nodes.iter().enumerate() {
        let operands = &graph.operands[place];
        let segment = match node.kind {
            Kind::Output(_) => turns[operands[0]].segment,
            _ => segments[place],
        };
        let in_segment = operands.iter().filter(|&&operand| turns[operand].segment == segment);
        // Lengths that are equal only at run time have a pass each.
        let is_apart = |of: &Node| node.is_fusable() && of.is_fusable() && of.len != node.len;
        let ready_for = |&of: &usize| ready[of] + usize::from(is_apart(graph.nodes[of]));
        let round = in_segment.map(ready_for).max().unwrap_or(0);
        let (part, delay) = match node.kind {
            Kind::Reduce(_) => (Part::Elementwise, 1),
            Kind::Call(_) | Kind::Peek(_) => (Part::Algorithms, 1),
            _ if node.is_fusable() => (Part::Elementwise, 0),
            _ => (Part::Scalars, 0),
        };
        turns.push(Turn { segment, round, part });
        ready.push(round + delay);
    }
    turns
}
