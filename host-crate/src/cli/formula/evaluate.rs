//! Turns a formula into a tensor. Data is touched here only for a number that shapes the program,
//! such as a length or an exponent.

use anyhow::{Context, Result, anyhow, ensure};
use breakeven::tensor::{AnyNumber, Operand, Ufunc};
use breakeven::volume::{Grid, Order};
use breakeven::{Engine, Op, Tensor};

use super::functions::Function;
use super::resolve::Action;
use super::syntax::Mistake;
use super::value::{Value, shared_layout};
use super::{Formula, integers, reductions};

/// The most elements that `index` and `random` make: hours of work, rather than years.
const MAX_GENERATED: u64 = 1 << 44;

impl Formula<'_> {
    /// The formula's value. `prepare` is told the length of each array before any pass over it.
    pub fn value<'a>(
        &self,
        engine: &Engine,
        variables: &[Value<'a>],
        prepare: impl Fn(usize) -> Result<()>,
    ) -> Result<Value<'a>> {
        let mut values = Vec::<Option<Value>>::new();
        for step in &self.steps {
            let operands: Vec<_> =
                step.operands.iter().filter_map(|&operand| values[operand].take()).collect();
            let name = &self.text[step.span.clone()];
            let value = match step.action {
                Action::Number(number) => Ok(Value::single(number)),
                Action::Bool(truth) => Ok(Value::single(truth)),
                Action::Variable(position) => Ok(variables[position].clone()),
                Action::Operator(operator) => operate(engine, operator, operands),
                Action::Call(function) => call(engine, function, name, operands),
            };
            let locate =
                |error| anyhow!(Mistake::new(format!("{error:#}"), &step.span).show(self.text));
            let value = value.map_err(locate)?;
            value.layout.as_ref().map_or(Ok(()), |layout| prepare(layout.grid.len()))?;
            values.push(Some(value));
        }
        values.pop().flatten().context("the expression is empty")
    }
}

fn call<'a>(
    engine: &Engine,
    function: Function,
    name: &str,
    operands: Vec<Value<'a>>,
) -> Result<Value<'a>> {
    match function {
        Function::Map(function) => map(engine, function, operands),
        Function::Reduce(reduction) => reductions::reduce(reduction, &operands),
        Function::Quantile(whole) => {
            reductions::quantile(&operands[0], operands[1].number(engine)?, whole)
        }
        Function::Size => {
            Ok(Value::single(operands[0].layout.as_ref().map_or(1, |it| it.grid.len() as u64)))
        }
        Function::Index => {
            let grid = grid_of(engine, &operands[0])?;
            Value::array(Tensor::arange(grid.len()), grid, name)
        }
        Function::Random(dtype) => {
            let seed =
                operands[0].count(engine)?.context("the seed must be a whole number from 0 up")?;
            let grid = grid_of(engine, &operands[1])?;
            Value::array(Tensor::random(seed, [grid.len()], dtype), grid, name)
        }
        Function::Cumsum => {
            let sums = operands[0].tensor().cumsum(..);
            let grid = Grid::new(sums.shape()?, Order::C)?;
            Value::array(sums, grid, name)
        }
    }
}

/// Between plain numbers an operator is Python's, and gives a plain number.
fn operate<'a>(
    engine: &Engine,
    operator: Ufunc,
    mut operands: Vec<Value<'a>>,
) -> Result<Value<'a>> {
    let plain = |value: &Value| {
        if let Operand::Number(number) = value.operand { Some(number) } else { None }
    };
    let numbers: Vec<_> = match (operator, operands.iter().map(plain).collect()) {
        (Ufunc::Identity, _) => return Ok(operands.remove(0)),
        (Ufunc::Plain(_) | Ufunc::Divide, Some(numbers)) => numbers,
        _ => return map(engine, operator, operands),
    };
    let whole = |&number: &AnyNumber| {
        if let AnyNumber::Integer(whole) = number { Some(whole) } else { None }
    };
    if let Ufunc::Plain(op) = operator
        && let Some(wholes) = numbers.iter().map(whole).collect::<Option<Vec<_>>>()
    {
        if let Some(result) = integers::apply(op, &wholes) {
            return Ok(Value::single(AnyNumber::Integer(result)));
        }
        ensure!(!matches!(op, Op::Shl | Op::Shr), "this shift is negative, or overflows 128 bits");
    }
    let reals: Vec<_> = numbers.iter().map(|number| number.to_f64().into()).collect();
    Ok(Value::single(engine.item::<f64>(&Tensor::apply(operator, &reals))?))
}

fn map<'a>(engine: &Engine, function: Ufunc, mut operands: Vec<Value<'a>>) -> Result<Value<'a>> {
    // NumPy chooses how to take a power by the exponent's value.
    if function == Ufunc::Plain(Op::Pow) {
        operands[1] = operands[1].known(engine)?;
    }
    let layout = shared_layout(&operands)?;
    let narrowed: Vec<_> = operands.iter().map(Value::narrowed).collect();
    let as_in_numpy = Tensor::apply(function, &narrowed).checked()?;
    if layout.is_some() {
        return Ok(Value { layout, ..Value::single(as_in_numpy) });
    }
    let operands: Vec<_> = operands.into_iter().map(|value| value.operand).collect();
    let result = Tensor::apply(function, &operands);
    Ok(Value { widened: result.dtype()? != as_in_numpy.dtype()?, ..Value::single(result) })
}

/// The grid of an array, or one axis of the given length.
fn grid_of(engine: &Engine, size: &Value) -> Result<Grid> {
    if let Some(layout) = &size.layout {
        return Ok(layout.grid.clone());
    }
    let len = size.count(engine)?.context("n must be an array, or a whole number from 0 up")?;
    ensure!(len <= MAX_GENERATED, "n may be at most {MAX_GENERATED}");
    Ok(Grid::new(&[len.try_into()?], Order::C)?)
}
