//! Functions on small arrays at rest, which are computed at once.
//!
//! The steps are those that a tensor would have, found once for each function and its operands' types.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::base::{Base, State};
use super::{Argument, CACHED_BYTES, NdArray, Runner, Scalar, Sharing, is_eager, is_small};
use crate::cpu::direct::{OPERANDS, Recipe, arithmetic};
use crate::graph::{AnyExpr, Fusion, Kind};
use crate::memory::Mutable;
use crate::memory::window::Window;
use crate::tensor::operand::{Term, meeting_layout};
use crate::tensor::{AnyNumber, Layout, Operand, Tensor, Ufunc, promote};
use crate::{Dtype, Op, Result};

/// Recipes that a thread keeps. One that meets more starts afresh.
const MOST_RECIPES: usize = 1024;

/// What a recipe depends on of an operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Absent,
    Any(Dtype),
    /// These may steer which steps there are.
    Exactly(Scalar),
    Integer(i64),
    Float(u64),
}

type Recipes = FxHashMap<(Ufunc, [Form; OPERANDS]), Rc<Recipe>>;

thread_local!(static RECIPES: RefCell<Recipes> = RefCell::default());

impl NdArray {
    /// Applies a function to each element of the operands, which are broadcast to one shape.
    pub fn apply(runner: &impl Runner, function: Ufunc, operands: &[Argument<'_>]) -> Result<Self> {
        if let Some(result) =
            is_eager(runner).then(|| Self::apply_now(function, operands)).flatten()
        {
            return Ok(result);
        }
        if let Some(result) =
            (!runner.is_watching()).then(|| Self::chain(function, operands)).flatten()
        {
            return Ok(result);
        }
        let arrays: SmallVec<[_; OPERANDS]> = operands.iter().filter_map(Argument::array).collect();
        // Two lengths that depend on the data may differ, or broadcast.
        if arrays.iter().filter(|array| array.ndim() > 0).any(|array| !array.is_view_of(arrays[0]))
        {
            arrays.iter().try_for_each(|array| array.layout(runner).map(drop))?;
        }
        Self::compute(runner, &arrays, |tensors| {
            let mut tensors = tensors.iter();
            let operand = |operand: &Argument<'_>| match *operand {
                Argument::Array(_) => tensors.next().expect("each array has a tensor").into(),
                Argument::Scalar(scalar) => Tensor::from(scalar).into(),
                Argument::Number(number) => Operand::Number(number),
            };
            Tensor::apply(
                function,
                &operands.iter().map(operand).collect::<SmallVec<[_; OPERANDS]>>(),
            )
        })
    }

    /// `None` if the work is not small, an array is not at rest, or anything is wrong.
    #[inline]
    pub(super) fn apply_now(function: Ufunc, operands: &[Argument<'_>]) -> Option<Self> {
        let is_far = |array: &Self| {
            array.is_on_gpu()
                || array.known_layout().is_none_or(|layout| layout.len() > CACHED_BYTES)
        };
        if operands.len() > OPERANDS || operands.iter().filter_map(Argument::array).any(is_far) {
            return None;
        }
        let op = match function {
            Ufunc::Plain(op @ (Op::Add | Op::Sub | Op::Mul)) => Some(op),
            Ufunc::Divide => Some(Op::Div),
            _ => None,
        };
        let plain =
            op.zip(operands.try_into().ok()).and_then(|(op, pair)| Self::arithmetic_now(op, pair));
        plain.or_else(|| Self::by_recipe(function, operands))
    }

    /// The result of a step that has been done at once. A mere copy starts no expression.
    #[inline]
    fn done(elements: Mutable, layout: Layout, computes: bool) -> Self {
        let mut base = Base::of_memory(elements, Sharing::Owned);
        *base.is_intermediate.get_mut() = computes && !is_small(layout.len(), base.dtype);
        Self::new(base, Some(layout))
    }

    /// The commonest case, which needs no recipe: floats of one type, or one array of them and a number.
    fn arithmetic_now(op: Op, operands: &[Argument<'_>; 2]) -> Option<Self> {
        let (left, right) = (operands[0].array(), operands[1].array());
        let (first, last) = (left.or(right)?, right.or(left)?);
        let (dtype, layouts) = (first.dtype(), [first.known_layout()?, last.known_layout()?]);
        (dtype.is_float() && dtype == last.dtype()).then_some(())?;
        let layout = match layouts[0].shape() == layouts[1].shape() && !layouts[0].is_broadcast() {
            true => layouts[0].packed(),
            false => meeting_layout(layouts.into_iter(), false)?.ok()?,
        };
        (layout.len() > 0 && is_due(layout.len(), dtype, operands, true)).then_some(())?;
        let word = match operands[usize::from(left.is_some())] {
            Argument::Array(_) => 0,
            Argument::Scalar(scalar) => (scalar.dtype() == dtype).then(|| scalar.bits())?,
            Argument::Number(number) => number.bits_as(dtype).ok()?,
        };

        let mut state = first.base.state.try_lock()?;
        let mut other =
            if last.is_view_of(first) { None } else { Some(last.base.state.try_lock()?) };
        let own = &*state.rest()?;
        let its = other.as_mut().map_or(Some(own), |state| state.rest().map(|memory| &*memory))?;
        let number = Some(Window::of_word(&word, dtype));
        let left = if left.is_some() { own.window(layouts[0].place()) } else { number }?;
        let right = if right.is_some() { its.window(layouts[1].place()) } else { number }?;
        let elements = arithmetic(op, layout.place(), [&left, &right])?;
        Some(Self::done(elements, layout, true))
    }

    fn by_recipe(function: Ufunc, operands: &[Argument<'_>]) -> Option<Self> {
        let arrays = || operands.iter().filter_map(Argument::array);
        let layout = meeting_layout(arrays().filter_map(Self::known_layout), false)?.ok()?;
        let (forms, words) = forms(function, operands)?;
        let recipe = recipe(function, forms)?;
        let is_light =
            recipe.is_light || recipe.is_light_by_number && operands[1].array().is_none();
        is_due(layout.len(), recipe.widest, operands, is_light).then_some(())?;

        let locked = Locked::at_rest(arrays())?;
        let mut windows = SmallVec::<[Window<'_>; OPERANDS]>::new();
        for ((operand, form), word) in operands.iter().zip(forms).zip(&words) {
            match (operand, form) {
                (Argument::Array(array), _) => windows.push(locked.window(array)?),
                (_, Form::Any(dtype)) => windows.push(Window::of_word(word, dtype)),
                _ => {}
            }
        }
        let elements = recipe.run(layout.place(), &windows).ok()?;
        Some(Self::done(elements, layout, function != Ufunc::Identity))
    }
}

/// Whether a step on `len` elements is small, or is cached, light, and the first of its expression.
#[inline]
fn is_due(len: usize, dtype: Dtype, operands: &[Argument<'_>], is_light: bool) -> bool {
    let is_given = |array: &NdArray| !array.base.is_intermediate.load(Relaxed);
    is_small(len, dtype)
        || is_light
            && len <= CACHED_BYTES / dtype.size()
            && operands.iter().filter_map(Argument::array).all(is_given)
}

/// The locks of some arrays' bases.
pub(super) struct Locked<'a>(SmallVec<[(&'a Base, MutexGuard<'a, State>); OPERANDS]>);

impl<'a> Locked<'a> {
    /// `None` unless all are at rest on the host. It never waits for a lock, so their order does not matter.
    #[inline]
    pub fn at_rest(arrays: impl Iterator<Item = &'a NdArray>) -> Option<Self> {
        let mut locked = Self(SmallVec::new());
        for base in arrays.map(|array| &*array.base) {
            if locked.state(base).is_none() {
                let mut state = base.state.try_lock().filter(|_| !base.on_gpu)?;
                state.rest()?;
                locked.0.push((base, state));
            }
        }
        Some(locked)
    }

    #[inline]
    fn state(&self, base: &Base) -> Option<&State> {
        self.0.iter().find(|(other, _)| std::ptr::eq(*other, base)).map(|(_, state)| &**state)
    }

    #[inline]
    pub fn window<'w>(&'w self, array: &'w NdArray) -> Option<Window<'w>> {
        self.state(&array.base)?.window(array.known_layout()?.place())
    }
}

/// The form of each operand, and the bits of those that are no arrays.
#[inline]
fn forms(
    function: Ufunc,
    operands: &[Argument<'_>],
) -> Option<([Form; OPERANDS], [u64; OPERANDS])> {
    let (mut forms, mut words) = ([Form::Absent; OPERANDS], [0; OPERANDS]);
    // Mostly a number just takes the others' type, and then one recipe serves all of its values.
    let common = || {
        let skipped = usize::from(function == Ufunc::Where);
        operands.iter().skip(skipped).filter_map(|operand| operand.dtype()).reduce(promote)
    };
    let adapted = |number: AnyNumber| {
        let dtype = common().filter(|&dtype| match (function, number) {
            (Ufunc::Plain(Op::Pow) | Ufunc::Logical(_), _) => false,
            (Ufunc::Clamp, _) => dtype.is_float() && operands[0].dtype().is_some(),
            _ if dtype.is_float() => operands.len() == 2 || function == Ufunc::Where,
            (Ufunc::Plain(_) | Ufunc::Compare(_), AnyNumber::Integer(_)) => dtype != Dtype::Bool,
            _ => false,
        })?;
        Some((dtype, number.bits_as(dtype).ok()?))
    };
    for (place, &operand) in operands.iter().enumerate() {
        (forms[place], words[place]) = match operand {
            Argument::Array(array) => (Form::Any(array.dtype()), 0),
            Argument::Scalar(scalar) if function == Ufunc::Plain(Op::Pow) => {
                (Form::Exactly(scalar), 0)
            }
            Argument::Scalar(scalar) => (Form::Any(scalar.dtype()), scalar.bits()),
            Argument::Number(number) => match (adapted(number), number) {
                (Some((dtype, word)), _) if place > 0 || function != Ufunc::Where => {
                    (Form::Any(dtype), word)
                }
                (_, AnyNumber::Integer(whole)) => (Form::Integer(whole.try_into().ok()?), 0),
                (_, AnyNumber::Float(real)) => (Form::Float(real.to_bits()), 0),
            },
        };
    }
    Some((forms, words))
}

#[inline]
fn recipe(function: Ufunc, forms: [Form; OPERANDS]) -> Option<Rc<Recipe>> {
    RECIPES.with_borrow_mut(|recipes| {
        if let Some(known) = recipes.get(&(function, forms)) {
            return Some(known.clone());
        } else if recipes.len() >= MOST_RECIPES {
            recipes.clear();
        }
        let new = Rc::new(new_recipe(function, forms).ok()?);
        Some(recipes.entry((function, forms)).or_insert(new).clone())
    })
}

#[cold]
fn new_recipe(function: Ufunc, forms: [Form; OPERANDS]) -> Result<Recipe> {
    let mut dtypes = Vec::new();
    let term = |form| match form {
        Form::Absent => None,
        Form::Any(dtype) => {
            dtypes.push(dtype);
            Some(Term::Typed(AnyExpr::old(dtypes.len() as u64 - 1, dtype, 1), None))
        }
        Form::Exactly(scalar) => {
            Some(Term::Typed(AnyExpr::word(scalar.bits(), scalar.dtype()), Some(scalar.number())))
        }
        Form::Integer(whole) => Some(Term::Number(whole.into())),
        Form::Float(bits) => Some(Term::Number(f64::from_bits(bits).into())),
    };
    let (result, mut fusion) =
        (function.apply(&forms.into_iter().filter_map(term).collect::<Vec<_>>())?, Fusion::whole());
    fusion.result(result.node(), result.dtype())?;
    let fused = fusion.finish(true);
    let number = |kind: &Kind| match *kind {
        Kind::Old(number) | Kind::Scalar(number) => number,
        _ => unreachable!("the leaves are the terms"),
    };
    let inputs: Vec<_> =
        fused.inputs.iter().map(|(input, _)| number(&input.kind) as usize).collect();
    let scalars: Vec<_> = fused.scalars.iter().map(|scalar| number(&scalar.kind)).collect();
    Ok(Recipe::new(&fused.program, &dtypes, &inputs, &scalars))
}
