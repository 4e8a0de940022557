//! What a command is doing, on a terminal. Elsewhere nothing is shown.

use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A line on stderr, which is cleared when the last clone is dropped.
#[derive(Clone)]
pub struct Indicator(ProgressBar);

impl Indicator {
    /// It stays blank until the first step.
    pub fn new() -> Self {
        Self::styled(ProgressBar::no_length(), "{spinner} {prefix} {elapsed}")
    }

    /// That of the file with this number among several.
    pub fn of_file(number: usize, files: usize, name: String) -> Self {
        let progress = Self::styled(
            ProgressBar::new(files as u64).with_message(name),
            "{bar:30} {pos}/{len} {msg} {prefix}",
        );
        progress.0.set_position(number as u64);
        progress
    }

    fn styled(bar: ProgressBar, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        Self(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// Names the step that begins now.
    pub fn step(&self, name: impl Into<String>) {
        self.0.set_prefix(name.into());
        // The clock is a thread, without which indicatif panics.
        if !self.0.is_hidden()
            && thread::Builder::new().spawn(|| ()).is_ok_and(|probe| probe.join().is_ok())
        {
            self.0.enable_steady_tick(Duration::from_millis(100));
        }
    }

    /// Takes the line away while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
