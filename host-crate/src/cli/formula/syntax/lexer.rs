//! Cuts a formula into numbers, names and symbols.

use std::ops::Range;

use super::Mistake;

/// Longer symbols come before those that they start with.
const SYMBOLS: [&str; 43] = [
    "**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=",
    "*=", "/=", "%=", "&=", "|=", "^=", "@=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^",
    "~", "@", "(", ")", "[", "]", ",", ".", ":", ";", "=",
];

/// Prefixes that come along when a formula is pasted from Python.
const MODULES: [&str; 4] = ["np.", "numpy.", "math.", "scipy.special."];

/// NumPy's own modules, whose names stay part of a function's.
const SUBMODULES: [&str; 2] = ["random", "linalg"];

/// Methods of a function, which likewise make one name with it: `add.at`.
const FUNCTIONS: [&str; 5] = ["add", "subtract", "multiply", "minimum", "maximum"];
const METHODS: [&str; 4] = ["at", "accumulate", "reduce", "outer"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Integer(i128),
    /// A whole number past 128 bits, rounded.
    Huge(f64),
    Float(f64),
    Name(&'a str),
    Quoted(&'a str),
    Symbol(&'static str),
    End,
}

/// The tokens with the bytes of each. The last is [`Token::End`].
pub fn tokens(formula: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, Mistake> {
    let mut tokens = Vec::new();
    let mut rest = skip_space(formula);
    while !rest.is_empty() {
        let in_module = MODULES.iter().find_map(|module| rest.strip_prefix(module));
        rest = in_module.unwrap_or(rest);
        let start = formula.len() - rest.len();
        let (token, len) = match dotted_name(rest, in_module.is_some()) {
            Some(name) => (Ok(Token::Name(name)), name.len()),
            None => first_token(rest),
        };
        let span = start..start + len;
        tokens.push((token.map_err(|message| Mistake::new(message, &span))?, span));
        rest = skip_space(&rest[len..]);
    }
    tokens.push((Token::End, formula.len()..formula.len()));
    Ok(tokens)
}

/// Skips comments too.
fn skip_space(mut text: &str) -> &str {
    while let Some(comment) = text.trim_start().strip_prefix('#') {
        text = comment.split_once('\n').map_or("", |(_, rest)| rest);
    }
    text.trim_start()
}

fn dotted_name(text: &str, is_in_module: bool) -> Option<&str> {
    let first = word(text);
    let second = word(text[first.len()..].strip_prefix('.')?);
    let is_one = is_in_module && SUBMODULES.contains(&first)
        || FUNCTIONS.contains(&first) && METHODS.contains(&second);
    is_one.then(|| &text[..first.len() + 1 + second.len()])
}

/// The token that `text` starts with, or what is wrong with it, and its length.
fn first_token(text: &str) -> (Result<Token<'_>, String>, usize) {
    let Some(first) = text.chars().next() else {
        return (Err("expected a name after the dot".into()), 0);
    };
    if let Some((symbol, advice)) = foreign_symbol(text) {
        (Err(advice.into()), symbol.len())
    } else if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        let len = number_len(text);
        (number(&text[..len]), len)
    } else if let Some(symbol) = SYMBOLS.into_iter().find(|s| text.starts_with(s)) {
        (Ok(Token::Symbol(symbol)), symbol.len())
    } else if let Some(name) = quoted_word(text) {
        (Ok(Token::Quoted(name)), name.len() + 2)
    } else if is_in_word(first) {
        let name = word(text);
        (Ok(Token::Name(name)), name.len())
    } else {
        (Err(format!("unexpected character {first:?}")), first.len_utf8())
    }
}

/// Syntax that people bring from Python or C, with what to write instead.
fn foreign_symbol(text: &str) -> Option<(&str, &'static str)> {
    let symbol = match word(text) {
        "" if text.starts_with("!=") => return None,
        "" if text.starts_with("&&") || text.starts_with("||") => &text[..2],
        "" => text.get(..1)?,
        word => word,
    };
    let advice = match symbol {
        "and" | "&&" => "write `&`, with brackets round each comparison: (a < b) & (c < d)",
        "or" | "||" => "write `|`, with brackets round each comparison: (a < b) | (c < d)",
        "not" | "!" => "write `~`, with brackets round a comparison: ~(a < b)",
        "if" | "?" => "write where(condition, a, b)",
        _ => return None,
    };
    Some((symbol, advice))
}

fn is_in_word(c: char) -> bool {
    c.is_alphabetic() || c.is_ascii_digit() || c == '_'
}

fn word(text: &str) -> &str {
    &text[..text.find(|c| !is_in_word(c)).unwrap_or(text.len())]
}

/// The type in `x.astype('float32')`.
fn quoted_word(text: &str) -> Option<&str> {
    let name = word(text.strip_prefix(['\'', '"'])?);
    (!name.is_empty() && text[1 + name.len()..].starts_with(&text[..1])).then_some(name)
}

fn radix(number: &str) -> u32 {
    match number.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    }
}

/// Takes in any letters that follow, so that `2x` is refused as a whole.
fn number_len(text: &str) -> usize {
    let mut len = word(text).len();
    if radix(text) == 10 {
        if text[len..].starts_with('.') {
            len += 1 + word(&text[len + 1..]).len();
        }
        if text[..len].ends_with(['e', 'E']) && text[len..].starts_with(['+', '-']) {
            len += 1 + word(&text[len + 1..]).len();
        }
    }
    len
}

fn number(text: &str) -> Result<Token<'static>, String> {
    let digits = text.replace('_', "");
    let token = match radix(text) {
        10 if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            digits.parse().map(Token::Integer).or_else(|_| digits.parse().map(Token::Huge)).ok()
        }
        10 => digits.parse().map(Token::Float).ok(),
        radix => i128::from_str_radix(&digits[2..], radix).map(Token::Integer).ok(),
    };
    token.ok_or_else(|| "this is not a number; a product needs its `*`".into())
}
