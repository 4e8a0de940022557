//! A graph as a list of stages, each one kernel or one algorithm with its values fused in.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::outline::Outline;
use super::pending::Pending;
use super::staging::Staging;
use super::storing::has_other_outputs;
use super::{Instruction, Kind, Length, Node, Policy, Stage, Variable};
use crate::Result;
use crate::algorithms::Inputs;

/// How to evaluate some nodes.
pub(crate) struct Schedule<'g> {
    pub variables: Vec<Variable<'g>>,
    pub instructions: Vec<Instruction>,
    /// The variable of each root.
    pub roots: SmallVec<[usize; 2]>,
    nodes: Vec<&'g Node>,
}

impl<'g> Schedule<'g> {
    pub fn new(roots: &[&'g Node], policy: Policy) -> Result<Self> {
        let graph = Pending::behind(roots);
        let outline = Outline::of(&graph, policy, || Staging::outline(&graph, policy))?;
        let (mut variables, variable_of) = variables(&graph, &outline.stored, &outline.kept);
        variables.extend(
            outline.extra.iter().map(|&(dtype, len)| Variable::new(dtype, Length::Known(len))),
        );
        variables
            .iter_mut()
            .zip(&outline.last_uses)
            .for_each(|(variable, &last)| variable.last_use = last);

        let instruction = |(instruction, last): &(Instruction, usize)| {
            let (mut instruction, node) = (instruction.clone(), graph.nodes[*last]);
            if let Instruction::Stage(stage) = &mut instruction {
                stage.mark = node.serial;
                // An algorithm has settings of its own, which are no part of the graph's structure.
                if let (Kind::Call(call), true) = (
                    &node.kind,
                    stage.outputs.first().is_none_or(|&first| first == variable_of[*last]),
                ) {
                    stage.algorithm = call.algorithm.clone();
                }
            }
            instruction
        };
        let instructions = outline.instructions.iter().map(instruction).collect();
        let roots = graph.roots.iter().map(|&root| variable_of[root]).collect();
        Ok(Self { variables, instructions, roots, nodes: graph.nodes })
    }

    /// The stages, each with the number of its instruction.
    pub fn stages(&self) -> impl Iterator<Item = (usize, &Stage)> {
        self.instructions.iter().enumerate().filter_map(|(number, instruction)| match instruction {
            Instruction::Stage(stage) => Some((number, stage)),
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
        let computed = self.nodes.iter().filter(|node| !node.operands().is_empty());
        computed.for_each(|node| node.was_computed.store(true, Relaxed));
    }
}

/// The variables of the `stored` nodes, and that of each. A call's is that of its first output.
pub(super) fn variables<'g>(
    graph: &Pending<'g>,
    stored: &[bool],
    kept: &[bool],
) -> (Vec<Variable<'g>>, Vec<usize>) {
    let (mut variables, mut variable_of) = (Vec::new(), Vec::with_capacity(graph.nodes.len()));
    // Each pending output, with its call.
    let mut outputs = SmallVec::<[(usize, usize); 4]>::new();
    for (place, &node) in graph.nodes.iter().enumerate() {
        let own = Variable {
            cache: kept[place].then(|| node.cache()),
            ..Variable::new(node.dtype, node.len)
        };
        variable_of.push(variables.len());
        match &node.kind {
            _ if !stored[place] => {}
            Kind::Call(call) => {
                variables.extend(call.outputs.iter().map(|&(dtype, len)| Variable::new(dtype, len)))
            }
            Kind::Output(number) => {
                let call = graph.operands[place][0];
                variable_of[place] = variable_of[call] + number;
                variables[variable_of[place]] = own;
                outputs.push((call, place));
            }
            Kind::Array(_) | Kind::Buffer(_) | Kind::Old(_) | Kind::Scalar(_) => {
                variables.push(Variable { source: Some(node), cache: None, ..own });
            }
            _ => variables.push(own),
        }
    }
    outputs.sort_unstable();
    for pending in outputs.chunk_by(|(call, _), (other, _)| call == other) {
        let (place, node) = (pending[0].0, &graph.nodes[pending[0].1].operands()[0]);
        if let (Kind::Call(call), true) = (&node.kind, has_other_outputs(node, pending.len())) {
            for (variable, cache) in (variable_of[place]..).zip(&call.caches) {
                if pending.iter().all(|&(_, output)| variable_of[output] != variable) {
                    variables[variable].cache = Some(cache);
                }
            }
        }
    }
    (variables, variable_of)
}
