//! Groups the stored nodes of a graph into stages, and fuses what lies between them.

use std::sync::Arc;

use kernels::axis::columns::MOST_SUMS;
use kernels::ops::monoid::MonoidKind;
use kernels::simt::memory::GROUP;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fusion::Boundary;
use super::lines::Level;
use super::outline::Outline;
use super::packing::pack_views;
use super::pending::Pending;
use super::schedule::variables;
use super::storing::Fates;
use super::{Fused, Fusion, Instruction, Kind, Length, Node, Policy, Stage, Wiring};
use crate::algorithms::Algorithm;
use crate::algorithms::axis::{Columns, Lines};
use crate::algorithms::elementwise::Elementwise;
use crate::program::{Combiner, MOST_WORDS};
use crate::{Dtype, Result};

/// Each reduction of a pass holds registers on the GPU, and each output a parameter.
const MOST_FOLDS: usize = 8;
const MOST_OUTPUTS: usize = 64;

pub(super) struct Staging<'s, 'g> {
    graph: &'s Pending<'g>,
    /// The variable of each stored node.
    variable_of: Vec<usize>,
}

impl<'s, 'g> Staging<'s, 'g> {
    pub fn outline(graph: &'s Pending<'g>, policy: Policy) -> Result<Outline> {
        graph.check_lengths()?;
        // A graph is cut before it is known how many loads its views make, so a stage may be too large.
        let fits = |(instruction, _): &(Instruction, _)| !matches!(instruction, Instruction::Stage(stage) if stage.program.words() > MOST_WORDS);
        match Self::attempt(graph, policy, true) {
            Ok(outline) if outline.instructions.iter().all(fits) => Ok(outline),
            _ => Self::attempt(graph, policy, false),
        }
    }

    fn attempt(graph: &'s Pending<'g>, policy: Policy, fuses_views: bool) -> Result<Outline> {
        let fates = Fates::decide(graph, policy, fuses_views);
        let (variables, variable_of) = variables(graph, &fates.stored, &fates.kept);
        let (staging, mut extra, mut instructions) =
            (Self { graph, variable_of }, Vec::new(), Vec::new());
        for group in staging.groups(&fates, fuses_views) {
            let last = group[group.len() - 1];
            if let Some(on_host) = staging.on_single_values(last) {
                instructions.push((on_host, last));
                continue;
            }
            let group = Group { graph, fates: &fates, places: &group };
            let (algorithm, mut wiring) = staging.stage(&group)?;
            let declare = |dtype, len| (variables.len() + extra.len(), extra.push((dtype, len))).0;
            let packers = pack_views(&mut wiring, group.keeps_groups_aligned(), declare);
            if let Kind::Columns(columns) = &graph.nodes[last].kind {
                let views = wiring.program.views.iter_mut().zip(&wiring.mappings);
                views.for_each(|(view, mapping)| view.walk_by(columns.pieces.stride(), mapping));
            }
            let packers =
                packers.into_iter().map(|packer| (Arc::new(Elementwise::default()) as _, packer));
            for (algorithm, wiring) in packers.chain([(algorithm, wiring)]) {
                instructions.push((
                    Instruction::Stage(Stage { algorithm, mark: 0, wiring: wiring.into() }),
                    last,
                ));
            }
        }
        let mut last_uses = vec![None; variables.len() + extra.len()];
        for (number, (instruction, _)) in instructions.iter().enumerate() {
            instruction.reads().into_iter().for_each(|variable| last_uses[variable] = Some(number));
        }
        Ok(Outline { stored: fates.stored, kept: fates.kept, extra, instructions, last_uses })
    }

    /// The nodes that each instruction computes, in the order in which they run.
    fn groups(&self, fates: &Fates, fuses_views: bool) -> Vec<Vec<usize>> {
        let (mut groups, mut open) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
        let mut sums = FxHashMap::default();
        for (place, node) in self.graph.nodes.iter().enumerate() {
            let (len, folds) = match node.kind {
                Kind::Reduce(_) => (node.operands()[0].len, 1),
                Kind::Columns(ref columns) => {
                    // Sums of floats over the same columns share a pass, as a mean and a variance do.
                    let is_shared =
                        columns.combiner.kind == MonoidKind::Sum && node.dtype.is_float();
                    let key = (fates.turns[place], node.operands()[0].len, columns.pieces);
                    match sums
                        .get(&key)
                        .filter(|&&group: &&usize| is_shared && groups[group].len() < MOST_SUMS)
                    {
                        Some(&group) => groups[group].push(place),
                        None => {
                            sums.extend(is_shared.then_some((key, groups.len())));
                            groups.push(vec![place]);
                        }
                    }
                    continue;
                }
                Kind::View(_) if fates.stored[place] && !fuses_views => {
                    groups.push(vec![place]);
                    continue;
                }
                _ if node.is_fusable() && fates.stored[place] => (node.len, 0),
                Kind::Apply(_) | Kind::Call(_) | Kind::Peek(_) if !node.is_fusable() => {
                    groups.push(vec![place]);
                    continue;
                }
                _ => continue,
            };
            let level = fates.levels[place];
            let (group, total) = open
                .entry((fates.turns[place], pass_len(len, level), level.line()))
                .or_insert((groups.len(), 0));
            *total += folds;
            if *total > MOST_FOLDS
                || groups.get(*group).is_some_and(|all| all.len() >= MOST_OUTPUTS)
            {
                (*group, *total) = (groups.len(), folds);
            }
            groups.resize_with(groups.len().max(*group + 1), Vec::new);
            groups[*group].push(place);
        }
        groups.sort_by_key(|group| fates.turns[group[0]]);
        groups
    }

    /// The instruction for a node, if it is one that the host carries out by itself.
    fn on_single_values(&self, place: usize) -> Option<Instruction> {
        let (node, result) = (self.graph.nodes[place], self.variable_of[place]);
        let mut operands =
            self.graph.operands[place].iter().map(|&operand| self.variable_of[operand]);
        match node.kind {
            Kind::Peek(peek) => Some(Instruction::Peek { peek, array: operands.next()?, result }),
            Kind::Apply(callee) if !node.is_fusable() => {
                Some(Instruction::Apply { callee, operands: operands.collect(), result })
            }
            _ => None,
        }
    }

    fn stage(&self, boundary: &Group<'_, 'g>) -> Result<(Arc<dyn Algorithm>, Wiring)> {
        let Group { graph, fates, places: group } = *boundary;
        let (first, level) = (graph.nodes[group[0]], fates.levels[group[0]]);
        let mut fusion = Fusion::up_to(boundary);
        let variable = |node: &Node| self.variable_of[graph.place(node)];
        let (mut outputs, mut statistics, mut table, mut parameters) = Default::default();
        let (mut len, mut elementwise) = (pass_len(first.len, level), Elementwise::default());

        let algorithm: Arc<dyn Algorithm> = if let Kind::Call(call) = &first.kind {
            let mut operands = first.operands().iter();
            for (&dtype, value) in call.inputs.values.iter().zip(&mut operands) {
                fusion.result(value, dtype)?;
            }
            table =
                call.inputs.table.and_then(|(dtype, _)| Some((variable(operands.next()?), dtype)));
            parameters = operands.map(|parameter| variable(parameter)).collect();
            outputs = (variable(first)..).take(call.outputs.len()).collect();
            call.algorithm.clone()
        } else if let Kind::Columns(columns) = &first.kind {
            let item = if group.len() > 1 { Dtype::F64 } else { columns.combiner.item };
            for node in group.iter().map(|&place| graph.nodes[place]) {
                let Kind::Columns(own) = &node.kind else { unreachable!("a group is of one kind") };
                fusion.converted_result(&node.operands()[0], own.combiner.item, item)?;
                SmallVec::push(&mut outputs, variable(node));
            }
            len = first.operands()[0].len;
            Arc::new(Columns { combiner: Combiner { item, ..columns.combiner }, ..**columns })
        } else {
            for node in group.iter().map(|&place| graph.nodes[place]) {
                if let Kind::Reduce(statistic) = node.kind {
                    let (words, fold) = (&node.operands()[0], statistic.fold(node.dtype));
                    fusion.fold(words, fold)?;
                    elementwise.folds.push(fold);
                    SmallVec::push(&mut statistics, (statistic, variable(node)));
                    len = words.len;
                } else {
                    fusion.result(node, node.dtype)?;
                    SmallVec::push(&mut outputs, variable(node));
                }
            }
            if let (Kind::Reduce(statistic), [_]) = (&first.kind, group) {
                elementwise.sought = statistic.sought();
            }
            let is_per_line = |&place: &usize| matches!(fates.levels[place], Level::Lines(_));
            match level.line() {
                Some(line) => {
                    Arc::new(Lines { line, per_line: group.iter().map(is_per_line).collect() })
                }
                None => Arc::new(elementwise),
            }
        };
        let Fused { program, inputs, scalars, viewed, mappings, .. } =
            fusion.finish(algorithm.stores_values());
        let inputs = inputs.into_iter().map(|(node, start)| (variable(node), start)).collect();
        let scalars = scalars.into_iter().map(variable).collect();
        let viewed = viewed.into_iter().map(|(node, reach)| (variable(node), reach)).collect();
        Ok((
            algorithm,
            Wiring {
                program,
                len,
                inputs,
                scalars,
                viewed,
                mappings,
                table,
                parameters,
                outputs,
                statistics,
            },
        ))
    }
}

/// The length of the pass that computes a node of this length.
fn pass_len(len: Length, level: Level) -> Length {
    if let Level::Lines(line) = level { Length::Known(len.most() * line) } else { len }
}

/// The nodes that one stage computes.
struct Group<'s, 'g> {
    graph: &'s Pending<'g>,
    fates: &'s Fates,
    places: &'s [usize],
}

impl<'g> Boundary<'g> for Group<'_, 'g> {
    fn supplied(&self, node: &'g Node) -> Option<&'g Node> {
        let place = self.graph.place(node);
        (self.fates.stored[place] && !self.places.contains(&place)).then(|| self.graph.nodes[place])
    }

    fn is_spread(&self, view: &'g Node) -> bool {
        self.fates.levels[self.graph.place(view)] != Level::Free
    }

    fn keeps_groups_aligned(&self) -> bool {
        match (&self.graph.nodes[self.places[0]].kind, self.fates.levels[self.places[0]].line()) {
            (Kind::Columns(columns), _) => columns.keeps_groups_aligned(),
            (Kind::Call(call), _) => call.algorithm.keeps_groups_aligned(),
            (_, line) => line.is_none_or(|line| line.is_multiple_of(GROUP)),
        }
    }

    /// A loop's scalars may happen to be equal in one segment and not in the next.
    fn merges_scalars(&self) -> bool {
        self.fates.turns.last().is_none_or(|turn| turn.segment == 0)
    }
}
