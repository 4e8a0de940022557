//! PTX text, split into its top-level items so that a module holds only what its kernel reaches.
//!
//! The driver's compile time grows with all that it is given, used or not.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::error;
use crate::Result;

/// A module as rustc writes it: each item starts in the first column, with a directive.
pub struct Ptx<'t> {
    /// The `.version`, `.target` and `.address_size` lines.
    pub header: String,
    /// Declarations and definitions, in order, each with its name.
    items: Vec<(&'t str, &'t str)>,
    by_name: FxHashMap<&'t str, Vec<usize>>,
}

impl<'t> Ptx<'t> {
    pub fn index(text: &'t str) -> Self {
        let mut starts: Vec<usize> = text.match_indices("\n.").map(|(at, _)| at + 1).collect();
        starts.retain(|&start| ITEM_OPENERS.iter().any(|opener| text[start..].starts_with(opener)));
        let ends = starts.iter().skip(1).copied().chain([text.len()]);
        let items: Vec<_> = starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| (name_of(&text[start..end]), &text[start..end]))
            .collect();
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (number, (name, _)) in items.iter().enumerate() {
            by_name.entry(*name).or_default().push(number);
        }
        let head = &text[..starts.first().copied().unwrap_or(text.len())];
        let header = head
            .lines()
            .filter(|line| line.starts_with('.'))
            .flat_map(|line| [line, "\n"])
            .collect();
        Self { header, items, by_name }
    }

    /// How many items it has.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// The name of each entry point.
    #[cfg(test)]
    pub fn entries(&self) -> impl Iterator<Item = &'t str> {
        let is_entry = |text| words(text).take(2).any(|word| word == ".entry");
        self.items.iter().filter(move |(_, text)| is_entry(text)).map(|(name, _)| *name)
    }

    /// The number of the item that defines a function or an entry point.
    pub fn find(&self, name: &str) -> Result<usize> {
        let last = self.by_name.get(name).and_then(|numbers| numbers.last());
        last.copied().ok_or_else(|| error(name, "the PTX does not define it"))
    }

    /// The text of that item.
    pub fn definition(&self, name: &str) -> Result<&'t str> {
        Ok(self.items[self.find(name)?].1)
    }

    /// The items that the body of `name` refers to, directly or not.
    pub fn reached_by(&self, name: &str) -> Result<BTreeSet<usize>> {
        let mut reached = BTreeSet::new();
        let mut unread = vec![body(self.definition(name)?)];
        while let Some(text) = unread.pop() {
            let numbers = code_lines(text)
                .flat_map(words)
                .filter_map(|word| self.by_name.get(word))
                .flatten();
            unread.extend(
                numbers
                    .filter(|&&number| reached.insert(number))
                    .map(|&number| self.items[number].1),
            );
        }
        Ok(reached)
    }

    /// The text of `items`, in order, [`renamed`](Self::renamed) with `suffix`.
    pub fn text_of(&self, items: &BTreeSet<usize>, suffix: &str) -> String {
        items.iter().map(|&number| self.renamed(self.items[number].1, suffix)).collect()
    }

    /// Whether a function, or one that it calls, has an instruction that waits for other threads.
    pub fn synchronizes(&self, name: &str) -> Result<bool> {
        const COLLECTIVES: [&str; 6] = ["bar", "barrier", "match", "redux", "shfl", "vote"];
        let code = self.text_of(&self.reached_by(name)?, "") + self.definition(name)?;
        let mut operations =
            code_lines(&code).flat_map(words).filter_map(|word| word.split_once('.'));
        Ok(operations.any(|(operation, _)| COLLECTIVES.contains(&operation)))
    }

    /// `text` with `suffix` after each name of one of this module's items.
    pub fn renamed(&self, text: &str, suffix: &str) -> String {
        let mut renamed = String::with_capacity(text.len());
        for piece in text.split_inclusive(|c| !is_word(c)) {
            let word = piece.trim_end_matches(|c| !is_word(c));
            let suffix = if self.by_name.contains_key(word) { suffix } else { "" };
            renamed.extend([word, suffix, &piece[word.len()..]]);
        }
        renamed
    }

    /// A module with the entry point `name` alone, with at most `registers` for each thread.
    pub fn extract(&self, name: &str, registers: Option<usize>) -> Result<String> {
        let limit = registers.map(|limit| format!("\n.maxnreg {limit}")).unwrap_or_default();
        let entry = self.definition(name)?.replacen("\n{", &(limit + "\n{"), 1);
        Ok([self.header.clone(), self.text_of(&self.reached_by(name)?, ""), entry].concat())
    }
}

const ITEM_OPENERS: [&str; 8] =
    [".visible", ".weak", ".extern", ".func", ".entry", ".global", ".const", ".shared"];

/// What stands between a function's outermost braces.
pub fn body(definition: &str) -> &str {
    let inside = definition.split_once("\n{").and_then(|(_, rest)| rest.rsplit_once("\n}"));
    inside.map_or("", |(body, _)| body)
}

/// The first word that is no directive, no number and not in the return type's parentheses.
fn name_of(item: &str) -> &str {
    let head = item.lines().next().unwrap_or_default();
    let after_return = head.split_once("(.param").and_then(|(before, rest)| {
        before.trim_end().ends_with(".func").then_some(rest.split_once(')')?.1)
    });
    let mut names = words(after_return.unwrap_or(head));
    names
        .find(|word| !word.starts_with(|c: char| c == '.' || c.is_ascii_digit()))
        .unwrap_or_default()
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word(c)).filter(|word| !word.is_empty())
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "// stamp\n.version 6.3\n.target sm_75\n\
        .func  (.param .b32 func_retval0) helper\n(\n)\n;\n\
        .global .align 8 .b8 anon_$_1[2] = {1, 2};\n\
        .func unused()\n{\n\tret;\n}\n\
        .func  (.param .b32 func_retval0) helper(\n)\n{\n\tmov.b64 %rd1, anon_$_1;\n}\n\t// .globl unused\n\
        .visible .entry kernel(\n\t.param .u64 kernel_param_0\n)\n{\n\tcall.uni (r), helper, ();\n}\n";

    #[test]
    fn a_kernel_takes_along_only_what_it_reaches() {
        let extracted = Ptx::index(MODULE).extract("kernel", None).unwrap();
        let expected =
            MODULE.replace("// stamp\n", "").replace(".func unused()\n{\n\tret;\n}\n", "");
        assert_eq!(extracted, expected);
    }

    #[test]
    fn a_limit_goes_on_the_kernel_and_not_on_what_it_calls() {
        let limited = Ptx::index(MODULE).extract("kernel", Some(64)).unwrap();
        assert!(limited.contains("kernel_param_0\n)\n.maxnreg 64\n{\n\tcall"), "{limited}");
        assert_eq!(limited.matches(".maxnreg").count(), 1);
    }

    #[test]
    fn a_barrier_is_found_in_what_a_function_calls() {
        let meets = |old, new| Ptx::index(&MODULE.replace(old, new)).synchronizes("kernel");
        assert_eq!(meets("mov.b64", "bar.sync 0; mov.b64"), Ok(true));
        assert_eq!(
            meets("call.uni", "@%p1 shfl.sync.up.b32 %r1, %r1, 1, 0, -1; call.uni"),
            Ok(true)
        );
        assert_eq!(meets("ret;", "bar.sync 0;"), Ok(false), "nothing calls that one");
        assert_eq!(meets("mov.b64", "// bar.sync 0;\nmov.b64"), Ok(false));
    }

    #[test]
    fn a_suffix_reaches_every_mention_of_an_item() {
        let ptx = Ptx::index(MODULE);
        let support = ptx.text_of(&ptx.reached_by("kernel").unwrap(), "_2");
        assert_eq!(
            (support.matches("helper_2").count(), support.matches("anon_$_1_2").count()),
            (2, 2)
        );
    }
}
