//! Lists each database's migrations for the engine to embed. sqlx has a macro for this, but it
//! compiles all of sqlx and SQLite a second time.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let migrations = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../migrations");
    println!("cargo::rerun-if-changed={}", migrations.display());

    for dialect in ["sqlite", "postgres"] {
        let mut entries = String::new();
        for file in fs::read_dir(migrations.join(dialect))? {
            let path = file?.path();
            if path.extension().is_none_or(|extension| extension != "sql") {
                continue;
            }
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let (version, description) = name.split_once('_').ok_or("name it VERSION_NAME.sql")?;
            let version: i64 = version.parse()?;
            let description = description.replace('_', " ");
            writeln!(entries, "migration({version}, {description:?}, include_str!({path:?})),")?;
        }
        let list = Path::new(&env::var("OUT_DIR")?).join(format!("{dialect}.rs"));
        fs::write(list, format!("vec![{entries}]"))?;
    }
    Ok(())
}
