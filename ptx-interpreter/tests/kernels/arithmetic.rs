//! The corners in which PTX differs from Rust.

use crate::assert_gives;

#[track_caller]
fn check(cases: &[(&str, u32)]) {
    cases.iter().for_each(|&(body, expected)| assert_gives(1, body, |_| expected));
}

#[test]
fn shifts_clamp_and_fields_extend() {
    check(&[
        ("shl.b32 %r0, 1, 32;", 0),
        ("shr.u32 %r0, -1, 33;", 0),
        ("shr.s32 %r0, -8, 200;", u32::MAX),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3),
        ("shf.r.clamp.b32 %r0, 1, 7, 40;", 7),
        ("bfe.u32 %r0, 0xabcd, 4, 8;", 0xbc),
        ("bfe.s32 %r0, 0xabcd, 4, 8;", 0xffff_ffbc),
        ("bfe.s32 %r0, -1, 4, 0;", 0),
        ("bfe.s32 %r0, 0x80000000, 28, 8;", 0xffff_fff8),
        ("prmt.b32 %r0, 0x33221100, 0x77665584, 0x1c70U;", 0x11ff_7700),
        ("clz.b64 %r0, 1;", 63),
    ]);
}

#[test]
fn integers_wrap_widen_and_carry() {
    check(&[
        ("div.s32 %r0, 0x80000000, -1;", 0x8000_0000),
        ("rem.s32 %r0, -7, 4;", -3_i32 as u32),
        ("mul.hi.s32 %r0, -2, 3;", u32::MAX),
        ("mul.hi.u32 %r0, -2, 3;", 2),
        ("mul.wide.s32 %rd0, -2, 3; mov.b64 {_, %r0}, %rd0;", u32::MAX),
        ("cvt.s8.s32 %rs0, 0x180; cvt.u32.u16 %r0, %rs0;", 0xff80),
        ("add.s32 %r1, 0, -1; cvt.u64.u32 %rd0, %r1; mov.b64 {_, %r0}, %rd0;", 0),
        ("mov.b32 %r1, -1; add.cc.u32 %r1, %r1, 1; addc.u32 %r0, %r1, 5;", 6),
        ("sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 9, 2;", 6),
    ]);
}

#[test]
fn floats_round_once_and_order_their_zeros() {
    check(&[
        // (1 + 2^-23)² - (1 + 2^-22) is 2^-46, which a rounded product loses.
        ("fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x2880_0000),
        ("mul.rn.f32 %r0, 0f00000003, 0f3F000000;", 2),
        ("add.rn.f32 %r0, 0fFFC00001, 0f3F800000;", 0x7fff_ffff),
        ("min.f32 %r0, 0f00000000, 0f80000000;", 0x8000_0000),
        ("max.f32 %r0, 0f00000000, 0f80000000;", 0),
        ("max.f32 %r0, 0f7FC00000, 0fBF800000;", 0xbf80_0000),
        ("copysign.f32 %r0, 0f80000000, 0f40000000;", 0xc000_0000),
        ("setp.ne.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p0;", 2),
        ("setp.neu.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p0;", 1),
    ]);
}

#[test]
fn conversions_saturate() {
    check(&[
        ("cvt.rzi.s32.f32 %r0, 0f7F800000;", 0x7fff_ffff),
        ("cvt.rzi.u32.f32 %r0, 0fBF800000;", 0),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0),
        ("cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 0x8000_0000),
        ("cvt.rni.f32.f32 %r0, 0f40200000;", 2.0_f32.to_bits()),
        ("cvt.rn.f32.u32 %r0, 16777217;", 16_777_216.0_f32.to_bits()),
    ]);
}
