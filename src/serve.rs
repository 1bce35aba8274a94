//! Starting, running and stopping a server.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use serde_json::json;
use tokio::{net::TcpListener, sync::oneshot};
use twokey_core::json::decode;
use twokey_engine::{Clock, Engine};
use url::Url;

use crate::{cli::ServeOptions, config::Config, http, signals::Signals};

/// How long calls under way may take to finish once the server has been told to stop.
const GRACE: Duration = Duration::from_secs(10);

pub struct Server {
    pub engine: Engine,
    pub listener: TcpListener,
}

pub async fn run(options: ServeOptions) -> Result<()> {
    let stop = stop_signal()?;
    let server = Server::open(Config::load(options)?).await?;
    let origin = server.engine.settings().origin();

    let mut setup_token = server.engine.setup_token().await?;
    if let Some(password) = std::env::var_os("TWOKEY_ADMIN_PASSWORD")
        && let Some(token) = setup_token.take()
    {
        let admin =
            decode(json!({"token": token, "username": "admin", "password": password.to_str()}));
        server.engine.set_up(admin.context("cannot use TWOKEY_ADMIN_PASSWORD")?).await?;
        println!("Created the user admin, with the password in TWOKEY_ADMIN_PASSWORD.");
    }
    tracing::info!(address = %server.listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), "listening");
    println!("Twokey is running at {origin}");
    if let Some(token) = setup_token {
        println!(
            "Create the first account with this one-time link:\n\n    {origin}/setup?token={}\n",
            token.0
        );
    }
    tokio::spawn(server.engine.clone().sweep_until_stopped());
    server.serve_until(stop).await
}

impl Server {
    pub(crate) async fn open(config: Config) -> Result<Self> {
        let listener = TcpListener::bind(&config.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", config.listen))?;
        let mut settings = config.settings;
        if !config.has_public_url {
            settings.public_url = url_of(listener.local_addr()?)?;
        }
        let engine = Engine::open(&config.database, settings, Clock::system())
            .await
            .context("cannot open the database")?;
        engine.log_settings().await?;
        Ok(Self { engine, listener })
    }

    pub async fn serve_until(self, stop: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let Self { engine, listener } = self;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let service =
            http::router(engine.clone()).into_make_service_with_connect_info::<SocketAddr>();
        let (drain, told_to_drain) = oneshot::channel::<()>();
        let serving = axum::serve(listener, service)
            .with_graceful_shutdown(async { drop(told_to_drain.await) });
        let serving = tokio::spawn(serving.into_future());

        tokio::spawn(engine.clone().notify_until_stopped());
        let reviewing = tokio::spawn(engine.clone().review_until_stopped());

        stop.await;
        tracing::info!("stopping");
        engine.begin_shutdown();
        drop(drain);
        let drained = async {
            let served = serving.await;
            drop(reviewing.await);
            engine.close().await;
            served
        };
        match tokio::time::timeout(GRACE, drained).await {
            Ok(served) => served??,
            Err(_) => tracing::warn!("some calls did not finish in time"),
        }
        Ok(())
    }
}

fn url_of(address: SocketAddr) -> Result<Url> {
    let host = if address.ip().is_unspecified() {
        format!("localhost:{}", address.port())
    } else {
        address.to_string()
    };
    Ok(format!("http://{host}").parse()?)
}

pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut signals = Signals::to_stop()?;
    Ok(async move {
        signals.next().await;
    })
}
