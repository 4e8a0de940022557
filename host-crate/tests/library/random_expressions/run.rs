//! Runs a case through the library.

use breakeven::{
    Answers, AnyExpr, DeviceVec, Dtype, Element, Engine, Expr, Job, PinnedVec, Target, index,
    input, random, with_dtype,
};

use super::case::{Case, Kind, Reduction};
use super::outcome::Outcome;
use super::reference::{self, Number};

/// Where a case's arrays lie.
#[derive(Clone, Copy)]
pub enum Home {
    Host,
    Pinned,
    Device,
}

/// Runs the case as one job.
pub fn fused(engine: &Engine, case: &Case, home: Home) -> Outcome {
    let new_array = |dtype, values: &[Number], offset| array(engine, home, dtype, values, offset);
    let mut inputs: Vec<_> = (case.nodes.iter())
        .map_while(|node| match &node.kind {
            Kind::Input(input) => Some(new_array(node.dtype, &input.values, input.offset)),
            _ => None,
        })
        .collect();
    let (updates, stores): (Vec<_>, Vec<_>) = case.stores.iter().partition(|store| store.in_place);
    let mut outputs: Vec<_> =
        (stores.iter().map(|store| (case.nodes[store.node].dtype, store.offset)))
            .map(|(dtype, offset)| {
                new_array(dtype, &vec![Number::from_word(dtype, POISON); case.len], offset)
            })
            .collect();

    let mut job = Job::new();
    let (first, others) = inputs.split_first_mut().unwrap();
    let mut exprs = Vec::new();
    let mut build = |first, node: usize| {
        exprs.push(first);
        exprs.extend(others.iter().map(|other| other.expr()));
        while exprs.len() < case.nodes.len() {
            exprs.push(expr(case, exprs.len(), |operand| exprs[operand].clone()));
        }
        exprs[node].clone()
    };
    match updates.first() {
        Some(update) => first.update(&mut job, &mut |old| build(old, update.node)),
        None => _ = build(first.expr(), 0),
    }
    for (output, store) in outputs.iter_mut().zip(stores) {
        output.store(&mut job, &exprs[store.node]);
    }
    // An empty array has no extremes; other tests see to that error.
    let reductions = case.reductions.iter().filter(|_| case.len > 0);
    let readers: Vec<_> =
        reductions.map(|&(kind, node)| reduce(&mut job, kind, &exprs[node])).collect();
    let answers = engine.run(job).unwrap_or_else(|error| panic!("{error}\n{case}"));
    drop(exprs);

    Outcome {
        stored: inputs[..updates.len()].iter().chain(&outputs).map(|it| it.read(engine)).collect(),
        reduced: readers.iter().map(|read| read(&answers)).collect(),
    }
}

/// The values of every node, each from a job of its own and checked against the reference.
pub fn step_by_step(engine: &Engine, case: &Case) -> Vec<Vec<Number>> {
    let mut columns: Vec<Vec<Number>> = Vec::new();
    let mut arrays: Vec<Box<dyn Array>> = Vec::new();
    for (position, node) in case.nodes.iter().enumerate() {
        let column = match &node.kind {
            Kind::Input(input) => input.values.clone(),
            Kind::Scalar(value) => vec![*value; case.len],
            _ => {
                let expr = expr(case, position, |operand| arrays[operand].expr());
                with_dtype!(node.dtype, T => numbers(&engine.eval(expr.typed::<T>().unwrap()).unwrap()))
            }
        };
        assert_eq!(column.len(), case.len);
        for (i, &value) in column.iter().enumerate() {
            let at =
                |operands: &[usize]| operands.iter().map(|&j| columns[j][i]).collect::<Vec<_>>();
            let (right, operands) = match &node.kind {
                Kind::Input(_) | Kind::Scalar(_) | Kind::Random { .. } => break,
                Kind::Index => (value.integer() == i as i128, &[][..]),
                Kind::Cast(from) => (
                    value == reference::cast(columns[*from][i], node.dtype),
                    std::slice::from_ref(from),
                ),
                Kind::Apply(signature, operands) => {
                    (signature.accepts(&at(operands), value), &operands[..])
                }
            };
            assert!(right, "{node:?} of {:?} gave {value:?} at {i} in {case}", at(operands));
        }
        arrays.push(array(engine, Home::Host, node.dtype, &column, 0));
        columns.push(column);
    }
    columns
}

fn expr<'a>(case: &Case, node: usize, operand: impl Fn(usize) -> AnyExpr<'a>) -> AnyExpr<'a> {
    let dtype = case.nodes[node].dtype;
    match &case.nodes[node].kind {
        Kind::Input(_) => unreachable!("inputs come first"),
        Kind::Scalar(value) => with_dtype!(dtype, T => AnyExpr::scalar(value.element::<T>())),
        Kind::Index => index(case.len).into(),
        Kind::Random { seed } => with_dtype!(dtype, T => random::<T>(*seed, case.len).into()),
        Kind::Cast(from) => operand(*from).cast(dtype),
        Kind::Apply(signature, operands) => {
            let operands: Vec<_> = operands.iter().copied().map(operand).collect();
            AnyExpr::apply(signature.op, &operands).unwrap()
        }
    }
}

type Reader = Box<dyn Fn(&Answers) -> Number>;

fn reduce<'a>(job: &mut Job<'a>, kind: Reduction, values: &AnyExpr<'a>) -> Reader {
    fn reader<'a, R: Element>(job: &mut Job<'a>, reduction: breakeven::Reduction<'a, R>) -> Reader {
        let ticket = job.reduce(reduction);
        Box::new(move |answers| Number::of(answers.get(ticket).unwrap()))
    }
    with_dtype!(values.dtype(), T => {
        let x = values.typed::<T>().unwrap();
        match kind {
            Reduction::Sum => reader(job, x.sum()),
            Reduction::Mean => reader(job, x.mean()),
            Reduction::Variance => reader(job, x.variance()),
            Reduction::Min => reader(job, x.min()),
            Reduction::Max => reader(job, x.max()),
            Reduction::Argmin => reader(job, x.argmin()),
            Reduction::Argmax => reader(job, x.argmax()),
            Reduction::Count => reader(job, x.cast::<bool>().count()),
            Reduction::Any => reader(job, x.cast::<bool>().any()),
            Reduction::All => reader(job, x.cast::<bool>().all()),
        }
    })
}

fn numbers<T: Element>(elements: &[T]) -> Vec<Number> {
    elements.iter().copied().map(Number::of).collect()
}

/// The bits of unwritten outputs, and of the margins round every array.
const POISON: u64 = 0x5555_5555_5555_5555;
const MARGIN: usize = 16;

/// An array of any type, wherever it lies.
trait Array {
    fn expr(&self) -> AnyExpr<'_>;
    fn store<'a>(&'a mut self, job: &mut Job<'a>, values: &AnyExpr<'a>);
    fn update<'a>(
        &'a mut self,
        job: &mut Job<'a>,
        change: &mut dyn FnMut(AnyExpr<'a>) -> AnyExpr<'a>,
    );
    /// The elements, after a check that nothing was written beside them.
    fn read(&self, engine: &Engine) -> Vec<Number>;
}

struct Padded<T: Element> {
    buffer: Buffer<T>,
    range: std::ops::Range<usize>,
}

enum Buffer<T: Element> {
    Host(Vec<T>),
    Pinned(PinnedVec<T>),
    Device(DeviceVec<T>),
}

fn array(
    engine: &Engine,
    home: Home,
    dtype: Dtype,
    values: &[Number],
    offset: usize,
) -> Box<dyn Array> {
    with_dtype!(dtype, T => {
        let mut elements = vec![T::from_word(POISON); offset + MARGIN];
        elements.splice(offset..offset, values.iter().map(|value| value.element()));
        let buffer = match home {
            Home::Host => Buffer::Host(elements),
            Home::Pinned => Buffer::Pinned(engine.pin(&elements).unwrap()),
            Home::Device => Buffer::Device(engine.upload(&elements).unwrap()),
        };
        Box::new(Padded { buffer, range: offset..offset + values.len() })
    })
}

impl<T: Element> Padded<T> {
    fn target(&mut self) -> Target<'_, T> {
        let range = self.range.clone();
        match &mut self.buffer {
            Buffer::Host(elements) => (&mut elements[range]).into(),
            Buffer::Pinned(elements) => (&mut elements[range]).into(),
            Buffer::Device(elements) => elements.slice_mut(range).into(),
        }
    }
}

impl<T: Element> Array for Padded<T> {
    fn expr(&self) -> AnyExpr<'_> {
        let range = self.range.clone();
        AnyExpr::from(match &self.buffer {
            Buffer::Host(elements) => input(&elements[range]),
            Buffer::Pinned(elements) => input(&elements[range]),
            Buffer::Device(elements) => input(elements.slice(range)),
        })
    }

    fn store<'a>(&'a mut self, job: &mut Job<'a>, values: &AnyExpr<'a>) {
        job.store(self.target(), values.typed::<T>().unwrap());
    }

    fn update<'a>(
        &'a mut self,
        job: &mut Job<'a>,
        change: &mut dyn FnMut(AnyExpr<'a>) -> AnyExpr<'a>,
    ) {
        let _ = job.update(self.target(), |old: Expr<T>| change(old.into()).typed::<T>().unwrap());
    }

    fn read(&self, engine: &Engine) -> Vec<Number> {
        let mut all = match &self.buffer {
            Buffer::Host(elements) => numbers(elements),
            Buffer::Pinned(elements) => numbers(elements),
            Buffer::Device(elements) => numbers(&engine.download(elements).unwrap()),
        };
        let inside = all.drain(self.range.clone()).collect();
        assert!(all.iter().all(|&beside| beside == Number::from_word(T::DTYPE, POISON)));
        inside
    }
}
