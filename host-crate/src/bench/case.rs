//! What is being measured.

use serde::{Deserialize, Serialize};

/// One job at one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The job's name, which is the same at every size.
    #[serde(rename = "case")]
    pub name: String,
    /// Elements in the input.
    pub n: usize,
    /// Bytes that the job cannot avoid reading.
    pub bytes_read: u64,
    /// Bytes that the job cannot avoid writing.
    pub bytes_written: u64,
}

impl Case {
    /// The job `name` on `n` elements.
    pub fn new(name: impl Into<String>, n: usize) -> Self {
        Self { name: name.into(), n, bytes_read: 0, bytes_written: 0 }
    }

    /// Declares the job's traffic, from which reports work out its share of the machine's ceiling.
    #[must_use]
    pub fn bytes_per_element(self, read: usize, written: usize) -> Self {
        let total = |each: usize| (each as u64).saturating_mul(self.n as u64);
        Self { bytes_read: total(read), bytes_written: total(written), ..self }
    }
}
