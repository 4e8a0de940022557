//! What an operation on elements is, so that both devices can run any of them.
//!
//! The linker inlines an [`Operation`] into a GPU kernel, and rustc inlines it into a CPU loop.

use crate::element::{Dtype, Element};
use crate::simt::placeholder;

/// A function on elements.
///
/// Where a few arguments need far more work than the rest, they are *hard*. The CPU then runs
/// [`easy`](Self::easy) on vectors and redoes the hard elements, and the GPU branches to a call.
pub trait Operation {
    /// The name of its inlined function in the PTX.
    const NAME: &'static str;
    /// A tuple of one to four elements.
    type Operands: Operands;
    /// An element, or a pair of them.
    type Results: Results;

    /// The result, unless the operands are hard. It never panics.
    fn easy(operands: Self::Operands) -> Self::Results;

    /// Whether these operands need [`hard`](Self::hard).
    #[inline(always)]
    fn is_hard(_: Self::Operands) -> bool {
        false
    }

    /// The result for hard operands.
    #[inline(always)]
    fn hard(operands: Self::Operands) -> Self::Results {
        Self::easy(operands)
    }

    /// What [`hard`](Self::hard) gives, found with no branch, and whether it is sure to be that. The CPU
    /// tries it on vectors first.
    #[inline(always)]
    fn guess(operands: Self::Operands) -> (Self::Results, bool) {
        (Self::easy(operands), false)
    }
}

/// The body of an operation's inlined function, which takes a group's operands lane by lane.
///
/// # Safety
/// It is the whole body, and the linker passes operands of the operation's types.
#[inline(always)]
pub unsafe fn inlined<O: Operation>() {
    #[cold]
    #[inline(never)]
    fn hard<O: Operation>(operands: O::Operands) -> O::Results {
        O::hard(operands)
    }
    #[inline(always)]
    fn redo<O: Operation>(operands: O::Operands, easy: O::Results) -> O::Results {
        if O::is_hard(operands) { hard::<O>(operands) } else { easy }
    }
    // Written out, as a loop with a call in it would not be unrolled.
    let take = O::Operands::take;
    // SAFETY: the caller's contract.
    let [a, b, c, d] = unsafe { [take(), take(), take(), take()] };
    let mut results = [O::easy(a), O::easy(b), O::easy(c), O::easy(d)];
    // One branch for the group leaves its easy paths free to interleave.
    if O::is_hard(a) | O::is_hard(b) | O::is_hard(c) | O::is_hard(d) {
        let [w, x, y, z] = results;
        results = [redo::<O>(a, w), redo::<O>(b, x), redo::<O>(c, y), redo::<O>(d, z)];
    }
    placeholder::give::<0, _>(results.map(|result| result.pair()[0]));
    if O::Results::COUNT > 1 {
        placeholder::give::<4, _>(results.map(|result| result.pair()[1]));
    }
}

/// The operands of an [`Operation`]: a tuple of one to four elements.
pub trait Operands: Copy {
    /// The type of each.
    const DTYPES: &'static [Dtype];

    /// Element `index` of each array.
    ///
    /// # Safety
    /// Each operand's array has its type, and holds that element.
    unsafe fn read(arrays: [*const u8; 4], index: usize) -> Self;

    /// The operands of an inlined function.
    ///
    /// # Safety
    /// As for `placeholder::take`.
    unsafe fn take() -> Self;
}

macro_rules! tuples {
    ($(($($position:literal $T:ident),*))*) => {$(
        impl<$($T: Element),*> Operands for ($($T,)*) {
            const DTYPES: &'static [Dtype] = &[$($T::DTYPE),*];

            #[inline(always)]
            unsafe fn read(arrays: [*const u8; 4], index: usize) -> Self {
                // SAFETY: the caller's contract.
                unsafe { ($(*arrays[$position].cast::<$T>().add(index),)*) }
            }

            #[inline(always)]
            unsafe fn take() -> Self {
                // SAFETY: the caller's contract.
                unsafe { ($(placeholder::take::<$T>(),)*) }
            }
        }
    )*};
}
tuples!((0 A) (0 A, 1 B) (0 A, 1 B, 2 C) (0 A, 1 B, 2 C, 3 D));

/// The results of an [`Operation`]: an element, or a pair of them.
pub trait Results: Copy {
    /// The type of each.
    type Element: Element;
    /// How many there are.
    const COUNT: usize;

    /// The results; a lone one twice.
    fn pair(self) -> [Self::Element; 2];
}

impl<T: Element> Results for T {
    type Element = T;
    const COUNT: usize = 1;

    #[inline(always)]
    fn pair(self) -> [T; 2] {
        [self, self]
    }
}

impl<T: Element> Results for (T, T) {
    type Element = T;
    const COUNT: usize = 2;

    #[inline(always)]
    fn pair(self) -> [T; 2] {
        self.into()
    }
}
