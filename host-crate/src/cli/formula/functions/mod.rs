//! The functions, in a table for each kind.

mod counting;
mod creating;
mod elements;
mod joining;
mod ordering;
mod picking;
mod products;
mod random;
mod reductions;
mod views;

use super::signature::Signature;

const KINDS: [(&str, &[Signature]); 10] = [
    ("Elements", elements::FUNCTIONS),
    ("Reductions", reductions::FUNCTIONS),
    ("Order", ordering::FUNCTIONS),
    ("Shapes and views", views::FUNCTIONS),
    ("New arrays", creating::FUNCTIONS),
    ("Joining and moving", joining::FUNCTIONS),
    ("Indexing", picking::FUNCTIONS),
    ("Counting", counting::FUNCTIONS),
    ("Products", products::FUNCTIONS),
    ("Random numbers", random::FUNCTIONS),
];

/// The ways to call `name`. A type's name is the function that casts to it.
pub fn signatures(name: &str) -> impl Iterator<Item = Signature> {
    all_signatures().filter(move |signature| signature.names.split(' ').any(|known| known == name))
}

pub fn function_names() -> impl Iterator<Item = &'static str> {
    all_signatures().flat_map(|signature| signature.names.split(' '))
}

fn all_signatures() -> impl Iterator<Item = Signature> {
    KINDS.iter().flat_map(|(_, table)| table.iter().copied()).chain(elements::casts())
}

/// The list of functions for `--help`.
pub fn help() -> String {
    let mut lines = vec![String::from("Functions:")];
    for (kind, table) in KINDS {
        lines.extend([String::new(), format!(" {kind}"), String::new()]);
        for signature in table {
            let form =
                format!("  {}({signature})", signature.names.split(' ').next().unwrap_or_default());
            match lines.last_mut() {
                Some(line) if line.len() + form.len() <= 100 => line.push_str(&form),
                _ => lines.push(form),
            }
        }
    }
    lines.join("\n")
}
