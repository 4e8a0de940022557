//! The planner on made-up machines.

mod search;

use super::*;

/// 16 cores at 64 GB/s, and a GPU behind a link of 50 GB/s each way.
fn server() -> Machine {
    let mut machine = Machine::assumed(16);
    (machine.cpu.read_bandwidth, machine.cpu.copy_bandwidth) = (64e9, 64e9);
    let gpu = machine.gpu.as_mut().unwrap();
    (gpu.upload_bandwidth, gpu.download_bandwidth, gpu.duplex_bandwidth) = (50e9, 50e9, 70e9);
    (gpu.staged_upload_bandwidth, gpu.staged_download_bandwidth, gpu.staged_duplex_bandwidth) =
        (30e9, 30e9, 35e9);
    (gpu.shared_bandwidth, gpu.operations_per_second) = (100e9, 10e12);
    machine
}

fn pageable(bytes: f64) -> Traffic {
    Traffic { pageable: bytes, ..Traffic::default() }
}

fn pinned(bytes: f64) -> Traffic {
    Traffic { pinned: bytes, ..Traffic::default() }
}

fn resident(bytes: f64) -> Traffic {
    Traffic { device: bytes, ..Traffic::default() }
}

/// Two `f32` inputs and an output, with `cost` for each element.
fn map(len: usize, cost: f64, lie: fn(f64) -> Traffic) -> Work {
    let (reads, writes) = (lie(8.0 * len as f64), lie(4.0 * len as f64));
    Work {
        name: "map",
        len,
        reads,
        writes,
        cpu_cost: cost,
        gpu_cost: cost,
        overlaps: true,
        splits: true,
        ..Work::default()
    }
}

fn choice(work: &Work, machine: &Machine, readiness: Readiness) -> Placement {
    ObservedTimes::default().choose(
        work.kind(),
        &predict(work, machine, readiness),
        readiness == Readiness::Started,
    )
}

#[test]
fn the_choice_follows_the_data_the_arithmetic_and_the_size() {
    let warm = |work| choice(&work, &server(), Readiness::Started);
    assert_eq!(warm(map(1 << 28, 2.0, pageable)), Placement::Cpu, "staging costs more than adding");
    assert_eq!(warm(map(1 << 28, 2.0, pinned)), Placement::Both);
    assert_eq!(warm(map(1 << 10, 2.0, pinned)), Placement::Cpu, "a launch costs more than the job");
    assert_eq!(warm(map(1 << 10, 2.0, resident)), Placement::Gpu);
    assert_ne!(warm(map(1 << 28, 500.0, pageable)), Placement::Cpu);
    assert_eq!(warm(Work { splits: false, ..map(1 << 28, 500.0, pageable) }), Placement::Gpu);
    assert_eq!(
        warm(Work { device_bytes: 1 << 40, ..map(1 << 28, 500.0, pageable) }),
        Placement::Cpu
    );
    assert_eq!(
        choice(&map(1 << 28, 500.0, pageable), &server(), Readiness::Unusable),
        Placement::Cpu
    );
}

#[test]
fn a_slow_link_keeps_even_pinned_data_off_the_gpu_alone() {
    let mut laptop = server();
    let gpu = laptop.gpu.as_mut().unwrap();
    (gpu.upload_bandwidth, gpu.download_bandwidth, gpu.duplex_bandwidth) = (1e9, 1e9, 1.5e9);
    let predictions = predict(&map(1 << 28, 2.0, pinned), &laptop, Readiness::Started);
    assert_eq!((predictions[0].bottleneck, predictions[1].bottleneck), ("host memory", "the link"));
    assert!((predictions[1].seconds - 2.147).abs() < 0.01);
}

#[test]
fn the_gpu_starts_once_repeated_calls_would_have_repaid_it() {
    let (work, mut observed) = (map(1 << 24, 500.0, pageable), ObservedTimes::default());
    let predictions = predict(&work, &server(), Readiness::NotStarted);
    let saving = predictions[0].seconds - predictions[1].seconds.min(predictions[2].seconds);
    let on_cpu = std::iter::repeat_with(|| observed.decide(work.kind(), &predictions, false))
        .take_while(|&placed| placed == Placement::Cpu);
    assert_eq!(on_cpu.count(), (predictions[1].first_use_seconds / saving) as usize);
    assert!(predictions[0].seconds < 0.25 && saving > 0.0);
}

#[test]
fn a_job_that_the_gpu_cannot_win_never_starts_it() {
    let (work, mut observed) = (map(1 << 28, 2.0, pageable), ObservedTimes::default());
    let predictions = predict(&work, &server(), Readiness::NotStarted);
    assert!(
        (0..10_000).all(|_| observed.decide(work.kind(), &predictions, false) == Placement::Cpu)
    );
}

/// The calls at which a long-lived process waits for kernels that never come, and for how long.
fn waits(work: &Work, compile_seconds: f64) -> Vec<(usize, f64)> {
    let (mut observed, mut predictions) =
        (ObservedTimes::default(), predict(work, &server(), Readiness::Started));
    predictions[1..].iter_mut().for_each(|rival| rival.first_use_seconds = f64::INFINITY);
    let wait = |call| {
        assert_eq!(observed.decide(work.kind(), &predictions, true), Placement::Cpu);
        match observed.venture(
            work.kind(),
            &predictions,
            Basis::Measured,
            [true, false],
            compile_seconds,
        ) {
            Venture::Await(_, seconds) => Some((call, seconds)),
            _ => None,
        }
    };
    (1..100).filter_map(wait).collect()
}

#[test]
fn only_a_far_quicker_gpu_is_waited_for_and_only_once_it_has_been_missed() {
    let heavy = Work { splits: false, ..map(1 << 20, 2000.0, pageable) };
    let predictions = predict(&heavy, &server(), Readiness::Started);
    let lost = predictions[0].seconds - predictions[1].seconds;
    assert!(matches!(waits(&heavy, 2.5 * lost)[..], [(3, most)] if most < 6.01 * lost));
    assert!(matches!(waits(&heavy, 0.5 * lost)[..], [(2, _)]), "a first call may be the only one");
    assert_eq!(waits(&Work { cpu_cost: 200.0, ..heavy }, 1e-3), []);
}

/// Runs `calls` jobs that really take `truth(placement, call)` times the prediction.
fn rehearse(work: &Work, calls: usize, truth: impl Fn(Placement, usize) -> f64) -> Vec<Placement> {
    let (modelled, mut observed) =
        (predict(work, &server(), Readiness::Started), ObservedTimes::default());
    let run = |call| {
        let mut corrected = modelled.clone();
        observed.correct(work.kind(), &mut corrected);
        let placement = observed.decide(work.kind(), &corrected, true);
        let predicted =
            modelled.iter().find(|prediction| prediction.placement == placement).unwrap().seconds;
        observed.observe(work.kind(), placement, predicted, predicted * truth(placement, call));
        placement
    };
    (0..calls).map(run).collect()
}

#[test]
fn a_wrong_model_is_corrected_by_what_is_observed() {
    let placed = rehearse(&map(1 << 26, 2.0, pinned), 40, |placement, _| {
        if placement == Placement::Cpu { 1.0 } else { 4.0 }
    });
    assert_eq!(placed[0], Placement::Both);
    assert!(placed[8..].iter().all(|&placement| placement == Placement::Cpu), "{placed:?}");
}

#[test]
fn one_unlucky_run_does_not_shut_the_best_placement_out() {
    let placed =
        rehearse(&map(1 << 26, 2.0, pinned), 40, |_, call| if call == 0 { 20.0 } else { 1.0 });
    assert!(
        placed[20..].iter().filter(|&&placement| placement == Placement::Both).count() >= 18,
        "{placed:?}"
    );
}

#[test]
fn a_late_spell_of_bad_luck_is_soon_forgotten() {
    let luck =
        |placement, call| if placement == Placement::Both && call == 130 { 20.0 } else { 1.0 };
    let placed = rehearse(&map(1 << 26, 2.0, pinned), 200, luck);
    assert_ne!(placed[131], Placement::Both);
    let recovered = placed[140..].iter().filter(|&&placement| placement == Placement::Both);
    assert!(recovered.count() >= 56, "{placed:?}");
}

#[test]
fn an_explanation_names_what_would_help_and_marks_another_machine() {
    let explain = |work: &Work| {
        let predictions = predict(work, &server(), Readiness::NotStarted);
        Explanation::new(work, Placement::Cpu, &predictions, &server(), Basis::Measured)
    };
    let large = explain(&map(1 << 28, 2.0, pageable));
    assert!(
        matches!(&large.advice[..], [pin, keep] if pin.contains("PinnedVec") && keep.contains("on the device"))
    );
    assert!(
        explain(&map(1 << 14, 50.0, pageable)).advice.iter().any(|advice| advice.contains("batch"))
    );
    assert!(!large.to_string().contains("PREDICTION"));
    assert!(
        large.for_machine(&Machine::h100()).to_string().contains("PREDICTION for another machine")
    );
}

#[test]
fn a_profile_survives_storing_and_damage_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new folder/machine.json");
    server().store(&path).unwrap();
    assert_eq!(Machine::load(&path), Ok(server()));

    let json = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, format!("\u{feff}{}", json.replace('\n', "\r\n"))).unwrap();
    assert_eq!(Machine::load(&path), Ok(server()));
    for (damaged, cause) in [
        (json[..json.len() / 2].to_owned(), "EOF"),
        (json.replace("\"version\": 2", "\"version\": 3"), "format version 3"),
        (json.replace("\"threads\": 16", "\"threads\": 0"), "`threads` is 0"),
    ] {
        std::fs::write(&path, damaged).unwrap();
        let error = Machine::load(&path).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("machine.json"), "{error}");
    }
}

#[test]
fn a_profile_of_each_version_opens_whole() {
    for stored in [
        include_str!("../../tests/stored/machine-1.json"),
        include_str!("../../tests/stored/machine-2.json"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, stored).unwrap();
        let opened = serde_json::to_value(Machine::load(&file).unwrap()).unwrap();
        assert_eq!(opened, serde_json::from_str::<serde_json::Value>(stored).unwrap());
    }
}

#[test]
fn writers_at_once_leave_the_profile_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("machine.json");
    std::thread::scope(|scope| {
        for threads in 1..=4 {
            scope.spawn(move || {
                for _ in 0..25 {
                    Machine::assumed(threads * threads * 30).store(path).unwrap();
                    Machine::load(path).unwrap();
                }
            });
        }
    });
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
