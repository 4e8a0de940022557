//! One command over many files.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use breakeven::volume::Array;
use breakeven::{Engine, io};
use serde_json::json;

use crate::Usage;
use crate::compute::{Outcome, Runner};
use crate::files::{Selection, check_ending, warn};
use crate::output::{self, ClosedPipe};
use crate::progress::Indicator;

/// The inputs and outputs of a command that makes one result from each file.
#[derive(clap::Args)]
pub struct Batch {
    /// Arrays, volumes, or DICOM files, folders or zips
    #[arg(value_name = "FILE", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Write the result to this file, in the format that its name ends in
    #[arg(short, long, value_name = "OUT", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// Write each result into this folder, under its input's name
    #[arg(long, value_name = "FOLDER")]
    out_dir: Option<PathBuf>,
    /// The ending, and so the format, of the files in --out-dir
    #[arg(long, value_name = "ENDING", requires = "out_dir")]
    out_format: Option<String>,
    /// Draw the result in this PNG file; with --out-dir or several inputs, in this folder
    #[arg(long, value_name = "OUT.png")]
    preview: Option<PathBuf>,
}

/// One input, and where its results go.
pub struct Item {
    pub array: Array,
    pub output: Option<PathBuf>,
    pub preview: Option<PathBuf>,
    /// What the work has to tell the user about this input.
    pub warnings: Vec<String>,
    pub progress: Indicator,
}

impl Item {
    /// Refuses an array of several frames.
    pub fn check_one_frame(&self) -> Result<()> {
        if let frames @ 2.. = self.array.grid().frames() {
            bail!(Usage(format!(
                "there are {frames} frames; choose one with --frame, 0 to {}",
                frames - 1
            )));
        }
        Ok(())
    }
}

impl Batch {
    /// Prints the rows that `work` gives for each file, as JSON with its `file` added or as text.
    /// Outputs in a folder have the first of `endings`, unless the user chose another.
    pub fn run(
        &self,
        runner: &mut Runner<'_>,
        endings: &[&str],
        mut work: impl FnMut(&Engine, &mut Item) -> Result<Vec<Outcome>>,
    ) -> Result<()> {
        let targets = self.targets(endings)?;
        let mut failures = 0;
        let all = thread::scope(|scope| {
            // With no room in the channel, the reader stays exactly one file ahead.
            let (sender, arrays) = mpsc::sync_channel(0);
            // Where no thread can be had, the sender is dropped, and each file is read in its turn.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                self.inputs.iter().try_for_each(|path| sender.send(self.selection.read(path)).ok())
            });
            for (index, (path, [output, preview])) in self.inputs.iter().zip(targets).enumerate() {
                let (file, progress) = (path.display().to_string(), self.progress(index));
                let read = arrays.recv().unwrap_or_else(|_| self.selection.read(path));
                let done = read.and_then(|array| {
                    progress.suspend(|| warn(path, &array));
                    runner.preparer()(array.grid().len())?;
                    runner.run_one_of_many(|engine| {
                        let mut item = Item {
                            array,
                            output,
                            preview,
                            warnings: Vec::new(),
                            progress: progress.clone(),
                        };
                        let result = work(engine, &mut item).map_err(|error| naming(&file, error));
                        progress.clear();
                        for warning in item.warnings {
                            output::warning(format_args!("{file}: {warning}"));
                        }
                        let named = |Outcome { mut json, text }| {
                            json["file"] = json!(file);
                            Outcome {
                                json,
                                text: if self.is_many() { format!("{file}: {text}") } else { text },
                            }
                        };
                        Ok(result?.into_iter().map(named).collect())
                    })
                });
                progress.clear();
                match done {
                    Err(error) if self.is_many() && !error.is::<ClosedPipe>() => {
                        failures += 1;
                        output::error(&error);
                        if runner.output().is_json() {
                            output::json(&json!({ "file": file, "error": format!("{error:#}") }))?;
                        }
                    }
                    done => done?,
                }
            }
            anyhow::Ok(())
        });
        runner.write_trace().and(all)?;
        ensure!(failures == 0, "{failures} of {} files failed", self.inputs.len());
        Ok(())
    }

    fn is_many(&self) -> bool {
        self.inputs.len() > 1 || self.out_dir.is_some()
    }

    /// That of file `index`. It is cleared before the result is printed.
    fn progress(&self, index: usize) -> Indicator {
        match self.is_many() {
            true => Indicator::of_file(
                index,
                self.inputs.len(),
                self.inputs[index].display().to_string(),
            ),
            false => Indicator::new(),
        }
    }

    /// The output and the preview of each input. Their folders are made if they are missing.
    fn targets(&self, endings: &[&str]) -> Result<Vec<[Option<PathBuf>; 2]>> {
        self.output.iter().try_for_each(|path| check_ending(path, endings))?;
        let is_png =
            |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("png"));
        match (self.is_many(), &self.output, &self.preview) {
            (false, _, Some(preview)) if !is_png(preview) => {
                bail!(Usage("the name after --preview must end in .png".into()))
            }
            (false, output, preview) => return Ok(vec![[output.clone(), preview.clone()]]),
            (true, Some(_), _) => {
                bail!(Usage("-o takes one input; for several, use --out-dir".into()))
            }
            (true, _, Some(preview)) if is_png(preview) => {
                bail!(Usage("with --out-dir or several inputs, --preview names a folder".into()))
            }
            _ => {}
        }
        let ending = self.out_format.as_deref().unwrap_or(endings[0]).trim_start_matches('.');
        if !endings.iter().any(|known| known[1..].eq_ignore_ascii_case(ending)) {
            bail!(Usage(format!(
                "--out-format takes one of {}, not {ending:?}",
                endings.join(", ")
            )));
        }
        let places = [(&self.out_dir, ending), (&self.preview, "png")];
        let targets_of = |input: &PathBuf| {
            places.map(|(folder, ending)| {
                Some(folder.as_ref()?.join(format!("{}.{ending}", stem(input))))
            })
        };
        let targets: Vec<_> = self.inputs.iter().map(targets_of).collect();
        self.check_nothing_is_lost(&targets)?;
        for folder in self.out_dir.iter().chain(&self.preview) {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make the folder {folder:?}"))?;
        }
        Ok(targets)
    }

    /// The user did not choose these names one by one, so none may replace another or an input.
    fn check_nothing_is_lost(&self, targets: &[[Option<PathBuf>; 2]]) -> Result<()> {
        let inputs: HashSet<_> = self.inputs.iter().flat_map(fs::canonicalize).collect();
        let mut writers = HashMap::new();
        for (input, targets) in self.inputs.iter().zip(targets) {
            for target in targets.iter().flatten() {
                if let Some(other) = writers.insert(target, input) {
                    bail!(Usage(format!(
                        "{other:?} and {input:?} would both give {target:?}; rename one"
                    )));
                }
                if target.canonicalize().is_ok_and(|target| inputs.contains(&target)) {
                    bail!(Usage(format!(
                        "the input {target:?} would be replaced; choose another folder"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// Errors of reading and writing name their own file.
fn naming(file: &str, error: anyhow::Error) -> anyhow::Error {
    if error.is::<io::Error>() { error } else { error.context(file.to_owned()) }
}

/// An input's name without its ending: `scan` for `scan.nii.gz`, and `all-x` for `all.npz:x`.
fn stem(input: &Path) -> String {
    let text = |name: Option<&OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
    if input.is_dir() {
        let folder =
            if input.file_name().is_some() { Ok(input.into()) } else { input.canonicalize() };
        return text(folder.unwrap_or_default().file_name());
    }
    let name = text(input.file_name());
    let (file, part) = name.split_once(':').filter(|_| !input.exists()).unwrap_or((&name, ""));
    let is_packed = file.to_ascii_lowercase().ends_with(".gz");
    let stem = text(Path::new(if is_packed { &file[..file.len() - 3] } else { file }).file_stem());
    if part.is_empty() { stem } else { format!("{stem}-{part}") }
}
