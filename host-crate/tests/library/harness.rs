//! The public harness, and what reports make of its results.

use std::cell::Cell;
use std::time::Duration;

use breakeven::bench::{Case, Checked, Crossing, Harness, Phases, Results, Way};
use breakeven::profile::Phase;
use breakeven::{Engine, Placement, input, report};
use serde_json::{Value, json};

fn quick_harness(engine: &Engine) -> Harness {
    Harness::new(engine).unwrap().time_per_way(Duration::from_millis(1))
}

fn doubles_of(x: &[f32]) -> Checked<'_, Vec<f32>> {
    Checked::new(
        vec![0.0; x.len()],
        |out| {
            out.fill(f32::NAN);
            Ok(())
        },
        move |out| Ok(out.iter().zip(x).all(|(out, x)| *out == x + x)),
    )
}

fn doubling(x: &[f32]) -> Way<'_, Vec<f32>> {
    Way::baseline("one-thread", move |out: &mut Vec<f32>| {
        out.iter_mut().zip(x).for_each(|(out, x)| *out = 2.0 * x);
    })
}

fn doubling_on<'a>(name: &str, engine: &Engine, x: &'a [f32]) -> Way<'a, Vec<f32>> {
    Way::new(name, engine, move |engine, out: &mut Vec<f32>| engine.eval_into(out, 2.0 * input(x)))
}

fn ramp(n: usize) -> Vec<f32> {
    (0..n).map(|index| index as f32).collect()
}

#[test]
fn own_ways_are_measured_saved_and_read_back() {
    let (engine, x) = (Engine::new().on(Placement::Cpu), ramp(1000));
    let (mut harness, mut out) = (quick_harness(&engine), doubles_of(&x));
    let case = Case::new("double", x.len()).bytes_per_element(4, 4);
    harness.measure(&case, &mut out, doubling(&x)).unwrap();
    harness.measure(&case, &mut out, doubling_on("mine", &engine, &x)).unwrap();

    let results = harness.results();
    let [plain, mine] = &results.measurements[..] else { panic!("{results:?}") };
    assert!(plain.baseline && !mine.baseline);
    for each in [plain, mine] {
        assert!(each.verified && each.samples >= 3, "{each:?}");
        assert_eq!(each.phases.busy.keys().collect::<Vec<_>>(), [&Phase::Cpu]);
    }
    assert_eq!(&Results::from_json_lines(&results.to_json_lines()).unwrap(), results);
    assert!(report::verdict(results, "double").unwrap().starts_with("The fastest way"));
    assert_eq!(report::verdict(results, "absent"), None);
}

#[test]
fn a_way_cannot_pass_on_earlier_output() {
    let (engine, x) = (Engine::new().on(Placement::Cpu), ramp(100));
    let (mut harness, mut out) = (quick_harness(&engine), doubles_of(&x));
    let case = Case::new("double", x.len());
    harness.measure(&case, &mut out, doubling(&x)).unwrap();

    let idle = harness.measure(&case, &mut out, Way::baseline("idle", |_| ())).unwrap().unwrap();
    assert_eq!((idle.verified, idle.samples), (false, 0));

    let mut first = true;
    let once = Way::new("once", &engine, |engine, out: &mut Vec<f32>| {
        if std::mem::take(&mut first) { engine.eval_into(out, 2.0 * input(&x)) } else { Ok(()) }
    });
    assert!(!harness.measure(&case, &mut out, once).unwrap().unwrap().verified);
    assert!(report::table(harness.results()).contains("idle gave a wrong result"));
}

#[test]
fn a_lone_call_has_a_time_only_if_it_was_right() {
    let x = ramp(100);
    let mut out = doubles_of(&x);
    assert!(doubling(&x).first_call(&mut out).unwrap().is_some());
    assert_eq!(Way::baseline("idle", |_| ()).first_call(&mut out), Ok(None));
}

#[test]
fn a_case_of_no_elements_is_refused() {
    let mut harness = quick_harness(&Engine::new());
    let refusal = harness.measure(&Case::new("c", 0), &mut doubles_of(&[]), doubling(&[]));
    assert_says(&refusal.unwrap_err().to_string(), &["from 1 up"]);
}

#[test]
fn every_call_is_prepared_for() {
    let mut harness = quick_harness(&Engine::new());
    let unprepared = Cell::new(0);
    let mut fresh = Checked::new(false, |_| Ok(()), |_| Ok(true));
    let way = Way::baseline("spend", |fresh: &mut bool| {
        unprepared.set(unprepared.get() + u32::from(!std::mem::take(fresh)));
    });
    let way = way.before_each(|fresh| {
        *fresh = true;
        Ok(())
    });
    let samples = harness.measure(&Case::new("c", 1), &mut fresh, way).unwrap().unwrap().samples;
    assert!(samples >= 3);
    assert_eq!(unprepared.get(), 0);
}

#[test]
fn a_sweep_leaves_slow_ways_behind_and_keeps_to_its_limit() {
    let mut harness = quick_harness(&Engine::new());
    let x = ramp(10);
    let step = |harness: &mut Harness, n| {
        harness.measure(&Case::new("c", n), &mut doubles_of(&x), doubling(&x)).map(drop)
    };
    // At a trillion times the size, any call would take more than a second.
    assert_eq!(harness.sweep([1, 2, 1 << 42], Duration::MAX, step), Ok(None));
    let sizes: Vec<_> = harness.results().measurements.iter().map(|each| each.case.n).collect();
    assert_eq!(sizes, [1, 2]);
    assert_eq!(harness.sweep([4, 8], Duration::ZERO, step), Ok(Some(4)));
}

#[test]
#[ignore = "needs a GPU"]
fn the_phases_of_a_gpu_way_count_every_byte() {
    let (engine, x) = (Engine::builder().naive(true).build().on(Placement::Gpu), ramp(5000));
    let mut harness = quick_harness(&engine);
    let way = Way::new("naive", &engine, |engine, out: &mut Vec<f32>| {
        let doubled = engine.eval_on_device(2.0 * input(&engine.upload(&x)?))?;
        engine.copy(out, &doubled)
    });
    let measured = harness.measure(&Case::new("c", x.len()), &mut doubles_of(&x), way).unwrap();
    let phases = &measured.unwrap().phases;
    assert_eq!([Phase::Upload, Phase::Download].map(|copy| phases.bytes[&copy]), [20_000; 2]);
    assert!(phases.busy.contains_key(&Phase::Kernel) && phases.busy.contains_key(&Phase::Allocate));
}

#[test]
fn a_profile_is_summed_up_and_traced() {
    let (engine, x) = (Engine::new().on(Placement::Cpu), ramp(1 << 20));
    let (_, profile) = engine.profile(|engine| engine.eval(input(&x).sin())).unwrap();
    let phases = Phases::of(&profile);
    assert!(phases.busy[&Phase::Cpu] <= profile.seconds && phases.busy[&Phase::Cpu] > 0.0);
    assert!(report::profile_summary(&profile).contains("cpu"));

    let trace: Value = serde_json::from_str(&report::chrome_trace([("\"", &profile)])).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let (spans, names): (Vec<_>, Vec<_>) = events.iter().partition(|event| event["ph"] == "X");
    assert_eq!(spans.len(), profile.spans.len());
    assert!(spans.iter().all(|span| names.iter().any(|name| name["tid"] == span["tid"])));
}

/// A saved line from a made-up machine. Its phases follow each other, with these shares.
fn line(case: &str, n: usize, way: &str, seconds: f64, shares: &[(&str, f64)]) -> Value {
    let phases: Value = shares.iter().map(|&(phase, share)| (phase, share * seconds)).collect();
    json!({
        "case": case, "n": n, "way": way, "seconds": seconds, "verified": true, "spread": 0.01,
        "bytes_read": 8 * n, "bytes_written": 4 * n, "samples": 5,
        "first_call": seconds, "baseline": matches!(way, "one-thread" | "rayon"),
        "phases": phases, "phases_alone": phases, "overlap": 0, "profiled_seconds": seconds,
        "phase_bytes": { "upload": 8 * n, "download": 4 * n }, "timeline": {}, "format": 1,
        "machine": {
            "version": "0.1.0", "cpu": "Some CPU", "threads": 16, "host_bandwidth": 70e9,
            "gpu": {
                "name": "Some GPU", "memory": 80_000_000_000_u64, "start_up": 0.25,
                "upload_bandwidth": 50e9, "download_bandwidth": 50e9, "duplex_bandwidth": 80e9,
                "device_bandwidth": 3000e9,
            },
        },
    })
}

const ON_CPU: &[(&str, f64)] = &[("cpu", 1.0)];
const COPYING: &[(&str, f64)] =
    &[("allocate", 0.09), ("upload", 0.6), ("kernel", 0.01), ("download", 0.3)];

fn results(lines: impl IntoIterator<Item = Value>) -> Results {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    Results::from_json_lines(&text).unwrap()
}

/// One case at 2^20, from each way's milliseconds.
fn timed(case: &str, ways: &[(&str, f64)]) -> Results {
    results(ways.iter().map(|&(way, milliseconds)| {
        let shares = match way {
            "one-thread" | "rayon" | "cpu" => ON_CPU,
            "resident" | "resident-flushed" | "ordered" | "shuffled" => &[("kernel", 1.0)],
            _ => COPYING,
        };
        line(case, 1 << 20, way, milliseconds / 1e3, shares)
    }))
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {text:?}");
    }
}

#[test]
fn verdicts_follow_the_numbers() {
    let says = |case, ways: &[_], phrases: &[_]| {
        let results = timed(case, ways);
        assert_says(&report::verdict(&results, case).unwrap(), phrases);
        let table = report::table(&results);
        assert!(table.lines().all(|line| console::measure_text_width(line) <= 100), "{table}");
    };
    let overheads = ["kernel takes 100 µs", "copies 9.00 ms", "adds nothing", "2.5× faster"];
    says("threshold", &[("naive-gpu", 10.0), ("containers", 4.0)], &overheads);
    says(
        "threshold",
        &[("naive-gpu", 10.0), ("containers", 20.0)],
        &["adds to that", "2.0× slower"],
    );

    let cpu = [("one-thread", 8.0), ("rayon", 1.0)];
    let saxpy = [&cpu[..], &[("gpu", 4.0), ("gpu-pinned", 1.02), ("resident", 0.08)]].concat();
    let ordinary = "2.0× faster than one thread and 4.0× slower than rayon";
    says(
        "saxpy",
        &saxpy,
        &[ordinary, "3.9× faster than that", "level with rayon", "100× faster", "link 60× slower"],
    );
    says("saxpy", &cpu, &["is rayon: 1.00 ms, 8.0× faster than one thread"]);

    let add = [&cpu[..], &[("naive-gpu", 16.0), ("gpu", 2.0)]].concat();
    says("add", &add, &["50× faster", "naive program is 2.0× slower", "CPU is 2.0× faster"]);
    let jobs = [("default-stream", 12.0), ("streams", 4.0), ("gpu", 1.0)];
    says("jobs", &jobs, &["3.0× faster than one shared", "4.0× faster than the streams"]);
}

#[test]
fn a_gain_of_the_gpu_is_also_stated_against_our_own_cpu_code() {
    let ways = [("one-thread", 80.0), ("rayon", 30.0), ("cpu", 2.0), ("gpu", 1.0)];
    let results = timed("c", &ways);
    assert_says(
        &report::table(&results),
        &["vs rayon vs cpu", "80× 30× 2.0×", "rayon and 2.0× faster than Breakeven's CPU code"],
    );
    assert!(!report::table(&timed("c", &ways[..3])).contains("vs cpu"));
}

#[test]
fn no_share_of_a_ceiling_passes_100_percent() {
    let row = |n: usize, way, share: f64| {
        let measured = line("c", n, way, 12.0 * n as f64 / 3000e9 / share, &[("kernel", 1.0)]);
        let table = report::table(&results([measured]));
        table.lines().find(|row| row.starts_with(&format!("  {way}"))).unwrap().to_owned()
    };
    assert!(row(1 << 20, "resident", 3.17).ends_with("GB/s"));
    assert!(row(1 << 20, "resident-flushed", 0.4).ends_with("40% device"));
    assert!(row(1 << 28, "resident", 0.9).ends_with("90% device"));
    assert!(row(1 << 28, "resident", 1.08).ends_with("full device"));

    let mut sum = line("c", 1 << 28, "resident", 2.147e-3, &[("kernel", 0.9), ("download", 0.1)]);
    sum["phase_bytes"] = json!({ "download": 8 });
    assert_says(&report::table(&results([sum])), &["50% device"]);
}

#[test]
fn a_flushed_call_is_no_rival_of_the_queued_ones() {
    let results = timed("c", &[("resident", 0.007), ("resident-flushed", 0.02)]);
    let expected = ["the job takes 7.00 µs. One call with the cache flushed takes 20.0 µs."];
    assert_says(&report::verdict(&results, "c").unwrap(), &expected);
}

#[test]
fn of_several_resident_ways_the_verdict_names_the_fastest() {
    let results = timed("divergence", &[("shuffled", 0.45), ("ordered", 0.15), ("resident", 0.9)]);
    let expected = "With the data already on the device, the fastest way is ordered: 150 µs, \
                    3.0× faster than shuffled.";
    assert_eq!(report::verdict(&results, "divergence").unwrap(), expected);
}

#[test]
fn only_the_coloured_table_has_escape_codes() {
    let results = timed("c", &[("rayon", 1.0), ("gpu", 2.0)]);
    let (plain, coloured) = (report::table(&results), report::coloured_table(&results));
    assert!(!plain.contains('\u{1b}') && coloured.contains('\u{1b}'));
    assert_eq!(console::strip_ansi_codes(&coloured), plain);
}

/// One thread takes 4 ns an element and rayon 0.25 ns; the GPU takes 30 µs and 1 ns an element.
fn sweep(case: &str) -> Results {
    results((10..=28).map(|power| 1 << power).flat_map(|n| {
        let seconds = |fixed: f64, each: f64| fixed + each * 1e-9 * n as f64;
        [
            line(case, n, "one-thread", seconds(0.0, 4.0), ON_CPU),
            line(case, n, "rayon", seconds(0.0, 0.25), ON_CPU),
            line(case, n, "gpu", seconds(30e-6, 1.0), COPYING),
        ]
    }))
}

#[test]
fn a_table_with_every_phase_still_has_room_for_its_bars() {
    let phases = ["allocate", "stage", "upload", "kernel", "link_and_kernel", "download"];
    let shares = [&phases.map(|phase| (phase, 0.1))[..], &[("cpu", 0.4)]].concat();
    let table = report::table(&results([line("c", 1 << 20, "both-pinned", 0.0123, &shares)]));
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    assert!(table.contains("ssssssuuuuuuKKKKKK"), "{table}");
}

#[test]
fn a_wide_table_gives_up_its_rates() {
    let ways = ["one-thread", "rayon", "a way with a long name"];
    let table = report::table(&results(ways.map(|way| line("c", 88_000_000, way, 0.123, ON_CPU))));
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    assert!(table.contains("1007.1 MiB") && !table.contains(" rate "), "{table}");
}

#[test]
fn break_even_sizes_are_where_the_lines_cross() {
    let results = sweep("sweep");
    let crossings: Vec<_> = results.break_evens("sweep").iter().map(|each| each.crossing).collect();
    use Crossing::{At, Never};
    let [At { n: warm, .. }, Never { .. }, At { n: cold, .. }, Never { .. }] = crossings[..] else {
        panic!("{crossings:?}");
    };
    assert!(warm.abs_diff(10_000) < 200 && cold.abs_diff(83_343_333) < 1_600_000, "{crossings:?}");
    let why = "never beats rayon: at 2^28 it takes 268 ms, chiefly moving the data";
    assert_says(&report::table(&results), &["beats one thread from about 10,000", why]);
    assert_eq!(report::svg(&results, "sweep").unwrap().matches("overtakes one-thread").count(), 1);
}

#[test]
fn names_stay_text() {
    let name = "</title><script>\"&\u{1b}[2J\u{ffff}";
    let mut results = sweep(name);
    results.setup.cpu = name.into();
    results.measurements.iter_mut().for_each(|each| each.way += name);
    for page in [report::html(&results), report::svg(&results, name).unwrap()] {
        assert!(
            page.contains("&lt;/title&gt;&lt;script&gt;&quot;&amp;") && !page.contains("<script")
        );
        assert!(!page.contains(['\u{1b}', '\u{ffff}']));
    }
    assert!(!report::coloured_table(&results).contains("\u{1b}[2J"));
}

#[test]
fn only_changes_beyond_the_noise_count() {
    let before = timed("c", &[("rayon", 1.0), ("gpu", 1.0), ("cpu", 1.0), ("auto", 1.0)]);
    let mut after = timed("c", &[("rayon", 1.04), ("gpu", 0.5), ("cpu", 1.3), ("resident", 1.0)]);
    after.measurements[2].spread = 0.2;
    let changes = report::changes(&before, &after);
    let verdicts: Vec<_> = changes.iter().map(|each| (&*each.way, each.significant)).collect();
    assert_eq!(verdicts, [("rayon", false), ("gpu", true), ("cpu", false)]);
    assert_says(
        &report::comparison(&before, &after),
        &["2.0× faster", "1 of 3", "only in the first"],
    );
}

#[test]
fn saved_results_survive_editors_and_name_what_is_wrong() {
    let good = line("c", 8, "rayon", 1.0, ON_CPU);
    let edited = format!("Monday's run\n\u{feff}{good}\r\n \r\n\u{feff}{good}\n# end");
    assert_eq!(Results::from_json_lines(&edited).unwrap(), results([good.clone()]));

    let refusal = |pointer: &str, value: Value| {
        let mut bad = good.clone();
        *bad.pointer_mut(pointer).unwrap() = value;
        Results::from_json_lines(&format!("{good}\n{bad}")).unwrap_err().to_string()
    };
    assert_says(&refusal("/format", json!(2)), &["line 2", "format 2"]);
    assert_says(&refusal("/format", Value::Null), &["no format version"]);
    assert_says(&refusal("/seconds", json!(0)), &["damaged"]);
    assert_says(&refusal("/machine/cpu", json!("Other")), &["another machine"]);
    assert_says(&Results::from_json_lines("\n").unwrap_err().to_string(), &["no measurements"]);

    let refusal = |text: &str| Results::from_json_lines(text).unwrap_err().to_string();
    assert_says(&refusal(&format!("{good:#}")), &["line 1", "on one line"]);
    assert_says(
        &refusal(&format!("{good}\n{}", &good.to_string()[..50])),
        &["line 2", "cut short"],
    );
    assert_says(&refusal(&format!("{good}\n{}", &good.to_string()[50..])), &["line 2", "bad JSON"]);
}

#[test]
fn what_a_later_version_adds_is_passed_over() {
    let good = line("c", 8, "gpu", 1.0, COPYING);
    let mut later = good.clone();
    for place in ["", "/machine", "/machine/gpu", "/phases", "/phases_alone", "/phase_bytes"] {
        later.pointer_mut(place).unwrap()["novelty"] = json!(1);
    }
    later["timeline"]["novelty"] = json!("09");
    assert_eq!(results([later]), results([good]));
}

/// The sample is part of a real sweep. Every later version must read it, so it is never rewritten.
#[test]
fn format_1_opens_whole() {
    /// Whether `whole` has every field of `part`, with the same value.
    fn contains(whole: &Value, part: &Value) -> bool {
        let has = |(key, value): (&String, &Value)| contains(&whole[key], value);
        part.as_object().map_or(whole == part, |fields| fields.iter().all(has))
    }
    let sample = include_str!("../stored/results-1.jsonl");
    let results = Results::from_json_lines(sample).unwrap();
    let again = results.to_json_lines();
    assert_eq!(again.lines().count(), sample.lines().count());
    for pair in again.lines().zip(sample.lines()) {
        let [again, saved] = [pair.0, pair.1].map(|line| serde_json::from_str(line).unwrap());
        assert!(contains(&again, &saved), "{pair:#?}");
    }
    assert_eq!(results.setup.gpu.as_ref().unwrap().name, "NVIDIA H100 80GB HBM3");
    assert_eq!(results.measurements.len(), 7);
    assert_says(&report::table(&results), &["beats one thread from about"]);
}
