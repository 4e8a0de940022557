//! Every driver call of a whole program under `Auto` fails in turn.

use super::faults::failures;
use super::{Rig, samples, tensor};
use crate::{Bins, Dtype, Engine, Error, Placement, Result, Tensor};

/// Enough that the planner is asked.
const LEN: usize = 8000;

/// A map, a selection and a sort.
fn sorted<'a>(x: &Tensor<'a>) -> Tensor<'a> {
    (x * 2.0 + 1.0).filter(x.gt(0.5)).sort(0)
}

/// A scan, a gather, a histogram and reductions, one of which reads the input again.
fn summary<'a>(x: &Tensor<'a>, sorted: &Tensor<'a>) -> Tensor<'a> {
    let sums = sorted.cumsum(0);
    let (counts, _) = sums.take(&(Tensor::arange(500) * 7)).histogram(Bins::Even(8));
    counts.cast(Dtype::F64) * sums.mean(..) + (x - sums.mean(..)).max(..)
}

fn bits(engine: &Engine, tensor: &Tensor<'_>) -> Result<Vec<u64>> {
    Ok(engine.to_vec::<f64>(tensor)?.into_iter().map(f64::to_bits).collect())
}

/// Runs `scenario` on the GPU, and again for each driver call that it makes and each way in which
/// that can fail. It is given the input and the right answer.
fn fail_each_call(is_warm: bool, scenario: impl Fn(&Rig, &Tensor<'_>, &[u64])) {
    let (data, cpu) = (samples(LEN), Engine::new().on(Placement::Cpu));
    let program = |engine: &Engine, x: &Tensor<'_>| bits(engine, &summary(x, &sorted(x))).unwrap();
    let expected = program(&cpu, &tensor(&data));

    let run = |failure: Option<(usize, u32)>| {
        let rig = Rig::interpreted(Engine::builder());
        if is_warm {
            assert_eq!(program(&rig.gpu, &tensor(&data)), expected);
        }
        let first = rig.fake.state().calls.len();
        rig.fake.state().failure = failure.map(|(call, code)| (first + call, code));
        let x = Tensor::from_vec(data.clone(), [LEN]).unwrap();
        scenario(&rig, &x, &expected);
        assert!(!rig.fake.state().is_using_host_memory(), "{failure:?}");
        let calls = rig.fake.state().calls[first..].to_vec();
        let warnings = rig.warnings.lock().len();
        assert!(warnings <= usize::from(failure.is_some()), "{failure:?}");

        // Whatever has happened to the GPU, the input is whole, and serves another program.
        assert!(rig.auto.to_vec::<f32>(&x).unwrap() == data, "{failure:?}");
        assert_eq!(program(&rig.auto, &x), expected, "{failure:?}");
        drop(x);
        rig.finish();
        (calls, warnings)
    };
    let (calls, _) = run(None);
    let count = |name| calls.iter().filter(|call| call.starts_with(name)).count();
    assert!(count("cuLaunchKernel") >= 6, "the GPU was hardly used: {calls:?}");
    assert_eq!(count("cuModuleLoad") == 0, is_warm, "{calls:?}");
    let fallbacks: usize = failures(&calls).map(|failure| run(Some(failure)).1).sum();
    assert!(fallbacks >= calls.len() / 2, "only {fallbacks} of the failures were met");
}

fn the_cpu_takes_over(rig: &Rig, x: &Tensor<'_>, expected: &[u64]) {
    let (answer, failure) = (bits(&rig.auto, &summary(x, &sorted(x))), rig.fake.state().failure);
    assert_eq!(answer.as_deref(), Ok(expected), "{failure:?}");
}

#[test]
fn on_a_warm_gpu_the_cpu_takes_over() {
    fail_each_call(true, the_cpu_takes_over);
}

#[test]
fn on_a_cold_gpu_the_cpu_takes_over() {
    fail_each_call(false, the_cpu_takes_over);
}

#[test]
fn only_what_was_left_on_the_gpu_can_be_lost() {
    fail_each_call(true, |rig, x, expected| {
        let sorted = sorted(x);
        rig.auto.evaluate(&[&sorted]).unwrap();
        let summary = summary(x, &sorted);
        let is_right = |answer: Result<Vec<u64>>| match answer {
            Ok(answer) => answer == expected,
            Err(error) => matches!(error, Error::GpuLost(_)) && rig.fake.state().fault.is_some(),
        };
        let (answer, failure) = (bits(&rig.auto, &summary), rig.fake.state().failure);
        assert!(is_right(answer.clone()), "{failure:?} gave {answer:?}");
        if answer.is_err() {
            assert!(is_right(bits(&rig.auto, &summary)), "{failure:?}");
        }
    });
}
