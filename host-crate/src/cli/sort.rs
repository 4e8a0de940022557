//! `breakeven sort`.

use std::path::PathBuf;

use anyhow::Result;
use breakeven::volume::{self, Grid};
use breakeven::{Dtype, Order, io, with_dtype};
use serde_json::json;

use crate::compute::{Compute, Outcome};
use crate::files::{self, Input};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Write the result, with all axes taken together as one, to this file
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write where each value came from, counted in C order, instead of the value
    #[arg(long)]
    indices: bool,
    /// Put the greatest first; NaNs still go last
    #[arg(long)]
    descending: bool,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    files::check_ending(&arguments.output, files::ARRAY_ENDINGS)?;
    let runner = arguments.compute.start(output)?;
    let mut array = runner.open(&arguments.input)?;
    if arguments.indices {
        array = array.in_order(volume::Order::C)?;
    }
    let order = if arguments.descending { Order::Descending } else { Order::Ascending };
    let (values, len, path) = (array.values(), array.grid().len(), &arguments.output);
    let (what, dtype) =
        if arguments.indices { ("indices", Dtype::I64) } else { ("values", values.dtype()) };
    let grid = Grid::new(&[len], volume::Order::C)?;
    runner.run(|engine| {
        with_dtype!(values.dtype(), T => if arguments.indices {
            // NumPy's indices are signed.
            let mut file = io::Writer::<i64>::create(path, &grid)?;
            let indices: &mut [u64] = bytemuck::cast_slice_mut(file.as_mut_slice());
            engine.argsort_into(indices, values.typed::<T>()?, order)?;
            file.finish()?;
        } else {
            let mut file = io::Writer::<T>::create(path, &grid)?;
            engine.sort_into(file.as_mut_slice(), values.typed::<T>()?, order)?;
            file.finish()?;
        });
        let text = format!("{len} sorted {what} written to {}", path.display());
        Ok(Outcome { json: json!({ "n": len, "dtype": dtype.name() }), text })
    })
}
