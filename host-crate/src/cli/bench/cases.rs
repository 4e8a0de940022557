//! The table of built-in cases.

use std::fmt::{self, Display};

use anyhow::Result;
use breakeven::bench::Case;
use clap::ValueEnum;

use super::axes::{Heat, Softmax};
use super::classic::{Add, Argmax, Saxpy, Sum, Threshold};
use super::histogram::{ByteHistogram, Histogram};
use super::pipeline::Pipeline;
use super::scan::{RunningSum, Select};
use super::session::Trial;
use super::sort::{Sort, SortPairs};
use super::ways::WayName::{self, *};
use super::{jobs, runs, workload::measure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum CaseName {
    /// voxel < t ? 1 : 0, on i32
    Threshold,
    /// c = 2a + b, on f32
    Saxpy,
    /// The sum of sin²x + cos²x
    TrigSum,
    /// c = a + b, on f32
    Add,
    /// n/1024 separate jobs of c += a + b, on 1024 i32 each
    Jobs,
    /// The sum of f32
    Sum,
    /// A sort of u32 keys
    Sort,
    /// A stable sort of u32 keys with u32 values
    SortPairs,
    /// The mesh at level 0.1 of a gyroid, sampled on the largest cube of up to n points
    Surface,
    /// The inclusive sum of u32, wrapping
    Scan,
    /// The f32 below π, in order
    Select,
    /// f32 into 256 even bins
    Histogram,
    /// Keep the f32 above π/2, sort them, and take the mean of their running sum
    Pipeline,
    /// The softmax of each row of 2048 f32
    Softmax,
    /// 40 steps of a five-point stencil on a square grid of f64
    Heat,
    /// A sort of u64 keys
    SortU64,
    /// Sums of f32 over runs of 100 equal u32 keys
    ReduceByKey,
    /// u8 into 256 bins
    HistogramU8,
    /// The index of the greatest f32
    Argmax,
}

pub struct Definition {
    pub sizes: &'static [usize],
    /// Every way that the case has.
    pub ways: Vec<WayName>,
    /// Unless told, `bench` measures those of its ways that are among these.
    pub usual_ways: &'static [WayName],
    /// Bytes for each element: read, written, and held besides.
    pub reads: usize,
    pub writes: usize,
    pub scratch: usize,
    pub measure: fn(&mut Trial) -> Result<()>,
}

const ARRAY_WAYS: &[WayName] = &[
    OneThread,
    Rayon,
    NaiveGpu,
    Containers,
    Cpu,
    Gpu,
    Auto,
    RayonFresh,
    CpuFresh,
    GpuFresh,
    AutoFresh,
    NaivePinned,
    GpuPinned,
    BothPinned,
    AutoPinned,
    Resident,
    ResidentFlushed,
];
/// Pinning the 12 GB of `add` and timing every way would take most of a minute.
const ADD_WAYS: &[WayName] = &[OneThread, Rayon, NaiveGpu, Cpu, Gpu, Auto, Resident];
const JOB_WAYS: &[WayName] = &[OneThread, Rayon, NaiveGpu, DefaultStream, Streams, Cpu, Gpu, Auto];
const SURFACE_WAYS: &[WayName] = &[NaiveGpu, Containers, Cpu, Gpu, Auto, GpuPinned, AutoPinned];

impl CaseName {
    pub const CLASSIC: [Self; 5] =
        [Self::Threshold, Self::Saxpy, Self::TrigSum, Self::Add, Self::Jobs];

    pub fn definition(self) -> Definition {
        let array = |[reads, writes]: [usize; 2], measure| Definition {
            sizes: &[1 << 24],
            // A case whose result is small has no use for a fresh output.
            ways: ARRAY_WAYS.iter().copied().filter(|way| writes > 0 || !way.is_fresh()).collect(),
            usual_ways: ARRAY_WAYS,
            reads,
            writes,
            scratch: 0,
            measure,
        };
        match self {
            Self::Threshold => array([4, 4], |trial| measure(trial, &Threshold)),
            Self::Saxpy => {
                Definition { sizes: &[1 << 20], ..array([8, 4], |trial| measure(trial, &Saxpy)) }
            }
            Self::TrigSum => Definition {
                sizes: &[1_000_000, 10_000_000],
                ..array([4, 0], |trial| measure(trial, &Sum::of_trig()))
            },
            Self::Add => Definition {
                sizes: &[1_000_000_000],
                usual_ways: ADD_WAYS,
                ..array([8, 4], |trial| measure(trial, &Add))
            },
            Self::Jobs => Definition {
                sizes: &[1 << 20],
                ways: JOB_WAYS.into(),
                usual_ways: JOB_WAYS,
                ..array([12, 4], jobs::measure)
            },
            Self::Sum => array([4, 0], |trial| measure(trial, &Sum::of_values())),
            Self::Sort => Definition {
                scratch: 5,
                ..array([4, 4], |trial| measure(trial, &Sort::<u32>::default()))
            },
            Self::SortPairs => {
                Definition { scratch: 9, ..array([8, 8], |trial| measure(trial, &SortPairs)) }
            }
            Self::Surface => Definition {
                ways: SURFACE_WAYS.into(),
                usual_ways: SURFACE_WAYS,
                scratch: 6,
                ..array([4, 0], super::surface::measure)
            },
            Self::Scan => array([4, 4], |trial| measure(trial, &RunningSum)),
            Self::Select => {
                Definition { scratch: 2, ..array([4, 2], |trial| measure(trial, &Select)) }
            }
            Self::Pipeline => {
                Definition { scratch: 12, ..array([4, 0], |trial| measure(trial, &Pipeline)) }
            }
            Self::Softmax => array([4, 4], |trial| measure(trial, &Softmax)),
            Self::Heat => Definition {
                sizes: &[1 << 22],
                scratch: 32,
                ..array([8, 8], |trial| measure(trial, &Heat::default()))
            },
            Self::Histogram => array([4, 0], |trial| measure(trial, &Histogram)),
            Self::SortU64 => Definition {
                scratch: 9,
                ..array([8, 8], |trial| measure(trial, &Sort::<u64>::default()))
            },
            Self::ReduceByKey => Definition { scratch: 8, ..array([8, 0], runs::measure) },
            Self::HistogramU8 => array([1, 0], |trial| measure(trial, &ByteHistogram)),
            Self::Argmax => array([4, 0], |trial| measure(trial, &Argmax)),
        }
    }

    pub fn at(self, n: usize) -> Case {
        let Definition { reads, writes, .. } = self.definition();
        Case::new(self.to_string(), n).bytes_per_element(reads, writes)
    }
}

impl Display for CaseName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no case is skipped").get_name())
    }
}
