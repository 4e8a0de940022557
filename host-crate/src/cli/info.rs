//! `breakeven info`.

use std::fmt::Write;

use anyhow::Result;
use breakeven::volume::{Array, Geometry};
use breakeven::{AnyExpr, Dtype, Element, Engine, Expr, Job, with_dtype};
use serde_json::{Value, json};

use crate::compute::{Compute, Outcome};
use crate::files::Input;
use crate::json::number;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let runner = arguments.compute.start(output)?;
    let array = runner.open(&arguments.input)?;
    let (grid, geometry) = (array.grid(), array.grid().geometry());
    runner.run(|engine| {
        let mut json = figures(engine, &array)?;
        json["shape"] = json!(grid.shape());
        json["dtype"] = json!(array.dtype().name());
        json["stored_dtype"] = json!(array.stored_dtype().name());
        json["slope"] = json!(array.scale().map(|scale| scale.slope));
        json["intercept"] = json!(array.scale().map(|scale| scale.intercept));
        json["spacing_mm"] = json!(geometry.map(|geometry| spacing(&array, geometry)));
        json["affine"] = json!(geometry.filter(|it| it.is_anatomical()).map(Geometry::affine));
        let text = describe(&array, &json)?;
        Ok(Outcome { json, text })
    })
}

/// The least, the greatest and the sum of the values that are not NaN, in one pass.
pub fn figures(engine: &Engine, array: &Array) -> Result<Value> {
    with_dtype!(array.dtype(), T => typed_figures::<T>(engine, array))
}

fn typed_figures<T: Element>(engine: &Engine, array: &Array) -> Result<Value> {
    let len = array.grid().len() as u64;
    let values: Expr<T> = array.values().typed()?;
    let is_nan = T::DTYPE.is_float().then(|| values.ne(&values));
    let with_nan_as = |other: f64| match &is_nan {
        Some(is_nan) => {
            AnyExpr::scalar(other).cast(T::DTYPE).typed().map(|other| is_nan.select(other, &values))
        }
        None => Ok(values.clone()),
    };

    let mut job = Job::new();
    let min = job.reduce(with_nan_as(f64::INFINITY)?.min());
    let max = job.reduce(with_nan_as(f64::NEG_INFINITY)?.max());
    let sum = job.reduce(with_nan_as(0.0)?.sum());
    let nan_count = is_nan.as_ref().map(|is_nan| job.reduce(is_nan.count()));
    let answers = engine.run(job)?;

    let nan_count = nan_count.map_or(Ok(0), |count| answers.get(count))?;
    let extreme = |ticket| match T::DTYPE {
        _ if nan_count == len => Ok(Value::Null),
        Dtype::Bool => answers.get(ticket).map(|value: T| number(value.to_word())),
        _ => answers.get(ticket).map(number),
    };
    let sum = number(answers.get(sum)?);
    Ok(json!({ "min": extreme(min)?, "max": extreme(max)?, "sum": sum, "nan_count": nan_count }))
}

fn spacing(array: &Array, geometry: &Geometry) -> Vec<f64> {
    geometry.spacing().into_iter().take(array.grid().shape().len()).collect()
}

fn describe(array: &Array, figures: &Value) -> Result<String> {
    let by = |parts: Vec<String>| parts.join(" x ");
    let shape = array.grid().shape();
    let lengths = by(shape.iter().map(usize::to_string).collect());
    let mut text = format!("shape    {}\n", if shape.is_empty() { "one value" } else { &lengths });
    write!(text, "type     {}", array.dtype())?;
    if let Some(scale) = array.scale() {
        write!(text, ", from {} * {} + {}", array.stored_dtype(), scale.slope, scale.intercept)?;
    }
    for (label, key) in [("min", "min"), ("max", "max"), ("sum", "sum"), ("NaNs", "nan_count")] {
        write!(
            text,
            "\n{label:8} {}",
            figures[key].to_string().replace("null", "none").trim_matches('"')
        )?;
    }
    let Some(geometry) = array.grid().geometry() else { return Ok(text) };
    let steps = spacing(array, geometry).into_iter().map(|step| (step as f32).to_string());
    write!(text, "\nspacing  {} mm", by(steps.collect()))?;
    if geometry.is_anatomical() {
        for ((label, row), side) in
            ["affine", "", ""].iter().zip(geometry.affine()).zip(["right", "front", "head"])
        {
            let [i, j, k, origin] = row;
            write!(text, "\n{label:8} {i:8.4} {j:8.4} {k:8.4} {origin:10.4}   mm to the {side}")?;
        }
    }
    Ok(text)
}
