//! The ways to call a function, and the matching of arguments to their parameters.

use std::fmt;

use anyhow::Result;

use super::call::Call;
use super::value::Value;

pub type Body = for<'c, 'a> fn(&Call<'c, 'a>) -> Result<Value<'a>>;

/// One way to call a function.
#[derive(Clone, Copy)]
pub struct Signature {
    /// The name and its aliases, with spaces between.
    pub names: &'static str,
    /// As in Python, such as `x, axis=-1, *, keepdims=False`. `low|min` answers to either keyword.
    parameters: &'static str,
    pub body: Body,
}

pub const fn entry(names: &'static str, parameters: &'static str, body: Body) -> Signature {
    Signature { names, parameters, body }
}

pub struct Parameter {
    names: &'static str,
    pub default: Option<&'static str>,
    is_positional: bool,
    /// Whether it takes all the remaining arguments that have no keyword.
    is_variadic: bool,
}

/// Why some arguments do not fit a signature.
pub enum Misfit {
    Count,
    /// The argument at this position has a keyword that no parameter has.
    Unknown(usize),
    /// The argument at this position is for a parameter that has one already.
    Twice(usize),
}

impl Parameter {
    pub fn name(&self) -> &'static str {
        self.names.split('|').next().unwrap_or_default()
    }
}

impl Signature {
    pub fn parameters(&self) -> impl Iterator<Item = Parameter> + use<> {
        let mut follows_star = false;
        self.parameters.split(", ").filter_map(move |text| {
            let (is_variadic, is_positional) = (text.starts_with('*'), !follows_star);
            follows_star |= is_variadic;
            let mut parts = text.trim_start_matches('*').split('=');
            let names = parts.next().filter(|names| !names.is_empty())?;
            Some(Parameter { names, default: parts.next(), is_positional, is_variadic })
        })
    }

    /// The name of each argument's parameter, from the arguments' keywords.
    pub fn bind(&self, keywords: &[Option<&str>]) -> Result<Vec<&'static str>, Misfit> {
        let parameters: Vec<_> = self.parameters().collect();
        let mut bound = Vec::new();
        for (position, keyword) in keywords.iter().enumerate() {
            let parameter = match keyword {
                None => (parameters.iter().take(position + 1).find(|it| it.is_variadic))
                    .or(parameters.get(position).filter(|it| it.is_positional))
                    .ok_or(Misfit::Count)?,
                Some(keyword) => (parameters.iter())
                    .find(|it| it.names.split('|').any(|name| name == *keyword))
                    .ok_or(Misfit::Unknown(position))?,
            };
            if keyword.is_some() && bound.contains(&parameter.name()) {
                return Err(Misfit::Twice(position));
            }
            bound.push(parameter.name());
        }
        let is_met =
            |it: &Parameter| it.default.is_some() || it.is_variadic || bound.contains(&it.name());
        if parameters.iter().all(is_met) { Ok(bound) } else { Err(Misfit::Count) }
    }
}

/// Its parameters, each by its first name.
impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.parameters.split(", ").map(|text| match text.split_once('|') {
            Some((name, rest)) => format!("{name}{}", rest.find('=').map_or("", |at| &rest[at..])),
            None => text.into(),
        });
        formatter.write_str(&shown.collect::<Vec<_>>().join(", "))
    }
}
