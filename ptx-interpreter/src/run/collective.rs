//! Shuffles, votes and matches, once their lanes have met.

use std::array::from_fn;

use super::warp::GARBAGE_WORD;
use crate::code::{Collective, Mask, Row, Shuffle, lanes, low_bits, mask_of};

/// Each lane's result, given the instruction's operands by number.
pub fn exchange<'r>(kind: Collective, operand: impl Fn(usize) -> &'r Row, active: Mask) -> Row {
    let values = operand(0);
    let vote = |result: fn(Mask, Mask) -> Mask| {
        let votes = mask_of(values);
        operand(1).map(|members| members as Mask & active).map(|it| result(votes & it, it).into())
    };
    let matching = |bits, result: fn(Mask, Mask) -> Mask| {
        from_fn(|lane| {
            let members = operand(1)[lane] as Mask & active;
            let is_same = |&other: &usize| (values[other] ^ values[lane]) & low_bits(bits) == 0;
            let same = lanes(members).filter(is_same).fold(0, |mask, other| mask | 1 << other);
            result(same, members).into()
        })
    };
    match kind {
        Collective::Sync => unreachable!("it has no result"),
        Collective::Ballot => vote(|ayes, _| ayes),
        Collective::All => vote(|ayes, members| (ayes == members).into()),
        Collective::Any => vote(|ayes, _| (ayes != 0).into()),
        Collective::MatchAny(bits) => matching(bits, |same, _| same),
        Collective::MatchAll(bits) => {
            matching(bits, |same, members| if same == members { members } else { 0 })
        }
        Collective::Shuffle(mode) => {
            let [offsets, controls, members] = [1, 2, 3].map(operand);
            from_fn(|lane| {
                let from = source(mode, lane as i32, offsets[lane] as i32, controls[lane] as i32);
                let takes_part = (members[lane] as Mask & active) >> from & 1 == 1;
                if takes_part { values[from] } else { GARBAGE_WORD }
            })
        }
    }
}

/// The lane from which `lane` reads. `control` holds a clamp, and above it a mask of segments.
fn source(mode: Shuffle, lane: i32, offset: i32, control: i32) -> usize {
    let (offset, clamp, segment) = (offset & 31, control & 31, control >> 8 & 31);
    let (first, limit) = (lane & segment, lane & segment | clamp & !segment);
    let from = match mode {
        Shuffle::Up => Some(lane - offset).filter(|&from| from >= limit),
        Shuffle::Down => Some(lane + offset).filter(|&from| from <= limit),
        Shuffle::Butterfly => Some(lane ^ offset).filter(|&from| from <= limit),
        Shuffle::Index => Some(first | offset & !segment).filter(|&from| from <= limit),
    };
    from.unwrap_or(lane) as usize
}
