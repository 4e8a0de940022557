//! A panic on the GPU ends all GPU work of its process, so each has a process to itself.

use std::process::Command;

use breakeven::own::Function;
use breakeven::{Engine, Error, Placement, function, input};

static DIVIDES: Function<fn(u8, u64) -> bool> = function!(own_kernels::functions::divides);

#[test]
#[ignore = "needs a GPU"]
fn a_panic_in_a_function_is_an_error_that_names_it() {
    let counted = Engine::new().on(Placement::Gpu).count(DIVIDES.call(input(&[3, 0, 4]), 12));
    let Err(Error::GpuLost(cause)) = counted else { panic!("{counted:?}") };
    assert!(cause.contains("panicked") && cause.contains("divides"), "{cause}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_panic_in_a_kernel_is_an_error_that_names_it() {
    let output = Command::new(env!("CARGO_BIN_EXE_own-kernel")).arg("--panic").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(message.contains("panicked") && message.contains("`smooth`"), "{message}");
}
