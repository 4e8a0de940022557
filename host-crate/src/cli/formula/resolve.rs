//! Gives every name in a formula its meaning, before any file is opened.

use std::ops::Range;

use breakeven::Dtype;
use breakeven::tensor::AnyNumber;

use super::call::Callee;
use super::functions;
use super::names::{self, CONSTANTS};
use super::signature::Misfit;
use super::syntax::{Kind, Mistake, Node};

/// Functions that NumPy has, with any other way to write them. Each looks like a slip for one of ours
/// that gives another number.
const ABSENT: [(&str, &str); 5] = [
    ("nanmedian", "; write median(x[~isnan(x)])"),
    ("nanquantile nanpercentile", "; take the quantile of x[~isnan(x)]"),
    ("partition argpartition", "; write sort, argsort or top_k"),
    (
        "rand randn randint random.rand random.randn random.randint random.random random.normal \
      random.uniform random.seed",
        "; draw from rng = np.random.default_rng(seed)",
    ),
    (
        "cov cross conj corrcoef convolve divmod einsum fft frexp gcd histogram2d histogramdd i0 inner \
      insert interp isneginf isposinf kron lcm ldexp lexsort logaddexp2 logspace modf mode ogrid \
      put resize sinc split tri",
        "",
    ),
];

/// Parameters that take a word in quotes.
const WORD_PARAMETERS: [&str; 6] = ["mode", "side", "indexing", "kind", "method", "order"];

/// A node whose name has been looked up.
pub struct Step<'a> {
    pub action: Action<'a>,
    /// The positions of earlier steps.
    pub operands: Vec<usize>,
    pub span: Range<usize>,
}

pub enum Action<'a> {
    /// What needs no looking up.
    Syntax(Kind<'a>),
    Number(AnyNumber),
    Bool(bool),
    Type(Dtype),
    /// The position of a name: first those that the user gave, and then the local ones.
    Read(usize),
    /// The same, of a name that is assigned to.
    NameTarget(usize),
    /// A subscript that is assigned to.
    ItemTarget,
    Call(Callee<'a>),
}

pub struct Resolved<'a> {
    pub steps: Vec<Step<'a>>,
    /// For each name, whether the value that the user gave it is read.
    pub used: Vec<bool>,
}

/// What a node is to the one that it is an operand of.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    Type,
    Word,
    Target,
    /// The target of an assignment such as `+=`, which reads it too.
    Updated,
}

struct Name<'a> {
    text: &'a str,
    is_given: bool,
    is_assigned: bool,
    is_used: bool,
}

pub fn resolve<'a>(
    text: &str,
    nodes: &[Node<'a>],
    variables: &[&'a str],
) -> Result<Resolved<'a>, Mistake> {
    let is_in_module = |node: &Node| text[..node.span.start].ends_with('.');
    let callees = nodes.iter().map(|node| callee(nodes, node, is_in_module(node)));
    let callees = callees.collect::<Result<Vec<_>, _>>()?;
    let roles = roles(nodes, &callees)?;
    let given = |&text| Name { text, is_given: true, is_assigned: false, is_used: false };
    let mut scope = Scope { names: variables.iter().map(given).collect(), targets: Vec::new() };
    let mut steps = Vec::new();
    for ((node, callee), role) in nodes.iter().zip(callees).zip(roles) {
        let action = match callee {
            Some(callee) => Ok(Action::Call(callee)),
            None => scope.action(node.kind, role, is_in_module(node)),
        };
        let action = action.map_err(|message| Mistake::new(message, &node.span))?;
        steps.push(Step { action, operands: node.operands.clone(), span: node.span.clone() });
    }
    match nodes.iter().rfind(|node| node.kind != Kind::Statements) {
        Some(Node { kind: Kind::Assignment(_), span, .. }) => Err(Mistake::new(
            "the last statement is the result, so it cannot be an assignment; to compare, write `==`",
            span,
        )),
        _ => Ok(Resolved { steps, used: scope.names.iter().map(|name| name.is_used).collect() }),
    }
}

fn roles(nodes: &[Node], callees: &[Option<Callee>]) -> Result<Vec<Role>, Mistake> {
    let mut roles = vec![Role::Value; nodes.len()];
    for (position, node) in nodes.iter().enumerate().rev() {
        match (node.kind, roles[position]) {
            (Kind::Keyword(_), role) | (Kind::Tuple | Kind::List, role @ Role::Target) => {
                node.operands.iter().for_each(|&operand| roles[operand] = role);
            }
            (Kind::Name(_) | Kind::Subscript, _) => {}
            (_, Role::Target | Role::Updated) => {
                let message = "only a name, or elements as in a[i], can be assigned to; to compare, write `==`";
                return Err(Mistake::new(message, &node.span));
            }
            (Kind::Assignment(None), _) => roles[node.operands[0]] = Role::Target,
            (Kind::Assignment(Some(_)), _) => roles[node.operands[0]] = Role::Updated,
            _ => {}
        }
        let parameters = callees[position].iter().flat_map(|callee| &callee.parameters);
        for (&operand, parameter) in node.operands.iter().zip(parameters) {
            if *parameter == "dtype" {
                roles[operand] = Role::Type;
            } else if WORD_PARAMETERS.contains(parameter) {
                roles[operand] = Role::Word;
            }
        }
    }
    Ok(roles)
}

struct Scope<'a> {
    names: Vec<Name<'a>>,
    /// The names that the current statement gives values, once its right side is known.
    targets: Vec<usize>,
}

impl<'a> Scope<'a> {
    fn action(
        &mut self,
        kind: Kind<'a>,
        role: Role,
        is_in_module: bool,
    ) -> Result<Action<'a>, String> {
        let not_a_type = || {
            "expected a type: bool, u8 to u64, i8 to i64, f32, f64 or NumPy's name for one".into()
        };
        match (kind, role) {
            (Kind::Name(name), Role::Target) => Ok(Action::NameTarget(self.target(name))),
            (Kind::Name(name), Role::Updated) => match self.named(name, is_in_module)? {
                Action::Read(position) => Ok(Action::NameTarget(position)),
                _ => Err(format!("`{name}` cannot be changed")),
            },
            (Kind::Subscript, Role::Target | Role::Updated) => Ok(Action::ItemTarget),
            (Kind::Name(name) | Kind::Quoted(name), Role::Type) => match names::dtype(name) {
                Some(dtype) => Ok(Action::Type(dtype)),
                None if name == "None"
                    || self.names.iter().any(|it| it.text == name && it.is_assigned) =>
                {
                    self.named(name, is_in_module)
                }
                None => Err(not_a_type()),
            },
            (Kind::Integer(_) | Kind::Float(_) | Kind::Operator(_), Role::Type) => {
                Err(not_a_type())
            }
            (Kind::Name(name), _) => self.named(name, is_in_module),
            (Kind::Quoted(name), Role::Value) => {
                self.named(name, true).or(Ok(Action::Syntax(kind)))
            }
            (Kind::Assignment(_), _) => {
                self.targets.drain(..).for_each(|position| self.names[position].is_assigned = true);
                Ok(Action::Syntax(kind))
            }
            _ => Ok(Action::Syntax(kind)),
        }
    }

    fn target(&mut self, text: &'a str) -> usize {
        let position = self.names.iter().position(|name| name.text == text).unwrap_or_else(|| {
            self.names.push(Name { text, is_given: false, is_assigned: false, is_used: false });
            self.names.len() - 1
        });
        self.targets.push(position);
        position
    }

    /// A local name does not hide one of a module: `e = np.exp(x)` leaves `np.e` as it is.
    fn named(&mut self, name: &str, is_in_module: bool) -> Result<Action<'a>, String> {
        let is_known = |it: &Name| if it.is_assigned { !is_in_module } else { it.is_given };
        if let Some(position) = self.names.iter().position(|it| it.text == name && is_known(it)) {
            self.names[position].is_used |= !self.names[position].is_assigned;
            Ok(Action::Read(position))
        } else if let Some(&(_, value)) = CONSTANTS.iter().find(|&&(constant, _)| constant == name)
        {
            Ok(Action::Number(AnyNumber::Float(value)))
        } else if let Ok(value) = name.to_lowercase().parse() {
            Ok(Action::Bool(value))
        } else if let "None" | "newaxis" = name {
            Ok(Action::Syntax(Kind::Omitted))
        } else if let Some(dtype) = names::dtype(name) {
            Ok(Action::Type(dtype))
        } else if let Some(found) = functions::signatures(name).next().filter(|_| name != "T") {
            Err(format!("`{name}` is a function; write {name}({found})"))
        } else {
            let known = self.names.iter().filter(|it| is_known(it)).map(|it| it.text);
            Err(match nearest(name, known.chain(CONSTANTS.map(|(constant, _)| constant))) {
                Some(near) => format!("unknown name `{name}`; did you mean `{near}`?"),
                None => format!("unknown name `{name}`; add {name}=FILE or {name}=NUMBER"),
            })
        }
    }
}

/// The way of calling a function that fits a node, if that is a call.
fn callee<'a>(
    nodes: &[Node],
    node: &Node<'a>,
    is_in_module: bool,
) -> Result<Option<Callee<'a>>, Mistake> {
    let (Kind::Call(name) | Kind::Method(name)) = node.kind else { return Ok(None) };
    let keyword = |&operand: &usize| {
        if let Kind::Keyword(keyword) = nodes[operand].kind { Some(keyword) } else { None }
    };
    let keywords: Vec<_> = node.operands.iter().map(keyword).collect();
    let (mut forms, mut misfit) = (Vec::new(), None);
    for signature in functions::signatures(name) {
        match signature.bind(&keywords) {
            Ok(parameters) => {
                let is_method = matches!(node.kind, Kind::Method(_));
                return Ok(Some(Callee {
                    name,
                    signature,
                    parameters,
                    is_method,
                    is_bare: !is_in_module && !is_method,
                }));
            }
            // The last form has the most keywords.
            Err(found) => misfit = Some(found),
        }
        forms.push(format!("{name}({signature})"));
    }
    let about = |position: usize| {
        (keywords[position].unwrap_or_default(), &nodes[node.operands[position]].span)
    };
    let (message, span) = match misfit {
        None => return Err(Mistake::new(unknown_function(name), &node.span)),
        Some(Misfit::Count) => ("wrong number of arguments".into(), &node.span),
        Some(Misfit::Unknown(at)) => {
            (format!("`{name}` takes no `{}=` here", about(at).0), about(at).1)
        }
        Some(Misfit::Twice(at)) => (format!("`{}` is given twice", about(at).0), about(at).1),
    };
    Err(Mistake::new(format!("{message}; write {}", forms.join(" or ")), span))
}

fn unknown_function(name: &str) -> String {
    let is_among = |names: &str| names.split(' ').any(|known| known == name);
    if let Some((_, advice)) = ABSENT.iter().find(|(names, _)| is_among(names)) {
        return format!("there is no function `{name}`{advice}");
    }
    match nearest(name, functions::function_names()).filter(|_| !name.contains('.')) {
        Some(near) => format!("unknown function `{name}`; did you mean `{near}`?"),
        None => format!("unknown function `{name}`; `breakeven eval --help` lists them"),
    }
}

/// The known name that is fewest edits away, if that is few enough for a slip of the hand.
fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let edits = known.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    let (edits, nearest) = edits.min_by_key(|&(edits, _)| edits)?;
    (edits <= (name.chars().count() / 2).min(2)).then_some(nearest)
}
