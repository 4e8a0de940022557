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
    /// What the verdict answers.
    pub question: Question,
}

impl Case {
    /// The job `name` on `n` elements.
    pub fn new(name: impl Into<String>, n: usize) -> Self {
        Self { name: name.into(), n, bytes_read: 0, bytes_written: 0, question: Question::Fastest }
    }

    /// Declares the job's traffic, from which reports work out its share of the machine's ceiling.
    #[must_use]
    pub fn bytes_per_element(self, read: usize, written: usize) -> Self {
        let total = |each: usize| (each as u64).saturating_mul(self.n as u64);
        Self { bytes_read: total(read), bytes_written: total(written), ..self }
    }

    /// Chooses the question that the verdict answers.
    #[must_use]
    pub fn asking(self, question: Question) -> Self {
        Self { question, ..self }
    }
}

/// What a case's verdict answers.
///
/// Some questions are about ways with particular names. Where those were not measured, the verdict
/// answers [`Fastest`](Self::Fastest).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Question {
    /// What start-up, allocation and copies cost `naive-gpu`, and what `containers` changes.
    Overheads,
    /// Whether `gpu` beats the baselines, what `gpu-pinned` buys, and what limits `resident`.
    Copies,
    /// From what size `gpu` wins, cold and warm.
    BreakEven,
    /// Why the kernel of `naive-gpu` is so much faster than the whole of it.
    KernelShare,
    /// What `streams` gains over `default-stream`, and `gpu` over both.
    Streams,
    /// Which way is fastest.
    #[serde(other)]
    Fastest,
}
