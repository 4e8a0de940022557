//! Little address space, for data and for threads. A limit holds for a whole process, so each case runs in a new one.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use breakeven::{Bins, Engine, Error, Isosurface, Order, Placement, index, input, limits, random};

/// Runs `case` in a copy of this program with so many MiB of addresses, which asks for 4,000 threads.
fn within(mebibytes: u64, case: fn(&Engine)) {
    const IS_COPY: &str = "BREAKEVEN_TEST_IS_LIMITED";
    if env::var_os(IS_COPY).is_some() {
        return case(&crate::support::engine(Placement::Cpu));
    }
    let mut copy = Command::new(env::current_exe().unwrap());
    copy.args(["--exact", std::thread::current().name().unwrap()]);
    // Without the last, glibc sets 64 MiB aside for the test's own thread, or not, by chance.
    copy.envs([(IS_COPY, "1"), ("RAYON_NUM_THREADS", "4000"), ("MALLOC_ARENA_MAX", "1")]);
    let limit = libc::rlimit { rlim_cur: mebibytes << 20, rlim_max: mebibytes << 20 };
    // SAFETY: the call takes no lock and allocates nothing, so it may follow a fork.
    unsafe { copy.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_DATA, &limit))) };
    let output = copy.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
}

fn work_in_parallel(engine: &Engine) {
    let len = 1 << 20;
    assert_eq!(engine.sum(index(len)), Ok((len * (len - 1) / 2) as u64));
    assert!(engine.sort(random::<u32>(1, len), Order::Ascending).unwrap().is_sorted());
    let ball = engine.surface(Isosurface::new(input(&[0_u8, 1]), [2, 1, 1], 0.5).closed(true));
    assert_eq!(
        ball.unwrap().smoothed(2).decimated(8).volume().map(f64::is_sign_positive),
        Some(true)
    );
}

#[test]
fn fewer_threads_work_where_not_all_would_fit() {
    within(1000, |engine| {
        work_in_parallel(engine);
        assert_eq!(limits::threads(), 7);
    });
}

#[test]
fn each_caller_works_alone_where_no_thread_would_fit() {
    within(100, |engine| {
        work_in_parallel(engine);
        std::thread::scope(|scope| _ = scope.spawn(|| work_in_parallel(engine)));
        assert_eq!(limits::threads(), 1);
    });
}

#[test]
fn a_histogram_with_no_room_for_its_bins_is_an_error() {
    within(200, |engine| {
        let counted =
            |bins| engine.histogram(input(&[1.0, 2.0]), Bins::Even(bins)).map(|it| it.counts);
        assert!(matches!(counted(1 << 24), Err(Error::OutOfHostMemory(_))));
        assert_eq!(counted(2), Ok(vec![1, 1]));
    });
}

#[test]
fn a_preview_with_no_room_is_an_error() {
    within(100, |engine| {
        let mesh = engine
            .surface(Isosurface::new(input(&[0_u8, 1]), [2, 1, 1], 0.5).closed(true))
            .unwrap();
        let block = || {
            Some(Vec::<u8>::new())
                .and_then(|mut it| it.try_reserve_exact(4 << 20).ok().map(|()| it))
        };
        let mut held = Vec::with_capacity(100);
        held.extend(std::iter::from_fn(block));
        held.pop();
        assert!(matches!(mesh.try_preview(), Err(Error::OutOfHostMemory(_))));
        drop(std::hint::black_box(held));
        assert_eq!(mesh.try_preview(), Ok(mesh.preview()));
    });
}
