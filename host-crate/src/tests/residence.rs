//! What lies on the device between stages and between programs, and what happens when it is full.

use super::{Rig, samples, tensor};
use crate::driver::fake::Settings;
use crate::{Engine, Placement, Tensor};

const LEN: usize = 1 << 14;
const BYTES: usize = 4 * LEN;

fn downloads(rig: &Rig) -> usize {
    rig.fake.state().count("cuMemcpyDtoH")
}

/// Whether the CPU can read a tensor without a download. Its elements are to be `first` and on.
fn is_on_host(rig: &Rig, tensor: &Tensor<'_>, first: usize) -> bool {
    let before = downloads(rig);
    let elements = rig.auto.on(Placement::Cpu).to_vec::<u32>(tensor).unwrap();
    assert!(elements == super::counting(first as u32, LEN));
    downloads(rig) == before
}

/// Evaluates one more tensor than the device has room for, and has used the first again before.
fn assert_the_second_is_evicted(rig: Rig) {
    let tensors: Vec<_> =
        (0..4).map(|first| (Tensor::arange(LEN) + first).cast(crate::Dtype::U32)).collect();
    for number in [0, 1, 2, 0, 3] {
        rig.gpu.evaluate(&[&tensors[number]]).unwrap();
    }
    let on_host: Vec<_> = (0..4).map(|first| is_on_host(&rig, &tensors[first], first)).collect();
    assert_eq!(on_host, [false, true, false, false]);
    assert!(rig.fake.state().most_device_bytes < 4 * BYTES);
    drop(tensors);
    rig.finish();
}

#[test]
fn the_least_recently_used_tensor_leaves_a_full_device() {
    let settings = Settings { memory: 7 * BYTES / 2, ..Settings::interpreted() };
    assert_the_second_is_evicted(Rig::with(settings, Engine::builder()));
}

#[test]
fn the_least_recently_used_tensor_leaves_a_full_budget() {
    assert_the_second_is_evicted(Rig::interpreted(Engine::builder().device_budget(7 * BYTES / 2)));
}

#[test]
fn a_device_with_less_room_than_its_profile_says_still_serves() {
    let data = samples(128 * LEN);
    let program = |engine: &Engine| {
        let x = tensor(&data);
        let sums = x.cumsum(0);
        engine.item::<f32>(&(&x * sums.mean(..) + sums).sum(..))
    };
    let expected = program(&Engine::new().on(Placement::Cpu));
    // There is room for neither the input nor its sums, for one of them, and for both.
    for memory in [96 * BYTES, 208 * BYTES, 384 * BYTES] {
        let rig = Rig::with(Settings { memory, ..Settings::interpreted() }, Engine::builder());
        assert_eq!(program(&rig.gpu), expected, "{memory} bytes");
        rig.finish();
    }
}

#[test]
fn a_selections_length_stays_on_the_device_until_it_is_asked_for() {
    let (rig, data) = (Rig::interpreted(Engine::builder()), samples(1000));
    let on_device = rig.gpu.upload(&data).unwrap();
    let x = Tensor::from_slice(&on_device, [data.len()]).unwrap();
    let kept = x.filter(x.gt(0.25));
    rig.auto.evaluate(&[&kept]).unwrap();
    assert!(rig.launches() > 0 && rig.fake.state().is_busy() && downloads(&rig) == 0);

    let len = data.iter().filter(|&&x| x > 0.25).count();
    for _ in 0..2 {
        assert_eq!(rig.auto.shape(&kept).unwrap(), [len]);
        assert_eq!(downloads(&rig), 1);
    }
}

#[test]
fn a_value_that_nobody_holds_is_never_written() {
    let rig = Rig::interpreted(Engine::builder());
    let total = {
        let x = Tensor::arange(LEN) * 3 + 1;
        (&x - x.max(..)).sum(..)
    };
    let len = LEN as i64;
    assert_eq!(rig.gpu.item::<i64>(&total), Ok(-3 * len * (len - 1) / 2));
    assert_eq!(rig.launches(), 2);
    let allocations = rig.fake.state().allocations.clone();
    assert!(allocations.iter().all(|&bytes| bytes < BYTES), "{allocations:?}");
}

#[test]
fn an_input_that_programs_keep_reading_is_uploaded_for_good() {
    let (rig, data) = (Rig::interpreted(Engine::builder()), samples(LEN));
    let x = tensor(&data);
    let uploaded = |level: f32| {
        let (count, profile) =
            rig.gpu.profile(|gpu| gpu.item::<i64>(&x.gt(level).sum(..))).unwrap();
        assert_eq!(count, Ok(data.iter().filter(|&&x| x > level).count() as i64));
        profile.plan.unwrap().stages[0].uploaded_bytes as usize
    };
    assert_eq!([0.1, 0.2, 0.3, 0.4, 0.5].map(uploaded), [BYTES, BYTES, BYTES, 0, 0]);
}

#[test]
fn small_inputs_go_up_together_before_the_first_kernel() {
    let (rig, data) = (Rig::interpreted(Engine::builder()), samples(3000));
    let waits = |later_inputs: bool| {
        let run = |engine: &Engine| {
            let [a, b, c] = [0, 1000, 2000].map(|start| tensor(&data[start..][..1000]));
            let [b, c] = if later_inputs { [b, c] } else { [0.5_f32, 0.25].map(Tensor::scalar) };
            engine.to_vec::<f32>(&((a.cumsum(0) * b).cumsum(0) * c).cumsum(0)).unwrap()
        };
        // The first run compiles.
        let counts = [(); 2].map(|()| {
            assert_eq!(run(&rig.gpu), run(&rig.gpu.on(Placement::Cpu)));
            rig.fake.state().count("cuStreamSynchronize")
        });
        counts[1] - counts[0]
    };
    assert_eq!(waits(true), waits(false));
}
