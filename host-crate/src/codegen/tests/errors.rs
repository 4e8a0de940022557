//! What does not fit is refused, with the name of the function and the mismatch.

use kernels::ops::fold::FoldKind;

use super::programs::{Builder, saxpy, user_function};
use super::{Library, Op, Program, extract, link};
use crate::Dtype::{F32, F64, U32, U64};
use crate::codegen::ptx::Ptx;
use crate::codegen::template::Template;

fn refusal(library: Library, entry: &str, program: &Program) -> String {
    link(library, entry, 256, program).unwrap_err().to_string()
}

fn of_map(program: &Program) -> String {
    refusal(Library::Elementwise, "map_1", program)
}

#[test]
fn a_function_must_have_its_signature() {
    assert_eq!(
        of_map(&user_function(&[], &[U32, U32], U32)),
        "kernel `mine`: it has 5 operands in its PTX, and 9 in its signature"
    );
    assert_eq!(
        of_map(&user_function(&[], &[U64], U32)),
        "kernel `mine`: operand 0 is b32 in its PTX, and b64 in its signature"
    );
    assert_eq!(
        of_map(&user_function(&[], &[U32], F64)),
        "kernel `mine`: result 0 is b32 in its PTX, and b64 in its signature"
    );
    assert_eq!(
        of_map(&user_function(&[("placeholder give", "give")], &[U32], U32)),
        "kernel `mine`: it has 0 results in its PTX, and 4 in its signature"
    );
}

#[test]
fn a_function_may_give_on_several_paths_but_in_one_width() {
    let giving = |line: &str| {
        user_function(&[("ret;", &format!("ret;\n// placeholder give {line}\nret;"))], &[U32], U32)
    };
    assert!(link(Library::Elementwise, "map_1", 256, &giving("0 %r1 %r1 %r1 %r1")).is_ok());
    assert!(of_map(&giving("0 %rd1 %rd1 %rd1 %rd1")).ends_with("gives one in two widths"));
    assert!(of_map(&giving("8 %r1 %r1 %r1 %r1")).contains("skips a result"));
}

#[test]
fn a_users_function_must_exist_and_may_not_wait_for_other_threads() {
    let edited = |old, new| of_map(&user_function(&[(old, new)], &[U32], U32));
    assert_eq!(edited("mine", "other"), "kernel `mine`: the PTX does not define it");
    assert_eq!(
        edited("ret;", "bar.sync 0;\nret;"),
        "`mine` uses a barrier or a shuffle, which only a whole kernel may"
    );
}

#[test]
fn a_programs_values_must_fit_what_takes_them() {
    let mut program = Builder::default();
    let operands = [program.input(F32), program.input(F64)];
    program.apply(Op::Add, &operands);
    assert_eq!(
        of_map(&program.0),
        "kernel `Add_f32`: operand 1 is b32 in its PTX, and b64 in the program"
    );

    let mut program = Builder::default();
    let narrow = program.input(F32);
    program.fold(narrow, FoldKind::FloatSum);
    let refusal = refusal(Library::Elementwise, "reduce_1", &program.0);
    assert!(refusal.ends_with("is b64 in its PTX, and b32 in the program"), "{refusal}");
}

#[test]
fn a_template_reads_only_results_that_the_program_has() {
    assert_eq!(
        refusal(Library::Select, "filter_4", &saxpy()),
        "kernel `filter_4`: it reads result 1, and the program has 1"
    );
    assert_eq!(
        refusal(Library::Scan, "float_sum_8", &saxpy()),
        "kernel `float_sum_8`: it reads result 0 as b64, and the program's is f32 in b32"
    );
}

#[test]
fn templates_are_linked_and_other_kernels_are_extracted() {
    assert!(refusal(Library::Scan, "map_1", &saxpy()).ends_with("does not define it"));
    assert!(refusal(Library::Sort, "sort_count_32", &saxpy()).contains("no placeholder"));
    let unlinked = extract(Library::Elementwise, "map_1", None).unwrap_err();
    assert!(unlinked.to_string().contains("it is a template"));
}

#[test]
fn a_malformed_placeholder_is_quoted() {
    for (line, cause) in [
        ("take %r1", "`take` is not one that a template can have"),
        ("load 0", "an argument is missing"),
        ("load 0 %rd1 %r1", "`%r1` is too many"),
        ("load -1 %rd1", "`-1` is no small number"),
        ("load 0 %r1", "`%r1` is not b64"),
        ("locate 0 %rs1", "`%rs1` is no b32 or b64 register"),
        ("values 0 0 %r1 %r2 %rd3 %r4", "`%rd3` is not b32"),
    ] {
        let text = format!("\n.visible .entry bad(\n)\n{{\n\t// placeholder {line}\n}}\n");
        let error = Template::parse(&Ptx::index(&text), "bad").err().unwrap();
        assert_eq!(
            error.to_string(),
            format!("kernel `bad`: in its placeholder `{line}`, {cause}")
        );
    }
}
