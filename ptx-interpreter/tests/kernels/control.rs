//! Branches, scopes and calls.

use ptx_interpreter::FaultKind;

use crate::{assert_faults, assert_gives, launch, module};

#[test]
fn each_lane_loops_as_often_as_it_likes() {
    let sum = "mov.b32 %r1, 0;
        again: setp.eq.u32 %p0, %r1, %t; @%p0 bra done;
        add.u32 %r1, %r1, 1; mul.lo.u32 %r2, %r1, 2; add.u32 %r0, %r0, %r2; bra again;
        done:";
    assert_gives(70, sum, |thread| thread * (thread + 1));
}

#[test]
fn a_long_loop_is_no_deadlock() {
    let count = "again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 100000; @%p0 bra again;";
    assert_gives(33, count, |_| 100_000);
}

#[test]
fn an_indexed_branch_parts_the_lanes() {
    let choose = "table: .branchtargets a, b, a; brx.idx %t, table;
        a: add.u32 %r0, %r0, 10; b: add.u32 %r0, %r0, 1;";
    assert_gives(3, choose, |thread| [11, 1, 11][thread as usize]);
    assert_faults(4, choose, FaultKind::IllegalInstruction, "thread 3 branches to target 3 of 3");
}

#[test]
fn inner_scopes_hide_registers_and_labels() {
    let nested = "mov.b32 %r1, 5; mov.b32 %r3, 100;
        { .reg .b32 %r<2>; mov.b32 %r1, 7; bra end; trap; end: add.u32 %r2, %r1, %r3; }
        { bra end; } trap;
        end: add.u32 %r0, %r1, %r2;";
    assert_gives(1, nested, |_| 112);
}

#[test]
fn a_guarded_write_keeps_the_old_value_through_a_loop() {
    let keep = "mov.b32 %r1, 0;
        again: setp.eq.u32 %p0, %r1, 0; @%p0 mov.b32 %r2, 9; add.u32 %r0, %r0, %r2;
        add.u32 %r3, %r1, 1; mov.b32 %r1, %r3; setp.lt.u32 %p1, %r1, 3; @%p1 bra again;";
    assert_gives(1, keep, |_| 27);
}

#[test]
fn calls_pass_parameters_and_return_from_anywhere() {
    let items = ".func (.param .b32 out) halved(.param .b32 in);
        .func (.param .b32 out) halved(.param .b32 in) {
            .reg .b32 %r<1>; .reg .pred %p;
            ld.param.b32 %r0, [in]; st.param.b32 [out], 99;
            setp.gt.u32 %p, %r0, 5; @%p ret;
            shr.u32 %r0, %r0, 1; st.param.b32 [out], %r0; ret;
        }";
    let body = ".param .b32 a; .param .b32 b;
        st.param.b32 [a], %t; st.param.b32 [b], 77; setp.ne.u32 %p0, %t, 2;
        @%p0 call.uni (b), halved, (a);
        ld.param.b32 %r0, [b];";
    assert_eq!(launch(&module(items, body), 1, 8).unwrap(), [0, 0, 77, 1, 2, 2, 99, 99]);
}

#[test]
fn a_trap_names_its_thread_and_line() {
    let ptx = module("", "setp.eq.u32 %p0, %t, 77;\n@%p0 trap;");
    let fault = launch(&ptx, 2, 40).unwrap_err();
    let cause = "`test`, block [1, 0, 0]: thread 37 hit a trap, at line 12: `@%p0 trap;`";
    assert_eq!((fault.kind, fault.to_string()), (FaultKind::Trap, cause.to_owned()));
}
