//! `fundus compare`.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> anyhow::Result<crate::Outcome> {
    anyhow::bail!("this build has no `compare` command")
}
