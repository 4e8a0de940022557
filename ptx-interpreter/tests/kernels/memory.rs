//! State spaces, and the checks on each access.

use ptx_interpreter::FaultKind::{IllegalAddress, MisalignedAddress};
use ptx_interpreter::GARBAGE;

use crate::{assert_faults, assert_gives, launch, module};

#[test]
fn tables_keep_their_values_and_loads_extend() {
    let table = ".global .align 4 .b8 table[8] = {1, 255, 3};";
    let body = "cvt.u64.u32 %rd0, %t; add.u64 %rd0, %rd0, table; ld.global.nc.s8 %r0, [%rd0];";
    assert_eq!(launch(&module(table, body), 1, 5).unwrap(), [1, u32::MAX, 3, 0, 0]);
    let fault = launch(&module(table, body), 1, 9).unwrap_err();
    assert!(fault.to_string().contains("8 bytes into an array of 8"), "{fault}");
}

#[test]
fn each_thread_has_its_own_local_memory() {
    let body = ".local .align 16 .b8 depot[16];
        mov.u64 %rd0, depot; cvta.local.u64 %rd1, %rd0;
        st.v4.b32 [%rd1], {1, 2, %t, 4}; bar.sync 0; ld.local.v2.b32 {%r0, _}, [%rd0+8];";
    assert_gives(40, body, |thread| thread);
}

#[test]
fn each_block_starts_with_garbage_in_shared_memory() {
    let dynamic = ".extern .shared .align 16 .b8 dynamic[];";
    let body = "cvta.shared.u64 %rd0, dynamic; ld.u8 %r0, [%rd0+63]; st.u8 [%rd0+63], 1;";
    assert_eq!(launch(&module(dynamic, body), 2, 1).unwrap(), [u32::from(GARBAGE); 2]);
    let beyond = launch(&module(dynamic, "st.shared.u8 [dynamic+64], 1;"), 1, 1);
    assert_eq!(beyond.unwrap_err().kind, IllegalAddress);
}

#[test]
fn atomics_take_turns() {
    let with = |atomic| {
        format!(".shared .b32 word; st.shared.b32 [word], 0; bar.sync 0; atom.shared.{atomic};")
    };
    assert_gives(70, &with("add.u32 %r0, [word], 2"), |thread| 2 * thread);
    assert_gives(70, &with("inc.u32 %r0, [word], 4"), |thread| thread % 5);
    assert_gives(70, &with("cas.b32 %r0, [word], 0, 6"), |thread| if thread == 0 { 0 } else { 6 });
    assert_gives(2, &with("min.s32 %r0, [word], -1"), |thread| 0_u32.wrapping_sub(thread));
}

#[test]
fn an_access_must_lie_inside_one_array_of_its_space() {
    let arrays = ".shared .align 8 .b8 a[12]; .shared .align 8 .b8 b[12];";
    for (access, cause) in [
        ("ld.global.b32 %r0, [%own+4];", "thread 39 reaches 4 bytes at global"),
        ("st.b32 [%own+-4], 0;", "thread 0 reaches 4 bytes at generic"),
        ("atom.add.u32 %r0, [%own+8], 1;", "thread 38"),
        ("ld.shared.b64 %rd0, [a+8];", "8 bytes into an array of 12"),
        ("st.shared.b8 [a+16], 0;", "16 bytes into an array of 12"),
        ("ld.shared.b32 %r0, [%own];", "at shared address"),
        ("cvta.shared.u64 %rd0, a; ld.global.b32 %r0, [%rd0];", "at global address"),
        ("ld.param.b32 %r0, [words+8];", "at param address"),
    ] {
        assert_faults(40, &format!("{arrays} {access}"), IllegalAddress, cause);
    }
    assert_gives(40, "setp.eq.u32 %p0, %t, 0; @%p0 ld.b32 %r0, [%own+156];", |_| 0);
}

#[test]
fn an_access_must_be_aligned_to_its_whole_size() {
    assert_faults(2, "ld.b16 %rs0, [%own+1];", MisalignedAddress, "thread 0");
    let underaligned = ".shared .align 8 .b8 a[32]; ld.shared.v2.b64 {%rd0, %rd1}, [a];";
    assert_faults(1, underaligned, MisalignedAddress, "reaches 16 bytes");
}
