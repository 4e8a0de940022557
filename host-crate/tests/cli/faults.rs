//! A disk with no room, little memory, few threads, a vanishing input, a signal, and a stdout that takes nothing.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::{io, thread};

use crate::support::{Run, Sandbox, words};

/// A folder that holds `x.npy`, whose every output takes more than [`ROOM`], even compressed.
fn with_noise() -> Sandbox {
    let sandbox = Sandbox::new();
    let noise: Vec<u8> = (0..8000_u64).map(|n| (n.pow(3) % 7919) as u8).collect();
    sandbox.write_npy("x.npy", &[20; 3], &noise);
    sandbox
}

/// The size past which no file can grow.
const ROOM: libc::rlim_t = 200;

/// Runs with little room. Passing it raises a signal, or fails the write if that is ignored.
fn run_cramped(command: &mut Command, on_signal: libc::sighandler_t) -> Run {
    let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: these calls take no lock and allocate nothing, so they may follow a fork.
    Run::of(unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGXFSZ, on_signal);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit(ROOM));
            libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
            Ok(())
        })
    })
}

#[track_caller]
fn assert_unharmed(sandbox: &Sandbox, output: &str) {
    assert_eq!(sandbox.files(), [output, "x.npy"]);
    assert_eq!(fs::read(sandbox.path(output)).unwrap(), b"old", "{output}");
}

#[test]
fn an_output_that_runs_out_of_room_harms_nothing() {
    let arrays = ["npy", "nii", "nii.gz", "nrrd"];
    let cases: [(&str, &[&str]); 7] = [
        ("eval x+1 x=x.npy -o", &arrays),
        ("threshold x.npy --above 99 -o", &arrays),
        ("sort x.npy --indices -o", &arrays),
        ("surface x.npy --level 99 -o", &["stl", "ply", "obj"]),
        ("surface x.npy --level 250 --preview", &["png"]),
        ("threshold x.npy --above 99 --preview", &["png"]),
        ("threshold x.npy --otsu --trace", &["json"]),
    ];
    for (line, endings) in cases {
        for output in endings.iter().map(|ending| format!("out.{ending}")) {
            let (sandbox, line) = (with_noise(), format!("{line} {output} --on cpu"));
            fs::write(sandbox.path(&output), "old").unwrap();
            for (on_signal, status) in [(libc::SIG_DFL, None), (libc::SIG_IGN, Some(1))] {
                let run = run_cramped(&mut sandbox.command(&words(&line)), on_signal);
                assert_eq!(run.status, status, "{line}: {run:?}");
                assert!(status.is_none() || run.stderr.contains(&output), "{line}: {run:?}");
                assert_unharmed(&sandbox, &output);
            }
        }
    }
}

#[test]
fn scratch_files_that_run_out_of_room_name_their_folder() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("halves"), vec![0; 1 << 20]).unwrap();
    for line in [
        "eval max(cumsum(index(1e8)))",
        "eval index(1e8) -o out.nrrd",
        "surface halves:f16 --level 1",
    ] {
        let mut command = sandbox.command(&words(line));
        let run = run_cramped(command.env("TMPDIR", sandbox.path("")), libc::SIG_IGN);
        run.assert_fails(1, &["no scratch space", "TMPDIR"]);
        assert_eq!(sandbox.files(), ["halves"]);
    }
}

#[test]
fn an_output_larger_than_the_disk_is_refused_before_it_takes_any() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&words("eval index(2**44) -o out.npy"));
    run_cramped(&mut command, libc::SIG_IGN).assert_fails(1, &["out.npy", "needs 128.0 TiB"]);
    assert_eq!(sandbox.files(), [""; 0]);
}

/// Runs with so many MiB for its data.
fn run_in(mebibytes: u64, command: &mut Command) -> Run {
    let limit = libc::rlimit { rlim_cur: mebibytes << 20, rlim_max: mebibytes << 20 };
    // SAFETY: the call takes no lock and allocates nothing, so it may follow a fork.
    Run::of(unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_DATA, &limit))) })
}

#[test]
fn a_command_gives_the_same_with_the_threads_that_it_can_have() {
    let sandbox = with_noise();
    for line in [
        "eval sum(sort(index(1e6))) --on cpu",
        "surface x.npy --level 99 --largest --smooth 2 --triangles 5000 --on cpu",
    ] {
        let expected = sandbox.run(&words(line));
        // A stack of 1 TiB is refused outright.
        for (mebibytes, stack) in [(1000, 2_u64 << 20), (100, 2 << 20), (1000, 1 << 40)] {
            let mut command = sandbox.command(&words(line));
            command.env("RAYON_NUM_THREADS", "4000").env("RUST_MIN_STACK", stack.to_string());
            assert_eq!(run_in(mebibytes, &mut command).success(), expected.success());
        }
    }
}

#[test]
fn memory_that_runs_out_at_any_point_is_an_error_and_harms_nothing() {
    let sandbox = Sandbox::new();
    let noise: Vec<u8> = (0..64_u64.pow(3)).map(|n| (n.pow(3) % 7919) as u8).collect();
    sandbox.write_npy("x.npy", &[64; 3], &noise);
    fs::write(sandbox.path("out.stl"), "old").unwrap();
    let line = words("surface x.npy --level 128 --smooth 1 -o out.stl --on cpu");
    for (mebibytes, backtrace) in [(12, "0"), (16, "1"), (24, "0"), (24, "1"), (32, "1")] {
        run_in(mebibytes, sandbox.command(&line).env("RUST_BACKTRACE", backtrace))
            .assert_fails(1, &["error:", "memory"]);
        assert_unharmed(&sandbox, "out.stl");
    }
    let line = words("histogram x.npy --bins 2^24 --on cpu");
    run_in(200, &mut sandbox.command(&line)).assert_fails(1, &["128.0 MiB of host memory"]);
}

#[test]
fn an_input_that_is_cut_short_in_use_is_named_and_harms_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &[1 << 24], &vec![1_u8; 1 << 24]);
    fs::write(sandbox.path("out.npy"), "old").unwrap();
    let slow = format!("eval u8(f64(x){}) x=x.npy -o out.npy --on cpu", ".sin".repeat(1000));
    let mut command = sandbox.command(&words(&slow));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The output, which has no name, is mapped after the input's header has been read.
    wait_for_mapping(&mut child, "(deleted)");
    File::create(sandbox.path("x.npy")).unwrap();
    Run::from(child.wait_with_output().unwrap()).assert_fails(1, &["x.npy: was cut short"]);
    assert_unharmed(&sandbox, "out.npy");
}

/// Waits until a process has mapped a file with this in its path.
fn wait_for_mapping(child: &mut Child, path: &str) {
    while !fs::read_to_string(format!("/proc/{}/maps", child.id())).unwrap().contains(path) {
        assert_eq!(child.try_wait().unwrap(), None, "it ended before it wrote");
        thread::yield_now();
    }
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let sandbox = with_noise();
    let nrrd = |rest: &str| format!("NRRD0004\ntype: uchar\nencoding: gzip\n{rest}\n\n");
    sandbox.write_npy("claims.npy", &[1 << 36], &[0_u8]);
    fs::write(sandbox.path("claims.nrrd"), nrrd("dimension: 1\nsizes: 60000000000")).unwrap();
    fs::write(sandbox.path("axes.nrrd"), nrrd("dimension: 4000000000\nsizes: 1")).unwrap();
    fs::write(sandbox.path("header.npy"), b"\x93NUMPY\x02\x00\xff\xff\xff\xff{").unwrap();
    for (line, cause) in [
        ("info claims.npy".to_owned(), "cut short"),
        ("info claims.nrrd".into(), "cut short"),
        ("info axes.nrrd".into(), "`sizes` should be"),
        ("info header.npy".into(), "16 MiB"),
        ("histogram x.npy --bins 1e10".into(), "bins"),
        (format!("eval {}1", "(".repeat(5000)), "deep"),
        (format!("eval 1{}", "+1".repeat(60_000)), "long"),
    ] {
        let run = run_in(64, sandbox.command(&words(&line)).env("RAYON_NUM_THREADS", "2"));
        assert!(
            matches!(run.status, Some(1 | 2)) && run.stderr.contains(cause),
            "{cause}: {run:?}"
        );
    }
}

#[test]
fn ctrl_c_or_a_kill_harms_nothing() {
    let slow = format!("eval u8(index(2**24){}) -o out.npy --on cpu", ".sin".repeat(1000));
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let sandbox = with_noise();
        fs::write(sandbox.path("out.npy"), "old").unwrap();
        let mut command = sandbox.command(&words(&slow));
        // A shell that runs the tests in the background has them ignore Ctrl-C.
        // SAFETY: the call takes no lock and allocates nothing, so it may follow a fork.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();

        let folder = sandbox.path("").canonicalize().unwrap().display().to_string();
        wait_for_mapping(&mut child, &folder);
        // SAFETY: no memory is passed, and the child has not been waited for, so the id is its own.
        unsafe { libc::kill(child.id().cast_signed(), signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_unharmed(&sandbox, "out.npy");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_and_a_full_stdout_fails_it() {
    let sandbox = with_noise();
    for line in [
        "info x.npy",
        "eval x x=x.npy",
        "threshold x.npy x.npy --otsu",
        "histogram x.npy --bins 1e4",
        "sort x.npy -o sorted.npy",
        "surface x.npy --level 99",
        "completions bash",
    ] {
        for line in [line.to_owned(), format!("{line} --json")] {
            let (_, closed) = io::pipe().unwrap();
            let run = Run::of(sandbox.command(&words(&line)).stdout(closed));
            assert_eq!((run.status, &*run.stderr), (Some(0), ""), "{line}");

            let full = File::options().write(true).open("/dev/full").unwrap();
            let run = Run::of(sandbox.command(&words(&line)).stdout(full));
            run.assert_fails(1, &["cannot write to stdout"]);
        }
    }
}
