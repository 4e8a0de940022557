//! Works through a formula. Only reductions and their kin touch the data here; what remains is one
//! lazy expression.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use breakeven::volume::{AnyNumber, Array, Grid, Order};
use breakeven::{AnyExpr, Dtype, Element, Engine, Op, index, random, with_dtype};

use super::elementwise::Elementwise;
use super::functions::Function;
use super::reductions::{self, Pending};
use super::resolve::{Action, Step};
use super::syntax::Mistake;
use super::value::{Scalar, Value, shared_layout};
use super::{Formula, integers, ordered};

/// The most elements that `index` and `random` make: hours of work, rather than years.
const MAX_GENERATED: u64 = 1 << 44;

impl Formula<'_> {
    /// Hands the formula's value to `finish`, while the arrays that it borrows still live.
    /// `prepare` is told the length of each array before any pass over it.
    pub fn evaluate<R>(
        &self,
        engine: &Engine,
        variables: &[Value],
        prepare: impl Fn(usize) -> Result<()>,
        finish: impl FnOnce(Value) -> Result<R>,
    ) -> Result<R> {
        let stored = vec![OnceCell::new(); self.steps.len()];
        let mut values: Vec<Option<Value>> = vec![None; self.steps.len()];
        loop {
            // Reductions wait until nothing else can be done, and then share a pass.
            let mut passes: BTreeMap<usize, Vec<(usize, Pending)>> = BTreeMap::new();
            for (position, step) in self.steps.iter().enumerate() {
                let operands = step.operands.iter().map(|&operand| values[operand].clone());
                let (None, Some(operands)) =
                    (&values[position], operands.collect::<Option<Vec<_>>>())
                else {
                    continue;
                };
                let context = Surroundings { engine, variables, stored: &stored[position] };
                match advance(step.action, &self.text[step.span.clone()], &operands, context) {
                    Ok(Progress::Done(value)) => {
                        value.layout().map_or(Ok(()), |layout| prepare(layout.grid.len()))?;
                        values[position] = Some(value);
                    }
                    Ok(Progress::Waiting(pending)) => {
                        passes.entry(pending.len).or_default().push((position, pending));
                    }
                    Err(error) => return Err(self.locate(step, &error)),
                }
            }
            for pass in passes.into_values() {
                let (positions, pending): (Vec<_>, Vec<_>) = pass.into_iter().unzip();
                for (position, result) in
                    positions.into_iter().zip(reductions::run(engine, &pending)?)
                {
                    values[position] = Some(Value::Scalar(result));
                }
            }
            if let Some(Some(value)) = values.last() {
                return finish(value.clone());
            }
        }
    }

    fn locate(&self, step: &Step, error: &anyhow::Error) -> anyhow::Error {
        anyhow!(Mistake::new(format!("{error:#}"), &step.span).show(self.text))
    }
}

struct Surroundings<'a> {
    engine: &'a Engine,
    variables: &'a [Value<'a>],
    /// Where this step may keep an array that it has had to write out.
    stored: &'a OnceCell<Array>,
}

enum Progress<'a> {
    Done(Value<'a>),
    Waiting(Pending<'a>),
}

fn advance<'a>(
    action: Action,
    name: &str,
    operands: &[Value<'a>],
    Surroundings { engine, variables, stored }: Surroundings<'a>,
) -> Result<Progress<'a>> {
    Ok(Progress::Done(match action {
        Action::Number(number) => Value::Number(number),
        Action::Bool(truth) => Value::Scalar(Scalar::new(truth)),
        Action::Variable(position) => variables[position].clone(),
        Action::Operator(operator) => operate(operator, operands)?,
        Action::Call(Function::Map(function)) => map(function, operands)?,
        Action::Call(Function::Reduce(reduction)) => {
            return Pending::new(reduction, operands).map(Progress::Waiting);
        }
        Action::Call(Function::Size) => {
            Value::Number(AnyNumber::Integer(operands[0].elements()?.1 as i128))
        }
        Action::Call(Function::Index) => {
            let grid = grid_of(&operands[0])?;
            Value::array(AnyExpr::from(index(grid.len())).cast(Dtype::I64), grid, name)?
        }
        Action::Call(Function::Random(dtype)) => {
            let seed = operands[0].as_u64().context("the seed must be a whole number from 0 up")?;
            let grid = grid_of(&operands[1])?;
            Value::array(with_dtype!(dtype, T => random::<T>(seed, grid.len()).into()), grid, name)?
        }
        Action::Call(Function::Cumsum) => {
            let sums = ordered::cumsum(engine, &operands[0])?;
            let sums = stored.get_or_init(|| sums);
            Value::array(sums.values(), sums.grid().clone(), name)?
        }
        Action::Call(Function::Median) => Value::Scalar(ordered::median(engine, &operands[0])?),
        Action::Call(Function::Quantile(whole)) => {
            Value::Scalar(ordered::quantile(engine, &operands[0], &operands[1], whole)?)
        }
    }))
}

/// Between plain numbers an operator is Python's, and gives a plain number.
fn operate<'a>(operator: Elementwise, operands: &[Value<'a>]) -> Result<Value<'a>> {
    let typed = operands.iter().any(|operand| operand.dtype().is_some());
    match operator {
        Elementwise::Identity => return Ok(operands[0].clone()),
        Elementwise::Plain(_) | Elementwise::Divide if !typed => {}
        _ => return map(operator, operands),
    }
    let whole = |operand: &Value| match operand.number()? {
        AnyNumber::Integer(whole) => Some(whole),
        AnyNumber::Float(_) => None,
    };
    if let Elementwise::Plain(op) = operator
        && let Some(wholes) = operands.iter().map(whole).collect::<Option<Vec<_>>>()
    {
        if let Some(result) = integers::apply(op, &wholes) {
            return Ok(Value::Number(AnyNumber::Integer(result)));
        }
        ensure!(!matches!(op, Op::Shl | Op::Shr), "this shift is negative, or overflows 128 bits");
    }
    let reals = operands.iter().filter_map(Value::as_f64).map(AnyNumber::Float).map(Value::Number);
    let result = Scalar::of(operator.apply(&reals.collect::<Vec<_>>())?)?;
    Ok(Value::Number(AnyNumber::Float(f64::from_word(result.word))))
}

fn map<'a>(function: Elementwise, operands: &[Value<'a>]) -> Result<Value<'a>> {
    let layout = shared_layout(operands)?;
    let as_in_numpy = function.apply(&operands.iter().map(Value::narrowed).collect::<Vec<_>>())?;
    if let Some(layout) = layout {
        return Ok(Value::Array(as_in_numpy, layout));
    }
    let scalar = Scalar::of(function.apply(operands)?)?;
    Ok(Value::Scalar(Scalar { widened: scalar.dtype != as_in_numpy.dtype(), ..scalar }))
}

/// The grid of an array, or one axis of the given length.
fn grid_of(size: &Value) -> Result<Grid> {
    if let Some(layout) = size.layout() {
        return Ok(layout.grid.clone());
    }
    let len = size.as_u64().context("n must be an array, or a whole number from 0 up")?;
    ensure!(len <= MAX_GENERATED, "n may be at most {MAX_GENERATED}");
    Ok(Grid::new(&[len.try_into()?], Order::C)?)
}
