//! `twokey user`: for whoever has the server's machine, and no way to sign in.

use anyhow::{Context, Result, anyhow, ensure};
use twokey_core::{Password, Username};
use twokey_engine::{Clock, Engine, Settings, random_secret};

use crate::{cli::StoreOptions, config::Place};

pub async fn reset_password(
    store: StoreOptions,
    username: Username,
    from_stdin: bool,
) -> Result<()> {
    let password = match from_stdin {
        true => std::io::stdin().lines().next().transpose()?.unwrap_or_default(),
        false => random_secret("").0.chars().take(20).collect(),
    };
    let checked =
        Password(password.clone().try_into().map_err(|rule| anyhow!("the password {rule}"))?);
    let place = Place::find(store)?;
    ensure!(
        place.exists(),
        "found no database; name the server's with --data, --database-url or --config"
    );
    let engine = Engine::open(
        &place.database()?,
        Settings::new("http://localhost".parse()?),
        Clock::system(),
    )
    .await;
    let engine = engine.context("cannot open the database")?;
    let reset = engine.reset_password_locally(username, checked).await;
    engine.close().await;

    let user = reset?;
    match from_stdin {
        true => println!("Reset the password of {}.", user.username),
        false => println!("The new password of {} is: {password}", user.username),
    }
    if user.disabled {
        println!("The account is disabled. An admin must enable it before it can sign in.");
    }
    Ok(())
}
