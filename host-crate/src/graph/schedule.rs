//! A graph as a list of stages, each one kernel or one algorithm with its values fused in.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kernels::simt::memory::GROUP;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fusion::Boundary;
use super::lines::Level;
use super::node::Cache;
use super::pending::Pending;
use super::storing::{Fates, has_other_outputs};
use super::{Fused, Fusion, Kind, Length, Node, Peek, Policy, Statistic};
use crate::algorithms::axis::Lines;
use crate::algorithms::elementwise::Elementwise;
use crate::algorithms::{Algorithm, Inputs};
use crate::program::{Callee, MOST_WORDS, Mapping, Program};
use crate::{Dtype, Result};

/// Each reduction of a pass holds registers on the GPU, and each output a parameter.
const MOST_FOLDS: usize = 8;
const MOST_OUTPUTS: usize = 64;

/// An array or a single value that exists between stages. It is named by its place in the schedule.
pub(crate) struct Variable<'g> {
    pub dtype: Dtype,
    pub len: Length,
    /// The leaf that holds it, if it exists already.
    pub source: Option<&'g Node>,
    /// Where it is to be remembered, if anywhere.
    pub cache: Option<&'g Cache>,
    /// The last instruction that reads it, if any does.
    pub last_use: Option<usize>,
}

pub(crate) struct Stage {
    pub algorithm: Arc<dyn Algorithm>,
    pub program: Program,
    pub len: Length,
    /// The variables behind the program's inputs, scalars and views, as [`Fused`] has their nodes.
    pub inputs: SmallVec<[(usize, Option<usize>); 4]>,
    pub scalars: SmallVec<[usize; 4]>,
    pub viewed: Vec<(usize, Range<usize>)>,
    pub mappings: Vec<Mapping>,
    /// With the type that the algorithm reads it as.
    pub table: Option<(usize, Dtype)>,
    pub parameters: SmallVec<[usize; 2]>,
    pub outputs: SmallVec<[usize; 2]>,
    /// What each of the program's folds is for.
    pub statistics: SmallVec<[(Statistic, usize); 2]>,
    /// The serial of its last node.
    pub mark: u64,
}

impl Stage {
    /// The arrays that it reads, each once.
    pub fn arrays(&self) -> SmallVec<[usize; 8]> {
        let (inputs, viewed) =
            (self.inputs.iter().map(|input| input.0), self.viewed.iter().map(|viewed| viewed.0));
        let mut arrays: SmallVec<_> =
            inputs.chain(viewed).chain(self.table.map(|table| table.0)).collect();
        arrays.sort_unstable();
        arrays.dedup();
        arrays
    }

    /// How many elements of an array it reads, unless that is all of them.
    pub fn elements_read(&self, array: usize) -> Option<usize> {
        let inputs = self
            .inputs
            .iter()
            .filter(|input| input.0 == array)
            .map(|(_, start)| start.map(|_| self.len.most()));
        let viewed = self
            .viewed
            .iter()
            .filter(|viewed| viewed.0 == array)
            .map(|(_, reach)| Some(reach.len()));
        inputs.chain(viewed).chain(self.table.filter(|table| table.0 == array).map(|_| None)).sum()
    }
}

pub(crate) enum Instruction {
    Stage(Box<Stage>),
    /// Arithmetic on single values, which the host does.
    Apply {
        callee: Callee,
        operands: SmallVec<[usize; 3]>,
        result: usize,
    },
    Peek {
        peek: Peek,
        array: usize,
        result: usize,
    },
}

impl Instruction {
    pub fn reads(&self) -> SmallVec<[usize; 8]> {
        match self {
            Self::Stage(stage) => stage
                .arrays()
                .iter()
                .chain(&stage.scalars)
                .chain(&stage.parameters)
                .copied()
                .collect(),
            Self::Apply { operands, .. } => operands[..].into(),
            Self::Peek { array, .. } => [*array][..].into(),
        }
    }
}

/// How to evaluate some nodes.
pub(crate) struct Schedule<'g> {
    pub variables: Vec<Variable<'g>>,
    pub instructions: Vec<Instruction>,
    /// The variable of each root.
    pub roots: Vec<usize>,
    graph: Pending<'g>,
    /// The variable of each stored node. A call's is that of its first output.
    variable_of: Vec<usize>,
}

impl<'g> Schedule<'g> {
    pub fn new(roots: &[&'g Node], policy: Policy) -> Result<Self> {
        // A graph is cut before it is known how many loads its views make, so a stage may be too large.
        let fits = |schedule: &Self| {
            schedule.stages().all(|(_, stage)| stage.program.words() <= MOST_WORDS)
        };
        match Self::attempt(roots, policy, true) {
            Ok(schedule) if fits(&schedule) => Ok(schedule),
            _ => Self::attempt(roots, policy, false),
        }
    }

    fn attempt(roots: &[&'g Node], policy: Policy, fuses_views: bool) -> Result<Self> {
        let graph = Pending::behind(roots);
        graph.check_lengths()?;
        let fates = Fates::decide(&graph, policy, fuses_views);
        let (variables, instructions, roots, variable_of) = Default::default();
        let mut schedule = Self { variables, instructions, roots, graph, variable_of };
        schedule.declare_variables(&fates);
        schedule.roots =
            schedule.graph.roots.iter().map(|&root| schedule.variable_of[root]).collect();
        for (number, group) in schedule.groups(&fates, fuses_views).iter().enumerate() {
            let instruction = schedule.instruction(group, &fates)?;
            for variable in instruction.reads() {
                schedule.variables[variable].last_use = Some(number);
            }
            schedule.instructions.push(instruction);
        }
        Ok(schedule)
    }

    /// The stages, each with the number of its instruction.
    pub fn stages(&self) -> impl Iterator<Item = (usize, &Stage)> {
        self.instructions.iter().enumerate().filter_map(|(number, instruction)| match instruction {
            Instruction::Stage(stage) => Some((number, &**stage)),
            _ => None,
        })
    }

    /// What a stage is expected to read.
    pub fn expected_inputs(&self, stage: &Stage) -> Inputs {
        Inputs {
            values: stage.program.results.iter().map(|&(_, dtype)| dtype).collect(),
            len: stage.len.expected(),
            table: stage.table.map(|(table, dtype)| (dtype, self.variables[table].len.expected())),
        }
    }

    /// Notes that it has run.
    pub fn mark_computed(&self) {
        let computed = self.graph.nodes.iter().filter(|node| !node.operands().is_empty());
        computed.for_each(|node| node.was_computed.store(true, Relaxed));
    }

    fn declare_variables(&mut self, fates: &Fates) {
        let graph = &self.graph;
        let mut pending_outputs = FxHashMap::<usize, Vec<usize>>::default();
        for (place, &node) in graph.nodes.iter().enumerate() {
            let variable =
                |dtype, len| Variable { dtype, len, source: None, cache: None, last_use: None };
            let cache = fates.kept[place].then(|| node.cache());
            self.variable_of.push(self.variables.len());
            match &node.kind {
                _ if !fates.stored[place] => {}
                Kind::Call(call) => {
                    self.variables
                        .extend(call.outputs.iter().map(|&(dtype, len)| variable(dtype, len)));
                }
                Kind::Output(number) => {
                    let call = graph.operands[place][0];
                    self.variable_of[place] = self.variable_of[call] + number;
                    self.variables[self.variable_of[place]] =
                        Variable { cache, ..variable(node.dtype, node.len) };
                    pending_outputs.entry(call).or_default().push(place);
                }
                Kind::Array(_) | Kind::Buffer(_) | Kind::Old(_) | Kind::Scalar(_) => {
                    self.variables
                        .push(Variable { source: Some(node), ..variable(node.dtype, node.len) });
                }
                _ => self.variables.push(Variable { cache, ..variable(node.dtype, node.len) }),
            }
        }
        for (place, outputs) in pending_outputs {
            let node = &graph.nodes[outputs[0]].operands()[0];
            if let (Kind::Call(call), true) = (&node.kind, has_other_outputs(node, outputs.len())) {
                for (variable, cache) in (self.variable_of[place]..).zip(&call.caches) {
                    if outputs.iter().all(|&output| self.variable_of[output] != variable) {
                        self.variables[variable].cache = Some(cache);
                    }
                }
            }
        }
    }

    /// The nodes that each instruction computes, in the order in which they run.
    fn groups(&self, fates: &Fates, fuses_views: bool) -> Vec<Vec<usize>> {
        let (mut groups, mut open) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
        for (place, node) in self.graph.nodes.iter().enumerate() {
            let (len, folds) = match node.kind {
                Kind::Reduce(_) => (node.operands()[0].len, 1),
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

    fn instruction(&self, group: &[usize], fates: &Fates) -> Result<Instruction> {
        let (graph, first) = (&self.graph, group[0]);
        let (node, result) = (graph.nodes[first], self.variable_of[first]);
        let operands = graph.operands[first].iter().map(|&operand| self.variable_of[operand]);
        Ok(match node.kind {
            Kind::Peek(peek) => Instruction::Peek {
                peek,
                array: self.variable_of[graph.operands[first][0]],
                result,
            },
            Kind::Apply(callee) if !node.is_fusable() => {
                Instruction::Apply { callee, operands: operands.collect(), result }
            }
            _ => Instruction::Stage(self.stage(group, fates)?.into()),
        })
    }

    fn stage(&self, group: &[usize], fates: &Fates) -> Result<Stage> {
        let (graph, first) = (&self.graph, self.graph.nodes[group[0]]);
        let (boundary, level) = (Group { graph, fates, places: group }, fates.levels[group[0]]);
        let mut fusion = Fusion::up_to(&boundary);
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
        Ok(Stage {
            algorithm,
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
            mark: graph.nodes[group[group.len() - 1]].serial,
        })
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
            (Kind::Call(call), _) => call.algorithm.keeps_groups_aligned(),
            (_, line) => line.is_none_or(|line| line.is_multiple_of(GROUP)),
        }
    }

    /// A loop's scalars may happen to be equal in one segment and not in the next.
    fn merges_scalars(&self) -> bool {
        self.fates.turns.last().is_none_or(|turn| turn.segment == 0)
    }
}
