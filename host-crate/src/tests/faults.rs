//! Every driver call fails in turn, once for the moment and once for good.

use std::cell::Cell;

use super::{Rig, counting, settings};
use crate::{Bins, Combine, Engine, Error, Isosurface, Order, Placement, Result, Scan, input};

pub(super) const UNKNOWN_ERROR: u32 = 999;
const OUT_OF_MEMORY: u32 = 2;
const ILLEGAL_ADDRESS: u32 = 700;

/// Runs `scenario` once for each driver call that it makes and each way in which that can fail.
/// `judge` sees each outcome, and nothing may be left running, be freed too soon, or leak.
fn fail_each_call<R>(scenario: impl Fn(&Rig) -> R, judge: impl Fn(&Rig, R)) {
    let clean = Rig::new();
    judge(&clean, scenario(&clean));
    let calls = clean.fake.state().calls.clone();
    for (call, code) in failures(&calls) {
        let rig = Rig::new();
        rig.fake.state().failure = Some((call, code));
        let outcome = scenario(&rig);
        assert!(
            !rig.fake.state().is_using_host_memory(),
            "after {} failed with {code}",
            calls[call]
        );
        judge(&rig, outcome);
        rig.finish();
    }
}

/// The number of each of `calls`, with a code that fails it for the moment and one that does for good.
pub(super) fn failures(calls: &[&str]) -> impl Iterator<Item = (usize, u32)> {
    // Asking for one attribute is like asking for any other.
    let distinct = (0..calls.len()).filter(|&call| {
        call == 0 || calls[call - 1] != "cuDeviceGetAttribute" || calls[call] != calls[call - 1]
    });
    distinct.flat_map(|call| {
        let short_of_memory = calls[call].contains("Alloc") || calls[call].contains("Register");
        let passing = if short_of_memory { OUT_OF_MEMORY } else { UNKNOWN_ERROR };
        [(call, passing), (call, ILLEGAL_ADDRESS)]
    })
}

/// The failure that was planted gives an error which blames the GPU, at the latest from the next
/// wait, and nothing else gives one.
fn assert_typed<T>(rig: &Rig, outcome: &Result<T>) {
    let (planted, call) = {
        let state = rig.fake.state();
        (state.failure, state.failure.and_then(|(call, _)| state.calls.get(call).copied()))
    };
    // Memory is asked for again once the pools have been emptied.
    let is_retried = matches!(planted, Some((_, OUT_OF_MEMORY)));
    match outcome {
        Err(error) => {
            assert!(planted.is_some(), "{error}");
            assert!(!matches!(error, Error::Invalid(_) | Error::LengthMismatch(..)), "{error}");
        }
        Ok(_) if call.is_none() || is_retried => {}
        Ok(_) => assert!(rig.gpu.wait().is_err(), "the failure of {call:?} was lost: {planted:?}"),
    }
}

fn right_or_typed(expected: Vec<u32>) -> impl Fn(&Rig, Result<Vec<u32>>) {
    move |rig, outcome| {
        assert_typed(rig, &outcome);
        assert!(outcome.is_err() || outcome.as_ref() == Ok(&expected));
    }
}

#[test]
fn through_uploads_queued_work_and_downloads() {
    let data = counting(0, 70_000);
    let scenario = |engine: &Engine| {
        let result = engine.with_new_stream()?.eval_on_device(input(&engine.upload(&data)?) + 1)?;
        let mut pinned = engine.pinned(data.len())?;
        engine.copy(&mut pinned, &result)?;
        engine.download(&engine.upload(&pinned)?)
    };
    fail_each_call(|rig| scenario(&rig.gpu), right_or_typed(counting(1, 70_000)));
}

#[test]
fn through_transfers_that_reuse_their_slots() {
    let data = counting(0, 700_000);
    fail_each_call(|rig| rig.gpu.download(&rig.gpu.upload(&data)?), right_or_typed(data.clone()));
}

#[test]
fn through_a_profiled_expression() {
    let data = counting(0, 40_000);
    fail_each_call(
        |rig| rig.gpu.profile(|engine| engine.eval(input(&data) + 1))?.0,
        right_or_typed(counting(1, 40_000)),
    );
}

#[test]
fn under_auto_the_cpu_takes_over() {
    let (data, expected) = (counting(0, 520_000), counting(1, 520_000));
    fail_each_call(
        |rig| rig.auto.eval(input(&data) + 1),
        |rig, outcome| {
            assert!(outcome.as_ref() == Ok(&expected));
            assert!(rig.warnings.lock().len() <= 1);
        },
    );
}

#[test]
fn an_update_is_whole_or_says_that_it_is_not_and_is_never_applied_twice() {
    let scenario = |rig: &Rig| {
        let mut data = vec![0_u32; 520_000];
        (rig.auto.update(&mut data, |x| x + 1), data)
    };
    fail_each_call(scenario, |_, (outcome, data)| match outcome {
        Ok(()) => assert!(data.iter().all(|&element| element == 1)),
        Err(error) => assert!(
            matches!(error, Error::PartlyUpdated(_)) && data.iter().all(|&element| element <= 1)
        ),
    });
}

#[test]
fn device_data_that_the_cpu_updates_is_whole_or_says_that_it_is_not() {
    let (old, new) = (counting(0, 520_000), counting(1, 520_000));
    let scenario = |rig: &Rig| {
        let mut data = rig.gpu.upload(&old).ok()?;
        let outcome = rig.auto.on(Placement::Cpu).update(&mut data, |x| x + 1);
        Some((outcome, rig.gpu.download(&data).ok()?))
    };
    fail_each_call(scenario, |_, seen| match seen {
        Some((Ok(()), data)) => assert!(data == new),
        Some((Err(error), data)) => {
            assert!(matches!(error, Error::PartlyUpdated(_)) || data == old)
        }
        None => {}
    });
}

#[test]
fn a_sort_in_place_that_fails_leaves_the_keys_or_says_that_it_has_not() {
    let keys: Vec<u32> = counting(1, 70_000).into_iter().rev().collect();
    let scenario = |rig: &Rig| {
        let mut data = keys.clone();
        (rig.gpu.sort_in_place(&mut data, Order::Ascending), data)
    };
    let said_so = Cell::new(false);
    fail_each_call(scenario, |rig, (outcome, data)| {
        assert_typed(rig, &outcome);
        match outcome {
            Err(Error::PartlyUpdated(_)) => said_so.set(true),
            Err(_) => assert!(data == keys),
            Ok(()) => {}
        }
    });
    assert!(said_so.get());
}

#[test]
fn through_a_reduction() {
    let data = counting(0, 40_000);
    let scenario = |engine: &Engine| {
        Ok((engine.sum(input(&data))?, engine.sum(input(&engine.upload(&data)?))?))
    };
    fail_each_call(|rig| scenario(&rig.gpu), |rig, outcome| assert_typed(rig, &outcome));
}

#[test]
fn through_a_sort() {
    let keys = counting(0, 70_000);
    fail_each_call(
        |rig| rig.gpu.sort(input(&keys), Order::Ascending),
        |rig, outcome| assert_typed(rig, &outcome),
    );
}

#[test]
fn through_a_scan_a_selection_and_a_histogram() {
    let data = counting(0, 40_000);
    let scenario = |engine: &Engine| {
        let x = input(&data);
        engine.scan(&x, Scan::Inclusive(Combine::Sum))?;
        engine.filter_on_device(&x, x.lt(7))?;
        engine.histogram(&x, Bins::Edges(&[0.0, 7.0]))
    };
    fail_each_call(|rig| scenario(&rig.gpu), |rig, outcome| assert_typed(rig, &outcome));
}

#[test]
fn a_failure_in_a_drop_is_reported_once_by_the_next_wait() {
    let rig = Rig::with(settings(), Engine::builder().naive(true));
    let on_device = rig.gpu.upload(&[1_u32]).unwrap();
    // A drop waits for the stream, and then frees the memory.
    let freeing = rig.fake.state().calls.len() + 1;
    rig.fake.state().failure = Some((freeing, UNKNOWN_ERROR));
    drop(on_device);
    assert_eq!(rig.gpu.wait(), Err(Error::Driver { call: "cuMemFree_v2", code: UNKNOWN_ERROR }));
    assert_eq!(rig.gpu.wait(), Ok(()));
}

#[test]
fn through_a_surface() {
    let samples = counting(0, 40 * 40 * 40);
    let scenario = |rig: &Rig| rig.gpu.surface(Isosurface::new(input(&samples), [40; 3], 999.5));
    fail_each_call(scenario, |rig, outcome| assert_typed(rig, &outcome));
}
