//! Remembers how graphs were cut into stages, since a loop or a function builds the same one again and again.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::pending::Pending;
use super::{Instruction, Kind, Length, Policy};
use crate::{Dtype, Result};

/// The words of keys that a thread keeps. One that meets more starts afresh.
const MOST_WORDS: usize = 1 << 19;

/// All of a schedule that does not name a node. Places are those in its [`Pending`] list.
pub(super) struct Outline {
    pub stored: Vec<bool>,
    pub kept: Vec<bool>,
    /// The type and the length of each variable that is no node's.
    pub extra: Vec<(Dtype, usize)>,
    /// Each with the place of its last node.
    pub instructions: Vec<(Instruction, usize)>,
    /// For each variable.
    pub last_uses: Vec<Option<usize>>,
}

#[derive(Default)]
struct Known {
    outlines: FxHashMap<Vec<u64>, Rc<Outline>>,
    words: usize,
}

thread_local!(static KNOWN: RefCell<Known> = RefCell::default());

impl Outline {
    /// That of an earlier graph of the same structure, or else the one that `make` makes.
    pub fn of(
        graph: &Pending<'_>,
        policy: Policy,
        make: impl FnOnce() -> Result<Self>,
    ) -> Result<Rc<Self>> {
        let key = structure(graph, policy);
        // While the thread ends, nothing is remembered.
        if let Ok(Some(known)) = KNOWN.try_with(|known| known.borrow().outlines.get(&key).cloned())
        {
            return Ok(known);
        }
        let outline = Rc::new(make()?);
        let _ = KNOWN.try_with(|known| {
            let mut known = known.borrow_mut();
            if known.words > MOST_WORDS {
                *known = Known::default();
            }
            known.words += key.len();
            known.outlines.insert(key, outline.clone());
        });
        Ok(outline)
    }
}

/// Everything about a graph on which its outline depends.
fn structure(graph: &Pending<'_>, policy: Policy) -> Vec<u64> {
    let mut words = Words(Vec::with_capacity(8 * graph.nodes.len()));
    (policy, &graph.roots).hash(&mut words);
    // Of scalars and of counted lengths, it matters only which are equal.
    let mut classes = FxHashMap::default();
    let mut class = |value: (bool, u64)| {
        let next = classes.len();
        *classes.entry(value).or_insert(next)
    };
    for ((node, operands), &is_held) in graph.nodes.iter().zip(&graph.operands).zip(&graph.is_held)
    {
        let flags = [is_held, node.was_computed.load(Relaxed)];
        words.0.push(
            u64::from_le_bytes([node.dtype as u8, flags[0].into(), flags[1].into(), 0, 0, 0, 0, 0])
                | (operands.len() as u64) << 32,
        );
        words.0.extend(operands.iter().map(|&operand| operand as u64));
        let mut add_length = |len: Length, words: &mut Words| match len {
            Length::AtMost { most, source } => (2, most, class((true, source))).hash(words),
            Length::Known(len) => (1, len).hash(words),
            Length::Single => 0.hash(words),
        };
        add_length(node.len, &mut words);
        discriminant(&node.kind).hash(&mut words);
        match &node.kind {
            Kind::Array(_) | Kind::Buffer(_) | Kind::Index | Kind::Fill | Kind::Valid => {}
            &Kind::Scalar(word) => class((false, word)).hash(&mut words),
            Kind::Old(update) => update.hash(&mut words),
            Kind::Apply(callee) => callee.hash(&mut words),
            Kind::View(mapping) => mapping.hash(&mut words),
            Kind::Lines(combiner, line) => (combiner, line).hash(&mut words),
            Kind::Columns(columns) => columns.hash(&mut words),
            Kind::Reduce(statistic) => statistic.hash(&mut words),
            Kind::Peek(peek) => peek.hash(&mut words),
            Kind::Output(number) => number.hash(&mut words),
            Kind::Call(call) => {
                let (inputs, algorithm) = (&call.inputs, &call.algorithm);
                (&inputs.values, inputs.table, call.outputs.len()).hash(&mut words);
                (algorithm.keeps_groups_aligned(), algorithm.stores_values()).hash(&mut words);
            }
        }
    }
    words.0
}

/// Keeps all that is hashed, so that unequal values have unequal keys.
struct Words(Vec<u64>);

impl Hasher for Words {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for part in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..part.len()].copy_from_slice(part);
            self.0.push(u64::from_le_bytes(word));
        }
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
