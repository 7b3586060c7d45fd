//! `fundus serve` and `fundus grade`, over HTTP and in a browser.
#![cfg(unix)]

mod browser;
mod grade;
mod pages;
mod serve;
mod server;
#[expect(dead_code, reason = "these tests need no real data")]
#[path = "../cli/support.rs"]
mod support;
