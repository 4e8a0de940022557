//! Users' kernels and graphs keep the streams' order, own what they need, and are named in errors.

use super::{Rig, counting};
use crate::driver::fake::Settings;
use crate::own::{ByValue, Graph, Kernel, Shape};
use crate::{DeviceVec, Engine, Error};

const PTX: &str = ".entry affine(.param .b8 from[16], .param .b8 to[8], .param .b8 terms[16]) {}";

type Affine = Kernel<(&'static [u32], *mut u32, ByValue<[u64; 2]>)>;

/// Stands in for `to = factor * from + addend`.
unsafe fn affine(_: &str, words: &[u64]) {
    let &[from, len, to, factor, addend] = words else { panic!("wrong arguments: {words:?}") };
    for index in 0..len as usize {
        // SAFETY: these tests launch it only on arrays of one length.
        unsafe {
            *(to as *mut u32).add(index) =
                factor as u32 * *(from as *const u32).add(index) + addend as u32
        };
    }
}

fn rig() -> Rig {
    Rig::with(Settings { kernels: affine, devices: 2, ..Settings::default() }, Engine::builder())
}

fn load(engine: &Engine) -> Affine {
    engine.load_kernel(PTX, "affine").unwrap()
}

/// A graph of `data = 3 * (data + 1)`, which alone holds its kernel and its scratch array.
fn capture(engine: &Engine, data: &mut DeviceVec<u32>) -> crate::Result<Graph> {
    let kernel: Affine = engine.load_kernel(PTX, "affine")?;
    let mut scratch = engine.upload(&*data)?;
    engine.capture(|graph| {
        graph.launch(&kernel, Shape::new(1, 32), (&*data, &mut scratch, ByValue([1, 1])))?;
        graph.launch(&kernel, Shape::new(1, 32), (&scratch, data, ByValue([3, 0])))
    })
}

#[test]
fn a_launch_is_ordered_with_other_streams() {
    let rig = rig();
    {
        let (kernel, other) = (load(&rig.gpu), rig.gpu.with_new_stream().unwrap());
        let first = rig.gpu.upload(&counting(0, 8)).unwrap();
        // A copy within the device stays queued.
        let (from, mut to) = (rig.gpu.upload(&first).unwrap(), rig.gpu.upload(&first).unwrap());
        let arguments = (from.slice(5..), to.slice_mut(1..4), ByValue([10, 1]));
        // SAFETY: both parts have three elements.
        unsafe { kernel.launch(&other, Shape::new(1, 32), arguments) }.unwrap();
        drop(from);
        assert_eq!(rig.gpu.download(&to).unwrap(), [0, 51, 61, 71, 4, 5, 6, 7]);
    }
    rig.finish();
}

#[test]
fn a_graph_owns_its_arrays_and_claims_them_at_each_replay() {
    let rig = rig();
    {
        let mut data = rig.gpu.upload(&[0, 1]).unwrap();
        let mut graph = capture(&rig.gpu, &mut data).unwrap();
        let bystander = rig.gpu.upload(&[7, 7]).unwrap();
        assert_eq!(rig.gpu.download(&data).unwrap(), [0, 1]);
        for _ in 0..2 {
            // SAFETY: its arrays have one length, and there is no other thread.
            unsafe { graph.replay(&rig.gpu.with_new_stream().unwrap()) }.unwrap();
        }
        drop(graph);
        rig.gpu.trim();
        assert_eq!(rig.gpu.download(&data).unwrap(), [12, 21]);
        assert_eq!(rig.gpu.download(&bystander).unwrap(), [7, 7]);
        assert_eq!(rig.fake.state().count("cuLaunchKernel"), 0);
    }
    rig.finish();
}

#[test]
fn a_failure_at_any_call_of_a_graph_leaks_nothing() {
    for call in 0.. {
        let rig = rig();
        let mut data = rig.gpu.upload(&[0, 1]).unwrap();
        let failing = rig.fake.state().calls.len() + call;
        rig.fake.state().failure = Some((failing, 1));
        // SAFETY: its arrays have one length, and there is no other thread.
        let replay = |mut graph: Graph| unsafe { graph.replay(&rig.gpu) };
        let outcome = capture(&rig.gpu, &mut data).and_then(replay);
        let outcome = outcome.and_then(|()| rig.gpu.download(&data));
        let reached = rig.fake.state().calls.len() > failing;
        assert_eq!(outcome.ok(), (!reached).then(|| vec![3, 6]), "call {call}");
        rig.fake.state().failure = None;
        drop(data);
        rig.finish();
        if !reached {
            break;
        }
    }
}

#[test]
fn errors_name_the_kernel() {
    let rig = rig();
    let kernel = load(&rig.gpu);
    let (from, mut to) = (rig.gpu.upload(&[1]).unwrap(), rig.gpu.upload(&[0]).unwrap());
    // SAFETY: the arrays have one length.
    let mut launch = |engine, threads| unsafe {
        kernel.launch(engine, Shape::new(1, threads), (&from, &mut to, ByValue([1, 0])))
    };
    let bad_shape = launch(&rig.gpu, 2048).unwrap_err().to_string();
    assert!(bad_shape.contains("`affine`") && bad_shape.contains("[2048, 1, 1]"), "{bad_shape}");
    let elsewhere = Engine::builder().device(1).build();
    let wrong_gpu = launch(&elsewhere, 32).unwrap_err().to_string();
    assert!(wrong_gpu.contains("`affine`") && wrong_gpu.contains("GPU 1"), "{wrong_gpu}");

    launch(&rig.gpu, 32).unwrap();
    let next = rig.fake.state().calls.len();
    rig.fake.state().failure = Some((next, 719));
    assert!(matches!(rig.gpu.wait(), Err(Error::GpuLost(cause)) if cause.contains("`affine`")));
}
