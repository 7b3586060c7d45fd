//! Connections: how many, how slow, and how they end.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::{Error, Site};

/// How long a client may keep the server waiting: for a request, a body, or room for the answer.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// Under the usual limit of 1,024 open files. Further clients wait in the system's backlog.
const CONNECTIONS: u32 = 512;
const BUFFER_BYTES: usize = 64 << 10;
const TICK: Duration = Duration::from_millis(50);
/// A client that has sent nothing for this long has sent all that it will.
const QUIET: Duration = Duration::from_secs(2);

/// A bound address.
pub struct Listener {
    socket: std::net::TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Takes `address`. With port 0, the system chooses a free one.
    pub fn bind(address: SocketAddr) -> Result<Self, Error> {
        let bind = || {
            let socket = std::net::TcpListener::bind(address)?;
            socket.set_nonblocking(true)?;
            Ok(Self { address: socket.local_addr()?, socket })
        };
        bind().map_err(|cause| Error::Listen { address, cause })
    }

    /// The address that was taken.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `should_stop`, then finishes the requests in hand.
    pub fn serve(self, site: Site, should_stop: impl Fn() -> bool) -> Result<(), Error> {
        // One thread moves the bytes, which leaves the cores to the model.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(Error::Start)?.block_on(async {
            let socket = TcpListener::from_std(self.socket).map_err(Error::Start)?;
            let places = Arc::new(Semaphore::new(CONNECTIONS as usize));
            let stop = watch::Sender::new(());
            tracing::info!("listening on {}", self.address);
            while !should_stop() {
                let accept =
                    async { (places.clone().acquire_owned().await, socket.accept().await) };
                match timeout(TICK, accept).await {
                    Ok((place, Ok((stream, _)))) => {
                        let connection = converse(stream, site.0.clone(), stop.subscribe());
                        tokio::spawn(async move { (connection.await, drop(place)) });
                    }
                    Ok((_, Err(error))) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(TICK).await;
                    }
                    Err(_) => {}
                }
            }
            drop(socket);
            tracing::info!("stopping once the requests in hand are done");
            stop.send_replace(());
            drop(places.acquire_many(CONNECTIONS).await);
            Ok(())
        })
    }
}

/// A connection's errors are its client's doing, and end only that connection.
async fn converse(mut stream: TcpStream, routes: axum::Router, mut stop: watch::Receiver<()>) {
    let _ = stream.set_nodelay(true);
    {
        let mut writer = TimeoutWriter::new(&mut stream);
        writer.set_timeout(Some(PATIENCE));
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(Box::pin(writer)), TowerToHyperService::new(routes))
        );
        tokio::select! {
            biased;
            _ = &mut connection => {}
            _ = stop.changed() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }
    // Closing on unread bytes resets the connection, and a client that is still sending a refused
    // upload would never see why it was refused.
    let _ = stream.shutdown().await;
    let mut discarded = vec![0; BUFFER_BYTES];
    let drain =
        async { while let Ok(Ok(1..)) = timeout(QUIET, stream.read(&mut discarded)).await {} };
    let _ = timeout(PATIENCE, drain).await;
}
