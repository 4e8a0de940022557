//! Turns a formula into a tensor. Data is touched here only for a number that shapes the program,
//! such as a length or an exponent.

use anyhow::{Result, anyhow, bail, ensure};
use breakeven::tensor::AnyNumber;
use breakeven::{Engine, Tensor};

use super::array::Array;
use super::elementwise::operate;
use super::resolve::Action;
use super::syntax::{Kind, Mistake};
use super::value::Value;
use super::{Budget, Formula};

impl Formula<'_> {
    /// The formula's value, and the length of the longest array that was read or generated for it.
    /// `prepare` is told the length of each array before any pass over it.
    pub fn value<'a>(
        &self,
        engine: &Engine,
        mut names: Vec<Value<'a>>,
        prepare: impl Fn(usize) -> Result<()>,
    ) -> Result<(Array<'a>, usize)> {
        names.resize(self.used.len(), Value::None);
        let (mut values, mut longest) = (Vec::<Option<Value>>::new(), 0);
        for step in &self.steps {
            let operands =
                step.operands.iter().filter_map(|&operand| values[operand].take()).collect();
            let locate =
                |error| anyhow!(Mistake::new(format!("{error:#}"), &step.span).show(self.text));
            let value =
                act(engine, &self.budget, &step.action, operands, &mut names).map_err(locate)?;
            if let Value::Array(array) = &value
                && let Ok(shape @ [_, ..]) = array.tensor().shape()
            {
                let len = shape.iter().product();
                longest = if array.origin.is_some() { longest.max(len) } else { longest };
                prepare(len)?;
            }
            values.push(Some(value));
        }
        match values.pop().flatten().unwrap_or(Value::None) {
            Value::Sequence(tuple)
                if !tuple.is_list && !tuple.items.iter().all(Value::is_single) =>
            {
                bail!("the result is a tuple of {}; pick one array, as with [0]", tuple.items.len())
            }
            value => Ok((value.array()?, longest)),
        }
    }
}

fn act<'a>(
    engine: &Engine,
    budget: &Budget,
    action: &Action,
    mut operands: Vec<Value<'a>>,
    names: &mut [Value<'a>],
) -> Result<Value<'a>> {
    if let Action::Call(_)
    | Action::Syntax(Kind::Operator(_) | Kind::Subscript | Kind::Assignment(_)) = action
    {
        budget.spend(operands.iter().map(Value::arrays_within).sum())?;
    }
    let kind = match *action {
        Action::Syntax(kind) => kind,
        Action::Number(number) => return Ok(Value::Number(number)),
        Action::Bool(truth) => return Value::new(Tensor::scalar(truth)),
        Action::Type(dtype) => return Ok(Value::Type(dtype)),
        Action::Read(position) => return Ok(names[position].clone()),
        Action::NameTarget(position) => return Ok(Value::NameTarget(position)),
        Action::ItemTarget => {
            return Ok(Value::ItemTarget([operands.remove(0), operands.remove(0)].into()));
        }
        Action::Call(ref callee) => return callee.call(engine, budget, operands),
    };
    Ok(match kind {
        Kind::Integer(whole) => Value::Number(AnyNumber::Integer(whole)),
        Kind::Huge(rounded) => Value::Huge(rounded),
        Kind::Float(real) => Value::Number(real.into()),
        Kind::Quoted(word) => Value::Word(word.into()),
        Kind::Ellipsis => Value::Ellipsis,
        Kind::Omitted => Value::None,
        Kind::Operator(symbol) => operate(engine, symbol, operands)?,
        Kind::Tuple | Kind::List => Value::sequence(operands, kind == Kind::List)?,
        Kind::Slice => Value::slice(engine, &operands)?,
        Kind::Subscript => operands[0].subscript(engine, &operands[1])?,
        Kind::Keyword(_) | Kind::Statements => operands.pop().unwrap_or(Value::None),
        Kind::Assignment(operator) => {
            let value = operands.remove(1);
            match operator {
                None => assign(engine, &operands[0], value, names)?,
                Some(symbol) => update(engine, &operands[0], symbol, value, names)?,
            }
            Value::None
        }
        Kind::Name(_) | Kind::Call(_) | Kind::Method(_) => {
            unreachable!("names have been looked up")
        }
    })
}

fn assign<'a>(
    engine: &Engine,
    target: &Value<'a>,
    value: Value<'a>,
    names: &mut [Value<'a>],
) -> Result<()> {
    match target {
        &Value::NameTarget(position) => names[position] = value,
        Value::ItemTarget(item) => item[0].set(engine, &item[1], &value)?,
        several => {
            let (targets, values) = (several.items(engine)?, value.items(engine)?);
            ensure!(
                targets.len() == values.len(),
                "there are {} values for {} names",
                values.len(),
                targets.len()
            );
            for (target, value) in targets.iter().zip(values) {
                assign(engine, target, value, names)?;
            }
        }
    }
    Ok(())
}

/// `target symbol= value`.
fn update<'a>(
    engine: &Engine,
    target: &Value<'a>,
    symbol: &str,
    value: Value<'a>,
    names: &mut [Value<'a>],
) -> Result<()> {
    let old = match target {
        &Value::NameTarget(position) => names[position].clone(),
        Value::ItemTarget(item) => item[0].subscript(engine, &item[1])?,
        other => return Err(other.unfit("a name")),
    };
    let new = old.updated(engine, symbol, value)?;
    match (target, old.writable()) {
        (Value::NameTarget(_), Ok(array)) => {
            let new = new.tensor()?;
            array.update(|tensor| *tensor = new)
        }
        _ => assign(engine, target, new, names),
    }
}
