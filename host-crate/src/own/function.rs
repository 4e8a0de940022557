//! A user's function on elements, as a step in an expression.

use std::fmt;
use std::marker::PhantomData;

use kernels::ops::ElementFunction;

use crate::expr::{AnyExpr, Expr, IntoExpr};
use crate::program::{Callee, Custom, Signature};
use crate::tensor::Operand;
use crate::{Element, Tensor, cpu};

/// The work that a function is taken to do unless told: that of a division and a few additions.
const USUAL_COST: u32 = 8;

/// The PTX that `xtask::PtxBuilder` built in this package's build script, as a `&'static str`.
#[macro_export]
macro_rules! include_ptx {
    () => {
        ::core::include_str!(::core::env!(
            "BREAKEVEN_PTX",
            "build the kernel crate with `xtask::PtxBuilder` in this package's build.rs"
        ))
    };
}

/// The [`Function`] for a `kernels::element_function!` of the crate that this package's build
/// script compiles to PTX.
#[macro_export]
macro_rules! function {
    ($function:path) => {{
        let ptx = $crate::include_ptx!();
        let with_ptx = $crate::own::Function::with_ptx::<$function>;
        // SAFETY: the builder made this PTX from Rust source, in this build.
        unsafe { with_ptx(ptx) }
    }};
}

/// A function on elements of your own, with the signature `F`, compiled for both devices.
///
/// Keep it in a `static`, made by [`function!`](crate::function), and `call` it on expressions:
///
/// ```text
/// static ESCAPE: Function<fn(f32, f32, u32) -> u32> = function!(my_kernels::escape).cost(500);
///
/// let total = engine.sum(ESCAPE.call(input(&x), input(&y), 256))?;
/// ```
///
/// It runs only on elements that exist, but perhaps more than once on each, and also where
/// [`Expr::select`] discards its result. A panic in it is an ordinary panic on the CPU, and
/// [`Error::GpuLost`](crate::Error::GpuLost) on the GPU.
pub struct Function<F> {
    custom: Custom,
    signature: PhantomData<F>,
}

impl<F> Function<F> {
    /// # Safety
    /// `ptx` is the builder's, from the crate that defines `O`, or else does not hold `O`'s name.
    #[doc(hidden)]
    pub const unsafe fn with_ptx<O: ElementFunction<Signature = F>>(ptx: &'static str) -> Self {
        let (signature, on_cpu) = (Signature::of::<O>(), cpu::block_fn::<O>);
        Self { custom: Custom { signature, ptx, on_cpu, cost: USUAL_COST }, signature: PhantomData }
    }

    /// Tells the planner roughly how many additions of `f32` one call is worth: 8 unless told.
    /// It steers placement and the number of threads, and never changes a result.
    #[must_use]
    pub const fn cost(mut self, additions: u32) -> Self {
        self.custom.cost = additions;
        self
    }
}

macro_rules! calls {
    ($(($($operand:ident: $T:ident),+))*) => {$(
        impl<$($T: Element,)+ R: Element> Function<fn($($T),+) -> R> {
            /// The function's result for each element. An operand is an expression or a scalar.
            pub fn call<'a>(&'static self, $($operand: impl IntoExpr<'a, $T>),+) -> Expr<'a, R> {
                let operands = [$(AnyExpr::from($operand.into_expr())),+];
                Expr::new(AnyExpr::call(Callee::Custom(&self.custom), operands, R::DTYPE))
            }

            /// The same on tensors and plain numbers, which are broadcast. A tensor whose type the
            /// parameter's cannot hold is an error.
            pub fn apply<'a>(&'static self, $($operand: impl Into<Operand<'a>>),+) -> Tensor<'a> {
                Tensor::call(Callee::Custom(&self.custom), &[$($operand.into()),+])
            }
        }
    )*};
}
calls!((a: A) (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D));

impl<F> fmt::Debug for Function<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Function").field(&self.custom.signature.name).finish()
    }
}
