//! Links the trainer so that it finds libtorch with no environment set, and keeps libtorch's CUDA half.

use std::env;
use std::path::Path;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_TRAIN").is_none() {
        return;
    }
    println!("cargo:rerun-if-env-changed=LIBTORCH");
    let Some(libtorch) = env::var_os("LIBTORCH") else { return };
    let libraries = Path::new(&libtorch).join("lib");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", libraries.display());
    // No symbol of the CUDA half is named, so the linker would drop it.
    if libraries.join("libtorch_cuda.so").exists() {
        println!("cargo:rustc-link-arg-bin=emocause-train=-Wl,--no-as-needed,-ltorch_cuda,--as-needed");
    }
}
