//! The options of every command that computes on files, and the engine that they describe.

use std::path::{Path, PathBuf};

use anyhow::Result;
use breakeven::bench::Phases;
use breakeven::volume::Array;
use breakeven::{Engine, Explanation, Machine, Placement, Profile, io, report};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use crate::output::{self, Output};
use crate::{batch, count};

/// An explanation of a job this large is worth the second that measuring the machine takes.
const MEASURE_TO_EXPLAIN_LEN: usize = 1 << 24;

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
    /// Show each placement's predicted time, and what would change the choice
    #[arg(long)]
    explain: bool,
    /// Explain for another machine: h100, or a file from `breakeven devices --json`
    #[arg(long, value_name = "PROFILE.json", requires = "explain")]
    machine: Option<PathBuf>,
    /// Show the measured time of each phase, and what could be saved
    #[arg(long)]
    profile: bool,
    /// Write a timeline as Chrome trace JSON, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub fn placement() -> impl TypedValueParser<Value = Placement> {
    PossibleValuesParser::new(["auto", "cpu", "gpu", "both"])
        .try_map(|name| serde_json::from_value(json!(name.to_lowercase())))
}

/// One result, as a JSON object and as text.
pub type Outcome = (Value, String);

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
        let other_machine = match &self.machine {
            Some(name) if name.as_os_str().eq_ignore_ascii_case("h100") => Some(Machine::h100()),
            path => path.as_ref().map(Machine::load).transpose()?,
        };
        let mut builder =
            Engine::builder().device(self.device).on_warning(|text| output::warning(text));
        if let Some(bytes) = self.device_budget {
            builder = builder.device_budget(bytes);
        }
        let engine = builder.build().on(self.on);
        let start_up = match self.on {
            Placement::Auto | Placement::Cpu => Profile::default(),
            Placement::Gpu | Placement::Both => {
                let (started, profile) = engine.profile(Engine::start_gpu)?;
                started.map(|_| profile)?
            }
        };
        Ok(Runner { options: self, output, engine, other_machine, start_up, traced: Vec::new() })
    }
}

impl Runner<'_> {
    pub fn output(&self) -> Output {
        self.output
    }

    /// Reads a file, or one frame of it, that is about to be worked on.
    pub fn open(&self, path: &Path, frame: Option<usize>) -> Result<Array> {
        let array = batch::open(path, frame)?;
        self.preparer()(array.grid().len())?;
        Ok(array)
    }

    /// What to call with a job's length before it runs, so that a large one is explained from this
    /// machine's own figures.
    pub fn preparer(&self) -> impl Fn(usize) -> Result<()> + use<> {
        let explains_here = self.options.explain && self.other_machine.is_none();
        let engine = self.engine.clone();
        move |len| {
            if explains_here && len >= MEASURE_TO_EXPLAIN_LEN {
                engine.machine()?;
            }
            Ok(())
        }
    }

    pub fn run(&mut self, work: impl FnOnce(&Engine) -> Result<Outcome>) -> Result<()> {
        let Compute { explain, profile: show_profile, ref trace, .. } = *self.options;
        if !(self.output.is_json() || explain || show_profile || trace.is_some()) {
            return output::print(work(&self.engine)?.1);
        }
        let (outcome, profile) = self.engine.profile(work)?;
        let (mut json, text) = outcome?;
        let profile = in_sequence(std::mem::take(&mut self.start_up), profile);

        let mut notes = Vec::new();
        json["placement"] = json!(overall_placement(&profile.decisions));
        if explain {
            let explanations: Vec<_> = match &self.other_machine {
                Some(machine) => {
                    profile.decisions.iter().map(|it| it.for_machine(machine)).collect()
                }
                None => profile.decisions.clone(),
            };
            notes.extend(explanations.iter().map(Explanation::to_string));
            json["explain"] = json!(explanations);
        }
        if show_profile {
            notes.push(report::profile_summary(&profile));
            json["profile"] = json!(Phases::of(&profile));
            json["profile"]["findings"] = json!(report::findings(&profile));
        }
        if trace.is_some() {
            self.traced.push(profile);
        }
        if !self.output.is_json() {
            notes.into_iter().for_each(output::note);
        }
        // Neither is given up because the other fails.
        let traced = self.write_trace();
        self.output.result(&json, text).and(traced)
    }

    /// Rewrites the trace, so that it is whole however the run ends.
    fn write_trace(&self) -> Result<()> {
        let Some(path) = &self.options.trace else { return Ok(()) };
        let trace = report::chrome_trace(self.traced.iter().map(|profile| ("breakeven", profile)));
        Ok(io::write_atomically(path, |file| file.write_all(trace.as_bytes()))?)
    }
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
