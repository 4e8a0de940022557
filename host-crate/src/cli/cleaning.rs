//! The options that blur a volume and clean its mask.

use anyhow::Result;
use breakeven::image::{Cleaning, Footprint};
use breakeven::volume::{Grid, Voxels};
use breakeven::{Engine, Tensor};

use crate::Usage;

#[derive(clap::Args, Clone, Copy, Default, PartialEq)]
#[command(next_help_heading = "Cleaning, in this order")]
pub struct Cleanup {
    /// Blur the values by a Gaussian with this standard deviation
    #[arg(long, value_name = "MM", value_parser = not_negative)]
    pub blur: Option<f64>,
    /// Remove what a ball of this radius does not fit into
    #[arg(long, value_name = "MM", value_parser = not_negative)]
    opening: Option<f64>,
    /// Fill the gaps that a ball of this radius does not fit into
    #[arg(long, value_name = "MM", value_parser = not_negative)]
    closing: Option<f64>,
    /// Remove the pieces that touch the volume's edge
    #[arg(long)]
    clear_border: bool,
    /// Remove the pieces that are smaller than this
    #[arg(long, value_name = "ML", value_parser = not_negative)]
    min_volume: Option<f64>,
    /// Keep only the largest piece
    #[arg(long)]
    largest: bool,
    /// Fill the cavities that have no way out
    #[arg(long)]
    fill_holes: bool,
}

fn not_negative(text: &str) -> Result<f64, String> {
    match text.parse::<f64>() {
        Ok(number) if number < 0.0 => Err("it cannot be negative".into()),
        Ok(number) if number <= 1e9 => Ok(number),
        _ => Err("it takes a number from 0 to 1e9, such as 1.5".into()),
    }
}

impl Cleanup {
    pub fn are_any(&self) -> bool {
        *self != Self::default()
    }

    /// How many millimetres from a voxel they can change another, but for those that go by whole pieces.
    pub fn reach(&self) -> f64 {
        8.0 * self.blur.unwrap_or(0.0) + self.closing.unwrap_or(0.0)
    }

    /// What the user should know if they are applied to this grid.
    pub fn caveat(&self, grid: &Grid) -> Option<String> {
        if grid.geometry().is_none()
            && [self.blur, self.opening, self.closing, self.min_volume].iter().any(Option::is_some)
        {
            return Some("it has no spacing, so its voxels are taken to be 1 mm".into());
        }
        let thickness =
            grid.geometry().filter(|_| grid.shape().len() < 3 && self.min_volume.is_some());
        thickness.map(|geometry| {
            format!(
                "it is a picture, which --min-volume takes to be {} mm thick",
                geometry.spacing()[2]
            )
        })
    }

    /// A mask on a part of `grid`, after the steps that follow the blur.
    pub fn clean<'a>(&self, mask: &Tensor<'a>, grid: &Grid) -> Result<Tensor<'a>> {
        let mut cleaning = Cleaning::default();
        (cleaning.opening, cleaning.closing) =
            (self.opening.unwrap_or(0.0), self.closing.unwrap_or(0.0));
        (cleaning.clear_border, cleaning.largest, cleaning.fill_holes) =
            (self.clear_border, self.largest, self.fill_holes);
        // A piece of just that volume stays, though a header has rounded the spacing.
        let voxels = self.min_volume.unwrap_or(0.0)
            / grid.millilitres(1).unwrap_or(grid.voxels()?.spacing.iter().product::<f64>() / 1e3);
        cleaning.least_voxels = (voxels * (1.0 - 1e-6)).ceil() as u64;
        let Voxels { shape, spacing, .. } = grid.voxels()?;
        let steps: Vec<_> =
            (0..3).filter(|&axis| shape[axis] > 1).map(|axis| spacing[axis]).collect();
        for (option, radius) in [("--opening", cleaning.opening), ("--closing", cleaning.closing)] {
            Footprint::ball(radius, &steps)
                .map_err(|error| Usage(format!("{option} is too large: {error}")))?;
        }
        Ok(mask.cleaned(&cleaning, &spacing))
    }

    /// Which step leaves nothing of a mask, if it has anything to begin with.
    pub fn cause_of_emptiness(
        &self,
        engine: &Engine,
        mask: &Tensor<'_>,
        grid: &Grid,
    ) -> Result<Option<&'static str>> {
        let (none, Self { opening, closing, clear_border, min_volume, .. }) =
            (Self::default(), *self);
        let stages = [
            (none, None),
            (
                Self { opening, ..none },
                Some("no part of the mask is as thick as the ball of --opening"),
            ),
            (
                Self { opening, closing, clear_border, ..none },
                Some("every piece touches the edge, and --clear-border removes those"),
            ),
            (
                Self { opening, closing, clear_border, min_volume, ..none },
                Some("every piece is smaller than --min-volume"),
            ),
        ];
        for (steps, cause) in stages {
            if !engine.item::<bool>(&steps.clean(mask, grid)?.any(..))? {
                return Ok(cause);
            }
        }
        Ok(None)
    }
}
