fn main() {
    // maturin passes these itself, but the tests build with plain Cargo.
    pyo3_build_config::add_extension_module_link_args();
}
