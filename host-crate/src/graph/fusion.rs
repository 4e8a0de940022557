//! Fuses the elementwise nodes behind some values into one [`Program`] of distinct steps.

use std::sync::Arc;

use kernels::ops::fold::FoldKind;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Kind, Length, Node};
use crate::program::{Callee, Program, Step, Value};
use crate::{Dtype, Error, Result};

/// Distinct steps in one program. A tensor's graph is cut before it has so many.
const MOST_STEPS: usize = 10_000;

/// This many steps are quicker to search than to hash.
const FEW_STEPS: usize = 12;

/// A program, and the node behind each of its inputs and scalars.
#[derive(Default)]
pub(crate) struct Fused<'g> {
    pub program: Program,
    pub inputs: SmallVec<[&'g Node; 4]>,
    pub scalars: SmallVec<[&'g Node; 4]>,
    /// The length of each index that it uses.
    pub indices: SmallVec<[Length; 1]>,
}

/// What makes two steps the same.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Array((usize, usize, Dtype), usize),
    Old(u64),
    Scalar(u64, Dtype),
    Node(*const Node),
    Step(Step),
}

/// A program in the making.
pub(crate) struct Fusion<'g, 'b> {
    /// Gives the node that another stage, or the user, supplies in a node's place, if there is one.
    boundary: &'b dyn Fn(&'g Node) -> Option<&'g Node>,
    /// Whether equal scalars count as one, so that equal subexpressions do.
    merges_scalars: bool,
    fused: Fused<'g>,
    first_steps: SmallVec<[Identity; FEW_STEPS]>,
    later_steps: FxHashMap<Identity, usize>,
    /// Nodes with several users, so that each is walked once.
    shared: FxHashMap<*const Node, Value>,
}

impl<'g, 'b> Fusion<'g, 'b> {
    /// One that goes all the way to the leaves.
    pub fn whole() -> Self {
        Self::up_to(&|_| None, true)
    }

    pub(super) fn up_to(
        boundary: &'b dyn Fn(&'g Node) -> Option<&'g Node>,
        merges_scalars: bool,
    ) -> Self {
        let (fused, first_steps, later_steps, shared) = Default::default();
        Self { boundary, merges_scalars, fused, first_steps, later_steps, shared }
    }

    /// Makes `node` the next result, with its bits read as `dtype`.
    pub fn result(&mut self, node: &'g Node, dtype: Dtype) -> Result<()> {
        let value = self.lower(node)?;
        self.fused.program.results.push((value, dtype));
        Ok(())
    }

    /// Has the next fold absorb `words`.
    pub fn fold(&mut self, words: &'g Node, fold: FoldKind) -> Result<()> {
        let value = self.lower(words)?;
        self.fused.program.folds.push((value, fold));
        Ok(())
    }

    /// The program. If it `stores` its results, each has an output.
    pub fn finish(mut self, stores: bool) -> Fused<'g> {
        self.fused.program.stored = if stores { self.fused.program.results.len() } else { 0 };
        self.fused
    }

    /// Walks with a stack of its own, as expressions may be deeper than the thread's.
    fn lower(&mut self, root: &'g Node) -> Result<Value> {
        let mut walk: SmallVec<[_; 16]> = smallvec![(root, false, false)];
        let mut values = SmallVec::<[Value; 16]>::new();
        while let Some((node, is_shared, operands_done)) = walk.pop() {
            let known = self.shared.get(&std::ptr::from_ref(node)).copied();
            let value = match (known, (self.boundary)(node), &node.kind) {
                (Some(known), ..) => known,
                (_, Some(supplied), _) => self.leaf(supplied)?,
                (.., Kind::Apply(_) | Kind::Fill) if !operands_done => {
                    walk.push((node, is_shared, true));
                    let operand =
                        |node: &'g Arc<Node>| (&**node, Arc::strong_count(node) > 1, false);
                    walk.extend(node.operands().iter().rev().map(operand));
                    continue;
                }
                (.., Kind::Fill) => continue,
                (.., Kind::Apply(callee)) => {
                    let first = values.len() - node.operands().len();
                    let value = self.apply(*callee, values.drain(first..).collect())?;
                    if is_shared {
                        self.shared.insert(node, value);
                    }
                    value
                }
                (.., Kind::Index) => {
                    self.fused.indices.push(node.len);
                    self.step(Identity::Step(Step::Index), |_| Step::Index)?
                }
                _ => self.leaf(node)?,
            };
            values.push(value);
        }
        Ok(values[0])
    }

    fn leaf(&mut self, node: &'g Node) -> Result<Value> {
        let identity = match &node.kind {
            Kind::Array(array) => Identity::Array(array.identity(), array.len()),
            Kind::Old(update) => Identity::Old(*update),
            Kind::Scalar(word) if self.merges_scalars => Identity::Scalar(*word, node.dtype),
            _ => Identity::Node(node),
        };
        self.step(identity, |fused| {
            if node.len == Length::Single {
                fused.scalars.push(node);
                return Step::Scalar(fused.scalars.len() as u16 - 1, node.dtype);
            }
            fused.inputs.push(node);
            Step::Input(fused.inputs.len() as u16 - 1, node.dtype)
        })
    }

    fn apply(&mut self, callee: Callee, operands: SmallVec<[Value; 4]>) -> Result<Value> {
        let (callee, result) = callee.as_step();
        let step = Step::Apply(callee, operands);
        Ok(Value::new(self.step(Identity::Step(step.clone()), |_| step)?.step(), result))
    }

    /// The step with this identity, which `make` makes if there is none yet.
    fn step(
        &mut self,
        identity: Identity,
        make: impl FnOnce(&mut Fused<'g>) -> Step,
    ) -> Result<Value> {
        let known = self.first_steps.iter().position(|first| *first == identity);
        if let Some(number) = known.or_else(|| self.later_steps.get(&identity).copied()) {
            return Ok(Value::new(number, 0));
        }
        let number = self.fused.program.steps.len();
        if number >= MOST_STEPS {
            return Err(Error::Invalid(format!(
                "the job has more than {MOST_STEPS} distinct steps; split it, or make it a Tensor"
            )));
        }
        if number < FEW_STEPS {
            self.fused.program.steps.reserve(FEW_STEPS - number);
            self.first_steps.push(identity);
        } else {
            self.later_steps.insert(identity, number);
        }
        let step = make(&mut self.fused);
        self.fused.program.steps.push(step);
        Ok(Value::new(number, 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AnyExpr, Expr, input};

    fn program(expr: Expr<'_, f32>) -> Program {
        let (expr, mut fusion) = (AnyExpr::from(expr), Fusion::whole());
        fusion.result(expr.node(), expr.dtype()).unwrap();
        fusion.finish(true).program
    }

    #[test]
    fn a_scalar_is_no_part_of_the_program() {
        let saxpy = |factor: f32| program(factor * input(&[1.0]) + input(&[2.0]));
        assert_eq!(saxpy(2.0), saxpy(3.5));
    }

    #[test]
    fn a_sine_and_a_cosine_share_their_work() {
        let x = input(&[1.0_f32]);
        let steps = program(x.sin() + x.sin() * x.cos()).steps;
        assert_eq!(steps.len(), ["input", "sine and cosine", "product", "sum"].len());
    }
}
