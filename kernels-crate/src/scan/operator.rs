//! The arithmetic of scans, which both devices run.

use core::marker::PhantomData;

use crate::block::look_back::Grouping;
use crate::element::{Dtype, Element};

/// How a scan turns elements into totals, merges those, and turns them back.
///
/// The total of no elements is all zeros.
pub trait Operator {
    /// The elements, or an unsigned type of their size.
    type Item: Element;
    /// What a run of them adds up to.
    type Total: Element;
    /// Whether the grouping of merges matters.
    const GROUPING: Grouping;

    /// The total of one element.
    fn lift(item: Self::Item, order: Order) -> Self::Total;
    /// The total of two neighbouring runs.
    fn merge(earlier: Self::Total, later: Self::Total) -> Self::Total;
    /// A total as an element.
    fn lower(total: Self::Total, order: Order) -> Self::Item;
}

/// The wrapping sum of integers of the size of `T`.
pub struct IntegerSum<T>(PhantomData<T>);

impl<T: Element> Operator for IntegerSum<T> {
    type Item = T;
    type Total = T;
    const GROUPING: Grouping = Grouping::Any;

    #[inline(always)]
    fn lift(item: T, _: Order) -> T {
        item
    }

    #[inline(always)]
    fn merge(earlier: T, later: T) -> T {
        T::from_word(earlier.to_word().wrapping_add(later.to_word()))
    }

    #[inline(always)]
    fn lower(total: T, _: Order) -> T {
        total
    }
}

/// The sum of floats, kept in `f64`.
pub struct FloatSum<T>(PhantomData<T>);

macro_rules! float_sums {
    ($($type:ty),*) => {$(
        impl Operator for FloatSum<$type> {
            type Item = $type;
            type Total = f64;
            const GROUPING: Grouping = Grouping::InOrder;

            #[inline(always)]
            fn lift(item: $type, _: Order) -> f64 {
                item.into()
            }

            #[inline(always)]
            fn merge(earlier: f64, later: f64) -> f64 {
                earlier + later
            }

            #[inline(always)]
            fn lower(total: f64, _: Order) -> $type {
                total as $type
            }
        }
    )*};
}
float_sums!(f32, f64);

/// The element of the size of `T` that comes last in an [`Order`]: a minimum or a maximum.
pub struct Extreme<T>(PhantomData<T>);

impl<T: Element> Operator for Extreme<T> {
    type Item = T;
    type Total = T;
    const GROUPING: Grouping = Grouping::Any;

    #[inline(always)]
    fn lift(item: T, order: Order) -> T {
        let rank = order.straighten(item).to_word() ^ order.flip;
        T::from_word(if order.is_nan(item) { u64::MAX } else { rank })
    }

    #[inline(always)]
    fn merge(earlier: T, later: T) -> T {
        if earlier < later { later } else { earlier }
    }

    #[inline(always)]
    fn lower(total: T, order: Order) -> T {
        order.straighten(T::from_word(total.to_word() ^ order.flip))
    }
}

/// An [`Operator`] as a run-time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the type of the same name")]
pub enum OperatorKind {
    IntegerSum,
    FloatSum,
    Extreme,
}

impl OperatorKind {
    /// The bits of the total that a scan starts from. For floats the first in an order is an
    /// infinity, whose rank is not zero.
    pub const fn seed(self, order: Order) -> u64 {
        if matches!(self, Self::Extreme) { order.magnitude - order.infinity } else { 0 }
    }

    /// Its part of the name of an entry point.
    pub const fn name(self) -> &'static str {
        match self {
            Self::IntegerSum => "integer_sum",
            Self::FloatSum => "float_sum",
            Self::Extreme => "extreme",
        }
    }
}

/// Evaluates `$body` with `$O` naming the [`Operator`] of a run-time [`OperatorKind`], for
/// elements of `$size` bytes.
#[doc(hidden)]
#[macro_export]
macro_rules! with_operator {
    ($kind:expr, $size:expr, $O:ident => $body:expr) => {
        $crate::with_operator!(@each $kind, $size, $O, $body;
            IntegerSum 1 u8, IntegerSum 2 u16, IntegerSum 4 u32, IntegerSum _ u64,
            FloatSum 4 f32, FloatSum _ f64,
            Extreme 1 u8, Extreme 2 u16, Extreme 4 u32, Extreme _ u64)
    };
    (@each $kind:expr, $size:expr, $O:ident, $body:expr; $($name:ident $bytes:tt $item:ty),*) => {
        match ($kind, $size) {
            $(($crate::scan::OperatorKind::$name, $bytes) => {
                type $O = $crate::scan::$name<$item>;
                $body
            })*
        }
    };
}

/// An order of the elements of some type, with NaNs last, as masks on their bits. With it one
/// kernel serves all types of a size, and both directions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Order {
    /// Of a float, its sign bit. Otherwise zero, as are the next two.
    sign: u64,
    magnitude: u64,
    infinity: u64,
    /// Turns straightened bits into a number that rises along the order.
    flip: u64,
}

impl Order {
    /// From the least element of `dtype` to the greatest.
    pub const fn ascending(dtype: Dtype) -> Self {
        let sign = 1 << (8 * dtype.size() - 1);
        let float = Self { sign, magnitude: sign - 1, infinity: 0, flip: sign };
        match dtype {
            Dtype::F32 => Self { infinity: f32::INFINITY.to_bits() as u64, ..float },
            Dtype::F64 => Self { infinity: f64::INFINITY.to_bits(), ..float },
            _ => Self { sign: 0, magnitude: 0, infinity: 0, flip: sign * dtype.is_signed() as u64 },
        }
    }

    /// From the greatest element of `dtype` to the least.
    pub const fn descending(dtype: Dtype) -> Self {
        let ones = match dtype {
            Dtype::Bool => 1,
            _ => u64::MAX >> (64 - 8 * dtype.size()),
        };
        let ascending = Self::ascending(dtype);
        Self { flip: ascending.flip ^ ones, ..ascending }
    }

    /// Whether two elements have the same place.
    #[inline(always)]
    pub fn ties<T: Element>(self, a: T, b: T) -> bool {
        (a == b) | self.is_nan(a) & self.is_nan(b)
    }

    /// Whether it is an order of floats, whose elements may tie though their bits differ.
    #[inline(always)]
    pub fn has_nans(self) -> bool {
        self.magnitude != 0
    }

    #[inline(always)]
    fn is_nan<T: Element>(self, bits: T) -> bool {
        T::from_word(bits.to_word() & self.magnitude) > T::from_word(self.infinity)
    }

    /// Turns a float's sign and magnitude into two's complement, or back.
    #[inline(always)]
    fn straighten<T: Element>(self, bits: T) -> T {
        let is_negative = T::from_word(bits.to_word() & self.sign) != T::default();
        T::from_word(bits.to_word() ^ if is_negative { self.magnitude } else { 0 })
    }
}
