//! The list of a study's series.

use std::fmt;

use crate::volume::Grid;

/// The DICOM series that [`study`](crate::io::study) found. It displays as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Study {
    /// In the order of their numbers.
    pub series: Vec<Series>,
    /// What was passed over or could not be read.
    pub warnings: Vec<String>,
}

/// One DICOM series, as its headers describe it. Nothing here comes from the patient's attributes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Series {
    /// The `SeriesNumber`, which another series may share.
    pub number: Option<i64>,
    /// The `SeriesInstanceUID`.
    pub uid: String,
    /// The `SeriesDescription`.
    pub description: String,
    /// Such as `CT`, `MR` or `RTDOSE`.
    pub modality: String,
    /// How many files belong to it.
    pub files: usize,
    /// The grid of its volume, or why it has none.
    pub grid: Result<Grid, String>,
}

impl Series {
    fn cells(&self) -> [String; 7] {
        let by = |parts: Vec<String>| parts.join(" x ");
        let grid = self.grid.as_ref().ok();
        let size = grid.map(|grid| by(grid.shape().iter().map(usize::to_string).collect()));
        let spacing = grid.and_then(Grid::geometry).map(|geometry| {
            by(geometry.spacing().map(|step| ((step * 1e4).round() / 1e4).to_string()).into())
        });
        [
            self.number.map(|number| number.to_string()).unwrap_or_default(),
            self.description.clone(),
            self.modality.clone(),
            size.unwrap_or_default(),
            spacing.unwrap_or_default(),
            self.files.to_string(),
            self.uid.clone(),
        ]
        .map(|cell| if cell.is_empty() { "-".into() } else { cell })
    }
}

impl fmt::Display for Study {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let titles = ["series", "description", "modality", "size", "spacing, mm", "files", "UID"];
        let titles = titles.map(String::from);
        let rows: Vec<_> = self.series.iter().map(Series::cells).collect();
        let widths: [usize; 7] = std::array::from_fn(|column| {
            rows.iter().chain([&titles]).map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        let line = |row: &[String; 7]| {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            cells.collect::<String>().trim_end().to_owned()
        };
        formatter.write_str(&line(&titles))?;
        for (series, row) in self.series.iter().zip(&rows) {
            write!(formatter, "\n{}", line(row))?;
            if let Err(reason) = &series.grid {
                write!(formatter, "\n{:indent$}{reason}", "", indent = widths[0] + 2)?;
            }
        }
        Ok(())
    }
}
