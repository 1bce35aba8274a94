//! `twokey user`: for whoever has the server's machine, and no way to sign in.

use anyhow::{Result, anyhow};
use twokey_core::{Password, Username};
use twokey_engine::random_secret;

use crate::server::{
    config::{Storage, open_offline},
    options::StoreOptions,
};

pub async fn reset_password(
    store: StoreOptions,
    username: Username,
    from_stdin: bool,
) -> Result<()> {
    let password = if from_stdin {
        match std::io::stdin().lines().next() {
            Some(line) => line?,
            None => String::new(),
        }
    } else {
        random_secret("").0.chars().take(20).collect()
    };
    let checked =
        Password(password.clone().try_into().map_err(|rule| anyhow!("the password {rule}"))?);
    let engine = open_offline(&Storage::find(store)?.existing_database()?).await?;
    let reset = engine.reset_password_locally(username, checked).await;
    engine.close().await;

    let user = reset?;
    if from_stdin {
        println!("Reset the password of {}.", user.username);
    } else {
        println!("The new password of {} is: {password}", user.username);
    }
    if user.disabled {
        println!("The account is disabled. An admin must enable it before it can sign in.");
    }
    Ok(())
}

pub async fn recover(store: StoreOptions, username: Username) -> Result<()> {
    let engine = open_offline(&Storage::find(store)?.existing_database()?).await?;
    let link = engine.recover_user_locally(username).await;
    engine.close().await;

    let link = link?;
    let path = link.url.0.trim_start_matches(&engine.settings().origin());
    println!(
        "Open this path under the console's address. It works once, for {}:\n\n    {path}",
        link.user.username
    );
    Ok(())
}

pub async fn confirm(store: StoreOptions, username: Username) -> Result<()> {
    let engine = open_offline(&Storage::find(store)?.existing_database()?).await?;
    let confirmed = engine.confirm_user_locally(username).await;
    engine.close().await;
    println!("{} counts as a separate person.", confirmed?.username);
    Ok(())
}
