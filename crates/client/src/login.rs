//! `twokey login` and `twokey logout`: a key for the person's own agent, which nobody has to copy.

use std::{fs, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use twokey_core::{
    DeviceKey, DeviceLoginStarted, DeviceLoginState, DevicePoll, ErrorCode, Key, KeyRef,
    NewDeviceLogin, Problem, Text, shorten,
};

use crate::{
    adapter::{Connection, SavedLogin, config_folder, variable},
    client::{Client, DEFAULT_URL},
    hook::{Host, install},
    private_file::replace,
    terminal::{ask, is_interactive, printable},
};

/// Longer than any code lasts. It ends the wait if the server has gone for good.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

#[derive(Args)]
pub struct LoginOptions {
    /// Where Twokey runs
    #[arg(env = "TWOKEY_URL", default_value = DEFAULT_URL)]
    url: String,
    /// What the console calls this machine [default: its host name]
    #[arg(long)]
    name: Option<Text<1, 100>>,
    /// Install the hook for each coding agent that is found, without asking
    #[arg(long, conflicts_with = "no_hooks")]
    hooks: bool,
    /// Install no hook, and do not ask
    #[arg(long)]
    no_hooks: bool,
}

pub async fn login(options: LoginOptions) -> Result<u8> {
    let client = client_for(&options.url)?;
    let folder = config_folder()?;
    let name = match options.name {
        Some(name) => name,
        None => host_name().parse().map_err(|rule| anyhow!("the host name {rule}. Give --name"))?,
    };
    let started: DeviceLoginStarted = client.call("devices/start", NewDeviceLogin { name }).await?;
    println!(
        "Open {} and enter this code:\n\n    {}\n\nWaiting for you to confirm it…",
        printable(&started.verification_url),
        printable(&started.user_code)
    );
    let waiting = tokio::time::timeout(LONGEST_WAIT, wait_for_key(&client, started));
    let key = waiting.await.context("the code has expired. Run `twokey login` again")??;

    // A file that cannot be read has no key to revoke, and is about to be replaced.
    let earlier = SavedLogin::read(&folder).ok().flatten();
    save(&folder, &client.origin, &key)?;
    println!("Logged in as {}, with the agent {}.", key.owner, key.agent_code);
    if let Some(earlier) = earlier
        && let Err(cause) = revoke(&earlier).await
    {
        println!("The key of the last login was not revoked: {cause:#}");
    }
    if variable("TWOKEY_KEY").is_some() {
        println!("TWOKEY_KEY is set, and `exec` and `mcp` use that until you unset it.");
    }
    if !options.no_hooks {
        offer_hooks(options.hooks)?;
    }
    Ok(0)
}

fn client_for(address: &str) -> Result<Client> {
    let url = url::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url
        .with_context(|| format!("{address:?} is not a URL such as https://twokey.example.com"))?;
    ensure!(
        url.scheme() == "https" || twokey_outbound::is_loopback(&url),
        "the key would travel unencrypted. Use Twokey's https address"
    );
    Client::new(address)
}

fn host_name() -> String {
    let printed = Command::new("hostname").output().map(|output| output.stdout).unwrap_or_default();
    match String::from_utf8_lossy(&printed).trim() {
        "" => "computer".into(),
        name => shorten(name, 99),
    }
}

async fn wait_for_key(client: &Client, started: DeviceLoginStarted) -> Result<DeviceKey> {
    let poll = DevicePoll { device_code: started.device_code };
    loop {
        tokio::time::sleep(Duration::from_secs(started.interval_seconds.max(1).into())).await;
        match client.call("devices/poll", &poll).await {
            Ok(DeviceLoginState::Confirmed(key)) => return Ok(key),
            Ok(DeviceLoginState::Denied) => bail!("the login was denied in the console"),
            Ok(DeviceLoginState::Expired) => {
                bail!("the code has expired. Run `twokey login` again")
            }
            Err(failure)
                if code_of(&failure).is_some_and(|code| code != ErrorCode::Unavailable) =>
            {
                return Err(failure);
            }
            // The server may be restarting.
            Ok(DeviceLoginState::Pending) | Err(_) => {}
        }
    }
}

fn code_of(failure: &anyhow::Error) -> Option<ErrorCode> {
    failure.downcast_ref::<Problem>().map(|problem| problem.code)
}

fn save(folder: &Path, url: &str, key: &DeviceKey) -> Result<()> {
    /// An agent with just one needs no choice, and then follows a change of it.
    fn first_of_several<T: Clone>(all: &[T]) -> Option<T> {
        if all.len() > 1 { all.first().cloned() } else { None }
    }
    let connection = Connection {
        url: url.to_owned(),
        key: key.key.clone(),
        domain: first_of_several(&key.domains),
        environment: first_of_several(&key.environments),
    };
    let path = SavedLogin::path_in(folder);
    replace(&path, &toml::to_string(&SavedLogin { connection, key_id: key.key_id })?)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn offer_hooks(without_asking: bool) -> Result<()> {
    let mut failures = Vec::new();
    for host in Host::ALL.into_iter().filter(|host| host.is_present()) {
        let title = host.title();
        let is_wanted = if install::uses_login(host) {
            println!("{title} already asks Twokey, and now uses this login.");
            false
        } else if without_asking {
            true
        } else if is_interactive() {
            ask(&format!("Put {title} behind Twokey?"), true)?
        } else {
            println!("To put {title} behind Twokey, run: twokey hook install {host}");
            false
        };
        if is_wanted && let Err(cause) = install::install_for_login(host) {
            failures.push(format!("{title} is not protected: {cause:#}"));
        }
    }
    ensure!(failures.is_empty(), "you are logged in, but {}", failures.join(". "));
    Ok(())
}

/// A key that the server no longer takes is as good as revoked.
async fn revoke(login: &SavedLogin) -> Result<bool> {
    let client = login.connection.client()?;
    match client.call::<Key>("keys/revoke", KeyRef { key_id: login.key_id }).await {
        Ok(_) => Ok(true),
        Err(failure) if code_of(&failure) == Some(ErrorCode::Unauthenticated) => Ok(false),
        Err(failure) => Err(failure),
    }
}

pub async fn logout() -> Result<u8> {
    let folder = config_folder()?;
    let Some(login) = SavedLogin::read(&folder)? else {
        println!("This machine is not logged in.");
        return Ok(0);
    };
    let was_live =
        revoke(&login).await.context("the key was not revoked, so you are still logged in")?;
    let path = SavedLogin::path_in(&folder);
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    println!(
        "Logged out. {}",
        if was_live { "The key is revoked." } else { "The key had already stopped working." }
    );
    for host in Host::ALL.into_iter().filter(|host| install::uses_login(*host)) {
        println!(
            "All calls of {} are denied until you log in again, or run: twokey hook uninstall {host}",
            host.title()
        );
    }
    Ok(0)
}
