//! Host data streams through bounded memory, and pinned data is never staged.

use super::{Rig, counting, settings};
use crate::driver::fake::Settings;
use crate::profile::Phase;
use crate::{Engine, Placement, batch, input};

/// Enough for many chunks on every worker.
const LARGE: usize = (3 << 20) + 77;

#[test]
fn a_staged_round_trip_keeps_every_element() {
    let rig = Rig::new();
    for len in [0, 1, 65_536, 65_537, 1_000_003] {
        let data = counting(5, len);
        let on_device = rig.gpu.upload(&data).unwrap();
        assert!(!rig.fake.state().is_using_host_memory());
        assert_eq!(rig.gpu.download(&on_device).unwrap(), data);
        assert_eq!(rig.gpu.download(on_device.slice(len / 3..)).unwrap(), data[len / 3..]);
    }
    let pieces = rig.gpu.upload(batch(&[vec![1_u32, 2], vec![], vec![3]])).unwrap();
    assert_eq!(rig.gpu.download(&pieces).unwrap(), [1, 2, 3]);
    drop(pieces);
    rig.finish();
}

#[test]
fn any_part_of_a_pinned_vector_crosses_without_staging() {
    let rig = Rig::new();
    let (source, mut target) =
        (rig.gpu.pin(&counting(0, LARGE)).unwrap(), rig.gpu.pinned::<u32>(LARGE).unwrap());
    let work = |engine: &Engine| {
        engine.upload(&source[3..]).unwrap();
        engine.eval_into(&mut target[..1000], input(&source[1..1001]) + 9).unwrap();
        engine.eval_into(&mut target[1000..], input(&source[1000..]) + 10).unwrap();
    };
    let ((), profile) = rig.gpu.profile(work).unwrap();
    assert_eq!(*target, counting(10, LARGE));
    let happened = |phase| profile.spans.iter().any(|span| span.phase == phase);
    assert_eq!(
        [Phase::Stage, Phase::Upload, Phase::LinkAndKernel].map(happened),
        [false, true, true]
    );
    assert!(profile.transfers.iter().all(|transfer| transfer.pinned));
}

#[test]
fn a_job_streams_within_any_budget_and_any_free_memory() {
    let (data, expected) = (counting(0, LARGE), counting(1, LARGE));
    for (budget, memory) in
        [(usize::MAX, 1 << 30), (300_000, 1 << 30), (0, 1 << 30), (usize::MAX, 100_000)]
    {
        let rig =
            Rig::with(Settings { memory, ..settings() }, Engine::builder().device_budget(budget));
        assert!(rig.gpu.eval(input(&data) + 1).unwrap() == expected);
        assert!(rig.fake.state().most_device_bytes <= budget);
        rig.finish();
    }
}

#[test]
fn each_input_crosses_the_link_once() {
    let (rig, data) = (Rig::new(), counting(0, LARGE));
    let (_, profile) = rig
        .gpu
        .profile(|engine| engine.max(input(&data) * input(&data) + input(&data[..])))
        .unwrap();
    let staged = profile.spans.iter().filter(|span| span.phase == Phase::Stage);
    assert_eq!(staged.map(|span| span.bytes).sum::<usize>(), 4 * LARGE);
    assert_eq!(profile.transfers.len(), 1);
}

#[test]
fn a_shared_update_reaches_each_element_once() {
    let rig = Rig::new();
    let (mut ordinary, mut pinned) =
        (counting(0, 1_500_001), rig.gpu.pin(&counting(0, 1_500_001)).unwrap());
    for data in [&mut ordinary[..], &mut pinned[..]] {
        rig.gpu.on(Placement::Both).update(&mut *data, |x| x + 1).unwrap();
        assert!(*data == counting(1, 1_500_001));
    }
}

#[test]
fn many_callers_stay_within_256_mib_of_pinned_memory() {
    let (rig, data) = (Rig::new(), counting(0, 1 << 18));
    rig.gpu.start_gpu().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..100 {
            scope
                .spawn(|| assert!(rig.gpu.eval(input(&data) + 1).unwrap() == counting(1, 1 << 18)));
        }
    });
    assert!(rig.fake.state().most_pinned_bytes <= 256 << 20);
    rig.finish();
}

#[test]
fn a_large_transfer_takes_few_copies_and_few_slots() {
    let (rig, data) = (Rig::new(), counting(0, 12 << 20));
    // Arrays of a batch end within pieces and within chunks.
    let arrays: Vec<_> = data.chunks(1_000_003).collect();
    let on_device = rig.gpu.upload(batch(&arrays)).unwrap();
    assert_eq!(rig.fake.state().count("cuMemcpyHtoD"), 12);
    assert!(rig.fake.state().most_pinned_bytes < 17 << 20);
    assert!(rig.gpu.download(&on_device).unwrap() == data);
    assert_eq!(rig.fake.state().count("cuMemcpyDtoH"), 12);
    drop(on_device);
    rig.finish();
}

#[test]
fn a_selection_from_the_device_is_one_launch_if_there_is_room_for_it() {
    let data = counting(0, 600_000);
    for (budget, is_whole) in [(usize::MAX, true), (1 << 20, false)] {
        let rig = Rig::interpreted(Engine::builder().device_budget(budget));
        let on_device = rig.gpu.upload(&data).unwrap();
        let filter = |engine: &Engine| engine.filter(input(&on_device), input(&on_device).lt(1000));
        let (selected, profile) = rig.gpu.profile(filter).unwrap();
        assert_eq!(selected.unwrap(), data[..1000]);
        assert_eq!(rig.launches() == 1, is_whole);
        if is_whole {
            assert_eq!(profile.transfers.last().unwrap().bytes, 4000);
            let (selected, rejected) =
                rig.gpu.partition(input(&on_device), input(&on_device).lt(1000)).unwrap();
            assert!([selected, rejected].concat() == data);
            let mut short = vec![0; data.len() - 1];
            assert!(
                rig.gpu
                    .filter_into(&mut short, input(&on_device), input(&on_device).ge(0))
                    .and_then(|count| count.get())
                    .is_err()
            );
        }
        drop(on_device);
        rig.finish();
    }
}

#[test]
fn a_map_that_crosses_pcie_one_way_is_one_launch_if_there_is_room_for_it() {
    let (data, next) = (counting(0, 600_000), counting(1, 600_000));
    for (budget, is_whole) in [(usize::MAX, true), (1 << 20, false)] {
        let rig = Rig::interpreted(Engine::builder().device_budget(budget));
        let on_device = rig.gpu.eval_on_device(input(&data) + 2).unwrap();
        assert_eq!(rig.launches() == 1, is_whole);
        assert_eq!(rig.gpu.eval(input(&on_device) - 1).unwrap(), next);
        assert_eq!(rig.launches() == 2, is_whole);
        drop(on_device);
        rig.finish();
    }
}
