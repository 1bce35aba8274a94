//! Compiles `app/` to WebAssembly and packs it, the styles and the icons for the binary to embed.

use std::{
    env,
    fmt::Write as _,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write as _,
    num::NonZero,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, anyhow, ensure};
use brotli::enc::BrotliEncoderParams;
use flate2::{Compression, write::GzEncoder};
use walrus::{FunctionKind, Module, ModuleConfig};

const TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    for input in ["app", "crates/api", "crates/core", "public", "style", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let release = env::var("PROFILE")? == "release";

    if can_pack_relocations()? {
        // The loader then has 3 MB less to read, which takes a millisecond off each run of a hook.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }

    ensure_target()?;
    let main_module = out.join("main.wasm");
    let later_modules = split(&compile_app(&out, release)?, &main_module, &out)?;
    for path in &later_modules {
        let mut module = ModuleConfig::new().generate_name_section(false).parse_file(path)?;
        drop_unused_code(&mut module);
        module.emit_wasm_file(path)?;
    }
    let mut bound = wasm_bindgen_cli_support::Bindgen::new()
        .input_path(main_module)
        // The other module shares this one's memory and tables.
        .keep_lld_exports(true)
        .out_name("app")
        .web(true)?
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate_output()?;
    drop_unused_code(bound.wasm_mut());
    bound.emit(&out)?;

    let styles = files_in("style")?.into_iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    fs::write(out.join("app.css"), styles.concat())?;

    let mut assets = files_in("public")?;
    assets.extend(["app.js", "split.js", "app_bg.wasm", "app.css"].map(|name| out.join(name)));
    assets.extend(later_modules);
    embed(&assets, &out, release)
}

/// The C library must be glibc 2.36 or later, which is known only when building for this machine.
fn can_pack_relocations() -> Result<bool> {
    if env::var("TARGET")? != env::var("HOST")? || env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(false);
    }
    let Ok(asked) = Command::new("getconf").arg("GNU_LIBC_VERSION").output() else {
        return Ok(false);
    };
    let version = String::from_utf8(asked.stdout)?;
    let minor = version.trim().strip_prefix("glibc 2.").and_then(|rest| rest.split('.').next());
    Ok(minor.and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor >= 36))
}

fn ensure_target() -> Result<()> {
    let asked = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    let library = PathBuf::from(String::from_utf8(asked.stdout)?.trim());
    if !library.exists() {
        // Whether it worked shows in the check below, also where there is no rustup.
        let _ = Command::new("rustup").args(["target", "add", TARGET]).status();
    }
    ensure!(library.exists(), "Twokey's pages need a Rust target. Run: rustup target add {TARGET}");
    Ok(())
}

fn compile_app(out: &Path, release: bool) -> Result<PathBuf> {
    // The outer build holds its own folder's lock. This one is shared by builds and clippy runs.
    let target_dir =
        out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("wasm");
    let profile = if release { "wasm-release" } else { "wasm-dev" };
    // Flags for the host stay out, but the two halves hydrate only if they agree on this one.
    let erased = env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some();
    let status = Command::new(env::var("CARGO")?)
        .args(["rustc", "--package", "twokey-app", "--lib", "--crate-type", "cdylib"])
        .args(["--features", "hydrate", "--target", TARGET, "--profile", profile, "--target-dir"])
        .arg(&target_dir)
        // Splitting needs to know what refers to what.
        .args(["--", "-C", "link-arg=--emit-relocs"])
        .env("CARGO_ENCODED_RUSTFLAGS", if erased { "--cfg\x1ferase_components" } else { "" })
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "compiling the pages to WebAssembly failed");
    Ok(target_dir.join(TARGET).join(profile).join("twokey_app.wasm"))
}

/// Takes out the code that only the pages' `wasm_split` functions reach. Returns the modules that hold it.
fn split(whole: &Path, main_module: &Path, out: &Path) -> Result<Vec<PathBuf>> {
    let whole = fs::read(whole)?;
    let mut options = wasm_split_cli_support::Options::new(&whole);
    options.output_dir = out;
    options.main_out_path = main_module;
    options.main_module = "./app.js";
    options.link_name = "./split.js";
    let split = wasm_split_cli_support::transform(options);
    Ok(split.map_err(|cause| anyhow!("splitting the WebAssembly failed: {cause:#}"))?.split_modules)
}

/// Each type of view has code to hydrate it asynchronously, which the pages never do. The linker
/// keeps it because a table points to it, and it makes up a tenth of a module.
fn drop_unused_code(module: &mut Module) {
    for function in module.funcs.iter_mut() {
        let name = rustc_demangle::demangle(function.name.as_deref().unwrap_or_default());
        if name
            .to_string()
            .starts_with("<T as tachys::view::any_view::IntoAny>::into_any::hydrate_async")
            && let FunctionKind::Local(code) = &mut function.kind
        {
            let mut body = code.builder_mut().func_body();
            body.instrs_mut().clear();
            body.unreachable();
        }
    }
    walrus::passes::gc::run(module);
}

fn files_in(folder: &str) -> Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

/// Browsers take Brotli only over https, so a release's gzip is worth Zopfli's time.
fn gzip(bytes: &[u8], release: bool) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    if release {
        let options =
            zopfli::Options { iteration_count: NonZero::<u64>::MIN, ..Default::default() };
        zopfli::compress(options, zopfli::Format::Gzip, bytes, &mut packed)?;
    } else {
        let mut encoder = GzEncoder::new(&mut packed, Compression::fast());
        encoder.write_all(bytes)?;
        encoder.finish()?;
    }
    Ok(packed)
}

/// Writes `assets.rs`: each file's gzip and Brotli, and a version that changes with any of them.
fn embed(assets: &[PathBuf], out: &Path, release: bool) -> Result<()> {
    // Brotli's highest quality takes more than twice as long, for little gain.
    let quality = if release { 10 } else { 1 };
    let mut version = DefaultHasher::new();
    let mut table = String::new();
    for path in assets {
        let name = path.file_name().context("an asset has no name")?.to_string_lossy();
        let bytes = fs::read(path)?;
        bytes.hash(&mut version);
        let packed = out.join(format!("{name}.gz"));
        fs::write(&packed, gzip(&bytes, release)?)?;
        let smaller = out.join(format!("{name}.br"));
        let options = BrotliEncoderParams { quality, ..Default::default() };
        brotli::BrotliCompress(&mut bytes.as_slice(), &mut fs::File::create(&smaller)?, &options)?;
        writeln!(table, "({name:?}, include_bytes!({packed:?}), include_bytes!({smaller:?})),")?;
    }
    let folder = format!("/assets/{:016x}", version.finish());
    let source = format!(
        "pub const FOLDER: &str = {folder:?};\nstatic PACKED: &[(&str, &[u8], &[u8])] = &[{table}];\n"
    );
    Ok(fs::write(out.join("assets.rs"), source)?)
}
