//! Linked kernels, judged by their text and by ptxas.

mod assembly;
mod errors;
mod programs;

use kernels::elementwise::THREADS;
use kernels::ops::Op;
use kernels::simt::memory::GROUP;

use super::library::Module;
use super::placeholder::MARKER;
use super::{Callee, Library, Program, Signature, Step, Value, extract, link};
use crate::Dtype;
use crate::program::Custom;
use programs::{Builder, every_operation, every_reduction, saxpy, trig_sum, user_function};

fn elementwise(entry: &str, program: &Program) -> String {
    link(Library::Elementwise, entry, THREADS, program).unwrap()
}

fn samples() -> impl Iterator<Item = String> {
    let of_each_type = Dtype::ALL.iter().map(|&dtype| ("map_1", every_operation(dtype)));
    [("map_1", saxpy()), ("reduce_1", trig_sum()), ("reduce_1", every_reduction())]
        .into_iter()
        .chain(of_each_type)
        .map(|(entry, program)| elementwise(entry, &program))
}

#[test]
fn the_last_parameter_holds_inputs_then_outputs_then_scalars() {
    let ptx = elementwise("map_1", &saxpy());
    let loads = ["%array0, [operands+0]", "%array1, [operands+8]", "%array2, [operands+16]"];
    for text in loads.into_iter().chain(["ld.param.b32 %scalar0, [operands+24]", "operands[32]"]) {
        assert!(ptx.contains(text), "{text}");
    }
}

#[test]
fn a_sine_and_a_cosine_share_their_work() {
    let mut sine = Builder::default();
    let x = sine.input(Dtype::F32);
    let result = sine.apply(Op::Sin, &[x]);
    sine.store(result);
    let arithmetic = |entry, program| elementwise(entry, program).matches("fma.rn.f32").count();
    assert!(arithmetic("map_1", &sine.0) > 0);
    let both = trig_sum();
    assert_eq!(arithmetic("reduce_1", &both), arithmetic("map_1", &sine.0));
}

/// Each copy of either lengthens the compile by milliseconds.
#[test]
fn a_heavy_reduction_has_its_expression_and_its_tree_once() {
    let ptx = elementwise("reduce_1", &trig_sum());
    assert_eq!(ptx.matches("call.uni").count(), GROUP, "a call for each hard sine of a group");
    assert_eq!(ptx.matches("atom.").count(), 1, "an arrival at a node");
}

/// The only calls are those for hard arguments, which no usual element takes.
#[test]
fn no_kernel_has_a_placeholder_local_memory_or_a_call_on_its_hot_path() {
    for ptx in samples() {
        let (_, kernel) = ptx.split_once(".visible .entry").unwrap();
        assert!(!kernel.contains(MARKER) && !kernel.contains(".local"));
        let mut calls = kernel.lines().filter(|line| line.contains("call.uni"));
        assert!(calls.all(|call| call.contains("7inlined4hard")));
    }
}

#[test]
fn every_built_in_operation_has_its_signature() {
    let callees = Dtype::ALL.iter().flat_map(|&from| {
        let casts = Dtype::ALL.iter().map(move |&to| Callee::Cast { from, to });
        programs::OPERATIONS.map(|op| Callee::Builtin(op, from)).into_iter().chain(casts)
    });
    let mut checked = std::collections::BTreeSet::new();
    for signature in callees.filter_map(Callee::checked_signature) {
        let function = Module::builtin().function(signature.name).unwrap();
        function.check_signature(&signature, false).unwrap();
        checked.insert(signature.name);
    }
    // Only the names of operations start with a capital.
    let ops = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../kernels-crate/ptx/ops.ptx"));
    let defined = ops.lines().filter_map(|line| line.strip_prefix(".visible .func "));
    assert_eq!(checked.len(), defined.filter(|name| name.starts_with(char::is_uppercase)).count());
}

#[test]
fn a_users_function_is_told_how_many_elements_exist() {
    let ptx = elementwise("map_1", &user_function(&[], &[Dtype::U32], Dtype::U32));
    for text in ["mov.b32 %present0, 4;", "mov.b32 %present0, %r", "mov.b32 %r5, %present0;"] {
        assert!(ptx.contains(text), "{text}");
    }
}

#[test]
fn each_users_module_keeps_its_own_items() {
    let ptx = elementwise("map_1", &programs::two_users_modules());
    let tables: Vec<_> = ptx.lines().filter(|line| line.contains(".b32 table_from")).collect();
    let names: Vec<_> = tables.iter().map(|line| line.split_once('=').unwrap().0).collect();
    assert!(names.len() == 2 && names[0] != names[1], "{tables:?}");
}
