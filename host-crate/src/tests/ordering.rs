//! Work on different streams waits for what it depends on, and the host for nothing else.

use super::{Rig, counting};
use crate::input;

#[test]
fn a_call_on_device_data_is_only_queued() {
    let rig = Rig::new();
    let mut data = rig.gpu.upload(&counting(0, 100)).unwrap();
    let waits = rig.fake.state().count("cuStreamSynchronize");
    rig.auto.update(&mut data, |x| x + 1).unwrap();
    drop(rig.auto.eval_on_device(input(&data) + 1).unwrap());
    assert!(rig.fake.state().is_busy());
    assert_eq!(rig.fake.state().count("cuStreamSynchronize"), waits);
    assert_eq!(rig.gpu.download(&data).unwrap(), counting(1, 100));
}

#[test]
fn a_reader_waits_for_another_streams_writer() {
    let rig = Rig::new();
    for len in [100, 200_000] {
        let mut data = rig.gpu.upload(&counting(0, len)).unwrap();
        rig.gpu.with_new_stream().unwrap().update(&mut data, |x| x + 1).unwrap();
        assert_eq!(rig.gpu.download(&data).unwrap(), counting(1, len));
        rig.gpu.with_new_stream().unwrap().update(&mut data, |x| x + 1).unwrap();
        assert_eq!(rig.gpu.eval(input(&data) + 1).unwrap(), counting(3, len));
    }
    rig.finish();
}

#[test]
fn a_writer_waits_for_every_other_streams_reader() {
    let rig = Rig::new();
    let mut data = rig.gpu.upload(&counting(0, 100)).unwrap();
    let copies = [1, 2].map(|step| {
        rig.gpu.with_new_stream().unwrap().eval_on_device(input(&data) + step).unwrap()
    });
    rig.gpu.copy(&mut data, &counting(500, 100)).unwrap();
    assert_eq!(
        copies.map(|copy| rig.gpu.download(&copy).unwrap()),
        [counting(1, 100), counting(2, 100)]
    );
}

#[test]
fn a_block_is_reused_and_freed_only_after_its_last_use() {
    let rig = Rig::new();
    let other = rig.gpu.with_new_stream().unwrap();
    let read_later =
        || other.eval_on_device(input(&rig.gpu.upload(&counting(0, 100)).unwrap()) + 1).unwrap();

    let result = read_later();
    let in_the_same_block = rig.gpu.upload(&counting(900, 100)).unwrap();
    assert_eq!(rig.fake.state().allocations.len(), 2);
    assert_eq!(other.download(&result).unwrap(), counting(1, 100));

    let last = read_later();
    rig.gpu.trim();
    assert_eq!(other.download(&last).unwrap(), counting(1, 100));
    drop((result, in_the_same_block, last, other));
    rig.finish();
}

#[test]
fn threads_share_an_input_on_streams_of_their_own() {
    let rig = Rig::new();
    let shared =
        rig.gpu.eval_on_device(input(&rig.gpu.upload(&counting(0, 1000)).unwrap()) + 1).unwrap();
    std::thread::scope(|scope| {
        for step in 0..8 {
            let (engine, shared) = (rig.gpu.with_new_stream().unwrap(), &shared);
            scope.spawn(move || {
                for _ in 0..20 {
                    let own = engine.eval_on_device(input(shared) + step).unwrap();
                    assert_eq!(engine.download(&own).unwrap(), counting(1 + step, 1000));
                }
            });
        }
    });
    drop(shared);
    rig.finish();
}
