//! Temporary: constants that the environment overrides while they are being tuned.

/// The value of the environment variable `$name`, or `$default`.
macro_rules! tune {
    ($name:literal, $default:expr) => {{
        static VALUE: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        VALUE.get_or_init(|| std::env::var($name).ok()?.parse().ok()).unwrap_or($default)
    }};
}
