//! What the engine sees of the interpreter behind the fake driver.

use super::fake::{Fake, Settings};
use crate::own::Shape;
use crate::plan::Machine;
use crate::{Engine, Error, Placement, input};

fn gpu() -> Engine {
    Engine::builder().machine(Machine::h100()).build().on(Placement::Gpu)
}

/// Runs `body` on one thread, with `%array` pointing to a word on the device, and fetches that.
fn run(body: &str) -> crate::Result<Vec<u32>> {
    let ptx = format!(
        ".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry probe(\n.param .u64 array\n)\n\
         {{\n.reg .b64 %array;\nld.param.u64 %array, [array];\n{body}\n}}\n"
    );
    let (_fake, engine) = (Fake::install(Settings::interpreted()), gpu());
    let (kernel, mut word) =
        (engine.load_kernel::<(*mut u32,)>(&ptx, "probe")?, engine.upload(&[0])?);
    // SAFETY: the interpreter checks every access.
    unsafe { kernel.launch(&engine, Shape::new(1, 1), (&mut word,)) }?;
    engine.download(&word)
}

#[test]
fn a_kernels_fault_ends_the_context() {
    assert_eq!(run("st.b32 [%array], 7;"), Ok(vec![7]));
    for (body, code) in [
        ("st.b32 [%array+-4], 7;", 700),
        ("spin: bra spin;", 702),
        ("st.b32 [%array+2], 7;", 716),
        ("trap;", 719),
    ] {
        let outcome = run(body);
        let is_named = |cause: &str| cause.contains(crate::error::describe(code));
        assert!(matches!(&outcome, Err(Error::GpuLost(cause)) if is_named(cause)), "{outcome:?}");
    }
}

#[test]
fn an_unknown_instruction_is_refused_when_it_is_loaded() {
    assert!(matches!(run("ret; brkpt;"), Err(Error::Kernel { name, .. }) if name == "probe"));
}

#[test]
fn any_call_around_an_interpreted_kernel_can_fail() {
    let values: Vec<u32> = (0..5000).collect();
    let sum = |failure| {
        let fake = Fake::install(Settings::interpreted());
        fake.state().failure = failure;
        let sum = gpu().sum(input(&values) * 2);
        let state = fake.state();
        assert!(state.misuses.is_empty() && state.holds_nothing(), "{failure:?}");
        (sum, state.calls.len())
    };
    let (expected, calls) = sum(None);
    assert_eq!(expected, Ok(4999 * 5000));
    let outcomes: Vec<_> = (0..calls).map(|call| sum(Some((call, 719))).0).collect();
    assert!(outcomes.iter().any(Result::is_err));
    assert!(outcomes.iter().all(|outcome| outcome.is_err() || *outcome == expected));
}

#[test]
fn the_callers_current_context_is_left_as_it_was() {
    let values: Vec<u32> = (0..5000).collect();
    let calls_made = |callers: usize, failure| {
        let fake = Fake::install(Settings::interpreted());
        fake.state().failure = failure;
        let (callers, mut current) =
            (std::ptr::without_provenance_mut(callers), std::ptr::null_mut());
        let mut assert_is_current = || {
            // SAFETY: the pointer is to a local.
            unsafe { cust::sys::cuCtxGetCurrent(&mut current) };
            assert_eq!(current, callers, "{failure:?}");
        };
        // SAFETY: the fake only remembers the handle.
        unsafe { cust::sys::cuCtxSetCurrent(callers) };

        let engine = gpu();
        let resident = engine.upload(&values);
        assert_is_current();
        let sum = engine.sum(input(&values) * 2);
        assert!(failure.is_some() || sum == Ok(4999 * 5000));
        assert_is_current();
        drop((resident, engine));
        assert_is_current();
        fake.state().calls.len()
    };
    // No context, and another library's.
    for callers in [0, 0xca11] {
        for call in 0..calls_made(callers, None) {
            calls_made(callers, Some((call, 999)));
        }
    }
}
