//! Programs to link, built from steps.

use kernels::ops::Op::{self, *};
use kernels::ops::fold::FoldKind;

use super::{Callee, Custom, Program, Signature, Step, Value};
use crate::Dtype;

#[rustfmt::skip]
pub const OPERATIONS: [Op; 70] = [
    Add, Sub, Mul, Div, Rem, FloorDiv, Modulo, Neg, Abs, Min, Max, Pow, And, Or, Xor, Not, Shl, Shr,
    Eq, Ne, Lt, Le, Gt, Ge, Select, Sqrt, Floor, Ceil, Trunc, Round, Fma, MulThenAdd, IsNan, Sin,
    Cos, Tan, Exp, Log, Tanh, Erf, Atan2, SwapBytes, HalfToFloat, MaxKey, MinKey, Random,
    RandomInteger, RandomNormal, Sign, SignBit, CopySign, NextAfter, Reciprocal, Exp2, Expm1, Log2,
    Log10, Log1p, LogAddExp, Cbrt, Hypot, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Erfc,
];

pub type Typed = (Value, Dtype);

#[derive(Default)]
pub struct Builder(pub Program);

impl Builder {
    fn push(&mut self, step: Step) -> Typed {
        let dtype = step.results().0;
        self.0.steps.push(step);
        (Value::new(self.0.steps.len() - 1, 0), dtype)
    }

    pub fn input(&mut self, dtype: Dtype) -> Typed {
        let inputs = self.0.steps.iter().filter(|step| matches!(step, Step::Input(..))).count();
        self.push(Step::Input(inputs as u16, dtype))
    }

    pub fn scalar(&mut self, dtype: Dtype) -> Typed {
        let scalars = self.0.steps.iter().filter(|step| matches!(step, Step::Scalar(..))).count();
        self.push(Step::Scalar(scalars as u16, dtype))
    }

    pub fn call(&mut self, callee: Callee, operands: &[Typed]) -> Typed {
        self.push(Step::Apply(callee, operands.iter().map(|(value, _)| *value).collect()))
    }

    pub fn apply(&mut self, op: Op, operands: &[Typed]) -> Typed {
        self.call(Callee::Builtin(op, operands[0].1), operands)
    }

    pub fn cast(&mut self, operand: Typed, to: Dtype) -> Typed {
        self.call(Callee::Cast { from: operand.1, to }, &[operand])
    }

    pub fn store(&mut self, result: Typed) {
        self.0.results.push(result);
        self.0.stored += 1;
    }

    pub fn fold(&mut self, (value, _): Typed, kind: FoldKind) {
        self.0.folds.push((value, kind));
    }
}

pub fn saxpy() -> Program {
    let mut program = Builder::default();
    let (factor, x) = (program.scalar(Dtype::F32), program.input(Dtype::F32));
    let (product, y) = (program.apply(Mul, &[factor, x]), program.input(Dtype::F32));
    let sum = program.apply(Add, &[product, y]);
    program.store(sum);
    program.0
}

/// The sum of sin² + cos².
pub fn trig_sum() -> Program {
    let mut program = Builder::default();
    let x = program.input(Dtype::F32);
    let sine = program.apply(Sin, &[x]);
    let cosine = (Value::new(sine.0.step(), 1), Dtype::F32);
    let squares = [sine, cosine].map(|value| program.apply(Mul, &[value, value]));
    let one = program.apply(Add, &squares);
    let wide = program.cast(one, Dtype::F64);
    program.fold(wide, FoldKind::FloatSum);
    program.0
}

pub fn every_reduction() -> Program {
    let mut program = Builder::default();
    let x = program.input(Dtype::I16);
    let folds = [
        (program.cast(x, Dtype::I64), FoldKind::IntegerSum),
        (program.apply(MinKey, &[x]), FoldKind::Greatest),
        (program.apply(MaxKey, &[x]), FoldKind::FirstGreatest),
        (program.cast(x, Dtype::F64), FoldKind::Moments),
    ];
    folds.into_iter().for_each(|(words, kind)| program.fold(words, kind));
    program.0
}

/// One program with every operation that takes `dtype` alone, and every cast from it.
pub fn every_operation(dtype: Dtype) -> Program {
    let mut program = Builder::default();
    let index = program.push(Step::Index);
    let operands = [(); 3].map(|()| {
        let seed = program.scalar(Dtype::U64);
        program.call(Callee::Builtin(Random, dtype), &[seed, index])
    });
    let casts = Dtype::ALL.iter().map(|&to| Callee::Cast { from: dtype, to });
    let mut all = index;
    // The cosine is the second result of the sine's step.
    let operations = OPERATIONS.into_iter().filter(|&op| op != Cos);
    for callee in operations.map(|op| Callee::Builtin(op, dtype)).chain(casts) {
        let Some(signature) = callee.checked_signature() else { continue };
        if signature.operands.iter().all(|&operand| operand == dtype) {
            let (first, given) = program.call(callee, &operands[..signature.operands.len()]);
            for result in 0..signature.results {
                let word = program.cast((Value::new(first.step(), result), given), Dtype::U64);
                all = program.apply(Xor, &[all, word]);
            }
        }
    }
    program.store(all);
    program.0
}

/// A user's module as rustc would write it, whose `mine` adds a table's entry to a `u32`.
const USERS_MODULE: &str = "\
.version 6.3
.target sm_75
.global .align 4 .b32 table = 1;
.visible .func mine()
{
	.reg .b32 %r<7>;
	// placeholder take %r1
	// placeholder take %r2
	// placeholder take %r3
	// placeholder take %r4
	// placeholder take %r5
	ld.global.b32 %r6, [table];
	add.s32 %r1, %r1, %r6; add.s32 %r2, %r2, %r6; add.s32 %r3, %r3, %r6; add.s32 %r4, %r4, %r6;
	// placeholder give 0 %r1 %r2 %r3 %r4
	ret;
}
";

/// `mine` of that module after `edits`, said to have this signature.
fn users_callee(edits: &[(&str, &str)], operands: &'static [Dtype], result: Dtype) -> Callee {
    let ptx = edits.iter().fold(USERS_MODULE.to_owned(), |ptx, (old, new)| ptx.replace(old, new));
    let signature = Signature { name: "mine", operands, result, results: 1 };
    let custom = Custom { signature, ptx: ptx.leak(), on_cpu: |_, _, _, _| (), cost: 1 };
    Callee::Custom(Box::leak(Box::new(custom)))
}

/// Stores what [`users_callee`] gives for inputs.
pub fn user_function(edits: &[(&str, &str)], operands: &'static [Dtype], result: Dtype) -> Program {
    let mut program = Builder::default();
    let inputs: Vec<_> = operands.iter().map(|&dtype| program.input(dtype)).collect();
    let result = program.call(users_callee(edits, operands, result), &inputs);
    program.store(result);
    program.0
}

/// Three calls, into two modules whose items have the same names.
pub fn two_users_modules() -> Program {
    let mut program = Builder::default();
    let mut value = program.input(Dtype::U32);
    for entry in ["= 1;", "= 2;", "= 1;"] {
        value = program.call(users_callee(&[("= 1;", entry)], &[Dtype::U32], Dtype::U32), &[value]);
    }
    program.store(value);
    program.0
}
