//! The only maker of nodes, which keeps the lifetime of their inputs with them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use kernels::axis::lines::LONGEST;
use kernels::ops::Op;
use smallvec::SmallVec;

use super::node::{Cache, Call};
use super::{Kind, Length, Node, Peek, Statistic};
use crate::algorithms::axis::Columns;
use crate::algorithms::{Algorithm, Inputs};
use crate::memory::{Amount, Array, Buffer, Extent};
use crate::program::{Callee, Combiner, Mapping};
use crate::{Dtype, Element, Error, Result};

/// An [`Expr`](crate::Expr) of any element type, for programs that learn the type from a file or a user.
///
/// ```
/// # use breakeven::{AnyExpr, Engine, Op, input};
/// let data = [1_i16, 2];
/// let x = AnyExpr::from(input(&data));
/// let doubled = AnyExpr::apply(Op::Add, &[x.clone(), x])?;
/// assert_eq!(Engine::new().eval(doubled.typed::<i16>()?)?, [2, 4]);
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "an expression does nothing until an engine runs it"]
pub struct AnyExpr<'a> {
    pub(super) node: Arc<Node>,
    /// How the node's bits are read, which may differ from how they were made.
    pub(super) dtype: Dtype,
    pub(super) inputs: PhantomData<&'a ()>,
}

impl<'a> AnyExpr<'a> {
    fn new(kind: Kind, dtype: Dtype, len: Length, operands: SmallVec<[Arc<Node>; 3]>) -> Self {
        Self { node: Node::new(kind, dtype, len, operands), dtype, inputs: PhantomData }
    }

    fn leaf(kind: Kind, dtype: Dtype, len: Length) -> Self {
        Self::new(kind, dtype, len, SmallVec::new())
    }

    /// A node whose one operand is this.
    fn then(&self, kind: Kind, dtype: Dtype, len: Length) -> Self {
        Self::new(kind, dtype, len, [self.node.clone()].into_iter().collect())
    }

    /// The elements of an array.
    pub(crate) fn input(array: Array<'a>) -> Self {
        let (dtype, len) = (array.dtype, Length::Known(array.len));
        Self::leaf(Kind::Array(array.detach()), dtype, len)
    }

    /// The same, which may gain a copy on the other device.
    pub(crate) fn buffer(array: Array<'a>) -> Self {
        Self::of_buffer(Arc::new(Buffer::of(array.detach())))
    }

    /// The elements of a buffer that is full.
    pub(crate) fn of_buffer(buffer: Arc<Buffer>) -> Self {
        let (dtype, len) = (buffer.dtype, Length::Known(buffer.room));
        Self::leaf(Kind::Buffer(buffer), dtype, len)
    }

    /// Its buffer, if it has been evaluated.
    pub(crate) fn as_buffer(&self) -> Option<&Arc<Buffer>> {
        if let Kind::Buffer(buffer) = &self.node.kind { Some(buffer) } else { None }
    }

    /// The old elements of the update with this number.
    pub(crate) fn old(update: u64, dtype: Dtype, len: usize) -> Self {
        Self::leaf(Kind::Old(update), dtype, Length::Known(len))
    }

    /// Each element's index, as a `u64`.
    pub(crate) fn index(len: Length) -> Self {
        Self::leaf(Kind::Index, Dtype::U64, len)
    }

    /// The single value with these bits, which are those of an element of `dtype`.
    pub(crate) fn word(word: u64, dtype: Dtype) -> Self {
        Self::leaf(Kind::Scalar(word), dtype, Length::Single)
    }

    /// Applies an operation that is known to take these operands and to give `dtype`.
    pub(crate) fn call(
        callee: Callee,
        operands: impl IntoIterator<Item = Self>,
        dtype: Dtype,
    ) -> Self {
        let (mut nodes, mut len) = (SmallVec::new(), Length::Single);
        for Self { node, .. } in operands {
            len = len.meet(node.len);
            nodes.push(node);
        }
        Self::new(Kind::Apply(callee), dtype, len, nodes)
    }

    /// An array: itself, or one element if it is a single value.
    pub(crate) fn as_array(&self) -> Self {
        if self.len() == Length::Single { self.fill(1) } else { self.clone() }
    }

    /// `len` copies of a single value.
    pub(crate) fn fill(&self, len: usize) -> Self {
        assert_eq!(self.len(), Length::Single);
        self.then(Kind::Fill, self.dtype, Length::Known(len))
    }

    /// The elements of an array at the offsets of a mapping, all of which but the padding's it has.
    pub(crate) fn view(&self, mapping: Mapping) -> Self {
        assert!(self.len() != Length::Single && mapping.reach().end <= self.len().most());
        let len = Length::Known(mapping.len());
        if len == self.len() && mapping.as_run().is_some() {
            return self.clone();
        }
        self.then(Kind::View(mapping.into()), self.dtype, len)
    }

    /// Whether each element of a mapping is no padding.
    pub(crate) fn valid(mapping: &Mapping) -> Self {
        Self::leaf(Kind::Valid, Dtype::Bool, Length::Known(1)).view(mapping.padding())
    }

    /// The total of each `line` of these items, of which there are whole lines.
    pub(super) fn lines(&self, combiner: Combiner, line: usize) -> Self {
        assert!(self.dtype == combiner.item && (2..=LONGEST).contains(&line));
        self.then(
            Kind::Lines(combiner, line),
            combiner.total(),
            Length::Known(self.len().most() / line),
        )
    }

    /// The totals of the columns of these items, which are whole slabs. A mean and a variance both ask for
    /// the same, so the second gets the first's node if that is still about.
    pub(super) fn columns(&self, columns: Columns) -> Self {
        const MOST_RECENT: usize = 8;
        thread_local!(static RECENT: RefCell<VecDeque<Weak<Node>>> = const { RefCell::new(VecDeque::new()) });
        assert!(self.dtype == columns.combiner.item && !columns.is_running);
        let (dtype, len) =
            (columns.combiner.total(), Length::Known(columns.totals(self.len().most())));
        let is_same = |node: &Arc<Node>| {
            matches!(&node.kind, Kind::Columns(its) if **its == columns)
                && Arc::ptr_eq(&node.operands()[0], &self.node)
        };
        let known =
            RECENT.with_borrow(|recent| recent.iter().filter_map(Weak::upgrade).find(is_same));
        known.map(|node| Self { node, dtype, inputs: PhantomData }).unwrap_or_else(|| {
            let totals = self.then(Kind::Columns(columns.into()), dtype, len);
            RECENT.with_borrow_mut(|recent| {
                recent.truncate(MOST_RECENT - 1);
                recent.push_front(Arc::downgrade(&totals.node));
            });
            totals
        })
    }

    /// A statistic of all its elements.
    pub(crate) fn reduce(&self, statistic: Statistic) -> Self {
        let dtype = statistic.dtype(self.dtype);
        statistic.words(&self.as_array()).then(Kind::Reduce(statistic), dtype, Length::Single)
    }

    pub(crate) fn peek(&self, peek: Peek) -> Self {
        let dtype = if let Peek::Len = peek { Dtype::I64 } else { self.dtype };
        self.as_array().then(Kind::Peek(peek), dtype, Length::Single)
    }

    /// The outputs of an algorithm. Some value is an array, unless there is only a table. The
    /// parameters are single values.
    pub(crate) fn run(
        algorithm: impl Algorithm + 'static,
        values: &[Self],
        table: Option<&Self>,
        parameters: &[Self],
    ) -> Result<SmallVec<[Self; 2]>> {
        static SOURCES: AtomicU64 = AtomicU64::new(0);
        let lens =
            values.iter().map(Self::len).chain(table.filter(|_| values.is_empty()).map(Self::len));
        let len = lens.fold(Length::Single, Length::meet);
        assert!(len != Length::Single && table.is_none_or(|table| table.len() != Length::Single));
        assert!(parameters.iter().all(|parameter| parameter.len() == Length::Single));
        let inputs = Inputs {
            values: values.iter().map(Self::dtype).collect(),
            len: len.most(),
            table: table.map(|table| (table.dtype, table.len().most())),
        };
        let outputs = algorithm.outputs(&inputs)?;
        let first = SOURCES.fetch_add(1 + outputs.len() as u64, Relaxed);
        let with_length = |(&(dtype, extent), own): (&(Dtype, Extent), u64)| {
            let len = match extent {
                Extent::PerElement => len,
                Extent::Selected => Length::AtMost { most: len.most(), source: first },
                Extent::Rejected => Length::AtMost { most: len.most(), source: own },
                Extent::Appended(Amount::AtMost(most)) => Length::AtMost { most, source: own },
                Extent::Counters(len)
                | Extent::Fixed(len)
                | Extent::Appended(Amount::Exactly(len)) => Length::Known(len),
                Extent::Table => table.expect("the output copies a table").len(),
            };
            (dtype, len)
        };
        let outputs: SmallVec<_> = outputs.iter().zip(first + 1..).map(with_length).collect();
        let caches = outputs.iter().map(|_| Cache::new()).collect();
        let call =
            Call { algorithm: Arc::new(algorithm), inputs, outputs: outputs.clone(), caches };
        let operands = values.iter().chain(table).chain(parameters).map(|each| each.node.clone());
        let call = Self::new(Kind::Call(call.into()), Dtype::Bool, len, operands.collect());
        let output = |(number, (dtype, len))| call.then(Kind::Output(number), dtype, len);
        Ok(outputs.into_iter().enumerate().map(output).collect())
    }

    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    pub(crate) fn len(&self) -> Length {
        self.node.len
    }

    /// Its length, if it is no single value.
    pub(crate) fn array_len(&self) -> Result<Length> {
        Some(self.len()).filter(|&len| len != Length::Single).ok_or_else(only_scalars)
    }

    /// Its bits, if it is a single value that is known.
    pub(crate) fn as_word(&self) -> Option<u64> {
        if let Kind::Scalar(word) = self.node.kind { Some(word) } else { None }
    }

    /// Its operation and the bits of its operands, if those are all constants.
    pub(crate) fn on_constants(&self) -> Option<(Callee, SmallVec<[u64; 4]>)> {
        let Kind::Apply(callee) = self.node.kind else { return None };
        let word =
            |node: &Arc<Node>| if let Kind::Scalar(word) = node.kind { Some(word) } else { None };
        Some((callee, self.node.operands().iter().map(word).collect::<Option<_>>()?))
    }

    /// Notes that a view shows `len` of its elements, and tells whether it is now worth evaluating at once:
    /// it is work on device data that a stencil reads, so it will be stored in any case, and its kernel
    /// outlasts the building of a loop's next turn. So does a loop that reduces columns in each turn.
    pub(crate) fn is_due_after_view(&self, len: usize) -> bool {
        const LEAST_BYTES: usize = 16 << 20;
        let (node, own) = (&self.node, self.len().most());
        if node.reads_device && node.descents >= 2 && node.bytes() < LEAST_BYTES {
            return true;
        }
        if !node.reads_device
            || !matches!(node.kind, Kind::Apply(_))
            || node.bytes() < LEAST_BYTES
            || len >= own
        {
            return false;
        }
        let eighths = (len / (own / 8)) as u32;
        // A load and a cast are repeated rather than stored.
        let is_light = node.operands().iter().all(|operand| operand.operands().is_empty());
        !is_light && node.shown.fetch_add(eighths, Relaxed).saturating_add(eighths) > 12
    }

    /// Whether it is a few steps of arithmetic on constants and indices.
    pub(crate) fn is_formula(&self) -> bool {
        fn is_formula(node: &Node) -> bool {
            use Kind::*;
            matches!(node.kind, Scalar(_) | Index | Fill | Apply(_) | View(_))
                && node.operands().iter().all(|operand| is_formula(operand))
        }
        self.backlog() <= 8 && is_formula(&self.node)
    }

    /// Whether it is an array that only the host has, and that keeps its elements from one program to the next.
    /// Memory that others may write at any time gets a new node whenever it is read.
    pub(crate) fn is_fixed_on_host(&self) -> bool {
        match &self.node.kind {
            Kind::Array(array) => !array.is_on_device(),
            Kind::Buffer(buffer) => buffer.has_copies() == [true, false] && !buffer.may_change(),
            _ => false,
        }
    }

    /// How long the chain of work behind it has grown.
    pub(crate) fn backlog(&self) -> u32 {
        self.node.backlog()
    }

    /// Each element's bits, with zeros above them, as `dtype`: its own type, or `u64`.
    pub(crate) fn widened(&self, dtype: Dtype) -> Self {
        let unsigned = [Dtype::U8, Dtype::U16, Dtype::U32, Dtype::U64];
        let bits = Self { dtype: unsigned[self.dtype.size().ilog2() as usize], ..self.clone() };
        if dtype == self.dtype { self.clone() } else { bits.cast(dtype) }
    }

    /// The same value for every element.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::word(value.to_word(), T::DTYPE)
    }

    /// Applies `op` to each element.
    ///
    /// # Errors
    /// It does not take these operands. None is ever converted.
    pub fn apply(op: Op, operands: &[Self]) -> Result<Self> {
        let given: SmallVec<[Dtype; 4]> = operands.iter().map(Self::dtype).collect();
        let callee = Callee::Builtin(op, given.last().copied().unwrap_or(Dtype::Bool));
        match callee.checked_signature().filter(|signature| *signature.operands == *given) {
            Some(signature) => Ok(Self::call(callee, operands.iter().cloned(), signature.result)),
            None => {
                let names: Vec<_> = given.into_iter().map(Dtype::name).collect();
                Err(Error::Invalid(format!("{op:?} does not take ({})", names.join(", "))))
            }
        }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Converts each element, as [`Expr::cast`](crate::Expr::cast) does.
    pub fn cast(&self, to: Dtype) -> Self {
        let from = self.dtype;
        let keeps_bits =
            from.size() == to.size() && !from.is_float() && !to.is_float() && to != Dtype::Bool;
        if from == to || keeps_bits {
            return Self { dtype: to, ..self.clone() };
        }
        Self::call(Callee::Cast { from, to }, [self.clone()], to)
    }

    /// Reads each element's bits as another type, at no cost.
    ///
    /// # Errors
    /// The types differ in size, or a number would be read as `bool`.
    pub fn reinterpret(&self, to: Dtype) -> Result<Self> {
        if self.dtype.size() != to.size() || (to == Dtype::Bool && self.dtype != to) {
            return Err(Error::Invalid(format!(
                "the bits of {} cannot be read as {to}",
                self.dtype
            )));
        }
        Ok(Self { dtype: to, ..self.clone() })
    }
}

pub(crate) fn only_scalars() -> Error {
    let text =
        "the expression holds only scalars, so it has no length: give it an array, or `index`";
    Error::Invalid(text.into())
}

/// Names a node without keeping it, or its inputs, alive.
#[derive(Default)]
pub(crate) struct WeakExpr(Weak<Node>);

impl WeakExpr {
    pub fn of(expr: &AnyExpr<'_>) -> Self {
        Self(Arc::downgrade(&expr.node))
    }

    pub fn is(&self, expr: &AnyExpr<'_>) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&expr.node)
    }

    /// Whether it is still about, and has never been computed.
    pub fn is_pending(&self) -> bool {
        self.0.upgrade().is_some_and(|node| !node.was_computed.load(Relaxed))
    }
}

impl fmt::Debug for AnyExpr<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Expr<{}>", self.dtype)
    }
}
