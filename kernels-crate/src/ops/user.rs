//! Functions on elements that other crates define.

use super::{Operands, Operation, Results};
use crate::simt::memory::GROUP;
use crate::simt::placeholder;

/// Defines a function on elements, compiled for both devices, that can be a step in an expression.
///
/// It takes one to four primitive numbers or `bool`s, and gives one. It stays an ordinary function,
/// and a type of the same name stands for it in `breakeven::function!`.
///
/// ```
/// kernels::element_function! {
///     /// The share of the way from `low` to `high` at which `x` lies.
///     pub fn rescale(x: f32, low: f32, high: f32) -> f32 {
///         (x - low) / (high - low)
///     }
/// }
/// assert_eq!(rescale(3.0, 2.0, 6.0), 0.25);
/// ```
#[macro_export]
macro_rules! element_function {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident($($operand:ident: $type:ident),+ $(,)?) -> $result:ident
        $body:block
    )+) => {$(
        $(#[$attribute])*
        #[inline(always)]
        $visibility fn $name($($operand: $type),+) -> $result $body

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        $visibility enum $name {}

        // No alias can stand for one of these types, so the name holds the true signature.
        $crate::element_function!(
            @implement $name($($operand: ::core::primitive::$type),+) -> ::core::primitive::$result,
            ::core::concat!(
                ::core::env!("CARGO_CRATE_NAME"), "__", ::core::stringify!($name), "__of",
                $("_", ::core::stringify!($type),)+ "_to_", ::core::stringify!($result)
            )
        );
    )+};
    (@implement $name:ident($($operand:ident: $type:ty),+) -> $result:ty, $symbol:expr) => {
        impl $crate::ops::Operation for $name {
            const NAME: &'static str = $symbol;
            type Operands = ($($type,)+);
            type Results = $result;

            #[inline(always)]
            fn easy(($($operand,)+): Self::Operands) -> $result {
                $name($($operand),+)
            }
        }

        // SAFETY: all of it is made from the one declaration.
        unsafe impl $crate::ops::ElementFunction for $name {
            type Signature = fn($($type),+) -> $result;
        }

        #[cfg(target_arch = "nvptx64")]
        $crate::inlined_function!($symbol, $crate::ops::inlined_guarded::<$name>);
    };
}

/// What [`element_function!`](crate::element_function) defines.
///
/// # Safety
/// `Signature` has the operation's operands and its one result. In PTX built from the defining
/// crate, the function `NAME` is [`inlined_guarded`] of an operation on those types.
pub unsafe trait ElementFunction: Operation {
    /// The type of a pointer to the function.
    type Signature;
}

/// As [`inlined`](super::inlined), with a last operand: how many of the group's elements exist. A
/// user's function may panic or never return on the padding after them, so it does not see that.
///
/// # Safety
/// As for `inlined`.
#[inline(always)]
pub unsafe fn inlined_guarded<O: Operation>() {
    let take = O::Operands::take;
    // SAFETY: the caller's contract.
    let ([a, b, c, d], present) =
        unsafe { ([take(), take(), take(), take()], placeholder::take::<u32>()) };
    let mut results = [Default::default(); GROUP];
    if present > 0 {
        // Standing in for the padding, the first element keeps the lanes free to interleave.
        let or_first = |lane, operands| if present > lane { operands } else { a };
        let [b, c, d] = [or_first(1, b), or_first(2, c), or_first(3, d)];
        results = [O::easy(a), O::easy(b), O::easy(c), O::easy(d)].map(|result| result.pair()[0]);
    }
    placeholder::give::<0, _>(results);
}
