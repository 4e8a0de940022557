//! Decides which nodes are stored, and which are remembered.
//!
//! A value is computed again where that is cheaper than storing it, and stored where it is not.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::lines::{self, Level};
use super::pending::Pending;
use super::turns::{Turn, turns};
use super::{Kind, Length, Node, cut, views};

/// Arithmetic, in additions of `f32`, that takes as long as writing and reading a byte.
const COST_OF_A_BYTE: usize = 16;
/// An array this small stays in the caches.
const CACHED_BYTES: usize = 256 << 10;

/// What an evaluation is for.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Policy {
    /// Whether the roots are remembered, or only handed to the caller.
    pub keeps_roots: bool,
    /// Whether every node that a user holds is remembered too.
    pub keeps_held: bool,
    /// An array larger than this is stored only if it must be.
    pub most_stored_bytes: usize,
}

/// What becomes of each pending node.
pub(super) struct Fates {
    pub turns: Vec<Turn>,
    pub levels: Vec<Level>,
    /// Whether it exists between stages. The others are fused into each stage that uses them.
    pub stored: Vec<bool>,
    /// Whether it outlives the evaluation.
    pub kept: Vec<bool>,
}

impl Fates {
    /// Unless it `fuses_views`, each view is a copy of something stored.
    pub fn decide(graph: &Pending<'_>, policy: Policy, fuses_views: bool) -> Self {
        let is_storable = |node: &Node| node.bytes() <= policy.most_stored_bytes;
        let (segments, len) = (cut::segments(graph, is_storable), graph.nodes.len());
        let stored = graph.nodes.iter().map(|node| !node.is_fusable()).collect();
        let mut fates = Self {
            turns: Vec::new(),
            levels: vec![Level::Free; len],
            stored,
            kept: vec![false; len],
        };
        fates.store_what_must_be(graph, policy, &segments);
        fates.keep_the_state_of_loops(graph, policy, is_storable);
        let has_axes =
            graph.nodes.iter().any(|node| matches!(node.kind, Kind::View(_) | Kind::Lines(..)));
        if has_axes && !fuses_views {
            fates.store_every_view(graph, is_storable);
        }
        let mut given = fates.stored.clone();
        loop {
            let mut is_viewed = vec![false; len];
            if has_axes {
                fates.levels = lines::levels(graph, &mut fates.stored);
                is_viewed = views::push_down(graph, &fates.levels, &mut fates.stored, is_storable);
            }
            fates.turns = turns(graph, &segments, &fates);
            // To find a line's total again, a stage would read the whole line. Storing it frees its users.
            let forks = fates.forks(graph);
            let is_repeated = |&place: &usize| {
                forks[place]
                    && !fates.stored[place]
                    && matches!(fates.levels[place], Level::Lines(_))
            };
            let repeated: Vec<_> = (0..len).filter(is_repeated).collect();
            if repeated.is_empty() {
                fates.store_what_is_dear_to_repeat(graph, &forks, |place| {
                    is_storable(graph.nodes[place]) && !is_viewed[place]
                });
                break;
            }
            repeated.into_iter().for_each(|place| given[place] = true);
            fates.stored.clone_from(&given);
        }
        if has_axes {
            fates.turns = turns(graph, &segments, &fates);
        }
        fates.keep_what_held_nodes_need(graph);
        fates
    }

    fn store_what_must_be(&mut self, graph: &Pending<'_>, policy: Policy, segments: &[usize]) {
        for &root in &graph.roots {
            self.stored[root] = true;
            self.kept[root] = policy.keeps_roots || graph.nodes[root].len == Length::Single;
        }
        // The last segment that uses each node. What does no arithmetic goes along with its users.
        let mut last = segments.to_vec();
        for (place, node) in graph.nodes.iter().enumerate().rev() {
            self.stored[place] |= last[place] > segments[place]
                && matches!(node.kind, Kind::Apply(_) | Kind::Lines(..));
            let segment = if self.stored[place] { segments[place] } else { last[place] };
            graph.operands[place]
                .iter()
                .for_each(|&operand| last[operand] = last[operand].max(segment));
            graph.whole_operand(place).inspect(|&operand| self.stored[operand] = true);
        }
    }

    fn store_every_view(&mut self, graph: &Pending<'_>, is_storable: impl Fn(&Node) -> bool) {
        for view in
            (0..graph.nodes.len()).filter(|&place| matches!(graph.nodes[place].kind, Kind::View(_)))
        {
            for place in [view, graph.operands[view][0]] {
                self.stored[place] |=
                    is_storable(graph.nodes[place]) && !graph.nodes[place].operands().is_empty();
            }
        }
    }

    /// A new node that is held, and that builds on what an earlier evaluation computed and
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
            if graph.is_held[place]
                && is_storable(node)
                && (policy.keeps_held || is_new && repeats[place])
            {
                (self.stored[place], self.kept[place]) = (true, true);
            }
        }
    }

    /// For each node, whether its users are in different stages.
    fn forks(&self, graph: &Pending<'_>) -> Vec<bool> {
        // The first stage that computes each node.
        let mut stages: Vec<Option<(Turn, usize)>> = vec![None; graph.nodes.len()];
        let mut forks = vec![false; graph.nodes.len()];
        for (place, node) in graph.nodes.iter().enumerate().rev() {
            let own = (
                self.turns[place],
                if let Kind::Call(_) | Kind::Columns(_) = node.kind { place } else { 0 },
            );
            let stage = stages[place].filter(|_| !self.stored[place]).unwrap_or(own);
            for &operand in &graph.operands[place] {
                let first = stages[operand].get_or_insert(stage);
                forks[operand] |= *first != stage;
                *first = stage.min(*first);
            }
        }
        forks
    }

    /// A node that several stages use is computed in each, if that is cheap. But repeating what
    /// itself repeats something would make the work grow with the square of a program's length.
    fn store_what_is_dear_to_repeat(
        &mut self,
        graph: &Pending<'_>,
        forks: &[bool],
        may_store: impl Fn(usize) -> bool,
    ) {
        #[derive(Clone, Copy, Default)]
        struct Recipe {
            cost: usize,
            reads_memory: bool,
            repeats: bool,
        }
        // A small one that a map passes through anyway costs nothing to store, and a loop's turns then have the same kernels.
        let mut is_free = vec![false; graph.nodes.len()];
        for (place, node) in graph.nodes.iter().enumerate() {
            if self.stored[place]
                && matches!(node.kind, Kind::Apply(_))
                && node.bytes() <= CACHED_BYTES
            {
                graph.operands[place]
                    .iter()
                    .for_each(|&operand| is_free[operand] = self.levels[place] == Level::Free);
            }
        }
        let mut recipes = vec![Recipe::default(); graph.nodes.len()];
        for (place, node) in graph.nodes.iter().enumerate() {
            let mut recipe = Recipe::default();
            if !self.stored[place] && !node.operands().is_empty() {
                recipe.cost =
                    if let Kind::Apply(callee) = node.kind { callee.cost() as usize } else { 0 };
                let operands = &graph.operands[place];
                for (position, &operand) in operands.iter().enumerate() {
                    let Recipe { cost, reads_memory, repeats } = recipes[operand];
                    let cost = if operands[..position].contains(&operand) { 0 } else { cost };
                    recipe.cost = recipe.cost.saturating_add(cost);
                    recipe.reads_memory |= reads_memory;
                    recipe.repeats |= repeats;
                }
                let is_dear = recipe.reads_memory
                    && (is_free[place] || recipe.cost > COST_OF_A_BYTE * node.dtype.size());
                let has_work = matches!(node.kind, Kind::Apply(_))
                    && !matches!(self.levels[place], Level::Lines(_));
                self.stored[place] =
                    has_work && forks[place] && may_store(place) && (is_dear || recipe.repeats);
                recipe.repeats |= has_work && forks[place];
            }
            let read = Recipe { reads_memory: node.len != Length::Single, ..Recipe::default() };
            recipes[place] = if self.stored[place] { read } else { recipe };
        }
    }

    /// Whatever is stored anyway is kept if it is held, or a fused node is that
    /// reads it. A root that is handed to the caller is not asked for again.
    fn keep_what_held_nodes_need(&mut self, graph: &Pending<'_>) {
        let mut wanted = graph.is_held.clone();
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

/// Whether a call has outputs that are not among the `pending` ones, and so may be asked for later.
pub(super) fn has_other_outputs(call: &Arc<Node>, pending: usize) -> bool {
    Arc::strong_count(call) > pending
}
