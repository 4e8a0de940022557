//! Threads that meet, and threads that never do.

use ptx_interpreter::FaultKind::{Deadlock, IllegalInstruction};
use ptx_interpreter::GARBAGE;

use crate::{assert_faults, assert_gives, launch, module};

#[test]
fn shuffles_stay_within_their_segments() {
    let up = |t| if t % 32 < 3 { t } else { t - 3 };
    assert_gives(64, "shfl.sync.up.b32 %r0, %t, 3, 0, -1;", up);
    let down = |t| if t % 8 < 6 { t + 2 } else { t };
    assert_gives(64, "shfl.sync.down.b32 %r0, %t, 2, 0x181f, -1;", down);
    assert_gives(64, "shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", |t| t ^ 5);
    assert_gives(64, "shfl.sync.idx.b32 %r0, %t, 37, 31, -1;", |t| t / 32 * 32 + 5);
    assert_gives(5, "shfl.sync.idx.b32 %r0, %t, 5, 31, -1;", |_| u32::from_ne_bytes([GARBAGE; 4]));
}

#[test]
fn votes_and_matches_count_the_lanes_that_exist() {
    let vote = |text| format!("setp.lt.u32 %p0, %t, 35; {text}");
    let ballot = vote("vote.sync.ballot.b32 %r0, %p0, -1;");
    assert_gives(40, &ballot, |t| if t < 32 { u32::MAX } else { 0b111 });
    let all = vote("vote.sync.all.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1;");
    assert_gives(40, &all, |t| (t < 32).into());
    assert_gives(35, &all, |_| 1);
    assert_gives(8, "rem.u32 %r1, %t, 4; match.any.sync.b32 %r0, %r1, -1;", |t| 0x11 << (t % 4));
    let same = "min.u32 %r1, %t, 32; match.all.sync.b32 %r0, %r1, -1;";
    assert_gives(36, same, |t| if t < 32 { 0 } else { 0b1111 });
}

#[test]
fn a_shuffle_waits_for_lanes_that_are_later_in_the_code() {
    let detour = "mov.b32 %r1, %t; setp.eq.u32 %p0, %t, 9; @%p0 bra aside;
        back: shfl.sync.idx.b32 %r0, %r1, 9, 31, -1; bra done;
        aside: mov.b32 %r1, 500; bra back;
        done:";
    assert_gives(32, detour, |_| 500);
}

#[test]
fn a_barrier_waits_for_every_thread_that_has_not_exited() {
    let reverse = ".shared .align 4 .b8 array[280];
        setp.ge.u32 %p0, %t, 70; @%p0 exit;
        mad.lo.u32 %r1, %t, 4, array; st.shared.b32 [%r1], %t;
        bar.sync 0;
        mad.lo.u32 %r1, %t, -4, array; ld.shared.b32 %r0, [%r1+276];";
    assert_gives(100, reverse, |t| 69_u32.saturating_sub(t));
}

#[test]
fn a_thread_may_spin_until_a_later_one_of_its_block_writes() {
    for writer in [1, 63] {
        let wait = format!(
            "setp.eq.u32 %p0, %t, {writer}; @%p0 bra write;
            spin: ld.volatile.global.b32 %r0, [%all]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;
            write: mov.b32 %r0, 8; st.volatile.global.b32 [%all], %r0;"
        );
        assert_gives(64, &wait, |_| 8);
    }
}

#[test]
fn waiting_for_ever_is_a_fault() {
    let apart = "setp.eq.u32 %p0, %t, 0; @%p0 bar.sync 0; bar.warp.sync -1;";
    assert_faults(32, apart, Deadlock, "thread 1 waits for lanes");
    assert_faults(64, "spin: bar.sync 0; bra spin;", Deadlock, "loops without end");
    assert_faults(32, "bar.warp.sync 3;", IllegalInstruction, "thread 2 is not in its own");

    let for_next_block =
        "spin: atom.cas.b32 %r0, [%all+4], 1, 2; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;";
    assert_eq!(launch(&module("", for_next_block), 2, 1).unwrap_err().kind, Deadlock);
}
