//! The options of every command that computes on files, and the engine that they describe.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use breakeven::bench::Phases;
use breakeven::plan::{Explanation, Machine, Plan};
use breakeven::profile::Profile;
use breakeven::volume::Array;
use breakeven::{Engine, Job, Placement, index, io, limits, report};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use serde_json::{Value, json};

use crate::files::{self, Input};
use crate::output::{self, Output};
use crate::{Usage, count};

/// A larger array between two stages goes to a temporary file, so that files of any size take little
/// memory.
const HOST_BUDGET: usize = 256 << 20;

/// The same for the images between filters, which are read several times and in any order.
const IMAGE_BUDGET: usize = 4 << 30;

#[derive(clap::Args)]
#[command(next_help_heading = "Computing")]
pub struct Compute {
    /// Where to run; auto takes whichever is predicted to finish first
    #[arg(long, value_name = "PLACEMENT", default_value = "auto", ignore_case = true)]
    #[arg(value_parser = placement())]
    on: Placement,
    /// Which GPU to use, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u32,
    /// Stream data through at most this much GPU memory, such as 256MiB
    #[arg(long, value_name = "SIZE", value_parser = count::bytes)]
    device_budget: Option<usize>,
    /// Show the plan: each stage's place and predicted time, and what would change the choice
    #[arg(long)]
    explain: bool,
    /// Explain for another machine: h100, or a file from `breakeven devices --json`
    #[arg(long, value_name = "PROFILE.json", requires = "explain")]
    machine: Option<PathBuf>,
    /// Explain for this machine's CPU with another card, such as rtx4090, or with that of a profile
    #[arg(long, value_name = "CARD", requires = "explain", conflicts_with = "machine")]
    gpu: Option<String>,
    /// Show the measured time of each phase, and what could be saved
    #[arg(long)]
    profile: bool,
    /// Write a timeline as Chrome trace JSON, which Perfetto opens
    #[arg(long, value_name = "OUT.json")]
    trace: Option<PathBuf>,
}

pub fn placement() -> impl TypedValueParser<Value = Placement> {
    PossibleValuesParser::new(["auto", "cpu", "gpu", "both"])
        .try_map(|name| serde_json::from_value(json!(name.to_lowercase())))
}

/// One result, as a JSON object and as text.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub json: Value,
    #[serde(skip)]
    pub text: String,
}

impl Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

/// A result's fields and those of its reports, in one JSON object.
#[derive(Serialize)]
struct Reported<'r, R> {
    #[serde(flatten)]
    result: R,
    #[serde(flatten)]
    reports: &'r Value,
}

/// Computes results, and prints each with the reports that the user asked for.
pub struct Runner<'a> {
    options: &'a Compute,
    output: Output,
    engine: Engine,
    other_machine: Option<Machine>,
    /// The start of the GPU, until the first result is charged with it.
    start_up: Profile,
    traced: Vec<Profile>,
}

impl Compute {
    /// Fails if the user demands a GPU and there is none, whatever the work turns out to be.
    pub fn start(&self, output: Output) -> Result<Runner<'_>> {
        self.start_with(output, HOST_BUDGET)
    }

    /// The same for work that `has_filters`.
    pub fn start_for_images(&self, output: Output, has_filters: bool) -> Result<Runner<'_>> {
        self.start_with(output, if has_filters { IMAGE_BUDGET } else { HOST_BUDGET })
    }

    fn start_with(&self, output: Output, host_budget: usize) -> Result<Runner<'_>> {
        // Taken for a switch, as --profile is, this option would swallow an input and replace it.
        if let Some(path) = self.trace.as_ref().filter(|path| path.is_file())
            && files::check_ending(path, &[".json"]).is_err()
        {
            bail!(Usage(format!(
                "--trace would replace {path:?}; give it a name that ends in .json"
            )));
        }
        let mut other_machine = match &self.machine {
            Some(name) if name.as_os_str().eq_ignore_ascii_case("h100") => Some(Machine::h100()),
            path => path
                .as_ref()
                .map(Machine::load)
                .transpose()
                .context("--machine takes h100 or a file")?,
        };
        let mut builder = Engine::builder()
            .device(self.device)
            .host_budget(host_budget.min(limits::total_memory() / 4))
            .on_warning(|text| output::warning(text));
        if let Some(bytes) = self.device_budget {
            builder = builder.device_budget(bytes);
        }
        let engine = builder.build().on(self.on);
        if let Some(name) = &self.gpu {
            // A mistake shows before the second that measuring this machine may take.
            Machine::h100().with_gpu(name).map_err(|error| Usage(format!("--gpu: {error}")))?;
            let own = Engine::builder().device(self.device).build().machine()?;
            other_machine = Some(own.with_gpu(name)?);
        }
        let start_up = match self.on {
            Placement::Gpu | Placement::Both => {
                let (started, profile) = engine.profile(Engine::start_gpu)?;
                started.map(|_| profile)?
            }
            _ => Profile::default(),
        };
        Ok(Runner { options: self, output, engine, other_machine, start_up, traced: Vec::new() })
    }
}

impl Runner<'_> {
    pub fn output(&self) -> Output {
        self.output
    }

    /// Reads a file, or one frame of it, that is about to be worked on.
    pub fn open(&self, input: &Input) -> Result<Array> {
        let array = input.selection.open(&input.file)?;
        self.preparer()(array.grid().len())?;
        Ok(array)
    }

    /// What to call with a job's length before it runs, so that a large one is explained from this
    /// machine's own figures.
    pub fn preparer(&self) -> impl Fn(usize) -> Result<()> + use<> {
        let explains_here = self.options.explain && self.other_machine.is_none();
        let engine = self.engine.clone();
        move |len| {
            if explains_here {
                // The engine measures the machine when it is asked about a job that is worth it.
                let mut job = Job::new();
                let _sum = job.reduce(index(len).sum());
                engine.explain(&job)?;
            }
            Ok(())
        }
    }

    /// Prints the one result of a command. It must serialize as an object.
    pub fn run<R: Serialize + Display>(
        self,
        work: impl FnOnce(&Engine) -> Result<R>,
    ) -> Result<()> {
        self.run_rows(|engine| work(engine).map(|result| vec![result]))
    }

    /// The same for a result that has a line for each of its rows. The last has the reports.
    pub fn run_rows<R: Serialize + Display>(
        mut self,
        work: impl FnOnce(&Engine) -> Result<Vec<R>>,
    ) -> Result<()> {
        let printed = self.run_one_of_many(work);
        self.write_trace().and(printed)
    }

    /// As [`run_rows`](Self::run_rows), but leaves the trace to [`write_trace`](Self::write_trace).
    pub fn run_one_of_many<R: Serialize + Display>(
        &mut self,
        work: impl FnOnce(&Engine) -> Result<Vec<R>>,
    ) -> Result<()> {
        let Compute { explain, profile: show_profile, ref trace, .. } = *self.options;
        if !(self.output.is_json() || explain || show_profile || trace.is_some()) {
            return print(work(&self.engine)?);
        }
        let (result, profile) = self.engine.profile(work)?;
        let mut rows = result?;
        let profile = in_sequence(std::mem::take(&mut self.start_up), profile);

        let mut notes = Vec::new();
        let mut reports = json!({ "placement": overall_placement(&profile.decisions) });
        if explain {
            let explanations: Vec<_> = match &self.other_machine {
                Some(machine) => {
                    profile.decisions.iter().map(|it| it.for_machine(machine)).collect()
                }
                None => profile.decisions.clone(),
            };
            notes.extend(explanations.iter().map(Explanation::to_string));
            reports["explain"] = json!(explanations);
            let plan = profile.plan.as_ref().map(|plan| {
                self.other_machine
                    .as_ref()
                    .map_or_else(|| plan.clone(), |machine| plan.for_machine(machine))
            });
            notes.extend(plan.as_ref().map(Plan::to_string));
            reports["plan"] = json!(plan);
        }
        if show_profile {
            notes.push(report::profile_summary(&profile));
            reports["profile"] = json!(Phases::of(&profile));
            reports["profile"]["findings"] = json!(report::findings(&profile));
        }
        if trace.is_some() {
            self.traced.push(profile);
        }
        if self.output.is_json() {
            let (last, placement) = (rows.pop(), json!({ "placement": reports["placement"] }));
            rows.into_iter()
                .try_for_each(|result| output::json(&Reported { result, reports: &placement }))?;
            return last
                .map_or(Ok(()), |result| output::json(&Reported { result, reports: &reports }));
        }
        notes.into_iter().for_each(output::note);
        print(rows)
    }

    /// Writes the trace of the results so far, if there are any and the user asked for it.
    pub fn write_trace(&self) -> Result<()> {
        let Some(path) = self.options.trace.as_ref().filter(|_| !self.traced.is_empty()) else {
            return Ok(());
        };
        let trace = report::chrome_trace(self.traced.iter().map(|profile| ("breakeven", profile)));
        Ok(io::write_atomically(path, |file| file.write_all(trace.as_bytes()))?)
    }
}

fn print(rows: Vec<impl Display>) -> Result<()> {
    rows.into_iter().try_for_each(output::line)
}

/// The profile of `first` followed at once by `second`.
fn in_sequence(first: Profile, mut second: Profile) -> Profile {
    for span in &mut second.spans {
        (span.start, span.end) = (span.start + first.seconds, span.end + first.seconds);
    }
    for transfer in &mut second.transfers {
        transfer.start += first.seconds;
    }
    second.spans.splice(..0, first.spans);
    second.seconds += first.seconds;
    second
}

/// `Both` also if some passes ran on one device and some on the other.
fn overall_placement(decisions: &[Explanation]) -> Placement {
    let placements = decisions.iter().map(|decision| decision.placement);
    placements.reduce(|a, b| if a == b { a } else { Placement::Both }).unwrap_or(Placement::Cpu)
}
