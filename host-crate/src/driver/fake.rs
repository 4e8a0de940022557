use super::binding::Table;
pub struct Fake;
pub fn table() -> Option<Result<&'static Table, crate::NoGpu>> {
    None
}
pub fn current() -> Option<std::sync::Arc<Fake>> {
    None
}
pub fn install(_: Option<std::sync::Arc<Fake>>) {}
