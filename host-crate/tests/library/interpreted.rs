//! The tests that need a GPU, on the fake driver and its PTX interpreter.
//!
//! With `BREAKEVEN_INTERPRET` set, every engine of this program finds the fake GPU. So any ignored
//! test runs on it unchanged, however long that takes:
//!
//! ```sh
//! BREAKEVEN_INTERPRET=1 cargo test --package host --test library -- --ignored sort::more_tiles
//! ```
//!
//! With `t4` for its value, the fake has that card's limits.
//!
//! The quick ones are also ordinary tests, each of which runs the ignored one in a new process.

#[allow(dead_code, unused_imports, reason = "the library's own tests use the rest")]
#[path = "../../src/driver/fake/mod.rs"]
mod fake;

use std::env;
use std::process::Command;

use fake::{Card, Fake, Settings};

const SWITCH: &str = "BREAKEVEN_INTERPRET";

ctor::declarative::ctor! {
    /// Runs before `main`, because a test may build its own engine.
    #[ctor(unsafe)]
    fn choose_driver() {
        if let Some(card) = env::var_os(SWITCH) {
            let settings = match card == "t4" {
                true => Settings { card: Card::T4, has_greedy_compiler: true, ..Settings::interpreted() },
                false => Settings::interpreted(),
            };
            Fake::install_for_all(Settings { memory: 16 << 30, ..settings });
            // SAFETY: there is no other thread yet, and the fake behaves as the driver.
            unsafe {
                // A profile of the fake GPU must not reach the user's cache.
                env::set_var("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
                breakeven::replace_driver(fake::symbol);
            }
        }
    }
}

/// Runs the ignored test `name` of `module`, whose path starts with this crate.
pub fn run(module: &str, name: &str) {
    run_on("h100", module, name);
}

/// The same on the card that has the least shared memory.
pub fn run_on_t4(module: &str, name: &str) {
    run_on("t4", module, name);
}

fn run_on(card: &str, module: &str, name: &str) {
    let test = format!("{}::{name}", module.split_once("::").unwrap().1);
    let mut program = Command::new(env::current_exe().unwrap());
    let output = program.args(["--ignored", "--exact", &test]).env(SWITCH, card).output().unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{}\n{errors}{report}", output.status);
    assert!(report.contains(" 1 passed"), "there is no ignored test {test}");
    // A test may pass after a fault, because the CPU has taken over.
    assert!(!errors.contains(fake::COMPLAINT), "{errors}");
}

/// Makes an ordinary test of each ignored one that is named.
macro_rules! interpreted {
    ($($module:ident: $($name:ident),+;)*) => {$(
        mod $module {$(
            #[test]
            fn $name() {
                super::run(concat!("crate::", stringify!($module)), stringify!($name));
            }
        )+}
    )*};
}

interpreted! {
    beside_cust: custs_memory_is_computed_on_and_freed_by_its_owner;
    histogram: device_data_is_counted_on_every_placement;
    images: a_volume_beyond_the_budget_goes_through_in_slabs;
    keyed:
        device_data_works_on_every_placement,
        expressions_larger_than_the_budget_are_streamed_but_the_array_must_fit;
    own:
        a_kernel_takes_vectors_or_addresses_on_any_stream,
        a_kernel_takes_a_tensor_in_row_major_order,
        a_graph_replays_on_what_its_arrays_hold_by_then;
    pipelines:
        a_map_a_scan_and_a_reduction_run_under_a_sixteenth_of_their_size,
        only_the_input_of_four_steps_crosses_pcie;
    random_expressions:
        every_operation_and_cast_has_the_same_bits_on_the_gpu,
        short_random_jobs_have_the_same_bits_on_the_gpu,
        long_random_jobs_have_the_same_bits_in_any_chunks;
    scan: device_and_pinned_arrays_mix, data_larger_than_the_budget_is_streamed_with_the_same_bits;
    select: device_and_pinned_arrays_mix, data_larger_than_the_budget_is_streamed;
    sort:
        device_slices_are_sorted_on_every_placement,
        a_sort_that_does_not_fit_goes_to_the_cpu_or_says_what_it_needs;
    surface: slabs_of_any_size_give_the_same_mesh, samples_may_be_on_the_device;
}
