//! Fuses the elementwise nodes behind some values into one [`Program`] of distinct steps.

use std::ops::Range;
use std::sync::Arc;

use kernels::ops::fold::FoldKind;
use kernels::simt::memory::GROUP;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::views::look_through;
use super::{Kind, Length, Node};
use crate::program::{Callee, Mapping, Program, Source, Step, Value, View};
use crate::{Dtype, Error, Result};

/// Distinct steps in one program. A tensor's graph is cut before it has so many.
const MOST_STEPS: usize = 10_000;

/// This many steps are quicker to search than to hash.
const FEW_STEPS: usize = 8;

/// Views count in 32 bits as far as this.
const MOST_NARROW: usize = i32::MAX as usize;

/// A program, and the node behind each of its inputs and scalars.
#[derive(Default)]
pub(crate) struct Fused<'g> {
    pub program: Program,
    /// Each with the element that it starts at, if it is only a part of its node.
    pub inputs: SmallVec<[(&'g Node, Option<usize>); 3]>,
    pub scalars: SmallVec<[&'g Node; 4]>,
    /// The length of each index that it uses.
    pub indices: SmallVec<[Length; 1]>,
    /// Each viewed array, as the part of its node that its views reach.
    pub viewed: Vec<(&'g Node, Range<usize>)>,
    pub mappings: Vec<Mapping>,
}

/// What makes two steps the same.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Array((usize, usize, Dtype), usize),
    Old(u64),
    Scalar(u64, Dtype),
    Node(*const Node),
    /// Of a node, from this element on.
    Part(*const Node, usize),
    /// Of a node, or of offsets or padding, in this way.
    View(std::result::Result<*const Node, Source>, Way),
    /// With the last operand repeated.
    Apply(Callee, [Value; 4]),
    Step(Step),
}

/// How a node is looked at: through the mapping with this number, or else as it lies.
type Way = Option<u32>;

/// What a stage takes from others, and how its kernel works.
pub(super) trait Boundary<'g> {
    /// The node that another stage, or the user, supplies in a node's place, if there is one.
    fn supplied(&self, _: &'g Node) -> Option<&'g Node> {
        None
    }

    /// Whether a view spreads totals that the stage itself finds along their lines.
    fn is_spread(&self, _: &'g Node) -> bool {
        false
    }

    /// See [`Algorithm::keeps_groups_aligned`](crate::algorithms::Algorithm::keeps_groups_aligned).
    fn keeps_groups_aligned(&self) -> bool {
        true
    }

    /// Whether equal scalars count as one, so that equal subexpressions do.
    fn merges_scalars(&self) -> bool {
        true
    }
}

/// That of an expression, which goes all the way to the leaves.
impl Boundary<'_> for () {}

/// A program in the making.
pub(crate) struct Fusion<'g, 'b> {
    boundary: &'b dyn Boundary<'g>,
    ways: Vec<Mapping>,
    fused: Fused<'g>,
    first_steps: SmallVec<[Identity; FEW_STEPS]>,
    later_steps: FxHashMap<Identity, usize>,
    /// Nodes with several users, so that each is walked once.
    shared: FxHashMap<(*const Node, Way), Value>,
}

impl<'g, 'b> Fusion<'g, 'b> {
    /// One that goes all the way to the leaves.
    pub fn whole() -> Self {
        Self::up_to(&())
    }

    pub(super) fn up_to(boundary: &'b dyn Boundary<'g>) -> Self {
        let (first_steps, later_steps, shared) =
            (SmallVec::new(), FxHashMap::default(), FxHashMap::default());
        Self {
            boundary,
            ways: Vec::new(),
            fused: Fused::default(),
            first_steps,
            later_steps,
            shared,
        }
    }

    /// Makes `node` the next result, with its bits read as `dtype`.
    pub fn result(&mut self, node: &'g Node, dtype: Dtype) -> Result<()> {
        let value = self.lower(node)?;
        self.fused.program.results.push((value, dtype));
        Ok(())
    }

    /// The same with elements of type `from` converted `to` another.
    pub(super) fn converted_result(
        &mut self,
        node: &'g Node,
        from: Dtype,
        to: Dtype,
    ) -> Result<()> {
        let value = self.lower(node)?;
        let value = if from == to {
            value
        } else {
            self.apply(Callee::Cast { from, to }, smallvec![value])?
        };
        self.fused.program.results.push((value, to));
        Ok(())
    }

    /// Has the next fold absorb `words`.
    pub fn fold(&mut self, words: &'g Node, fold: FoldKind) -> Result<()> {
        let value = self.lower(words)?;
        self.fused.program.folds.push((value, fold));
        Ok(())
    }

    /// The program. If it `stores` its results, each has an output.
    #[inline]
    pub fn finish(mut self, stores: bool) -> Fused<'g> {
        let Fused { program, inputs, viewed, mappings, .. } = &mut self.fused;
        // A stencil reads one array whole and through views. If those reach all of it, one upload serves both.
        for (node, reach) in viewed.iter_mut() {
            let is_whole = |&(input, start): &(&Node, Option<_>)| {
                std::ptr::eq(input, *node) && start.is_none()
            };
            if let Length::Known(len) = node.len
                && reach.len() > len / 2
                && inputs.iter().any(is_whole)
            {
                *reach = 0..len;
            }
        }
        program.stored = if stores { program.results.len() } else { 0 };
        program.find_records(mappings);
        for (view, mapping) in program.views.iter().zip(mappings) {
            if let Source::Array(array, _) = view.source {
                mapping.offset =
                    mapping.offset.wrapping_sub_unsigned(viewed[usize::from(array)].1.start);
            }
        }
        self.fused
    }

    /// Walks with a stack of its own, as expressions may be deeper than the thread's.
    fn lower(&mut self, root: &'g Node) -> Result<Value> {
        let mut walk: SmallVec<[(_, Way, _, _); 16]> = smallvec![(root, None, false, false)];
        let mut values = SmallVec::<[Value; 16]>::new();
        while let Some((node, way, is_shared, operands_done)) = walk.pop() {
            let key = (std::ptr::from_ref(node), way);
            let value = if operands_done {
                self.combine(node, &mut values)?
            } else if let Some(&known) = is_shared.then(|| self.shared.get(&key)).flatten() {
                known
            } else if let Some(supplied) = self.boundary.supplied(node) {
                self.leaf(supplied, way)?
            } else if node.operands().is_empty() {
                self.leaf(node, way)?
            } else {
                walk.push((node, way, is_shared, true));
                let way = self.way_behind(node, way);
                for operand in node.operands().iter().rev() {
                    walk.push((operand, way, Arc::strong_count(operand) > 1, false));
                }
                continue;
            };
            if operands_done && is_shared {
                self.shared.insert(key, value);
            }
            values.push(value);
        }
        Ok(values[0])
    }

    /// How the operands of a node are looked at.
    fn way_behind(&mut self, node: &'g Node, way: Way) -> Way {
        let Kind::View(view) = &node.kind else { return way };
        if self.boundary.is_spread(node) {
            return None;
        }
        let operand = &node.operands()[0];
        let operand = self.boundary.supplied(operand).unwrap_or(operand);
        let mapping = look_through(way.map(|way| &self.ways[way as usize]), view, operand);
        let mapping = mapping.expect("a view that cannot be looked through is stored")?;
        let known = self.ways.iter().position(|known| *known == mapping);
        Some(known.unwrap_or_else(|| (self.ways.len(), self.ways.push(mapping)).0) as u32)
    }

    /// The value of a node, from those of its operands, which it takes off the end of `values`.
    fn combine(&mut self, node: &'g Node, values: &mut SmallVec<[Value; 16]>) -> Result<Value> {
        let first = values.len() - node.operands().len();
        let operands = SmallVec::from_slice(&values[first..]);
        values.truncate(first);
        let step = match node.kind {
            Kind::Apply(callee) => return self.apply(callee, operands),
            Kind::Lines(combiner, _) => Step::Reduce(combiner, operands[0]),
            Kind::View(_) if self.boundary.is_spread(node) => {
                Step::Spread(operands[0], self.fused.program.steps[operands[0].step()].results().0)
            }
            _ => return Ok(operands[0]),
        };
        self.step(Identity::Step(step.clone()), |_| step)
    }

    fn leaf(&mut self, node: &'g Node, way: Way) -> Result<Value> {
        let identity = match (&node.kind, way.filter(|_| node.len != Length::Single)) {
            (_, Some(way)) => return self.viewed_leaf(node, way),
            (Kind::Valid, _) if self.boundary.supplied(node).is_none() => {
                self.ways.push(Mapping::run(0, 1));
                return self.viewed_leaf(node, self.ways.len() as u32 - 1);
            }
            (Kind::Index, _) if self.boundary.supplied(node).is_none() => {
                self.fused.indices.push(node.len);
                return self.step(Identity::Step(Step::Index), |_| Step::Index);
            }
            (Kind::Array(array), _) => Identity::Array(array.identity(), array.len()),
            (Kind::Old(update), _) => Identity::Old(*update),
            (Kind::Scalar(word), _) if self.boundary.merges_scalars() => {
                Identity::Scalar(*word, node.dtype)
            }
            _ => Identity::Node(node),
        };
        self.step(identity, |fused| {
            if node.len == Length::Single {
                fused.scalars.push(node);
                return Step::Scalar(fused.scalars.len() as u16 - 1, node.dtype);
            }
            fused.input(node, None)
        })
    }

    fn viewed_leaf(&mut self, node: &'g Node, way: u32) -> Result<Value> {
        let given = self.ways[way as usize].clone();
        let made = match node.kind {
            _ if self.boundary.supplied(node).is_some() => None,
            Kind::Valid => Some(Source::Valid),
            Kind::Index => Some(Source::Offsets),
            _ => None,
        };
        let mapping = if made == Some(Source::Valid) { given.padding() } else { given.unpadded() };
        // A part of an array that lies in order is streamed like the whole of one.
        let is_inside = |run: &Range<usize>| {
            !given.is_padded() || matches!(node.len, Length::Known(len) if run.end <= len)
        };
        if let Some(run) = mapping.as_run().filter(|run| made.is_none() && is_inside(run)) {
            let start = (node.len != Length::Known(run.len())).then_some(run.start);
            let identity = start.map_or(Identity::Node(node), |start| Identity::Part(node, start));
            return self.step(identity, |fused| fused.input(node, start));
        }
        let (is_aligned, reach) = (self.boundary.keeps_groups_aligned(), given.reach());
        self.step(
            Identity::View(made.map_or(Ok(std::ptr::from_ref(node)), Err), Some(way)),
            |fused| {
                fused.program.has_wide_offsets |= mapping.len().max(reach.end) > MOST_NARROW;
                let source =
                    made.unwrap_or_else(|| Source::Array(fused.reach(node, reach), node.dtype));
                fused.program.views.push(View::new(source, &mapping, &fused.mappings, is_aligned));
                fused.mappings.push(mapping);
                Step::View(fused.mappings.len() as u16 - 1, source.dtype())
            },
        )
    }

    fn apply(&mut self, callee: Callee, operands: SmallVec<[Value; 4]>) -> Result<Value> {
        let (callee, result) = callee.as_step();
        let identity =
            Identity::Apply(callee, std::array::from_fn(|at| operands[at.min(operands.len() - 1)]));
        Ok(Value::new(self.step(identity, |_| Step::Apply(callee, operands))?.step(), result))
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

impl<'g> Fused<'g> {
    fn input(&mut self, node: &'g Node, start: Option<usize>) -> Step {
        let number = self.inputs.len() as u16;
        self.program
            .shifted
            .extend(start.filter(|start| !start.is_multiple_of(GROUP)).map(|_| number));
        self.inputs.push((node, start));
        Step::Input(number, node.dtype)
    }

    /// The number of a viewed array, which now has these elements too. It is aligned as its node is.
    fn reach(&mut self, node: &'g Node, elements: Range<usize>) -> u16 {
        let start = elements.start / GROUP * GROUP;
        let known = self.viewed.iter().position(|(other, _)| std::ptr::eq(*other, node));
        let number =
            known.unwrap_or_else(|| (self.viewed.len(), self.viewed.push((node, start..start))).0);
        let (_, reach) = &mut self.viewed[number];
        *reach = reach.start.min(start)..reach.end.max(elements.end);
        number as u16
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
