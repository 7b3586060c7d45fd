//! `fundus serve`.

use std::net::{IpAddr, Ipv4Addr};

use fundus::Progress;
use fundus::predict::Screener;
use fundus_server::{Access, Limits, Listener, Site};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::predict::Deciding;
use crate::Outcome;
use crate::compute::Compute;
use crate::terminal::{self, Terminal};

pub const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on. Any but loopback needs a token in FUNDUS_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value_t = LOOPBACK, value_parser = host)]
    host: IpAddr,
    /// The port; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// The largest request, in MiB
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().upload_mebibytes,
          value_parser = clap::value_parser!(u16).range(1..=512))]
    max_upload: u16,
    /// How many requests may wait for the model
    #[arg(long, value_name = "N", default_value_t = Limits::default().queue,
          value_parser = clap::value_parser!(u16).range(1..))]
    queue: u16,
    #[command(flatten)]
    deciding: Deciding,
    #[command(flatten)]
    compute: Compute,
}

pub fn host(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    if text == "localhost" { Ok(LOOPBACK) } else { text.parse() }
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let token = std::env::var_os("FUNDUS_TOKEN").map(|token| token.to_string_lossy().into_owned());
    let access = Access::new(arguments.host, token)?;
    let device = arguments.compute.open()?;
    let model = arguments.deciding.open_model()?;
    let screener = Screener::new(&model, &device, &arguments.deciding.options())?;
    let limits = Limits { upload_mebibytes: arguments.max_upload, queue: arguments.queue };
    let site = fundus_server::screening(&model, screener, access, limits);
    drop(model);
    let listener = Listener::bind((arguments.host, arguments.port).into())?;
    let link = format!("http://{}/\n", listener.address());
    serve(listener, site, &link)?;
    Ok(Outcome::Done)
}

/// Prints the links, and serves until Ctrl-C or SIGTERM with a log on standard error.
pub fn serve(listener: Listener, site: Site, links: &str) -> anyhow::Result<()> {
    let terminal = Terminal::with_graceful_stop()?;
    terminal::print(links)?;
    // The decoders have logs of their own, which may quote a file's tags.
    let ours = Targets::new().with_target("fundus_server", LevelFilter::INFO);
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry()
        .with(log.with_ansi(false).log_internal_errors(false))
        .with(ours)
        .init();
    Ok(listener.serve(site, || terminal.should_stop())?)
}
