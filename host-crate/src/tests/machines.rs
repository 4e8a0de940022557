//! Machines that are named, or put together from two.

use crate::Error;
use crate::plan::Machine;

#[test]
fn a_machine_is_named_by_its_card_or_its_file() {
    let (folder, machine) = (tempfile::tempdir().unwrap(), Machine::assumed(3));
    let path = folder.path().join("machine.json");
    let named = || Machine::named(path.to_str().unwrap());
    assert!(matches!(named(), Err(Error::Invalid(reason)) if reason.contains("machine.json")));
    std::fs::write(&path, serde_json::to_string(&machine).unwrap()).unwrap();
    assert_eq!(named(), Ok(machine));
    assert_eq!(Machine::named("H100"), Ok(Machine::h100()));
}

#[test]
fn anothers_gpu_is_fed_no_faster_than_this_processor_copies() {
    let other = Machine::h100();
    for (speed, share) in [(0.25, 0.25), (4.0, 1.0)] {
        let mut own = Machine::assumed(2);
        (own.cpu.copy_bandwidth, own.gpu) = (speed * other.cpu.copy_bandwidth, None);
        let mut expected = other.gpu.clone().unwrap();
        expected.staged_upload_bandwidth *= share;
        expected.staged_download_bandwidth *= share;
        expected.staged_duplex_bandwidth *= share;
        expected.shared_bandwidth *= share;

        let joined = own.with_gpu_of(&other);
        assert_eq!((&joined.cpu, joined.gpu), (&own.cpu, Some(expected)));
        assert_eq!(other.with_gpu_of(&own).gpu, None);
    }
}

#[test]
fn a_card_is_found_however_its_name_is_written_and_says_that_it_is_not_measured() {
    let own = Machine::assumed(4);
    for card in Machine::cards() {
        let name = own.with_gpu(card).unwrap().gpu.unwrap().name;
        assert_eq!(name.contains("not measured"), card != "h100", "{name}");
    }
    for name in ["RTX 4090", "rtx-4090", " NVIDIA GeForce RTX 4090"] {
        assert_eq!(own.with_gpu(name), own.with_gpu("rtx4090"));
    }
    let (t4, error) = (own.with_gpu("Tesla T4").unwrap(), own.with_gpu("rtx9").unwrap_err());
    assert_eq!((&t4.cpu, t4.gpu.unwrap().memory_bytes), (&own.cpu, 16 << 30));
    assert!(error.to_string().contains("t4, l4, rtx3060"), "{error}");
}

#[test]
fn staging_is_as_slow_as_the_processor_or_the_link_but_not_both() {
    let staging = |copy_bandwidth, card| {
        let mut own = Machine::assumed(2);
        own.cpu.copy_bandwidth = copy_bandwidth;
        let gpu = own.with_gpu(card).unwrap().gpu.unwrap();
        [gpu.staged_upload_bandwidth, gpu.upload_bandwidth]
    };
    assert_eq!(staging(5e9, "t4")[0], staging(5e9, "NVIDIA H100 80GB HBM3")[0]);
    let [staged, link] = staging(200e9, "t4");
    assert_eq!(staged, link);
}
