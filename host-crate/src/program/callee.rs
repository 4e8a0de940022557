//! The operations that a step can apply.

use std::hash::{Hash, Hasher};

use kernels::ops::{self, Op, Operands, Operation, Results, Visitor};

use crate::Dtype;

/// An operation on given types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    Builtin(Op, Dtype),
    Cast { from: Dtype, to: Dtype },
    Custom(&'static Custom),
}

/// Runs an operation on `len` elements of each operand's array, into each result's.
pub(crate) type BlockFn =
    unsafe fn(operands: [*const u8; 4], results: [*mut u8; 2], len: usize, width: Width);

/// How wide the vectors of a loop may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    /// At most 256 bits.
    Half,
    Widest,
}

/// A user's operation, compiled for both devices.
#[derive(Debug)]
pub(crate) struct Custom {
    pub signature: Signature,
    pub ptx: &'static str,
    pub on_cpu: BlockFn,
    /// Its work on one element, in additions.
    pub cost: u32,
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Custom {}

impl Hash for Custom {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher);
    }
}

/// What an operation takes and gives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    /// The name of its inlined function.
    pub name: &'static str,
    pub operands: &'static [Dtype],
    pub result: Dtype,
    pub results: usize,
}

impl Signature {
    pub const fn of<O: Operation>() -> Self {
        Self {
            name: O::NAME,
            operands: O::Operands::DTYPES,
            result: <<O::Results as Results>::Element as crate::Element>::DTYPE,
            results: O::Results::COUNT,
        }
    }
}

impl Callee {
    /// `None` if there is no such operation on that type.
    pub fn checked_signature(self) -> Option<Signature> {
        struct Describe;
        impl Visitor for Describe {
            type Output = Signature;

            fn visit<O: Operation>(self) -> Signature {
                const { Signature::of::<O>() }
            }
        }
        match self {
            Self::Custom(custom) => Some(custom.signature),
            builtin => builtin.visit(Describe),
        }
    }

    pub fn signature(self) -> Signature {
        self.checked_signature().expect("an expression holds only operations that exist")
    }

    /// The operation of its step, and which of that step's results it is: the cosine is the second
    /// result of the sine's step.
    pub fn as_step(self) -> (Self, usize) {
        match self {
            Self::Builtin(Op::Cos, dtype) => (Self::Builtin(Op::Sin, dtype), 1),
            other => (other, 0),
        }
    }

    /// Visits a built-in operation.
    pub fn visit<V: Visitor>(self, visitor: V) -> Option<V::Output> {
        match self {
            Self::Builtin(op, dtype) => ops::visit(op, dtype, visitor),
            Self::Cast { from, to } => ops::visit_cast(from, to, visitor),
            Self::Custom(_) => None,
        }
    }

    /// Roughly its work on one element, in additions of `f32`.
    pub fn cost(self) -> u32 {
        let (op, dtype) = match self {
            Self::Builtin(op, dtype) => (op, dtype),
            Self::Cast { from, to } => return from.size().max(to.size()).div_ceil(4) as u32,
            Self::Custom(custom) => return custom.cost,
        };
        let cost = match op {
            Op::Div | Op::Rem | Op::FloorDiv | Op::Modulo | Op::Pow if !dtype.is_float() => 40,
            Op::Pow => 80,
            Op::RandomNormal => 50,
            Op::LogAddExp | Op::Erfc | Op::Asinh | Op::Acosh | Op::Atanh => 35,
            Op::Tan | Op::Tanh | Op::Erf | Op::Atan2 | Op::Random | Op::RandomInteger => 20,
            Op::Log1p | Op::Cbrt | Op::Hypot | Op::Atan | Op::Sinh | Op::Cosh => 20,
            Op::Log | Op::Rem | Op::FloorDiv | Op::Modulo => 12,
            Op::Log2 | Op::Log10 | Op::Expm1 | Op::Asin | Op::Acos => 12,
            Op::Sin | Op::Cos | Op::Exp | Op::Exp2 => 8,
            Op::Div | Op::Sqrt | Op::Reciprocal | Op::NextAfter => 5,
            Op::Min | Op::Max | Op::Sign | Op::CopySign => 3,
            Op::MinKey | Op::MaxKey => 2,
            _ => 1,
        };
        cost * dtype.size().div_ceil(4) as u32
    }

    /// Roughly the GPU's instructions in `f64` for one element.
    pub fn f64_cost(self) -> u32 {
        match self {
            Self::Builtin(Op::Select | Op::Abs | Op::Neg, _) => 0,
            Self::Builtin(Op::Random, Dtype::F64) => 2,
            // It is computed in `f64`.
            Self::Builtin(Op::Pow, Dtype::F32) => 32,
            // A division or a polynomial has about twice as many as in `f32`, and the rest as many.
            Self::Builtin(_, Dtype::F64) if self.cost() < 10 => self.cost() / 2,
            Self::Builtin(_, Dtype::F64) => self.cost(),
            Self::Builtin(..) => 0,
            Self::Cast { from, to } => ((from == Dtype::F64) != (to == Dtype::F64)).into(),
            Self::Custom(Custom { signature, cost, .. }) => {
                let is_f64 =
                    signature.result == Dtype::F64 || signature.operands.contains(&Dtype::F64);
                if is_f64 { *cost } else { 0 }
            }
        }
    }
}
