//! Gives every name in a formula its meaning, before any file is opened.

use std::ops::Range;

use breakeven::tensor::{AnyNumber, Ufunc};

use super::functions::{self, CONSTANTS, Function};
use super::syntax::{Kind, Mistake, Node};

/// Functions that NumPy or C has. Each looks like a slip for one of ours that gives another number.
const ABSENT: [(&[&str], &str); 2] = [
    (&["nansum"], "sum(where(x == x, x, 0))"),
    (&["nanmean"], "sum(where(x == x, x, 0)) / sum(x == x)"),
];

/// A node whose name has been looked up.
#[derive(Debug)]
pub struct Step {
    pub action: Action,
    /// The positions of earlier steps.
    pub operands: Vec<usize>,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Number(AnyNumber),
    Bool(bool),
    /// The position of a name among those that the user gave.
    Variable(usize),
    /// Unlike a function, an operator on plain numbers gives a plain number.
    Operator(Ufunc),
    Call(Function),
}

pub fn resolve(nodes: &[Node], variables: &[&str]) -> Result<Vec<Step>, Mistake> {
    // A type is the last operand of its call, and so the node just before it. It gets no step.
    let is_type = |position: usize| {
        let next = nodes.get(position + 1).filter(|next| next.operands.last() == Some(&position));
        next.is_some_and(|call| signature(call).is_ok_and(|found| found.ends_in_a_type()))
    };
    let (mut steps, mut step_of) = (Vec::new(), vec![None; nodes.len()]);
    for (position, node) in nodes.iter().enumerate().filter(|&(position, _)| !is_type(position)) {
        let action = match node.kind {
            Kind::Integer(value) => Action::Number(AnyNumber::Integer(value)),
            Kind::Float(value) => Action::Number(AnyNumber::Float(value)),
            Kind::Name(name) => {
                named(name, variables).map_err(|message| Mistake::new(message, &node.span))?
            }
            Kind::Operator(symbol) => {
                Action::Operator(functions::operator(symbol, node.operands.len()))
            }
            Kind::Call(_) => Action::Call(match signature(node)? {
                found if found.ends_in_a_type() => {
                    found.function.giving(dtype(&nodes[position - 1])?)
                }
                found => found.function,
            }),
        };
        let operands = node.operands.iter().filter_map(|&operand| step_of[operand]).collect();
        step_of[position] = Some(steps.len());
        steps.push(Step { action, operands, span: node.span.clone() });
    }
    Ok(steps)
}

fn named(name: &str, variables: &[&str]) -> Result<Action, String> {
    if let Some(position) = variables.iter().position(|&variable| variable == name) {
        Ok(Action::Variable(position))
    } else if let Some(&(_, value)) = CONSTANTS.iter().find(|&&(constant, _)| constant == name) {
        Ok(Action::Number(AnyNumber::Float(value)))
    } else if let Ok(value) = name.to_lowercase().parse() {
        Ok(Action::Bool(value))
    } else if let Some(found) = functions::signatures(name).next() {
        Err(format!("`{name}` is a function; write {name}({})", found.parameters))
    } else {
        let known = variables.iter().copied().chain(CONSTANTS.map(|(constant, _)| constant));
        Err(match nearest(name, known) {
            Some(near) => format!("unknown name `{name}`; did you mean `{near}`?"),
            None => format!("unknown name `{name}`; add {name}=FILE or {name}=NUMBER"),
        })
    }
}

/// The way of calling a function that fits a node.
fn signature(node: &Node) -> Result<functions::Signature, Mistake> {
    let mistake = |message| Err(Mistake::new(message, &node.span));
    let Kind::Call(name) = node.kind else { return mistake("expected a call".into()) };
    let arity = node.operands.len();
    if let Some(found) = functions::signatures(name).find(|found| found.arity() == arity) {
        return Ok(found);
    }
    let forms: Vec<_> =
        functions::signatures(name).map(|found| format!("{name}({})", found.parameters)).collect();
    if !forms.is_empty() {
        return mistake(format!("wrong number of arguments; write {}", forms.join(" or ")));
    }
    if let Some((_, formula)) = ABSENT.iter().find(|(names, _)| names.contains(&name)) {
        return mistake(format!("there is no function `{name}`; write {formula}"));
    }
    mistake(match nearest(name, functions::function_names()) {
        Some(near) => format!("unknown function `{name}`; did you mean `{near}`?"),
        None => format!("unknown function `{name}`; `breakeven eval --help` lists them"),
    })
}

fn dtype(node: &Node) -> Result<breakeven::Dtype, Mistake> {
    let found = if let Kind::Name(name) = node.kind { functions::dtype(name) } else { None };
    let message = "expected a type: bool, u8 to u64, i8 to i64, f32, f64 or NumPy's name for one";
    found.ok_or_else(|| Mistake::new(message, &node.span))
}

/// The known name that is fewest edits away, if that is few enough for a slip of the hand.
fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let edits = known.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    let (edits, nearest) = edits.min_by_key(|&(edits, _)| edits)?;
    (edits <= name.chars().count() / 2).then_some(nearest)
}
