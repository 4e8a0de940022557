fn main() {
    xtask::PtxBuilder::new("kernels").build().unwrap_or_else(|error| panic!("{error}"));
}
