//! A profile that is taken over many calls, and the marks that tie its work to parts of a program.

use breakeven::profile::mark;
use breakeven::{Engine, Tensor};

use crate::support::{needs_gpu, uniform};

on_every_placement!(lazy_work_carries_the_mark_of_where_it_was_written, a_recording_is_taken_once);

fn lazy_work_carries_the_mark_of_where_it_was_written(engine: &Engine) {
    let (engine, samples) = (engine.recording(), uniform(1, 20_000, 0.0..1.0));
    let x = Tensor::from_slice(&samples, [samples.len()]).unwrap();
    let before = mark();
    let sums = x.cumsum(0);
    let between = mark();
    let greatest = (&sums * &x).max(..);
    let after = mark();
    engine.item::<f32>(&greatest).unwrap();

    let (profile, parts) = (engine.take_profile().unwrap(), [before..between, between..after]);
    let part_of = |mark| parts.iter().position(|part| part.contains(&mark));
    let stages: Vec<_> = profile.decisions.iter().map(|stage| part_of(stage.mark)).collect();
    assert_eq!(stages, [Some(0), Some(1)]);
    for part in [0, 1] {
        assert!(profile.spans.iter().any(|span| part_of(span.mark) == Some(part)), "{profile:?}");
    }
    if needs_gpu(&engine) {
        assert_eq!(part_of(profile.transfers[0].mark), Some(0));
    }
}

fn a_recording_is_taken_once(engine: &Engine) {
    let (recording, total) = (engine.recording(), || Tensor::arange(20_000).sum(..));
    for engine in [&recording, engine, &recording] {
        engine.item::<i64>(&total()).unwrap();
    }
    let stages = || recording.take_profile().unwrap().decisions.len();
    assert_eq!([stages(), stages()], [2, 0]);
}
