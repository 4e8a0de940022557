//! A function's arguments, by the names of its parameters.

use anyhow::{Context, Result, bail};
use breakeven::tensor::{Axes, keepdims};
use breakeven::volume::Order;
use breakeven::{Dtype, Engine, Tensor};

use super::Budget;
use super::array::{Array, Origin};
use super::functions;
use super::signature::Signature;
use super::value::Value;

/// A function as one place in a formula calls it.
pub struct Callee<'t> {
    pub name: &'t str,
    pub signature: Signature,
    /// That of each argument.
    pub parameters: Vec<&'static str>,
    /// Whether it is written `x.f()`.
    pub is_method: bool,
    /// Whether it is written neither so nor `np.f(x)`.
    pub is_bare: bool,
}

pub struct Call<'c, 'a> {
    pub engine: &'c Engine,
    pub callee: &'c Callee<'c>,
    pub budget: &'c Budget,
    /// Those that were given, and then the defaults.
    arguments: Vec<(&'static str, Value<'a>)>,
}

impl Callee<'_> {
    pub fn call<'a>(
        &self,
        engine: &Engine,
        budget: &Budget,
        values: Vec<Value<'a>>,
    ) -> Result<Value<'a>> {
        let mut arguments: Vec<_> = self.parameters.iter().copied().zip(values).collect();
        for parameter in
            self.signature.parameters().filter(|it| !self.parameters.contains(&it.name()))
        {
            let default = match parameter.default {
                None | Some("None") => continue,
                Some("False") => 0.into(),
                Some("True") => 1.into(),
                Some(text) => {
                    Value::parse_number(text).unwrap_or(Value::Word(text.trim_matches('\'').into()))
                }
            };
            arguments.push((parameter.name(), default));
        }
        (self.signature.body)(&Call { engine, callee: self, budget, arguments })
    }
}

impl<'a> Call<'_, 'a> {
    /// `None` also if that is what was given, or the function has no such parameter.
    pub fn get(&self, name: &str) -> Option<&Value<'a>> {
        let found = self.arguments.iter().find(|(parameter, _)| *parameter == name);
        found.map(|(_, value)| value).filter(|value| !matches!(value, Value::None))
    }

    pub fn value(&self, name: &str) -> Value<'a> {
        self.get(name).cloned().unwrap_or(Value::None)
    }

    /// The arguments of a parameter that takes any number of them.
    pub fn all(&self, name: &str) -> Vec<Value<'a>> {
        let named = self.arguments.iter().filter(|(parameter, _)| *parameter == name);
        named.map(|(_, value)| value.clone()).collect()
    }

    /// All the arguments, in the order of the parameters.
    pub fn values(&self) -> Vec<Value<'a>> {
        self.callee.signature.parameters().map(|parameter| self.value(parameter.name())).collect()
    }

    /// What another function gives for the same arguments.
    pub fn as_call_of(&self, name: &str) -> Result<Value<'a>> {
        let values = self.values();
        let bound = |signature: Signature| {
            Some((signature, signature.bind(&vec![None; values.len()]).ok()?))
        };
        let (signature, parameters) =
            functions::signatures(name).find_map(bound).context("no such function")?;
        Callee { signature, parameters, ..*self.callee }.call(self.engine, self.budget, values)
    }

    /// What `read` makes of an argument. An error names the parameter.
    pub fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Value<'a>, &Engine) -> Result<T>,
    ) -> Result<T> {
        read(&self.value(name), self.engine)
            .with_context(|| format!("`{name}` of `{}`", self.callee.name))
    }

    pub fn array(&self, name: &str) -> Result<Array<'a>> {
        self.read(name, |value, _| value.array())
    }

    pub fn tensor(&self, name: &str) -> Result<Tensor<'a>> {
        self.read(name, |value, _| value.tensor())
    }

    pub fn real(&self, name: &str) -> Result<f64> {
        self.read(name, Value::real)
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        self.read(name, Value::integer)
    }

    pub fn count(&self, name: &str) -> Result<usize> {
        self.read(name, Value::count)
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name).is_some() && self.integer(name)? != 0)
    }

    /// One integer, or a tuple of them.
    pub fn integers(&self, name: &str) -> Result<Vec<i64>> {
        self.read(name, |value, engine| {
            value.one_or_more(engine)?.iter().map(|it| it.integer(engine)).collect()
        })
    }

    /// One length, or a tuple of them.
    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        self.read(name, |value, engine| {
            value.one_or_more(engine)?.iter().map(|it| it.count(engine)).collect()
        })
    }

    /// The position of a word among its `choices`, or 0 if there is none.
    pub fn choice(&self, name: &str, choices: &[&str]) -> Result<usize> {
        self.read(name, |value, _| match value {
            Value::None => Ok(0),
            Value::Word(word) if let Some(at) = choices.iter().position(|it| **it == **word) => {
                Ok(at)
            }
            other => Err(other.unfit(&format!("'{}'", choices.join("' or '")))),
        })
    }

    pub fn dtype(&self) -> Result<Option<Dtype>> {
        self.read("dtype", |value, _| match *value {
            Value::None => Ok(None),
            Value::Type(dtype) => Ok(Some(dtype)),
            _ => Err(value.unfit("a type")),
        })
    }

    /// `tensor` in the type that `dtype=` asks for, if it does.
    pub fn typed(&self, tensor: Tensor<'a>) -> Result<Tensor<'a>> {
        Ok(self.dtype()?.map_or_else(|| tensor.clone(), |dtype| tensor.cast(dtype)))
    }

    /// What `axis=` and `keepdims=` say.
    pub fn axes(&self) -> Result<Axes> {
        let axes = if self.get("axis").is_some() {
            self.integers("axis")?[..].into()
        } else {
            Axes::from(..)
        };
        Ok(if self.flag("keepdims")? { keepdims(axes) } else { axes })
    }

    /// Whether they say nothing, so that all the elements give one value.
    pub fn is_of_all(&self) -> Result<bool> {
        Ok(self.get("axis").is_none() && !self.flag("keepdims")?)
    }

    /// That of an array which this call makes.
    pub fn origin(&self) -> Origin {
        Origin { name: self.callee.name.into(), order: Order::C }
    }

    /// The axes that a parameter names among `ndim`, counted from the first.
    pub fn axes_among(&self, name: &str, ndim: usize) -> Result<Vec<usize>> {
        let mut axes = Vec::new();
        for axis in self.integers(name)? {
            match usize::try_from(if axis < 0 { axis + ndim as i64 } else { axis }) {
                Ok(axis) if axes.contains(&axis) => {
                    bail!("{}: axis {axis} is named twice", self.callee.name)
                }
                Ok(axis) if axis < ndim => axes.push(axis),
                _ => bail!("{}: there is no axis {axis} among {ndim}", self.callee.name),
            }
        }
        Ok(axes)
    }

    /// The `result` of work across `axis=` of `x`. It keeps the geometry unless that crosses space.
    pub fn across(&self, x: &Array<'a>, result: Tensor<'a>) -> Result<Array<'a>> {
        let result = Array::new(result)?;
        let Some(place) = x.place.as_ref().filter(|_| self.get("axis").is_some()) else {
            return Ok(result);
        };
        let place = place.reduced(&self.axes_among("axis", x.ndim())?, result.ndim() == x.ndim());
        Ok(result.at(place))
    }
}
