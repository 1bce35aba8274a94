//! Starting, running and stopping a server.

pub(crate) mod config;
mod connections;
mod http;
pub(crate) mod logging;
pub(crate) mod options;
mod parking;
mod process;
mod tls;

use std::{io::ErrorKind, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow};
use futures_util::FutureExt;
use serde_json::json;
use tokio::net::TcpListener;
use twokey_client::Signals;
use twokey_core::{ErrorCode, Secret, json::decode};
use twokey_engine::{Clock, Engine, Error};
use url::Url;

use self::{config::Config, options::ServeOptions, tls::Tls};

/// How long calls under way may take to finish once the server has been told to stop.
const GRACE: Duration = Duration::from_secs(10);

pub struct Server {
    pub engine: Engine,
    listener: TcpListener,
    tls: Option<Tls>,
    metrics: Option<TcpListener>,
}

pub async fn run(options: ServeOptions) -> Result<()> {
    let mut stop = Box::pin(stop_signal()?);
    process::prepare();
    // An upgrade of the database can take minutes.
    let server = tokio::select! {
        server = Server::open(Config::load(options)?) => server?,
        () = &mut stop => return Ok(()),
    };
    let origin = server.engine.settings().origin();

    let mut setup_token = server.engine.setup_token().await?;
    if let Some(password) = std::env::var_os("TWOKEY_ADMIN_PASSWORD")
        && let Some(token) = setup_token.take()
    {
        create_admin(&server.engine, token, password.to_str()).await?;
    }
    tracing::info!(address = %server.listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), "listening");
    if let Some(metrics) = &server.metrics {
        println!("Metrics are at http://{}/metrics", metrics.local_addr()?);
    }
    println!("Twokey is running at {origin}");
    if let Some(token) = setup_token {
        println!(
            "Create the first account with this one-time link:\n\n    {origin}/setup?token={}\n",
            token.0
        );
    }
    tokio::spawn(server.engine.clone().sweep_until_stopped());
    let engine = server.engine.clone();
    let (cause_sender, mut cause_receiver) = tokio::sync::oneshot::channel::<Error>();
    let stop = async move {
        let cause = tokio::select! {
            () = stop => return,
            cause = engine.superseded() => cause,
        };
        let _ = cause_sender.send(cause);
    };
    server.serve_until(stop).await?;
    match cause_receiver.try_recv() {
        Ok(cause) => Err(anyhow::Error::new(cause).context("cannot go on with this database")),
        Err(_) => Ok(()),
    }
}

async fn create_admin(engine: &Engine, token: Secret, password: Option<&str>) -> Result<()> {
    let admin = decode(json!({"token": token, "username": "admin", "password": password}));
    match engine.set_up(admin.context("cannot use TWOKEY_ADMIN_PASSWORD")?).await {
        Ok(_) => println!("Created the user admin, with the password in TWOKEY_ADMIN_PASSWORD."),
        // Another replica was first.
        Err(Error::Refused(problem)) if problem.code == ErrorCode::Conflict => {}
        Err(failure) => return Err(failure.into()),
    }
    Ok(())
}

impl Server {
    /// Plain HTTP, and no metrics.
    pub fn new(engine: Engine, listener: TcpListener) -> Self {
        Self { engine, listener, tls: None, metrics: None }
    }

    pub(crate) async fn open(config: Config) -> Result<Self> {
        let Config { mut settings, tls, .. } = config;
        let listener = listen(&config.listen).await?;
        let metrics = match &config.metrics_listen {
            Some(address) => Some(listen(address).await?),
            None => None,
        };
        if !config.has_public_url {
            settings.public_url = url_of(listener.local_addr()?, tls.is_some())?;
        }
        let engine = Engine::open(&config.database, settings, Clock::system())
            .await
            .context("cannot open the database")?;
        engine.log_start(config.accepts_new_keys).await.context("cannot start")?;
        engine.check_clock(config.accepts_clock).await.context("cannot start")?;
        engine.follow_built_in_templates().await.context("cannot start")?;
        Ok(Self { engine, listener, tls, metrics })
    }

    pub async fn serve_until(self, stop: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let Self { engine, listener, tls, metrics } = self;
        let limits = engine.settings().limits;
        let stop = stop.shared();
        let serving = tokio::spawn(connections::serve(
            listener,
            tls,
            http::router(engine.clone()),
            limits,
            stop.clone(),
        ));
        if let Some(listener) = metrics {
            tokio::spawn(connections::serve(
                listener,
                None,
                http::metrics::router(engine.clone()),
                limits,
                stop.clone(),
            ));
        }
        tokio::spawn(engine.clone().notify_until_stopped());
        let reviewing = tokio::spawn(engine.clone().review_until_stopped());

        stop.await;
        tracing::info!("stopping");
        engine.begin_shutdown();
        let drained = async {
            let served = serving.await;
            let _ = reviewing.await;
            engine.close().await;
            served
        };
        match tokio::time::timeout(GRACE, drained).await {
            Ok(served) => served?,
            Err(_) => tracing::warn!("some calls did not finish in time"),
        }
        Ok(())
    }
}

async fn listen(address: &str) -> Result<TcpListener> {
    connections::listen(address).await.map_err(|cause| {
        let advice = match cause.kind() {
            ErrorKind::AddrInUse => {
                "Twokey may be running already. Stop what holds the port, or choose another"
            }
            ErrorKind::PermissionDenied => "Choose a port above 1023",
            _ => "Give an address of this machine and a port",
        };
        anyhow!(
            "cannot listen on {address}: {cause}. {advice}, as in `twokey --listen 127.0.0.1:7430`"
        )
    })
}

fn url_of(address: SocketAddr, has_tls: bool) -> Result<Url> {
    let host = if address.ip().is_unspecified() {
        format!("localhost:{}", address.port())
    } else {
        address.to_string()
    };
    Ok(format!("{}://{host}", if has_tls { "https" } else { "http" }).parse()?)
}

pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut signals = Signals::for_shutdown()?;
    Ok(async move {
        signals.next().await;
    })
}
