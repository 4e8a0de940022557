//! Every entry point of every library links or is extracted, and ptxas takes what is linked.

use std::process::Command;

use kernels::ops::fold::FoldKind;
use kernels::ops::monoid::MonoidKind;
use kernels::simt::warp::WARP_SIZE;

use super::programs::{Builder, two_users_modules};
use super::{Library, MARKER, Op, Program, elementwise, extract, link, samples};
use crate::Dtype;
use crate::codegen::placeholder::placeholders;
use crate::codegen::register::Width;
use crate::codegen::template::{Placeholder, Template};
use crate::program::{Combiner, Source, Spacing, Step, Value, View};

/// Each library, with the threads in a block of its templates if it has any.
const LIBRARIES: [(Library, Option<usize>); 11] = [
    (Library::Elementwise, Some(kernels::elementwise::THREADS)),
    (Library::Scan, Some(kernels::scan::WARPS * WARP_SIZE)),
    (Library::Select, Some(kernels::scan::WARPS * WARP_SIZE)),
    (Library::Histogram, Some(kernels::histogram::THREADS)),
    (Library::Indexing, Some(kernels::indexing::THREADS)),
    (Library::Sort, None),
    (Library::Surface, None),
    (Library::Axis, Some(kernels::axis::THREADS)),
    (Library::Accumulate, Some(kernels::accumulate::THREADS)),
    (Library::Matmul, None),
    (Library::Image, None),
];

/// A program that puts code in each of a template's placeholders.
fn program_for(template: &Template) -> Program {
    let (mut widths, mut stores, mut folds) = (vec![Width::B32], false, false);
    for placeholder in placeholders(&template.body) {
        match *placeholder {
            Placeholder::Values { result, into, .. } => {
                widths.resize(widths.len().max(result + 1), Width::B32);
                widths[result] = into[0].width;
            }
            Placeholder::Store(_) => stores = true,
            Placeholder::Finish { .. } => folds = true,
            _ => {}
        }
    }
    let mut program = Builder::default();
    for width in widths {
        let dtype = if width == Width::B32 { Dtype::U32 } else { Dtype::U64 };
        let operands = [program.input(dtype), program.scalar(dtype)];
        let sum = program.apply(Op::Add, &operands);
        program.0.results.push(sum);
    }
    program.0.stored = stores.into();
    if folds {
        let wide = program.cast(program.0.results[0], Dtype::F64);
        program.fold(wide, FoldKind::FloatSum);
    }
    program.0
}

/// A linked kernel of each template that the committed PTX has, with its name.
fn every_template() -> Vec<(&'static str, String)> {
    let mut kernels = Vec::new();
    for (library, threads) in LIBRARIES {
        let module = library.module();
        assert!(module.ptx.entries().next().is_some(), "{library:?} has no entry point");
        for entry in module.ptx.entries() {
            if extract(library, entry, None).is_err() {
                let threads = threads.expect("a library with templates has a block size");
                let program = program_for(module.template(entry).unwrap());
                kernels.push((entry, link(library, entry, threads, &program).unwrap()));
            }
        }
    }
    kernels
}

/// Kernels with every kind of view, and with a reduction of lines by each monoid.
fn with_views_and_lines() -> impl Iterator<Item = (String, String)> {
    let views = [false, true].map(|has_wide_offsets| {
        let mut program = Program { has_wide_offsets, ..Program::default() };
        let arrays = (0..).zip([Dtype::U8, Dtype::I16, Dtype::F32, Dtype::F64]);
        let sources = arrays.map(|(array, dtype)| Source::Array(array, dtype));
        for source in sources.chain([Source::Offsets, Source::Valid]) {
            for (like, spacing) in
                (0..).zip([Spacing::Run, Spacing::Same, Spacing::Strided, Spacing::Anywhere])
            {
                program.results.push((Value::new(program.steps.len(), 0), source.dtype()));
                program.steps.push(Step::View(program.views.len() as u16, source.dtype()));
                program.views.push(View {
                    source,
                    axes: 1 + like as u8,
                    like,
                    spacing,
                    repeating: 0,
                    within_stride: 0,
                    is_transposed: false,
                    field: None,
                });
            }
        }
        program.stored = program.results.len();
        (format!("views, wide: {has_wide_offsets}"), elementwise("map_1", &program))
    });
    let kinds = [MonoidKind::Sum, MonoidKind::Product, MonoidKind::Least, MonoidKind::Greatest];
    let types = [Dtype::I32, Dtype::I64, Dtype::U64, Dtype::F32, Dtype::F64];
    let lines = kinds
        .into_iter()
        .flat_map(move |kind| types.map(|dtype| Combiner::new(kind, dtype)))
        .map(|combiner| {
            let ([items, totals, spread], dtype) =
                ([0, 1, 2].map(|step| Value::new(step, 0)), combiner.total());
            let steps = vec![
                Step::Input(0, combiner.item),
                Step::Reduce(combiner, items),
                Step::Spread(totals, dtype),
            ];
            let results = [(totals, dtype), (spread, dtype)].into();
            let program = Program { steps, results, stored: 2, ..Program::default() };
            (
                combiner.name().into(),
                link(Library::Axis, "lines_8", kernels::axis::THREADS, &program).unwrap(),
            )
        });
    views.into_iter().chain(lines)
}

fn assemble(name: &str, ptx: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (source, binary) = (folder.path().join("fused.ptx"), folder.path().join("fused.cubin"));
    std::fs::write(&source, ptx).unwrap();
    for (architecture, ptxas) in
        [("sm_70", "PTXAS_FOR_VOLTA"), ("sm_75", "PTXAS"), ("sm_90", "PTXAS")]
    {
        let mut ptxas = Command::new(std::env::var_os(ptxas).unwrap());
        // On Volta a scattered sum spills four registers, which costs only time.
        if architecture != "sm_70" {
            ptxas.args(["--warn-on-local-memory-usage", "--warn-on-spills"]);
        }
        ptxas.arg("--warning-as-error");
        ptxas.args(["--gpu-name", architecture, "--output-file"]).arg(&binary).arg(&source);
        let assembled = ptxas.output().unwrap();
        let messages = String::from_utf8_lossy(&assembled.stderr);
        assert!(assembled.status.success(), "{name} for {architecture}: {messages}");
    }
}

fn assert_every_committed_module_is_a_library() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../kernels-crate/ptx");
    let files = std::fs::read_dir(folder).unwrap();
    let known = LIBRARIES.map(|(library, _)| format!("{library:?}.ptx").to_lowercase());
    for name in files.map(|file| file.unwrap().file_name().into_string().unwrap()) {
        assert!(name == "ops.ptx" || known.contains(&name), "{name} is not in `LIBRARIES`");
    }
}

#[test]
fn every_template_links() {
    for (entry, ptx) in every_template() {
        assert!(!ptx.contains(MARKER), "{entry}");
        assert_eq!(ptx.matches(".entry").count(), 1, "{entry}");
    }
}

#[test]
#[ignore = "needs ptxas: run `cargo xtask check-ptx`"]
fn every_template_assembles_without_local_memory() {
    assert_every_committed_module_is_a_library();
    every_template().iter().for_each(|(entry, ptx)| assemble(entry, ptx));
}

#[test]
#[ignore = "needs ptxas: run `cargo xtask check-ptx`"]
fn every_operation_assembles_without_local_memory() {
    samples().enumerate().for_each(|(number, ptx)| assemble(&format!("sample {number}"), &ptx));
    with_views_and_lines().for_each(|(name, ptx)| assemble(&name, &ptx));
    assemble("users' functions", &elementwise("map_4", &two_users_modules()));
}

#[test]
#[ignore = "needs ptxas: run `cargo xtask check-ptx`"]
fn a_kernel_of_each_kind_assembles_in_slices() {
    let whole = LIBRARIES.into_iter().filter_map(|(library, _)| {
        library
            .module()
            .ptx
            .entries()
            .find_map(|entry| Some((entry, extract(library, entry, None).ok()?)))
    });
    for (entry, ptx) in every_template().into_iter().step_by(4).chain(whole) {
        assemble(entry, &crate::codegen::sliced(&ptx, entry).unwrap());
    }
}
