//! `breakeven survey`: every algorithm on every type and kind of data, in search of the slow ones.

mod algorithms;
mod checks;
mod column;
mod inputs;

use std::cell::OnceCell;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use breakeven::bench::{Case, Checked, Harness, Results, Way};
use breakeven::{Dtype, Engine, Placement, Tensor, report, s};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::ProgressBar;

use self::algorithms::Algorithm;
use self::column::{Column, download};
use self::inputs::Distribution;
use super::{MOST_ELEMENTS, WayName, remove_repeats, room, seconds, session};
use crate::output::{self, ClosedPipe, Output};
use crate::{Usage, count};

/// The most bytes for each element: its copies, a sorted one, an output with its copy, and a sort's scratch.
const BYTES_EACH: usize = 80;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to measure [default: all]
    #[arg(value_name = "ALGORITHM", value_delimiter = ',', ignore_case = true)]
    algorithms: Vec<Algorithm>,
    /// The element types
    #[arg(long, value_name = "TYPE,…", value_delimiter = ',', value_parser = dtype())]
    #[arg(default_value = "u8,i16,i32,i64,f32,f64")]
    types: Vec<Dtype>,
    /// The kinds of data to hold against `uniform` [default: all]
    #[arg(long, value_name = "KIND,…", value_delimiter = ',', ignore_case = true)]
    data: Vec<Distribution>,
    /// The sizes
    #[arg(long, value_delimiter = ',', value_parser = count::up_to::<MOST_ELEMENTS>)]
    #[arg(default_value = "2^10,2^17,2^24")]
    n: Vec<usize>,
    /// Only the CPU, or only the GPU with the data on the device [default: both in turn]
    #[arg(long, value_name = "DEVICE", ignore_case = true)]
    on: Option<Device>,
    /// How long to sample each cell
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "0.001")]
    time: Duration,
    /// The GPU to use, as numbered by `breakeven devices`
    #[arg(long, value_name = "N")]
    device: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Device {
    Cpu,
    Gpu,
}

fn dtype() -> impl TypedValueParser<Value = Dtype> {
    let numbers = || Dtype::ALL.iter().copied().filter(|&dtype| dtype != Dtype::Bool);
    PossibleValuesParser::new(numbers().map(Dtype::name))
        .map(move |name| numbers().find(|dtype| dtype.name() == name).expect("it is listed"))
}

/// Whether saved results are a survey's, which the names of its cases tell.
pub fn is_source_of(results: &Results) -> bool {
    results.measurements.iter().all(|each| {
        let words: Vec<_> = each.case.name.split(' ').collect();
        matches!(words[..], [algorithm, _, data] if Algorithm::from_str(algorithm, false).is_ok()
            && Distribution::from_str(data, false).is_ok())
    })
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let Arguments { algorithms, mut types, data, n: mut sizes, on, time, device } = arguments;
    let (algorithms, data) =
        (chosen(&algorithms, None), chosen(&data, Some(Distribution::Uniform)));
    let suited = |dtype| algorithms.iter().copied().filter(move |each| each.suits(dtype));
    remove_repeats(&mut sizes);
    remove_repeats(&mut types);
    types.retain(|&dtype| suited(dtype).next().is_some());
    if types.is_empty() {
        bail!(Usage(format!("{} takes none of those types", name(algorithms[0]))));
    }
    let most = room::free_on_host() / BYTES_EACH;
    if let Some(n) = sizes.iter().find(|&&n| n > most) {
        let most = super::round_down(most, 2);
        bail!("n = {n} does not fit in the free memory; --n can be about {most:e} at most");
    }

    let builder = Engine::builder().device(device.unwrap_or(0));
    let engine = builder.on_warning(|text| output::warning(text)).build();
    let harness = Harness::new(&engine)?.time_per_way(time);
    let blank = harness.results().clone();
    let mut ways = vec![];
    if on != Some(Device::Gpu) {
        ways.push(WayName::Cpu);
    }
    match &blank.setup.no_gpu {
        Some(why) if on == Some(Device::Gpu) || device.is_some() => bail!("no usable GPU: {why}"),
        None if on != Some(Device::Cpu) => ways.push(WayName::Resident),
        _ => {}
    }

    let mut inputs = Vec::new();
    for &n in &sizes {
        for &dtype in &types {
            inputs
                .extend(data.iter().filter(|kind| kind.suits(dtype)).map(|&kind| (n, dtype, kind)));
        }
    }
    let progress = session::progress_bar()?;
    progress.set_length(inputs.len() as u64);
    let mut survey = Survey { harness, blank, output, progress, failures: 0 };
    for (n, dtype, kind) in inputs {
        let elements = kind.sample(dtype, n);
        for &way in &ways {
            let engine = engine.on(way.placement());
            let offset = usize::from(kind == Distribution::Offset);
            let x = elements.to_tensor(&engine, engine.placement() == Placement::Gpu, offset)?;
            let input = Input {
                elements: &*elements,
                x: x.index(s![offset..]),
                engine,
                sorted: OnceCell::new(),
            };
            for algorithm in suited(dtype) {
                let case = Case::new(format!("{} {dtype} {}", name(algorithm), name(kind)), n);
                survey.add(Cell { case, way, algorithm, input: &input })?;
            }
        }
        survey.progress.inc(1);
    }
    survey.finish()
}

/// Those that were `asked` for and one that is `needed`, or all if none was, in their usual order.
fn chosen<T: ValueEnum + Copy + PartialEq>(asked: &[T], needed: Option<T>) -> Vec<T> {
    let is_chosen = |each: &T| asked.is_empty() || asked.contains(each) || needed == Some(*each);
    T::value_variants().iter().copied().filter(is_chosen).collect()
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("none is skipped").get_name().into()
}

/// Some data on one device.
struct Input<'a> {
    elements: &'a dyn Column,
    x: Tensor<'static>,
    engine: Engine,
    sorted: OnceCell<Option<Box<dyn Column>>>,
}

impl Input<'_> {
    /// The elements in order, if the engine's sort is right. Checking that is quicker than a plain sort.
    fn sorted(&self) -> Option<&dyn Column> {
        let sort = || download(&self.engine, &self.x.sort(0)).ok();
        self.sorted
            .get_or_init(|| sort().filter(|it| checks::is_sorting(self.elements, &**it)))
            .as_deref()
    }
}

/// One algorithm on one input and one device.
struct Cell<'a> {
    case: Case,
    way: WayName,
    algorithm: Algorithm,
    input: &'a Input<'a>,
}

impl Cell<'_> {
    fn measure(self, harness: &mut Harness) -> breakeven::Result<()> {
        let Self { mut case, way, algorithm, input: input @ Input { elements, x, engine, .. } } =
            self;
        let (n, width) = (case.n, algorithms::width(case.n));
        let compute = |engine: &Engine| {
            let results = algorithm.program(x, n, width);
            engine.evaluate(&results.iter().collect::<Vec<_>>()).map(|()| results)
        };
        // Every call makes new outputs in the same way, so one is checked: that takes far longer.
        let fetch = |result| download(engine, &result);
        let outputs = compute(engine)?.into_iter().map(fetch).collect::<Result<Vec<_>, _>>()?;
        let is_right = checks::is_right(algorithm, *elements, || input.sorted(), &outputs);
        let bytes = |column: &dyn Column| (column.len() * column.dtype().size()) as u64;
        case.bytes_read = bytes(*elements);
        case.bytes_written = outputs.into_iter().map(|output| bytes(&*output)).sum();

        let way = Way::new(way.to_string(), engine, |engine, ()| compute(engine).map(drop));
        harness.measure(&case, &mut Checked::new((), |()| Ok(()), |()| Ok(is_right)), way).map(drop)
    }
}

struct Survey {
    harness: Harness,
    /// The machine, with no measurements.
    blank: Results,
    output: Output,
    progress: ProgressBar,
    failures: usize,
}

impl Survey {
    /// Measures a cell. A failure is reported at once, and ends the run only at its finish.
    fn add(&mut self, cell: Cell) -> Result<()> {
        let title = format!("{} {} at n = {}", cell.case.name, cell.way, cell.case.n);
        self.progress.set_message(title.clone());
        let outcome = cell.measure(&mut self.harness).map_err(Into::into);
        match outcome.and_then(|()| self.publish()).context(title) {
            Err(error) if !error.is::<ClosedPipe>() => {
                self.progress.suspend(|| output::error(&error));
                self.failures += 1;
                Ok(())
            }
            other => other,
        }
    }

    fn publish(&self) -> Result<()> {
        let mut latest = self.blank.clone();
        latest.measurements.extend(self.harness.results().measurements.last().cloned());
        if self.output.is_json() {
            self.progress.suspend(|| output::print(latest.to_json_lines()))?;
        }
        anyhow::ensure!(
            latest.measurements.iter().all(|each| each.verified),
            "the result is wrong"
        );
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.progress.finish_and_clear();
        if !self.output.is_json() {
            output::print(report::survey(self.harness.results()))?;
        }
        anyhow::ensure!(self.failures == 0, "{} of the measurements failed", self.failures);
        Ok(())
    }
}
