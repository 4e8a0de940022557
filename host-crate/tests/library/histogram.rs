//! Histograms and quantiles.
