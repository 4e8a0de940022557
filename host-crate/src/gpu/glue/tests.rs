//! Fused kernels, judged by their text and by ptxas.

use std::process::Command;

use kernels::elementwise::THREADS;
use kernels::ops::Op;
use kernels::simt::memory::GROUP;

use super::fill;
use crate::expr::{AnyExpr, Job, Pass, index, input};
use crate::gpu::elementwise::skeleton;
use crate::gpu::ptx_module;
use crate::{Dtype, with_dtype};

fn ptx_of(job: &Job<'_>) -> String {
    let program = Pass::of_job(job).unwrap().program;
    fill(ptx_module!("elementwise"), skeleton(&program).0, THREADS, &program).unwrap()
}

fn saxpy(factor: f32) -> String {
    let mut output = [0.0];
    let mut job = Job::new();
    job.store(&mut output, factor * input(&[1.0]) + input(&[2.0]));
    ptx_of(&job)
}

fn trig_sum() -> String {
    let (x, mut job) = (input(&[1.0_f32]), Job::new());
    let _ = job.reduce((x.sin().square() + x.cos().square()).sum());
    ptx_of(&job)
}

fn every_reduction() -> String {
    let (x, mut job) = (input(&[1_i16]), Job::new());
    let _ = (
        job.reduce(x.sum()),
        job.reduce(x.min()),
        job.reduce(x.argmax()),
        job.reduce(x.variance()),
    );
    ptx_of(&job)
}

/// One kernel with every operation that takes `dtype`, and every cast from it.
fn every_operation(dtype: Dtype) -> String {
    use Op::*;
    #[rustfmt::skip]
    let operations = [
        Add, Sub, Mul, Div, Rem, FloorDiv, Modulo, Neg, Abs, Min, Max, Pow, And, Or, Xor, Not, Shl,
        Shr, Eq, Ne, Lt, Le, Gt, Ge, Sqrt, Floor, Ceil, Trunc, Round, Fma, IsNan, Sin, Cos, Tan,
        Exp, Log, Tanh, Erf, Atan2, SwapBytes, HalfToFloat,
    ];
    let operands =
        [1, 2, 3].map(|seed| with_dtype!(dtype, T => AnyExpr::from(index(1).random::<T>(seed))));
    let applied = operations.into_iter().flat_map(|op| (1..=3).map(move |count| (op, count)));
    let results = applied.filter_map(|(op, count)| AnyExpr::apply(op, &operands[..count]).ok());
    let words = results
        .chain(Dtype::ALL.iter().map(|&to| operands[0].cast(to)))
        .map(|result| result.cast(Dtype::U64).typed::<u64>().unwrap());
    let mut output = [0];
    let mut job = Job::new();
    job.store(&mut output, words.reduce(|a, b| a ^ b).unwrap());
    ptx_of(&job)
}

fn samples() -> impl Iterator<Item = String> {
    let of_each_type = Dtype::ALL.iter().map(|&dtype| every_operation(dtype));
    [saxpy(2.0), trig_sum(), every_reduction()].into_iter().chain(of_each_type)
}

#[test]
fn a_scalar_is_no_part_of_the_kernel() {
    assert_eq!(saxpy(2.0), saxpy(3.5));
}

#[test]
fn a_sine_and_a_cosine_share_their_work() {
    let (x, mut job) = (input(&[1.0_f32]), Job::new());
    let _ = job.reduce((x.sin() + x.sin() * x.cos()).sum());
    let steps = Pass::of_job(&job).unwrap().program.steps;
    assert_eq!(steps.len(), ["input", "sine and cosine", "product", "sum", "cast"].len());
}

/// Each copy of either lengthens the compile by milliseconds.
#[test]
fn a_heavy_reduction_has_its_expression_and_its_tree_once() {
    let ptx = trig_sum();
    assert_eq!(ptx.matches("call.uni").count(), GROUP, "a call for each hard sine of a group");
    assert_eq!(ptx.matches("atom.").count(), 1, "an arrival at a node");
}

/// The only calls are those for hard arguments, which no usual element takes.
#[test]
fn no_kernel_has_a_hole_local_memory_or_a_call_on_its_hot_path() {
    for ptx in samples() {
        let (_, kernel) = ptx.split_once(".visible .entry").unwrap();
        assert!(!kernel.contains("// hole") && !kernel.contains(".local"));
        assert!(
            kernel
                .lines()
                .filter(|line| line.contains("call.uni"))
                .all(|call| call.contains("5paste4hard"))
        );
    }
}

#[test]
#[ignore = "needs ptxas: run `cargo xtask check-ptx`"]
fn every_fused_kernel_assembles_without_local_memory() {
    let folder = tempfile::tempdir().unwrap();
    let (source, binary) = (folder.path().join("fused.ptx"), folder.path().join("fused.cubin"));
    for ptx in samples() {
        std::fs::write(&source, &ptx).unwrap();
        for architecture in ["sm_75", "sm_90"] {
            let mut ptxas = Command::new(std::env::var_os("PTXAS").unwrap());
            ptxas.args([
                "--warn-on-local-memory-usage",
                "--warn-on-spills",
                "--warning-as-error",
                "--gpu-name",
                architecture,
            ]);
            let assembled = ptxas.arg("--output-file").arg(&binary).arg(&source).output().unwrap();
            assert!(assembled.status.success(), "{}", String::from_utf8_lossy(&assembled.stderr));
        }
    }
}
