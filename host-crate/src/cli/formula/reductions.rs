//! Functions from an array to one value that can share a pass over the data.

use anyhow::{Result, ensure};
use breakeven::{Answers, AnyExpr, Dtype, Element, Engine, Job, Op, with_dtype};

use super::elementwise::common_type;
use super::promotion::sum_of;
use super::value::{Scalar, Value, shared_layout};

/// Each reduction in a pass holds registers on the GPU, so a long formula takes several.
const MAX_IN_ONE_PASS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Variance,
    Deviation,
    Min,
    Max,
    Argmin,
    Argmax,
    Count,
    Any,
    All,
    Dot,
}

/// A reduction that waits for its pass.
pub struct Pending<'a> {
    reduction: Reduction,
    elements: AnyExpr<'a>,
    pub len: usize,
    /// The type of the data, which that of `elements` may be wider than.
    data: Dtype,
}

/// Reads one result once its job has run.
type Reader = Box<dyn FnOnce(&Answers) -> Result<Scalar>>;

/// Runs reductions of equally many elements.
pub fn run(engine: &Engine, all: &[Pending]) -> Result<Vec<Scalar>> {
    let mut results = Vec::new();
    for pass in all.chunks(MAX_IN_ONE_PASS) {
        let mut job = Job::new();
        let readers: Result<Vec<_>> = pass.iter().map(|pending| pending.join(&mut job)).collect();
        let (readers, answers) = (readers?, engine.run(job)?);
        for read in readers {
            results.push(read(&answers)?);
        }
    }
    Ok(results)
}

impl<'a> Pending<'a> {
    pub fn new(reduction: Reduction, operands: &[Value<'a>]) -> Result<Self> {
        use Reduction::*;
        let data = common_type(operands);
        let (elements, len) = operands[0].elements()?;
        // Converting first leaves one type, or a few, to instantiate the reduction for.
        let elements = match reduction {
            Sum => elements.cast(wide(data)),
            Mean | Variance | Deviation => elements.cast(Dtype::F64),
            Count | Any | All => elements.cast(Dtype::Bool),
            Min | Max | Argmin | Argmax => {
                ensure!(len > 0, "an array with no elements has no least or greatest");
                elements
            }
            Dot => {
                let is_vector = |x: &Value| x.layout().is_some_and(|it| it.grid.shape().len() == 1);
                ensure!(
                    operands.iter().all(is_vector),
                    "`dot` takes two arrays of one axis; for others, write sum(a * b)"
                );
                shared_layout(operands)?;
                let factors = [elements, operands[1].expr()?].map(|factor| factor.cast(wide(data)));
                AnyExpr::apply(Op::Mul, &factors)?
            }
        };
        Ok(Self { reduction, elements, len, data })
    }

    fn join(&self, job: &mut Job<'a>) -> Result<Reader> {
        let (elements, data) = (&self.elements, self.data);
        let (reals, truths) = (|| elements.typed::<f64>(), || elements.typed::<bool>());
        // NumPy's counts and positions are signed.
        let signed = |count: u64| Scalar::new(count as i64);
        let real = move |real: f64| Scalar::statistic(real, data);
        Ok(match self.reduction {
            Reduction::Sum | Reduction::Dot => match elements.dtype() {
                Dtype::F64 => reader(job, reals()?.sum(), real),
                Dtype::U64 => reader(job, elements.typed::<u64>()?.sum(), Scalar::new),
                _ => reader(job, elements.typed::<i64>()?.sum(), Scalar::new),
            },
            Reduction::Mean => reader(job, reals()?.mean(), real),
            Reduction::Variance => reader(job, reals()?.variance(), real),
            Reduction::Deviation => reader(job, reals()?.variance(), move |v| real(v.sqrt())),
            Reduction::Count => reader(job, truths()?.count(), signed),
            Reduction::Any => reader(job, truths()?.any(), Scalar::new),
            Reduction::All => reader(job, truths()?.all(), Scalar::new),
            extreme => with_dtype!(data, T => {
                let elements = elements.typed::<T>()?;
                match extreme {
                    Reduction::Min => reader(job, elements.min(), Scalar::new),
                    Reduction::Max => reader(job, elements.max(), Scalar::new),
                    Reduction::Argmin => reader(job, elements.argmin(), signed),
                    _ => reader(job, elements.argmax(), signed),
                }
            }),
        })
    }
}

/// The 64-bit type in which `dtype` is added up.
fn wide(dtype: Dtype) -> Dtype {
    if dtype.is_float() { Dtype::F64 } else { sum_of(dtype) }
}

fn reader<'a, R: Element>(
    job: &mut Job<'a>,
    reduction: breakeven::Reduction<'a, R>,
    finish: impl FnOnce(R) -> Scalar + 'static,
) -> Reader {
    let ticket = job.reduce(reduction);
    Box::new(move |answers| Ok(finish(answers.get(ticket)?)))
}
