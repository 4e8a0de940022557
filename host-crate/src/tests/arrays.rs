//! `NdArray`s that have been put on the GPU, and those that another library has there too.

use std::sync::Arc;

use super::{Rig, counting};
use crate::driver::fake::Settings;
use crate::tensor::{NdArray, RawArray, Sharing, Ufunc};
use crate::{Dtype, Engine, Error, Op, Tensor, input, s};

const LENS: [usize; 2] = [12, 40_000];

fn on_gpu(engine: &Engine, len: usize) -> NdArray {
    let on_host = NdArray::try_from(Tensor::from_vec(counting(0, len), [len]).unwrap()).unwrap();
    on_host.to_device(engine, true).unwrap()
}

fn plus(engine: &Engine, x: &NdArray, number: u32) -> NdArray {
    NdArray::apply(engine, Ufunc::Plain(Op::Add), &[x.into(), number.into()]).unwrap()
}

fn elements(engine: &Engine, x: &NdArray) -> Vec<u32> {
    engine.to_vec(&x.to_device(engine, false).unwrap().to_tensor(engine).unwrap()).unwrap()
}

/// Has `look` see exported elements as a stream would that waits for nothing.
fn with_memory<R>(raw: &RawArray, look: impl FnOnce(&mut [u32]) -> R) -> R {
    let first = std::ptr::with_exposed_provenance_mut(raw.address);
    // SAFETY: the fake's device memory is the host's, and the caller holds the export of a dense vector.
    look(unsafe { std::slice::from_raw_parts_mut(first, raw.axes[0].0) })
}

#[test]
fn work_on_an_array_that_was_put_on_the_gpu_stays_there() {
    for len in LENS {
        let rig = Rig::interpreted(Engine::builder());
        let (engine, x) = (&rig.auto, on_gpu(&rig.auto, len));
        let earlier = plus(engine, &x, 1);
        let ((), profile) = engine
            .profile(|engine| {
                let [later, former] = [s![1..], s![..-1]].map(|it| x.view(engine, &it).unwrap());
                later.assign(engine, (&plus(engine, &former, 3)).into()).unwrap();
                x.set(engine, &[0], 2.into()).unwrap();
                NdArray::evaluate(engine, &[&x, &earlier]).unwrap();
            })
            .unwrap();
        assert!(earlier.is_on_gpu() && rig.launches() > 0 && profile.transfers.is_empty());

        assert_eq!(x.get(engine, &[5]).unwrap().number(), 7.into());
        assert!(elements(engine, &x) == counting(2, len));
        assert!(elements(engine, &earlier) == counting(1, len));
        drop((x, earlier));
        rig.finish();
    }
}

#[test]
fn an_export_is_finished_and_so_is_each_later_write() {
    for len in LENS {
        let rig = Rig::interpreted(Engine::builder());
        let (engine, x) = (&rig.auto, plus(&rig.auto, &on_gpu(&rig.auto, len), 1));
        NdArray::evaluate(engine, &[&x]).unwrap();
        let (earlier, (raw, export)) = (plus(engine, &x, 1), x.export(engine).unwrap());
        assert!(raw.on_gpu && with_memory(&raw, |memory| *memory == counting(1, len)));

        x.assign(engine, (&plus(engine, &x, 10)).into()).unwrap();
        assert!(with_memory(&raw, |memory| *memory == counting(11, len)));
        let since = plus(engine, &x, 1);
        with_memory(&raw, |memory| memory.fill(7));

        assert!(elements(engine, &x) == vec![7; len]);
        assert!(elements(engine, &earlier) == counting(2, len));
        assert!(elements(engine, &since) == counting(12, len));
        drop((x, earlier, since, export));
        rig.finish();
    }
}

#[test]
fn an_import_waits_for_its_producer_and_is_never_freed() {
    let (rig, len) = (Rig::interpreted(Engine::builder()), LENS[1]);
    let producer = rig.gpu.with_new_stream().unwrap();
    let zeros = rig.gpu.upload(&vec![0_u32; len]).unwrap();
    let theirs = Arc::new(producer.eval_on_device(input(&zeros) + 5).unwrap());
    let raw = RawArray {
        address: theirs.device_address(&producer).unwrap().addr(),
        on_gpu: true,
        dtype: Dtype::U32,
        axes: [(len, 1)].into_iter().collect(),
        is_writable: true,
    };
    // SAFETY: the owner keeps the elements, which nobody else writes once they are finished.
    let x =
        unsafe { NdArray::from_raw(&rig.auto, &raw, Box::new(theirs.clone()), Sharing::Borrowed) };
    let x = x.unwrap();

    x.assign(&rig.auto, (&plus(&rig.auto, &x, 1)).into()).unwrap();
    drop(x);
    assert_eq!(Arc::strong_count(&theirs), 1);
    assert!(producer.download(&*theirs).unwrap() == vec![6; len]);
    drop((producer, zeros, theirs));
    rig.finish();
}

#[test]
fn an_array_that_does_not_fit_on_the_gpu_is_refused_and_stays_whole() {
    let settings = Settings { memory: 1 << 20, ..Settings::interpreted() };
    let (rig, len) = (Rig::with(settings, Engine::builder()), 1 << 19);
    let x = NdArray::try_from(Tensor::from_vec(counting(0, len), [len]).unwrap()).unwrap();
    let refusal = x.to_device(&rig.auto, true);
    assert!(matches!(refusal, Err(Error::OutOfDeviceMemory { .. })), "{refusal:?}");
    assert!(elements(&rig.auto, &x) == counting(0, len));
    drop(x);
    rig.finish();
}
