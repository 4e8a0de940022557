//! `breakeven sort`.

use std::path::PathBuf;

use anyhow::Result;
use breakeven::volume::{self, Grid};
use breakeven::{Dtype, Order, io, with_dtype};
use serde_json::json;

use crate::batch;
use crate::compute::Compute;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// An array, a volume or a DICOM folder, whose axes are taken together
    file: PathBuf,
    /// Write the result, which has one axis, to this file
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write where each value came from, counted in C order, instead of the value
    #[arg(long)]
    indices: bool,
    /// Put the greatest first; NaNs still go last
    #[arg(long)]
    descending: bool,
    /// Use this frame of a 4-D file, counted from 0
    #[arg(long, value_name = "K")]
    frame: Option<usize>,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    batch::check_ending(&arguments.output, batch::ARRAY_ENDINGS)?;
    let mut runner = arguments.compute.start(output)?;
    let mut array = runner.open(&arguments.file, arguments.frame)?;
    if arguments.indices {
        array = array.in_order(volume::Order::C)?;
    }
    let order = if arguments.descending { Order::Descending } else { Order::Ascending };
    let (values, len, path) = (array.values(), array.grid().len(), &arguments.output);
    let (what, dtype) =
        if arguments.indices { ("indices", Dtype::I64) } else { ("values", values.dtype()) };
    runner.run(|engine| {
        let mut file = io::Writer::create(path, &Grid::new(&[len], volume::Order::C)?, dtype)?;
        with_dtype!(values.dtype(), T => match values.typed::<T>()? {
            keys if arguments.indices => {
                // NumPy's indices are signed.
                let indices: &mut [u64] = bytemuck::cast_slice_mut(file.as_mut_slice::<i64>());
                engine.argsort_into(indices, keys, order)?;
            }
            keys => engine.sort_into(file.as_mut_slice::<T>(), keys, order)?,
        });
        file.finish()?;
        let text = format!("{len} sorted {what} written to {}", path.display());
        Ok((json!({ "n": len, "dtype": dtype.name() }), text))
    })
}
