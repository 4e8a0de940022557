//! What loads, and what does not.

use std::fs;

use ptx_interpreter::Module;

use crate::module;

#[test]
fn every_module_of_the_kernel_crate_loads() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../kernels-crate/ptx");
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let failure = Module::load(&fs::read_to_string(&path).unwrap()).err();
        assert_eq!(failure, None, "{}", path.display());
    }
}

#[test]
fn a_refusal_names_the_cause() {
    for (items, body, cause) in [
        (
            "",
            "exit; sin.approx.f32 %r0, %r1;",
            "line 11: unknown instruction, in `exit; sin.approx",
        ),
        ("", "add.rz.f32 %r0, %r1, %r2;", "unknown instruction"),
        ("", "ld.mmio.b32 %r0, [%own];", "unknown instruction"),
        (".func unused() { brkpt; }", "", "line 4: unknown instruction"),
        ("", "mov.b32 %r0, %rd0;", "`%rd0` has 64 bits, not 32"),
        ("", "add.u32 %r0, %r1;", "expected 2 values, not 1"),
        ("", "mov.b32 %r4, 0;", "`%r4` is not declared"),
        ("", "{ inner: } bra inner;", "`inner` is not declared"),
        ("", "twice: twice:", "declared twice"),
        (".func f() { mov.b32 %t, 0; }", "call f;", "`%t` is not declared"),
        (".func f() {} .func f() {}", "", "`f` is defined twice"),
        (".extern .func f();", "call f;", "no function `f` is defined"),
        (".func f() { call f; }", "", "recursion"),
        (".func f(.param .b64 x) {}", ".param .b32 a; call f, (a);", "`.param` of 8 bytes"),
        ("", "mov.b32 %r0, 1", "expected `;`"),
        ("", "{", "the text ends"),
    ] {
        let refusal = Module::load(&module(items, body)).err().map(|error| error.to_string());
        assert!(refusal.as_ref().is_some_and(|it| it.contains(cause)), "{refusal:?} lacks {cause}");
    }
}
