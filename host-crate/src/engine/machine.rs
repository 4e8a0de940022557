//! The machine's profile, and when it is measured.

use super::{Engine, calibration};
use crate::plan::Machine;
use crate::profile::Phase;
use crate::{Result, record};

/// Predictions for this many elements are worth the second that measuring takes.
const MEASURED_LEN: usize = 1 << 24;

/// The machine's profile.
impl Engine {
    /// This machine's ceilings. They are measured, which starts the GPU and takes about a second,
    /// unless the user's cache folder holds a profile of this hardware.
    ///
    /// # Errors
    /// Memory is too short to measure, or the GPU failed meanwhile.
    pub fn machine(&self) -> Result<Machine> {
        if self.executor.may_have_gained_gpu() {
            // If it starts, the stored profile is out of date.
            let _ = self.queue();
        }
        let known = self.executor.known_machine();
        known.map_or_else(|| self.measure_machine(), |known| Ok((*known).clone()))
    }

    /// As [`machine`](Self::machine), but measured now, and stored in place of the old profile.
    ///
    /// # Errors
    /// As for that.
    pub fn measure_machine(&self) -> Result<Machine> {
        let measure = || calibration::measure(self.executor.unrecorded());
        let recorder = self.executor.recorder();
        let machine = record::timed(recorder, Phase::StartUp, "measuring the machine", 0, measure)?;
        self.executor.adopt_machine(&machine);
        Ok(machine)
    }

    /// Measures the machine if it is due, or a prediction is asked for so many elements. Should that
    /// fail, typical figures go on serving.
    pub(crate) fn calibrate(&self, predicted_len: usize) {
        if self.executor.should_measure(predicted_len >= MEASURED_LEN) {
            let _ = self.measure_machine();
        }
    }
}
