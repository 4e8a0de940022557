//! The arithmetic of reductions and scans along an axis, which both devices run.

use core::marker::PhantomData;

use super::{cast, maximum, minimum};
use crate::element::{Dtype, Element};

/// A way to combine elements, in which the order of two operands makes no difference.
pub trait Monoid {
    /// Its part of the name of an entry point or an inlined function.
    const NAME: &'static str;
    /// The elements.
    type Item: Element;
    /// What a run of them comes to.
    type Total: Element;
    /// The total of no elements.
    const IDENTITY: Self::Total;

    /// The total of two runs.
    fn merge(a: Self::Total, b: Self::Total) -> Self::Total;

    /// The total of a run and one more element.
    #[inline(always)]
    fn absorb(total: Self::Total, item: Self::Item) -> Self::Total {
        Self::merge(total, cast(item))
    }
}

/// A family of [`Monoid`]s as a run-time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the type of the same name")]
pub enum MonoidKind {
    Sum,
    Product,
    Least,
    Greatest,
}

impl MonoidKind {
    /// The type that elements are cast to first, since only a few have a monoid of their own.
    pub const fn item(self, dtype: Dtype) -> Dtype {
        match (self, dtype) {
            (_, Dtype::F32 | Dtype::F64 | Dtype::U64) => dtype,
            (Self::Sum | Self::Product, _) => Dtype::U64,
            (_, Dtype::U32 | Dtype::I64) => Dtype::I64,
            _ => Dtype::I32,
        }
    }
}

/// Integers wrap, and floats are added in `f64`.
pub struct Sum<T>(PhantomData<T>);
/// Likewise multiplied.
pub struct Product<T>(PhantomData<T>);
/// By [`minimum`].
pub struct Least<T>(PhantomData<T>);
/// By [`maximum`].
pub struct Greatest<T>(PhantomData<T>);

/// Calls the macro `$then` with some arguments and then a row for each monoid.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_monoid {
    ([$($then:tt)*] $($arguments:tt)*) => {
        $($then)*! { $($arguments)*
            Sum F32 f32 f64 = 0.0, |a, b| a + b;
            Sum F64 f64 f64 = 0.0, |a, b| a + b;
            Sum U64 u64 u64 = 0, u64::wrapping_add;
            Product F32 f32 f64 = 1.0, |a, b| a * b;
            Product F64 f64 f64 = 1.0, |a, b| a * b;
            Product U64 u64 u64 = 1, u64::wrapping_mul;
            Least F32 f32 f32 = f32::INFINITY, minimum;
            Least F64 f64 f64 = f64::INFINITY, minimum;
            Least I32 i32 i32 = i32::MAX, minimum;
            Least I64 i64 i64 = i64::MAX, minimum;
            Least U64 u64 u64 = u64::MAX, minimum;
            Greatest F32 f32 f32 = f32::NEG_INFINITY, maximum;
            Greatest F64 f64 f64 = f64::NEG_INFINITY, maximum;
            Greatest I32 i32 i32 = i32::MIN, maximum;
            Greatest I64 i64 i64 = i64::MIN, maximum;
            Greatest U64 u64 u64 = 0, maximum;
        }
    };
}

macro_rules! implement {
    ($($kind:ident $dtype:ident $item:ident $total:ident = $identity:expr, $merge:expr;)*) => {$(
        impl Monoid for $kind<$item> {
            const NAME: &'static str = concat!(stringify!($kind), "_", stringify!($item));
            type Item = $item;
            type Total = $total;
            const IDENTITY: $total = $identity;

            #[inline(always)]
            fn merge(a: $total, b: $total) -> $total {
                ($merge)(a, b)
            }
        }
    )*};
}
for_each_monoid!([implement]);

/// Evaluates `$body` with `$M` naming the [`Monoid`] of a [`MonoidKind`] and the type of its items.
#[doc(hidden)]
#[macro_export]
macro_rules! with_monoid {
    (@rows $monoid:expr, $M:ident, $body:expr;
        $($kind:ident $dtype:ident $item:ident $total:ident = $identity:expr, $merge:expr;)*
    ) => {
        match $monoid {
            $(($crate::ops::monoid::MonoidKind::$kind, $crate::element::Dtype::$dtype) => {
                type $M = $crate::ops::monoid::$kind<$item>;
                $body
            })*
            _ => ::core::unreachable!("the elements are cast to the type of some monoid"),
        }
    };
    ($monoid:expr, $M:ident => $body:expr) => {
        $crate::for_each_monoid!([$crate::with_monoid] @rows $monoid, $M, $body;)
    };
}
