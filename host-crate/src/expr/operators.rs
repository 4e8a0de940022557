//! Rust's operators on expressions.

use std::ops;

use kernels::ops::Op;

use super::{Bits, Expr, Integer, IntoExpr, Number};

macro_rules! binary {
    (@scalar_first $trait:ident $method:ident [$($type:ty)*]) => {$(
        impl<'a> ops::$trait<Expr<'a, $type>> for $type {
            type Output = Expr<'a, $type>;

            fn $method(self, right: Expr<'a, $type>) -> Self::Output {
                self.into_expr().$method(right)
            }
        }

        impl<'a> ops::$trait<&Expr<'a, $type>> for $type {
            type Output = Expr<'a, $type>;

            fn $method(self, right: &Expr<'a, $type>) -> Self::Output {
                self.into_expr().$method(right)
            }
        }
    )*};
    ($class:ident $types:tt: $($trait:ident $method:ident $op:ident),*) => {$(
        impl<'a, T: $class, R: IntoExpr<'a, T>> ops::$trait<R> for Expr<'a, T> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                Self::apply(Op::$op, [self, right.into_expr()])
            }
        }

        impl<'a, T: $class, R: IntoExpr<'a, T>> ops::$trait<R> for &Expr<'a, T> {
            type Output = Expr<'a, T>;

            fn $method(self, right: R) -> Expr<'a, T> {
                self.clone().$method(right)
            }
        }

        binary!(@scalar_first $trait $method $types);
    )*};
}

binary!(Number [u8 i8 u16 i16 u32 i32 u64 i64 f32 f64]:
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
binary!(Bits [bool u8 i8 u16 i16 u32 i32 u64 i64]: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
binary!(Integer [u8 i8 u16 i16 u32 i32 u64 i64]: Shl shl Shl, Shr shr Shr);

macro_rules! unary {
    ($($class:ident: $trait:ident $method:ident),*) => {$(
        impl<T: $class> ops::$trait for Expr<'_, T> {
            type Output = Self;

            fn $method(self) -> Self {
                Self::apply(Op::$trait, [self])
            }
        }

        impl<'a, T: $class> ops::$trait for &Expr<'a, T> {
            type Output = Expr<'a, T>;

            fn $method(self) -> Expr<'a, T> {
                self.clone().$method()
            }
        }
    )*};
}

unary!(Number: Neg neg, Bits: Not not);
