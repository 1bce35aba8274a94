fn main() {
    // The migrations are embedded by a macro, which cannot notice a new file.
    println!("cargo::rerun-if-changed=../../migrations");
}
